// Warns of what cannot get to where a trigger sends it.

import { templateRef } from "../../content/references.ts";
import { selectFrom } from "../../match/labels.ts";
import { type Cluster, clusterNameOf } from "../../model/cluster.ts";
import { type JsonObject, type Path, textAt } from "../../model/json.ts";
import { objectKey, refOf } from "../../model/objects.ts";
import type { CompileInput } from "../../model/rule-kind.ts";
import { GENERATORS } from "./schema.ts";
import type { Trigger } from "./trigger.ts";
import { isKnownToSveltos, unknownToSveltos } from "./unsupported.ts";

export function lintDestinations(trigger: Trigger, { clusters, documents, outlines, report }: CompileInput): void {
  const { spec, document, destinationSelector, bound } = trigger;
  const warn = (code: string, path: Path, message: string): void =>
    report.warn(code, document.locateKey(["spec", ...path]), message);
  if (trigger.delivery === "direct") {
    const [field] = GENERATORS.find(([name]) => spec[name]?.length) ?? [];
    if (!field || clusters.length === 0 || clusters.some(({ management }) => management)) return;
    warn("NoManagementCluster", [field], `without a management cluster, only this rule sees the output of ${field}`);
    return;
  }

  const check = (field: string, destinations: Cluster[]): void => {
    const stranger = destinations.find(({ object }) => !isKnownToSveltos(refOf(object)));
    if (stranger) warn("Unsupported", [field], unknownToSveltos(stranger.name, refOf(stranger.object).kind));
  };
  check("destinationClusterSelector", selectFrom(clusters, destinationSelector));
  const named = spec.destinationCluster;
  const isDestination = ({ key, name }: Cluster): boolean =>
    named ? name === clusterNameOf(named) : destinationSelector.length === 0 && bound.has(key);
  check(named ? "destinationCluster" : "sourceClusterSelector", clusters.filter(isDestination));

  // Sveltos reads these by name, so no holder can stand in for them.
  const readBySveltos: [Path, JsonObject][] = [
    ...(spec.templateResourceRefs ?? []).map(({ resource }, index): [Path, JsonObject] => [
      ["templateResourceRefs", index, "resource"],
      resource as JsonObject,
    ]),
    ...(spec.kustomizationRefs ?? []).map((entry, index): [Path, JsonObject] => [
      ["kustomizationRefs", index, "name"],
      entry as JsonObject,
    ]),
  ];
  for (const [path, entry] of readBySveltos) {
    const key = objectKey({ ...templateRef(entry), apiVersion: textAt(entry, "apiVersion") || "v1" });
    const isStored = outlines.some(({ ref }) => objectKey(ref) === key);
    if (!isStored && !documents.some((each) => each.origin !== "cluster" && objectKey(each.ref) === key)) continue;
    const place = isStored ? "a secret store" : "the files";
    warn("Unsupported", path, `Sveltos cannot read ${key} from ${place}; it must be in the management cluster`);
  }
}
