// When each cluster is searched for our marks, and how far that has come.

import { forEach } from "../../../helpers/concurrency.ts";
import { ClusterError } from "../../../model/cluster.ts";
import { MANAGED_LABEL } from "../../../model/marks.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import { listSteady } from "../../catalog/steady-rows.ts";
import { catalogFor } from "../../clusters/newest.ts";
import { removeClusterRow } from "../../clusters/removal.ts";
import type { Context } from "../../context.ts";
import { backOff, HOUR_MS } from "../../settings.ts";
import type { Search } from "../../store/records.ts";
import type { Stored } from "../../store/table.ts";
import { KEYS, PARTITIONS, type Tables } from "../../store/tables.ts";
import { reclaim } from "./reclaim.ts";
import { survey } from "./survey.ts";
import { dropVanished } from "./vanished.ts";

/** So that the searches of a fleet do not crowd out deliveries. */
const STARTS_A_SECOND = 4;
/** Progress is stored this often, for a function that meets its deadline. */
const STEP_MS = 10_000;
/** For how long a search is repeated because a kind did not answer. An aggregated API may be broken for good. */
const PERSIST_MS = HOUR_MS;

function fresh(cluster: string, since: number, taken?: number): Search {
  return { cluster, since, listed: false, rules: [], strays: [], unlisted: [], again: false, taken };
}

export function startSearches(ctx: Context, clusters: string[]): Promise<void> {
  const now = ctx.now();
  return forEach(clusters.entries(), ([index, cluster]) =>
    ctx.tables.searches.set(fresh(cluster, now), { dueAt: now + Math.floor(index / STARTS_A_SECOND) * 1000 }),
  );
}

/** Does nothing for a cluster that has a search. */
export async function searchFirst(ctx: Context, cluster: string): Promise<void> {
  const now = ctx.now();
  await ctx.tables.searches.swap(undefined, fresh(cluster, now), { dueAt: now });
}

/** The second in which this process last gave a search its turn, and how many turns that second has. */
const lastTurns = new WeakMap<Tables, { at: number; count: number }>();

/** For clusters that come one by one, and may be a whole fleet. The search does not begin before its `since`. */
export async function searchInTurn(ctx: Context, cluster: string): Promise<void> {
  const earlier = (await ctx.tables.searches.get(KEYS.search(cluster)))?.value;
  const now = ctx.now();
  // A cluster that comes and goes keeps the turn that it has.
  if (earlier && earlier.since > now) return;
  let turn = lastTurns.get(ctx.tables);
  if (!turn || turn.at + 1000 <= now) turn = { at: now, count: 0 };
  else if (turn.count >= STARTS_A_SECOND) turn = { at: turn.at + 1000, count: 0 };
  lastTurns.set(ctx.tables, { at: turn.at, count: turn.count + 1 });
  const dueAt = Math.max(now, turn.at);
  await ctx.tables.searches.update(KEYS.search(cluster), (search) => [fresh(cluster, dueAt, search?.taken), { dueAt }]);
}

/** Searches the clusters that this store has not met, and those with objects of a rule that has now appeared. */
export async function meetClusters(ctx: Context, atLeast: number): Promise<void> {
  const { clusters, bindings } = await ctx.catalogs.current(atLeast);
  const unmet = new Set(clusters.keys());
  for (const stored of await listSteady(ctx, ctx.tables.searches, PARTITIONS.searches)) {
    const { cluster, strays } = stored.value;
    if (!strays.some(({ rule }) => bindings.has(rule))) unmet.delete(cluster);
    const hasLeft = !clusters.has(cluster) && !(await catalogWith(ctx, cluster));
    if (hasLeft) await removeClusterRow(ctx, stored);
  }
  await startSearches(ctx, [...unmet]);
}

/** Undefined where the cluster has left. */
async function catalogWith(ctx: Context, cluster: string): Promise<Catalog | undefined> {
  const hasCluster = ({ clusters }: Catalog): boolean => clusters.has(cluster);
  const catalog = await catalogFor(ctx, hasCluster);
  return hasCluster(catalog) ? catalog : undefined;
}

/** Takes one due search a step further. */
export async function continueSearch(ctx: Context, stored: Stored<Search>): Promise<void> {
  let search = structuredClone(stored.value);
  const { cluster, since } = search;
  const catalog = await catalogWith(ctx, cluster);
  if (!catalog) return removeClusterRow(ctx, stored);
  let dueAt: number | undefined = backOff(ctx.now(), since, ctx.settings.retryMaxMs, HOUR_MS);
  try {
    if (!(await ctx.controls.get()).restoring) {
      if (!(await step(ctx, catalog, search))) dueAt = ctx.now();
      else if (search.again && ctx.now() - since < PERSIST_MS) search = fresh(cluster, since, search.taken);
      else dueAt = undefined;
    }
  } catch (error) {
    if (!(error instanceof ClusterError) || ctx.signal.aborted) throw error;
    ctx.log.debug({ cluster, cause: error.message }, "search for our marks put off");
  }
  if (!(await ctx.tables.searches.swap(stored, search, { dueAt }))) {
    // A new search has taken this one's place, which an agent can bring about by going away for a moment.
    const { taken } = search;
    if (taken === stored.value.taken) return;
    return ctx.tables.searches.update(
      KEYS.search(cluster),
      (next) => next && [{ ...next, taken }, { dueAt: next.since }],
    );
  }
  if (dueAt !== undefined) return;
  const { bindings } = await ctx.catalogs.current();
  if (search.strays.some(({ rule }) => bindings.has(rule))) return startSearches(ctx, [cluster]);
  for (const stray of search.strays) {
    ctx.log.warn(
      { cluster, ...stray },
      "these objects belong to a rule that is not in the catalog, and are left alone",
    );
  }
}

/** Whether it came to the end. */
async function step(ctx: Context, catalog: Catalog, search: Search): Promise<boolean> {
  const until = ctx.now() + STEP_MS;
  const selector = `${MANAGED_LABEL}=${ctx.settings.installation}`;
  const findings = search.listed ? [] : survey(ctx, catalog, search.cluster, selector, search.after);
  for await (const { kind, objects, failure } of findings) {
    await reclaim(ctx, catalog, search, ctx.marks.withReleases(objects));
    if (failure && !search.unlisted.includes(kind)) search.unlisted.push(kind);
    search.again ||= failure === "Refused";
    search.after = kind;
    if (kind && ctx.now() > until) return false;
  }
  search.listed = true;
  for (const rule of search.rules) await dropVanished(ctx, catalog, rule);
  return true;
}
