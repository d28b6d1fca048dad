// What the namespaced rule kinds share.

import type { LabelSelector } from "../match/label-schemas.ts";
import { formatSelector, requirementsOf, selectFrom } from "../match/labels.ts";
import type { Cluster } from "../model/cluster.ts";
import type { Document } from "../model/document.ts";
import type { Path } from "../model/json.ts";
import { isSecret, type ObjectRef, objectKey } from "../model/objects.ts";
import type { Reason } from "../model/problem.ts";
import type { Reader } from "../model/reader.ts";
import type { Rule } from "../model/rule.ts";
import type { CompileInput, DocumentKind, RuleKind } from "../model/rule-kind.ts";

export function documentsOf({ documents }: CompileInput, { apiVersion, kind }: DocumentKind): Document[] {
  return documents.filter(({ ref }) => ref.apiVersion === apiVersion && ref.kind === kind);
}

/** A kind of which each document becomes one rule, or none if the document has errors. */
export function ruleForEach(
  kind: DocumentKind,
  compile: (document: Document, input: CompileInput) => Promise<Rule | undefined>,
): RuleKind {
  return {
    reads: [kind],
    async compile(input) {
      const rules = await Promise.all(documentsOf(input, kind).map((document) => compile(document, input)));
      return { rules: rules.filter((rule) => rule !== undefined), sources: [] };
    },
  };
}

/** Warns of a Secret that the rule names at `path`, and that can be nowhere. */
export function checkSecret(
  document: Document,
  path: Path,
  name: string,
  input: CompileInput,
  namespace = document.ref.namespace || "default",
): void {
  checkReferred(document, path, { apiVersion: "v1", kind: "Secret", namespace, name }, input);
}

/** The same for an object of any kind. */
export function checkReferred(document: Document, path: Path, referred: ObjectRef, input: CompileInput): void {
  const key = objectKey(referred);
  if (input.clusters.some(({ management }) => management)) return;
  if (findReferred([...input.documents, ...input.outlines], referred)) return;
  const message = `there is no ${key} in the files, and no management cluster to read it from`;
  input.report.warn(isSecret(referred) ? "MissingSecret" : "MissingObject", document.locate(path), message);
}

/** A document without a namespace counts as being in that of the reference. */
export function findReferred(documents: Document[], referred: ObjectRef): Document | undefined {
  const key = objectKey(referred);
  return documents.find(({ ref }) => objectKey({ ...ref, namespace: ref.namespace || referred.namespace }) === key);
}

/** The clusters that a namespaced rule's `clusterSelector` finds in its own namespace. */
export interface Fleet {
  /** The rule's. */
  key: string;
  namespace: string;
  clusters: Cluster[];
  /** Why there are none, if so. */
  idle: Reason | undefined;
  /** For a decision, which is then made again when the answer changes. */
  includes(cluster: string, read: Reader): boolean;
}

export function compileFleet(document: Document, written: LabelSelector, input: CompileInput): Fleet {
  const { kind, name } = document.ref;
  const namespace = document.ref.namespace || "default";
  const selector = requirementsOf(written);
  const anywhere = selectFrom(input.clusters, selector);
  const clusters = anywhere.filter((cluster) => cluster.name.startsWith(`${namespace}/`));
  const elsewhere = anywhere[0] ? `; it would find ${anywhere[0].name} if the rule were in that namespace` : "";
  const message =
    selector.length === 0
      ? "clusterSelector is empty, and an empty selector finds no cluster"
      : `clusterSelector (${formatSelector(selector)}) finds no cluster in the namespace ${namespace}${elsewhere}`;
  const idle = clusters.length === 0 ? { code: "NoCluster", message } : undefined;
  if (idle) input.report.warn(idle.code, document.locateKey(["spec", "clusterSelector"]), message);
  const keys = new Set(clusters.map(({ key }) => key));
  return {
    key: `${kind}/${namespace}/${name}`,
    namespace,
    clusters,
    idle,
    // The cluster's labels and the rule are all that the answer depends on.
    includes: (cluster, read) => read.clusters.get(cluster) !== undefined && keys.has(cluster),
  };
}
