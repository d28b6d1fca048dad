// What became of one rule's decision on one event.

import { EXPIRED, PASSED_ON } from "../../../model/decision.ts";
import { isTaken } from "../../../model/explanation.ts";
import type { Identity } from "../../../model/identity.ts";
import { type DecisionOutcome, type Successor, type TargetOutcome, worstOf } from "../../../model/outcome.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import { printState, standingOf } from "../../catalog/roles.ts";
import type { Context } from "../../context.ts";
import { type JournalEntry, type PastTerm, type StoredDecision, sortable, type Term } from "../../store/journal.ts";
import { LAST } from "../../store/ranges.ts";
import type { Instance } from "../../store/records.ts";
import { instanceId, KEYS, PARTITIONS } from "../../store/tables.ts";
import { hasDecision } from "../../sweep/tasks.ts";
import { refTo } from "../journal.ts";
import { targetOutcomes } from "./targets.ts";

/** So many later terms are searched for the one that replaced an event's objects. */
const LATER_TERMS = 10;

/** A poll that a webhook has set off has had its turn by then. */
const POLL_WAIT_MS = 5 * 60_000;

const UNKNOWN: DecisionOutcome = {
  result: "unknown",
  reason: { code: "Forgotten", message: "the records that would tell what became of it are no longer there" },
  targets: [],
};

/** An event's term in an instance, and the terms after it. */
interface Terms {
  instance: Instance;
  own: Term & Pick<PastTerm, "targets">;
  later: Term[];
}

export async function decisionOutcome(
  ctx: Context,
  catalog: Catalog,
  entry: JournalEntry,
  decision: StoredDecision,
): Promise<DecisionOutcome> {
  const { rule, action, reason } = decision;
  if (!isTaken(decision)) return { result: "unmatched", targets: [] };
  if (reason.code === PASSED_ON) {
    const polls = standingOf(catalog.bindings.get(rule)?.rule);
    // Each poll that is due has a task too, so only a young event can still be waiting for the poll that it set off.
    const isYoung = ctx.now() - entry.handledAt < POLL_WAIT_MS;
    const due = isYoung ? await Promise.all(polls.map((poll) => hasDecision(ctx, rule, poll))) : [];
    return { result: due.includes(true) ? "pending" : "passed-on", targets: [] };
  }
  if (action === "Skip" && reason.code !== "Stale") return { result: "skipped", targets: [] };

  const terms = await termsOf(ctx, entry, decision);
  if (action === "Skip") {
    // The term that the instance was in is that of the newer event.
    const successor =
      terms && decision.term !== undefined ? successorOf({ ...terms.own, eventless: undefined }) : undefined;
    return { result: "stale", targets: [], successor };
  }
  if (!terms) return action === "Fail" ? { result: "failed", targets: [] } : UNKNOWN;
  const { own, later } = terms;
  const replacing = later.find(wantsOtherObjects);
  const next = (own.generations && replacing) || later[0];
  const outcome = own.generations
    ? await deliveryOutcome(ctx, catalog, entry, terms, own.generations)
    : unrendered(terms);
  // An end that was put off is decided again when its time comes, which is no news.
  const isRevised = own.action !== action || (action !== "Delete" && own.reason.message !== reason.message);
  return {
    ...outcome,
    reason: outcome.reason ?? (isRevised && own.event.hash === entry.hash ? own.reason : undefined),
    successor: next && successorOf(next),
  };
}

function wantsOtherObjects({ generations, inherited, eventless }: Term): boolean {
  return eventless === true || (generations !== undefined && !inherited);
}

function unrendered({ own, later }: Terms): DecisionOutcome {
  return { result: own.action === "Fail" ? "failed" : later.length > 0 ? "overtaken" : "waiting", targets: [] };
}

function successorOf({ event, eventless, action, reason, number }: Term): Successor {
  // An event that is handled after its subject has expired is not what ended the subject.
  return { event: eventless || reason.code === EXPIRED ? undefined : event, action, reason, at: number };
}

async function termsOf(ctx: Context, entry: JournalEntry, decision: StoredDecision): Promise<Terms | undefined> {
  const instance = (await ctx.tables.instances.get(KEYS.instance(decision.rule, decision.instance)))?.value;
  if (!instance) return undefined;
  const { term, wanted } = instance;
  const targets = wanted?.targets ?? [];
  if (decision.term === undefined) {
    const own = termOfFormat1(instance, entry);
    return own && { instance, own: { ...own, targets }, later: [] };
  }
  if (term?.number === decision.term) return { instance, own: { ...term, targets }, later: [] };

  const range = { from: sortable(decision.term), to: LAST, limit: 1 + LATER_TERMS };
  const [own, ...rest] = (await ctx.tables.terms.range(PARTITIONS.terms(instance.id), range)).map(({ value }) => value);
  if (!term || own?.number !== decision.term) return undefined;
  // A commit that has lost its race, or is under way, has stored a copy of the present term.
  const between = rest.filter(({ number }) => number < term.number);
  return { instance, own, later: between.length < LATER_TERMS ? [...between, term] : between };
}

/** Format 1 has no terms, so only an instance's newest event can be followed. */
function termOfFormat1({ order, status, reason, generation }: Instance, entry: JournalEntry): Term | undefined {
  const asked = entry.decisions.some(({ action }) => action === "Delete") ? "deleted" : "active";
  if (order?.hash !== entry.hash || (status === "deleted" && asked !== status)) return undefined;
  const term = { number: entry.handledAt, event: refTo(entry), reason };
  if (status === "waiting" || status === "failed") return { ...term, action: status === "failed" ? "Fail" : "Wait" };
  return {
    ...term,
    action: status === "active" ? "Create" : "Delete",
    generations: { from: generation, to: generation },
  };
}

async function deliveryOutcome(
  ctx: Context,
  catalog: Catalog,
  entry: JournalEntry,
  terms: Terms,
  generations: NonNullable<Term["generations"]>,
): Promise<DecisionOutcome> {
  const { instance, own, later } = terms;
  const { identity, rule, status, reason } = instance;
  const isNewest = later.length === 0;
  const changedNothing = own.inherited || own.event.hash !== entry.hash;
  const inheritedAt = changedNothing ? entry.handledAt : undefined;
  if (identity.group) return groupOutcome(ctx, terms, identity.group, inheritedAt);

  const asked = { instance, ...generations, targets: own.firstTargets ?? own.targets, inheritedAt };
  const targets = await targetOutcomes(ctx, asked);
  const result = worstOf(targets.map((each) => each.result));
  if (result) return { result, targets };
  if (own.action === "Delete") return { result: "withdrawn", targets };
  if (isNewest && status === "waiting") return { result: "waiting", reason, targets };
  const hasObjects = isNewest && printState(catalog.bindings.get(rule)?.rule, instance, false).length > 0;
  if (hasObjects) return { result: "nowhere", targets };
  // Such as an instance between two of its windows.
  const awaitsItsTime = isNewest && identity.ordered && !identity.parent && instance.wakeAt !== undefined;
  return awaitsItsTime ? { result: "waiting", reason, targets } : { result: "passed-on", targets };
}

/** A member delivers nothing itself. Its event's objects are those of its group, from the generation that included it. */
async function groupOutcome(
  ctx: Context,
  { instance: { rule, id }, own, later }: Terms,
  identity: Identity,
  inheritedAt: number | undefined,
): Promise<DecisionOutcome> {
  // Asked first: if no decision is due now, the group that is read next has seen the member.
  const isDue = await hasDecision(ctx, rule, identity);
  const inclusion = await ctx.tables.inclusions.get(KEYS.inclusion({ instance: id, term: own.number }));
  const group = (await ctx.tables.instances.get(KEYS.instance(rule, instanceId(rule, identity))))?.value;
  const isReplaced = later.some(wantsOtherObjects);
  const isStuck = group?.status === "failed" || group?.status === "waiting";
  const from = inclusion?.value.generation ?? (isReplaced || isDue || isStuck ? undefined : group?.generation);
  if (!group || from === undefined) {
    if (isReplaced || isDue) return { result: isReplaced ? "overtaken" : "pending", targets: [] };
    if (!group) return { result: own.action === "Delete" ? "withdrawn" : "pending", targets: [] };
    return { result: group.status === "failed" ? "failed" : "waiting", reason: group.reason, targets: [] };
  }
  // Once the member has changed, nothing says which of the later generations still had it as this event left it.
  const to = isReplaced ? from : group.generation;
  const wanted = group.wanted?.targets ?? [];
  const found = await targetOutcomes(ctx, { instance: group, from, to, targets: wanted, inheritedAt });
  // Delivering a group without one of its members withdraws that member.
  const withdraws = ({ result }: TargetOutcome): boolean => own.action === "Delete" && result === "delivered";
  const targets = found.map((each): TargetOutcome => (withdraws(each) ? { ...each, result: "withdrawn" } : each));
  return {
    result: worstOf(targets.map(({ result }) => result)) ?? (group.wanted ? "passed-on" : "withdrawn"),
    targets,
  };
}
