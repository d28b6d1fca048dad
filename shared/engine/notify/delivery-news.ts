// Whether a delivery's next record has anything for a Notification.

import { OUTSIDE_WINDOW } from "../../model/decision.ts";
import type { DeliveryNews } from "../store/outbox.ts";
import type { Delivery } from "../store/records.ts";

/** Differs whenever what the delivery has brought about does. */
export function versionOfDelivery({ createdGeneration, desired, status }: Delivery): string {
  return status === "withdrawn" ? status : `${createdGeneration} ${desired}`;
}

/** Every deletion has been accepted, and some object may still be there. */
export function awaitsRemoval({ status, terminating }: Delivery): boolean {
  return status === "withdrawn" && terminating !== undefined;
}

export function isGone({ status, terminating }: Delivery): boolean {
  return status === "withdrawn" && !terminating;
}

function hasArrived(delivery: Delivery): boolean {
  return isGone(delivery) || (delivery.status === "delivered" && !delivery.unready);
}

function stateOf(delivery: Delivery): string {
  const { generation, status, unready, reason } = delivery;
  const phase = awaitsRemoval(delivery) ? "terminating" : status;
  return [generation, versionOfDelivery(delivery), phase, unready?.isFinal, reason?.code].join(" ");
}

/** A pause and a rule's own windows are what somebody has asked for. */
function isWaiting({ status, unready, reason, terminating }: Delivery): boolean {
  if (status === "withdrawn") return terminating !== undefined;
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
  const stored = previous ? (previous.news ?? pastOf(previous)) : blank;
  // A new Create has not waited for as long as the objects before it have been terminating.
  const isWantedAgain =
    previous?.status === "withdrawn" && next.status !== "withdrawn" && next.generation !== previous.generation;
  const known = isWantedAgain ? { ...stored, waitingSince: undefined } : stored;
  const state = stateOf(next);
  if (next.status === "pending" || state === known.state) return { news: known, isNew: false };
  const version = versionOfDelivery(next);
  const reached = hasArrived(next) && version !== known.reached?.version ? { version, catalog } : known.reached;
  const waitingSince = isWaiting(next) ? (known.waitingSince ?? now) : undefined;
  return { news: { state, reached, waitingSince }, isNew: true };
}
