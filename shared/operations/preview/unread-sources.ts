import type { Catalog } from "../../engine/catalog/catalog.ts";
import { healthOf } from "../../engine/clusters/health.ts";
import type { Context } from "../../engine/context.ts";
import { clusterPrefix, PARTITIONS } from "../../engine/store/tables.ts";
import { counted } from "../../model/counted.ts";
import { UNREAD_SOURCE } from "../../model/operations.ts";
import type { Problem } from "../../model/problem.ts";

/**
 * An instance that waits for its source cluster has not read its templates, so an edit of those passes it by. For the role
 * `plan`, every instance of that cluster waits, or is kept without its copy. The edit would reach them all the same.
 */
export async function unreadSourceWarnings(ctx: Context, catalog: Catalog): Promise<Problem[]> {
  const unread = new Map<string, Set<string>>();
  for (const { rule, source, clusters } of catalog.listeners) {
    for (const cluster of source.queries.length > 0 ? clusters : []) {
      const health = await healthOf(ctx, cluster);
      if (!health || health.state === "ready" || !(await hasUnreadInstance(ctx, rule.key, cluster))) continue;
      unread.set(rule.key, (unread.get(rule.key) ?? new Set()).add(catalog.nameOf(cluster)));
    }
  }
  return [...unread].map(([rule, [first, ...others]]) => {
    const where = others.length > 0 ? `${first} and ${counted(others.length, "other cluster")}` : first;
    const message = `${rule} is not shown in full for the resources of ${where}, which cannot be reached`;
    return { severity: "warning", code: UNREAD_SOURCE, message };
  });
}

async function hasUnreadInstance(ctx: Context, rule: string, cluster: string): Promise<boolean> {
  for await (const { value } of ctx.tables.instances.list(PARTITIONS.instances(rule), clusterPrefix(cluster))) {
    ctx.signal.throwIfAborted();
    if (value.identity.cluster === cluster && (value.wanted?.kept || value.status === "waiting")) return true;
  }
  return false;
}
