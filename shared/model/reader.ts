import type { Cluster, Query } from "./cluster.ts";
import type { Document } from "./document.ts";
import type { Json, JsonObject } from "./json.ts";
import type { ObjectRef } from "./objects.ts";
import type { Requirement } from "./selector.ts";
import type { Service } from "./service.ts";

/**
 * A rule's only way to the world. It records what was read, which tells the engine when to decide or render again, and
 * whether the result is secret.
 */
export interface Reader {
  /** From the catalog, or else from the management cluster. `as` is a user who must be allowed to read it there. */
  get(ref: ObjectRef, as?: string): Promise<Document | undefined>;
  /**
   * The object in a source cluster now; `fallback` where there is no API to ask. A rule must not react to its own work,
   * so the rule's patches are taken off the object, and an object that the rule created never starts an instance.
   * `as` is a user to impersonate.
   */
  live(cluster: string, ref: ObjectRef, fallback: JsonObject | undefined, as?: string): Promise<JsonObject | undefined>;
  /** The objects in a cluster now, and none where there is no API to ask. A later change to them goes unnoticed. */
  list(cluster: string, query: Query): Promise<JsonObject[]>;
  readonly clusters: Clusters;
  readonly memo: Memo;
  readonly secrecy: Secrecy;
  now(): number;
  /** `services.ts` lists the engine's services. Git, registries and a kind's own services come the same way. */
  use<Api>(service: Service<Api>): Api;
}

export interface Clusters {
  get(key: string): Cluster | undefined;
  /** The cluster that has this `namespace/name` now, once for each of its keys. */
  named(name: string): Cluster[];
  /** The keys of the clusters whose labels pass a selector that the rule was compiled with. */
  select(selector: Requirement[]): string[];
  /** The same among the clusters of one namespace, for any selector. An empty one finds them all. */
  within(namespace: string, selector: Requirement[]): string[];
  /** The key of the management cluster. */
  management(): string | undefined;
  /** No cluster can be asked, and a render is to fetch nothing. */
  readonly offline: boolean;
}

/** Values that stay the same for one instance, or one delivery, for as long as each of its runs asks for them. */
export interface Memo {
  remember(key: string, make: () => Json, secret: boolean): Json;
  recall(key: string): Json | undefined;
}

/** Where a rule says which parts of its output are secret. `twin.ts` explains twins. */
export interface Secrecy {
  /** Something secret has been read. */
  readonly sawSecret: boolean;
  /** A keyed hash, which says nothing about the text to anyone without the store's key. */
  digest(text: string): string;
  /** Keeps a name out of every message, unless its twin is the same. That holds for the instance's deliveries too. */
  conceal(text: string, twin?: Json): void;
  /** Whether something that was concealed stands in this text. */
  conceals(text: string): boolean;
  /**
   * What the twin has too is shown, and the names and keys that the twin lacks are concealed. Once a secret has been
   * read, an object without a twin shows its names and keys, and no value.
   */
  pair(object: JsonObject, twin: JsonObject): void;
}
