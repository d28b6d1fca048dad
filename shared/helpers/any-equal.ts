import { hash, timingSafeEqual } from "node:crypto";

/** Digests are all of one length, so the time taken tells nothing of a secret, not even its length. */
export function anyEqual(given: string[], expected: string[]): boolean {
  const digests = (texts: string[]): Buffer[] => texts.map((text) => hash("sha256", text, "buffer"));
  const wanted = digests(expected);
  return digests(given)
    .flatMap((one) => wanted.map((other) => timingSafeEqual(one, other)))
    .includes(true);
}
