// What a delivery has written, and so may delete.

import type { Confinement } from "./confinement.ts";
import type { JsonObject } from "./json.ts";
import type { ObjectRef } from "./objects.ts";
import type { ReleaseProgress } from "./release.ts";

export interface Owner {
  installation: string;
  /** `Kind/name`. */
  rule: string;
  /** The id of the instance: a hash of its identity. */
  instance: string;
}

/** The origin of each object that was adopted or reclaimed, until a render names it. */
export const FOUND = "found";

/** One line of an inventory. Without `uid` it is only a name that may have been written. */
export interface Owned extends ObjectRef {
  origin: string;
  uid?: string;
  resourceVersion?: string;
  /** A keyed hash of the manifest that was last applied. */
  applied?: string;
  /** A keyed hash of what the destination then held in that manifest's fields. */
  observed?: string;
  /** The user who installed a release. Uninstalling runs the chart's hooks, so it must have no more rights. */
  as?: string | undefined;
  confinement?: Confinement | undefined;
  unfinished?: ReleaseProgress | undefined;
  repairs?: Repairs | undefined;
  /** For a step: a hash of the manifest and the condition with which it was found ready. */
  readyFor?: string | undefined;
  /** For an overlay: the object as it was when the patch began, if the patch is worked out from that. */
  began?: JsonObject | undefined;
  /** For an overlay: the fields that someone else has changed since, and that are left to them. */
  ceded?: string[] | undefined;
  /** Names the last attempt that has set out to delete the object, and whose request may still arrive. */
  leaving?: string;
}

/** An inventory also has names that were only noted before a write, which may never have been made. */
export function isThere({ uid, applied, origin }: Owned): boolean {
  return Boolean(uid || applied) || origin === FOUND;
}

/** The repairs of one object that have followed each other closely. */
export interface Repairs {
  /** A keyed hash of the manifest that they restored. */
  manifest: string;
  count: number;
  firstAt: number;
  lastAt: number;
  /** Who had undone what, before the last one. */
  cause: string;
}
