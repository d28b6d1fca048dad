import { stampTime } from "../../helpers/stamp.ts";
import { type CloudEvent, clusterOf, WATCH_SOURCE } from "../../model/event.ts";
import { parseTime } from "../../model/event-check.ts";
import { hashOf } from "../../model/hash.ts";
import type { Order } from "../store/records.ts";

export function orderOf(event: CloudEvent, received: string): Order {
  const ms = stampTime(received);
  const time = typeof event.time === "string" ? parseTime(event.time) : undefined;
  const { seconds, fraction } = time ?? {
    seconds: Math.floor(ms / 1000),
    fraction: String(ms % 1000).padStart(3, "0"),
  };
  // A publisher's retry is the same event, although it is traced anew.
  const { traceparent: _parent, tracestate: _state, ...content } = event;
  const cluster = clusterOf(event);
  return {
    sequence: String(event.sequence ?? ""),
    // The offset makes every year from 0 to 9999 thirteen digits.
    time: `${seconds + 2e12}.${fraction.replace(/0+$/, "")}`,
    received,
    hash: hashOf(content),
    ...(cluster && event.source !== WATCH_SOURCE && { cluster }),
  };
}

export function compareOrder(a: Order, b: Order): number {
  return (
    compareText(sequenceKey(a.sequence), sequenceKey(b.sequence)) ||
    compareText(a.time, b.time) ||
    compareText(a.received, b.received) ||
    compareText(a.hash, b.hash)
  );
}

/** None comes first, then numbers, then other text. Comparing "9" with "10" and with "1a" in two ways would make a cycle. */
function sequenceKey(sequence: string): string {
  if (!/^\d+$/.test(sequence)) return sequence && `2${sequence}`;
  const digits = sequence.replace(/^0+/, "");
  return `1${String(digits.length).padStart(8, "0")}${digits}`;
}

function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
