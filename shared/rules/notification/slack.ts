// The body for one of Slack's incoming webhooks.

import { escapeForSlack } from "../../content/slack.ts";
import { stringifyJson } from "../../model/json.ts";
import { NOTICE_TYPES, type Notice, type NoticeCluster, type NoticeType } from "../../model/notification.ts";

const MOST_LINES = 10;
const MOST_CLUSTERS = 5;
const LONGEST_NAME = 100;
const LONGEST_REASON = 300;

const WORDS: Record<NoticeType, { state: string; inSummary: string; needsPerson: boolean }> = {
  "instance.ready": { state: "is ready", inSummary: "ready", needsPerson: false },
  "instance.failed": { state: "has failed", inSummary: "failed", needsPerson: true },
  "instance.stuck": { state: "is stuck", inSummary: "stuck", needsPerson: true },
  "instance.withdrawn": { state: "is withdrawn", inSummary: "withdrawn", needsPerson: false },
  "approval.waiting": { state: "waits for approval", inSummary: "waiting for approval", needsPerson: true },
  "catalog.rejected": { state: "was rejected", inSummary: "rejected", needsPerson: true },
  "cluster.unreachable": { state: "is unreachable", inSummary: "unreachable", needsPerson: true },
  "cluster.ready": { state: "answers again", inSummary: "answering again", needsPerson: false },
};

/** One line for each notice. Of many, those that still need a person are chosen first, and the rest are counted. */
export function slackMessage(notices: Notice[]): string {
  // A notice that a later one has overtaken would mislead without that one.
  const newest = new Set(new Map(notices.map((notice) => [notice.series, notice])).values());
  const rank = (notice: Notice): number => (newest.has(notice) ? 1 + Number(WORDS[notice.type].needsPerson) : 0);
  const chosen = new Set(notices.toSorted((a, b) => rank(b) - rank(a)).slice(0, MOST_LINES));
  const lines = notices.filter((notice) => chosen.has(notice)).map(lineOf);
  if (notices.length > 1) lines.unshift(summaryOf(notices));
  if (notices.length > MOST_LINES) lines.push(`… and ${notices.length - MOST_LINES} more`);
  // Without markup and previews, a subject cannot pass for fairlead's own words, or have Slack fetch a page.
  return stringifyJson({
    text: escapeForSlack(lines.join("\n")),
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
  });
}

function summaryOf(notices: Notice[]): string {
  const counts = NOTICE_TYPES.map((type) => ({ type, count: notices.filter((each) => each.type === type).length }));
  const parts = counts.filter(({ count }) => count > 0).map(({ type, count }) => `${count} ${WORDS[type].inSummary}`);
  return `fairlead: ${parts.join(", ")}`;
}

function lineOf(notice: Notice): string {
  const { type, data } = notice;
  const { state, needsPerson } = WORDS[type];
  const troubled = data.clusters.filter(({ reason }) => reason);
  const where = type.startsWith("instance.") ? whereOf(needsPerson ? troubled : data.clusters) : "";
  const reason = (needsPerson ? data.reason : undefined) ?? troubled[0]?.reason;
  return `${nameOf(notice)} ${state}${where}${reason ? `: ${oneLine(reason.message, LONGEST_REASON)}` : ""}`;
}

function nameOf({ type, subject, data: { rule } }: Notice): string {
  const name = oneLine(subject, LONGEST_NAME);
  if (type.startsWith("instance.")) return name ? `${rule}: "${name}"` : String(rule);
  return type.startsWith("cluster.") ? `The cluster ${name}` : `An edit of ${name}`;
}

function whereOf(clusters: NoticeCluster[]): string {
  if (clusters.length > MOST_CLUSTERS) return ` in ${clusters.length} clusters`;
  return clusters.length > 0 ? ` in ${clusters.map(({ name }) => name).join(", ")}` : "";
}

function oneLine(text: string, longest: number): string {
  const characters = [...text.slice(0, 2 * longest + 1).replace(/[\s\p{Cc}]+/gu, " ")];
  return characters.length > longest ? `${characters.slice(0, longest).join("")}…` : characters.join("");
}
