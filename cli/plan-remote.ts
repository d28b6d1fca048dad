import type { HookHeaders } from "../shared/model/hook.ts";
import type { Limits } from "../shared/model/limits.ts";
import { describeReason } from "../shared/model/problem.ts";
import { compileFiles, readCatalogFiles } from "../shared/system/files.ts";
import { type InputFile, isForWebhook, readEvents } from "./input.ts";
import { print } from "./output.ts";
import { operationsOf, type RemoteOptions } from "./remote.ts";
import { previewLines } from "./text/preview.ts";
import { previewMarkdown } from "./text/preview-markdown.ts";

interface Options extends RemoteOptions {
  rules?: string[];
  cluster?: string;
  channel?: string;
  add?: boolean;
  asFiles?: boolean;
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
  const preview = await operationsOf(options).preview({ files, add, asFiles: options.asFiles, events, cluster });
  if (options.output === "markdown") process.stdout.write(previewMarkdown(preview, process.cwd()));
  else print(options, preview, previewLines);
  if (preview.errors.length > 0 || preview.partial) process.exitCode = 1;
}
