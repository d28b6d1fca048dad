// Refuses template text where nothing renders it, without taking down a catalog that was accepted with such text.
import type { Document } from "../../model/document.ts";
import { hashOf } from "../../model/hash.ts";
import { at, type Path } from "../../model/json.ts";
import type { Limits } from "../../model/limits.ts";
import { objectKey } from "../../model/objects.ts";
import type { Problem } from "../../model/problem.ts";
import type { CompileInput, DocumentKind } from "../../model/rule-kind.ts";
import { unrenderedIn } from "../../schema/template-text.ts";
import type { CatalogSource } from "../store/records.ts";
import { liveDocument, readDocuments } from "./documents.ts";

type WasAccepted = CompileInput["wasAccepted"];

/** Tells whether a stored catalog has the same value in the same place. It reads that catalog only when first asked. */
export function acceptedBy(stored: CatalogSource | undefined, limits: Limits): WasAccepted {
  let documents: Map<string, Document> | undefined;
  const read = ({ files, git, objects = [] }: CatalogSource): Map<string, Document> => {
    const all = [...files, ...(git?.commit?.files ?? [])];
    const written = all.flatMap((file) => readDocuments(file, limits, { error() {}, warn() {} }));
    return new Map([...written, ...objects.map(liveDocument)].map((each) => [objectKey(each.ref), each]));
  };
  return (document: Document, path: Path) => {
    if (!stored) return false;
    documents ??= read(stored);
    const earlier = at(documents.get(objectKey(document.ref))?.object, ...path);
    return earlier !== undefined && hashOf(earlier) === hashOf(at(document.object, ...path));
  };
}

/**
 * Adds a document's unrendered template text to the problems. What was accepted before is only a warning: an error
 * would stop the whole stored catalog, or drop the rule of a management cluster as if it had been deleted.
 */
export function addUnrendered(
  problems: Problem[],
  document: Document,
  kind: DocumentKind,
  wasAccepted: WasAccepted,
): void {
  for (const { path, location, message, refused } of unrenderedIn(document, kind)) {
    const severity = refused && !wasAccepted(document, path) ? "error" : "warning";
    // That the text is no valid label or duration either would only hide the cause.
    const follows = (other: Problem): boolean =>
      severity === "error" && other.code === "InvalidField" && hashOf(other.location ?? null) === hashOf(location);
    for (const other of problems.filter(follows)) problems.splice(problems.indexOf(other), 1);
    problems.push({ severity, code: "NotRendered", message, location });
  }
}
