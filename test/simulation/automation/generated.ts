// Generated values that replay, and that can be recognised wherever they turn up.
import { Random } from "../random.ts";

/** Every generated value starts with this, the first letters of the alphabet. Its length is a multiple of three. */
export const GENERATED = "abcdefghijkl";
/** Every length that a rule asks for is a multiple of this. */
export const GENERATED_LENGTH = 2 * GENERATED.length;

/** Stands in for `crypto.randomInt`. It has a source of its own, so that making a value changes no schedule. */
export function recognisableLetters(seed: number): (letters: number) => number {
  const random = new Random(seed);
  let made = 0;
  return (letters) => {
    const position = made++ % GENERATED_LENGTH;
    return position < GENERATED.length ? position : random.between(0, letters - 1);
  };
}
