import type { Cluster } from "./cluster.ts";
import type { CloudEvent } from "./event.ts";
import type { Identity } from "./identity.ts";
import type { ObjectRef } from "./objects.ts";
import type { Source } from "./source.ts";

/** What starts a role's instances. A parent's decision, a message and a `wakeAt` need no trigger. */
export type Trigger = OnEvent | OnResource | OnMembers | OnOutsideEvent | Standing | OnPoll | OnDependent;

/** A source, and the keys of the clusters in which it counts. */
export interface Subscription {
  source: Source;
  clusters: string[];
}

/** An event that matches the source's `messages`. */
export interface OnEvent extends Subscription {
  on: "event";
  route(event: CloudEvent, cluster: Cluster): Identity | undefined;
}

/** A change to an object of a kind that the source's `queries` name. */
export interface OnResource extends Subscription {
  on: "resource";
  route(ref: ObjectRef, cluster: Cluster): Identity | undefined;
}

/** A group about the source's resources, which are usually its members. It is decided whenever a listing of them is complete. */
export interface OnMembers extends Subscription {
  on: "members";
  groupAt(cluster: Cluster): Identity;
}

/** An event that has no source cluster, such as a Git host's webhook. `route` gives an identity with NO_CLUSTER. */
export interface OnOutsideEvent {
  on: "outside event";
  source: Source;
  route(event: CloudEvent): Identity;
  /** The keys of the clusters whose NATS brokers are to be listened to. With any, those of the files are too. */
  brokersIn?: string[];
  /** The group whose children those identities are, if they are children. */
  parent?: Identity;
}

/** Groups that exist for as long as the rule does, without any event. */
export interface Standing {
  on: "standing";
  identities: Identity[];
}

/** Standing groups that ask a server. Each gets a `Started` when a process starts, since a webhook may have been missed. */
export interface OnPoll {
  on: "poll";
  identities: Identity[];
}

export type Started = { started: number };

/** Other deliveries depend on the rule by this name, and the rule then goes to their clusters too. */
export interface OnDependent {
  on: "dependent";
  name: string;
  identityAt(cluster: string): Identity;
}
