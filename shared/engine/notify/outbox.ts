// Turns what is found to be so into notices, each once.

import { asFault } from "../../helpers/fault.ts";
import { hashOf } from "../../model/hash.ts";
import type { Notice, NoticeData, Notification } from "../../model/notification.ts";
import type { Key } from "../../model/store.ts";
import type { Context } from "../context.ts";
import { isDryRun } from "../deliver/dry-run.ts";
import { backOff, HOUR_MS } from "../settings.ts";
import type { Outbox, Receiver } from "../store/outbox.ts";
import type { Index } from "../store/table.ts";
import { KEYS, TAGS } from "../store/tables.ts";
import { addTask } from "../sweep/tasks.ts";

/** Each change rewrites the whole row, so it holds about so many notices. So many clusters weigh as much as one more. */
const ROOM = 500;
const CLUSTERS_FOR_A_NOTICE = 100;

/** Shorter than the pause of `sweep` between two looks, so the last notice of a burst waits no longer than the first. */
export const WAKE_LASTS_MS = 50;

/** Something that is so now. It is told once for each `version`, and again after anything else has been so. */
export interface Fact {
  /** `mended` is never told. It lets the same trouble be told when it comes back. */
  type: Outbox["last"]["type"];
  version: string;
  /** It was so before the Notification came. */
  isPast: boolean;
  subject: string;
  data: NoticeData;
}

/**
 * `find` is called after the row has been read, and the row is written only if it is unchanged. Otherwise: (1) this worker
 * finds an instance ready, and stalls; (2) another worker tells of its withdrawal; (3) this worker tells "ready" after that.
 * Test: "a stalled worker does not tell of readiness after the withdrawal".
 */
export async function tell(
  ctx: Context,
  notification: Notification,
  topic: string,
  find: (last: Outbox["last"] | undefined) => Promise<Fact | undefined> | Fact | undefined,
): Promise<void> {
  if (isDryRun(ctx, (await ctx.catalogs.current()).revision)) return;
  const blank = { notification: notification.key, topic, sequence: 0, unsent: [] };
  for (;;) {
    const stored = await ctx.tables.outboxes.get(KEYS.outbox(blank));
    const outbox = stored?.value ?? blank;
    const last = stored?.value.last;
    const fact = await find(last);
    if (!fact || (fact.type === last?.type && fact.version === last.version)) return;
    const notice = noticeOf(ctx, notification, outbox, fact);
    if (!notice && !isWorthNoting(fact, last)) return;
    const next: Outbox = {
      ...outbox,
      last: { type: fact.type, version: fact.version },
      sequence: notice?.sequence ?? outbox.sequence,
      unsent: notice ? [...outbox.unsent, { notice, since: notice.at }] : outbox.unsent,
    };
    if (!(await ctx.tables.outboxes.swap(stored, next, indexOf(ctx, next)))) continue;
    if (notice) await wakeSenderSoon(ctx, notification.key);
    // A trouble is looked at once more. Otherwise: (1) this worker finds the trouble, and stalls; (2) the trouble ends, and
    // another worker has nothing to write; (3) this worker tells of the trouble, and nothing tells of its end.
    // Test: "a stalled worker that tells of a failure tells of its end too".
    if (!isTrouble(fact)) return;
  }
}

/** Of what is not told, only that is kept which decides what is told next. */
function isWorthNoting(fact: Fact, last: Outbox["last"] | undefined): boolean {
  return fact.type === "cluster.unreachable" || (last !== undefined && !isTrouble(fact));
}

function isTrouble({ type }: Fact): boolean {
  return type === "instance.failed" || type === "instance.stuck" || type === "cluster.unreachable";
}

function noticeOf(
  ctx: Context,
  { key, types }: Notification,
  outbox: Pick<Outbox, "topic" | "sequence">,
  { type, isPast, subject, data }: Fact,
): Notice | undefined {
  if (type === "mended" || isPast || !types.has(type)) return undefined;
  const at = ctx.now();
  // Taking the time keeps the sequence rising after a row has expired.
  const sequence = Math.max(at, outbox.sequence + 1);
  const id = hashOf([ctx.settings.installation, key, outbox.topic, sequence, type]);
  return { id, type, subject, series: hashOf([key, outbox.topic]), sequence, at, data };
}

/** Reads, changes and writes a row that exists, until no other writer comes between. */
export function changeOutbox(ctx: Context, row: Outbox, change: (outbox: Outbox) => Outbox): Promise<void> {
  return ctx.tables.outboxes.update(KEYS.outbox(row), (outbox) => {
    const next = outbox && change(outbox);
    return next && [next, indexOf(ctx, next)];
  });
}

/** What the outbox has to send beside these notices. */
export function unsentBeside({ unsent }: Outbox, ids: ReadonlySet<string>): Outbox["unsent"] {
  return unsent.filter(({ notice }) => !ids.has(notice.id));
}

/** The oldest notices, for which the row has no room. The newest always stays. */
export function overflowOf({ unsent }: Outbox): Outbox["unsent"] {
  let room = ROOM;
  const lastWithout = unsent.findLastIndex(({ notice }, index) => {
    room -= 1 + notice.data.clusters.length / CLUSTERS_FOR_A_NOTICE;
    return room < 0 && index < unsent.length - 1;
  });
  return unsent.slice(0, lastWithout + 1);
}

/** The sender finds a row by its tag. Being due is only the net under a wake-up that was lost. */
export function indexOf(ctx: Context, outbox: Outbox): Index {
  const { notification, unsent, last } = outbox;
  const now = ctx.now();
  const tag = TAGS.unsent(notification);
  if (overflowOf(outbox).length > 0) return { tag, dueAt: now };
  if (unsent[0]) return { tag, dueAt: backOff(now, unsent[0].since, ctx.settings.settleMs, HOUR_MS) };
  // An instance can stay ready for years, and must not be told of again.
  return last.type === "instance.ready" ? {} : { expiresAt: now + ctx.settings.letterMs };
}

export function wakeSender(ctx: Context, notification: string): Promise<void> {
  return addTask(ctx, `notify/${hashOf(notification)}`, { type: "notify", rule: notification });
}

/** The notices of a burst share one wake-up, since the task looks again when `WAKE_LASTS_MS` have passed. */
function wakeSenderSoon(ctx: Context, notification: string): Promise<void> {
  return ctx.noted.get(`wake ${notification}`, () => wakeSender(ctx, notification), ctx.now() - WAKE_LASTS_MS + 1);
}

export async function receiverTrouble(ctx: Context, notification: string): Promise<Receiver["trouble"]> {
  return (await ctx.tables.receivers.get(KEYS.receiver(notification)))?.value.trouble;
}

/** The row that has waited longest comes first. */
export async function unsentRows(ctx: Context, notification: string): Promise<Key[]> {
  const keys: Key[] = [];
  try {
    for await (const key of ctx.store.find(TAGS.unsent(notification))) keys.push(key);
  } catch (error) {
    asFault(error);
  }
  return keys.reverse();
}
