import type { Effect } from "./effect.ts";
import type { Owned, Owner } from "./inventory.ts";
import type { JsonObject } from "./json.ts";
import type { Desired, Takeover } from "./manifest.ts";
import type { Reason } from "./problem.ts";

/** Brings about one type of effect outside the clusters. Whatever it throws has the delivery tried again. */
export interface Destination<Spec = unknown> {
  /** That of its effects and of its targets. */
  type: string;
  converge(work: Work<Spec>, signal: AbortSignal): Promise<Outcome>;
  /** What converging would do, in sentences that hold no credential. It asks nobody. */
  describe(spec: Spec): string[];
  /** What converging would change now. It may ask the target, and writes nothing. */
  preview?(spec: Spec, signal: AbortSignal): Promise<Forecast>;
  /**
   * For a destination that takes things back: what converging may create. These names are stored before the first
   * write, and come back in `Work.inventory`. Without names, a withdrawal has nothing to do.
   */
  names?(spec: Spec): Owned[];
}

export interface Forecast {
  /** In the destination's own terms. */
  changes: JsonObject[];
  faults: Reason[];
}

/** One cluster or directory. */
export interface ObjectDestination {
  /** One outcome for each piece of work, in order. */
  converge(batch: Work<Desired>[], signal: AbortSignal): Promise<Outcome[]>;
  /** Gives the reason if the object could not be taken over. An object that is gone needs nothing. */
  takeOver?(takeover: Takeover, signal: AbortSignal): Promise<Reason | undefined>;
}

/** One attempt at one delivery. */
export interface Work<Spec> {
  owner: Owner;
  /** The target's key. */
  target: string;
  /** Null withdraws. */
  effect: Effect<Spec> | null;
  /** As it stood before this attempt. */
  inventory: Owned[];
  /** What earlier calls of this attempt have done. Those objects are left out, and come back among the changes. */
  done: ObjectChange[];
  /** What aborts the signal, in words for a message. */
  limit: string;
  /** The time at which the work is handed over. */
  now: number;
  /** Look at every object, instead of trusting the inventory about those whose manifest is unchanged. */
  verify: boolean;
  dryRun: boolean;
  /** A withdrawal leaves the objects in place and only takes our marks off them. */
  leave: boolean;
  /** Objects of these origins are left in that way whenever they are no longer wanted. */
  orphanedOrigins?: string[];
  /** This very effect was the last to be delivered in full, and no late write of ours can have undone it. */
  isRepeat?: boolean;
  /** A create of an earlier attempt was not answered, and may still arrive. */
  mayBeCreatedLate?: boolean;
  /** The effect was rendered from a secret, so no message may quote it. */
  secret: boolean;
  /** Asks the store whether this attempt is still the newest. Call it after reading an object and before writing it. */
  isCurrent(): Promise<boolean>;
  /** Call it before taking an object, or a field of the object, from these owners, who then look again. */
  displacing?(owners: Owner[]): Promise<void>;
}

export interface ObjectChange {
  /** An `objectKey`, or another destination's name for what it wrote. */
  object: string;
  action: "created" | "configured" | "unchanged" | "deleted" | "released" | "conflict" | "failed";
}

export interface Outcome {
  /**
   * `waiting` and `conflict` may pass by themselves, `failed` needs another effect, `unreachable` may be about the whole
   * cluster, and `superseded` means that `isCurrent` said no.
   */
  status: "done" | "waiting" | "conflict" | "failed" | "unreachable" | "superseded";
  reason?: Reason;
  /** Everything that is or may be ours now. An object stays listed until its deletion has succeeded. */
  inventory: Owned[];
  changes: ObjectChange[];
  /** A write was sent and not answered, so it may still take effect. */
  unanswered?: boolean;
  /** The target has asked to be left alone until then. */
  notBefore?: number | undefined;
  /** All is done, but something that was written is not ready. */
  unready?: Unready | undefined;
}

export interface Unready {
  message: string;
  /** No further look can change that, as with a Job that has failed. */
  isFinal: boolean;
}

/** The code of a conflict with something that keeps undoing our writes. */
export const CONTESTED = "Contested";
/** What the message of a conflict between two instances of one rule says. */
export const OTHER_CONTENT = "another instance of this rule owns it, with other content";
