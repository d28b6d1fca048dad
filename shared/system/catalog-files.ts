import { QUIET_MS, watchFiles } from "../adapters/files/watch.ts";
import { publishFiles, runningCatalog } from "../engine/catalog/publish.ts";
import { reportFault } from "../engine/consume.ts";
import type { Context } from "../engine/context.ts";
import { poll as pollRepository } from "../engine/repository/poll.ts";
import { askForMarks, askForPoll } from "../engine/repository/tasks.ts";
import { isSameLocation } from "../engine/store/repository.ts";
import { closeToOlderVersions } from "../engine/store/upgrade.ts";
import { sleep } from "../helpers/concurrency.ts";
import type { SourceFile } from "../model/document.ts";
import { hashOf } from "../model/hash.ts";
import { readCatalogFiles } from "./files.ts";
import { CatalogError } from "./library.ts";

/** No watch sees a folder being swapped for another, or a link to it being pointed elsewhere. */
const POLL_MS = 5000;

/** The way to the management cluster, as a FairleadCluster's spec has it. */
export type Management = { kubeconfig: { path: string } } | { inCluster: true };

/** The flags stand for a cluster of the files. Nobody gave it labels, so no selector is meant to find it. */
function managementFile(way: Management): SourceFile {
  const cluster = {
    apiVersion: "fairlead.dev/v1alpha1",
    kind: "FairleadCluster",
    metadata: { namespace: "fairlead", name: "management" },
    spec: { ...way, management: true, catalog: true, selectable: false },
  };
  return { path: "the command line", text: JSON.stringify(cluster) };
}

/**
 * A start waits for a repository only where no commit of it is in force: events would meanwhile find no rule. If the
 * repository is down or its commit has errors, the start goes on without.
 */
async function takeFirstCommit(ctx: Context, files: SourceFile[]): Promise<void> {
  const { rulesRepository: repository } = ctx;
  if (!repository) return;
  await closeToOlderVersions(ctx);
  const inForce = (await runningCatalog(ctx))?.revision.source.git?.commit;
  if (isSameLocation(inForce?.from, repository.location)) return;
  await pollRepository(ctx, repository, ctx.now(), { files, follows: repository.location });
}

/**
 * Publishes the files now and after each change, until `stop` aborts. Broken files stop a first start only:
 * after that there is a last good catalog to run on. Gives the function that waits for its end.
 */
export async function followFiles(
  ctx: Context,
  { paths, management }: { paths: string[]; management: Management | undefined },
  stop: AbortSignal,
): Promise<() => Promise<void>> {
  let outputs: string[] = [];
  let published = "";
  /** Until these files have been in force once, they bring this process's choice of a repository with them. */
  let isSetUp = false;
  /** Files that were rejected are tried again after each commit, since they may have clashed with the one before. */
  let rejectedBeside: string | undefined;
  const commitInForce = (): string => ctx.catalogs.latest?.revision.source.git?.commit?.id ?? "";
  const load = async (): Promise<void> => {
    const read = await readCatalogFiles(paths, ctx.settings.limits);
    outputs = read.outputs;
    // Only a change here is published, or replicas whose files differ would take turns for ever.
    const version = hashOf(read);
    if (version === published && (rejectedBeside ?? commitInForce()) === commitInForce()) return;
    if (published) {
      // A poll may have caught the files half written.
      await sleep(QUIET_MS, stop);
      if (hashOf(await readCatalogFiles(paths, ctx.settings.limits)) !== version) return load();
    }
    const { problems } = read;
    const files = [...(management ? [managementFile(management)] : []), ...read.files];
    if (!published && problems.length === 0) await takeFirstCommit(ctx, files);
    const follows = ctx.rulesRepository?.location ?? null;
    const errors = await publishFiles(ctx, { files, problems, ...(!isSetUp && { follows }) });
    published = version;
    isSetUp ||= errors.length === 0;
    rejectedBeside = errors.length > 0 ? commitInForce() : undefined;
    if (errors.length > 0 && !(await ctx.catalogs.reload().catch(() => undefined))) throw new CatalogError(errors);
  };
  await load();
  if (ctx.rulesRepository) await Promise.all([askForPoll(ctx), askForMarks(ctx)]);
  if (paths.length === 0) return async () => {};

  let reloading = Promise.resolve();
  let queued = false;
  const changed = (): void => {
    if (queued || stop.aborted) return;
    queued = true;
    reloading = reloading.then(async () => {
      queued = false;
      await load().catch((error: unknown) => reportFault(ctx, "reload", error));
    });
  };
  const unwatch = await watchFiles(paths, {
    ignored: () => outputs,
    changed,
    failed: (error) => reportFault(ctx, "reload", error),
  });
  const poll = setInterval(changed, POLL_MS);
  return async () => {
    clearInterval(poll);
    await unwatch();
    await reloading;
  };
}
