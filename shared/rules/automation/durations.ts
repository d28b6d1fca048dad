import type { CelValue } from "@bufbuild/cel";
import type { Bindings, Filler } from "../../content/expressions/filler.ts";
import { Halt } from "../../model/halt.ts";
import { nanosecondsOf } from "../../script/cel/values.ts";
import { parseDuration } from "../../template/functions/time/duration.ts";
import type { Automation, Expiry } from "./automation.ts";

export const A_DURATION = "a duration, such as 30s, 90m or 7d";

const DAY_MS = 86_400_000;
/** Any date this far off can still be written. */
const LONGEST_MS = 100 * 366 * DAY_MS;

/** Go's durations, which may also start with days, as in `1d12h`. Undefined for any other text. */
export function millisecondsIn(text: string): number | undefined {
  const [, days, rest = text] = /^(\d+(?:\.\d+)?)d(?![-+])(.*)$/s.exec(text.trim()) ?? [];
  const nanoseconds = days !== undefined && rest === "" ? 0n : parseDuration(rest.trim());
  if (nanoseconds === undefined) return undefined;
  return Math.min(Math.round(Number(days ?? 0) * DAY_MS) + Number(nanoseconds / 1_000_000n), LONGEST_MS);
}

/** `until.after`, counted from this time. Undefined where the rule has none, or its expression gives null. */
export function fillExpiry(
  automation: Automation,
  filler: Filler,
  bindings: Bindings,
  from: number,
): Expiry | undefined {
  const afterMs = fillAfter(automation, filler, bindings);
  return afterMs === undefined ? undefined : { from, afterMs };
}

function fillAfter({ after, document }: Automation, filler: Filler, bindings: Bindings): number | undefined {
  if (!after) return undefined;
  const asText = (value: CelValue): string | null | undefined => {
    const nanoseconds = nanosecondsOf(value, "duration");
    return nanoseconds !== undefined
      ? `${nanoseconds}ns`
      : value === null || typeof value === "string"
        ? value
        : undefined;
  };
  const text =
    after.is === "whole" ? filler.one(after.hole, bindings, A_DURATION, asText) : String(filler.json(after, bindings));
  const milliseconds = text === null ? undefined : millisecondsIn(text);
  if (text === null || milliseconds !== undefined) return milliseconds;
  const message = `spec.until.after: "${text.slice(0, 40)}" is not ${A_DURATION}`;
  throw new Halt("Fail", { code: "InvalidField", message, location: document.locate(["spec", "until", "after"]) });
}

/** For how long one event can keep objects. Undefined where that has no limit, or only the event can tell. */
export function longestLifeOf({ after, graceMs }: Automation): number | undefined {
  const afterMs = after?.is === "literal" ? millisecondsIn(String(after.value)) : undefined;
  return afterMs === undefined ? undefined : afterMs + graceMs;
}
