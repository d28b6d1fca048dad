// What only the users of an Automation do, and the times at which the clock changes what it asks for.
import { KEYS } from "../../../shared/engine/store/tables.ts";
import type { JsonObject } from "../../../shared/model/json.ts";
import { OperationError } from "../../../shared/model/operations.ts";
import { RECOVERY_MS } from "../causes.ts";
import { EDGES, type Sent } from "../facts.ts";
import { ruleKey } from "../model.ts";
import type { Stage } from "../stage.ts";
import { MINUTE, SECOND } from "../timeline.ts";
import { type AutomationRule, isAutomation, LONG_MS } from "./facts.ts";
import { exceptionsOf, goneAfter, selectedIn } from "./model.ts";

/** Gives an event its true time and, if the rule asks for that, a duration. No two events have the same time. */
export function timed(stage: Stage, rule: AutomationRule, sent: Sent): Sent {
  const { random, facts } = stage;
  const at = Math.max(sent.at - 100, (facts.sent.at(-1)?.at ?? 0) + 1);
  const duration = random.chance(0.5) ? LONG_MS : random.span(5 * SECOND, 3 * MINUTE);
  const lastsMs = rule.automation.expires ? duration : undefined;
  const event = {
    ...sent.event,
    ...(sent.event.time && { time: new Date(at).toISOString() }),
    data: { ...(sent.event.data as JsonObject), ...(lastsMs && { lasts: `${lastsMs}ms` }) },
  };
  const result = { ...sent, event, at, lastsMs };
  const goneAt = goneAfter(rule, result);
  tellAt(stage, goneAt - rule.automation.graceMs, `the time of ${event.id} is up`);
  if (rule.automation.graceMs > 0) tellAt(stage, goneAt, `the grace after ${event.id} is over`);
  return result;
}

export function followWindow(stage: Stage, { automation: { window } }: AutomationRule): void {
  const { skewMs } = stage.world;
  for (const at of window ? exceptionsOf(window).flat() : []) {
    for (const offMs of new Set([-skewMs, 0, skewMs]))
      tellAt(stage, at + offMs, `the window turns, by a clock that is ${-offMs} ms off`);
  }
}

function tellAt(stage: Stage, at: number, what: string): void {
  const { time } = stage.world;
  if (at > time.now && at < time.now + LONG_MS / 2) time.after(at - time.now, () => stage.did(what));
}

/** Call it when the clusters have been edited. The operator may approve the moves soon, late or not at all. */
export function noticeDesertion(stage: Stage): void {
  const { facts, random, world } = stage;
  for (const rule of facts.rules.filter(isAutomation).filter(({ automation }) => automation.capacities)) {
    for (const name of EDGES) if (!selectedIn(facts).includes(name)) rule.automation.deserted.add(name);
    if (random.chance(0.7)) world.time.after(random.span(SECOND, MINUTE), () => void approveMoves(stage, rule));
  }
}

/** Call it when fairlead begins to settle. By the time of this approval, each instance has asked for its move. */
export function approveLastMoves(stage: Stage): void {
  for (const rule of stage.facts.rules.filter(isAutomation)) {
    const { capacities, diligent } = rule.automation;
    if (capacities && diligent) stage.world.time.after(RECOVERY_MS, () => void approveMoves(stage, rule));
  }
}

/** The same command would approve an edit that waits, which is left to the operator who has looked at it. */
async function approveMoves(stage: Stage, rule: AutomationRule): Promise<void> {
  const { automation } = rule;
  const head = await stage.world.observer.tables.head.get(KEYS.head);
  if (!rule.present || head?.value.holds.length !== 0) return;
  automation.approving++;
  await stage.retry(async () => {
    const release = (): void => {
      for (const name of automation.deserted) automation.released.add(name);
    };
    release();
    stage.did(`approves the moves of ${rule.name}`);
    await stage.api
      .approve({ rule: ruleKey(rule) })
      .catch(unlessRefused)
      .finally(release);
  });
  automation.approving--;
}

/** An edit has come to wait meanwhile, and is being counted or has grown. */
function unlessRefused(error: unknown): void {
  if (!(error instanceof OperationError)) throw error;
}
