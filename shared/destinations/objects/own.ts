import { OTHER_CONTENT } from "../../model/destination.ts";
import { FOUND, type Owned, type Owner } from "../../model/inventory.ts";
import { at, canonicalJson, isObject, type JsonObject, objectAt } from "../../model/json.ts";
import { uidOf } from "../../model/kubernetes.ts";
import { DEFAULT_TIER, outranks } from "../../model/manifest.ts";
import { IMPLICIT_ANNOTATION, KEPT_ANNOTATION, OWNER_ANNOTATION } from "../../model/marks.ts";
import { annotationsOf, labelsOf, type ObjectRef } from "../../model/objects.ts";
import { isRefusal, Refusal } from "../../model/refusal.ts";
import { type Attempt, amend, askToLookAgain, type Delivered, ensureCurrent, entryFor } from "./attempt.ts";
import { create } from "./create.ts";
import {
  annotation,
  installationOf,
  marked,
  type Ownership,
  ownershipOf,
  ownershipText,
  sameOwner,
  sameRule,
  wholeOwnersOf,
} from "./marks.ts";
import { notesOn } from "./notes.ts";
import { contestWithOwner } from "./overlap.ts";
import { projection } from "./shape.ts";
import { withLiveValues, withoutFields } from "./unguarded.ts";
import { isDefinition, isJob, isNamespace, type Wanted } from "./wanted.ts";

const UNWATCHED = "projectsveltos.io/driftDetectionIgnore";

/** The ownership of `live` if this owner has a part in it. Where the annotation was stripped, the `uid` proves that. */
export function ourOwnership(owner: Owner, live: JsonObject, entry: Owned | undefined): Ownership | undefined {
  const ownership = ownershipOf(live);
  if (ownership) return sameRule(ownership, owner) && ownership.wishes.has(owner.instance) ? ownership : undefined;
  return entry?.uid === uidOf(live) ? soleOwnership(owner, entry.applied ?? "") : undefined;
}

/** The ownership under which this instance may manage the whole of `live`, or why it may not. */
export function claim(owner: Owner, wanted: Wanted, live: JsonObject, entry: Owned | undefined): Ownership | string {
  const ours = ourOwnership(owner, live, entry);
  if (ours) return ours;
  const theirs = ownershipOf(live);
  if (theirs) {
    if (theirs.installation !== owner.installation) {
      return `it belongs to ${theirs.rule} of the installation "${theirs.installation}"`;
    }
    if (theirs.rule !== owner.rule) {
      const tier = (theirs.tier ?? wanted.tier) === undefined ? "" : `, whose tier is ${theirs.tier ?? DEFAULT_TIER}`;
      return outranks(wanted, theirs.tier) ? soleOwnership(owner, "") : `it belongs to ${theirs.rule}${tier}`;
    }
    return theirs.content === wanted.hash ? theirs : OTHER_CONTENT;
  }
  if (annotation(live, OWNER_ANNOTATION)) return `its annotation ${OWNER_ANNOTATION} cannot be read`;
  const implicit = isNamespace(wanted.ref) && annotation(live, IMPLICIT_ANNOTATION) === owner.installation;
  const labelled =
    wanted.adoptLabelled !== undefined &&
    Object.entries(wanted.adoptLabelled).every(([key, value]) => (labelsOf(live)[key] ?? null) === value);
  if (implicit || labelled || wanted.existing === "Adopt" || wanted.predecessor?.made(live))
    return soleOwnership(owner, "");
  const profile = annotation(live, "projectsveltos.io/owner-name");
  if (profile) return `Sveltos deployed it for the profile ${profile}; "fairlead adopt" takes it over`;
  if (wanted.adoptLabelled) return "it exists, and was not generated for this identity; remove it, or use another name";
  return "it exists and is not ours; remove it, or annotate the rule with fairlead.dev/existing: Patch or Adopt";
}

export async function createOwned(attempt: Attempt, wanted: Wanted): Promise<Delivered> {
  const object = withOwnership(wanted.object, { ...soleOwnership(attempt.work.owner, wanted.hash), tier: wanted.tier });
  return { action: "created", entry: ownedEntry(attempt, wanted, await create(attempt, wanted, object)) };
}

/** Brings an object that this instance owns, shares or may take in line with its manifest. */
export async function updateOwned(
  attempt: Attempt,
  wanted: Wanted,
  live: JsonObject,
  before: Ownership,
): Promise<Delivered> {
  const { work } = attempt;
  const known = attempt.inventory.get(wanted.key);
  const wishes = new Map(before.wishes).set(work.owner.instance, wanted.hash);
  const changed = before.content !== wanted.hash;
  // After a key was lost, the same content has another hash. Those who share it would otherwise seem to disagree.
  const reclaimed = (!known || known.origin === FOUND) && before.wishes.get(work.owner.instance) === before.content;
  if (changed && reclaimed && projection(live, wanted.object) === canonicalJson(wanted.object)) {
    for (const [instance, hash] of wishes) if (hash === before.content) wishes.set(instance, wanted.hash);
  }

  const dissenters = changed ? [...wishes.values()].filter((hash) => hash !== wanted.hash).length : 0;
  if (dissenters > 0) {
    if (before.wishes.get(work.owner.instance) !== wanted.hash) {
      await amend(attempt, withOwnership(live, { ...before, wishes }), live);
    }
    const others = `${dissenters} of the instances that share it`;
    throw new Refusal("Conflict", `${others} still want other content; it changes once they all agree`);
  }

  const ownership = { ...before, content: wanted.hash, wishes, tier: wanted.tier };
  const object = withOwnership(withLiveValues(wanted.object, wanted.unguarded, live), ownership);
  const entry = ownedEntry(attempt, wanted, live);
  const intact =
    entry.observed === known?.observed ||
    projection(live, wanted.guarded) === canonicalJson(wanted.guarded) ||
    (!changed && UNWATCHED in annotationsOf(wanted.object));
  const marksIntact =
    annotation(live, OWNER_ANNOTATION) === annotation(object, OWNER_ANNOTATION) &&
    installationOf(live) === work.owner.installation;
  if (intact && marksIntact && straysIn(live, wanted).length === 0) {
    if (!known?.leaving) return { action: "unchanged", entry };
    return { action: "unchanged", entry: ownedEntry(attempt, wanted, await fence(attempt, live, known.leaving)) };
  }

  // The owner and a patch would repair each other for ever. The patch was made to override, so it stands until it ends.
  const patches = notesOn(live, attempt.keyring).filter(({ owner, claims }) => claims && !sameOwner(owner, work.owner));
  const conflict = patches.length > 0 && contestWithOwner(patches, wanted.guarded, live);
  if (conflict) throw conflict;

  // A hash made under a lost key differs too, and that alone must not run a Job again.
  const newRun = isJob(wanted.ref) && changed && before.content !== "" && (known?.applied !== undefined || !intact);
  const displaced = wholeOwnersOf(objectAt(live, "metadata")).filter((other) => !sameRule(other, work.owner));
  await askToLookAgain(attempt, [...displaced, ...patches.map(({ owner }) => owner)]);
  if (!newRun) await ensureCurrent(attempt);
  const stored = newRun
    ? await replace(attempt, object, live)
    : await update(attempt, wanted, object, live).catch((error: unknown) => {
        if (!isRefusal(error, "Immutable")) throw error;
        if (holdsData(wanted.ref))
          throw new Refusal(error.code, `${error.message}; fairlead never recreates this kind`);
        if (wanted.recreate) return replace(attempt, object, live);
        throw new Refusal(error.code, `${error.message}, or set "force: true" on its reference to have it recreated`);
      });
  return { action: "configured", entry: ownedEntry(attempt, wanted, stored) };
}

/**
 * Gives an object another `resourceVersion`. Otherwise: (1) a worker reads the object in order to delete it, and is
 * paused; (2) a new event wants the object unchanged, so its attempt writes nothing; (3) the first worker wakes, the
 * precondition of its deletion passes, and a Namespace takes all its contents along.
 * Test: "a paused worker's late delete spares an object that is wanted again just as it is".
 *
 * One deletion is fenced once. Otherwise: (1) an attempt fences the object; (2) the drift watch reports that write before
 * the attempt has stored its result; (3) the attempt that follows overtakes the first, and fences again; and so on.
 * Test: "an attempt that overtakes the one which fenced a deletion writes nothing".
 */
async function fence(attempt: Attempt, live: JsonObject, deletion: string): Promise<JsonObject> {
  if (annotation(live, KEPT_ANNOTATION) === deletion) return live;
  return amend(attempt, marked(live, attempt.work.owner.installation, KEPT_ANNOTATION, deletion), live);
}

async function update(attempt: Attempt, wanted: Wanted, object: JsonObject, live: JsonObject): Promise<JsonObject> {
  const applied = await attempt.backend.apply(object, live, attempt.write);
  const strays = attempt.write.dryRun ? [] : straysIn(applied, wanted);
  return strays.length > 0 ? amend(attempt, withoutFields(applied, strays), applied) : applied;
}

/** The keys that others have added where the manifest is exact. An apply leaves them. */
export function straysIn(live: JsonObject, { exact, object, unguarded = [] }: Wanted): string[][] {
  if (!exact) return [];
  const isLeftAlone = (key: string): boolean => unguarded.some(([map, name]) => map === exact && name === key);
  return Object.keys(objectAt(live, exact))
    .filter((key) => !Object.hasOwn(objectAt(object, exact), key) && !isLeftAlone(key))
    .map((key) => [exact, key]);
}

/** Deletes an object only once its replacement is known to be valid. */
async function replace(attempt: Attempt, object: JsonObject, live: JsonObject): Promise<JsonObject> {
  const { backend, write } = attempt;
  await backend.validate?.(withoutPortsOf(live, object), write);
  await ensureCurrent(attempt);
  await backend.delete(live, write);
  return write.dryRun ? live : backend.apply(object, undefined, write);
}

/** Deleting one of these takes more with it than a manifest can bring back. */
function holdsData(ref: ObjectRef): boolean {
  return isNamespace(ref) || isDefinition(ref) || (ref.apiVersion === "v1" && ref.kind.startsWith("PersistentVolume"));
}

/** A Service's replacement would seem invalid for asking for node ports that the Service itself still holds. */
function withoutPortsOf(live: JsonObject, object: JsonObject): JsonObject {
  const portsOf = (service: JsonObject): JsonObject[] => [at(service, "spec", "ports")].flat().filter(isObject);
  if (object.kind !== "Service" || portsOf(object).length === 0) return object;
  const inUse = new Set(portsOf(live).map(({ nodePort }) => nodePort));
  const ports = portsOf(object).map(({ nodePort, ...port }) =>
    nodePort && !inUse.has(nodePort) ? { ...port, nodePort } : port,
  );
  return { ...object, spec: { ...objectAt(object, "spec"), ports } };
}

export function withOwnership(object: JsonObject, ownership: Ownership): JsonObject {
  return marked(object, ownership.installation, OWNER_ANNOTATION, ownershipText(ownership));
}

export function soleOwnership({ installation, rule, instance }: Owner, content: string): Ownership {
  return { installation, rule, content, wishes: new Map([[instance, content]]) };
}

function ownedEntry(attempt: Attempt, wanted: Wanted, live: JsonObject): Owned {
  return { ...entryFor(attempt, wanted, live), uid: uidOf(live) };
}
