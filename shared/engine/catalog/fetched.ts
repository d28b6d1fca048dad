// Brings what the rules of stand-ins have fetched into the catalog. See `stand-ins.ts`.
import { forEach } from "../../helpers/concurrency.ts";
import { hashOf } from "../../model/hash.ts";
import { isObject, type JsonObject } from "../../model/json.ts";
import type { Context } from "../context.ts";
import type { CatalogSource } from "../store/records.ts";
import { instanceId, KEYS } from "../store/tables.ts";
import { addTask } from "../sweep/tasks.ts";
import type { Revision } from "./revision.ts";
import { standingOf } from "./roles.ts";

/** The newest content of each object that is stood for. Where an instance has none, the earlier content stays. */
export async function fetchedSince(
  ctx: Context,
  running: Revision | undefined,
  previous: CatalogSource | undefined,
): Promise<Record<string, JsonObject>> {
  const fetched = { ...previous?.fetched };
  await forEach(running?.standIns ?? [], async ([key, { rule }]) => {
    const content = running && (await contentOf(ctx, running, rule));
    if (content) fetched[key] = content;
  });
  return fetched;
}

/**
 * Has the catalog published again if this rule has fetched something else than it holds. Call it after each decision of a
 * group, committed or not, so that the repeat after a crash makes up for a request that was lost.
 */
export async function publishIfFetched(ctx: Context, rule: string): Promise<void> {
  const { revision } = await ctx.catalogs.current();
  const [key] = [...revision.standIns].find(([, standIn]) => standIn.rule === rule) ?? [];
  const content = key && (await contentOf(ctx, revision, rule));
  if (!key || !content) return;
  // Read the catalog afresh. Otherwise: (1) the value B is published; (2) it changes back to A; (3) this worker has the
  // catalog with A cached, and leaves B in force until the next poll.
  const inForce = (await ctx.catalogs.reload())?.revision.source.fetched?.[key];
  if (hashOf(content) !== hashOf(inForce ?? null)) await addTask(ctx, "observe", { type: "observe" });
}

async function contentOf(ctx: Context, { rules }: Revision, rule: string): Promise<JsonObject | undefined> {
  const [identity] = standingOf(rules.get(rule));
  const stored = identity && (await ctx.tables.instances.get(KEYS.instance(rule, instanceId(rule, identity))));
  const state = stored?.value.wanted?.state;
  return isObject(state) ? state : undefined;
}
