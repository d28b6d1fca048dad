import { realpath } from "node:fs/promises";
import { isWithin } from "../shared/adapters/files/read.ts";
import type { SourceFile } from "../shared/model/document.ts";
import type { HookHeaders } from "../shared/model/hook.ts";
import type { Limits } from "../shared/model/limits.ts";
import type { Preview } from "../shared/model/operations.ts";
import { describeReason, messageOf } from "../shared/model/problem.ts";
import { compileFiles, readCatalogFiles } from "../shared/system/files.ts";
import { type InputFile, isForWebhook, readEvents } from "./input.ts";
import { print } from "./output.ts";
import { operationsOf, type RemoteOptions } from "./remote.ts";
import { previewLines } from "./text/preview.ts";
import { failureMarkdown, previewMarkdown } from "./text/preview-markdown.ts";

interface Options extends RemoteOptions {
  rules?: string[];
  cluster?: string;
  channel?: string;
  add?: boolean;
  asFiles?: boolean;
  header?: HookHeaders;
}

export async function planRemote(options: Options, inputs: InputFile[], limits: Limits): Promise<void> {
  const isComment = options.output === "markdown";
  const preview = await previewOf(options, inputs, limits).catch((error: unknown) => {
    // A job posts what is printed, and an earlier comment must not stand as the last word.
    if (isComment) process.stdout.write(failureMarkdown(messageOf(error), process.cwd()));
    throw error;
  });
  if (isComment) process.stdout.write(previewMarkdown(preview, process.cwd()));
  else print(options, preview, previewLines);
  if (preview.errors.length > 0 || preview.partial) process.exitCode = 1;
}

/** Without `--rules` it asks only what the events would do. */
async function previewOf(options: Options, inputs: InputFile[], limits: Limits): Promise<Preview> {
  const { rules = inputs.length > 0 ? [] : ["."], cluster, channel } = options;
  const { files, problems } = await readCatalogFiles(rules, limits);
  if (problems.length > 0) throw new Error(problems.map(describeReason).join("\n"));
  if (rules.length > 0 && files.length === 0) throw new Error(`there is no rule in ${rules.join(" or ")}`);
  const hasBodies = inputs.some(isForWebhook);
  if (hasBodies && rules.length === 0) throw new Error("--webhook NAMESPACE/NAME needs --rules with that Webhook");
  const revision = hasBodies ? await compileFiles(rules, limits) : { offers: [] };
  const events = await readEvents(inputs, { channel }, limits, { revision, headers: options.header ?? {} });
  const add = options.add === true || rules.length === 0;
  const linked = await linkedFromElsewhere(rules, files);
  const request = { files, add, asFiles: options.asFiles, events, cluster, ...(linked.length > 0 && { linked }) };
  return operationsOf(options).preview(request);
}

async function linkedFromElsewhere(rules: string[], files: SourceFile[]): Promise<string[]> {
  const roots = await Promise.all(rules.map((path) => realpath(path)));
  const linked: string[] = [];
  for (const { path } of files) {
    const real = await realpath(path);
    if (!roots.some((root) => isWithin(real, root))) linked.push(path);
  }
  return linked;
}
