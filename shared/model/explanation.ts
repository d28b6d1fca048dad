// What `explain` reports.

import type { Action } from "./decision.ts";
import type { ObjectChange } from "./destination.ts";
import { type JsonObject, stringifyJson } from "./json.ts";
import { type DecisionOutcome, type EventRef, type Result, resultOfStatus } from "./outcome.ts";
import type { Reason } from "./problem.ts";
import type { DeliveryMode } from "./rule-kind.ts";
import type { DeliveryStatus, InstanceStatus } from "./status.ts";

/** A coarser `Result`. `failed` is also what a cluster has refused, or what is in conflict. */
export type EventOutcome = "handled" | "unmatched" | "skipped" | "stale" | "failed";

export interface DecisionReport {
  rule: string;
  /** The source cluster. */
  cluster: string;
  instance: string;
  action: Action;
  reason: Reason;
}

/** Whether the rule took the event. Some are shown an event, and find on a closer look that it is not theirs. */
export function isTaken({ reason }: DecisionReport): boolean {
  return reason.code !== "NoMatch";
}

export interface Miss {
  rule: string;
  reason: Reason;
}

/** The code of a miss by a rule that has changed since, so that a replay would reach it. */
export const WOULD_MATCH_NOW = "CatalogChanged";

/** Whether a rule passed an event or an object by because it is for another sort altogether. */
export function isUnrelated({ code }: Reason): boolean {
  return code === "NoEvents" || code === "NoCriteria" || code === "OtherKind";
}

export interface EventReport {
  /** Everything but the data. */
  attributes: JsonObject;
  /** Tells it from other events with its id. */
  hash: string;
  received: string;
  result: Result;
  outcome: EventOutcome;
  /** From its arrival until the last cluster had it. */
  latencyMs?: number | undefined;
  /** How often it came again and changed nothing, and when it last did. */
  duplicates: number;
  lastReceived: string;
  notes: string[];
  decisions: (DecisionReport & { outcome: DecisionOutcome })[];
  /** The closest first. */
  misses: Miss[];
}

/** One line of a list of events. Long texts are cut. */
export interface LoggedEvent extends EventRef {
  source: string;
  type: string;
  subject: string;
  result: Result | "duplicate";
  outcome: EventOutcome | "duplicate";
  latencyMs?: number | undefined;
  /** The first few that took it. */
  rules: string[];
}

/** What happened to an instance without an event. `changed` is what a listing or a poll found. */
export interface InstanceChange {
  what: "expired" | "withdrawn" | "edited" | "changed";
  rule: string;
  instance: string;
  cluster: string;
  reason: Reason;
}

export type HistoryLine = { at: number } & ({ arrival: LoggedEvent } | { change: InstanceChange });

export interface DeliveryReport {
  cluster: string;
  status: DeliveryStatus;
  reason?: Reason | undefined;
  objects: string[];
  changes: ObjectChange[];
  updatedAt?: number;
  /** When `changes` were made. A check that finds nothing to do leaves it as it is. */
  changedAt?: number | undefined;
  /** What else to know of a delivery that has succeeded, such as an object that is not ready yet. */
  remarks?: string[] | undefined;
  outputs?: JsonObject | undefined;
}

export interface InstanceReport {
  rule: string;
  id: string;
  subject: string;
  cluster: string;
  status: InstanceStatus;
  /** What people are told in place of `active`, where that would mislead. */
  phase?: "ending" | "dormant" | undefined;
  reason: Reason;
  /** While it waits for `approve`: the `revision` that approves this very request. */
  request?: string | undefined;
  /** The id of the newest event. */
  event?: string | undefined;
  /** The event that asked for its objects, or for their withdrawal, if the journal has it. */
  causedBy?: EventRef | undefined;
  /** A newer event that fails or waits, if the journal has it. */
  stuckOn?: EventRef | undefined;
  updatedAt: number;
  /** The profile and what it refers to, with secrets masked. */
  profile: JsonObject[];
  deliveries: DeliveryReport[];
}

export interface ExplainQuery {
  event?: string | undefined;
  /** Picks one of the events that share an id. */
  hash?: string | undefined;
  subject?: string | undefined;
  /** For an older page of the subject's history. */
  cursor?: string | undefined;
  rule?: string | undefined;
  /** `Kind[.group]/[namespace/]name`. */
  object?: string | undefined;
  cluster?: string | undefined;
}

export interface Explanation {
  /** In the order in which each last came. */
  events: EventReport[];
  /** For a subject: one page of all that happened to it, the newest first. */
  history: HistoryLine[];
  /** For the next page of that, if there is one. */
  cursor?: string | undefined;
  /** For an object: how each rule sees it now. */
  matches: { cluster: string; rule?: string; matched: boolean; reason: Reason }[];
  instances: InstanceReport[];
  /** A group that one of the instances belongs to has yet to be rendered again. */
  rendering: boolean;
  delivery: DeliveryMode;
  notes: string[];
}

/** Whether the instance is still as an event's outcome says, so that its own lines would only repeat those. */
export function isToldBy(events: EventReport[], { id, status, deliveries }: InstanceReport): boolean {
  const decision = events.flatMap(({ decisions }) => decisions).findLast(({ instance }) => instance === id);
  if (!decision || decision.outcome.successor || (status !== "active" && status !== "deleted")) return false;
  if (deliveries.some(({ remarks, outputs }) => remarks || outputs)) return false;
  const told = new Map(
    decision.outcome.targets.map(({ cluster, result }) => [cluster, result === "refused" ? "failed" : result]),
  );
  return deliveries.length > 0 && deliveries.every((each) => told.get(each.cluster) === resultOfStatus(each.status));
}

/** One line for each of a delivery's outputs. */
export function outputLines(outputs: JsonObject = {}): string[] {
  return Object.entries(outputs).map(([name, value]) => `output ${name}: ${stringifyJson(value)}`);
}
