// The roles and identities that watched objects have, and the ends that all of them share.

import type { Consent, Decision } from "../../model/decision.ts";
import { type CloudEvent, resourceChangeOf } from "../../model/event.ts";
import type { Identity } from "../../model/identity.ts";
import type { JsonObject } from "../../model/json.ts";
import { namespaceOf, type ObjectRef } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Reader } from "../../model/reader.ts";
import { declareRole } from "../../model/role.ts";
import type { Automation, State } from "./automation.ts";
import type { Watched } from "./watched.ts";

export type Keyed = { key: string; resource: JsonObject };

export const RESOURCE = declareRole<State, Consent>("resource");
export const MEMBER = declareRole<Keyed>("member");
export const KEYS_IN_CLUSTER = declareRole<{ keyText: string }>("keys");
export const BY_KEY = declareRole<State, Consent, Keyed>("by key");

export const GONE: Reason = { code: "Gone", message: "the resource is gone" };

export function identityOf({ keyTree }: Automation, written: ObjectRef, cluster: string): Identity {
  const ref = { ...written, namespace: namespaceOf(written) };
  const key = [ref.kind, ref.namespace, ref.name];
  return keyTree
    ? { ...MEMBER.forResource(cluster, ref, key), group: groupIn(cluster) }
    : RESOURCE.forResource(cluster, ref, key);
}

export function groupIn(cluster: string): Identity {
  return KEYS_IN_CLUSTER.identity(cluster, "");
}

export function notSelected({ cluster }: Identity): Decision<never> {
  return {
    action: "Delete",
    edit: "ordinary",
    reason: { code: "NotSelected", message: `${cluster} is no longer watched` },
  };
}

/** While the selection finds no cluster at all, the instances wait: that is more often a slip than an order. */
export function isUnwatched({ clusters, idle }: Watched, { cluster }: Identity, read: Reader): boolean {
  read.clusters.get(cluster);
  return !clusters.includes(cluster) && !idle;
}

/** What an event says that its resource now is. */
export function objectIn(event: CloudEvent | undefined): JsonObject | undefined {
  return event && resourceChangeOf(event)?.object;
}
