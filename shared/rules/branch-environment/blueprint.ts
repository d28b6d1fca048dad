import { ENGINE_ANNOTATION, type Syntax, Templates } from "../../content/templates.ts";
import { didYouMean } from "../../helpers/suggest.ts";
import { requirementsOf } from "../../match/labels.ts";
import { compileWholePattern, type WholePattern } from "../../match/pattern.ts";
import type { Document } from "../../model/document.ts";
import { type ForgeType, forgeAt } from "../../model/git.ts";
import { type Json, type Path, textAt } from "../../model/json.ts";
import type { CompileInput } from "../../model/rule-kind.ts";
import type { Requirement } from "../../model/selector.ts";
import { stringsAt } from "../../model/template-fields.ts";
import { checkAnnotation, checkAnnotationNames } from "../../schema/annotations.ts";
import { checkSpec, formatPath } from "../../schema/check.ts";
import { compileField } from "../../schema/source.ts";
import { type EnvironmentSpec, environmentSchema, FIELDS, TEMPLATED } from "./schema.ts";

/** A BranchEnvironment, compiled. */
export interface Blueprint {
  key: string;
  document: Document;
  spec: EnvironmentSpec;
  selector: Requirement[];
  host: ForgeType | undefined;
  refPattern: WholePattern | undefined;
  basePattern: WholePattern | undefined;
  titlePattern: WholePattern | undefined;
  /** What a branch's file may set, by name. */
  settable: Record<"args" | "images", Map<string, WholePattern | undefined>>;
  templates: Templates;
  syntax: Syntax;
}

export async function compileBlueprint(document: Document, input: CompileInput): Promise<Blueprint | undefined> {
  const { report, limits } = input;
  const spec = checkSpec(document, environmentSchema, report);
  checkAnnotationNames(document, [ENGINE_ANNOTATION], report);
  const syntax = checkAnnotation(document, ENGINE_ANNOTATION, ["go", "handlebars"], report) ?? "go";
  if (!spec) return undefined;
  const refuse = (path: Path, message: string): void =>
    report.error("InvalidField", document.locate(["spec", ...path]), message);

  const host = spec.repository.host ?? forgeAt(spec.repository.url);
  for (const field of ["pullRequests", "commitStatus"] as const) {
    if (spec[field] && !host) refuse([field], `spec.${field} needs spec.repository.host: github, gitlab or gitea`);
  }
  if (!spec.refPattern && !spec.pullRequests) refuse([], "spec needs a refPattern, pullRequests, or both");
  if (!spec.path && !spec.kustomize && !spec.helm && spec.policyRefs.length === 0)
    refuse([], "spec needs something to deploy: path, kustomize, helm or policyRefs");
  if (spec.templated && !spec.path) refuse(["templated"], "spec.templated is about the files of spec.path");

  const templates = new Templates(limits);
  for (const path of stringsAt(spec as Json, TEMPLATED)) {
    const text = textAt(spec as Json, ...path);
    const at = ["spec", ...path];
    const template = await compileField(document, at, report, () => templates.get(text, syntax, "event"));
    for (const {
      path: [root = ""],
      position,
    } of template?.fields ?? []) {
      if (!root || FIELDS.includes(root)) continue;
      const advice = didYouMean(root, FIELDS) || `; there are ${FIELDS.join(", ")}`;
      report.error("InvalidField", document.locate(at, position), `${formatPath(at)}: there is no ${root}${advice}`);
    }
  }

  const pattern = async (source: string | undefined, ...path: Path): Promise<WholePattern | undefined> =>
    source ? compileField(document, ["spec", ...path], report, () => compileWholePattern(source)) : undefined;
  const settable: Blueprint["settable"] = { args: new Map(), images: new Map() };
  for (const list of ["args", "images"] as const) {
    for (const [index, entry] of spec.config?.[list].entries() ?? [])
      settable[list].set(entry.name, await pattern(entry.pattern, "config", list, index, "pattern"));
  }
  return {
    key: `${document.ref.kind}/${document.ref.name}`,
    document,
    spec,
    selector: requirementsOf(spec.destinationClusterSelector),
    host,
    refPattern: await pattern(spec.refPattern, "refPattern"),
    basePattern: await pattern(spec.pullRequests?.basePattern, "pullRequests", "basePattern"),
    titlePattern: await pattern(spec.pullRequests?.titlePattern, "pullRequests", "titlePattern"),
    settable,
    templates,
    syntax,
  };
}
