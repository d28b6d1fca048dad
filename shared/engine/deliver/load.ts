// The first third of a delivery: reading, rendering and asking whatever the decision needs. It writes to no destination.

import type { Effect } from "../../model/effect.ts";
import { Halt } from "../../model/halt.ts";
import { hashOf } from "../../model/hash.ts";
import { FOUND } from "../../model/inventory.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { destinationOf } from "../catalog/clusters.ts";
import { Fingerprints, outdated } from "../catalog/reads.ts";
import type { Context } from "../context.ts";
import { hiddenAfter } from "../reader/secrecy.ts";
import { TOMBSTONE_MS } from "../settings.ts";
import type { Delivery, Instance } from "../store/records.ts";
import { aimOf } from "./aim.ts";
import { isDryRun, refreshAfter } from "./dry-run.ts";
import { hasFound, hasFreshWish, notHeldElsewhere, OTHERS_FIRST, rendersOlderState } from "./found.ts";
import { namesOf } from "./inventory.ts";
import { type Asked, isTargeted, type Situation } from "./next.ts";
import { afterRebuild, isRemade, NEVER_DELIVERED } from "./remade.ts";
import { renderFor, sparing, targetIn } from "./render.ts";
import { resume } from "./resume.ts";
import { rolloutLimit } from "./rollout.ts";

export async function load(ctx: Context, catalog: Catalog, asked: Asked): Promise<Situation> {
  const { request, previous, instance, stray } = asked;
  const revision = catalog.revisionOf(request.rule);
  const target = targetIn(revision, request.cluster);
  const cluster = revision.clusters.get(request.cluster);
  const resumed = resume(ctx, request, previous, instance, stray);
  const { delivery: rendered, effect } = await render(ctx, catalog, instance, resumed);
  const isRendered = !(effect instanceof Halt);

  const allDry = isDryRun(ctx, revision);
  const dryRun = allDry || (isRendered && isDry(effect, rendered));
  const content = isRendered ? aimOf(effect, rendered, allDry) : undefined;
  if (content && effect) ctx.effectBudget.noteRender(request, content.bytes);
  const aim = {
    desired: content?.hash ?? "",
    access: hashOf(target && !cluster ? target.key : destinationOf(cluster)),
  };
  const delivery = cluster && isRendered ? { ...rendered, ...afterRebuild(rendered, cluster, effect) } : rendered;
  const limit =
    isRendered && !dryRun
      ? (effect?.policy.limit ?? rolloutLimit({ ...delivery, ...aim }, instance, effect))
      : undefined;
  const isAbandoned =
    (!target && ctx.now() > ctx.clock.after(delivery.since, TOMBSTONE_MS)) ||
    (!catalog.bindings.has(request.rule) && delivery.withdrawal === "dryRun");
  const situation = { ...asked, delivery, effect, target, aim, dryRun, limit, isAbandoned, now: ctx.now() };
  const answer = isTargeted(asked) ? askIfRemade(ctx, catalog, situation) : askOtherTargets(ctx, catalog, situation);
  return { ...situation, ...(await answer) };
}

type Answer = Partial<Pick<Situation, "delivery" | "obstacle">>;

/** What was found in a cluster that the instance does not want may be what it wants under another name of that cluster. */
async function askOtherTargets(ctx: Context, catalog: Catalog, { instance, delivery }: Situation): Promise<Answer> {
  if (!instance?.wanted || !hasFound(delivery)) return {};
  const inventory = await notHeldElsewhere(ctx, catalog, instance, delivery);
  if (inventory) return { delivery: { ...delivery, inventory } };
  return { obstacle: { status: "waiting", reason: OTHERS_FIRST, desired: undefined } };
}

/** What is done only once is done again for a cluster that was made anew. */
async function askIfRemade(ctx: Context, catalog: Catalog, situation: Situation): Promise<Answer> {
  const { delivery, effect, target, aim, dryRun } = situation;
  if (!target || !("cluster" in target) || !effect || effect instanceof Halt || dryRun) return {};
  if (delivery.access === aim.access) return {};
  if (!delivery.checksPassedFor && !(effect.policy.syncMode === "OneTime" && delivery.delivered)) return {};
  const remade = await isRemade(ctx, catalog.revisionOf(delivery.rule), target.cluster, delivery);
  if (typeof remade === "object") return { obstacle: remade };
  // With the new access, a gate that stays closed does not have the cluster asked again at every look.
  return { delivery: { ...delivery, ...(remade && NEVER_DELIVERED), access: aim.access } };
}

function isDry(effect: Effect | null, { withdrawal }: Delivery): boolean {
  return effect ? effect.policy.syncMode === "DryRun" : withdrawal === "dryRun";
}

/** Renders the second stage, and notes in the record what the render read. */
async function render(
  ctx: Context,
  catalog: Catalog,
  instance: Instance | undefined,
  before: Delivery,
): Promise<{ delivery: Delivery; effect: Effect | null | Halt }> {
  const { rule, cluster: target, memo } = before;
  const revision = catalog.revisionOf(rule);
  const { effect, reader } = await renderFor(ctx, { revision, rule, target, instance, memo });
  const isHalted = effect instanceof Halt;
  const delivery: Delivery = {
    ...before,
    catalog: catalog.number,
    reads: reader.reads,
    refreshMs: refreshAfter(ctx, catalog.revision, reader.refreshMs),
    outputs: isHalted ? undefined : effect?.outputs,
    memo: isHalted ? { ...memo, ...reader.memo.used } : reader.memo.used,
    secret: before.secret || reader.secrecy.sawSecret,
    hidden: hiddenAfter(before, reader.secrecy, () => (isHalted ? [] : namesOf(ctx, effect))),
    withdrawal: (revision.rules.get(rule)?.prunePolicy ?? catalog.removed.get(rule) ?? before).withdrawal,
    ...(effect && !isHalted && !instance?.wanted?.kept && { conditions: effect.policy.conditions }),
  };
  if (!instance || !effect || isHalted || before.inventory.length === 0) return { delivery, effect };

  // An edit can move an object from a template of this stage to one of the first. Until the first stage has caught up,
  // the object seems unwanted: so nothing is pruned, and the reads are left outdated, which brings this delivery back.
  const edited = hashOf(reader.reads) !== hashOf(before.reads);
  const behind =
    edited && (!hasFreshWish(instance) || (await new Fingerprints(ctx, revision, rule).differFrom(instance.reads)));
  if (!behind) {
    const spare = hasFound(before) && (await rendersOlderState(ctx, instance));
    return { delivery, effect: spare ? sparing(effect, [FOUND]) : effect };
  }
  const origins = before.inventory.map(({ origin }) => origin).sort();
  return {
    delivery: { ...delivery, reads: outdated(before.reads, reader.reads, target) },
    effect: sparing(effect, origins),
  };
}
