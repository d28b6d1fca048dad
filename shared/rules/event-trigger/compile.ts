import { reportNoCluster } from "../../content/no-cluster.ts";
import { ENGINE_ANNOTATION, EXISTING_ANNOTATION, syntaxOf, type Templates } from "../../content/templates.ts";
import { tenantOf } from "../../content/tenant.ts";
import { didYouMean } from "../../helpers/suggest.ts";
import { requirementsOf, selectFrom } from "../../match/labels.ts";
import type { Cluster } from "../../model/cluster.ts";
import type { Document, Report } from "../../model/document.ts";
import { at, type Json, type Path, textAt } from "../../model/json.ts";
import { messageOf, type Reason } from "../../model/problem.ts";
import type { CompileInput } from "../../model/rule-kind.ts";
import type { Requirement } from "../../model/selector.ts";
import { stringsAt } from "../../model/template-fields.ts";
import { compileTarget } from "../../patch/index.ts";
import { checkAnnotation } from "../../schema/annotations.ts";
import { checkSpec } from "../../schema/check.ts";
import { compileField } from "../../schema/source.ts";
import type { Template } from "../../template/index.ts";
import { lintChecks } from "./checks.ts";
import { clusterData } from "./cluster-data.ts";
import { isInCheck } from "./delivery-schema.ts";
import { compilePolicy } from "./policy.ts";
import { eventTriggerSchema, type TriggerSpec } from "./schema.ts";
import type { EventSource } from "./source.ts";
import { OVER_EVENT } from "./template-fields.ts";
import type { Trigger } from "./trigger.ts";
import { ttlMsOf } from "./ttl.ts";
import { reportUnsupported } from "./unsupported.ts";

interface Shared {
  sources: Map<string, EventSource | undefined>;
  templates: Templates;
}

export async function compileTrigger(
  document: Document,
  input: CompileInput,
  shared: Shared,
): Promise<Trigger | undefined> {
  const { report, clusters } = input;
  const { templates } = shared;
  const spec = checkSpec(document, eventTriggerSchema, report);
  if (
    textAt(document.object, "spec", "cloudEventAction").includes("{{") &&
    at(document.object, "spec", "oneForEvent") === undefined
  ) {
    const message = "oneForEvent is not set, so all events share one profile; set it to true for one profile each";
    report.warn("OneForEvent", document.locate(["spec", "cloudEventAction"]), message);
  }
  if (!spec) return undefined;

  const content = await compileContent(document, spec, input, templates, OVER_EVENT);
  const sourceName = await compileField(document, ["spec", "eventSourceName"], report, () =>
    templates.get(spec.eventSourceName, syntaxOf(document, "go"), "event"),
  );
  if (!content || !sourceName) return undefined;

  const sourceSelector = requirementsOf(spec.sourceClusterSelector);
  const destinationSelector = requirementsOf(spec.destinationClusterSelector);
  const selected = (selector: Requirement[]): Cluster[] => selectFrom(clusters, selector);
  const bound: Trigger["bound"] = new Map();
  const nameLocation = document.locate(["spec", "eventSourceName"]);
  const inSets = membersOfSets(document, "clusterSetRefs", spec.clusterSetRefs, input);
  for (const cluster of new Set([...selected(sourceSelector), ...clusters.filter(({ key }) => inSets.has(key))])) {
    try {
      const name = sourceName.text(clusterData(cluster));
      bound.set(cluster.key, { name, source: shared.sources.get(name) });
    } catch (error) {
      report.warn("Runtime", nameLocation, `spec.eventSourceName fails for ${cluster.name}: ${messageOf(error)}`);
      bound.set(cluster.key, { name: spec.eventSourceName, source: undefined });
    }
  }

  let idle: Reason | undefined;
  for (const name of new Set(
    sourceName.constant ? [spec.eventSourceName] : [...bound.values()].map((each) => each.name),
  )) {
    if (shared.sources.has(name)) continue;
    idle = {
      code: "NoEventSource",
      message: `there is no EventSource "${name}"${didYouMean(name, shared.sources.keys())}`,
    };
    report.warn(idle.code, nameLocation, idle.message);
  }
  if (bound.size === 0 && sourceSelector.length === 0 && spec.clusterSetRefs?.length) {
    idle = {
      code: "NoCluster",
      message: `no cluster is selected by the ClusterSet ${spec.clusterSetRefs.join(" or ")}`,
    };
    report.warn(idle.code, document.locateKey(["spec", "clusterSetRefs"]), idle.message);
  } else if (bound.size === 0) idle = reportNoCluster(document, "sourceClusterSelector", sourceSelector, report);
  if (destinationSelector.length > 0 && selected(destinationSelector).length === 0) {
    reportNoCluster(document, "destinationClusterSelector", destinationSelector, report);
  }
  const sources = [...bound.values()].flatMap(({ source }) => source ?? []);
  if (sources.length > 0) idle = undefined;
  return {
    ...content,
    key: `EventTrigger/${document.ref.name}`,
    ttlMs: ttlMsOf(document, sources, report),
    destinationSelector,
    bound,
    idle,
  };
}

/** What an EventTrigger has in common with a ClusterProfile. `templated` is the strings that the first stage renders. */
export async function compileContent(
  document: Document,
  spec: TriggerSpec,
  input: CompileInput,
  templates: Templates,
  templated: readonly string[],
): Promise<Omit<Trigger, "key" | "ttlMs" | "destinationSelector" | "bound" | "idle"> | undefined> {
  const { report, delivery } = input;
  const existing = checkAnnotation(document, EXISTING_ANNOTATION, ["Patch", "Adopt"], report) ?? "Conflict";
  checkAnnotation(document, ENGINE_ANNOTATION, ["go", "handlebars"], report);
  const syntax = syntaxOf(document, "go");
  const compileAt = (path: Path): Promise<Template | undefined> => {
    const whole = ["spec", ...path];
    // Older versions took any text in a check. What they stored must still load, even if it does not parse.
    const error: Report["error"] = (...problem) =>
      report[isInCheck(path) && input.wasAccepted(document, whole) ? "warn" : "error"](...problem);
    return compileField(document, whole, { ...report, error }, () =>
      templates.get(String(at(spec as Json, ...path)), syntax, "event"),
    );
  };
  const fields: Trigger["fields"] = [];
  for (const path of stringsAt(spec as Json, templated)) {
    const template = await compileAt(path);
    if (template && !template.constant) fields.push({ path, template });
  }
  const action = await compileAt(["cloudEventAction"]);
  const blocking = reportUnsupported(document, spec, input);
  const tenant = tenantOf(document, report);
  const direct = input.delivery === "direct";
  if (direct) await lintChecks(document, spec, tenant !== undefined, input);
  const policy = await compilePolicy(document, direct ? spec : { ...spec, driftExclusions: [], maxUpdate: 0 }, input);
  const patches: Trigger["patches"] = [];
  for (const [index, { patch: text, target }] of spec.patches?.entries() ?? []) {
    const path = ["spec", "patches", index];
    const template = await compileField(document, [...path, "patch"], report, () =>
      templates.get(text, syntax, "delivery"),
    );
    const aim = await compileField(document, [...path, "target"], report, () => compileTarget(target));
    if (template && aim) patches.push({ text, template, aim });
  }
  if (!action || tenant === "invalid" || patches.length < (spec.patches?.length ?? 0)) return undefined;
  return {
    name: document.ref.name,
    document,
    spec,
    syntax,
    existing,
    delivery,
    tenant,
    patches,
    policy,
    templates,
    action,
    fields,
    blocking,
  };
}

export function membersOfSets(
  document: Document,
  field: string,
  names: string[] | undefined,
  { clusterSets, report }: CompileInput,
): Set<string> {
  const members = (names ?? []).flatMap((name, index) => {
    if (!clusterSets.has(name)) {
      const message = `there is no ClusterSet "${name}"${didYouMean(name, clusterSets.keys())}`;
      report.warn("NoClusterSet", document.locate(["spec", field, index]), message);
    }
    return clusterSets.get(name) ?? [];
  });
  return new Set(members);
}
