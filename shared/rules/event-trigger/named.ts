// The ConfigMaps and Secrets that a trigger names without the help of an event.

import { isDeliverable } from "../../content/references.ts";
import { nameFault } from "../../helpers/names.ts";
import type { Cluster } from "../../model/cluster.ts";
import { at, type Json, type JsonObject, type Path, textAt } from "../../model/json.ts";
import { type ObjectRef, objectKey, refOf } from "../../model/objects.ts";
import { SourceError } from "../../model/problem.ts";
import type { Content } from "./holder-text.ts";
import { NAMESPACE } from "./profile.ts";
import { GENERATORS } from "./schema.ts";
import type { Trigger } from "./trigger.ts";

export interface Named {
  ref: ObjectRef;
  /** The entry's path below `spec`. */
  path: Path;
  content: Content | "generator" | "archive";
  /** Instances wait for it. */
  required: boolean;
  /** The entry's name is a template over the cluster. */
  templated: boolean;
}

export function namedBy(trigger: Trigger, clusters: Cluster[]): Named[] {
  const spec = trigger.spec as JsonObject;
  const under = (...path: Path): Path[] => ((at(spec, ...path) ?? []) as Json[]).map((_, index) => [...path, index]);
  const valuesOf = (list: string): Path[] => under(list).flatMap((path) => under(...path, "valuesFrom"));
  const direct = trigger.delivery === "direct";
  const entries = (content: Named["content"], paths: Path[], kind?: string) =>
    paths.map((path) => ({ content, path, kind: kind ?? textAt(spec, ...path, "kind") }));
  const all = [
    ...GENERATORS.flatMap(([field, kind]) => entries("generator", under(field), kind)),
    ...entries("manifests", under("policyRefs")),
    ...entries("patches", under("patchesFrom")),
    ...entries("archive", direct ? under("kustomizationRefs") : []),
    ...entries("helm", valuesOf("helmCharts")),
    ...entries("kustomize", valuesOf("kustomizationRefs")),
  ];
  const templates = new Map(trigger.fields.map(({ path, template }) => [path.join("."), template]));
  const textFor = (cluster: Cluster | undefined, ...path: Path): string | undefined => {
    const template = templates.get(path.join("."));
    if (!template) return textAt(spec, ...path);
    if (!cluster || template.fields.some(({ path: [root] }) => root !== "Cluster")) return undefined;
    try {
      return template.text({ Cluster: cluster.object });
    } catch (error) {
      // Each instance fails on it too, and reports where.
      if (error instanceof SourceError) return undefined;
      throw error;
    }
  };

  const isTemplated = (path: Path, ...fields: string[]): boolean =>
    fields.some((field) => templates.has([...path, field].join(".")));
  const sources = clusters.filter(({ key }) => trigger.bound.has(key));
  const dependsOnCluster = all.some(({ path }) => isTemplated(path, "name", "namespace", "nameFormat"));

  const named = new Map<string, Named>();
  // Without a source cluster there is still what needs none.
  for (const cluster of [undefined, ...(dependsOnCluster ? sources : oneOfEachNamespace(sources))]) {
    const outputs = new Set<string>();
    for (const { content, path, kind } of all) {
      const [name, written] = [textFor(cluster, ...path, "name"), textFor(cluster, ...path, "namespace")];
      const namespace = written === "" && cluster ? refOf(cluster.object).namespace : written;
      if (content === "generator") outputs.add(`${kind}/${NAMESPACE}/${textFor(cluster, ...path, "nameFormat")}`);
      if (!name || !namespace || !isDeliverable({ kind, remoteURL: at(spec, ...path, "remoteURL") })) continue;
      const ref = { apiVersion: "v1", kind, namespace, name };
      const own = content !== "generator" && outputs.has(objectKey(ref));
      const templated = isTemplated(path, "name", "namespace");
      if (own || (templated && nameFault(ref))) continue;
      const required = !at(spec, ...path, "optional") && (direct || (content !== "helm" && content !== "kustomize"));
      named.set(`${path.join(".")} ${objectKey(ref)}`, { ref, path, content, required, templated });
    }
  }
  return [...named.values()];
}

/** Without templates, a reference takes nothing from a cluster but its namespace. */
function oneOfEachNamespace(clusters: Cluster[]): Cluster[] {
  return [...new Map(clusters.map((cluster) => [refOf(cluster.object).namespace, cluster])).values()];
}
