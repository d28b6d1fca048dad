import { randomUUID } from "node:crypto";
import { didYouMean, nearMiss } from "../../helpers/suggest.ts";
import type { Document, Report } from "../../model/document.ts";
import type { Limits } from "../../model/limits.ts";
import { groupOf, objectKey } from "../../model/objects.ts";
import type { Offer } from "../../model/offer.ts";
import type { Problem } from "../../model/problem.ts";
import type { Rule } from "../../model/rule.ts";
import type { DeliveryMode, RuleKind } from "../../model/rule-kind.ts";
import { ENCRYPTED, isSopsEncrypted, SOPS_FAULT } from "../../model/sops.ts";
import type { Source } from "../../model/source.ts";
import { checkAuditFields } from "../audit/fields.ts";
import type { CatalogSource } from "../store/records.ts";
import { type KeyedClusters, underTheirKeys, versionsByName } from "./cluster-keys.ts";
import { CLUSTER_SET, type ClusterSet, compileClusterSet } from "./cluster-sets.ts";
import { CLUSTER_KINDS, type KnownCluster } from "./clusters.ts";
import { checkObject, liveDocument, readDocuments } from "./documents.ts";
import { warnOfIgnoredTenant } from "./ignored-tenant.ts";
import { faultyPatterns } from "./patterns.ts";
import { checkPushedCluster, checkPushedSecrets, pushedDocuments } from "./pushed.ts";
import { filledIn, findStandIns, type StandIns } from "./stand-ins.ts";
import { acceptedBy, addUnrendered } from "./unrendered.ts";

/** One state of the rules, templates and clusters, validated and compiled. */
export interface Revision extends KeyedClusters {
  /** What the store files it under. One that is only compiled has a name that says nothing about its Secrets. */
  id: string;
  source: CatalogSource;
  /** By `objectKey`. */
  documents: Map<string, Document>;
  /** The documents that rule kinds read, each under the key that its rule has or would have. */
  ruleDocuments: Map<string, Document>;
  /** The objects that other documents stand for. Each is among the `documents` once its content has been fetched. */
  standIns: StandIns;
  clusterSets: Map<string, ClusterSet>;
  management: KnownCluster | undefined;
  rules: Map<string, Rule>;
  sources: Source[];
  offers: Offer[];
  problems: Problem[];
}

type KindRef = { apiVersion: string; kind: string };

/** A RuleTest may stand beside the rules, and is no part of the catalog. */
export const RULE_TEST: KindRef = { apiVersion: "fairlead.dev/v1alpha1", kind: "RuleTest" };

export const HOLDERS: KindRef[] = ["ConfigMap", "Secret"].map((kind) => ({ apiVersion: "v1", kind }));

/** Groups of the tools whose YAML people bring. An object of theirs that nothing acts on deserves a word. */
const TOOL_GROUPS = /(^|\.)(projectsveltos\.io|weave\.works|argocd-image-updater\.argoproj\.io|cluster\.x-k8s\.io)$/;

export function problemCollector(): { problems: Problem[]; report: Report } {
  const problems: Problem[] = [];
  const report: Report = {
    error: (code, location, message) => problems.push({ severity: "error", code, message, location }),
    warn: (code, location, message) => problems.push({ severity: "warning", code, message, location }),
  };
  return { problems, report };
}

/** `stored` is the catalog that this one is to follow, or the source itself if that is from the store. */
export async function compileRevision(
  source: CatalogSource,
  kinds: RuleKind[],
  limits: Limits,
  stored?: CatalogSource,
): Promise<Revision> {
  const { problems, report } = problemCollector();
  // Most documents of a large catalog are clusters, which each search of this list then finds first.
  const understood = [...CLUSTER_KINDS, CLUSTER_SET, ...kinds.flatMap(({ reads }) => reads)];
  const known = [...understood, ...HOLDERS];
  const wasAccepted = acceptedBy(stored, limits);

  const documents = new Map<string, Document>();
  // The files come first, so that of two definitions it is the one in Git or in the cluster that is at fault.
  const written = source.files.flatMap((file) => readDocuments(file, limits, report));
  const pushed = pushedDocuments(source, limits, report);
  for (const document of [...written, ...pushed, ...(source.objects ?? []).map(liveDocument)]) {
    const encrypted = isSopsEncrypted(document.object);
    if (encrypted) {
      const severity = wasAccepted(document, ["sops"]) ? "warn" : "error";
      report[severity](ENCRYPTED, document.locateKey(["sops"]), `this object ${SOPS_FAULT}`);
    }
    if (!checkKind(document, known, report)) continue;
    if (!encrypted) checkObject(document, report);
    const { ref } = document;
    const kind = understood.find(is(ref));
    const namespace = !kind ? ref.namespace : kind.namespaced ? ref.namespace || "default" : "";
    claim(documents, objectKey({ ...ref, namespace }), document, report);
  }
  const declared = pushed.length > 0 && new Map(documents);
  const standIns = findStandIns(understood, documents, report);
  if (declared) checkPushedSecrets(declared, standIns, report);
  const ofKind = byKind(documents.values());

  const named = new Map<string, KnownCluster>();
  const versions = versionsByName(source);
  const definitions = new Map<string, Document>();
  for (const kind of CLUSTER_KINDS) {
    for (const document of ofKind(kind)) {
      const cluster = await kind.compile({ document, limits, report, clusters: named, versions });
      if (cluster) checkPushedCluster(document, cluster, report);
      if (!cluster || (!cluster.twin && !claim(definitions, `the cluster ${cluster.name}`, document, report))) continue;
      if (cluster.management) claim(definitions, "the management cluster", document, report);
      named.set(cluster.name, cluster);
    }
  }
  const { clusters, clusterKeys } = underTheirKeys(named.values(), source.lineages ?? []);
  const clusterSets = new Map<string, ClusterSet>();
  const selections = new Map(Object.entries(source.selections ?? {}));
  for (const document of ofKind(CLUSTER_SET)) {
    const set = compileClusterSet(document, clusters, selections.get(document.ref.name), report);
    if (set) clusterSets.set(document.ref.name, set);
  }

  const input = {
    documents: [...documents.values()],
    outlines: [...standIns.values()].map(({ outline }) => outline),
    clusters: [...clusters.values()],
    clusterSets: new Map([...clusterSets].map(([name, { selected }]) => [name, selected])),
    delivery: source.delivery ?? ("direct" as DeliveryMode),
    limits,
    report,
    wasAccepted,
  };
  const compiled = await Promise.all(kinds.map((kind) => kind.compile(input)));
  const rules = new Map(compiled.flatMap((each) => each.rules.map((rule) => [rule.key, rule])));
  for (const kind of understood) {
    for (const document of ofKind(kind)) {
      const foreign = rules.get(`${kind.kind}/${document.ref.name}`)?.describe?.foreign;
      if (!foreign) addUnrendered(problems, document, kind, wasAccepted);
    }
  }
  const ruleDocuments = new Map<string, Document>();
  for (const kind of kinds.flatMap(({ reads }) => reads)) {
    for (const document of ofKind(kind)) {
      const { namespace, name } = document.ref;
      ruleDocuments.set(`${kind.kind}/${kind.namespaced ? `${namespace || "default"}/` : ""}${name}`, document);
      if (!kind.actsAsTenant) warnOfIgnoredTenant(document, report);
    }
  }
  for (const [key, document] of ruleDocuments)
    checkAuditFields(document, { isRule: rules.has(key), report, wasAccepted });
  const sources = compiled.flatMap((each) => each.sources);
  problems.push(...faultyPatterns(rules.values(), sources));
  const sortKey = ({ location }: Problem): string => `${location?.file}:${String(location?.line).padStart(9, "0")}`;
  return {
    id: randomUUID(),
    source,
    documents: new Map([...documents, ...filledIn(standIns, source)]),
    ruleDocuments,
    standIns,
    clusters,
    clusterKeys,
    clusterSets,
    management: input.clusters.find(({ management }) => management),
    rules,
    sources,
    offers: compiled.flatMap(({ offers = [] }) => offers),
    problems: problems.sort((a, b) => sortKey(a).localeCompare(sortKey(b))),
  };
}

function byKind(documents: Iterable<Document>): (kind: KindRef) => Document[] {
  const groups = new Map<string, Document[]>();
  for (const each of documents) if (!groups.get(each.ref.kind)?.push(each)) groups.set(each.ref.kind, [each]);
  return ({ apiVersion, kind }) => groups.get(kind)?.filter(({ ref }) => ref.apiVersion === apiVersion) ?? [];
}

function is(ref: KindRef): (other: KindRef) => boolean {
  return ({ apiVersion, kind }) => apiVersion === ref.apiVersion && kind === ref.kind;
}

function claim(taken: Map<string, Document>, name: string, document: Document, report: Report): boolean {
  const first = taken.get(name)?.locate(["metadata", "name"]);
  if (first) {
    const message = `${name} is already defined at ${first.file}:${first.line}; rename or remove one of them`;
    report.error("Duplicate", document.locate(["metadata", "name"]), message);
  } else {
    taken.set(name, document);
  }
  return !first;
}

/** Whether the document belongs in the catalog. Other kinds do, since rules may refer to them by name. */
function checkKind(document: Document, known: KindRef[], report: Report): boolean {
  const { ref } = document;
  if (is(ref)(RULE_TEST)) return false;
  if (known.some(is(ref))) {
    if (!ref.name) report.error("InvalidField", document.locate(["metadata", "name"]), "metadata.name is required");
    return ref.name !== "";
  }
  const group = groupOf(ref.apiVersion);
  const meant = known.find(({ kind }) => kind === ref.kind);
  const siblings = known.filter(({ apiVersion }) => apiVersion === ref.apiVersion).map(({ kind }) => kind);
  if (meant && (groupOf(meant.apiVersion) === group || nearMiss(ref.apiVersion, [meant.apiVersion]))) {
    const message = `${ref.kind} has no apiVersion ${ref.apiVersion}; did you mean "${meant.apiVersion}"?`;
    report.error("UnknownKind", document.locate(["apiVersion"]), message);
    // Reading on as what was meant shows the document's other faults in the same run.
    ref.apiVersion = meant.apiVersion;
  } else if (group === "fairlead.dev" || nearMiss(ref.kind, siblings)) {
    const message = `unknown kind ${ref.kind}${didYouMean(ref.kind, siblings)}`;
    report.error("UnknownKind", document.locate(["kind"]), message);
  } else if (meant || TOOL_GROUPS.test(group)) {
    const message = `${ref.kind} of ${ref.apiVersion} is not supported: nothing acts on it`;
    report.warn("Unsupported", document.locate(["kind"]), message);
  }
  return ref.name !== "";
}
