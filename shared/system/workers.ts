import { NATS } from "../adapters/nats/index.ts";
import { publishVersions } from "../engine/catalog/publish.ts";
import { probe } from "../engine/clusters/probe.ts";
import { consume, reportFault } from "../engine/consume.ts";
import type { Context } from "../engine/context.ts";
import { deliver } from "../engine/deliver/index.ts";
import { evaluate } from "../engine/evaluate/index.ts";
import { Setback } from "../engine/setback.ts";
import { Sweeper } from "../engine/sweep/index.ts";
import { pollAtStart, resumeCommits } from "../engine/sweep/restart.ts";
import type { Timekeeper } from "../engine/timekeeper.ts";
import { listenToBrokers } from "../engine/watch/brokers.ts";
import { watch } from "../engine/watch/index.ts";
import { sleep } from "../helpers/concurrency.ts";
import type { Ingest } from "../model/operations.ts";
import { messageOf } from "../model/problem.ts";
import type { Replicas } from "../model/replicas.ts";
import type { State } from "./state.ts";

const COLLECT_MS = 60_000;

/**
 * Runs watch, the brokers, evaluate, deliver and sweep until `stop` aborts. `ready` resolves once each cluster has been listed
 * or found unreachable.
 */
export function startWorkers(
  ctx: Context,
  {
    ingest,
    timekeeper,
    replicas,
    inbox,
    sweepMs,
    width,
    forgets,
  }: { ingest: Ingest; timekeeper: Timekeeper; replicas: Replicas } & Pick<
    State,
    "inbox" | "sweepMs" | "width" | "forgets"
  >,
  stop: AbortSignal,
): { ready: Promise<void>; ended: Promise<unknown> } {
  let onListed = (): void => {};
  const listed = new Promise<void>((resolve) => {
    onListed = resolve;
  });
  const probed = probeAll(ctx, replicas).catch((error: unknown) => reportFault(ctx, "probe", error));
  const resumed = forgets && resumeCommits(ctx).catch((error: unknown) => reportFault(ctx, "sweep", error));
  const ended = Promise.all([
    resumed,
    probed,
    pollAtStart(ctx).catch((error: unknown) => reportFault(ctx, "sweep", error)),
    watch(ctx, { ingest, resume: false, onListed, replicas }, stop),
    listenToBrokers(ctx, { brokers: NATS }, stop),
    consume(ctx, { queue: ctx.queues.events, step: "evaluate", handle: evaluate, width }, stop),
    inbox && consume(ctx, { queue: inbox, step: "evaluate", handle: evaluate, width }, stop),
    consume(ctx, { queue: ctx.queues.deliveries, step: "deliver", handle: deliver, width }, stop),
    sweepForever(ctx, timekeeper, sweepMs, stop),
  ]);
  return { ready: Promise.all([probed, resumed]).then(() => listed), ended };
}

/** What the store remembers of a cluster's health may be days old. */
async function probeAll(ctx: Context, replicas: Replicas): Promise<void> {
  const probed = new Set<string>();
  // Reading the management cluster brings further clusters.
  for (let first = true; ; first = false) {
    const fresh = [...(await ctx.catalogs.current()).clusters.keys()].filter((key) => !probed.has(key));
    if (fresh.length === 0 && !first) return;
    for (const key of fresh) probed.add(key);
    await Promise.all(fresh.filter((key) => replicas.owns(key)).map((key) => probe(ctx, key)));
    await publishVersions(ctx);
  }
}

async function sweepForever(ctx: Context, timekeeper: Timekeeper, everyMs: number, stop: AbortSignal): Promise<void> {
  const sweeper = new Sweeper(ctx);
  const setback = new Setback(ctx, "sweep");
  for (let collectAt = 0; !stop.aborted; ) {
    let pauseMs = everyMs;
    try {
      await timekeeper.tick();
      if (await sweeper.tick()) pauseMs = Math.min(everyMs, 10);
      if (ctx.now() >= collectAt) {
        collectAt = ctx.now() + COLLECT_MS;
        await ctx.store.collect();
      }
      ctx.outages.delete(ctx.store);
      setback.end();
    } catch (error) {
      reportFault(ctx, "sweep", error);
      ctx.outages.set(ctx.store, messageOf(error));
      pauseMs = setback.pauseMs();
    }
    await sleep(pauseMs, stop);
  }
  await sweeper.idle();
}
