import type { JSX } from "react";

export function Avatar({ name }: { name: string }): JSX.Element {
  const hue = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 0);
  const initials = name.split(" ", 2).map((word) => [...word][0]);
  return (
    <span className="avatar" aria-hidden style={{ background: `oklch(0.58 0.13 ${hue})` }}>
      {initials}
    </span>
  );
}
