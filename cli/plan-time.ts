import { timeOf } from "../shared/model/event-check.ts";

export const A_PLAN_TIME = "an RFC 3339 time from 1970 to 2199, such as 2026-06-01T09:30:00Z";

/** The time of `plan --at` and of a RuleTest's `at`, in milliseconds. The engine's stamps have room for no other. */
export function planTimeOf(text: string): number | undefined {
  const time = timeOf({ time: text });
  return time !== undefined && time >= 0 && time < Date.UTC(2200, 0) ? time : undefined;
}
