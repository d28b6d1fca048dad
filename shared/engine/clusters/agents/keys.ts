// Join tokens, and the keys that agents register with them.

import { hash, randomBytes } from "node:crypto";
import { onceForEach } from "../../../helpers/cache.ts";
import type { AgentClaim, AgentRefusal, AgentRegistry, JoinToken } from "../../../model/agent.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { Context } from "../../context.ts";
import { AGENT_KEYS, AGENT_PARTITIONS, type AgentKey } from "../../store/agent-tables.ts";

const REVOKED_KEPT = 20;

/** The same for a cluster that does not exist, so that a stranger learns no names. */
const UNAUTHORIZED: AgentRefusal = {
  code: "Unauthorized",
  message: "the key is not registered for this cluster, and the join token is missing, used, expired or for another",
};

function hashOfSecret(secret: string): string {
  return hash("sha256", secret);
}

/** The names of the clusters that the catalog reaches through an agent. */
const agentClustersOf = onceForEach(({ clusters }: Catalog): Set<string> => {
  const accesses = [...clusters.values()].map(({ cluster }) => cluster.access);
  return new Set(accesses.flatMap((access) => (access.type === "agent" ? access.cluster : [])));
});

export function hasAgent(catalog: Catalog, name: string): boolean {
  return agentClustersOf(catalog).has(name);
}

/** Ends any earlier token of the cluster. The key that is registered works until the new token is used. */
export async function invite(ctx: Context, cluster: string, ttlMs: number): Promise<JoinToken> {
  const token = `fairlead-join-${randomBytes(32).toString("hex")}`;
  const invitation = { hash: hashOfSecret(token), expiresAt: ctx.now() + ttlMs };
  await ctx.tables.agentKeys.update(AGENT_KEYS.agentKey(cluster), (record) => [
    { cluster, keyId: record?.keyId, revoked: record?.revoked ?? [], invitation },
  ]);
  return { cluster, token, expiresAt: invitation.expiresAt };
}

/** Ends the key and any unused token, and gives the record as it was. */
export async function revoke(ctx: Context, cluster: string): Promise<AgentKey | undefined> {
  let before: AgentKey | undefined;
  await ctx.tables.agentKeys.update(AGENT_KEYS.agentKey(cluster), (record) => {
    before = record;
    if (!record) return undefined;
    const revoked = [...record.revoked, ...(record.keyId ? [record.keyId] : [])].slice(-REVOKED_KEPT);
    return [{ cluster, keyId: undefined, invitation: undefined, revoked }];
  });
  if (before) await ctx.tables.endedKey.set({ cluster });
  return before;
}

/**
 * One conditional write spends the token and registers the key, so of two agents that bring one token, one gets in. An
 * agent whose answer was lost comes back with the same key, and then needs no token.
 */
export async function admit(ctx: Context, { cluster, key, joinToken }: AgentClaim): ReturnType<AgentRegistry["admit"]> {
  const keyId = hashOfSecret(key);
  for (;;) {
    const stored = await ctx.tables.agentKeys.get(AGENT_KEYS.agentKey(cluster));
    if (!stored) return UNAUTHORIZED;
    const { value: record } = stored;
    const { invitation } = record;
    const isInvited = invitation?.hash === hashOfSecret(joinToken ?? "") && ctx.now() < invitation.expiresAt;
    if (!isInvited && record.keyId !== keyId) return UNAUTHORIZED;
    if (!hasAgent(await ctx.catalogs.current(), cluster))
      return { code: "NotFound", message: `the catalog has no cluster ${cluster} with an agent` };
    if (!isInvited) return { keyId };
    if (record.revoked.includes(keyId)) return { code: "RevokedKey", message: "the key was revoked" };
    if (!(await ctx.tables.agentKeys.swap(stored, { ...record, keyId, invitation: undefined }))) continue;
    if (record.keyId && record.keyId !== keyId) await ctx.tables.endedKey.set({ cluster });
    ctx.log.info({ cluster }, "agent joined");
    return { keyId };
  }
}

export async function keyOf(ctx: Context, cluster: string): ReturnType<AgentRegistry["keyOf"]> {
  const record = (await ctx.tables.agentKeys.get(AGENT_KEYS.agentKey(cluster)))?.value;
  if (record?.keyId) return { keyId: record.keyId };
  const cause = record?.revoked.length ? "its key was revoked" : "none has joined yet";
  return { missing: `no agent is connected: ${cause}; see "fairlead join-token --cluster ${cluster}"` };
}

export async function keysInForce(ctx: Context): Promise<Map<string, string>> {
  const catalog = await ctx.catalogs.current();
  const keys = new Map<string, string>();
  for await (const { value } of ctx.tables.agentKeys.list(AGENT_PARTITIONS.agentKeys))
    if (value.keyId && hasAgent(catalog, value.cluster)) keys.set(value.cluster, value.keyId);
  return keys;
}
