import type { SourceFile } from "../../model/document.ts";
import { hashOf } from "../../model/hash.ts";
import { errorsOf } from "../../model/problem.ts";
import { traceLineages } from "../clusters/lineage.ts";
import type { Context } from "../context.ts";
import { admit } from "../management/admit.ts";
import { type Observation, objectsOf, referredBy } from "../management/read.ts";
import type { CatalogSource } from "../store/records.ts";
import type { GitSource } from "../store/repository.ts";
import { PARTITIONS } from "../store/tables.ts";
import { choose } from "./cluster-sets.ts";
import { showsVersion } from "./clusters.ts";
import { fetchedSince } from "./fetched.ts";
import { missingPrograms } from "./programs.ts";
import { compileRevision, type Revision } from "./revision.ts";
import { withoutStrayContent } from "./stand-ins.ts";

export interface Ingredients {
  /** What is in force, unless nothing is or it does not compile here. */
  running: Revision | undefined;
  previous: CatalogSource | undefined;
  /** New files bring this process's settings with them. */
  files: SourceFile[] | undefined;
  observation: Observation | undefined;
  /** What is to come from Git, unless that stays as it is. Null is nothing. */
  git?: GitSource | null;
}

/** The next revision, from the files, Git, the management cluster, and what probes found and rules fetched. It is `running` if nothing differs. */
export async function assemble(ctx: Context, ingredients: Ingredients): Promise<Revision> {
  // What probes found is a row for each cluster, which many catalogs have no use for.
  if (ingredients.running && !followsProbes(ingredients.running)) {
    const revision = await assembleWith(ctx, ingredients, { versions: {}, down: new Set() });
    if (!followsProbes(revision)) return revision;
  }
  return assembleWith(ctx, ingredients, await probed(ctx));
}

function followsProbes({ clusters, clusterSets }: Revision): boolean {
  return clusterSets.size > 0 || [...clusters.values()].some(showsVersion);
}

type Probed = { versions: CatalogSource["versions"]; down: Set<string> };

async function assembleWith(
  ctx: Context,
  { running, previous, files, observation, git = previous?.git }: Ingredients,
  { versions, down }: Probed,
): Promise<Revision> {
  const { delivery, dryRun } = files ? ctx.settings : (previous ?? {});
  const base: CatalogSource = {
    files: files ?? previous?.files ?? [],
    ...(git && { git }),
    versions,
    fetched: await fetchedSince(ctx, running, previous),
    ...(previous?.selections && { selections: previous.selections }),
    ...(previous?.lineages && { lineages: previous.lineages }),
    ...(delivery === "sveltos" && { delivery }),
    ...(dryRun && { dryRun }),
  };
  const compile = async (whole: CatalogSource): Promise<Revision> => {
    if (running && revisionId(ctx, visible(running, whole)) === running.id) return running;
    const compiled = await compileRevision(whole, ctx.kinds, ctx.settings.limits, previous);
    const source = visible(compiled, whole);
    const lacking = ctx.hasProgram ? missingPrograms(compiled, ctx.hasProgram) : [];
    return { ...compiled, id: revisionId(ctx, source), source, problems: [...compiled.problems, ...lacking] };
  };

  const earlier = objectsOf({ source: previous ?? base });
  const observed = async (by: Revision, seen: Observation): Promise<Revision> =>
    admit(await seen.objectsFor(by), earlier, (part) => compile({ ...base, ...part }));
  const carried = previous?.rejected && { rejected: previous.rejected };
  let revision =
    running && observation
      ? await observed(running, observation)
      : await admit(earlier, earlier, (part) => compile({ ...base, ...carried, ...part }));
  if (errorsOf(revision.problems).length > 0) return revision;
  if (running && observation && namesOther(revision, running)) revision = await observed(revision, observation);
  if (!revision.management?.catalog && (earlier.size > 0 || carried)) revision = await compile(base);

  const lineages = await traceLineages(ctx, running, revision);
  if (hashOf(lineages) !== hashOf(revision.source.lineages ?? [])) {
    const { lineages: _earlier, ...others } = revision.source;
    revision = await compile({ ...others, versions, ...(lineages.length > 0 && { lineages }) });
  }

  const { selections: stored, ...rest } = revision.source;
  const selections = reselect(revision, running, down);
  if (hashOf(selections) === hashOf(stored ?? {})) return revision;
  return compile({ ...rest, versions, ...(revision.clusterSets.size > 0 && { selections }) });
}

/** The hash is keyed, since the id names a row and the source may contain Secrets. */
export function revisionId({ keyring }: Context, source: CatalogSource): string {
  return keyring.digest(hashOf(source));
}

async function probed(ctx: Context): Promise<Probed> {
  const versions: CatalogSource["versions"] = {};
  const down = new Set<string>();
  for await (const { value } of ctx.tables.health.list(PARTITIONS.health)) {
    if (value.version) versions[value.cluster] = value.version;
    if (value.down) down.add(value.cluster);
  }
  return { versions, down };
}

/** A revision includes only the versions that its rules can see, so that other versions make no new revision. */
function visible({ clusters, standIns }: Revision, source: CatalogSource): CatalogSource {
  const shown = Object.entries(source.versions).filter(([key]) => {
    const cluster = clusters.get(key);
    return cluster && showsVersion(cluster);
  });
  return { ...withoutStrayContent(standIns, source), versions: Object.fromEntries(shown) };
}

function namesOther(a: Revision, b: Revision): boolean {
  const names = (revision: Revision): string => [...referredBy(revision).keys()].sort().join();
  return names(a) !== names(b);
}

/** A status that someone has written since the last revision counts for more than our own last choice. */
function reselect(revision: Revision, running: Revision | undefined, down: Set<string>): Record<string, string[]> {
  const chosen = [...revision.clusterSets].map(([name, set]) => {
    const before = running?.clusterSets.get(name);
    const rewritten = hashOf(set.written ?? null) !== hashOf(before?.written ?? null);
    return [name, choose(set, (rewritten && set.written) || before?.selected || [], down)];
  });
  return Object.fromEntries(chosen) as Record<string, string[]>;
}
