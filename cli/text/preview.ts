// What `plan --to` prints.
import { counted } from "../../shared/model/counted.ts";
import { stringifyJson } from "../../shared/model/json.ts";
import { type FieldChange, type PlannedChange, type Preview, UNREAD_SOURCE } from "../../shared/model/operations.ts";
import type { Problem } from "../../shared/model/problem.ts";
import { approvalLines, clusterChangeText, indent, problemText } from "./common.ts";
import { decisionText, objectsIn } from "./plan.ts";

export const PARTIAL = "This is not all: the rest took too long or too much room. Plan fewer changes at once.";

export function previewLines(preview: Preview): string[] {
  const { decisions, changes, effects = [], clusters: fates = [], holds, errors, partial } = preview;
  const clusters = [...new Set(changes.map(({ cluster }) => cluster))];
  return [
    ...(changes.length + errors.length > 0 ? [summaryOf(preview)] : []),
    ...fates.map((fate) => `${fate.cluster}: ${clusterChangeText(fate)}`),
    ...(changes.length + errors.length === 0 && !partial ? [noChangeText(preview)] : []),
    ...errors.map(({ rule, message }) => `error: ${rule}: ${message}`),
    ...clusters.flatMap((cluster) => [
      `In ${cluster}:`,
      ...changes
        .filter((change) => change.cluster === cluster)
        .flatMap((change) =>
          indent([
            `${change.object} would be ${fateOf(change)} (${change.rule} for "${change.subject}")`,
            ...indent(change.fields.flatMap(fieldLines)),
          ]),
        ),
    ]),
    ...effects.map(({ rule, subject, note }) => `${rule} for "${subject}": ${note}`),
    ...(holds.length > 0 ? ['This would wait for "fairlead approve":', ...indent(holds.flatMap(approvalLines))] : []),
    ...decisions.map(decisionText),
    ...warningsOf(preview).map(problemText),
    ...(partial ? [PARTIAL] : []),
  ];
}

export function noChangeText({ warnings }: Preview): string {
  return warnings.some(({ code }) => code === UNREAD_SOURCE)
    ? "No change was found, but objects may change: a cluster that rules read from cannot be reached."
    : "No object would change.";
}

export function fateOf({ action, obstacle }: PlannedChange): string {
  return obstacle ?? action;
}

function summaryOf({ changes, holds, errors, partial }: Preview): string {
  const fates = changes.map(fateOf);
  const counts = [...new Set(fates)].sort().map((fate) => `${fates.filter((each) => each === fate).length} ${fate}`);
  const parts = [
    changes.length > 0 ? `${partial ? "at least " : ""}${objectsIn(changes)}: ${counts.join(", ")}` : "no objects",
    holds.length > 0 && `${counted(holds.length, "change")} to approve`,
    errors.length > 0 && counted(errors.length, "error"),
  ];
  return `Plan: ${parts.filter(Boolean).join("; ")}.`;
}

export function fieldLines({ path, before, after }: FieldChange): string[] {
  return [
    ...(before === undefined ? [] : [`- ${path}: ${stringifyJson(before)}`]),
    ...(after === undefined ? [] : [`+ ${path}: ${stringifyJson(after)}`]),
  ];
}

export function warningsOf({ warnings }: Preview): Problem[] {
  return warnings.filter(({ code }) => code !== "Unanchored");
}
