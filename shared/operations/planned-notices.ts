// What Notifications would last be told of an instance, if every cluster took what the plan shows.

import type { Catalog } from "../engine/catalog/catalog.ts";
import { NOT_READ_YET } from "../engine/catalog/stand-ins.ts";
import type { Context } from "../engine/context.ts";
import { heardRule, hearersOf, isReport } from "../engine/notify/hearing.ts";
import { turnedAwayLetterId } from "../engine/store/letters.ts";
import type { Instance } from "../engine/store/records.ts";
import { PARTITIONS } from "../engine/store/tables.ts";
import type { Halt } from "../model/halt.ts";
import type { NoticeType } from "../model/notification.ts";

export interface PlannedNotice {
  notification: string;
  type: NoticeType;
  rule: string;
  subject: string;
}

/** `halts` are those of its renders. */
export function plannedNotices(catalog: Catalog, instance: Instance, halts: Halt[]): PlannedNotice[] {
  const { ownsNothing } = heardRule(catalog, instance.rule);
  const type = typeOf(instance, halts);
  if (!type || isReport(catalog, instance) || (ownsNothing && type === "instance.withdrawn")) return [];
  return noticesOf(catalog, type, instance);
}

/** Of the events that have reached no instance. */
export async function turnedAwayNotices({ tables }: Context, catalog: Catalog): Promise<PlannedNotice[]> {
  const notices: PlannedNotice[] = [];
  for await (const { value: letter } of tables.letters.list(PARTITIONS.letters)) {
    if (letter.step === "evaluate" && letter.input && letter.id === turnedAwayLetterId(letter.rule, letter.input))
      notices.push(...noticesOf(catalog, "instance.failed", letter));
  }
  return notices;
}

function noticesOf(
  catalog: Catalog,
  type: NoticeType,
  { rule, identity }: Pick<Instance, "rule" | "identity">,
): PlannedNotice[] {
  return hearersOf(catalog, rule)
    .filter(({ types }) => types.has(type))
    .map(({ key }) => ({ notification: key, type, rule, subject: identity.subject }));
}

function typeOf(
  { status, reason, wanted, generation, createdGeneration }: Instance,
  halts: Halt[],
): NoticeType | undefined {
  if (status === "failed" || halts.some(({ action }) => action === "Fail")) return "instance.failed";
  // A plan asks no secret store, so it cannot tell what would come of the value.
  if ([reason, ...halts.map((halt) => halt.reason)].some(({ code }) => code === NOT_READ_YET)) return undefined;
  if (status === "waiting" || halts.length > 0) return "instance.stuck";
  if (wanted?.targets.length) return "instance.ready";
  const hasWantedSomething = generation !== createdGeneration;
  return status === "deleted" && hasWantedSomething ? "instance.withdrawn" : undefined;
}
