import type { ResourceSelector } from "../../../match/resources.ts";
import { type Access, type Cluster, clusterNameOf, NO_UPHEAVALS } from "../../../model/cluster.ts";
import type { Document, Report } from "../../../model/document.ts";
import { type JsonObject, objectAt } from "../../../model/json.ts";
import { uidOf } from "../../../model/kubernetes.ts";
import type { Limits } from "../../../model/limits.ts";
import type { DocumentKind } from "../../../model/rule-kind.ts";

export interface ClusterCheck {
  name: string;
  selectors: ResourceSelector[];
  condition(resources: JsonObject[]): { pass: boolean; message?: string };
}

export interface KnownCluster extends Cluster {
  /** Rules, templates and clusters are read from it. */
  catalog: boolean;
  /** Nothing is delivered until these have passed once. */
  readinessChecks: ClusterCheck[];
  /** These checks only show in the status. */
  livenessChecks: ClusterCheck[];
  /** How many probes may fail before the cluster counts as down. */
  failureThreshold: number;
}

export interface ClusterInput {
  document: Document;
  limits: Limits;
  report: Report;
  /** By cluster name. */
  versions: Record<string, string>;
  /** By name, those of the kinds that come earlier in CLUSTER_KINDS. */
  clusters: ReadonlyMap<string, KnownCluster>;
}

export interface ClusterKind extends DocumentKind {
  compile(input: ClusterInput): Promise<KnownCluster | undefined>;
}

/** A cluster with nothing special about it. */
export function plainCluster({ ref, object }: Document, access: Access): KnownCluster {
  const namespace = ref.namespace || "default";
  return {
    key: clusterNameOf(ref),
    name: clusterNameOf(ref),
    upheavals: NO_UPHEAVALS,
    object: { ...object, metadata: { ...objectAt(object, "metadata"), namespace } },
    access,
    paused: false,
    management: false,
    catalog: false,
    selectable: true,
    provisioned: true,
    readinessChecks: [],
    livenessChecks: [],
    failureThreshold: 3,
  };
}

export function agentAccess({ ref }: Document): Access {
  return { type: "agent", cluster: clusterNameOf(ref) };
}

/** The `uid` makes a cluster that was created again under its old name another destination, so it is filled again. */
export function secretAccess({ ref, object }: Document, name: string): Extract<Access, { type: "kubeconfigSecret" }> {
  const uid = uidOf(object);
  return { type: "kubeconfigSecret", namespace: ref.namespace || "default", name, ...(uid && { uid }) };
}
