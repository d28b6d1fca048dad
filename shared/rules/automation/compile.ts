// Checks one Automation, and makes its rule.

import { hasMarker } from "../../content/expressions/markers.ts";
import type { Tree } from "../../content/expressions/tree.ts";
import { checkReferred } from "../../content/fleet.ts";
import { sampleCluster } from "../../content/no-cluster.ts";
import { EXISTING_ANNOTATION, TTL_ANNOTATION } from "../../content/templates.ts";
import { tenantOf } from "../../content/tenant.ts";
import { cachedIn } from "../../helpers/cache.ts";
import { requirementsOf, selectFrom, selectInNamespace } from "../../match/labels.ts";
import type { Cluster } from "../../model/cluster.ts";
import type { Document } from "../../model/document.ts";
import { hashOf } from "../../model/hash.ts";
import { at, isObject, type Json, objectAt, type Path, stringifyJson } from "../../model/json.ts";
import { annotationsOf, namespaceOf } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Rule } from "../../model/rule.ts";
import type { CompileInput } from "../../model/rule-kind.ts";
import { checkAnnotation, checkAnnotationNames } from "../../schema/annotations.ts";
import { checkSpec, formatPath } from "../../schema/check.ts";
import { checkTimeZone } from "../../schema/cron.ts";
import { DOLLAR_ADVICE } from "../../schema/marker-slips.ts";
import { compileField } from "../../schema/source.ts";
import { alwaysRole } from "./always.ts";
import type { Automation } from "./automation.ts";
import { A_DURATION, longestLifeOf, millisecondsIn } from "./durations.ts";
import { compileEventTests } from "./event-tests.ts";
import { Fields } from "./fields.ts";
import { capacityOf } from "./placement.ts";
import { compileSchedule } from "./schedule.ts";
import { automationSchema } from "./schema.ts";
import { readsObjects } from "./scope.ts";
import { findsNothing, selectAmong, selectionOf } from "./selection.ts";
import { compileSteps, refuseWholeSteps } from "./steps.ts";
import { compileWatched } from "./watched.ts";
import { eventRole } from "./when-event.ts";
import { explainResource, resourceRoles } from "./when-resource.ts";
import { windowOf } from "./window.ts";

export async function compileAutomation(document: Document, input: CompileInput): Promise<Rule | undefined> {
  const spec = refuseWholeSteps(document, input.report)
    ? undefined
    : checkSpec(document, automationSchema, input.report);
  if (!spec) return undefined;
  const fields = new Fields(document, spec, input.report);
  const namespace = document.ref.namespace || "default";
  const key = `${document.ref.kind}/${namespace}/${document.ref.name}`;
  const labelled = tenantOf(document, fields.report);
  const tenant = typeof labelled === "object" ? labelled.user : undefined;
  const fleet = fleetOf(input, namespace);
  checkTriggers(fields);
  checkReads(fields, namespace, input);

  const clusters = fields.openTree(["spec", "clusters"], fields.common) as Tree;
  const find = (path: Path): Cluster[] | Reason => findClusters(fields, path, namespace, input);
  const watched = compileWatched(fields, { key, tenant, find });
  const isFixed = clusters.is === "literal" && (!spec.when?.resource || spec.when.resource.clusters);
  const destinations = isFixed ? find(["spec", "clusters"]) : [];
  checkSelection(
    fields,
    namespace,
    Array.isArray(destinations) && clusters.is === "literal" ? destinations : [...fleet.values()],
  );
  const tests = compileEventTests(fields);
  const automation: Automation = {
    ...{ key, namespace, document, spec, limits: input.limits, tenant, fleet, clusters },
    existing: existingOf(fields),
    keyTree: fields.openTree(["spec", "key"], fields.trigger),
    vars: fields.vars,
    ...(await compileTimes(fields)),
    steps: compileSteps(fields),
    outputs: fields.openTree(["spec", "outputs"], [...fields.common, "cluster"]),
    secretHoles: fields.secretHoles,
    // This comes last, since each field that is compiled can set it.
    maybeSlow: fields.maybeSlow,
  };
  if (fields.hasErrors) return undefined;

  const { after, graceMs, window, steps, existing } = automation;
  const charts = steps.filter(({ action }) => action === "helm");
  return {
    key,
    revision: hashOf([
      document.object.spec,
      tenant ?? null,
      existing,
      document.origin !== "files",
      watched?.idle !== undefined,
    ]),
    roles: [eventRole(automation, tests), ...resourceRoles(automation, watched), alwaysRole(automation)],
    prunePolicy: { withdrawal: "delete" },
    reclaimed: { hasSeats: spec.clusters.pick !== undefined, lastsMs: longestLifeOf(automation) },
    describe: {
      idle: watched?.idle ?? (tests || Array.isArray(destinations) ? undefined : destinations),
      followsClock: after !== undefined || graceMs > 0 || window !== undefined,
      programs: charts.map(({ path }) => ({ name: "helm", location: document.locateKey(path) })),
      ...(watched && {
        explain: (object, cluster, read) => explainResource(automation, watched, object, cluster, read),
      }),
    },
  };
}

/** By catalog and namespace. A thousand rules share one. */
const fleets = new WeakMap<CompileInput, Map<string, Map<string, Cluster>>>();

function fleetOf(input: CompileInput, namespace: string): Map<string, Cluster> {
  const known = fleets.get(input) ?? new Map<string, Map<string, Cluster>>();
  fleets.set(input, known);
  const make = (): Map<string, Cluster> =>
    new Map(selectInNamespace(input.clusters, namespace, []).map((cluster) => [cluster.key, cluster]));
  return cachedIn(known, Infinity, namespace, make);
}

function checkTriggers(fields: Fields): void {
  const { spec, document } = fields;
  const { when, until } = spec;
  const refuseKey = (fault: string, ...path: Path): void =>
    fields.refuse(["spec", ...path], fault, document.locateKey(["spec", ...path]));
  // Left empty by a slip of indentation, one of these would make a rule that takes more than was meant, or never ends.
  for (const path of ["when", "until", "during"].flatMap((field) =>
    nullsIn(at(document.object, "spec", field), [field]),
  ))
    refuseKey("it is empty; give it a value, indent its fields below it, or leave it out", ...path);
  for (const field of ["selector", "namespaceSelector"] as const) {
    const path = ["when", "resource", field];
    const isEmpty = when?.resource?.[field] && requirementsOf(when.resource[field]).length === 0;
    if (isEmpty && !fields.hasErrors)
      refuseKey("it is empty, and would select everything; leave it out if that is meant", ...path);
  }
  if (when?.event && until?.event && hashOf(when.event) === hashOf(until.event))
    refuseKey(
      "it is the same as when.event, and an event that matches both is an end, so nothing would ever start",
      "until",
      "event",
    );
  if (when && Boolean(when.event) === Boolean(when.resource))
    refuseKey("it takes exactly one of event and resource", "when");
  for (const field of (["event", "after"] as const).filter((each) => until?.[each] !== undefined && !when?.event)) {
    refuseKey(
      `it needs when.event; ${when ? "a resource's instance lasts while its object matches" : 'a rule without "when" always holds'}`,
      "until",
      field,
    );
  }
  if (spec.key !== undefined && !when)
    refuseKey('a rule without "when" has only one instance, and needs no key', "key");
  fields.refuseBareBraces(["spec", "key"]);
}

function nullsIn(value: Json | undefined, path: Path): Path[] {
  if (value === null) return [path];
  if (Array.isArray(value)) return value.flatMap((item, index) => nullsIn(item, [...path, index]));
  return isObject(value) ? Object.entries(value).flatMap(([key, item]) => nullsIn(item, [...path, key])) : [];
}

function checkReads(fields: Fields, namespace: string, input: CompileInput): void {
  for (const [name, ref] of Object.entries(fields.spec.read ?? {})) {
    const path = ["spec", "read", name];
    if (namespaceOf({ ...ref, namespace }) === "")
      fields.refuse([...path, "kind"], `a ${ref.kind} has no namespace, and a rule reads only its own`);
    else checkReferred(fields.document, [...path, "name"], { ...ref, namespace }, input);
  }
}

function existingOf({ document, spec, report }: Fields): Automation["existing"] {
  checkAnnotationNames(document, [EXISTING_ANNOTATION], report);
  if (TTL_ANNOTATION in annotationsOf(document.object)) {
    const location = document.locateKey(["metadata", "annotations", TTL_ANNOTATION]);
    report.error(
      "InvalidField",
      location,
      `an Automation has spec.until.after in place of the annotation ${TTL_ANNOTATION}`,
    );
  }
  return spec.existing ?? checkAnnotation(document, EXISTING_ANNOTATION, ["Conflict", "Adopt"], report) ?? "Conflict";
}

/** For a selection without expressions. One that finds nothing gets a warning, with a cluster to paste. */
function findClusters(fields: Fields, path: Path, namespace: string, input: CompileInput): Cluster[] | Reason {
  const selection = selectionOf(fields.written(path), namespace);
  if ("fault" in selection) {
    fields.refuse([...path, ...selection.path], selection.fault);
    return [];
  }
  const found = selectAmong(fleetOf(input, namespace).values(), namespace, selection);
  if (found.length > 0) return found;
  const reason = findsNothing(formatPath(path), namespace, selection);
  const selector = "selector" in selection ? selection.selector : [];
  const elsewhere = selectFrom(input.clusters, selector)[0];
  const name = "name" in selection ? selection.name.slice(namespace.length + 1) : undefined;
  const advice = elsewhere
    ? `; it would find ${elsewhere.name} if the rule were in that namespace`
    : `. This one would do:\n${sampleCluster(selector, namespace, name)}`;
  fields.report.warn(reason.code, fields.document.locateKey(path), reason.message + advice);
  return reason;
}

/** What can be said of `clusters` before any event, whether or not it has expressions. */
function checkSelection(fields: Fields, namespace: string, candidates: Cluster[]): void {
  const path = ["spec", "clusters"];
  const written = objectAt(fields.document.object, ...path);
  if (stringifyJson(written).includes("${{")) {
    const selection = selectionOf(written, namespace);
    const isFilledLater =
      "fault" in selection &&
      stringifyJson(at(written, ...selection.path) ?? "")
        .concat(...selection.path.map(String))
        .includes("${{");
    if ("fault" in selection && (!isFilledLater || selection.path.length === 0))
      fields.refuse([...path, ...selection.path], selection.fault);
  }
  fields.refuseBareBraces([...path, "name"]);
  const misread = fields.spec.clusters.pick && candidates.find((cluster) => Number.isNaN(capacityOf(cluster)));
  if (misread) {
    const message = `${misread.name} is never picked, since its label fairlead.dev/capacity is no whole number`;
    fields.report.warn("InvalidField", fields.document.locate([...path, "pick"]), message);
  }
}

async function compileTimes(fields: Fields): Promise<Pick<Automation, "after" | "afterVars" | "graceMs" | "window">> {
  const { document, spec, report } = fields;
  const lengthOf = (field: "after" | "grace"): number => {
    const text = spec.until?.[field];
    const milliseconds = text === undefined || hasMarker(text) ? 0 : millisecondsIn(text);
    if (milliseconds === undefined || milliseconds < 0)
      fields.refuse(
        ["spec", "until", field],
        `it must be ${A_DURATION}${text?.includes("{{") ? `; ${DOLLAR_ADVICE}` : ""}`,
      );
    return milliseconds ?? 0;
  };
  lengthOf("after");
  const after = fields.openTree(["spec", "until", "after"], fields.common);
  const vars = fields.varsOf(after);
  const times = { after, afterVars: readsObjects(after, vars) ? undefined : vars, graceMs: lengthOf("grace") };
  const { during } = spec;
  if (!during) return { ...times, window: undefined };
  await compileField(document, ["spec", "during", "timeZone"], report, () => checkTimeZone(during.timeZone));
  const [start, end] = await Promise.all(
    (["start", "end"] as const).map((field) =>
      compileField(document, ["spec", "during", field], report, () => compileSchedule(during[field], during.timeZone)),
    ),
  );
  if (during.start === during.end)
    fields.refuse(["spec", "during", "end"], "it is the same as start, so the window would never close");
  return { ...times, window: start && end && windowOf(start, end) };
}
