import type { Owner } from "../../model/inventory.ts";
import { type Json, type JsonObject, parseJson, stringifyJson } from "../../model/json.ts";
import type { Keyring } from "../../model/keyring.ts";
import type { Claim } from "./claims.ts";
import type { Edit, FieldPath } from "./edits.ts";
import { installationOf, marked, patchersOf, patcherText, patchKey } from "./marks.ts";

/** A patch annotation, opened. */
export interface Note {
  owner: Owner;
  /**
   * The edits that this patch must take back. A field that several patches want is among the edits of only one patch.
   */
  edits: Edit[];
  /**
   * Every field that the patch wants. A copy of the triggering resource has none, since most of its fields are not meant,
   * and neither has an annotation from a version of fairlead that noted only edits.
   */
  claims: Claim[] | undefined;
  /** Only an overlay has one. */
  layer?: Layer | undefined;
}

/** One instance's overlay, in full, so that any instance of its rule can bring its values back. */
export type Layer = {
  rank: number;
  /** The partial manifest, with its values as the server spells them, and a hash of it as it was rendered. */
  manifest: JsonObject;
  rendered: string;
  /** The fields that someone else has changed since. */
  ceded: FieldPath[];
};

/** A note that was sealed under an unknown key reads as empty. */
export function notesOn(live: JsonObject, keyring: Keyring): Note[] {
  function open<Item>(sealed: string): Item[] {
    try {
      return parseJson(keyring.openNote(Buffer.from(sealed, "base64")).toString()) as Item[];
    } catch {
      return [];
    }
  }
  return patchersOf(live).map(({ undo, claims, layer, ...owner }) => ({
    owner,
    edits: open<Edit>(undo),
    claims: claims === undefined ? undefined : open<Claim>(claims),
    ...(layer !== undefined && { layer: open<Layer>(layer)[0] }),
  }));
}

/** A copy that carries these notes, in place of their owners' earlier ones. */
export function withNotes(object: JsonObject, notes: Note[], keyring: Keyring): JsonObject {
  const seal = (items: Json[]): string => keyring.seal(Buffer.from(stringifyJson(items))).toString("base64");
  return notes.reduce((next, { owner, edits, claims, layer }) => {
    const sealed = { undo: seal(edits), claims: claims && seal(claims), layer: layer && seal([layer]) };
    const text = patcherText({ ...owner, ...sealed });
    return marked(next, installationOf(next) || owner.installation, patchKey(owner), text);
  }, object);
}
