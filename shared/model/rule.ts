import type { Adoption } from "./adoption.ts";
import type { Program } from "./artifact.ts";
import type { Identity } from "./identity.ts";
import type { Owned } from "./inventory.ts";
import type { JsonObject } from "./json.ts";
import type { ObjectRef } from "./objects.ts";
import type { Location, Reason } from "./problem.ts";
import type { Reader } from "./reader.ts";
import type { NamedRole } from "./role.ts";

/** One user object, compiled. */
export interface Rule {
  /** `Kind/name`, or `Kind/namespace/name`. */
  key: string;
  /** Changes whenever anything that was compiled into the rule does. */
  revision: string;
  roles: NamedRole[];
  prunePolicy: PrunePolicy;
  /** Its deliveries wait, as after `pause`. */
  paused?: boolean;
  reclaimed?: Reclaimed;
  describe?: Describe;
}

/** What holds for an instance that was found again after a lost store, until its next event. No role is asked about it. */
export interface Reclaimed {
  /** It has a seat in each cluster where it has objects. */
  hasSeats: boolean;
  /** It is withdrawn this long after it was found, since no event from before then can keep objects any longer. */
  lastsMs: number | undefined;
}

/** When and how a rule's objects are taken away. */
export interface PrunePolicy {
  withdrawal: Withdrawal;
  /** An instance is withdrawn when its newest event is this old. */
  ttlMs?: number | undefined;
  /**
   * Whether all objects with this object's origin are orphaned, whatever `withdrawal` says: they stay, without our marks.
   * `instance` says whether the instance has ended, or lives on and no longer wants them.
   */
  orphans?(owned: Owned, instance: "ended" | "alive"): boolean;
  /** The rule never has an inventory, so its removal needs no approval. */
  ownsNothing?: boolean;
}

/** `leave` keeps the objects and takes our marks off; `dryRun` only reports what would go. */
export type Withdrawal = "delete" | "leave" | "dryRun";

/** What the catalog and the operating commands ask of a rule. Deciding and delivering do not depend on any of it. */
export interface Describe {
  /** Why no event can reach the rule, if so. */
  idle?: Reason | undefined;
  /** The objects that the rule names whatever the event. Those in the management cluster become part of the catalog. */
  refers?: ObjectRef[];
  /** The programs that delivering it takes, and the fields that ask for them. */
  programs?: { name: Program; location: Location }[];
  /** What the rule wants changes with the time, so `plan` goes by the events' own times. */
  followsClock?: boolean;
  /** The rule is another tool's to act on, so its object gets no status. */
  foreign?: boolean;
  /** For `explain --object`, about an object that the rule acts on and does not watch. Undefined for any other. */
  explain?(object: JsonObject, cluster: string, read: Reader): Promise<ObjectView | undefined>;
  /** More for the status of the rule's own object. `failure` is what keeps the rule from working, if anything does. */
  status?(read: Reader, generation: number, failure: Reason | undefined): Promise<RuleStatus>;
  /** How `adopt` finds what another tool made for this rule, and which identity each such profile stands for. */
  adoption?: Adoption;
}

export interface RuleStatus {
  fields: JsonObject;
  /** Beside `Ready`, by type. */
  conditions: Record<string, Reason & { holds: boolean }>;
  warnings: string[];
}

export interface ObjectView {
  identity: Identity;
  findings: { matched: boolean; reason: Reason }[];
}

/** The key of a rule that comes with another, and is paused with it. */
export function companionKey(rule: string, name: string): string {
  return `${rule}:${name}`;
}

export function isOrComesWith(key: string, rule: string): boolean {
  return key === rule || key.startsWith(companionKey(rule, ""));
}
