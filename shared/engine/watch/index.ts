import { sleep } from "../../helpers/concurrency.ts";
import { type Replicas, UNDIVIDED } from "../../model/replicas.ts";
import { reportFault } from "../consume.ts";
import type { Context } from "../context.ts";
import { Setback } from "../setback.ts";
import { type Condition, Follower, type WatchOptions } from "./follow.ts";
import { narrowed, type Plan, planWatches, replanMsOf } from "./plan.ts";
import { followsOn } from "./position.ts";

const TICK_MS = 100;

export interface WatchScope {
  /** Called once each of the first watches has listed or failed to. */
  onListed?: () => void;
  /** Chooses this process's watches, anew for each plan. By default the process runs every watch. */
  select?: (plan: Plan) => Promise<Plan>;
  /** The process watches only the clusters that it owns. By default it owns all. */
  replicas?: Replicas;
  /** End as soon as there is nothing to watch. */
  leaveWhenIdle?: boolean;
}

interface Running {
  fingerprint: string;
  follower: Follower;
  abort: AbortController;
  ended: Promise<void>;
}

/**
 * Watches what the catalog names until `stop` aborts, following the catalog as it changes. It gives the condition of each
 * watch at the end, or undefined if it never had a plan.
 */
export async function watch(
  ctx: Context,
  options: WatchOptions & WatchScope,
  stop: AbortSignal,
): Promise<Condition[] | undefined> {
  const running = new Map<string, Running>();
  const { replicas = UNDIVIDED } = options;
  const planned = { catalog: 0, division: "", at: 0 };
  let first = true;
  const replan = (): void => {
    planned.at = 0;
  };
  ctx.signals.addEventListener("drift", replan);

  const reconcile = async (): Promise<void> => {
    const catalog = await ctx.catalogs.current();
    const isUnchanged = catalog.number === planned.catalog && replicas.division === planned.division;
    if (isUnchanged && ctx.now() - planned.at < replanMsOf(ctx.settings)) return;
    Object.assign(planned, { division: replicas.division, at: ctx.now() });
    const all = narrowed(await planWatches(ctx, catalog), ({ cluster }) => replicas.owns(cluster));
    const wanted = (await options.select?.(all)) ?? all;
    const unbroken = followsOn(planned.catalog, catalog.number);
    planned.catalog = catalog.number;
    for (const [id, { fingerprint, follower, abort, ended }] of running) {
      if (unbroken && wanted.get(id)?.fingerprint === fingerprint) {
        follower.confirm(catalog.number);
        continue;
      }
      abort.abort();
      running.delete(id);
      await ended;
    }
    for (const [id, plan] of wanted) {
      if (running.has(id)) continue;
      const follower = new Follower(ctx, plan, options);
      const abort = new AbortController();
      running.set(id, { fingerprint: plan.fingerprint, follower, abort, ended: follower.run(abort.signal) });
    }
    if (first) void Promise.all([...running.values()].map(({ follower }) => follower.started)).then(options.onListed);
    first = false;
  };

  const setback = new Setback(ctx, "watch");
  while (!stop.aborted) {
    try {
      await reconcile();
      setback.end();
    } catch (error) {
      replan();
      reportFault(ctx, "watch", error);
      await sleep(setback.pauseMs(), stop);
    }
    if (options.leaveWhenIdle && !first && running.size === 0) break;
    await sleep(TICK_MS, stop);
  }
  ctx.signals.removeEventListener("drift", replan);
  for (const { abort } of running.values()) abort.abort();
  await Promise.all([...running.values()].map(({ ended }) => ended));
  return first ? undefined : [...running.values()].map(({ follower }) => follower.condition);
}
