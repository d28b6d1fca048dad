// What a destination's outcome amounts to, under the delivery's checks and its limit on failures.

import { CONTESTED, type Outcome } from "../../model/destination.ts";
import type { Effect } from "../../model/effect.ts";
import { isPlatformFault } from "../../model/platform-fault.ts";
import { isClusterKey } from "../../model/target.ts";
import type { Revision } from "../catalog/revision.ts";
import type { Context } from "../context.ts";
import type { Delivery, Instance } from "../store/records.ts";
import { failedCheck } from "./checks/run.ts";
import { isDeliveredUnderOtherKey } from "./other-keys.ts";
import { TRIED_MS, triedInVain } from "./patience.ts";

export type Judged = Outcome & Pick<Delivery, "failures">;

interface Judging {
  revision: Revision;
  effect: Effect | null;
  dryRun: boolean;
  instance: Instance | undefined;
}

/** Undefined where the attempt was told to stop before it had a result. */
export async function judgeInTime(
  ctx: Context,
  attempt: Judging,
  claimed: Delivery,
  written: Outcome,
): Promise<Judged | undefined> {
  if (ctx.signal.aborted && written.status !== "done" && written.status !== "failed") return undefined;
  try {
    const judged = await judge(ctx, attempt, claimed, written);
    return ctx.signal.aborted && judged.status === "waiting" ? undefined : judged;
  } catch (error) {
    if (!ctx.signal.aborted) throw error;
    return undefined;
  }
}

/** What has been written counts as done only once the checks after it have passed. */
async function judge(
  ctx: Context,
  { revision, effect, dryRun, instance }: Judging,
  delivery: Delivery,
  written: Outcome,
): Promise<Judged> {
  const isDone = instance && (await isDeliveredUnderOtherKey(ctx, instance, delivery, written));
  const outcome: Outcome = isDone
    ? { status: "done", inventory: written.inventory, changes: written.changes }
    : written;
  const { conditions, cluster, withdrawal } = delivery;
  if (
    isMessage(effect, cluster) &&
    outcome.status === "waiting" &&
    outcome.reason &&
    ctx.now() - delivery.since >= TRIED_MS
  )
    return { ...outcome, status: "failed", reason: triedInVain(outcome.reason) };
  if (!conditions || dryRun) return outcome;
  if (outcome.status !== "done") {
    const { maxFailures } = conditions;
    const blameless =
      outcome.status === "unreachable" || isPlatformFault(outcome.reason) || outcome.reason?.code === CONTESTED;
    if (!effect || !maxFailures || blameless) return { ...outcome, failures: delivery.failures };
    const failures = (delivery.failures ?? 0) + 1;
    if (failures < maxFailures) return { ...outcome, failures };
    const { code = "Failed", message = "" } = outcome.reason ?? {};
    return {
      ...outcome,
      status: "failed",
      reason: { code, message: `${message} (given up after ${failures} attempts)` },
    };
  }
  const unchanged = delivery.completed === delivery.desired && !wrote(outcome) && !delivery.reason;
  if (!conditions.clusters.includes(cluster) || (effect ? unchanged : withdrawal !== "delete")) return outcome;
  const reason = await failedCheck(ctx, revision, delivery, effect ? "validateHealths" : "postDeleteChecks");
  return reason ? { ...outcome, status: "waiting", reason } : outcome;
}

/** What is sent only once grows stale. Any other effect is a state, which a target that returns is still to get. */
function isMessage(effect: Effect | null, target: string): boolean {
  return effect?.policy.syncMode === "OneTime" && !isClusterKey(target);
}

export function wrote({ changes }: Outcome): boolean {
  return changes.some(({ action }) => action !== "unchanged");
}
