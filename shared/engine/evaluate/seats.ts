// Counts a rule's instances in each cluster, so that no number of workers can put too many there. One row lists the holders
// of a cluster's seats. An instance is added before the commit that takes a seat, and removed once its objects have gone.

import { backOff } from "../../helpers/back-off.ts";
import { forEach } from "../../helpers/concurrency.ts";
import type { Context } from "../context.ts";
import { HOUR_MS } from "../settings.ts";
import type { Instance, Seats } from "../store/records.ts";
import type { Stored } from "../store/table.ts";
import { KEYS } from "../store/tables.ts";

/** A commit that has not come by then never will. */
const LONGEST_COMMIT_MS = 24 * HOUR_MS;
const SOONEST_MS = 500;

/**
 * Call it before a commit. `seen` is how many seats the decision found taken. False where a cluster has become fuller
 * since. Otherwise: (1) two workers each count one free seat; (2) each commits its instance; (3) the cluster has one too many.
 * Test: "workers that see the same last seat do not both take it".
 */
export async function announceSeats(
  ctx: Context,
  stored: Stored<Instance> | undefined,
  next: Instance,
  seen: ReadonlyMap<string, number>,
): Promise<boolean> {
  const { rule, id: instance } = next;
  const [before, after] = [stored?.value.wanted?.seats ?? [], next.wanted?.seats ?? []];
  const changing = [...before, ...after].filter((cluster) => before.includes(cluster) !== after.includes(cluster));
  for (const cluster of changing) {
    let isFuller = false;
    await ctx.tables.seats.update(KEYS.seats({ rule, cluster }), (seats) => {
      const others = seats?.holders.filter((holder) => holder !== instance) ?? [];
      isFuller = after.includes(cluster) && others.length > (seen.get(cluster) ?? Infinity);
      if (isFuller) return undefined;
      const commit = { instance, replaces: stored?.etag ?? null, at: ctx.now() };
      const unsettled = [...(seats?.unsettled ?? []), commit];
      return [{ rule, cluster, holders: [...others, instance], unsettled }, { dueAt: ctx.now() + SOONEST_MS }];
    });
    if (isFuller) return false;
  }
  return true;
}

/** Finds out what has come of the announced commits, and frees the seats that nobody has. */
export async function settleSeats(ctx: Context, stored: Stored<Seats>): Promise<void> {
  const { holders, unsettled } = stored.value;
  const verdicts = new Map<string, Verdict>();
  await forEach(new Set(unsettled.map(({ instance }) => instance)), async (instance) => {
    verdicts.set(instance, await verdictOn(ctx, stored.value, instance));
  });
  const next = {
    ...stored.value,
    holders: holders.filter((instance) => verdicts.get(instance) !== "free"),
    unsettled: unsettled.filter(({ instance }) => verdicts.get(instance) === "unsettled"),
  };
  const newest = next.unsettled.at(-1);
  const index = { dueAt: newest && backOff(ctx.now(), newest.at, SOONEST_MS, ctx.settings.retryMaxMs) };
  if (next.holders.length === 0) await ctx.tables.seats.remove(stored);
  else if (next.unsettled.length === unsettled.length) await ctx.tables.seats.reschedule(stored, index);
  else await ctx.tables.seats.swap(stored, next, index);
}

type Verdict = "taken" | "free" | "unsettled";

/**
 * A seat stays for as long as its commit can succeed. Otherwise: (1) a worker announces a seat, and stalls; (2) the seat is
 * freed, and another instance takes it; (3) the worker commits.
 * Test: "a stalled worker's seat is kept until its commit can no longer succeed".
 */
async function verdictOn(ctx: Context, { rule, cluster, unsettled }: Seats, instance: string): Promise<Verdict> {
  const stored = await ctx.tables.instances.get(KEYS.instance(rule, instance));
  const mayYetCommit = unsettled.some(
    (commit) =>
      commit.instance === instance &&
      commit.replaces === (stored?.etag ?? null) &&
      ctx.now() < ctx.clock.after(commit.at, LONGEST_COMMIT_MS),
  );
  if (mayYetCommit) return "unsettled";
  const wanted = stored?.value.wanted;
  if (wanted?.seats?.includes(cluster)) return "taken";
  // The rule no longer picks.
  if (wanted?.targets.includes(cluster)) return "free";
  const delivery = await ctx.tables.deliveries.get(KEYS.delivery({ rule, instance, cluster }));
  // A create cannot be fenced, so the seat waits for the recheck too. Otherwise: (1) a worker stalls in a create; (2) another
  // withdraws the instance; (3) a second instance takes the seat; (4) the create arrives.
  // Test: "a seat is kept while a stalled create may still arrive".
  return delivery && (delivery.value.status !== "withdrawn" || delivery.value.recheck) ? "unsettled" : "free";
}
