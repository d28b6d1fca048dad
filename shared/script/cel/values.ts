// What CEL's values are outside CEL.

import { type CelValue, celType, isCelList, isCelMap, isCelUint } from "@bufbuild/cel";
import type { Json } from "../../model/json.ts";
import { SourceError } from "../../model/problem.ts";
import { formatDuration } from "../../template/functions/time/duration.ts";

const DURATION = "google.protobuf.Duration";
const TIMESTAMP = "google.protobuf.Timestamp";
const SECOND = 1_000_000_000n;

/** For a message, as in "gives a list". */
export function describeType(value: CelValue): string {
  const name = celType(value).name.replace("google.protobuf.", "").toLowerCase();
  const words: Record<string, string> = {
    null_type: "null",
    bytes: "bytes",
    int: "a number",
    uint: "a number",
    double: "a number",
    bool: "a boolean",
  };
  return words[name] ?? `a ${name}`;
}

/** The length of a duration, or the time of a timestamp since 1970. Undefined for any other value. */
export function nanosecondsOf(value: CelValue, type: "duration" | "timestamp"): bigint | undefined {
  if (celType(value).name !== (type === "duration" ? DURATION : TIMESTAMP)) return undefined;
  const { seconds, nanos } = (value as unknown as { message: { seconds: bigint; nanos: number } }).message;
  return seconds * SECOND + BigInt(nanos);
}

/**
 * A duration becomes text such as `1h30m0s`, a timestamp RFC 3339, and bytes base64. `charge` hears of each part's size
 * before the next part is made, and throws to stop: a list can hold one large value a million times.
 */
export function jsonOf(value: CelValue, charge: (bytes: number) => void, levelsLeft: number): Json {
  charge(typeof value === "string" || value instanceof Uint8Array ? value.length + 2 : 4);
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value === "number") {
    if (Number.isFinite(value)) return value;
    throw new SourceError("Runtime", "the expression gives a number that is not finite");
  }
  if (isCelUint(value)) return jsonOf(value.value, charge, levelsLeft);
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (isCelList(value) || isCelMap(value)) {
    if (levelsLeft === 0) throw new SourceError("SizeLimit", "a value nests deeper than the limit (nesting)");
    const inner = (item: CelValue): Json => jsonOf(item, charge, levelsLeft - 1);
    if (isCelList(value)) return Array.from(value, inner);
    return Object.fromEntries(Array.from(value, ([key, item]) => [String(inner(key)), inner(item)]));
  }
  const [duration, time] = [nanosecondsOf(value, "duration"), nanosecondsOf(value, "timestamp")];
  if (duration !== undefined) return formatDuration(duration);
  if (time !== undefined) return new Date(Number(time / 1_000_000n)).toISOString().replace(".000", "");
  throw new SourceError("Runtime", `the expression gives ${describeType(value)}, which no manifest can hold`);
}
