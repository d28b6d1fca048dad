import { at, canonicalJson, isObject, type Json, type JsonObject } from "../../model/json.ts";
import { fieldShape, holds, type ItemKey, indexOfItem, itemKeys, itemShape, keyOf, type Shape } from "./shape.ts";

export type FieldPath = (string | ItemKey)[];

/** One field that a patch sets. Without `was`, the patch added it. */
export type Edit = { path: FieldPath; set: Json; was?: Json };

/** What must be set in `object` for it to hold `manifest`. A map comes before its fields. */
export function editsFor(
  object: Json | undefined,
  manifest: Json,
  shape: Shape | undefined,
  path: FieldPath = [],
): Edit[] {
  if (holds(object, manifest)) return [];
  if (isObject(manifest) && isObject(object ?? {})) {
    const fields = Object.entries(manifest).flatMap(([name, value]) =>
      editsFor(at(object, name), value, shape && fieldShape(shape, name), [...path, name]),
    );
    return isObject(object) ? fields : [{ path, set: {} }, ...fields];
  }
  if (Array.isArray(manifest) && Array.isArray(object)) {
    const keys = itemKeys(shape, [object, manifest]);
    if (keys) {
      return manifest.flatMap((item) => {
        const key = keyOf(item, keys);
        const found = object[indexOfItem(object, key)];
        if (found === undefined) return [{ path: [...path, key], set: item }];
        return editsFor(found, item, shape && itemShape(shape), [...path, key]);
      });
    }
  }
  return [object === undefined ? { path, set: manifest } : { path, set: manifest, was: object }];
}

export function applyEdits(object: JsonObject, edits: Edit[]): JsonObject {
  const next = structuredClone(object);
  for (const edit of edits) {
    for (const { path, set } of roomFor(edit)) if (valueAt(next, path) === undefined) put(next, path, set);
    const now = valueAt(next, edit.path);
    if (isRoom(edit) ? now === undefined || now === null : !holds(now, edit.set)) put(next, edit.path, edit.set);
  }
  return next;
}

/** Takes edits back. A field that someone has changed since is theirs and stays, unless `regardless` names it. */
export function revertEdits(object: JsonObject, edits: Edit[], regardless: Edit[] = []): JsonObject {
  const next = structuredClone(object);
  const forced = new Set(regardless.map(placeOf));
  for (const edit of edits.toReversed()) {
    const { path, set, was } = edit;
    const now = valueAt(next, path);
    if (isRoom(edit)) {
      if (isEmpty(now)) put(next, path, undefined);
    } else if (isStill(now, set) || forced.has(placeOf(edit))) {
      put(next, path, was);
    } else if (was === undefined && Array.isArray(set) && Array.isArray(now)) {
      // Others have added to a list that the patch began.
      const theirs = now.filter((item) => !set.some((ours) => holds(item, ours)));
      put(next, path, theirs);
    }
  }
  return next;
}

/** Whether a field still has the value that it was given. The server leaves many a false, zero or empty text out. */
export function isStill(now: Json | undefined, set: Json): boolean {
  return holds(now, set) || (now === undefined && (set === false || set === 0 || set === ""));
}

type Field = { path: FieldPath };

/** Whether `inner` is the field `outer`, or one within it. */
export function isWithin(inner: Field, outer: Field): boolean {
  return outer.path.every((step, index) => {
    const other = inner.path[index];
    return typeof step === "string" ? step === other : canonicalJson(step) === canonicalJson(other);
  });
}

export function overlap(a: Field, b: Field): boolean {
  return isWithin(a, b) || isWithin(b, a);
}

/** `outer` as it would be, had it set what `inner` sets within it. */
export function withInnerEdit(outer: Edit, inner: Edit): Edit {
  const holder = { set: structuredClone(outer.set) };
  put(holder, ["set", ...inner.path.slice(outer.path.length)], inner.set);
  return { ...outer, ...holder };
}

/** The edits that make the maps, lists and items above a field, where they are missing. */
function roomFor({ path }: Edit): Edit[] {
  return path.slice(0, -1).map((step, index) => {
    const empty = typeof path[index + 1] === "string" ? {} : [];
    return { path: path.slice(0, index + 1), set: typeof step === "string" ? empty : step.item };
  });
}

export function valueAt(object: Json | undefined, path: FieldPath): Json | undefined {
  return path.reduce<Json | undefined>((value, step) => {
    if (typeof step === "string") return at(value, step);
    return Array.isArray(value) ? value[indexOfItem(value, step)] : undefined;
  }, object);
}

function placeOf({ path }: Edit): string {
  return canonicalJson(path);
}

/** An edit that only makes a map or a list for further fields. */
export function isRoom({ set, was }: Edit): boolean {
  return was === undefined && isEmpty(set);
}

function isEmpty(value: Json | undefined): boolean {
  return (isObject(value) || Array.isArray(value)) && Object.keys(value).length === 0;
}

function put(object: JsonObject, path: FieldPath, value: Json | undefined): void {
  const parent = valueAt(object, path.slice(0, -1));
  const last = path.at(-1);
  const copy = structuredClone(value);
  if (typeof last === "string" && isObject(parent)) {
    if (copy === undefined) delete parent[last];
    // An assignment would take the field name `__proto__` for the prototype.
    else Object.defineProperty(parent, last, { value: copy, enumerable: true, writable: true, configurable: true });
  } else if (typeof last === "object" && Array.isArray(parent)) {
    const index = indexOfItem(parent, last);
    parent.splice(index < 0 ? parent.length : index, 1, ...(copy === undefined ? [] : [copy]));
  }
}
