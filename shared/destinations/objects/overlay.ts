// Writes an instance's overlay to an object that is not ours, and takes it off again. Unlike the patches of `patch.ts`, the
// overlays of one rule may disagree, and a field that someone else changes is not repaired.

import { Halt } from "../../model/halt.ts";
import type { Owned } from "../../model/inventory.ts";
import { canonicalJson, type JsonObject, objectAt } from "../../model/json.ts";
import { uidOf, versionOf, withoutMetadata } from "../../model/kubernetes.ts";
import type { Overlay } from "../../model/manifest.ts";
import { OWNER_ANNOTATION } from "../../model/marks.ts";
import { isTerminating, withEncodedData } from "../../model/objects.ts";
import { describeReason } from "../../model/problem.ts";
import { Refusal } from "../../model/refusal.ts";
import { type Attempt, amend, askToLookAgain, type Delivered, untilFresh } from "./attempt.ts";
import { claimsOf } from "./claims.ts";
import { editsFor, type FieldPath } from "./edits.ts";
import { installationOf, patchKey, patchManagerOf, sameOwner, unmarked, wholeOwnersOf } from "./marks.ts";
import { type Layer, withNotes } from "./notes.ts";
import { contest, disturbed, handOver, losesAny } from "./overlap.ts";
import { ourOwnership, withOwnership } from "./own.ts";
import { withoutRule } from "./patch.ts";
import { knownShapeOf } from "./shape.ts";
import { inOrder, type LayerNote, laidOver, respelled, type Stack, stacked, stackOn } from "./stack.ts";
import { inNamespace, type Wanted } from "./wanted.ts";

/** Keeps the attempt's inventory true whether or not it succeeds. The line has no `uid`, since the object is not ours. */
export async function deliverOverlay(attempt: Attempt, wanted: Wanted, overlay: Overlay): Promise<Delivered["action"]> {
  const { inventory, work } = attempt;
  const { key, ref, origin, hash } = wanted;
  const known = inventory.get(key);
  if (known?.applied === hash && !work.verify) {
    inventory.set(key, { ...known, origin });
    return "unchanged";
  }
  const line: Owned = { ...ref, origin, began: known?.began };
  inventory.set(key, line);
  return untilFresh(attempt, key, () => layOver(attempt, wanted, overlay, line));
}

/** Updates `line` whenever more is known. */
async function layOver(attempt: Attempt, wanted: Wanted, overlay: Overlay, line: Owned): Promise<Delivered["action"]> {
  const { backend, keyring, work, write } = attempt;
  const live = await backend.get(wanted.ref, write.signal, write.as);
  if (!live || isTerminating(live)) throw new Refusal("Absent", "it does not exist, and is patched once it does");
  if (live.apiVersion !== wanted.ref.apiVersion)
    throw new Refusal("UnknownKind", `it can only be patched as ${String(live.apiVersion)}`);

  // An edit has turned the step that made the object into a patch, so the object is no longer this instance's to delete.
  const ownership = ourOwnership(work.owner, live, undefined);
  if (ownership && !write.dryRun) {
    ownership.wishes.delete(work.owner.instance);
    await amend(
      attempt,
      ownership.wishes.size > 0 ? withOwnership(live, ownership) : unmarked(live, OWNER_ANNOTATION),
      live,
    );
    return layOver(attempt, wanted, overlay, line);
  }

  const stack = stackOn(live, work.owner, keyring);
  if (overlay.fields && uidOf(line.began) !== uidOf(live)) line.began = asBegun(attempt, live);
  const manifest = partialManifest(wanted, overlay, line.began);
  const rendered = keyring.fingerprint(canonicalJson(manifest));
  const earlier = stack.own;
  const isSame = earlier?.rendered === rendered;
  const { rank } = overlay;
  const asked = isSame ? { ...earlier, rank } : { rank, manifest, rendered, ceded: earlier?.ceded ?? [] };
  const edits = editsFor(live, laidOver(live, asked), knownShapeOf(live));
  const conflict = isSame ? undefined : contest(stack.others, edits, claimsOf(manifest, live));
  if (conflict) throw conflict;
  const layer = isSame ? asked : await asServerSpells(attempt, live, asked);
  const layers = inOrder([...withoutOwn(attempt, stack), { owner: work.owner, edits: [], claims: [], layer }]);

  // A new rank alone is worth no write, unless it changes which layer lies over which.
  const keepsPlace = layers.every(({ owner }, index) => owner.instance === stack.layers[index]?.owner.instance);
  const isIntact = isSame && keepsPlace && !stack.hasCeded && installationOf(live) !== "";
  const stored = isIntact ? live : await restack(attempt, live, stack, layers);
  const ceded = layer.ceded.length > 0 ? layer.ceded.map(describeField) : undefined;
  Object.assign(line, { applied: wanted.hash, resourceVersion: versionOf(stored), ceded });
  return isSame && keepsPlace ? "unchanged" : "configured";
}

/** Takes this instance's overlay off an object, and says whether the object had one. With `leave`, its values stay. */
export async function withdrawOverlay(attempt: Attempt, live: JsonObject, leave: boolean): Promise<boolean> {
  const stack = stackOn(live, attempt.work.owner, attempt.keyring);
  if (!stack.own) return false;
  const base = leave ? laidOver(stack.base, stack.own) : stack.base;
  await restack(attempt, live, { ...stack, base }, withoutOwn(attempt, stack));
  return true;
}

function withoutOwn({ work }: Attempt, { layers }: Stack): LayerNote[] {
  return layers.filter(({ owner }) => !sameOwner(owner, work.owner));
}

/** What `live` is to a patch. */
function asBegun({ keyring, work }: Attempt, live: JsonObject): JsonObject {
  return withoutMetadata(withoutRule(live, work.owner, keyring).object, "managedFields");
}

function partialManifest({ object }: Wanted, { fields }: Overlay, began: JsonObject | undefined): JsonObject {
  try {
    const { status: _status, ...manifest } = fields && began ? withEncodedData(fields.of(began)) : object;
    // The object is found by now, and a kind without namespaces must not be given one.
    return inNamespace(manifest, "");
  } catch (error) {
    if (!(error instanceof Halt)) throw error;
    throw new Refusal(error.action === "Wait" ? "Unavailable" : "Invalid", describeReason(error.reason));
  }
}

/** One request changes the fields and every note, so no crash leaves a field that nobody would take back. */
async function restack(attempt: Attempt, live: JsonObject, stack: Stack, layers: LayerNote[]): Promise<JsonObject> {
  const { keyring, work } = attempt;
  const { others } = stack;
  const { object, notes } = stacked(stack.base, layers);
  // A field that another rule's patch wants too passes to that patch.
  const giver = { owner: work.owner, edits: stack.layers.flatMap(({ edits }) => edits), claims: [] };
  const handed = handOver(live, { object, notes: others }, giver, []);
  const heirs = handed.notes.filter((note, index) => note.edits.length !== others[index]?.edits.length);
  const owners = losesAny(live, live, handed.object) ? wholeOwnersOf(objectAt(live, "metadata")) : [];
  await askToLookAgain(attempt, [...owners, ...disturbed(others, live, handed.object)]);

  const noted = withNotes(handed.object, [...heirs, ...notes], keyring);
  const stays = layers.some(({ owner }) => sameOwner(owner, work.owner));
  return amend(attempt, stays ? noted : unmarked(noted, patchKey(work.owner)), live, patchManagerOf(work.owner));
}

/**
 * The layer with its values as the server would store them, which a dry run tells. Otherwise: (1) a worker sets a quantity
 * to 0.5, and notes that; (2) the server stores 500m; (3) the next look takes that for someone else's change, and the field
 * is never given back. Test: "a patch is given back whole, although the server respells a value, leaves one out, and merges a list".
 */
async function asServerSpells({ backend, write, work }: Attempt, live: JsonObject, layer: Layer): Promise<Layer> {
  const patched = laidOver(live, layer);
  if (canonicalJson(patched) === canonicalJson(live)) return layer;
  const options = { ...write, manager: patchManagerOf(work.owner), dryRun: true };
  return respelled(layer, await backend.amend(patched, live, options));
}

function describeField(path: FieldPath): string {
  return path
    .map((step) => (typeof step === "string" ? `.${step}` : `[${canonicalJson(step.item)}]`))
    .join("")
    .slice(1);
}
