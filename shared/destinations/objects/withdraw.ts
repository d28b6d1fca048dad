import type { Owned } from "../../model/inventory.ts";
import { at, type JsonObject } from "../../model/json.ts";
import { uidOf } from "../../model/kubernetes.ts";
import { IMPLICIT_ANNOTATION, isPruneDisabled, OWNER_ANNOTATION } from "../../model/marks.ts";
import { isTerminating, type ObjectRef, refOf } from "../../model/objects.ts";
import { isRefusal, Refusal } from "../../model/refusal.ts";
import { isRelease } from "../../model/release.ts";
import { type Attempt, amend, askToLookAgain, ensureCurrent, untilFresh } from "./attempt.ts";
import { annotation, patchersOf, patchKey, RELEASE_NAME, RELEASE_NAMESPACE, sameRule, unmarked } from "./marks.ts";
import { withdrawOverlay } from "./overlay.ts";
import { ourOwnership, withOwnership } from "./own.ts";
import { unpatch, withPatchesOf } from "./patch.ts";
import { defines, inNamespace, isNamespace, isProfile } from "./wanted.ts";

/**
 * `forgotten`: the object is gone or was never ours. `kept`: the object contains something that stays, so its turn has
 * not come. `released`: the object stays, without this instance's marks.
 */
export type Withdrawn = "deleted" | "released" | "forgotten" | "kept";

/** Ends this instance's part in one object. `staying` is what the instance goes on holding. */
export function withdraw(attempt: Attempt, key: string, entry: Owned, staying: ObjectRef[]): Promise<Withdrawn> {
  const { backend, work, write } = attempt;
  const leave = (work.effect === null && work.leave) || (work.orphanedOrigins?.includes(entry.origin) ?? false);
  return untilFresh(attempt, key, async () => {
    if (isRelease(entry)) return (await attempt.releases()).withdraw(attempt, entry, leave);
    if (isNamespace(entry) && staying.some(({ namespace }) => namespace === entry.name)) return "kept";
    const live = await backend.get(entry, write.signal).catch((error: unknown) => {
      if (!isRefusal(error, "Unreadable")) throw error;
      return undefined;
    });
    if (!live || attempt.wantedUids.has(uidOf(live))) return "forgotten";
    if (staying.some((ref) => defines(live, ref))) return "kept";

    const ownership = ourOwnership(work.owner, live, entry);
    if (!ownership) {
      const wasPatched = (await withdrawOverlay(attempt, live, leave)) || (await unpatch(attempt, live, leave));
      return wasPatched ? "released" : "forgotten";
    }
    if (isTerminating(live)) return deleted(live);

    ownership.wishes.delete(work.owner.instance);
    if (ownership.wishes.size > 0) {
      await amend(attempt, withOwnership(live, ownership), live);
      return "released";
    }
    const disowned = unmarked(live, OWNER_ANNOTATION, patchKey(work.owner));
    const implicit = isNamespace(entry) && annotation(live, IMPLICIT_ANNOTATION) !== "";
    if (leave || implicit || isPruneDisabled(live) || staying.some((ref) => isPartOf(live, ref))) {
      await amend(attempt, disowned, live);
      return "released";
    }
    // Under `Patch` the first instance creates the object and the next ones patch it. Their fields outlast the first.
    if (patchersOf(disowned).some((patcher) => sameRule(patcher, work.owner))) {
      await leaveToPatchers(attempt, live, disowned);
      return "released";
    }
    await askToLookAgain(
      attempt,
      patchersOf(disowned).filter(({ claims }) => claims),
    );
    await ensureCurrent(attempt);
    await backend.delete(live, write);
    return write.dryRun ? "deleted" : deleted(live);
  });
}

/** With `takeOwnership`, an object moves from a manifest into a chart and still has our marks. */
function isPartOf(live: JsonObject, release: ObjectRef): boolean {
  return (
    isRelease(release) &&
    annotation(live, RELEASE_NAME) === release.name &&
    annotation(live, RELEASE_NAMESPACE) === release.namespace
  );
}

/** Sveltos holds a profile with a finalizer until it has withdrawn what that deployed. */
function deleted(live: JsonObject): Withdrawn {
  if (!isProfile(refOf(live)) || at(live, "metadata", "finalizers", 0) === undefined) return "deleted";
  throw new Refusal("Terminating", "it is being deleted, and what it refers to stays until it is gone");
}

/** Takes the owner's fields out as well as its marks, unless the object would be invalid without them. */
async function leaveToPatchers(attempt: Attempt, live: JsonObject, disowned: JsonObject): Promise<void> {
  const { apiVersion, kind, namespace, name } = refOf(live);
  const bare = inNamespace({ apiVersion, kind, metadata: { name } }, namespace);
  await ensureCurrent(attempt);
  try {
    const emptied = await attempt.backend.apply(withPatchesOf(live, bare, attempt.keyring), live, attempt.write);
    // The annotation outlasts an apply if it was last written by an amendment.
    if (annotation(emptied, OWNER_ANNOTATION) && !attempt.write.dryRun) {
      await amend(attempt, unmarked(emptied, OWNER_ANNOTATION), emptied);
    }
  } catch (error) {
    if (!isRefusal(error, "Invalid", "Immutable")) throw error;
    await amend(attempt, disowned, live);
  }
}
