import type { Syntax, Templates } from "../../content/templates.ts";
import type { Tenant } from "../../content/tenant.ts";
import type { Document } from "../../model/document.ts";
import type { Path } from "../../model/json.ts";
import type { Existing, OwnershipTerms } from "../../model/manifest.ts";
import type { Reason } from "../../model/problem.ts";
import type { DeliveryMode } from "../../model/rule-kind.ts";
import type { Requirement } from "../../model/selector.ts";
import type { Aim } from "../../patch/index.ts";
import type { Template } from "../../template/index.ts";
import type { TriggerSpec } from "./schema.ts";
import type { EventSource } from "./source.ts";

/** An EventTrigger or a plain ClusterProfile, validated and compiled. */
export interface Trigger {
  /** The rule's. */
  key: string;
  /** What only a ClusterProfile has. */
  eventless?: {
    continueOnError: boolean;
    maxFailures: number | undefined;
    predecessor: OwnershipTerms["predecessor"];
    /** The clusters that it names, or has from a ClusterSet. No change to such a cluster's own object tells of that. */
    listed: string[];
  };
  policy: Policy;
  name: string;
  document: Document;
  spec: TriggerSpec;
  syntax: Syntax;
  existing: Existing;
  delivery: DeliveryMode;
  /** Whose rights it writes with. */
  tenant: Tenant | undefined;
  ttlMs: number | undefined;
  patches: { text: string; template: Template; aim: Aim }[];
  templates: Templates;
  action: Template;
  /** The strings of the spec that have template actions in them. Paths start below `spec`. */
  fields: { path: Path; template: Template }[];
  destinationSelector: Requirement[];
  /** For each source cluster, the name of its EventSource, and that source if it exists. */
  bound: Map<string, { name: string; source: EventSource | undefined }>;
  idle: Reason | undefined;
  /** What it asks for that fairlead cannot do and must not do without. */
  blocking: string[];
}

export interface Policy {
  exclusions: { aim: Aim; paths: string[][] }[];
  /** How many clusters go at a time, out of so many. */
  limit: ((clusters: number) => number) | undefined;
}
