// The effect that clusters and directories take: objects that fairlead owns, and writes to objects that it does not.
import type { Confinement } from "./confinement.ts";
import { declareEffect } from "./effect.ts";
import type { Owned, Owner } from "./inventory.ts";
import type { JsonObject } from "./json.ts";
import { type ObjectRef, refOf } from "./objects.ts";
import type { Release } from "./release.ts";

export const OBJECTS = declareEffect<Desired>("objects");

export interface Desired {
  /** In the order of the templates. No two have the same `objectKey`. */
  manifests: Manifest[];
  /**
   * The manifests are steps: objects and releases are written in this very order, and the outcome says whether all are
   * ready. Otherwise namespaces and CRDs go first and releases last, and what is written counts as ready.
   */
  areSteps?: true;
  /** Made in order, after the manifests. */
  amendments?: Amendment[];
  /** The setbacks of one object that do not keep the others from being written. Nothing is pruned meanwhile. */
  continueOn?: { conflict?: boolean; error?: boolean };
}

export interface Manifest {
  /** Has an `apiVersion`, a `kind` and a name, and none of the fields that the server or fairlead set. */
  object: JsonObject;
  /** The template that it came from. */
  origin: string;
  ownership: OwnershipTerms;
  write: WriteTerms;
  /** Makes it a Helm release, for which `object` only stands. */
  release?: Release;
  /** Makes it a patch of someone else's object, which `object` only names and shows. */
  overlay?: Overlay;
  /** For a step: the steps after it wait until this has held once. */
  ready?: LiveFunction<boolean>;
}

/** Something that is worked out from the object in the destination. It throws a Halt. */
export interface LiveFunction<Result> {
  /** Stands for `of` wherever effects are compared, so it must differ whenever `of` does. */
  id: string;
  of(live: JsonObject): Result;
}

/** Fields that one instance lays over an object. Where several instances of a rule set a field, the highest rank wins. */
export interface Overlay {
  rank: number;
  /** The partial manifest, from the object as it was when the patch began. Without it, `object` is that manifest. */
  fields: LiveFunction<JsonObject> | undefined;
}

/** The origin of objects that are left in place, without our marks, when they are no longer wanted. */
export const KEPT_ORIGIN = "kept";

/** What to do about an object that exists and is not ours. */
export type Existing = "Conflict" | "Patch" | "Adopt";

/** Whose the object becomes. */
export interface OwnershipTerms {
  /** `PatchOnly` is `Patch` that never creates: it is for the resource that triggered the rule. */
  existing: Existing | "PatchOnly";
  /** For `PatchOnly`: the version that was rendered from. Another version means that a newer render is on its way. */
  basedOn?: string | undefined;
  /** An object that nobody here owns is taken over if its labels are these (null: absent), whatever `existing` says. */
  adoptLabelled?: Record<string, string | null> | undefined;
  /** The `uid` of the object that this is a copy of. A cluster can be its own destination, and the original is left alone. */
  copyOf?: string | undefined;
  /** A lower tier takes the object from another rule. The default is DEFAULT_TIER. */
  tier?: number | undefined;
  /** Another tool, from which the object is taken over where `made` says that the tool delivered this very thing. */
  predecessor?: (Pick<Takeover, "manager" | "shed"> & { made(live: JsonObject): boolean }) | undefined;
}

/** How the object is written. */
export interface WriteTerms {
  createNamespace: boolean;
  /** A user to impersonate. A destination that cannot do that refuses. */
  as?: string | undefined;
  /** Where an immutable field keeps the object from changing, the object is deleted and created again. */
  recreate?: boolean | undefined;
  /** A map at the top of the object, such as `data`, from which keys that others have added are removed. */
  exact?: string | undefined;
  /** Each apply is repeated against these, such as `status`. */
  subresources?: string[] | undefined;
  /** For what only a cluster can tell: whether a custom kind has namespaces, and what a chart asks for. */
  confinement?: Confinement | undefined;
  /** Fields that are set when the object is created, and are then left to others. */
  unguarded?: string[][] | undefined;
}

export const DEFAULT_TIER = 100;

/** Whether a manifest takes its object away from an owner of this tier. */
export function outranks({ tier, existing }: OwnershipTerms, ownersTier: number | undefined): boolean {
  return (tier ?? DEFAULT_TIER) < (ownersTier ?? DEFAULT_TIER) && !existing.startsWith("Patch");
}

/** A write to an object that is not ours. It leaves no mark of ownership, and is never taken back. */
export interface Amendment {
  ref: ObjectRef;
  /** Stands for `edit` wherever effects are compared, so it must differ whenever `edit` does. */
  id: string;
  /** The object as it should be, given how it is or that it is absent. Undefined writes nothing. It may run many times. */
  edit(live: JsonObject | undefined): JsonObject | undefined;
  /** The object is deleted, and what `edit` gave is created in its place. */
  replace?: boolean;
}

/** One object passes from another tool to an instance. */
export interface Takeover {
  object: Owned;
  /** Without an owner, the object only loses the other tool's marks. */
  owner: Owner | undefined;
  /** The other tool's field manager, whose fields become ours. */
  manager: string;
  /** A copy without the other tool's marks. */
  shed(object: JsonObject): JsonObject;
}

/** The objects that delivering this may create. A release without a chart is to be uninstalled. */
export function objectNames({ manifests }: Desired): Owned[] {
  return manifests
    .filter(({ release }) => !release || release.chart)
    .map(({ object, origin, release, write: { as, confinement } }) => ({
      ...refOf(object),
      origin,
      ...(release && as && { as }),
      ...(release && confinement && { confinement }),
    }));
}
