import type { Decision } from "../../model/decision.ts";
import type { Origin } from "../../model/document.ts";
import type { Reason } from "../../model/problem.ts";
import type { Reader } from "../../model/reader.ts";
import type { ReloadSpec } from "./schema.ts";
import type { Window } from "./windows.ts";

/** A Reload, or a trigger's `reloader: true`, compiled. */
export interface Policy {
  key: string;
  /** Where the Secret with its webhook's URL is. */
  namespace: string;
  origin: Origin;
  spec: ReloadSpec;
  windows: Window[];
  clusters: ReadonlySet<string>;
  /** Only the workloads that this rule delivered. */
  owner?: string;
}

/** The end of an instance whose cluster the rule has lost. */
export function unlessSelected(policy: Policy, cluster: string, read: Reader): Decision<never> | undefined {
  // The cluster's labels and the rule are all that the answer depends on.
  if (read.clusters.get(cluster) && policy.clusters.has(cluster)) return undefined;
  return ended({ code: "NotSelected", message: `${cluster} is no longer selected` });
}

export function ended(reason: Reason): Decision<never> {
  return { action: "Delete", reason };
}

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** A few names for a message. */
export function someOf(names: string[], separator = ", "): string {
  return names.slice(0, 10).join(separator) + (names.length > 10 ? ` and ${names.length - 10} more` : "");
}
