// An Automation, compiled, and what each of its instances stores.

import type { Hole, Tree } from "../../content/expressions/tree.ts";
import type { Cluster } from "../../model/cluster.ts";
import type { Document } from "../../model/document.ts";
import type { CloudEvent } from "../../model/event.ts";
import { hashOf } from "../../model/hash.ts";
import type { JsonObject, Path } from "../../model/json.ts";
import type { Limits } from "../../model/limits.ts";
import type { Spec } from "./schema.ts";
import type { TimeWindow } from "./window.ts";

export interface Automation {
  /** `Automation/namespace/name`. */
  key: string;
  namespace: string;
  document: Document;
  spec: Spec;
  limits: Limits;
  /** The user whose rights the rule has. */
  tenant: string | undefined;
  existing: "Conflict" | "Adopt";
  /** The clusters of its namespace, by key. */
  fleet: ReadonlyMap<string, Cluster>;
  keyTree: Tree | undefined;
  /** Each comes after those that it reads. */
  vars: [name: string, tree: Tree][];
  after: Tree | undefined;
  /** The vars that `after` reads. Undefined if it also needs an object of `spec.read`. */
  afterVars: Automation["vars"] | undefined;
  graceMs: number;
  window: TimeWindow | undefined;
  clusters: Tree;
  steps: Step[];
  outputs: Tree | undefined;
  /** The holes into which a secret may go. */
  secretHoles: ReadonlySet<Hole>;
  /** Some expression must run under a timer. */
  maybeSlow: boolean;
}

export interface Step {
  action: "object" | "patch" | "helm";
  /** Of `body`, in the document. */
  path: Path;
  body: Tree;
  /** Of the body without its values, as JSON. */
  bytes: number;
  condition: Tree | undefined;
  forEach: Tree | undefined;
  ready: Tree | undefined;
  keep: boolean;
}

/** What an instance is about. Expressions have these as their names. */
export type About = { key: string; event?: CloudEvent; resource?: JsonObject };

/** All that the objects are rendered from, beside the rule and what it reads. Times are milliseconds since 1970. */
export type State = {
  about: About;
  /** `spec.key` as it stood when the key was worked out. */
  keyText: string;
  /** The time of the newest event, or when the resource began to match. It is the rank of the instance's patches. */
  since: number;
  generated: Record<string, string>;
  /** Where the objects belong, whatever the time of day. */
  clusters: string[];
  placement?: Placement | undefined;
  expiry?: Expiry | undefined;
  /** The instance has ended, and is in its grace. `by` is a hash of the event that ended it. */
  ended?: { at: number; by?: string | undefined } | undefined;
};

/** Whether this is the very event that the objects are rendered from. */
export function isStartedBy(state: State | undefined, event: CloudEvent): boolean {
  return state?.about.event !== undefined && hashOf(state.about.event) === hashOf(event);
}

export type Expiry = { from: number; afterMs: number };

/** With `pick: one`. */
export type Placement = {
  cluster: string;
  /** Since when that cluster has not been selected, and the request to move that has been approved. */
  stranded?: { since: number; approved?: string | undefined } | undefined;
  /** During a move: the clusters that still have the old objects, and since when the new ones have been ready. */
  leaving?: { clusters: string[]; readyAt?: number | undefined } | undefined;
};
