import type { Catalog } from "../../engine/catalog/catalog.ts";
import { lineageOf } from "../../engine/catalog/cluster-keys.ts";
import { CLUSTER_KINDS, type KnownCluster } from "../../engine/catalog/clusters.ts";
import { readDocuments } from "../../engine/catalog/documents.ts";
import { compileRevision, problemCollector, type Revision } from "../../engine/catalog/revision.ts";
import { wayTo } from "../../engine/clusters/records.ts";
import type { Context } from "../../engine/context.ts";
import type { CatalogSource, Lineage } from "../../engine/store/records.ts";
import type { Document, SourceFile } from "../../model/document.ts";
import { hashOf } from "../../model/hash.ts";
import { objectAt, stringifyJson } from "../../model/json.ts";
import { type ObjectRef, objectKey, refOf } from "../../model/objects.ts";
import type { PreviewRequest } from "../../model/operations.ts";
import { errorsOf } from "../../model/problem.ts";
import { emptyCommit } from "../../model/rules-repository.ts";
import type { ClusterChange } from "../../model/status.ts";

/**
 * The revision that the sender's files would make, and what would become of clusters. The files take the place of those
 * in force, but for clusters that they neither name nor rename, and of whatever has the same name in the management cluster.
 * Where rules come from Git, the files take the place of the commit in force instead, and are trusted no more than a commit.
 */
export async function proposedRevision(
  ctx: Context,
  running: Catalog,
  { files: sent, linked = [], add, asFiles }: PreviewRequest,
): Promise<{ revision: Revision; foreseen: ClusterChange[] }> {
  const { limits } = ctx.settings;
  const { source } = running.revision;
  const { git } = source;
  const isCommit = git !== undefined && !add && !asFiles;
  const links = isCommit ? linked : [];
  const unfollowed = new Set(links);
  const files = sent.filter(({ path }) => !unfollowed.has(path));
  const documentsOf = (file: SourceFile): Document[] => readDocuments(file, limits, problemCollector().report);
  const understood = [...ctx.kinds.flatMap(({ reads }) => reads), ...CLUSTER_KINDS];
  const nameOf = (ref: ObjectRef): string => {
    const kind = understood.find((each) => each.kind === ref.kind);
    return objectKey(kind ? { ...ref, namespace: kind.namespaced ? ref.namespace || "default" : "" } : ref);
  };
  const replaced = new Set(files.flatMap(documentsOf).map(({ ref }) => nameOf(ref)));
  const isUnnamed = ({ ref }: Document): boolean => !replaced.has(nameOf(ref));
  const keeping = (stays: (document: Document) => boolean, among: SourceFile[]): SourceFile[] =>
    among.flatMap((file) => {
      const documents = documentsOf(file);
      if (documents.every(stays)) return [file];
      const texts = documents.filter(stays).map(({ object }) => stringifyJson(object));
      return [{ path: file.path, text: texts.join("\n---\n") }];
    });
  const pushed = git?.commit?.files ?? [];
  const withPushed = (files: SourceFile[]): Pick<CatalogSource, "git"> | undefined =>
    git && { git: { ...git, commit: { id: "", from: git.location, number: 0, links, files } } };
  const written = (): Pick<CatalogSource, "files" | "git"> => {
    if (isCommit) return { files: source.files, ...withPushed(files) };
    const stays = (document: Document): boolean =>
      isUnnamed(document) && (add || CLUSTER_KINDS.some(({ kind }) => kind === document.ref.kind));
    return { files: [...files, ...keeping(stays, source.files)], ...(add && withPushed(keeping(isUnnamed, pushed))) };
  };
  const compile = (lineages: Lineage[]): Promise<Revision> => {
    const objects = source.objects?.filter((object) => !replaced.has(nameOf(refOf(object))));
    const proposed = { ...source, ...written(), ...(objects && { objects }) };
    return compileRevision({ ...proposed, ...(lineages.length > 0 && { lineages }) }, ctx.kinds, limits, source);
  };

  let revision = await compile([]);
  if (isCommit && replaced.size === 0 && errorsOf(revision.problems).length === 0)
    revision.problems.push(emptyCommit(git.location.path, links));
  const superseded = add ? [] : isCommit ? pushed : source.files;
  const inFiles = new Set(superseded.flatMap(documentsOf).map(({ ref }) => nameOf(ref)));
  const documentOf = ({ object }: KnownCluster): string => nameOf(refOf(object));
  const unnamed = [...running.revision.clusters.values()].filter(
    (cluster) => inFiles.has(documentOf(cluster)) && !replaced.has(documentOf(cluster)),
  );
  const { foreseen, renamed } = fatesOf(running.revision, revision, unnamed);
  if (renamed.size > 0) {
    const lineages = new Map(source.lineages?.map((lineage) => [lineage.key, lineage]));
    for (const [cluster, name] of renamed) {
      const lineage = lineageOf(running.revision, cluster);
      lineages.set(cluster.key, { ...lineage, names: [...lineage.names, name] });
      replaced.add(documentOf(cluster));
    }
    revision = await compile([...lineages.values()]);
  }
  // The sender's paths mean nothing here. A cluster that is new counts as an empty directory.
  for (const cluster of revision.clusters.values()) {
    cluster.access = running.clusters.get(cluster.key)?.cluster.access ?? { type: "directory", path: "" };
  }
  return { revision, foreseen };
}

/** `unnamed` are the clusters of the files in force that the sender's do not name. Gives the new name of each renamed one. */
function fatesOf(
  before: Revision,
  after: Revision,
  unnamed: KnownCluster[],
): { foreseen: ClusterChange[]; renamed: Map<KnownCluster, string> } {
  const foreseen: ClusterChange[] = [];
  const renamed = new Map<KnownCluster, string>();
  const foresee = (cluster: string, change: ClusterChange["change"], message: string): unknown =>
    foreseen.push({ cluster, change, message, at: undefined });
  for (const cluster of after.clusters.values()) {
    const known = before.clusters.get(cluster.key);
    const isReachedAlike = (other: KnownCluster): boolean => writtenWayTo(other) === writtenWayTo(cluster);
    const earlier = known ? [] : unnamed.filter((other) => !renamed.has(other) && isReachedAlike(other));
    for (const other of earlier.filter(({ name }) => name === earlier[0]?.name)) renamed.set(other, cluster.name);
    if (earlier[0]) {
      foresee(earlier[0].key, "renamed", `would be renamed ${cluster.name}: its instances and objects would carry on`);
    } else if (!known) {
      const leaving = unnamed.length > 0 ? ". If it says that it is one that leaves the catalog, that is a rename" : "";
      foresee(cluster.key, "added", `would be added, and counts as empty here${leaving}`);
    } else if (!isReachedAlike(known)) {
      const outcome = "its objects would be checked, and if that way leads to another cluster, that would be filled";
      foresee(cluster.key, "rerouted", `would be reached in another way: ${outcome}`);
    }
  }
  return { foreseen, renamed };
}

/** A path is relative to a file, which the sender keeps somewhere else, so it is compared as it is written. */
function writtenWayTo(cluster: KnownCluster): string {
  const { kubeconfig, directory } = objectAt(cluster.object, "spec");
  return "path" in cluster.access ? hashOf([kubeconfig, directory]) : wayTo(cluster);
}
