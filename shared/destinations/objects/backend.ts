import type { Confinement } from "../../model/confinement.ts";
import type { JsonObject } from "../../model/json.ts";
import type { ObjectRef } from "../../model/objects.ts";

export interface WriteOptions {
  manager: string;
  dryRun: boolean;
  signal: AbortSignal;
  /** A user to impersonate. */
  as?: string | undefined;
  confinement?: Confinement | undefined;
  /** An apply is repeated against these. */
  subresources?: string[] | undefined;
}

/**
 * Where objects are kept: all that the ownership rules need of a cluster or a directory. Every object that it gives has
 * a `uid` and a `resourceVersion`, and every failure is a Refusal. A write that is given `live` happens only if the
 * object is still exactly that, and is `Stale` otherwise.
 */
export interface Backend {
  /** Controllers act on the objects here, so that being written and being ready are two things. */
  hasControllers?: true;
  /** In another version of its kind, where the one asked for is not served. `as` is a user to impersonate. */
  get(ref: ObjectRef, signal: AbortSignal, as?: string): Promise<JsonObject | undefined>;
  /** Replaces what this manager applied before. Without `live` it only creates, and is `Stale` if the name is taken. */
  apply(object: JsonObject, live: JsonObject | undefined, options: WriteOptions): Promise<JsonObject>;
  /** Turns `live` into `next`, an edited copy of it, claiming only the fields that differ. */
  amend(next: JsonObject, live: JsonObject, options: WriteOptions): Promise<JsonObject>;
  delete(live: JsonObject, options: WriteOptions): Promise<void>;
  /** Throws unless the object could be created if its name were free. */
  validate?(object: JsonObject, options: WriteOptions): Promise<void>;
  /** Resolves once the kind that this CustomResourceDefinition declares can be used. */
  established?(definition: JsonObject, signal: AbortSignal): Promise<void>;
}
