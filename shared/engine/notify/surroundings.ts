// What needs a person, apart from instances: approvals, rejected edits, and clusters that do not answer.

import { hashOf } from "../../model/hash.ts";
import { describeLosses } from "../../model/losses.ts";
import type { NoticeData } from "../../model/notification.ts";
import { describeReason, type Problem } from "../../model/problem.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { objectOf } from "../catalog/documents.ts";
import type { Context } from "../context.ts";
import type { Health } from "../store/records.ts";
import { KEYS } from "../store/tables.ts";
import { approvalTopic, enteredOf, hearsOfRule, namespaceOfKey, notificationsFor, rejectionTopic } from "./hearing.ts";
import { reasonToTell } from "./instance-fact.ts";
import { type Fact, tell, wakeSender } from "./outbox.ts";

const NO_DATA: NoticeData = { rule: null, event: null, reason: null, clusters: [] };
const MOST_PROBLEMS = 5;
const FILES = "files";

/** For each new catalog, whose head stays due until this has been done. */
export async function announceCatalog(ctx: Context, catalog: Catalog): Promise<void> {
  for (const notification of notificationsFor(catalog, "approval.waiting", "catalog.rejected")) {
    const tellOf = (topic: string, fact: Omit<Fact, "isPast">): Promise<void> => {
      const entered = enteredOf(catalog, topic).catalog;
      const isPast = entered < enteredOf(catalog, notification.key).catalog;
      return tell(ctx, notification, topic, () => ({ ...fact, version: hashOf([entered, fact.version]), isPast }));
    };
    for (const approval of catalog.head.holds) {
      const { rule, cause } = approval;
      if (!hearsOfRule(catalog, notification, rule)) continue;
      const message = `a change that would ${describeLosses(approval)} waits for "fairlead approve"`;
      const data = { ...NO_DATA, rule, reason: { code: "AwaitingApproval", message } };
      await tellOf(approvalTopic(rule), { type: "approval.waiting", version: cause, subject: rule, data });
    }
    const rejected = catalog.revision.source.rejected ?? [];
    for (const object of new Set(rejected.map(objectOf))) {
      if (namespaceOfKey(object) !== notification.namespace) continue;
      const problems = rejected.filter((problem) => objectOf(problem) === object);
      await tellOf(rejectionTopic(object), rejectionOf(object, problems));
    }
  }
  // Its sender clears away the rows of a removed Notification.
  for (const { rule, hadOutboxes } of catalog.removed.values()) if (hadOutboxes) await wakeSender(ctx, rule);
}

function rejectionOf(subject: string, problems: Problem[]): Omit<Fact, "isPast"> {
  const more = problems.length > MOST_PROBLEMS ? [`and ${problems.length - MOST_PROBLEMS} more`] : [];
  const message = [...problems.slice(0, MOST_PROBLEMS).map(describeReason), ...more].join("\n");
  const data = { ...NO_DATA, reason: { code: "Rejected", message } };
  return { type: "catalog.rejected", version: hashOf(message), subject, data };
}

/** Call it after each reading of the files. An error there keeps the edits of every namespace from taking effect. */
export async function announceFiles(ctx: Context, catalog: Catalog | undefined): Promise<void> {
  for (const notification of catalog ? notificationsFor(catalog, "catalog.rejected") : []) {
    await tell(ctx, notification, FILES, async (last) => {
      const problems = (await ctx.tables.rejection.get(KEYS.rejection))?.value.problems;
      if (!problems) return last && { type: "mended", version: "", isPast: false, subject: FILES, data: NO_DATA };
      const fact = { ...rejectionOf(FILES, problems), isPast: false };
      if (notification.isInFiles || notification.namespace === "default") return fact;
      // The errors may quote the rules of other namespaces.
      const reason = { code: "Rejected", message: "an edit of the operator's files has errors" };
      return { ...fact, data: { ...NO_DATA, reason } };
    });
  }
}

/** Call it after each probe, so that the next probe makes up for a crash. */
export async function announceCluster(ctx: Context, catalog: Catalog, key: string): Promise<void> {
  const name = catalog.nameOf(key);
  for (const notification of notificationsFor(catalog, "cluster.unreachable", "cluster.ready")) {
    if (!name.startsWith(`${notification.namespace}/`) || catalog.keysBeside(key)[0] !== key) continue;
    await tell(ctx, notification, `cluster/${key}`, async (last) => {
      const health = (await ctx.tables.health.get(KEYS.health(key)))?.value;
      const isNews = health?.state === "unreachable" || (health?.state === "ready" && last !== undefined);
      return isNews ? factOfCluster(name, health, enteredOf(catalog, notification.key).at) : undefined;
    });
  }
}

function factOfCluster(name: string, { state, since, reason }: Health, heardSince: number): Fact {
  const isReady = state === "ready";
  return {
    type: isReady ? "cluster.ready" : "cluster.unreachable",
    version: "",
    isPast: !isReady && since < heardSince,
    subject: name,
    data: { ...NO_DATA, clusters: [{ name, status: state, reason: reasonToTell(reason) }] },
  };
}
