// The shapes of everything that is stored. Changing one means raising RECORD_FORMAT and migrating.

import type { Answered } from "../../model/answers.ts";
import type { PendingApproval } from "../../model/approval.ts";
import type { Query, Sighting, Upheavals } from "../../model/cluster.ts";
import type { Conditions } from "../../model/conditions.ts";
import type { ObjectChange, Unready } from "../../model/destination.ts";
import type { SourceFile } from "../../model/document.ts";
import type { CloudEvent } from "../../model/event.ts";
import type { Hidden } from "../../model/hidden.ts";
import type { HookRefusal } from "../../model/hook.ts";
import type { Identity } from "../../model/identity.ts";
import type { Owned } from "../../model/inventory.ts";
import type { Json, JsonObject } from "../../model/json.ts";
import type { Kind } from "../../model/kind-names.ts";
import type { Notice } from "../../model/notification.ts";
import type { Problem, Reason } from "../../model/problem.ts";
import type { Withdrawal } from "../../model/rule.ts";
import type { ClusterChange, DeliveryStatus, InstanceStatus } from "../../model/status.ts";
import type { Key } from "../../model/store.ts";
import type { Trace } from "../../model/trace.ts";
import type { AuditRecord, DeliveryAudit } from "./audit.ts";
import type { DeliveryPast, InstancePast } from "./journal.ts";
import type { DeliveryNews, Entered, HeardRule, Terminating } from "./outbox.ts";
import type { GitSource } from "./repository.ts";

/** Per identity, the greatest wins. */
export interface Order {
  sequence: string;
  /** The event's time, or else when it was received, in a form that compares as text. */
  time: string;
  received: string;
  /** Of the event's content. */
  hash: string;
  /** The cluster that the event named. It has no part in the order, and outlasts the event in a tombstone. */
  cluster?: string;
}

export interface Input {
  event: CloudEvent;
  order: Order;
  /** The name of the token or Webhook that sent the event. */
  sender?: string | undefined;
  /** The event was made from a secret. */
  secret?: boolean;
  /** The event came from the queue, so the journal has it. Those of a listing or a group are in no journal. */
  journaled?: true;
  /** The event only wraps what a parent has given its child, and this says whether the parent still names the child. */
  fromParent?: "wanted" | "dropped";
}

/** A fingerprint for each thing that a render read. */
export type Reads = Record<string, string>;
/** The results of clock and random functions. */
export type MemoValues = Record<string, Json>;

export interface Wanted {
  state: unknown;
  targets: string[];
  secret: boolean;
  /** The names in the state that came from a secret. */
  hidden?: Hidden | undefined;
  /** The clusters in which the instance has a seat. See `evaluate/seats.ts`. */
  seats?: string[] | undefined;
  /** Of all the above, and of a group's children. */
  hash: string;
  /** It was adopted or reclaimed without its event. It has no state, and its objects stay as they are until the next. */
  kept?: true;
}

export interface Instance extends InstancePast {
  rule: string;
  id: string;
  identity: Identity;
  status: InstanceStatus;
  reason: Reason;
  /** The newest event. A group has none, and a tombstone only if an edit made it one. */
  input?: Input | undefined;
  /** The last event that worked, while a newer one does not. */
  accepted?: Input | undefined;
  order?: Order | undefined;
  /** From the last decision that was a Create. It outlives a failure, so that a failure deletes nothing. */
  wanted?: Wanted | undefined;
  /** It waits or has failed, and yet `wanted` is what its last decision asked for. */
  stillWishes?: true | undefined;
  /** It waits or has failed, and wants nothing because of an end: an earlier Delete, or an expiry meanwhile. */
  hasEnded?: true | undefined;
  /** Rises whenever `wanted` changes, to about the time of that change. */
  generation: number;
  /** The one target that the instance has ever had, if there is only one. */
  soleTarget?: string | undefined;
  retargeting?: Retargeting | undefined;
  /** The generation at which the instance last came into being. */
  createdGeneration: number;
  catalog: number;
  reads: Reads;
  memo: MemoValues;
  /** Of the resource that was read. */
  resourceVersion?: string | undefined;
  /** When the decision began that read that resource. */
  readAt?: number | undefined;
  /** It waits for something that no recorded read will announce. */
  retry: boolean;
  /** The instance was decided from its members, which the conditional write of this record does not cover. */
  usedMembers?: true | undefined;
  /** Since when it has waited, unless for a window of its rule. */
  waitingSince?: number | undefined;
  /** When it is to be decided again in any case. */
  wakeAt?: number | undefined;
  /** Entries that may not be in the audit log yet, the newest last. See `audit/instances.ts`. */
  audit?: AuditRecord[] | undefined;
  /** Of the event that led to this generation. */
  trace?: Trace | undefined;
  updatedAt: number;
}

/** The generations `from` and `to`, and those between, differ only in their targets. See `catalog/retargeting.ts`. */
export interface Retargeting {
  from: number;
  to: number;
  /** For each target that has come or gone meanwhile, the generation at which it last did. */
  moved: Record<string, number>;
  /** While the instance is due at this time, the deliveries to all other targets are known to have heard of it. */
  unsettled: { dueAt: number; targets: string[] } | undefined;
}

export interface DeliveryRef {
  rule: string;
  instance: string;
  cluster: string;
}

/** One instance at one target. `cluster` is the target's key, whatever its type. */
export interface Delivery extends DeliveryRef, DeliveryPast, LastRender, LastAttempt, GateProgress {
  subject: string;
  /** `pending` means that an attempt has begun and not ended. */
  status: DeliveryStatus;
  reason?: Reason | undefined;
  /** The instance's `generation` and `createdGeneration`, as the delivery last saw them. */
  generation: number;
  createdGeneration: number;
  /** The delivery has succeeded since the instance was created. */
  delivered: boolean;
  /** For a target outside the clusters: the instance's source cluster, with which the delivery is paused and retried. */
  sourceCluster?: string | undefined;
  inventory: Owned[];
  hasLetter: boolean;
  /** The delivery has been stuck, and has not settled since. */
  inStuckIndex?: true | undefined;
  news?: DeliveryNews | undefined;
  /** Entries that may not be in the audit log yet. See `audit/deliveries.ts`. */
  audit?: DeliveryAudit[] | undefined;
  /** When the present effort began, for the back-off. */
  since: number;
  updatedAt: number;
}

/** What a delivery keeps of its last render. */
interface LastRender {
  catalog: number;
  reads: Reads;
  memo: MemoValues;
  /** The delivery is rendered again this often, since its content comes from a URL. */
  refreshMs?: number | undefined;
  outputs?: JsonObject | undefined;
  /** As the rule last asked, for when the rule is gone. */
  withdrawal: Withdrawal;
  secret: boolean;
  /** The names and keys that came from a secret. `reason` is stored without them, and the rest with. */
  hidden?: Hidden | undefined;
}

/** What a delivery keeps of its last write. */
interface LastAttempt {
  /** Hashes of what the attempt wanted, and of where it went. */
  desired?: string | undefined;
  access?: string | undefined;
  changes: ObjectChange[];
  drift: boolean;
  /** Something that it wrote has not been ready since then. */
  unready?: (Unready & { since: number }) | undefined;
  /** How many rebuilds of its cluster the delivery has taken note of. Format 1 has no such count. */
  rebuilds?: number | undefined;
  /** Names that an unfinished attempt may yet create. */
  recheck?: { at: number; names: Owned[] } | undefined;
  /** The target has asked to be left alone until then. */
  notBefore?: number | undefined;
  /** What it has deleted, and has not seen gone. Only a rule that a Notification hears of has this. */
  terminating?: Terminating[] | undefined;
  /** Only while the delivery is pending, between two calls of an attempt that outlasts one call. */
  progress?: DeliveryProgress | undefined;
}

/** How far a delivery has come through its dependencies, checks and limits. */
interface GateProgress {
  /** As the rule last asked. */
  conditions?: Conditions | undefined;
  /** The concurrency limit under which the delivery holds a permit, or waits for one. */
  limitName?: string | undefined;
  /** The `desired` for which the checks before the write have passed, and the `desired` that was last delivered in full. */
  checksPassedFor?: string | undefined;
  completed?: string | undefined;
  /** The hash of the event that was then the instance's. */
  completedEvent?: string | undefined;
  /** How many attempts at `desired` have gone wrong. */
  failures?: number | undefined;
}

export interface DeliveryProgress {
  begunAt: number;
  done: ObjectChange[];
  /** A hash that differs after each call that got further, and the calls in a row that did not. */
  position?: string;
  stalls: number;
  /** Somebody has asked meanwhile for the objects to be verified, those that are done too. */
  doubted: boolean;
}

/** Points from a name in a cluster to a delivery that provides or needs it. The delivery's own record has the last word. */
export interface Link {
  name: string;
  cluster: string;
  role: "provides" | "needs";
  delivery: DeliveryRef;
  at: number;
}

/** Points to an instance or a delivery that is stuck. The record has the last word. */
export interface StuckEntry extends DeliveryRef {
  of: "instance" | "delivery";
  at: number;
}

/** The rule has a delivery for this cluster, or had one lately. */
export interface RuleClusterEntry {
  rule: string;
  cluster: string;
  at: number;
  /** An instance whose delivery there is not withdrawn. Without one, there may be none, and `at` is since when. */
  witness?: string | undefined;
  /** The kinds that were delivered there, which tells a search where to look. */
  kinds?: Kind[] | undefined;
}

/** The permits that are taken under one concurrency limit. The row is due when a claim runs out, or when somebody may be let in. */
export interface Permits {
  name: string;
  limit: number;
  claims: (DeliveryRef & { until: number })[];
}

/** The instances of one rule that count towards one cluster's fullness. The row is due while anything is unsettled. */
export interface Seats {
  rule: string;
  cluster: string;
  holders: string[];
  /** The commits that were about to take or give up a seat, each with the etag of the instance that it replaces. */
  unsettled: { instance: string; replaces: string | null; at: number }[];
}

/** A message that its group has not used up yet. */
export interface StoredMessage {
  rule: string;
  instance: string;
  body: Json;
  at: number;
}

export type DeadLetter = { id: string; at: number; reason: Reason } & (
  | { step: "decode"; body: string; received: string }
  | { step: "evaluate"; rule: string; identity: Identity; input: Input | undefined }
  | ({ step: "deliver"; subject: string; eventId: string | undefined; generation?: number } & DeliveryRef)
  | { step: "sweep"; task: Task }
  /** `rule` is the Notification. */
  | { step: "notify"; rule: string; target: string; topic: string; notice: Notice }
);

/** A person has dropped this letter while its instance or delivery stayed failed. */
export interface DroppedLetter {
  id: string;
  rule: string;
  cluster: string;
  /** Of the letter's reason. */
  message: string;
  eventId: string | undefined;
  generation: number | undefined;
}

/** How far a walk through records has come. */
export interface Cursor {
  after?: string | undefined;
  ended?: true;
}

/** The stored instances of one rule that a listing has not shown yet. */
export interface Unseen {
  stored: Cursor;
  /** By id: the `resourceVersion` that each was decided from, or null where it must be decided again in any case. */
  versions: Record<string, string | null>;
}

export interface Relisting {
  /** By rule and source. */
  unseen?: Record<string, Unseen>;
  /** The server's token for the page in hand, or null after the last, and the `uid` of each object that is done in it. */
  page?: { from: string | null; done: string[] } | undefined;
}

export interface Refreshing {
  /** The rule's outdated dependency rows, by read and fingerprint, each with whether a record still has it. */
  pass?: {
    outdated: Record<string, { id: string; etag: string; held: boolean }>;
    /** Only the deliveries to these clusters can be behind. Without the list, any can. */
    clusters?: string[] | undefined;
    instances: Cursor;
    deliveries: Cursor;
  };
}

export interface Observing {
  /** The etag of the Weighing that the last call has left. */
  weighing?: string | undefined;
}

export type TaskProgress = Relisting & Refreshing & Observing;

/** What an edit would delete of one rule's objects, as far as that has been counted. */
export interface DeletionCount {
  /** What the count has read of the edited catalog. It holds for any revision in which that is the same. */
  basis: Reads;
  /** The clusters to which the edit was confined, if it was. The count has then passed over the other deliveries. */
  clusters?: string[] | undefined;
  cause: PendingApproval["cause"];
  /** The objects that would be deleted, and those that a removed rule would let go of. A text is shown in place of the name. */
  doomed: Record<string, string | true>;
  released: Record<string, string | true>;
  /** The ids of the instances that would end before they have been delivered. */
  undelivered: Record<string, true>;
  empties: boolean;
  instances: Cursor;
  /** By id, the groups that are still to be counted, each with a cursor through its children. */
  groups: Record<string, Cursor>;
  /** What the members of those groups would want. */
  members: Record<string, Record<string, Member>>;
}

export type Member = Pick<Instance, "identity" | "wanted">;

/** By rule. */
export type DeletionCounts = Record<string, DeletionCount>;

/** An edit that a call has begun to weigh, and has not finished. */
export interface Weighing {
  origin: string;
  tallies: DeletionCounts;
  stalls: number;
}

/** `stalls` counts the calls in a row that ran out of time and left `progress` as it was. */
export type Task = { id: string; since: number; progress?: TaskProgress; stalls?: number } & (
  | { type: "message"; body: string; received: string }
  | { type: "decide"; rule: string; identity: Identity; input: Input | undefined; trace?: Trace | undefined }
  | { type: "refresh"; rule: string; catalog: number }
  | { type: "wake"; rule: string | undefined; cluster: string | undefined }
  | { type: "observe" }
  | { type: "tidy" }
  /** Of one version of the health or the search of a cluster that has left. */
  | { type: "remove"; cluster: string; key: Key; etag: string }
  /** Of the repository of rules, and of its commits. */
  | { type: "poll-rules" }
  | { type: "mark-commits" }
  /** A look at an instance, for its Notifications. */
  | { type: "announce"; rule: string; instance: string }
  /** The sending of all that one Notification has to tell. */
  | { type: "notify"; rule: string }
  /** Of one object of the management cluster, by its `objectKey`, or else of all. */
  | { type: "report"; object: string | undefined }
  /** Never due. It marks that someone has had a turn, until it expires. */
  | { type: "turn" }
);

/** Some instance or delivery of this rule read this, and saw this fingerprint. */
export interface Dependency {
  rule: string;
  read: string;
  fingerprint: string;
  /** No delivery read it but those to the cluster that the read names, if it names one. Others have a row of their own. */
  local?: true | undefined;
  notedAt?: number;
}

/** A rule has seen a whole listing of one query, at this revision of its source. */
export interface Listing {
  rule: string;
  cluster: string;
  query: Query;
  revision: string;
}

/** What a catalog is compiled from. */
export interface CatalogSource {
  files: SourceFile[];
  git?: GitSource;
  /** The Kubernetes version of each SveltosCluster that has been ready. */
  versions: Record<string, string>;
  /** What was read from the management cluster. */
  objects?: JsonObject[];
  /** The errors of those that are left out, or are here in their last good version. */
  rejected?: Problem[];
  /** By `objectKey`, the content of each object that a document stands for. */
  fetched?: Record<string, JsonObject>;
  /** The clusters that each ClusterSet has selected. */
  selections?: Record<string, string[]>;
  /** Of each cluster that has been renamed, rebuilt or restored. Any other goes by its name. */
  lineages?: Lineage[];
  delivery?: "sveltos";
  dryRun?: true;
}

/** What the catalog knows of a cluster's past. */
export interface Lineage {
  key: string;
  /** All that it has had, the present one last. */
  names: string[];
  upheavals: Upheavals;
}

/** What a cluster is recognised by. It is kept for 30 days after the cluster has left the catalog. */
export interface ClusterRecord extends Lineage {
  /** Hashes of the way to the cluster, and of its labels. */
  way: string;
  labels: string;
  /** Once the cluster has said who it is. `objectUid` is that of its own object at the time. */
  identity: (Pick<Sighting, "uid" | "server"> & { objectUid: string }) | undefined;
  changes: (Pick<ClusterChange, "change" | "message"> & { at: number })[];
}

export interface CatalogHead {
  number: number;
  /** A keyed hash of a CatalogSource. That of format 1 has no key. */
  revision: string;
  /** When the newest package that has published was made. An older one cannot publish over it. */
  packagedAt?: number | undefined;
  /** Rules that go on under an older revision until the change to them is approved. */
  holds: StoredApproval[];
  /** Rules that have left the catalog, and may still have objects. Format 1 has no such list. */
  removed?: RemovedRule[] | undefined;
  /** By name, when each Notification, pending approval and rejected object came. Only a catalog with Notifications has it. */
  entered?: Record<string, Entered> | undefined;
  /** The id of the CatalogAudit of the change that made this head. */
  audit?: string | undefined;
  /** No record here was first written in format 1. An import takes this from the backup's head. */
  neverFormat1?: true | undefined;
}

export interface StoredApproval extends PendingApproval {
  /** The revision that the rule runs under meanwhile. */
  revision: string;
  /** The digest of its Shown. Format 1 has none. */
  shown?: string | undefined;
  /** An edit has added to it since it was first counted, so an approval may be meant for the earlier count. */
  widened?: true;
}

/** The objects that a pending approval has counted. They are kept apart from the head, which every delivery reads. */
export interface Shown {
  digest: string;
  objects: string[];
}

export interface RemovedRule {
  rule: string;
  /** The last that it had. Its deliveries may have stored an earlier one. */
  withdrawal: Withdrawal;
  /** Who approved its removal, if that needed approval. */
  approvedBy?: string | undefined;
  /** What Notifications, team scope and the audit log go by. An earlier version kept it only for Notifications. */
  heardAs?: HeardRule | undefined;
  /** It was a Notification, whose rows are still to be cleared away. */
  hadOutboxes?: true;
}

/** How a rule's object in the management cluster was when it was deleted. */
export interface Departure {
  uid: string;
  /** Undefined where that is not known. */
  last: JsonObject | undefined;
  /** Until then, the watch may still tell. */
  awaitedUntil: number;
}

export interface Rejection {
  problems: Problem[];
}

/** A script, or a rule's templates, ran out of time. */
export interface Overrun {
  script: string;
  revision: string;
  reason: Reason;
  /** How often, and when last. Format 1 has neither, and its entries count for nothing. */
  strikes?: number;
  at?: number;
}

export interface Controls {
  pausedAll: boolean;
  pausedRules: string[];
  pausedClusters: string[];
  suspended: Overrun[];
  /** The id of the backup that is being imported. Nothing is decided or delivered meanwhile. */
  restoring?: string | undefined;
  /** The last import, and whether the pause that it began has ended. */
  restored?: { at: number; resumed: boolean } | undefined;
  /** The keys that the store had before, the oldest first, each with the time at which it was replaced. */
  earlierKeys?: { secret: string; until: number }[] | undefined;
  /** The rules of which some instance has an adopted id. */
  adopted?: string[] | undefined;
}

/** The search of one cluster for objects that carry our marks. It is due until it has ended. */
export interface Search {
  cluster: string;
  since: number;
  /** The last kind that has been listed. */
  after?: string | undefined;
  /** Every kind has been. */
  listed: boolean;
  /** The rules for which it found an owner that the store did not know. */
  rules: string[];
  /** Objects of rules that are not in the catalog. */
  strays: { rule: string; objects: number; sample: string[] }[];
  /** The kinds that could not be listed, and whether one of them may yet answer. */
  unlisted: string[];
  again: boolean;
  /** How many unknown objects the searches have taken on an agent's word, since an operator last asked for a search. */
  taken?: number | undefined;
}

export interface Health {
  cluster: string;
  state: "ready" | "unreachable" | "not-ready" | "unknown";
  reason?: Reason | undefined;
  /** Known once the cluster has been ready. */
  version?: string | undefined;
  since: number;
  /** Since when probes or liveness checks have failed, and whether that is long enough for it to count as down. */
  failingSince?: number | undefined;
  down?: true | undefined;
  /** The last time that the cluster answered, and who it then said that it was. */
  seen?:
    | {
        at: number;
        as: Sighting | undefined;
        objectUid: string;
        /** The sign of a restore that came too soon after another, and is acted on later. */
        waitingSign?: string;
      }
    | undefined;
}

/** What AWS said, kept so that not every process has to ask. */
export interface StoredAnswer extends Answered {
  question: string;
}

export interface WatchRef {
  cluster: string;
  query: Query;
  purpose: "source" | "drift" | "catalog";
}

export interface WatchState extends WatchRef {
  /** Of the rules that it serves. When they change, it lists again. */
  fingerprint: string;
  /** The newest catalog that is known to have asked for it. */
  catalog: number;
  resourceVersion?: string | undefined;
  listedAt: number;
  reason?: Reason | undefined;
  /** Present until a drift watch has compared its last listing with what was delivered. */
  comparison?: Comparison | undefined;
}

/** How far a comparison has come. Objects go by `namespace/name`. */
export interface Comparison {
  /** The token of the first page that is not done with. */
  page: string;
  /** The objects up to this one are. */
  after: string;
  stretch?: Stretch | undefined;
}

/** Pages that are being held against the deliveries. */
export interface Stretch {
  upTo: string;
  /** Empty at the end of the listing. */
  nextPage: string;
  /** The key of the last delivery that is done with. */
  delivery: string;
}

/** The last scheduled run that took this share of the watches held it, or means to hold it, until then. */
export interface WatchShare {
  share: number;
  until: number;
}

/** An agent watches this cluster. The record expires unless the agent renews it. */
export interface AgentPresence {
  cluster: string;
}

/** What was last written into the status of a rule. Its CRD may have kept only some of it. */
export interface Reported {
  /** An `objectKey`. */
  object: string;
  uid: string;
  hash: string;
  /** The last Kubernetes Event. */
  announced: Reason & { at: number };
}

/** How many requests one Webhook has refused, and the last few of them, the newest first. */
export interface HookRefusals {
  webhook: string;
  count: number;
  last: HookRefusal[];
}

/** A kind of which some cluster holds objects under drift detection, or of which rules read objects. */
export interface DriftKind {
  purpose?: "catalog";
  cluster: string;
  apiVersion: string;
  kind: string;
}
