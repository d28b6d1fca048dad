// The console's views of rules and clusters, and its search for objects.
import type { InstanceReport } from "../explanation.ts";
import type { Scope } from "../operations.ts";
import type { EventRef } from "../outcome.ts";
import type { Reason } from "../problem.ts";
import type { ClusterStatus, Status, Trouble } from "../status.ts";
import type { Page, RoutesOf } from "./routes.ts";

export interface RuleSummary {
  rule: string;
  paused: boolean;
  /** Its YAML pauses it, which no command can undo. */
  pausedInYaml?: true | undefined;
  /** It is paused with this rule, which it comes with. */
  pausedWith?: string | undefined;
  standing: boolean;
  idle?: Reason | undefined;
}

export interface Summary extends Omit<Status, "rules"> {
  rules: RuleSummary[];
  /** The dead letters are still being counted, and there are at least `deadLetters`. */
  moreLetters: boolean;
}

/** How one rule is doing in one cluster. */
export interface Cell {
  rule: string;
  cluster: string;
  state: "failed" | "waiting" | "unreachable" | "paused" | "healthy" | "unknown" | "listening";
  /** How many things are wrong, and whether counting stopped there. */
  count: number;
  more: boolean;
  /** How many deliveries a pause or an outage holds, and whether counting stopped there. */
  held: number;
  moreHeld: boolean;
  /** The first few of both. */
  troubles: (Trouble & { letter?: string })[];
}

export interface Grid {
  /** None for a rule that has nothing to do with a cluster. */
  cells: Cell[];
  /** There was more trouble than could be read, so a cell may be worse than it says. */
  partial: boolean;
}

/** One object of the catalog, with whatever may be secret masked. */
export interface ShownDocument {
  /** `Kind/[namespace/]name`. */
  name: string;
  /** Its file and line. One from the management cluster has none. */
  place?: string | undefined;
  yaml: string;
}

export interface RulePage extends RuleSummary {
  /** It has left the catalog, and may still have objects. */
  removed: boolean;
  /** An edit waits for approval, and `documents` are those that still run. */
  held: boolean;
  /** A Webhook has such a page too, and nothing to pause or to try again. */
  isRule: boolean;
  /** What it says of itself. */
  notes: string[];
  /** Its own first, then the sources and templates that it names. */
  documents: ShownDocument[];
}

export interface ClusterPage extends ClusterStatus {
  documents: ShownDocument[];
  /** What is watched there, for which rules. */
  watched: { query: string; rules: string[] }[];
}

/** How one rule sees an object now. Without a rule, it is advice. */
export interface Verdict {
  rule?: string;
  matched: boolean;
  reason: Reason;
}

export interface Provenance {
  /** `patched` is for some fields of an object that is not ours, and `needed` for a Namespace that was made on demand. */
  role: "delivered" | "patched" | "needed";
  rule: string;
  instance: string;
  /** The instance itself, or members of it if it is a group. None once it is forgotten. */
  causes: { instance: string; subject: string; event?: EventRef | undefined }[];
}

export interface FoundObject {
  cluster: string;
  /** An `objectKey`. */
  object: string;
  provenances: Provenance[];
  /** None in a directory, which is never watched. */
  verdicts: Verdict[];
}

export interface ObjectSearch {
  /** Those that a rule delivered first. */
  objects: FoundObject[];
  /** Why a cluster gave nothing, or may have more. */
  remarks: { cluster: string; reason: Reason }[];
  instances: InstanceReport[];
}

export interface FleetViews {
  summary(): Promise<Summary>;
  grid(scope?: Scope): Promise<Grid>;
  rule(query: { rule?: string }): Promise<RulePage>;
  /** In the store's order. A page may be short, or empty, where many have ended. */
  instances(query: { rule?: string; cursor?: string | undefined }): Promise<Page<InstanceReport>>;
  cluster(query: { cluster?: string }): Promise<ClusterPage>;
  /** `name` is a bare name, or anything that kubectl would take. */
  objects(query: { name?: string; cluster?: string | undefined }): Promise<ObjectSearch>;
}

export const FLEET_ROUTES: RoutesOf<FleetViews> = {
  summary: { path: "summary", parameters: [] },
  grid: { path: "grid", parameters: ["rule", "cluster"] },
  rule: { path: "rule", parameters: ["rule"] },
  instances: { path: "instances", parameters: ["rule", "cursor"] },
  cluster: { path: "cluster", parameters: ["cluster"] },
  objects: { path: "objects", parameters: ["name", "cluster"] },
};
