import { holdersOf } from "../engine/clusters/agents/holders.ts";
import { hasAgent, invite, revoke } from "../engine/clusters/agents/keys.ts";
import type { Context } from "../engine/context.ts";
import { sleep } from "../helpers/concurrency.ts";
import type { JoinToken } from "../model/agent.ts";
import type { Done } from "../model/done.ts";
import { OperationError } from "../model/operations.ts";
import { resolveScope } from "./reports.ts";

/** A holder looks for ended keys once a second. */
const CUT_WITHIN_MS = 4000;
const LOOK_EVERY_MS = 100;

export async function joinToken(ctx: Context, given: string, ttlMs: number): Promise<JoinToken> {
  return invite(ctx, await agentCluster(ctx, given), ttlMs);
}

/** Given its whole name, it also works for a cluster that has left the catalog. */
export async function revokeAgent(ctx: Context, given: string): Promise<Done> {
  const named = await revoke(ctx, given);
  const cluster = named ? given : await agentCluster(ctx, given);
  const before = named ?? (await revoke(ctx, cluster));
  if (!before?.keyId) {
    return before?.invitation
      ? { result: "done", message: `The join token of ${cluster} is revoked. No key was registered.` }
      : { result: "nothing", message: `Nothing to revoke: ${cluster} has no key and no join token.` };
  }
  const revoked = `The key of ${cluster} is revoked`;
  for (let waitedMs = 0; ; waitedMs += LOOK_EVERY_MS) {
    const [holder] = (await holdersOf(ctx, cluster)).holders;
    if (!holder) return { result: "done", message: `${revoked}, and no agent is connected.` };
    if (waitedMs >= CUT_WITHIN_MS) {
      const message = `${revoked}. The replica at ${holder.address}, which held its connection, has not said that it cut it. If that replica still runs, it does so when it next reads the store.`;
      return { result: "done", unfinished: true, message };
    }
    await sleep(LOOK_EVERY_MS, ctx.signal);
  }
}

async function agentCluster(ctx: Context, given: string): Promise<string> {
  const catalog = await ctx.catalogs.current();
  const { cluster = given } = resolveScope(catalog, { cluster: given });
  if (hasAgent(catalog, cluster)) return cluster;
  const fix = 'give a FairleadCluster "agent: {}", or a SveltosCluster "pullMode: true"';
  throw new OperationError("Invalid", `${cluster} is not reached through an agent: ${fix}`);
}
