import { dirname, resolve } from "node:path";
import { readRuleFiles } from "../adapters/files/read.ts";
import { readDocuments } from "../engine/catalog/documents.ts";
import { compileRevision, problemCollector, type Revision } from "../engine/catalog/revision.ts";
import type { SourceFile } from "../model/document.ts";
import { textAt } from "../model/json.ts";
import type { Limits } from "../model/limits.ts";
import type { DeliveryMode } from "../model/rule-kind.ts";
import { KINDS } from "./kinds.ts";

export function readCatalogFiles(paths: string[], limits: Limits, withTests = false): ReturnType<typeof readRuleFiles> {
  const outputsOf = (file: SourceFile): string[] =>
    (mayNameOutputs(file) ? readDocuments(file, limits, problemCollector().report) : [])
      .map(({ ref, object }) => (ref.kind === "FairleadCluster" ? textAt(object, "spec", "directory") : ""))
      .flatMap((directory) => (directory ? [resolve(dirname(file.path), directory)] : []));
  return readRuleFiles(paths, outputsOf, withTests);
}

function mayNameOutputs({ text }: SourceFile): boolean {
  return text.includes("FairleadCluster") && text.includes("directory");
}

/** Compiles the files at these paths, offline. Every fault is among the revision's problems. */
export async function compileFiles(
  paths: string[],
  limits: Limits,
  more: SourceFile[] = [],
  delivery: DeliveryMode = "direct",
): Promise<Revision> {
  const { files, problems } = await readCatalogFiles(paths, limits);
  const revision = await compileRevision(
    { files: [...files, ...more], versions: {}, ...(delivery === "sveltos" && { delivery }) },
    KINDS,
    limits,
  );
  return { ...revision, problems: [...problems, ...revision.problems] };
}
