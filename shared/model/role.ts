// A rule is a few roles. Each instance plays one, and has that role's state.

import type { Child, Decision, Message } from "./decision.ts";
import type { Effect } from "./effect.ts";
import { type CloudEvent, subjectOf } from "./event.ts";
import type { Identity } from "./identity.ts";
import type { Json, JsonObject } from "./json.ts";
import type { ObjectRef } from "./objects.ts";
import type { Reason } from "./problem.ts";
import type { Reader } from "./reader.ts";
import type { DeliveryStatus, InstanceStatus } from "./status.ts";
import type { Target } from "./target.ts";
import type { Trigger } from "./trigger.ts";

/** How the instances of one role behave. It does no I/O but through a Reader. */
export interface Role<State = unknown, Body = unknown, Input = unknown> {
  triggers: Trigger[];
  /** For a role whose trigger cannot tell which instance an event is for, or whether the event may have it. */
  admission?: Admission<State>;
  decide(input: DecisionInput<State, Body, Input>, read: Reader): Promise<Decision<State>> | Decision<State>;
  /** The second stage, once for each target. A role that names no target needs none. */
  render?(input: RenderInput<State>, read: Reader): Promise<Effect> | Effect;
  /** The state as a profile, followed by the objects that the profile refers to. */
  print?(state: State, options: { secret: boolean; reveal: boolean }): JsonObject[];
  /** Of the secrets that a decision reads, the state holds nothing but keyed hashes. */
  digestsOnly?: boolean;
  /** For a child: the same input has it left as it is. Its parent must answer for all that no recorded read stands for. */
  restsOnInput?: boolean;
  /** Its instances only report on others, as an alert or a commit's status does, so no Notification hears of them. */
  onlyReports?: boolean;
}

/**
 * Asked of each arriving event before its order counts. Both may throw a Halt, which leaves every instance as it is:
 * a Skip passes the event by, and any other makes the event a dead letter.
 */
export interface Admission<State> {
  identify(event: CloudEvent, read: Reader): Identity;
  check(arrival: Arrival<State>, read: Reader): void;
}

export interface Arrival<State> {
  event: CloudEvent;
  /** `unsequenced` is stale only because the instance's newest event has a `sequence`, and this one has none. */
  order: "newest" | "stale" | "unsequenced";
  /** Undefined before the instance's first event. `cluster` is the one that its newest event named. */
  standing:
    | { status: InstanceStatus; cluster: string | undefined; state: State | undefined; targets: string[] }
    | undefined;
}

export interface DecisionInput<State, Body = never, Input = never> {
  identity: Identity;
  /** The newest. A group has no event, and nor has an adopted instance until its next: only a Delete counts for that. */
  event: CloudEvent | undefined;
  /** When that event, or a child's input, first arrived. */
  receivedAt: number | undefined;
  /** For a child: what its parent last gave it, and whether the parent still names it. */
  parent: { input: Input; wantsChild: boolean } | undefined;
  /** The state from the last Create, unless the instance has been withdrawn since. */
  previous: State | undefined;
  /** The instance was adopted or reclaimed, so it has objects and no state. */
  found: boolean;
  /** The messages for this group, the oldest first. A Create or a Delete uses up those of the last call. */
  inbox(): Promise<Body[]>;
  /** The states of this group's members. It waits until all that the group watches has been listed in full. */
  members<Member>(...roles: RoleType<Member>[]): Promise<Member[]>;
  /** How `previous` has fared at each of its targets. See `DeliveryPolicy.notify`. */
  deliveries(): Promise<TargetReport[]>;
}

export interface RenderInput<State> {
  identity: Identity;
  state: State;
  target: Target;
}

export interface TargetReport {
  target: string;
  status: DeliveryStatus;
  reason?: Reason | undefined;
  /** It is delivered, and all that its effect asks to be ready has been. */
  isReady: boolean;
  /** What the delivery has written, by the names that `explain` shows, and when. */
  changed: string[];
  changedAt: number;
}

declare const STATE: unique symbol;

/** A role's name, which is stored in each of its identities, with the type of its state, which must be JSON. */
export interface RoleType<State> {
  readonly name: string;
  readonly [STATE]?: State;
}

export type NamedRole = Role & { name: string };

/** Makes all that has to agree with a role's types: `Body` is that of its messages, and `Input` what a parent gives it. */
export interface RoleDeclaration<State, Body, Input> extends RoleType<State> {
  implement(role: Role<State, Body, Input>): NamedRole;
  /** An instance that needs no event: a group, or a child. */
  identity(cluster: string, subject: string, key?: string[]): Identity;
  /** An instance for which the newest event wins. */
  forEvents(cluster: string, subject: string, key: string[]): Identity;
  /** An instance that follows a live object. */
  forResource(cluster: string, resource: ObjectRef, key: string[]): Identity;
  message(to: Identity, body: Body): Message;
  child(identity: Identity, input: Input, version?: string): Child;
}

export function declareRole<State, Body = never, Input = never>(name: string): RoleDeclaration<State, Body, Input> {
  const identity = (cluster: string, subject: string, key: string[] = []): Identity => ({
    key: [name, ...key],
    subject,
    cluster,
    ordered: false,
  });
  return {
    name,
    // The engine stores states, bodies and inputs as JSON, and hands each back only to the role with this name.
    implement: (role) => ({ ...(role as Role), name }),
    identity,
    forEvents: (cluster, subject, key) => ({ ...identity(cluster, subject, key), ordered: true }),
    forResource: (cluster, resource, key) => ({ ...identity(cluster, subjectOf(resource), key), resource }),
    message: (to, body) => ({ to, body: body as Json }),
    child: (child, input, version = child.subject) => ({ identity: child, input: input as Json, version }),
  };
}
