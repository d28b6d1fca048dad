import type { Query } from "./cluster.ts";
import type { Attributes } from "./event.ts";
import type { JsonObject } from "./json.ts";
import type { ObjectRef } from "./objects.ts";
import type { Reason } from "./problem.ts";

/** A named set of events, such as an EventSource. */
export interface Source {
  name: string;
  /** What messages call it, unless it is an EventSource. */
  title?: string;
  /** Changes whenever the source does. */
  revision: string;
  /** RE2 patterns. An event must match every pattern of one entry. */
  messages: Partial<Attributes>[];
  /** What to watch. */
  queries: Query[];
  /** Why an event matches no entry, in its author's own terms, where those are not the patterns. */
  missOfEvent?(attributes: Attributes): Reason;
  /** Why no rule is asked about an object of this name, although its kind is watched. */
  missOfName?(ref: ObjectRef): Reason | undefined;
  /** Why an object is not in the set, or undefined when it is. */
  missOf(object: JsonObject, guard: Guard): Reason | undefined;
}

/** What a time-out is held against, until its revision changes. */
export interface Script {
  key: string;
  revision: string;
}

/** Runs a script. One that keeps hitting its time limit gets a shorter one, and what needs more must wait its turn. */
export type Guard = <T>(script: Script, run: () => T) => T;
