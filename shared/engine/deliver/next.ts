// The second third of a delivery: deciding what to do. Nothing here reads or writes anything.

import type { ConcurrencyLimit, Effect } from "../../model/effect.ts";
import { Halt } from "../../model/halt.ts";
import type { Owned } from "../../model/inventory.ts";
import { isPlatformFault } from "../../model/platform-fault.ts";
import { isSettled } from "../../model/status.ts";
import type { Target } from "../../model/target.ts";
import type { KnownCluster } from "../catalog/clusters.ts";
import type { Delivery, DeliveryProgress, Instance } from "../store/records.ts";
import { isCheckFailure } from "./checks/run.ts";
import { hasDrifted } from "./drift.ts";
import { mergeInventories } from "./inventory.ts";
import { awaitsReadiness, readsAlike } from "./record.ts";
import type { ReconcileRequest } from "./requests.ts";
import { skipped } from "./results.ts";

const DONE_ONCE = "syncMode is OneTime, and an earlier event has been delivered there";

/** A reconcile request, with what the store says. */
export interface Asked {
  request: ReconcileRequest;
  /** The stored record. */
  previous: Delivery | undefined;
  instance: Instance | undefined;
  /** Objects that an overtaken attempt of this worker may have written, and that no record names. */
  stray: Owned[];
  /** Another worker has come between this worker's read and its write, so the request is looked at again. */
  wasOvertaken: boolean;
}

export interface Situation extends Asked {
  /** The record, brought up to the instance's generation and to this render. */
  delivery: Delivery;
  /** Null withdraws. */
  effect: Effect | null | Halt;
  /** Undefined for a cluster that has left the catalog. */
  target: Target<KnownCluster> | undefined;
  /** Hashes of what is to be written, and of the way there. */
  aim: { desired: string; access: string };
  dryRun: boolean;
  /** The concurrency limit that a write is under. */
  limit: ConcurrencyLimit | undefined;
  /** The cluster has been gone for 30 days, or the rule has gone after a dry run: nothing will be withdrawn any more. */
  isAbandoned: boolean;
  /** What to record instead, while something that had to be asked has not answered. */
  obstacle?: Partial<Delivery>;
  now: number;
}

export type Step =
  | { action: "Skip" }
  /** Leave the record as it is, and no longer due. */
  | { action: "Rest" }
  | { action: "Record"; delivery: Delivery }
  | Write;

/** It has yet to pass the gates. */
export interface Write {
  action: "Write";
  delivery: Delivery;
  target: Target<KnownCluster>;
  effect: Effect | null;
  /** Look at every object, whatever the inventory says of it. */
  verify: boolean;
  /** This very effect was the last to be delivered in full, and no late write can have undone it. */
  isRepeat: boolean;
  progress: DeliveryProgress;
}

export function isTargeted({ request, instance }: Asked): boolean {
  return instance?.wanted?.targets.includes(request.cluster) ?? false;
}

function asksToVerify({ request, previous }: Asked): boolean {
  return request.force === "verify" || request.force === "retry" || hasDrifted(request, previous);
}

/** Most repeated messages end here, before anything is rendered. */
export function isWorthRendering(asked: Asked): boolean {
  const { request, previous, instance, stray } = asked;
  const isGone = !previous || (previous.status === "withdrawn" && !previous.recheck);
  if (!isTargeted(asked) && isGone && stray.length === 0) return false;
  const isCurrent = previous?.generation === (instance?.generation ?? 0) && previous.status !== "pending";
  return !isCurrent || request.force !== undefined || asksToVerify(asked);
}

export function next(situation: Situation): Step {
  const { delivery, effect, target, aim, obstacle, now } = situation;
  const record = (change: Partial<Delivery>): Step => ({ action: "Record", delivery: { ...delivery, ...change } });
  const finished = { reason: undefined, recheck: undefined, drift: false };
  if (obstacle) return record(obstacle);
  if (isWithdrawalOver(situation)) return record({ ...finished, status: "withdrawn", inventory: [], changes: [] });
  if (effect instanceof Halt) {
    if (confirmsFailure(situation, effect)) return { action: "Rest" };
    const status = effect.action === "Fail" ? "failed" : "waiting";
    return record({ status, reason: effect.reason, desired: undefined, ...(!target && { access: undefined }) });
  }
  if (effect?.policy.syncMode === "OneTime" && delivery.delivered) {
    const inventory = mergeInventories(delivery.inventory, delivery.recheck?.names);
    const results = delivery.desired === aim.desired ? delivery.results : skipped(delivery, now, DONE_ONCE);
    return record({ ...finished, status: "delivered", access: aim.access, inventory, results });
  }
  // A render for a cluster that is not in the catalog is a Halt.
  return writeUnlessDone(situation, target as Target<KnownCluster>, effect);
}

function writeUnlessDone(situation: Situation, target: Target<KnownCluster>, effect: Effect | null): Step {
  const { request, previous, delivery, aim, now } = situation;
  const verify = asksToVerify(situation);
  // A withdrawal that had nothing to take away has kept the aim of the attempt before it.
  const isWantedAgain = effect !== null && previous?.status === "withdrawn";
  const isSameAim = previous?.desired === aim.desired && previous.access === aim.access && !isWantedAgain;
  const isDone = previous !== undefined && isSettled(previous.status) && !verify && !awaitsReadiness(previous);
  if (isSameAim && (previous.status === "failed" ? request.force !== "retry" : isDone)) {
    return readsAlike(delivery, previous) ? { action: "Skip" } : { action: "Record", delivery };
  }
  const isTrusted = previous?.status === "delivered" && previous.access === aim.access;
  const earlier = isSameAim ? previous.progress : undefined;
  return {
    action: "Write",
    delivery: { ...delivery, ...aim, ...(!isSameAim && { failures: undefined }) },
    target,
    effect,
    verify: verify || !isTrusted,
    isRepeat: delivery.completed === aim.desired && !delivery.recheck && !situation.wasOvertaken,
    progress: earlier
      ? { ...earlier, doubted: earlier.doubted || verify }
      : { begunAt: now, done: [], stalls: 0, doubted: false },
  };
}

/** With nothing to take away, or no way left to reach it, a withdrawal is over. */
function isWithdrawalOver(situation: Situation): boolean {
  const { delivery, target, isAbandoned } = situation;
  const isEmpty = delivery.inventory.length === 0 && !delivery.recheck && !(target && awaitsLastCheck(delivery));
  return !isTargeted(situation) && (isEmpty || isAbandoned);
}

/** A render that newly fails is due once more, in case its record was stored late. This is that second look. */
function confirmsFailure({ request, previous, delivery }: Situation, { reason }: Halt): boolean {
  const isSame = previous?.status === "failed" && previous.reason?.message === reason.message;
  return isSame && request.force === "verify" && !delivery.refreshMs && readsAlike(delivery, previous);
}

/** A pause or an outage replaces the reason, and must not stand in for the check. */
function awaitsLastCheck({ reason, delivered, withdrawal, conditions }: Delivery): boolean {
  const due =
    (delivered || isPlatformFault(reason)) &&
    withdrawal === "delete" &&
    conditions?.checks.postDeleteChecks !== undefined;
  return due || isCheckFailure(reason, "postDeleteChecks");
}
