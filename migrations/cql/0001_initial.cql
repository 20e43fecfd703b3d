-- `docket.` stands for the keyspace. Every statement must be safe to run twice, and at once by two
-- servers. Times of type bigint are microseconds on the database's clock, unless noted.
-- A `shard` of 0 gives a small table its one partition.

-- The truth. A row with no summary marks a purge.
CREATE TABLE IF NOT EXISTS docket.todos (
    owner_id uuid, trashed boolean, todo_id uuid,
    stamp bigint, summary blob, history blob, notes text,
    PRIMARY KEY (owner_id, trashed, todo_id)
) WITH CLUSTERING ORDER BY (trashed DESC, todo_id DESC);

-- The next three hold copies, written and deleted at the truth's stamp. They sort by milliseconds.
CREATE TABLE IF NOT EXISTS docket.todos_by_assignee (
    assignee_id uuid, assigned_at bigint, todo_id uuid, summary blob,
    PRIMARY KEY (assignee_id, assigned_at, todo_id)
) WITH CLUSTERING ORDER BY (assigned_at DESC, todo_id DESC);

CREATE TABLE IF NOT EXISTS docket.todo_lists (
    user_id uuid, list tinyint, sort_value bigint, todo_id uuid, summary blob,
    PRIMARY KEY (user_id, list, sort_value, todo_id)
) WITH CLUSTERING ORDER BY (list DESC, sort_value DESC, todo_id DESC);

CREATE TABLE IF NOT EXISTS docket.todos_by_status (
    status tinyint, day int, shard int, todo_id uuid, summary blob,
    PRIMARY KEY ((status, day, shard), todo_id)
) WITH CLUSTERING ORDER BY (todo_id DESC);

-- A user's count is the counter plus the adjustment. `completions` is the ledger behind both.
CREATE TABLE IF NOT EXISTS docket.completion_counts (user_id uuid PRIMARY KEY, completed counter);

CREATE TABLE IF NOT EXISTS docket.completion_adjustments (
    user_id uuid PRIMARY KEY, adjustment bigint
);

CREATE TABLE IF NOT EXISTS docket.completions (
    user_id uuid, todo_id uuid, at bigint,
    PRIMARY KEY (user_id, todo_id)
);

CREATE TABLE IF NOT EXISTS docket.changes (
    user_id uuid, at bigint, todo_id uuid, owner_id uuid, version int,
    PRIMARY KEY (user_id, at, todo_id, owner_id, version)
) WITH default_time_to_live = 2678400;

-- `writer_id` and `at` address the intent that holds the todo until it is written.
CREATE TABLE IF NOT EXISTS docket.create_keys (
    user_id uuid, key_hash blob, content_hash blob, todo_id uuid, writer_id bigint, at bigint,
    PRIMARY KEY (user_id, key_hash)
) WITH default_time_to_live = 2678400;

-- A row with no account marks a deletion, or a sign-up that was overtaken.
CREATE TABLE IF NOT EXISTS docket.users (
    user_id uuid PRIMARY KEY, stamp bigint, ops blob, account text
);

-- A claim counts only while its user's account names the handle.
CREATE TABLE IF NOT EXISTS docket.users_by_handle (
    handle_hash blob PRIMARY KEY, user_id uuid, claim_id bigint, at bigint
);

-- Times are milliseconds in the next three.
CREATE TABLE IF NOT EXISTS docket.sessions (
    user_id uuid, token_hash blob, epoch int, expires_at bigint,
    PRIMARY KEY (user_id, token_hash)
);

CREATE TABLE IF NOT EXISTS docket.collaborators (
    user_id uuid, other_id uuid, at bigint,
    PRIMARY KEY (user_id, other_id)
);

CREATE TABLE IF NOT EXISTS docket.erasures (
    shard int, user_id uuid, at bigint, renewed boolean,
    PRIMARY KEY (shard, user_id, at)
) WITH gc_grace_seconds = 3600;

CREATE TABLE IF NOT EXISTS docket.blocks (
    user_id uuid, other_id uuid, blocked boolean,
    PRIMARY KEY (user_id, other_id)
);

-- Where an interrupted `docket reconcile` goes on from.
CREATE TABLE IF NOT EXISTS docket.reconciled (shard int PRIMARY KEY, pass int, reached bigint);

-- Each server's journal of writes that may be unfinished.
CREATE TABLE IF NOT EXISTS docket.intents (
    writer_id bigint, second bigint, at bigint, intents blob,
    PRIMARY KEY ((writer_id, second), at)
);

-- The last three are read whole and often. A row that comes back in one of them only causes spare
-- work, so their tombstones may go early.
CREATE TABLE IF NOT EXISTS docket.writers (
    shard int, writer_id bigint, heartbeat bigint, finished_through bigint,
    log_epoch int STATIC, status_shards map<int, int> STATIC,
    PRIMARY KEY (shard, writer_id)
) WITH gc_grace_seconds = 600;

CREATE TABLE IF NOT EXISTS docket.recounts (
    shard int, user_id uuid, at bigint,
    PRIMARY KEY (shard, user_id, at)
) WITH gc_grace_seconds = 3600;

CREATE TABLE IF NOT EXISTS docket.notices (
    shard int, at bigint, sender bigint, topics blob,
    PRIMARY KEY (shard, at, sender)
) WITH default_time_to_live = 60 AND gc_grace_seconds = 0;
