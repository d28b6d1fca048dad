// What is stored for Notifications, and where. Format 1 has none of it.

import { hashOf } from "../../model/hash.ts";
import type { Notice, NoticeType } from "../../model/notification.ts";
import type { ObjectRef } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Key } from "../../model/store.ts";

/** What one Notification has been told about one instance, cluster or approval, and what it has yet to be sent. */
export interface Outbox {
  notification: string;
  topic: string;
  /** The last thing that was found to be so. */
  last: { type: NoticeType | "mended"; version: string };
  sequence: number;
  /** The oldest first. `since` is when the day began for which a notice is tried. */
  unsent: { notice: Notice; since: number }[];
  /** The last that the receiver has taken, or that has become a dead letter. */
  sent?: (Pick<Notice, "id" | "type"> & { isGivenUp?: true }) | undefined;
  /** Since when the receiver has failed to take the first of them. */
  failingSince?: number | undefined;
}

/** How a Notification's receiver has last answered. */
export interface Receiver {
  notification: string;
  trouble: { reason: Reason; since: number; retryAt: number } | undefined;
}

/** When something entered the catalog. */
export interface Entered {
  catalog: number;
  at: number;
}

/** All that a Notification needs to know of a rule. */
export interface HeardRule {
  /** Of the rule's own document. */
  labels: Record<string, string>;
  ownsNothing: boolean;
  /** The names of its roles that only report on others. */
  reports: string[];
}

/** What a delivery keeps while a Notification hears of its rule. */
export interface DeliveryNews {
  /** Differs whenever there may be something to tell. An attempt that is under way keeps the state before it. */
  state: string;
  /** What was last ready or withdrawn, and the catalog under which that came about. */
  reached: { version: string; catalog: number } | undefined;
  /** Since when the delivery has waited, been in conflict, or not been ready. */
  waitingSince: number | undefined;
}

/** An object whose deletion a cluster has accepted. It has a `uid` once the cluster has shown that it is still there. */
export interface Terminating extends ObjectRef {
  uid?: string;
}

export const OUTBOX_PARTITIONS = {
  outboxes: (notification: string): string => `outbox/${hashOf(notification)}`,
  receivers: "receiver",
} as const;

export const OUTBOX_KEYS = {
  outbox: ({ notification, topic }: Pick<Outbox, "notification" | "topic">): Key => ({
    partition: OUTBOX_PARTITIONS.outboxes(notification),
    id: hashOf(topic),
  }),
  receiver: (notification: string): Key => ({ partition: OUTBOX_PARTITIONS.receivers, id: hashOf(notification) }),
} as const;
