import { hashOf } from "../../model/hash.ts";
import type { Identity } from "../../model/identity.ts";
import { currentTrace, traceOf } from "../../model/trace.ts";
import type { Context } from "../context.ts";
import type { Input, Task } from "../store/records.ts";
import { instanceId, PARTITIONS } from "../store/tables.ts";

type Work<T = Task> = T extends Task ? Omit<T, "id" | "since"> : never;

/**
 * Leaves work for `sweep`. Tasks with one id collapse into one, and a task that is added again while it runs
 * is run once more.
 */
export function addTask(ctx: Context, id: string, work: Work): Promise<void> {
  const now = ctx.now();
  return ctx.tables.tasks.set({ ...work, id, since: now }, { dueAt: now });
}

/** Has an instance decided again, from its stored event unless one is given. */
export function addDecision(ctx: Context, rule: string, identity: Identity, input?: Input): Promise<void> {
  const trace = currentTrace() ?? traceOf(input?.event);
  return addTask(ctx, decisionId(rule, identity, input), { type: "decide", rule, identity, input, trace });
}

export async function hasDecision(ctx: Context, rule: string, identity: Identity): Promise<boolean> {
  return (await ctx.tables.tasks.get({ partition: PARTITIONS.tasks, id: decisionId(rule, identity) })) !== undefined;
}

function decisionId(rule: string, identity: Identity, input?: Input): string {
  return `decide/${instanceId(rule, identity)}/${input?.order.hash ?? ""}`;
}

export function addRefresh(ctx: Context, rule: string, catalog: number): Promise<void> {
  return addTask(ctx, `refresh/${hashOf(rule)}`, { type: "refresh", rule, catalog });
}

/** Lets one caller in for each `lastsMs`, across processes. The others get the time of the next turn. */
export async function takeTurn(ctx: Context, name: string, lastsMs: number): Promise<number | undefined> {
  const id = `turn/${name}`;
  const last = await ctx.tables.tasks.get({ partition: PARTITIONS.tasks, id });
  const since = ctx.now();
  const expiresAt = since + lastsMs;
  const taken = !last && (await ctx.tables.tasks.swap(undefined, { id, type: "turn", since }, { expiresAt }));
  return taken ? undefined : (last?.expiresAt ?? expiresAt);
}

/** How often work may be done whose cost grows with what it reads. */
export interface Pace {
  turnMs: number;
  /** The rest after work that took so long. One that is no longer than a turn costs no write. */
  restAfter(tookMs: number): number;
}

/** Does the work if it is the caller's turn, and has the next turn wait for the rest. Gives the time at which to go on, if there is one. */
export async function inTurn(
  ctx: Context,
  name: string,
  { turnMs, restAfter }: Pace,
  work: (restartClock: () => void) => Promise<number | undefined>,
): Promise<number | undefined> {
  const turn = await takeTurn(ctx, name, turnMs);
  if (turn !== undefined) return turn;
  let begun = ctx.now();
  const againAt = await work(() => {
    begun = ctx.now();
  });
  const restMs = restAfter(ctx.now() - begun);
  if (restMs > turnMs) await extendTurn(ctx, name, restMs);
  return againAt;
}

/** For the caller whose turn it is. */
export function extendTurn(ctx: Context, name: string, lastsMs: number): Promise<void> {
  const since = ctx.now();
  return ctx.tables.tasks.set({ id: `turn/${name}`, type: "turn", since }, { expiresAt: since + lastsMs });
}

/** For the caller whose turn it is. */
export async function endTurn(ctx: Context, name: string): Promise<void> {
  await ctx.tables.tasks.remove({ partition: PARTITIONS.tasks, id: `turn/${name}` });
}
