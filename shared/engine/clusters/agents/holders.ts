// Which replicas hold a connection from each cluster's agent.
import type { Holder, HolderState, Holders } from "../../../model/agent.ts";
import type { Context } from "../../context.ts";
import { AGENT_KEYS, AGENT_PARTITIONS } from "../../store/agent-tables.ts";
import { KEYS } from "../../store/tables.ts";
import { healthOf } from "../health.ts";

/** Replicas that were killed drop off the end. */
const HOLDERS_KEPT = 3;
/** An agent whose connection was cut is back within this time, and its cluster should not be called unreachable for that. */
const RETURN_MS = 2000;
/** After a replica has gone, its agents have this long to reach another before their clusters are called unreachable. */
const AWAITED_MS = 30_000;
const EMPTY_KEPT_MS = 60_000;

export async function holdersOf(ctx: Context, cluster: string): Promise<Holders> {
  const holding = (await ctx.tables.holdings.get(AGENT_KEYS.holding(cluster)))?.value;
  const { holders = [], leftAt = 0, dropped = false } = holding ?? {};
  return { holders, dropped, justLeft: !dropped && Math.abs(ctx.now() - leftAt) < RETURN_MS };
}

/** The time counts from the first probe that missed the agent, since nothing records when a replica was killed. */
export async function isAwaited(ctx: Context, cluster: string): Promise<boolean> {
  const [key = cluster] = (await ctx.catalogs.current()).keysOf(cluster);
  const health = await healthOf(ctx, key);
  if (!health || health.state === "unreachable") return false;
  return health.state !== "unknown" || ctx.now() - health.since < AWAITED_MS;
}

export async function clustersHeldBy(ctx: Context, { id }: Holder): Promise<Set<string>> {
  const clusters = new Set<string>();
  for await (const { value } of ctx.tables.holdings.list(AGENT_PARTITIONS.holdings))
    if (value.holders.some((holder) => holder.id === id)) clusters.add(value.cluster);
  return clusters;
}

/** Writes even if the holder is listed, so that the write for an earlier disconnection cannot land after this one. */
export async function noteConnected(ctx: Context, cluster: string, holder: Holder): Promise<void> {
  await ctx.tables.holdings.update(AGENT_KEYS.holding(cluster), (holding) => {
    const others = holding?.holders.filter(({ address }) => address !== holder.address) ?? [];
    return [{ cluster, holders: [holder, ...others].slice(0, HOLDERS_KEPT), leftAt: 0, dropped: false }];
  });
  // A write, unlike a new due time, also makes a probe start again that has just found no agent.
  for (const key of (await ctx.catalogs.current()).keysOf(cluster)) {
    await ctx.tables.health.update(KEYS.health(key), (health) =>
      health && health.state !== "ready" ? [health, { dueAt: ctx.now() }] : undefined,
    );
  }
}

export function noteDisconnected(
  ctx: Context,
  cluster: string,
  holder: Holder,
  stateNow: () => HolderState,
): Promise<void> {
  return ctx.tables.holdings.update(AGENT_KEYS.holding(cluster), (holding) => {
    const state = stateNow();
    if (!holding || state === "holding") return undefined;
    const holders = holding.holders.filter(({ id }) => id !== holder.id);
    const [leftAt, dropped] = [ctx.now(), state === "stopping"];
    return [
      { cluster, holders, leftAt, dropped },
      holders.length === 0 && !dropped ? { expiresAt: leftAt + EMPTY_KEPT_MS } : {},
    ];
  });
}
