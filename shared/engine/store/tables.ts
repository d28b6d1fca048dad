import { cachedIn } from "../../helpers/cache.ts";
import type { ClockReading } from "../../model/clock.ts";
import { hashOf } from "../../model/hash.ts";
import type { Identity } from "../../model/identity.ts";
import type { Key } from "../../model/store.ts";
import { parkedWith } from "../../model/target.ts";
import { type AgentTables, createAgentTables } from "./agent-tables.ts";
import { type AuditTables, createAuditTables } from "./audit-tables.ts";
import type { Codec } from "./codec.ts";
import { JOURNAL_KEYS, JOURNAL_PARTITIONS } from "./journal.ts";
import { createJournalTables, type JournalTables } from "./journal-tables.ts";
import { OUTBOX_KEYS, OUTBOX_PARTITIONS, type Outbox, type Receiver } from "./outbox.ts";
import type * as Records from "./records.ts";
import type { CommitMarks, Poll } from "./repository.ts";
import { Table } from "./table.ts";

const nameHashes = new Map<string, string>();

/** The same few rules and clusters are in nearly every key. */
function hashOfName(name: string): string {
  return cachedIn(nameHashes, 20_000, name, () => hashOf(name));
}

/** A partition's name up to any slash says which table it belongs to. */
export const PARTITIONS = {
  ...JOURNAL_PARTITIONS,
  ...OUTBOX_PARTITIONS,
  instances: (rule: string): string => `instance/${hashOfName(rule)}`,
  deliveries: (rule: string): string => `delivery/${hashOfName(rule)}`,
  listings: (rule: string): string => `listing/${hashOf(rule)}`,
  inboxes: (rule: string): string => `notice/${hashOfName(rule)}`,
  permits: "slot",
  seats: (rule: string): string => `seat/${hashOfName(rule)}`,
  links: ({ name, cluster }: { name: string; cluster: string }): string => `link/${hashOf([name, cluster])}`,
  letters: "letter",
  dropped: "dropped-letter",
  tasks: "task",
  dependencies: "dependency",
  sources: "revision",
  health: "cluster",
  clusterRecords: "cluster-record",
  answers: "answer",
  watches: "watch",
  shares: "share",
  agents: "agent",
  driftKinds: "drift-kind",
  reports: "report",
  refusals: "refusal",
  proofs: "proof",
  searches: "search",
  stuckIndex: "flag",
  ruleClusterIndex: "reach",
} as const;

export function rowName({ partition, id }: Key): string {
  return `${partition}/${id}`;
}

export function tableOf({ partition }: Key): string {
  return partition.replace(/\/.*/, "");
}

export const KEYS = {
  ...JOURNAL_KEYS,
  ...OUTBOX_KEYS,
  instance: (rule: string, id: string): Key => ({ partition: PARTITIONS.instances(rule), id }),
  delivery: ({ rule, instance, cluster }: Records.DeliveryRef): Key => ({
    partition: PARTITIONS.deliveries(rule),
    id: `${instance}/${hashOfName(cluster)}`,
  }),
  listing: ({ rule, cluster, query }: Omit<Records.Listing, "revision">): Key => ({
    partition: PARTITIONS.listings(rule),
    id: hashOf([cluster, query]),
  }),
  letter: (id: string): Key => ({ partition: PARTITIONS.letters, id }),
  dropped: (id: string): Key => ({ partition: PARTITIONS.dropped, id }),
  source: (revision: string): Key => ({ partition: PARTITIONS.sources, id: revision }),
  health: (cluster: string): Key => ({ partition: PARTITIONS.health, id: hashOfName(cluster) }),
  clusterRecord: (cluster: string): Key => ({ partition: PARTITIONS.clusterRecords, id: hashOfName(cluster) }),
  answer: (question: string): Key => ({ partition: PARTITIONS.answers, id: hashOf(question) }),
  watch: ({ cluster, query, purpose }: Records.WatchRef): Key => ({
    partition: PARTITIONS.watches,
    id: hashOf([cluster, query, purpose]),
  }),
  agent: (cluster: string): Key => ({ partition: PARTITIONS.agents, id: hashOf(cluster) }),
  report: (object: string): Key => ({ partition: PARTITIONS.reports, id: hashOf(object) }),
  refusals: (webhook: string): Key => ({ partition: PARTITIONS.refusals, id: hashOf(webhook) }),
  proof: (proof: string): Key => ({ partition: PARTITIONS.proofs, id: proof }),
  search: (cluster: string): Key => ({ partition: PARTITIONS.searches, id: hashOf(cluster) }),
  link: (link: Omit<Records.Link, "at">): Key => ({
    partition: PARTITIONS.links(link),
    id: `${link.role}/${hashOf(link.delivery)}`,
  }),
  permits: (name: string): Key => ({ partition: PARTITIONS.permits, id: hashOf(name) }),
  seats: ({ rule, cluster }: Pick<Records.Seats, "rule" | "cluster">): Key => ({
    partition: PARTITIONS.seats(rule),
    id: hashOfName(cluster),
  }),
  stuckEntry: (entry: Omit<Records.StuckEntry, "at">): Key => ({
    partition: PARTITIONS.stuckIndex,
    id: `${cellPrefix(entry)}${entry.instance}/${entry.of}`,
  }),
  ruleClusterEntry: (entry: Omit<Records.RuleClusterEntry, "at">): Key => ({
    partition: PARTITIONS.ruleClusterIndex,
    id: cellPrefix(entry),
  }),
  head: { partition: "catalog", id: "head" },
  rejection: { partition: "catalog", id: "rejection" },
  poll: { partition: "catalog", id: "poll" },
  commitMarks: { partition: "catalog", id: "commit-marks" },
  weighing: (origin: string): Key => ({ partition: "catalog", id: `weighing/${origin}` }),
  shown: (digest: string): Key => ({ partition: "catalog", id: `shown/${digest}` }),
  departure: (uid: string): Key => ({ partition: "catalog", id: `departure/${hashOf(uid)}` }),
  controls: { partition: "controls", id: "all" },
  clock: { partition: "clock", id: "reading" },
  installation: { partition: "installation", id: "name" },
} as const;

export const TAGS = {
  events: (subject: string): string => `events/${hashOf(subject)}`,
  instances: (subject: string): string => `instances/${hashOf(subject)}`,
  /** Deliveries that wait for their target to return or be resumed. */
  parked: (target: string): string => `parked/${hashOf(parkedWith(target))}`,
  /** Dependencies on objects of this kind and name. A read may name a namespace for a kind that has none. */
  read: ({ kind, name }: { kind: string; name: string }): string => `read/${hashOf([kind, name])}`,
  /** Deliveries that wait for a permit. */
  awaitingPermit: (name: string): string => `slot/${hashOf(name)}`,
  /** The outboxes from which a Notification has something to send. */
  unsent: (notification: string): string => `unsent/${hashOfName(notification)}`,
  drift: (cluster: string): string => `drift/${hashOf(cluster)}`,
} as const;

/** Ids start with the source cluster, so that a relist reads only that cluster's instances. */
export function clusterPrefix(cluster: string): string {
  return hashOfName(cluster).slice(0, 4);
}

/** Of the ids of one rule's dependencies. */
export function rulePrefix(rule: string): string {
  return `${hashOfName(rule)}/`;
}

/** Of the ids of the index entries of one rule in one cluster. */
export function cellPrefix({ rule, cluster }: { rule: string; cluster: string }): string {
  return `${rulePrefix(rule)}${hashOfName(cluster)}/`;
}

/** A group's id is a prefix of its members' ids (then a dot) and of the ids of its children (then a dash). */
export function instanceId(rule: string, identity: Identity): string {
  if (identity.id) return identity.id;
  const own = hashOf([rule, identity.cluster, identity.key]).slice(0, 20);
  if (identity.group) return `${instanceId(rule, identity.group)}.${own}`;
  return identity.parent ? `${identity.parent}-${own}` : clusterPrefix(identity.cluster) + own;
}

/** For a member, the id of its group. For any other instance, its own. */
export function groupIdOf(id: string): string {
  return id.replace(/\..*/, "");
}

export interface Tables extends JournalTables, AgentTables, AuditTables {
  instances: Table<Records.Instance>;
  deliveries: Table<Records.Delivery>;
  listings: Table<Records.Listing>;
  letters: Table<Records.DeadLetter>;
  dropped: Table<Records.DroppedLetter>;
  tasks: Table<Records.Task>;
  dependencies: Table<Records.Dependency>;
  sources: Table<{ revision: string; source: Records.CatalogSource }>;
  head: Table<Records.CatalogHead>;
  rejection: Table<Records.Rejection>;
  polls: Table<Poll>;
  commitMarks: Table<CommitMarks>;
  weighings: Table<Records.Weighing>;
  shown: Table<Records.Shown>;
  departures: Table<Records.Departure>;
  controls: Table<Records.Controls>;
  clock: Table<ClockReading>;
  health: Table<Records.Health>;
  clusterRecords: Table<Records.ClusterRecord>;
  answers: Table<Records.StoredAnswer>;
  watches: Table<Records.WatchState>;
  shares: Table<Records.WatchShare>;
  agents: Table<Records.AgentPresence>;
  driftKinds: Table<Records.DriftKind>;
  reports: Table<Records.Reported>;
  refusals: Table<Records.HookRefusals>;
  proofs: Table<{ proof: string }>;
  searches: Table<Records.Search>;
  inboxes: Table<Records.StoredMessage>;
  permits: Table<Records.Permits>;
  seats: Table<Records.Seats>;
  links: Table<Records.Link>;
  outboxes: Table<Outbox>;
  receivers: Table<Receiver>;
  stuckIndex: Table<Records.StuckEntry>;
  ruleClusterIndex: Table<Records.RuleClusterEntry>;
}

export function createTables(codec: Codec): Tables {
  return {
    ...createJournalTables(codec),
    ...createAgentTables(codec),
    ...createAuditTables(codec),
    instances: new Table(codec, ({ rule, id }) => KEYS.instance(rule, id)),
    deliveries: new Table<Records.Delivery>(codec, KEYS.delivery),
    listings: new Table<Records.Listing>(codec, KEYS.listing),
    letters: new Table(codec, ({ id }) => KEYS.letter(id)),
    dropped: new Table(codec, ({ id }) => KEYS.dropped(id)),
    tasks: new Table(codec, ({ id }) => ({ partition: PARTITIONS.tasks, id })),
    dependencies: new Table(codec, ({ rule, read, fingerprint, local }) => ({
      partition: PARTITIONS.dependencies,
      id: rulePrefix(rule) + codec.digest([rule, read, fingerprint, ...(local ? ["local"] : [])]),
    })),
    sources: new Table(codec, ({ revision }) => KEYS.source(revision)),
    head: new Table(codec, () => KEYS.head),
    rejection: new Table(codec, () => KEYS.rejection),
    polls: new Table(codec, () => KEYS.poll),
    commitMarks: new Table(codec, () => KEYS.commitMarks),
    weighings: new Table(codec, ({ origin }) => KEYS.weighing(origin)),
    shown: new Table(codec, ({ digest }) => KEYS.shown(digest)),
    departures: new Table(codec, ({ uid }) => KEYS.departure(uid)),
    controls: new Table(codec, () => KEYS.controls),
    clock: new Table(codec, () => KEYS.clock),
    health: new Table(codec, ({ cluster }) => KEYS.health(cluster)),
    clusterRecords: new Table(codec, ({ key }) => KEYS.clusterRecord(key)),
    answers: new Table(codec, ({ question }) => KEYS.answer(question)),
    watches: new Table<Records.WatchState>(codec, KEYS.watch),
    shares: new Table(codec, ({ share }) => ({ partition: PARTITIONS.shares, id: String(share) })),
    agents: new Table(codec, ({ cluster }) => KEYS.agent(cluster)),
    reports: new Table(codec, ({ object }) => KEYS.report(object)),
    refusals: new Table(codec, ({ webhook }) => KEYS.refusals(webhook)),
    proofs: new Table(codec, ({ proof }) => KEYS.proof(proof)),
    searches: new Table(codec, ({ cluster }) => KEYS.search(cluster)),
    inboxes: new Table(codec, ({ rule, instance, body }) => ({
      partition: PARTITIONS.inboxes(rule),
      id: `${instance}/${codec.digest(body)}`,
    })),
    links: new Table<Records.Link>(codec, KEYS.link),
    outboxes: new Table<Outbox>(codec, KEYS.outbox),
    receivers: new Table(codec, ({ notification }) => KEYS.receiver(notification)),
    stuckIndex: new Table<Records.StuckEntry>(codec, KEYS.stuckEntry),
    ruleClusterIndex: new Table<Records.RuleClusterEntry>(codec, KEYS.ruleClusterEntry),
    permits: new Table(codec, ({ name }) => KEYS.permits(name)),
    seats: new Table<Records.Seats>(codec, KEYS.seats),
    driftKinds: new Table(codec, (kind) => ({ partition: PARTITIONS.driftKinds, id: hashOf(kind) })),
  };
}
