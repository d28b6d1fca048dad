import { counted } from "../shared/model/counted.ts";
import type { HookHeaders } from "../shared/model/hook.ts";
import { stringifyJson } from "../shared/model/json.ts";
import type { Limits } from "../shared/model/limits.ts";
import type { FieldChange, PlannedChange, Preview } from "../shared/model/operations.ts";
import { describeReason } from "../shared/model/problem.ts";
import { compileFiles, readCatalogFiles } from "../shared/system/files.ts";
import { type InputFile, isForWebhook, readEvents } from "./input.ts";
import { print } from "./output.ts";
import { operationsOf, type RemoteOptions } from "./remote.ts";
import { approvalLines, clusterChangeText, indent, problemText } from "./text/common.ts";
import { decisionText, objectsIn } from "./text/plan.ts";

interface Options extends RemoteOptions {
  rules?: string[];
  cluster?: string;
  channel?: string;
  add?: boolean;
  header?: HookHeaders;
}

/** `plan --to`. Without `--rules` it asks only what the events would do. */
export async function planRemote(options: Options, inputs: InputFile[], limits: Limits): Promise<void> {
  const { rules = inputs.length > 0 ? [] : ["."], cluster, channel } = options;
  const { files, problems } = await readCatalogFiles(rules, limits);
  if (problems.length > 0) throw new Error(problems.map(describeReason).join("\n"));
  if (rules.length > 0 && files.length === 0) throw new Error(`there is no rule in ${rules.join(" or ")}`);
  const hasBodies = inputs.some(isForWebhook);
  if (hasBodies && rules.length === 0) throw new Error("--webhook NAMESPACE/NAME needs --rules with that Webhook");
  const revision = hasBodies ? await compileFiles(rules, limits) : { offers: [] };
  const events = await readEvents(inputs, { channel }, limits, { revision, headers: options.header ?? {} });
  const add = options.add === true || rules.length === 0;
  const preview = await operationsOf(options).preview({ files, add, events, cluster });
  print(options, preview, previewLines);
  if (preview.errors.length > 0 || preview.partial) process.exitCode = 1;
}

function previewLines(preview: Preview): string[] {
  const { decisions, changes, effects = [], clusters: fates = [], holds, errors, warnings, partial } = preview;
  const clusters = [...new Set(changes.map(({ cluster }) => cluster))];
  return [
    ...(changes.length + errors.length > 0 ? [summaryOf(preview)] : []),
    ...fates.map((fate) => `${fate.cluster}: ${clusterChangeText(fate)}`),
    ...(changes.length + errors.length === 0 && !partial ? ["No object would change."] : []),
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
    ...warnings.filter(({ code }) => code !== "Unanchored").map(problemText),
    ...(partial ? ["This is not all: the rest took too long or too much room. Plan fewer changes at once."] : []),
  ];
}

function fateOf({ action, obstacle }: PlannedChange): string {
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

function fieldLines({ path, before, after }: FieldChange): string[] {
  return [
    ...(before === undefined ? [] : [`- ${path}: ${stringifyJson(before)}`]),
    ...(after === undefined ? [] : [`+ ${path}: ${stringifyJson(after)}`]),
  ];
}
