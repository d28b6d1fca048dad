// Which event each generation of an instance stands for. The outcome of an event is read from that.

import { type Action, EXPIRED } from "../../model/decision.ts";
import type { InstanceChange } from "../../model/explanation.ts";
import { hashOf } from "../../model/hash.ts";
import { isGroup } from "../../model/identity.ts";
import type { EventRef } from "../../model/outcome.ts";
import type { Context } from "../context.ts";
import type { Term } from "../store/journal.ts";
import type { Input, Instance } from "../store/records.ts";
import { noteChange } from "./lists.ts";

const ACTIONS = { active: "Create", deleted: "Delete", waiting: "Wait", failed: "Fail" } as const;

/** A rule's answer to an event, as against one that an edit or the clock has forced. */
export interface Answered {
  input: Input;
  action: Action;
  /** False for a Wait, a Fail, and a Delete whose objects stay for a while. */
  tookEffect: boolean;
}

export function refOfInput({ event, order }: Input): EventRef {
  return { id: event.id, hash: order.hash, received: order.received };
}

/** The term of `next`, which is about to replace `previous`. An instance has none until a journaled event reaches it. */
export function termAfter(
  previous: Instance | undefined,
  next: Instance,
  answered: Answered | undefined,
): Term | undefined {
  const { generation, reason, updatedAt } = next;
  const term = previous?.term;
  const number = Math.max(updatedAt, (term?.number ?? 0) + 1);
  const changed = generation !== previous?.generation;
  const event = answered?.input.journaled ? refOfInput(answered.input) : undefined;
  const action = answered?.action ?? ACTIONS[next.status];
  const worked = answered?.tookEffect ?? (action === "Create" || action === "Delete");
  const first = worked && { generations: { from: generation, to: generation }, inherited: !changed || undefined };

  if (event && (event.hash !== term?.event.hash || event.received !== term.event.received)) {
    // An instance that has gone back to an earlier event, after a drop, is in an eventless term until a new one comes.
    const isNew =
      !term || event.hash !== previous?.input?.order.hash || event.received !== previous.input.order.received;
    if (isNew) return { number, event, source: answered?.input.event.source, action, reason, ...first };
  }
  if (!term || term.eventless) return term;
  if (event && !term.generations) return { ...term, action, reason, ...first };
  if (event && term.generations && action === term.action) {
    // An event that found no cluster at first is for those that it finds later.
    const before = previous?.wanted?.targets ?? [];
    const hasMoved = changed && before.length > 0 && hashOf(before) !== hashOf(next.wanted?.targets ?? []);
    const firstTargets = term.firstTargets ?? (hasMoved ? before : undefined);
    return { ...term, firstTargets, generations: { ...term.generations, to: generation } };
  }
  const keepsEvent = next.input?.order.hash === previous?.input?.order.hash;
  return !changed && keepsEvent ? term : { number, event: term.event, eventless: true, action, reason };
}

/** Call it before the commit. It stores only what an earlier commit has made true, so a lost race does no harm. */
export async function keepPastTerm(ctx: Context, previous: Instance | undefined, next: Instance): Promise<void> {
  if (!previous?.term || previous.term.number === next.term?.number) return;
  const { rule, id: instance, term, wanted } = previous;
  const expiresAt = ctx.now() + ctx.settings.journalMs;
  await ctx.tables.terms.set({ ...term, rule, instance, targets: wanted?.targets ?? [] }, { expiresAt });
}

/** Call it after the commit. A change that an event has made is in the subject's history as that event. */
export async function noteInHistory(ctx: Context, previous: Instance | undefined, next: Instance): Promise<void> {
  const { rule, id: instance, identity, status, reason, term, input } = next;
  const byEvent = term?.number !== previous?.term?.number && !term?.eventless;
  // A group changes with each event of its members, each message and each poll.
  if (!previous || byEvent || next.generation === previous.generation || isGroup(identity)) return;
  const ended = reason.code === EXPIRED ? "expired" : "withdrawn";
  const isEdit = input?.order.hash === previous.input?.order.hash && hashOf(next.reads) !== hashOf(previous.reads);
  const what: InstanceChange["what"] = status === "deleted" ? ended : isEdit ? "edited" : "changed";
  await noteChange(ctx, identity.subject, { what, rule, instance, cluster: identity.cluster, reason });
}
