import { asFault } from "../../helpers/fault.ts";
import { hashOf } from "../../model/hash.ts";
import type { Context } from "../context.ts";
import type { Health, Search } from "../store/records.ts";
import type { Stored } from "../store/table.ts";
import { addTask } from "../sweep/tasks.ts";

/**
 * Removes a row of a cluster that has left. First it leaves a task, which reads the catalog once this version of the row
 * has gone. Otherwise: (1) this worker finds the cluster gone; (2) a catalog brings it back, and finds its row there;
 * (3) this worker removes the row and crashes, and the cluster is not probed, or not searched, until the next catalog.
 * Test: "a cluster that returns during a removal is probed and searched, if the worker %s".
 */
export async function removeClusterRow(ctx: Context, { key, etag, value }: Stored<Health | Search>): Promise<void> {
  await addTask(ctx, `remove/${hashOf({ key, etag })}`, { type: "remove", cluster: value.cluster, key, etag });
  await ctx.store.delete(key, etag).catch(asFault);
}
