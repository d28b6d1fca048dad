import type { Catalog } from "../engine/catalog/catalog.ts";
import { standingOf, subscriptionsOf, triggersOf } from "../engine/catalog/roles.ts";
import type { Context } from "../engine/context.ts";
import { isDryRun } from "../engine/deliver/dry-run.ts";
import { entriesWithId, entryOf } from "../engine/evaluate/journal.ts";
import { ownNotesOf } from "../engine/own-status/index.ts";
import { repositoryStatus } from "../engine/repository/standing.ts";
import type { JournalEntry } from "../engine/store/journal.ts";
import type { Instance } from "../engine/store/records.ts";
import { groupIdOf, instanceId, KEYS, PARTITIONS, TAGS } from "../engine/store/tables.ts";
import { hasDecision } from "../engine/sweep/tasks.ts";
import { PASSED_ON } from "../model/decision.ts";
import type { ExplainQuery, Explanation } from "../model/explanation.ts";
import { OperationError } from "../model/operations.ts";
import { describeRepository } from "../model/rules-repository.ts";
import type { View } from "./event-log.ts";
import { eventReport } from "./event-report.ts";
import { explainObject } from "./explain-object.ts";
import { historyOf } from "./history.ts";
import { describeNotices } from "./notifications.ts";
import { instanceReport, resolveShownScope } from "./reports.ts";

const MOST_EVENTS = 20;
const MOST_INSTANCES = 50;
const MOST_WITHDRAWN = 2000;

/** The instances that an explanation shows: the first so many, and only those of `rule` where one is named. */
class Shown {
  readonly instances = new Map<string, Instance>();
  readonly #ctx: Context;
  readonly #rule: string | undefined;

  constructor(ctx: Context, rule: string | undefined) {
    this.#ctx = ctx;
    this.#rule = rule;
  }

  get isFull(): boolean {
    return this.instances.size >= MOST_INSTANCES;
  }

  add(instance: Instance | undefined): void {
    if (instance && (this.#rule ?? instance.rule) === instance.rule && !this.isFull)
      this.instances.set(instance.id, instance);
  }

  /** A member delivers nothing itself, so its group is shown with it. */
  async addById(rule: string, id: string): Promise<void> {
    for (const each of new Set([id, groupIdOf(id)])) {
      if (!this.isFull) this.add((await this.#ctx.tables.instances.get(KEYS.instance(rule, each)))?.value);
    }
  }
}

/** The part of an explanation that depends on what was asked about. */
type Found = Partial<Pick<Explanation, "history" | "cursor" | "matches" | "rendering" | "notes">> & {
  entries?: JournalEntry[];
};

/** Tells what happened and why, from whatever the user knows. */
export async function explain(ctx: Context, query: ExplainQuery): Promise<Explanation> {
  const catalog = await ctx.catalogs.current();
  const { rule, cluster } = resolveShownScope(catalog, query);
  const view = { catalog, rule };
  const shown = new Shown(ctx, rule);
  const {
    entries = [],
    notes = [],
    rendering = false,
    ...found
  }: Found = await find(ctx, view, { ...query, rule, cluster }, shown);

  const instances = [...shown.instances.values()];
  const due = await Promise.all(
    instances.map((each) => each.identity.group && hasDecision(ctx, each.rule, each.identity.group)),
  );
  const latest = entries.sort((a, b) => a.lastReceived.localeCompare(b.lastReceived));
  const git = await repositoryStatus(ctx, catalog);
  return {
    events: await Promise.all(latest.map((entry) => eventReport(ctx, view, entry, latest))),
    history: [],
    matches: [],
    ...found,
    instances: await Promise.all(instances.map((each) => instanceReport(ctx, catalog, each))),
    rendering: rendering || due.includes(true),
    delivery: catalog.revision.source.delivery ?? "direct",
    notes: [
      ...(isDryRun(ctx, catalog.revision) ? ["This is a dry run: nothing is written to any cluster."] : []),
      ...(git ? describeRepository(git.status) : []),
      ...notes,
      ...(await Promise.all(instances.map((each) => describeNotices(ctx, catalog, each)))).flat(),
      ...(shown.isFull ? [`Only the first ${MOST_INSTANCES} instances are shown.`] : []),
    ],
  };
}

async function find(ctx: Context, view: View, query: ExplainQuery, shown: Shown): Promise<Found> {
  const { event, hash, subject, cursor, object, rule, cluster } = query;
  if (event !== undefined) return findEvent(ctx, view.catalog, event, hash, shown);
  if (subject !== undefined) return findSubject(ctx, view, subject, cursor, shown);
  if (object !== undefined) {
    const { matches, instances } = await explainObject(ctx, view.catalog, object, cluster);
    for (const each of instances) await shown.addById(each.rule, each.instance);
    return { matches: matches.filter((match) => (rule ?? match.rule) === (match.rule ?? rule)) };
  }
  if (rule !== undefined) return findRule(ctx, view.catalog, rule, shown);
  throw new OperationError("Invalid", "name an event id, a subject, a rule or an object");
}

async function findEvent(
  ctx: Context,
  catalog: Catalog,
  id: string,
  hash: string | undefined,
  shown: Shown,
): Promise<Found> {
  const all = await entriesWithId(ctx, id, hash);
  if (all.length === 0)
    return { notes: [`No event with the id "${id}" has been handled lately. It may still be queued.`] };
  const entries = all.sort((a, b) => a.lastReceived.localeCompare(b.lastReceived)).slice(-MOST_EVENTS);
  let rendering = false;
  for (const { rule, instance, reason, notified = [] } of entries.flatMap(({ decisions }) => decisions)) {
    const isWebhook = reason.code === PASSED_ON;
    if (isWebhook && (await addPolls(ctx, catalog, rule, shown))) rendering = true;
    for (const each of [instance, ...(isWebhook ? [] : notified)]) await shown.addById(rule, each);
  }
  return { entries, rendering };
}

/** Shows what the polls of a rule have come to, which a webhook has set off. True if one of them is still due. */
async function addPolls(ctx: Context, catalog: Catalog, key: string, shown: Shown): Promise<boolean> {
  const rule = catalog.bindings.get(key)?.rule;
  let isDue = false;
  for (const group of standingOf(rule)) {
    // Asked first, so that what is read next is no older.
    isDue ||= await hasDecision(ctx, key, group);
    const id = instanceId(key, group);
    const poll = (await ctx.tables.instances.get(KEYS.instance(key, id)))?.value;
    if (poll?.status === "waiting" || poll?.status === "failed") shown.add(poll);
    if (triggersOf(rule, "outside event").some(({ parent }) => parent)) continue;
    // The webhook names none of the poll's children, so any of them may be its work.
    for await (const { value } of ctx.tables.instances.list(PARTITIONS.instances(key), `${id}-`)) {
      if (value.status !== "deleted") shown.add(value);
      if (shown.isFull) break;
    }
  }
  return isDue;
}

async function findSubject(
  ctx: Context,
  view: View,
  subject: string,
  from: string | undefined,
  shown: Shown,
): Promise<Found> {
  const { items: history, cursor } = await historyOf(ctx, view, subject, from);
  const logged = new Map(history.flatMap((line) => ("arrival" in line ? [[line.arrival.hash, line.arrival]] : [])));
  const entries = await Promise.all([...logged.values()].map((event) => entryOf(ctx, event)));
  for await (const { value } of ctx.tables.instances.find(TAGS.instances(subject))) {
    await shown.addById(value.rule, value.id);
    if (shown.isFull) break;
  }
  const notes = history.length + shown.instances.size === 0 ? [`Nothing is known about the subject "${subject}".`] : [];
  return { history, cursor, entries: entries.filter((entry) => entry !== undefined), notes };
}

async function findRule(ctx: Context, catalog: Catalog, rule: string, shown: Shown): Promise<Found> {
  const notes = [...describeRule(catalog, rule), ...(await ownNotesOf(ctx, catalog, rule))];
  let withdrawn = 0;
  for await (const { value } of ctx.tables.instances.list(PARTITIONS.instances(rule))) {
    if (value.status !== "deleted") shown.add(value);
    else if (++withdrawn === MOST_WITHDRAWN)
      notes.push(`The search stopped after ${MOST_WITHDRAWN} withdrawn instances.`);
    if (shown.isFull || withdrawn === MOST_WITHDRAWN) break;
  }
  return { notes };
}

function describeRule(catalog: Catalog, key: string): string[] {
  const rule = catalog.bindings.get(key)?.rule;
  const notes = subscriptionsOf(rule).map(
    ({ source, clusters }) =>
      `${key} listens to ${source.name} in ${[...new Set(clusters.map((each) => catalog.nameOf(each)))].join(", ")}.`,
  );
  const idle = rule?.describe?.idle;
  if (idle) notes.push(`${key} listens to nothing: ${idle.message}.`);
  if (catalog.removed.has(key)) notes.push(`${key} has been removed from the catalog.`);
  if (catalog.head.holds.some((pending) => pending.rule === key)) {
    notes.push('A change to it waits for "fairlead approve". Until then it runs as it was.');
  }
  return notes;
}
