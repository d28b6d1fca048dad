import { type JsonObject, objectAt, type Path } from "./json.ts";
import { isSecret, type ObjectRef } from "./objects.ts";
import type { Location, Position } from "./problem.ts";

export interface SourceFile {
  /** Absolute, or from the root of the repository that it is in. */
  path: string;
  text: string;
}

/** Git and the management cluster are trusted less than the operator's own files. */
export type Origin = "files" | "git" | "cluster";

/** One object of the catalog, which knows where it was written. */
export interface Document {
  ref: ObjectRef;
  object: JsonObject;
  origin: Origin;
  /** The place of a value or, given `inner`, of a position within that string. */
  locate(path: Path, inner?: Position): Location;
  locateKey(path: Path): Location;
}

/** Takes the problems of one document. */
export interface Report {
  error(code: string, location: Location, message: string): void;
  warn(code: string, location: Location, message: string): void;
}

export interface Entry {
  key: string;
  text: string;
  /** The place of a position within `text`. */
  locate(inner?: Position): Location;
}

/** The values of a ConfigMap or Secret as text, by key. */
export function entriesOf(document: Document): Entry[] {
  const entries = new Map<string, Entry>();
  const secret = isSecret(document.ref);
  for (const field of secret ? ["data", "stringData"] : ["data"]) {
    const encoded = secret && field === "data";
    for (const [key, value] of Object.entries(objectAt(document.object, field))) {
      const written = String(value ?? "");
      const text = encoded ? Buffer.from(written, "base64").toString() : written;
      entries.set(key, { key, text, locate: (inner) => document.locate([field, key], encoded ? undefined : inner) });
    }
  }
  return [...entries.values()].sort((a, b) => (a.key < b.key ? -1 : 1));
}

/** The value of one key of a ConfigMap or a Secret, without the line end that people paste with it. */
export function trimmedEntry(document: Document | undefined, key: string): string | undefined {
  return (document && entriesOf(document))?.find((each) => each.key === key)?.text.trim();
}
