import type { AgentRegistry } from "../../../model/agent.ts";
import type { Context } from "../../context.ts";
import { AGENT_KEYS } from "../../store/agent-tables.ts";
import { clustersHeldBy, holdersOf, isAwaited, noteConnected, noteDisconnected } from "./holders.ts";
import { admit, keyOf, keysInForce } from "./keys.ts";

export function agentRegistry(ctx: Context): AgentRegistry {
  return {
    admit: (claim) => admit(ctx, claim),
    keyOf: (cluster) => keyOf(ctx, cluster),
    keys: () => keysInForce(ctx),
    keysVersion: async () =>
      `${(await ctx.catalogs.current()).number} ${(await ctx.tables.endedKey.get(AGENT_KEYS.endedKey))?.etag}`,
    holdersOf: (cluster) => holdersOf(ctx, cluster),
    isAwaited: (cluster) => isAwaited(ctx, cluster),
    clustersHeldBy: (holder) => clustersHeldBy(ctx, holder),
    noteConnected: (cluster, holder) => noteConnected(ctx, cluster, holder),
    noteDisconnected: (cluster, holder, stateNow) => noteDisconnected(ctx, cluster, holder, stateNow),
  };
}
