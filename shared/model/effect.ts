import type { Conditions } from "./conditions.ts";
import type { JsonObject } from "./json.ts";
import { remoteKey } from "./target.ts";

/** What one instance wants at one target. The destination of this `type` brings it about. */
export interface Effect<Spec = unknown> {
  type: string;
  /** Its JSON must differ whenever what is wanted does, since a delivery whose effect is unchanged writes nothing. */
  spec: Spec;
  policy: DeliveryPolicy;
  /** What the rule tells people about this delivery. It holds nothing secret, and a change to it writes nothing. */
  outputs?: JsonObject | undefined;
}

export type SyncMode = "OneTime" | "Continuous" | "ContinuousWithDriftDetection" | "DryRun";

/** When and how often an effect is delivered. It means the same at every destination. */
export interface DeliveryPolicy {
  syncMode: SyncMode;
  /** Templates that are missing just now: what they once supplied is not pruned. */
  missingOrigins: string[];
  /** What an offline render could not fetch, and so leaves out. */
  unfetched?: string[];
  conditions?: Conditions | undefined;
  /** Nothing is written without a permit, which is kept while the delivery succeeds and goes on naming the limit. */
  limit?: ConcurrencyLimit | undefined;
  /** At most this many clusters hold new content that has not been delivered in full and found healthy. */
  maxUpdate?: number | undefined;
  /**
   * When the delivery's status changes, the instance is decided again, or the status of the rule's own object is
   * written again. A crash can lose either, so set a `wakeAt` too.
   */
  notify?: "instance" | "status" | undefined;
}

/** Lets only so many clusters be busy with something at once. All deliveries to one cluster share a permit. */
export interface ConcurrencyLimit {
  name: string;
  limit: number;
  /** A delivery that has not been made again for this long loses its permit. */
  leaseMs: number;
}

/** Makes and recognises the effects of one destination. A rule kind imports this, and nothing else of the destination. */
export interface EffectType<Spec> {
  type: string;
  of(spec: Spec, policy?: Partial<DeliveryPolicy>): Effect<Spec>;
  is(effect: Effect): effect is Effect<Spec>;
}

export interface RemoteEffectType<Spec> extends EffectType<Spec> {
  /** The key of a target. `name` is shown to users, so it must hold no credential. */
  target(name: string): string;
}

export function declareEffect<Spec>(type: string): EffectType<Spec> {
  return {
    type,
    of: (spec, policy) => ({ type, spec, policy: { syncMode: "Continuous", missingOrigins: [], ...policy } }),
    is: (effect): effect is Effect<Spec> => effect.type === type,
  };
}

/** For what goes elsewhere than to a cluster. `type` is stored in the keys of its targets: lower-case words, with dashes. */
export function declareRemoteEffect<Spec>(type: string): RemoteEffectType<Spec> {
  return { ...declareEffect<Spec>(type), target: (name) => remoteKey(type, name) };
}
