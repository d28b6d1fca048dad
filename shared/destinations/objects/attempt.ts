import type { ObjectChange, Work } from "../../model/destination.ts";
import type { Owned, Owner } from "../../model/inventory.ts";
import type { JsonObject } from "../../model/json.ts";
import type { Keyring } from "../../model/keyring.ts";
import { versionOf } from "../../model/kubernetes.ts";
import type { Desired } from "../../model/manifest.ts";
import type { ObjectRef } from "../../model/objects.ts";
import { isRefusal, Refusal } from "../../model/refusal.ts";
import type { Backend, WriteOptions } from "./backend.ts";
import type { Locks } from "./locks.ts";
import { projection } from "./shape.ts";
import type { Wanted } from "./wanted.ts";

/** One try at one piece of work. */
export interface Attempt {
  backend: Backend;
  releases: () => Promise<Releases>;
  keyring: Keyring;
  locks: Locks;
  work: Work<Desired>;
  wanted: Wanted[];
  write: WriteOptions;
  /** By `objectKey`. */
  inventory: Map<string, Owned>;
  changes: ObjectChange[];
  /** By `objectKey`, how many steps earlier calls have made. */
  done: Map<string, number>;
  /** The uids of the objects that the manifests turned out to name. */
  wantedUids: Set<string>;
  /** Stands in the way of any write. */
  veto: Refusal | undefined;
}

/** What a destination does about Helm releases. Each keeps the attempt's inventory true, and throws Refusals. */
export interface Releases {
  deliver(attempt: Attempt, wanted: Wanted): Promise<ObjectChange["action"]>;
  withdraw(attempt: Attempt, entry: Owned, leave: boolean): Promise<"deleted" | "released" | "forgotten">;
  /** The newest revision of a release, and the objects that it has made. */
  describe(attempt: Attempt, release: ObjectRef): Promise<{ status: string; revision: number; objects: ObjectRef[] }>;
  takeOver(release: Owned, owner: Owner, signal: AbortSignal): Promise<void>;
}

/** How one object stands after it was delivered. */
export interface Delivered {
  action: "created" | "configured" | "unchanged";
  entry: Owned | undefined;
}

export const MAX_READS = 6;

/**
 * Call this between reading an object and writing the object. Otherwise: (1) this attempt stalls; (2) a newer attempt
 * takes over and writes the object; (3) this attempt reads the new version, so its precondition passes, and undoes the
 * newer write.
 */
export async function ensureCurrent({ work, veto }: Attempt): Promise<void> {
  if (veto) throw veto;
  if (!(await work.isCurrent())) throw new Refusal("Superseded", "a newer attempt has taken over");
}

export async function amend(
  attempt: Attempt,
  next: JsonObject,
  live: JsonObject,
  manager: string = attempt.write.manager,
): Promise<JsonObject> {
  await ensureCurrent(attempt);
  return attempt.backend.amend(next, live, { ...attempt.write, manager });
}

/** Call it before a write that may take something from these owners, so that none goes on saying "delivered". */
export async function askToLookAgain({ work, write, veto }: Attempt, owners: Owner[]): Promise<void> {
  const ours = owners.filter(({ installation }) => installation === work.owner.installation);
  if (ours.length > 0 && !write.dryRun && !veto) await work.displacing?.(ours);
}

/** Runs a read and the write that follows from it, again whenever the object changed between the two. */
export function untilFresh<T>(attempt: Attempt, key: string, step: (first: boolean) => Promise<T>): Promise<T> {
  return attempt.locks.withLock(key, async () => {
    for (let round = 1; ; round++) {
      try {
        return await step(round === 1);
      } catch (error) {
        if (round === MAX_READS || !isRefusal(error, "Stale")) throw error;
      }
    }
  });
}

/** The inventory line of an object that holds `wanted`, without the `uid` that would claim all of it. */
export function entryFor({ keyring }: Attempt, wanted: Wanted, live: JsonObject): Owned {
  return {
    ...wanted.ref,
    origin: wanted.origin,
    resourceVersion: versionOf(live),
    applied: wanted.hash,
    observed: keyring.fingerprint(wanted.hash + projection(live, wanted.guarded)),
  };
}
