// What fairlead tells others, and who is told.

import type { Allowance } from "./allowance.ts";
import type { Effect } from "./effect.ts";
import type { JsonObject } from "./json.ts";
import { declareSlot, type Slot } from "./offer.ts";
import type { Reader } from "./reader.ts";
import type { Requirement } from "./selector.ts";

export const NOTICE_TYPES = [
  "instance.ready",
  "instance.failed",
  "instance.stuck",
  "instance.withdrawn",
  "approval.waiting",
  "catalog.rejected",
  "cluster.unreachable",
  "cluster.ready",
] as const;

export type NoticeType = (typeof NOTICE_TYPES)[number];

export type NoticeReason = { code: string; message: string };

export type NoticeCluster = {
  name: string;
  status: string;
  reason: NoticeReason | null;
  outputs?: JsonObject;
};

/** It holds nothing secret. Every type has every field. */
export type NoticeData = {
  rule: string | null;
  event: { id: string; source: string } | null;
  /** What is the matter, unless only `clusters` can say. */
  reason: NoticeReason | null;
  clusters: NoticeCluster[];
};

/** One thing to tell one receiver. It is stored whole, so each try sends the same. */
export interface Notice {
  id: string;
  type: NoticeType;
  subject: string;
  /** The same for all notices about one instance, cluster or approval. Several instances of a rule may share a subject. */
  series: string;
  /** Rises with each notice of a series. */
  sequence: number;
  at: number;
  data: NoticeData;
}

/** One Notification, compiled. A rule with the same key and no roles gives it a status, and lets it be paused. */
export interface Notification {
  key: string;
  namespace: string;
  /** It is in the files, and so is the operator's own. */
  isInFiles: boolean;
  types: ReadonlySet<NoticeType>;
  /** Of the labels of a rule's document. An empty selector takes every rule. */
  rules: Requirement[];
  stuckAfterMs: number;
  /** The key of the target that its messages go to. */
  target: string;
  /** Each message is one notice, or sums up all that have come within so long. */
  batching: "none" | { gatherMs: number };
  /** Reads the receiver's address and keys. It throws a Halt while they cannot be used. */
  open(read: Reader, sender: Sender): Promise<Compose>;
}

export const NOTIFICATIONS: Slot<Notification> = declareSlot();

/** The fairlead that sends. */
export interface Sender {
  installation: string;
  allowNotify: Allowance[];
}

/** Makes the message for one try. */
export type Compose = (notices: [Notice, ...Notice[]]) => Effect;
