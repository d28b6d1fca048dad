// The overlays of one rule on one object. Whichever instance writes works out all of them afresh, from the object without
// any of them. So the newest wins a field, and when it goes the next one's value returns. Nothing here reads or writes.

import type { Owner } from "../../model/inventory.ts";
import type { JsonObject } from "../../model/json.ts";
import type { Keyring } from "../../model/keyring.ts";
import { claimsOf, claimTo } from "./claims.ts";
import { applyEdits, type Edit, editsFor, type FieldPath, isStill, overlap, revertEdits, valueAt } from "./edits.ts";
import { sameOwner, sameRule } from "./marks.ts";
import { type Layer, type Note, notesOn } from "./notes.ts";
import { holds, knownShapeOf } from "./shape.ts";

export type LayerNote = Note & { layer: Layer };

export interface Stack {
  /** The object without the rule's overlays, but with their marks. */
  base: JsonObject;
  /** The lowest first, with the fields ceded that someone has changed since the last write. */
  layers: LayerNote[];
  /** There are such fields. */
  hasCeded: boolean;
  /** The patches of other rules. */
  others: Note[];
  /** The layer of the instance that asks, if it has one. */
  own: Layer | undefined;
}

export function stackOn(live: JsonObject, owner: Owner, keyring: Keyring): Stack {
  const notes = notesOn(live, keyring);
  const isLayer = (note: Note): note is LayerNote => note.layer !== undefined && sameRule(note.owner, owner);
  const layers = inOrder(notes.filter(isLayer));
  const changed = fieldsInForce(layers, live).filter(({ path, set }) => !isStill(valueAt(live, path), set));
  const withCeded = (note: LayerNote): LayerNote => {
    const lost = fieldsOf(note.layer, live).filter((field) => changed.some((each) => overlap(each, field)));
    return { ...note, layer: { ...note.layer, ceded: [...note.layer.ceded, ...lost.map(({ path }) => path)] } };
  };
  const present = layers.map(withCeded);
  return {
    base: revertEdits(
      live,
      layers.flatMap(({ edits }) => edits),
    ),
    layers: present,
    own: present.find((note) => sameOwner(note.owner, owner))?.layer,
    hasCeded: changed.length > 0,
    others: notes.filter((note) => !isLayer(note)),
  };
}

export function inOrder(layers: LayerNote[]): LayerNote[] {
  return layers.toSorted((a, b) => a.layer.rank - b.layer.rank || (a.owner.instance < b.owner.instance ? -1 : 1));
}

/** `object` with one more layer over it. */
export function laidOver(object: JsonObject, layer: Layer): JsonObject {
  const edits = editsFor(object, layer.manifest, knownShapeOf(object));
  return applyEdits(
    object,
    edits.filter((edit) => !isCeded(layer, edit)),
  );
}

/** The object under these layers, and their notes. The top layer's note has all that there is to take back. */
export function stacked(base: JsonObject, layers: LayerNote[]): { object: JsonObject; notes: LayerNote[] } {
  const object = layers.reduce((below, { layer }) => laidOver(below, layer), base);
  const notes = layers.map((note) => ({
    ...note,
    edits: note === layers.at(-1) ? editsFor(base, object, knownShapeOf(base)) : [],
    claims: fieldsOf(note.layer, base).map(({ path, set }) => claimTo(path, set)),
  }));
  return { object, notes };
}

/** The layer with the values that `stored` has in its fields. */
export function respelled(layer: Layer, stored: JsonObject): Layer {
  const corrections = fieldsOf(layer, stored).flatMap(({ path, set }) => {
    const value = valueAt(stored, path);
    return value === undefined || holds(value, set) ? [] : [{ path, set: value }];
  });
  return { ...layer, manifest: applyEdits(layer.manifest, corrections) };
}

function isCeded({ ceded }: Layer, field: { path: FieldPath }): boolean {
  return ceded.some((path) => overlap({ path }, field));
}

/** The fields that a layer still sets, divided as finely as the server merges them in `live`. */
function fieldsOf(layer: Layer, live: JsonObject): Edit[] {
  return claimsOf(layer.manifest, live)
    .filter((field) => !isCeded(layer, field))
    .map(({ path }) => ({ path, set: valueAt(layer.manifest, path) ?? null }));
}

/** The fields that no higher layer sets too. */
function fieldsInForce(layers: LayerNote[], live: JsonObject): Edit[] {
  return layers.reduce<Edit[]>((below, { layer }) => {
    const own = fieldsOf(layer, live);
    return [...below.filter((field) => !own.some((each) => overlap(each, field))), ...own];
  }, []);
}
