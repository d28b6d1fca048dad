// Finds, before any event comes, the faults that would make every render fail.

import { plainManifests } from "../../content/manifests.ts";
import type { Locate } from "../../content/references.ts";
import {
  ANNOTATIONS,
  ENGINE_ANNOTATION,
  faultOf,
  INSTANTIATE,
  isScript,
  LUA,
  NO_INSTANTIATED_LUA,
  type Syntax,
  stagesOf,
  syntaxOf,
  type Templates,
} from "../../content/templates.ts";
import { didYouMean } from "../../helpers/suggest.ts";
import { type Document, type Entry, entriesOf, type Report } from "../../model/document.ts";
import { annotationsOf, isSecret, objectKey } from "../../model/objects.ts";
import { SourceError } from "../../model/problem.ts";
import type { CompileInput } from "../../model/rule-kind.ts";
import { compileTarget, readPatch } from "../../patch/index.ts";
import { checkAnnotation, checkAnnotationNames } from "../../schema/annotations.ts";
import type { Template } from "../../template/index.ts";
import { lintDestinations } from "./lint-destinations.ts";
import type { Named } from "./named.ts";
import { patchEntryIn } from "./patches.ts";
import type { Trigger } from "./trigger.ts";
import { NO_HANDLEBARS } from "./unsupported.ts";

const SINGULAR = ["MatchingResource", "Resource", "CloudEvent"];
const PLURAL = SINGULAR.map((name) => `${name}s`);
const DELIVERY = ["Cluster", "MgmtResources", "InfrastructureProvider", "KubeadmControlPlane"];
const REFERENCE_FIELDS = ["APIVersion", "Kind", "Namespace", "Name", "UID", "ResourceVersion", "FieldPath"];
const EVENT_DATA = /\{\{[^}\n]*?\b((?:Matching)?Resources?|CloudEvents?)\b/;

export function lintTemplates(named: Map<Trigger, Named[]>, input: CompileInput, templates: Templates): void {
  const triggers = [...named.keys()];
  const report = withoutRepeats(input.report);
  const holders = [...input.documents, ...input.outlines].filter(
    ({ ref }) => ref.apiVersion === "v1" && ["ConfigMap", "Secret"].includes(ref.kind),
  );
  const byKey = new Map(holders.map((document) => [objectKey(document.ref), document]));
  const unused = new Set(holders);
  for (const document of [...holders, ...triggers.map((trigger) => trigger.document)])
    checkAnnotationNames(document, ANNOTATIONS, report);
  const managed = input.clusters.some(({ management }) => management);
  for (const [trigger, entries] of named) {
    if (!trigger.eventless) lintTrigger(trigger, report);
    lintPatches(trigger, report);
    lintDestinations(trigger, input);
    for (const { ref, path, content, required, templated } of entries) {
      const key = objectKey(ref);
      const document = byKey.get(key);
      if (document) {
        unused.delete(document);
        lintHolder(document, syntaxOf(document, trigger.syntax), { trigger, content }, templates, report);
      } else if (required && !templated && !managed) {
        const message = `there is no ${key}, so instances wait for it${didYouMean(key, byKey.keys())}`;
        report.warn("MissingTemplate", trigger.document.locate(["spec", ...path, "name"]), message);
      }
    }
  }
  // A rule may still name these by a template, and it would lend them its syntax.
  const syntaxKnown = triggers.every(({ syntax }) => syntax === "go");
  for (const document of unused) {
    const { event, delivery } = stagesOf(document);
    const syntax = syntaxOf(document, "go");
    if ((event || delivery) && (syntaxKnown || syntax === syntaxOf(document, "handlebars"))) {
      lintHolder(document, syntax, undefined, templates, report);
    }
  }
}

function lintTrigger(trigger: Trigger, report: Report): void {
  const { document, spec, action } = trigger;
  const locateAction: Locate = (inner) => document.locate(["spec", "cloudEventAction"], inner);
  if (action.constant && !["Create", "Delete", ""].includes(spec.cloudEventAction.trim())) {
    const advice = didYouMean(spec.cloudEventAction.trim(), ["Create", "Delete"]);
    report.error("InvalidField", locateAction(), `spec.cloudEventAction must be Create, Delete or a template${advice}`);
  }
  lintEventFields(action, trigger, true, locateAction, report);
  for (const { path, template } of trigger.fields) {
    lintEventFields(template, trigger, spec.oneForEvent, (inner) => document.locate(["spec", ...path], inner), report);
  }
}

function lintPatches(trigger: Trigger, report: Report): void {
  for (const [index, { template }] of trigger.patches.entries()) {
    const locate: Locate = (inner) => trigger.document.locate(["spec", "patches", index, "patch"], inner);
    const name = `spec.patches[${index}]`;
    const root = template.fields.find(({ path }) => path[0] !== undefined && !DELIVERY.includes(path[0]));
    if (root) {
      const message = `${name} is rendered for each destination, and has no .${root.path[0]}; for event data use patchesFrom`;
      report.warn("UnknownKey", locate(root.position), message);
    }
    if (!template.constant && trigger.delivery === "sveltos" && trigger.syntax !== "go") {
      report.warn("Unsupported", locate(), NO_HANDLEBARS);
    }
    if (!template.constant) continue;
    try {
      const { type } = readPatch(template.documents({}), trigger.templates.limits);
      if (type === "deletion") report.warn("Unsupported", locate(), `${name}: a patch cannot delete a whole object`);
      if (type === "merge" && !trigger.spec.patches?.[index]?.target) {
        report.warn(
          "NoTarget",
          locate(),
          `${name} has no target, so it is merged into every object, whatever its kind`,
        );
      }
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
      report.error(error.code, locate(error.position), `${name}: ${error.describe(false)}`);
    }
  }
}

function lintHolder(
  document: Document,
  syntax: Syntax,
  use: { trigger: Trigger; content: Named["content"] } | undefined,
  templates: Templates,
  report: Report,
): void {
  const { trigger, content = "manifests" } = use ?? {};
  const handedOver = trigger?.delivery === "sveltos";
  checkAnnotation(document, ENGINE_ANNOTATION, ["go", "handlebars"], report);
  const fault = trigger && faultOf(document);
  if (fault) report.error("InvalidField", document.locate(["type"]), fault);
  if (content === "archive") return;
  if (content === "manifests" && isScript(annotationsOf(document.object))) {
    const message = `${NO_INSTANTIATED_LUA} is not supported: nothing is delivered for a rule that uses this`;
    if (stagesOf(document).event)
      report.warn("Unsupported", document.locateKey(["metadata", "annotations", LUA]), message);
    return;
  }
  const stages = content === "generator" ? { event: true, delivery: false } : stagesOf(document);
  for (const entry of entriesOf(document)) {
    if (handedOver && syntax !== "go" && stages.delivery && entry.text.includes(stages.event ? "\\{{" : "{{")) {
      report.warn("Unsupported", entry.locate(), NO_HANDLEBARS);
    }
    try {
      if (!stages.event && !stages.delivery) {
        if (content === "manifests") lintPlain(entry, trigger, templates, report);
        if (content === "patches") lintPatchEntry(entry, templates);
      } else if (stages.event) {
        const template = templates.get(entry.text, syntax, "event");
        if (trigger) lintEventFields(template, trigger, trigger.spec.oneForEvent, entry.locate, report);
      } else if (trigger) {
        lintDeliveryFields(templates.get(entry.text, syntax, "delivery"), trigger, entry.locate, report);
      } else {
        // The text may be a generator's template, which is rendered with event data whatever its annotations.
        templates.get(entry.text, syntax, "delivery");
      }
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
      report.error(error.code, entry.locate(error.position), `${entry.key}: ${error.describe(isSecret(document.ref))}`);
    }
  }
}

function lintPatchEntry({ text }: Entry, { limits }: Templates): void {
  const { documents, target } = patchEntryIn([text], limits);
  compileTarget(target);
  readPatch(documents, limits);
}

function needsInstantiate(root: string, trigger: Trigger | undefined): string {
  const singular = SINGULAR.includes(root);
  const mode =
    trigger && trigger.spec.oneForEvent !== singular ? `, and set "oneForEvent: ${singular}" on ${trigger.name}` : "";
  return `uses .${root}, which exists only in a template annotated "${INSTANTIATE}: ok"; add that annotation${mode}`;
}

function lintPlain(entry: Entry, trigger: Trigger | undefined, templates: Templates, report: Report): void {
  const found = EVENT_DATA.exec(entry.text);
  const before = entry.text.slice(0, found?.index).split("\n");
  const location = entry.locate({ line: before.length, column: (before.at(-1)?.length ?? 0) + 1 });
  const message = `${entry.key} ${needsInstantiate(found?.[1] ?? "", trigger)}`;
  try {
    plainManifests(entry.text, templates.limits);
  } catch (error) {
    if (!found || !(error instanceof SourceError)) throw error;
    report.error("NotInstantiated", location, message);
    return;
  }
  // The text is valid as it stands, and may be meant to deliver a template.
  if (found) report.warn("NotInstantiated", location, message);
}

function lintDeliveryFields(template: Template, trigger: Trigger, locate: Locate, report: Report): void {
  const unknown = template.fields.find(({ path: [root] }) => root !== undefined && !DELIVERY.includes(root));
  const root = unknown?.path[0];
  if (!unknown || !root) return;
  if ([...SINGULAR, ...PLURAL].includes(root)) {
    report.error("NotInstantiated", locate(unknown.position), `this template ${needsInstantiate(root, trigger)}`);
  } else {
    report.warn("UnknownKey", locate(unknown.position), `templates have no .${root}${didYouMean(root, DELIVERY)}`);
  }
}

function lintEventFields(
  template: Template,
  trigger: Trigger,
  singular: boolean,
  locate: Locate,
  report: Report,
): void {
  const [own, other] = singular ? [SINGULAR, PLURAL] : [PLURAL, SINGULAR];
  const sources = [...trigger.bound.values()].flatMap(({ source }) => source ?? []);
  const faultIn = ([root = "Cluster", key]: string[]): string | undefined => {
    if (other.includes(root))
      return `.${root} exists only with "oneForEvent: ${!singular}", which ${trigger.name} does not have`;
    if (root !== "Cluster" && !own.includes(root))
      return `templates have no .${root}${didYouMean(root, ["Cluster", ...own])}`;
    if (root === "CloudEvent" && key && key !== key.toLowerCase()) {
      return `an event has no .${key}; did you mean .CloudEvent.${key.toLowerCase()}?`;
    }
    if (root === "MatchingResource" && key && !REFERENCE_FIELDS.includes(key)) {
      return `.MatchingResource has no .${key}${didYouMean(key, REFERENCE_FIELDS)}`;
    }
    const bare =
      root.startsWith("Resource") &&
      sources.find(({ collectResources, queries }) => !collectResources && queries.length > 0);
    return bare ? `.${root} is empty unless the EventSource ${bare.name} has "collectResources: true"` : undefined;
  };
  const said = new Set<string>();
  for (const { path, position } of template.fields) {
    const fault = faultIn(path);
    if (fault && !said.has(fault)) report.warn("UnknownKey", locate(position), fault);
    if (fault) said.add(fault);
  }
}

/** Several triggers can share one template. */
function withoutRepeats(report: Report): Report {
  const said = new Set<string>();
  const once =
    (level: keyof Report): Report["error"] =>
    (code, location, message) => {
      const key = JSON.stringify([location, message]);
      if (!said.has(key)) report[level](code, location, message);
      said.add(key);
    };
  return { error: once("error"), warn: once("warn") };
}
