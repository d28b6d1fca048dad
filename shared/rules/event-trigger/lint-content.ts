// What can be said of charts, kustomizations and sources before any event comes.

import { chartFieldFault, chartFields } from "../../content/chart-fields.ts";
import { isDeliverable } from "../../content/references.ts";
import { isScript, stagesOf } from "../../content/templates.ts";
import { isLabelKey, isLabelValue } from "../../match/label-schemas.ts";
import { type Document, entriesOf, type Report } from "../../model/document.ts";
import { type Path, textAt } from "../../model/json.ts";
import { annotationsOf, isSecret, objectKey } from "../../model/objects.ts";
import { SourceError } from "../../model/problem.ts";
import type { Describe } from "../../model/rule.ts";
import type { CompileInput } from "../../model/rule-kind.ts";
import { formatPath } from "../../schema/check.ts";
import { compileLuaManifests } from "../../script/index.ts";
import { readYaml } from "../../template/yaml/read.ts";
import type { Named } from "./named.ts";
import type { TriggerSpec } from "./schema.ts";
import type { Trigger } from "./trigger.ts";

const HELMS_LABELS = /^(?:name|owner|status|version|createdAt|modifiedAt)$|fairlead\.dev\//;

/** Whether it has anything that is built or fetched. */
export function hasLaterContent({ helmCharts, kustomizationRefs, policyRefs }: TriggerSpec): boolean {
  return Boolean(helmCharts?.length || kustomizationRefs?.length || policyRefs?.some((entry) => !isDeliverable(entry)));
}

export function programsOf({ spec, document, delivery }: Trigger): NonNullable<Describe["programs"]> {
  const fields = [
    ["helm", "helmCharts"],
    ["kustomize", "kustomizationRefs"],
  ] as const;
  return fields
    .filter(([, field]) => delivery === "direct" && spec[field]?.length)
    .map(([name, field]) => ({ name, location: document.locateKey(["spec", field]) }));
}

export async function lintContent(
  trigger: Trigger,
  named: Named[],
  { report, documents, limits }: CompileInput,
): Promise<void> {
  if (trigger.delivery !== "direct") return;
  lintCharts(trigger, report);
  lintReferences(trigger, report);
  const used = new Set(named.filter(({ content }) => content === "manifests").map(({ ref }) => objectKey(ref)));
  const runs = (each: Document): boolean =>
    isScript(annotationsOf(each.object)) && used.has(objectKey(each.ref)) && !stagesOf(each).event;
  for (const document of documents.filter(runs)) {
    for (const { key, text, locate } of entriesOf(document)) {
      await compileLuaManifests(text, limits).catch((error: unknown) => {
        if (!(error instanceof SourceError)) throw error;
        report.error(error.code, locate(error.position), `${key}: ${error.describe(isSecret(document.ref))}`);
      });
    }
  }
}

function complain({ document }: Trigger, report: Report, below: Path, fault: string): void {
  const path = ["spec", ...below];
  report.error("InvalidField", document.locate(path), `${formatPath(path)} ${fault}`);
}

function lintCharts(trigger: Trigger, report: Report): void {
  for (const [index, chart] of trigger.spec.helmCharts?.entries() ?? []) {
    const { repositoryURL = "", values = "", options } = chart;
    const unknown = repositoryURL.includes("{{");
    for (const field of chartFields(chart.helmChartAction === "Uninstall" || unknown, repositoryURL)) {
      const text = chart[field]?.trim() ?? "";
      const fault = !text.includes("{{") && chartFieldFault(field, text);
      if (fault) complain(trigger, report, ["helmCharts", index, field], fault);
    }
    for (const [key, value] of Object.entries(options?.labels ?? {})) {
      const fault = HELMS_LABELS.test(key)
        ? "is reserved"
        : isLabelKey(key) && isLabelValue(value)
          ? ""
          : "is not a valid label";
      if (fault) complain(trigger, report, ["helmCharts", index, "options", "labels", key], fault);
    }
    try {
      if (!values.includes("{{")) readYaml(values, trigger.templates.limits);
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
      const path = ["spec", "helmCharts", index, "values"];
      report.error(
        error.code,
        trigger.document.locate(path, error.position),
        `${formatPath(path)}: ${error.describe(true)}`,
      );
    }
  }
}

function lintReferences(trigger: Trigger, report: Report): void {
  for (const list of ["policyRefs", "kustomizationRefs"] as const) {
    for (const [index, { kind, name, remoteURL }] of trigger.spec[list]?.entries() ?? []) {
      const url = textAt(remoteURL?.url);
      if (!remoteURL && !(kind && name))
        complain(trigger, report, [list, index], "needs a kind and a name, or a remoteURL");
      if (remoteURL && !(/^(?:https?|oci):\/\//.test(url) && URL.canParse(url))) {
        complain(trigger, report, [list, index, "remoteURL", "url"], "must be an http://, https:// or oci:// URL");
      }
    }
  }
}
