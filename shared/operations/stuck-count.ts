import type { Context } from "../engine/context.ts";
import { troubleOf } from "../engine/management/troubles.ts";
import { isNeverReady, stuckRecord } from "../engine/store/stuck-index.ts";
import type { StuckCounts } from "../model/status.ts";
import type { Row } from "../model/store.ts";
import { isClusterKey } from "../model/target.ts";

/**
 * Counts what will not come right without help, by the stuck index. A cluster that is down, paused or gone explains its
 * deliveries itself, and so does a window or a turn that has not come.
 */
export async function countStuck(ctx: Context): Promise<StuckCounts> {
  const { clusters } = await ctx.catalogs.current();
  const sortOf = async (row: Row): Promise<string | undefined> => {
    const entry = (await ctx.tables.stuckIndex.decode(row))?.value;
    const record = entry && (await stuckRecord(ctx, entry));
    const trouble = troubleOf(record);
    if (!entry || !record || !trouble || record.status === "unreachable") return undefined;
    if (entry.of === "delivery" && isClusterKey(entry.cluster) && !clusters.has(entry.cluster)) return undefined;
    if (isNeverReady(record)) return "delivery failed";
    // While a delivery is tried again, it has the reason of the last attempt.
    const retried = trouble.code === "Conflict" ? "conflict" : "waiting";
    return `${entry.of} ${record.status === "pending" ? retried : record.status}`;
  };
  const counts = await ctx.rowCounts.stuck.look(sortOf);
  const count = (sort: string): number => counts[sort] ?? 0;
  return {
    deliveries: {
      waiting: count("delivery waiting"),
      conflict: count("delivery conflict"),
      failed: count("delivery failed"),
    },
    instances: { waiting: count("instance waiting"), failed: count("instance failed") },
  };
}
