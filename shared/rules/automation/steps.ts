// Compiles `apply`.

import { chartFieldFault } from "../../content/chart-fields.ts";
import { hasMarker } from "../../content/expressions/markers.ts";
import { holesOf, mentions, type Tree } from "../../content/expressions/tree.ts";
import { nameFault } from "../../helpers/names.ts";
import { didYouMean } from "../../helpers/suggest.ts";
import type { Document, Report } from "../../model/document.ts";
import { isObject, listAt, objectAt, type Path, stringifyJson, textAt } from "../../model/json.ts";
import { isSecret, refOf } from "../../model/objects.ts";
import { formatPath } from "../../schema/check.ts";
import { QUOTE_ADVICE } from "../../schema/marker-slips.ts";
import type { Step } from "./automation.ts";
import { CHART_FIELDS } from "./chart.ts";
import type { Fields } from "./fields.ts";
import { STEP_FIELDS } from "./schema.ts";

const ACTIONS = ["object", "patch", "helm"] as const;
const BESIDE = ["if", "forEach", "ready", "keep"];
const MANIFEST_FIELDS = ["apiVersion", "kind", "metadata"];

/** Reports each step or manifest that is one string, before the schema says no more of it than that it must be a map. */
export function refuseWholeSteps(document: Document, report: Report): boolean {
  const steps = listAt(document.object, "spec", "apply").flatMap((_, index): Path[] => [
    ["spec", "apply", index],
    ...ACTIONS.map((action) => ["spec", "apply", index, action]),
  ]);
  const whole = [["spec", "apply"], ...steps].filter((path) => hasMarker(textAt(document.object, ...path)));
  for (const path of whole) {
    const advice = "write its apiVersion, kind and metadata out, and let expressions give the parts below";
    report.error(
      "InvalidField",
      document.locate(path),
      `${formatPath(path)}: a whole step or manifest cannot be an expression; ${advice}`,
    );
  }
  return whole.length > 0;
}

export function compileSteps(fields: Fields): Step[] {
  const steps = fields.spec.apply.flatMap((_, index) => compileStep(fields, ["spec", "apply", index]) ?? []);
  warnOfKeptContents(fields, steps);
  return steps;
}

function warnOfKeptContents({ document, report }: Fields, steps: Step[]): void {
  const textOf = ({ path }: Step, ...below: Path): string => textAt(document.object, ...path, ...below);
  const deleted = steps.filter(
    (step) => step.action === "object" && !step.keep && textOf(step, "kind") === "Namespace",
  );
  for (const step of steps.filter(({ keep, action }) => keep && action !== "patch")) {
    const namespace = step.action === "helm" ? textOf(step, "namespace") : textOf(step, "metadata", "namespace");
    const holder = deleted.find((each) => textOf(each, "metadata", "name") === namespace);
    if (!holder) continue;
    const message = `${formatPath(step.path)}: it is to be kept, but goes with the Namespace of ${formatPath(holder.path)}; keep that too`;
    report.warn("InvalidField", document.locateKey(step.path), message);
  }
}

function compileStep(fields: Fields, entryPath: Path): Step | undefined {
  const entry = objectAt(fields.document.object, ...entryPath);
  const action = actionOf(fields, entryPath, Object.keys(entry));
  if (!action) return undefined;
  const isBare = !Object.hasOwn(entry, action) || Object.hasOwn(entry, "kind");
  const path = isBare ? entryPath : [...entryPath, action];
  const beside = (field: string): Path => [...entryPath, field];

  for (const field of BESIDE.filter((each) => entry[each] === null))
    fields.refuse(
      beside(field),
      "it is empty; give it a value, or leave it out",
      fields.document.locateKey(beside(field)),
    );

  const outer = [...fields.common, "cluster"];
  const forEach = fields.written(beside("forEach")) === undefined ? undefined : fields.tree(beside("forEach"), outer);
  const isList = forEach?.is === "list" || forEach?.is === "whole" || Array.isArray(entry.forEach);
  if (forEach && !isList) fields.refuse(beside("forEach"), `it must be a list, or one \${{ }} that gives a list`);
  // A step is not timed otherwise, and a long list repeats its expressions.
  fields.maybeSlow ||= forEach !== undefined;
  const names = forEach ? [...outer, "item"] : outer;
  const secretNames = holesOf(forEach).some((hole) => fields.secretHoles.has(hole)) ? ["item"] : [];
  const isOfSecret = isSecret(objectAt(fields.document.object, ...path));
  const withLive = [...secretNames, "live"];
  const body = fields.tree(path, action === "patch" ? [...names, "live"] : names, isOfSecret ? withLive : secretNames);
  // What has been written from a secret comes back in `live`.
  const holdsSecret = isOfSecret || holesOf(body).some((hole) => fields.secretHoles.has(hole));
  if (action === "helm") checkChart(fields, path);
  else checkManifest(fields, path, body);
  if (isOfSecret) warnOfUnencodedValues(fields, path, body);
  return {
    action,
    path,
    body,
    bytes: stringifyJson(fields.written(path)).length,
    condition: fields.condition(beside("if"), names, secretNames),
    forEach,
    ready: fields.condition(beside("ready"), [...names, "live"], holdsSecret ? withLive : secretNames),
    keep: entry.keep === true,
  };
}

/** Generated letters and digits pass for base64, so no API server would refuse them. */
function warnOfUnencodedValues({ report }: Fields, path: Path, body: Tree): void {
  for (const hole of holesOf(body)) {
    if (hole.path[path.length] !== "data" || !/^\s*generated\.\w+\s*$/.test(hole.expression.source)) continue;
    const message = "a Secret's data is in base64, so this value would be read as other bytes; put it under stringData";
    report.warn("InvalidField", hole.locate(), `${formatPath(hole.path)}: ${message}`);
  }
}

/** Undefined, with an error, for an entry that is neither a manifest nor a step. */
function actionOf(fields: Fields, path: Path, keys: string[]): Step["action"] | undefined {
  const refuseKey = (key: string, fault: string): undefined =>
    void fields.refuse([...path, key], fault, fields.document.locateKey([...path, key]));
  const actions = ACTIONS.filter((action) => keys.includes(action));
  const [action, second] = actions;
  if (keys.includes("kind") || (!action && keys.some((key) => MANIFEST_FIELDS.includes(key)))) {
    if (action && fields.written([...path, action]) === undefined)
      return refuseKey(action, "it is empty; indent the manifest below it");
    const misplaced = keys.find((key) => BESIDE.includes(key));
    return misplaced
      ? refuseKey(
          misplaced,
          `a manifest has no such field; put the manifest under "object:", with "${misplaced}:" beside that`,
        )
      : "object";
  }
  const known = Object.keys(STEP_FIELDS);
  const unknown = keys.find((key) => !known.includes(key));
  if (unknown !== undefined) {
    const advice = hasMarker(unknown) ? `; ${QUOTE_ADVICE}` : didYouMean(unknown, known);
    return refuseKey(unknown, `unknown field${advice || `; a step has ${known.join(", ")}`}`);
  }
  if (second) return refuseKey(second, `a step has only one of ${ACTIONS.join(", ")}; start another step with "-"`);
  if (!action || fields.written([...path, action]) === undefined)
    return void fields.refuse(path, `it must be a manifest, or a step with one of ${ACTIONS.join(", ")}`);
  return action;
}

function checkManifest(fields: Fields, path: Path, body: Tree): void {
  const isMap = isObject(fields.written([...path, "metadata"]));
  for (const field of [
    ["apiVersion"],
    ["kind"],
    ...(isMap || !fields.written([...path, "metadata"]) ? [["metadata", "name"]] : []),
  ]) {
    const written = fields.written([...path, ...field]);
    if (typeof written === "string" && written !== "") continue;
    fields.refuse(
      [...path, ...field],
      written === undefined || written === "" ? "it is required" : "it must be a string; put it in quotes",
    );
  }
  for (const field of ["apiVersion", "kind"])
    fields.refuseMarker([...path, field], 'write one step for each kind, with an "if"');
  if (fields.written([...path, "kind"]) === "List")
    fields.refuse([...path, "kind"], "write each item of a List as a step of its own");
  for (const field of ["name", "namespace"]) fields.refuseBareBraces([...path, "metadata", field]);
  for (const key of Object.keys(objectAt(fields.document.object, ...path)).filter((each) => BESIDE.includes(each))) {
    if (typeof path.at(-1) === "string")
      fields.refuse(
        [...path, key],
        `it belongs beside "${path.at(-1)}:"; indent it less`,
        fields.document.locateKey([...path, key]),
      );
  }
  const ref = refOf(objectAt(fields.document.object, ...path));
  const fault = fields.hasErrors || Object.values(ref).some(hasMarker) || ref.name === "" ? undefined : nameFault(ref);
  if (fault?.startsWith("metadata.")) {
    const field = fault.startsWith("metadata.namespace") ? "namespace" : "name";
    const advice = ref[field].includes("$") ? `; an expression is written as \${{ event.subject }}` : "";
    fields.refuse([...path, "metadata", field], fault.replace(/^\S+/, "it") + advice);
  }
  const names = ["metadata", "metadata.name", "metadata.namespace"];
  for (const hole of holesOf(body)) {
    if (path.at(-1) === "patch" && mentions(hole, "live") && names.includes(hole.path.slice(path.length).join(".")))
      fields.refuse(hole.path, 'the object is found by its name, so the name cannot come from "live"', hole.locate());
  }
}

function checkChart(fields: Fields, path: Path): void {
  const textOf = (field: string): string => String(fields.written([...path, field]) ?? "");
  for (const field of ["repository", "chart"])
    fields.refuseMarker([...path, field], "no event may choose which chart runs");
  for (const field of ["name", "namespace"]) fields.refuseBareBraces([...path, field]);
  for (const [field, rule] of Object.entries(CHART_FIELDS)) {
    const text = textOf(field);
    const fault = text === "" || text.includes("{{") ? undefined : chartFieldFault(rule, text);
    const isRemote = field !== "repository" || text.includes("{{") || /^(?:https?|oci):\/\/[^@/]+(?:\/|$)/.test(text);
    if (!isRemote)
      fields.refuse([...path, field], "it must be an http://, https:// or oci:// URL; a login goes in secretRef");
    else if (fault) fields.refuse([...path, field], `it ${fault}`);
  }
  const values = fields.written([...path, "values"]);
  if (values !== undefined && !isObject(values) && !/^\s*\$\{\{.*\}\}\s*$/s.test(String(values)))
    fields.refuse([...path, "values"], 'it must be a map; leave out the "|"');
}
