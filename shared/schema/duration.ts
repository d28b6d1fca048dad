import * as z from "zod";
import { parseDuration } from "../template/functions/time/duration.ts";

/** As Go writes one. */
export const durationSchema = z
  .string()
  .refine((text) => (parseDuration(text) ?? -1n) >= 0n, "must be a duration, such as 30s, 5m or 1h30m");

export function millisecondsOf(duration: string): number {
  return Number((parseDuration(duration) ?? 0n) / 1_000_000n);
}

/** For an interval or a patience. What is no duration at all gets only that error. */
export const secondOrMoreSchema = durationSchema.refine(
  (text) => !durationSchema.safeParse(text).success || millisecondsOf(text) >= 1000,
  "must be at least 1s",
);
