// `when.resource`: what is watched where, and whether an object matches.

import { holesOf, mentions, type Tree } from "../../content/expressions/tree.ts";
import { formatSelector, matchLabels, requirementsOf } from "../../match/labels.ts";
import type { Cluster, Query } from "../../model/cluster.ts";
import { hashOf } from "../../model/hash.ts";
import { type JsonObject, type Path, stringifyJson } from "../../model/json.ts";
import { isTerminating, labelsOf, namespaceOf, type ObjectRef, refOf } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Reader } from "../../model/reader.ts";
import type { Requirement } from "../../model/selector.ts";
import { SCRIPTS } from "../../model/services.ts";
import type { Source } from "../../model/source.ts";
import type { Automation } from "./automation.ts";
import type { Fields } from "./fields.ts";
import type { ResourceMatch } from "./schema.ts";
import { bindWithVars, readObjects, readsObjects, withFiller } from "./scope.ts";

const NAMESPACE = { apiVersion: "v1", kind: "Namespace" } as const;

export interface Watched {
  match: ResourceMatch;
  source: Source;
  /** For a `namespaceSelector`. */
  namespaces: Source | undefined;
  /** The keys of the clusters that are watched. */
  clusters: string[];
  /** Why there are none, if so. */
  idle: Reason | undefined;
  condition: Tree | undefined;
  /** The vars that the condition reads. */
  conditionVars: Automation["vars"];
}

export interface WatchSite {
  key: string;
  tenant: string | undefined;
  /** The clusters that a selection in this field finds, or why it finds none. */
  find(path: Path): Cluster[] | Reason;
}

export function compileWatched(fields: Fields, { key, tenant, find }: WatchSite): Watched | undefined {
  const match = fields.spec.when?.resource;
  if (!match) return undefined;
  const path = ["spec", "when", "resource"];
  const { apiVersion, kind, namespace, name } = match;
  if (namespaceOf({ apiVersion, kind, namespace: "any", name: "" }) === "") {
    for (const field of (["namespace", "namespaceSelector"] as const).filter((each) => match[each]))
      fields.refuse([...path, field], `a ${kind} is in no namespace; use name or selector`);
  }
  const condition = fields.condition([...path, "if"], ["resource", "vars", "read"]);
  const conditionVars = fields.varsOf(condition);
  const early = conditionVars.find(([, tree]) =>
    holesOf(tree).some((hole) => mentions(hole, "key") || mentions(hole, "generated")),
  );
  if (early) fields.refuse([...path, "if"], `vars.${early[0]} needs an instance, and there is none until this holds`);

  const isOwnDestination = match.clusters === undefined;
  const hasExpressions = stringifyJson(fields.written(["spec", "clusters"])).includes("${{");
  if (isOwnDestination && (hasExpressions || fields.spec.clusters.pick)) {
    const what = hasExpressions ? "an expression" : "pick";
    fields.refuse(
      ["spec", "clusters"],
      `with ${what}, it cannot say which clusters to watch; name those in when.resource.clusters`,
    );
    return undefined;
  }
  const found = find(isOwnDestination ? ["spec", "clusters"] : [...path, "clusters"]);
  const as = tenant ? { as: tenant } : {};
  const sourceOf = (query: Query, selector: Requirement[]): Source => {
    const labelSelector = formatSelector(selector);
    const queries = [{ ...query, ...(labelSelector && { labelSelector }), ...as }];
    return {
      name: `${key} ${query.kind}`,
      title: key,
      revision: hashOf(queries),
      messages: [],
      queries,
      missOfName: (ref) => missOfName(query, ref),
      missOf: (object) => missOfName(query, refOf(object)) ?? missOfObject(selector, object),
    };
  };
  const namespaceSelector = requirementsOf(match.namespaceSelector);
  return {
    match,
    source: sourceOf(
      { apiVersion, kind, ...(namespace && { namespace }), ...(name && { name }) },
      requirementsOf(match.selector),
    ),
    namespaces:
      namespaceSelector.length > 0
        ? sourceOf({ ...NAMESPACE, ...(namespace && { name: namespace }) }, namespaceSelector)
        : undefined,
    clusters: Array.isArray(found) ? found.map((cluster) => cluster.key) : [],
    idle: Array.isArray(found) ? undefined : found,
    condition,
    conditionVars,
  };
}

function missOfName(query: Query, ref: ObjectRef): Reason | undefined {
  if (ref.kind !== query.kind) return { code: "OtherKind", message: `it watches ${query.kind}, not ${ref.kind}` };
  if (query.namespace && namespaceOf(ref) !== query.namespace)
    return { code: "OtherNamespace", message: `it watches only the namespace ${query.namespace}` };
  return query.name && ref.name !== query.name
    ? { code: "OtherName", message: `it watches only the name ${query.name}` }
    : undefined;
}

function missOfObject(selector: Requirement[], object: JsonObject): Reason | undefined {
  return isTerminating(object)
    ? { code: "Terminating", message: "it is being deleted" }
    : matchLabels(selector, labelsOf(object));
}

/** An object as the rule's tenant sees it, without the rule's own patches. `told` counts where there is no API to ask. */
export function readLive(
  { tenant }: Automation,
  { cluster, ref }: { cluster: string; ref: ObjectRef },
  told: JsonObject | undefined,
  read: Reader,
): Promise<JsonObject | undefined> {
  return read.live(cluster, ref, told, tenant);
}

/** Why an object of a cluster does not match, if it does not. */
export async function missOfResource(
  automation: Automation,
  { source, namespaces, condition, conditionVars }: Watched,
  { cluster, resource }: { cluster: string; resource: JsonObject },
  read: Reader,
): Promise<Reason | undefined> {
  const { guard } = read.use(SCRIPTS);
  const miss = source.missOf(resource, guard);
  if (miss) return miss;
  if (namespaces) {
    const name = namespaceOf(refOf(resource));
    const namespace = name
      ? await readLive(automation, { cluster, ref: { ...NAMESPACE, namespace: "", name } }, undefined, read)
      : undefined;
    const outside = namespace
      ? namespaces.missOf(namespace, guard)
      : { code: "OtherNamespace", message: "there is no such Namespace" };
    if (outside)
      return {
        code: outside.code,
        message: `namespaceSelector passes over its namespace "${name}": ${outside.message}`,
      };
  }
  if (!condition) return undefined;
  const objects = readsObjects(condition, conditionVars) ? await readObjects(automation, read) : undefined;
  const values = { resource, read: objects };
  const holds = withFiller(automation, read, (filler) =>
    filler.holds(condition, bindWithVars(automation, filler, values, conditionVars)),
  );
  return holds ? undefined : { code: "ConditionFalse", message: "when.resource.if is false" };
}
