// Which clusters `clusters` selects.

import { z } from "zod";
import type { Bindings, Filler } from "../../content/expressions/filler.ts";
import { wholeHolesOf } from "../../content/expressions/tree.ts";
import { labelSelectorSchema } from "../../match/label-schemas.ts";
import { formatSelector, requirementsOf, selectInNamespace } from "../../match/labels.ts";
import type { Cluster } from "../../model/cluster.ts";
import { Halt } from "../../model/halt.ts";
import type { Json, Path } from "../../model/json.ts";
import type { Reason } from "../../model/problem.ts";
import type { Reader } from "../../model/reader.ts";
import type { Requirement } from "../../model/selector.ts";
import { formatPath } from "../../schema/check.ts";
import type { Automation } from "./automation.ts";

const CHOOSE = 'write matchLabels, matchExpressions, name or "all: true"';

const selectionSchema = z.strictObject({
  ...labelSelectorSchema.shape,
  name: z.string().optional(),
  all: z.literal(true).optional(),
  pick: z.unknown().optional(),
});

export type Selection = { name: string } | { selector: Requirement[] };

/** A fault, with its place below `clusters`. */
export type SelectionFault = { path: Path; fault: string };

/** Reads `clusters` with its expressions filled in. */
export function selectionOf(written: Json | undefined, namespace: string): Selection | SelectionFault {
  const parsed = selectionSchema.safeParse(written);
  const [issue] = parsed.error?.issues ?? [];
  if (issue || !parsed.data) return { path: (issue?.path ?? []) as Path, fault: issue?.message ?? CHOOSE };
  const { name, all, ...labels } = parsed.data;
  const selector = requirementsOf(labels);
  const ways = [name !== undefined, all, labels.matchLabels || labels.matchExpressions].filter(Boolean).length;
  if (ways > 1) return { path: [], fault: 'it takes labels, or a name, or "all: true", and only one of these' };
  if (name?.includes("/") && !name.startsWith(`${namespace}/`))
    return { path: ["name"], fault: `the rule selects only the clusters of its own namespace, ${namespace}` };
  if (name) return { name: name.includes("/") ? name : `${namespace}/${name}` };
  return all || selector.length > 0 ? { selector } : { path: [], fault: `it is empty; ${CHOOSE}` };
}

/** A null must not be left out here as it is elsewhere, since the rest would select more. */
export function fillSelection(
  { clusters, namespace, document }: Automation,
  filler: Filler,
  bindings: Bindings,
): Selection {
  for (const hole of wholeHolesOf(clusters)) filler.one(hole, bindings, "a value", (value) => value ?? undefined);
  const selection = selectionOf(filler.json(clusters, bindings), namespace);
  if (!("fault" in selection)) return selection;
  const path = ["spec", "clusters", ...selection.path];
  throw new Halt("Fail", {
    code: "InvalidField",
    message: `${formatPath(path)}: ${selection.fault}`,
    location: document.locate(path),
  });
}

/** The keys of the selected clusters. The decision is made again when the answer changes. */
export function select({ namespace }: Automation, selection: Selection, read: Reader): string[] {
  if ("selector" in selection) return read.clusters.within(namespace, selection.selector);
  return read.clusters.named(selection.name).flatMap(({ key, selectable }) => (selectable ? [key] : []));
}

/** The same when the rule is compiled. */
export function selectAmong(clusters: Iterable<Cluster>, namespace: string, selection: Selection): Cluster[] {
  if ("selector" in selection) return selectInNamespace(clusters, namespace, selection.selector);
  return selectInNamespace(clusters, namespace, []).filter(({ name }) => name === selection.name);
}

export function findsNothing(field: string, namespace: string, selection: Selection): Reason {
  const what = "name" in selection ? `name: ${selection.name}` : formatSelector(selection.selector) || "all";
  return { code: "NoCluster", message: `${field} (${what}) finds no cluster in the namespace ${namespace}` };
}
