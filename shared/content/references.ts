// Reading and running the ConfigMaps and Secrets that a rule refers to.

import type { Document } from "../model/document.ts";
import { Halt } from "../model/halt.ts";
import { type JsonObject, objectAt, textAt } from "../model/json.ts";
import { type ObjectRef, objectKey, refOf } from "../model/objects.ts";
import type { Location, Position } from "../model/problem.ts";
import type { Reader } from "../model/reader.ts";
import { SCRIPTS } from "../model/services.ts";
import { runAt } from "../schema/source.ts";
import type { Remember } from "../template/index.ts";
import { faultOf } from "./templates.ts";

export type Locate = (inner?: Position) => Location;

export interface Generated {
  origin: string;
  /** What the generator was to give. With secret data in it, `object` is a Secret whatever this says. */
  kind: string;
  location: Location;
  /** Absent while an optional template is missing. */
  object?: JsonObject;
}

/** Runs one template. Each has its own remembered values, under `name`. */
export function runTemplate<Result>(
  read: Reader,
  name: string,
  locate: Locate,
  run: (options: { remember: Remember }) => Result,
): Result {
  const remember: Remember = (key, make, secret) => read.memo.remember(`${name} ${key}`, make, secret);
  return read.use(SCRIPTS).timed(() =>
    runAt(
      locate,
      () => read.secrecy.sawSecret,
      () => run({ remember }),
    ),
  );
}

/** The first stage may have added lines, so this is the place in its output, counted from the template's start. */
export function locateFrom(start: Location): Locate {
  return (inner = { line: 1, column: 1 }) => ({
    ...start,
    line: start.line + inner.line - 1,
    column: start.column + inner.column - 1,
  });
}

export function templateRef(entry: JsonObject): ObjectRef {
  return {
    apiVersion: "v1",
    kind: textAt(entry, "kind"),
    namespace: textAt(entry, "namespace"),
    name: textAt(entry, "name"),
  };
}

export function isDeliverable({ kind, remoteURL }: { kind?: unknown; remoteURL?: unknown }): boolean {
  return !remoteURL && (kind === "ConfigMap" || kind === "Secret");
}

export function waitFor(entry: JsonObject): Halt {
  return new Halt("Wait", {
    code: "MissingTemplate",
    message: `waiting for ${objectKey(templateRef(entry))} to exist`,
  });
}

/** An instance's own output, which it need not wait for. A configMapGenerator's is found although it is a Secret. */
export function ownOutput(generated: Generated[], ref: ObjectRef): Document | undefined {
  for (const { object, kind, location } of generated) {
    if (!object || objectKey({ ...refOf(object), kind }) !== objectKey(ref)) continue;
    return { ref: refOf(object), object, origin: "cluster", locate: () => location, locateKey: () => location };
  }
  return undefined;
}

/** Reads what an entry names. Only an optional one may be missing. */
export async function readTemplate(
  entry: JsonObject,
  read: Reader,
  generated: Generated[] = [],
): Promise<Document | undefined> {
  const ref = templateRef(entry);
  const document = ownOutput(generated, ref) ?? (await read.get(ref));
  if (!document && entry.optional) return undefined;
  if (!document) throw waitFor(entry);
  const fault = faultOf(document);
  if (fault) throw new Halt("Fail", { code: "InvalidField", message: fault, location: document.locate(["type"]) });
  return document;
}

/** What an object that is made from a template takes over. */
export function inheritedAnnotations({ object }: Document): JsonObject {
  // This annotation repeats the whole template, which may be a Secret.
  const { "kubectl.kubernetes.io/last-applied-configuration": _applied, ...annotations } = objectAt(
    object,
    "metadata",
    "annotations",
  );
  return annotations;
}
