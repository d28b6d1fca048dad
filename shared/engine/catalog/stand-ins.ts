// A document may stand for an object whose content its own rule fetches, as a StoredSecret stands for a Secret. That
// content is part of the catalog's source, so whatever reads the object hears of a change as it does of any edit.
import type { Document, Report } from "../../model/document.ts";
import { type JsonObject, objectAt } from "../../model/json.ts";
import { objectKey, refOf } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { DocumentKind } from "../../model/rule-kind.ts";
import type { CatalogSource } from "../store/records.ts";

export interface StandIn {
  /** The key of the rule whose standing instance has the content as its state. */
  rule: string;
  /** The object without its content. */
  outline: Document;
}

/** By the `objectKey` of the object that is stood for. */
export type StandIns = Map<string, StandIn>;

/** Takes out of `documents` what the management cluster has under the same names. */
export function findStandIns(kinds: DocumentKind[], documents: Map<string, Document>, report: Report): StandIns {
  const standIns: StandIns = new Map();
  for (const document of [...documents.values()]) {
    const { apiVersion, kind, name } = document.ref;
    const fields = kinds.find((each) => each.apiVersion === apiVersion && each.kind === kind)?.standsFor?.(document);
    if (!fields) continue;
    const namespace = document.ref.namespace || "default";
    const { labels, annotations } = objectAt(document.object, "metadata");
    const object = {
      ...fields,
      metadata: { name, namespace, ...(labels && { labels }), ...(annotations && { annotations }) },
    };
    const ref = refOf(object);
    const place = document.locate(["metadata", "name"]);
    const other = documents.get(objectKey(ref));
    if (other?.origin === "files") {
      const { file, line } = other.locate(["metadata", "name"]);
      const message = `it stands for ${objectKey(ref)}, which is already defined at ${file}:${line}; rename or remove one of them`;
      report.error("Duplicate", place, message);
    }
    documents.delete(objectKey(ref));
    const outline: Document = {
      ...document,
      ref,
      object,
      locate: (path) => (path[0] === "metadata" ? document.locate(path) : place),
      locateKey: (path) => (path[0] === "metadata" ? document.locateKey(path) : place),
    };
    standIns.set(objectKey(ref), { rule: `${kind}/${namespace}/${name}`, outline });
  }
  return standIns;
}

/** The objects whose content has been fetched, by `objectKey`. */
export function filledIn(standIns: StandIns, { fetched = {} }: CatalogSource): [key: string, document: Document][] {
  return [...standIns].flatMap(([key, { outline }]) => {
    const content: JsonObject | undefined = fetched[key];
    return content ? [[key, { ...outline, object: { ...content, ...outline.object } }]] : [];
  });
}

/** The source without the content of what is no longer stood for. */
export function withoutStrayContent(standIns: StandIns, { fetched = {}, ...source }: CatalogSource): CatalogSource {
  const kept = Object.entries(fetched).filter(([key]) => standIns.has(key));
  return kept.length > 0 ? { ...source, fetched: Object.fromEntries(kept) } : source;
}

export const NOT_READ_YET = "NotReadYet";

/** Why an object that is stood for is not in the catalog. */
export function notFetched({ rule, outline }: StandIn): Reason {
  return { code: NOT_READ_YET, message: `waiting for ${rule} to read ${objectKey(outline.ref)} from its store` };
}
