// Whether a delivery's next record has anything for a Notification.

import { OUTSIDE_WINDOW } from "../../model/decision.ts";
import type { DeliveryNews } from "../store/outbox.ts";
import type { Delivery } from "../store/records.ts";

/** Differs whenever what the delivery has brought about does. */
export function versionOfDelivery({ createdGeneration, desired, status }: Delivery): string {
  return status === "withdrawn" ? status : `${createdGeneration} ${desired}`;
}

function hasArrived({ status, unready }: Delivery): boolean {
  return status === "withdrawn" || (status === "delivered" && !unready);
}

function stateOf(delivery: Delivery): string {
  const { generation, status, unready, reason } = delivery;
  return [generation, versionOfDelivery(delivery), status, unready?.isFinal, reason?.code].join(" ");
}

/** A pause and a rule's own windows are what somebody has asked for. */
function isWaiting({ status, unready, reason }: Delivery): boolean {
  if (status === "delivered") return unready?.isFinal === false;
  return ["waiting", "conflict", "unreachable"].includes(status) && reason?.code !== OUTSIDE_WINDOW;
}

/** For a record from before any Notification heard of its rule: all that it has reached is past. */
function pastOf(delivery: Delivery): DeliveryNews {
  const { completed, desired, unready } = delivery;
  const wasReady = completed !== undefined && completed === desired && !unready;
  const reached = wasReady || hasArrived(delivery) ? { version: versionOfDelivery(delivery), catalog: 0 } : undefined;
  return { state: stateOf(delivery), reached, waitingSince: undefined };
}

/** What to store in `next`, and whether its instance is then to be looked at. */
export function newsOf(
  previous: Delivery | undefined,
  next: Delivery,
  { catalog, now }: { catalog: number; now: number },
): { news: DeliveryNews; isNew: boolean } {
  const blank = { state: "", reached: undefined, waitingSince: undefined };
  const known = previous ? (previous.news ?? pastOf(previous)) : blank;
  const state = stateOf(next);
  if (next.status === "pending" || state === known.state) return { news: known, isNew: false };
  const version = versionOfDelivery(next);
  const reached = hasArrived(next) && version !== known.reached?.version ? { version, catalog } : known.reached;
  const waitingSince = isWaiting(next) ? (known.waitingSince ?? now) : undefined;
  return { news: { state, reached, waitingSince }, isNew: true };
}
