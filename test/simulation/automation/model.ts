// What an Automation promises, worked out from the facts and the true time alone.
import { EDGES, type Facts, FIXED, LEVELS, type Sent } from "../facts.ts";
import { type Expected, OPEN, placeOf } from "../model.ts";
import { MINUTE, SECOND, START } from "../timeline.ts";
import type { AutomationRule, WindowFacts } from "./facts.ts";

/** The events of one key that the rule takes, oldest first. */
export function eventsOf({ sent }: Facts, { name }: AutomationRule, subject: string): Sent[] {
  return sent.filter(
    (each) => each.rule === name && each.subject === subject && each.meaning !== "skip" && each.meaning !== "unmatched",
  );
}

/** An event whose objects the server refuses has started its instance all the same. */
export function isStart({ meaning }: Sent): boolean {
  return meaning === "create" || meaning === "refused";
}

/** When an instance's objects go, if this is the last event that it hears of. One that fails moves nothing. */
export function goneAfter({ automation }: AutomationRule, event: Sent): number {
  const lastsMs = event.meaning === "delete" ? 0 : isStart(event) ? (event.lastsMs ?? Infinity) : Infinity;
  return event.at + lastsMs + automation.graceMs;
}

/** The spans of time in which a window is not as it usually is. */
export function exceptionsOf({ minutes, from, to }: WindowFacts): [from: number, to: number][] {
  return minutes.map((minute) => START + minute * MINUTE).map((at) => [at + from * SECOND, at + to * SECOND]);
}

/** Whether the window is closed at some time within `marginMs` of `now`. */
export function isClosed({ automation: { window } }: AutomationRule, now: number, marginMs = 0): boolean {
  if (!window) return false;
  const within = (ms: number): boolean => exceptionsOf(window).some(([from, to]) => from - ms <= now && now < to + ms);
  return window.usually === "open" ? within(marginMs) : !within(-marginMs);
}

export function selectedIn({ selected, unlisted }: Facts): string[] {
  return EDGES.filter((name) => selected.has(name) && !unlisted.has(name));
}

/**
 * The start whose objects a key has now, or undefined where it has none. It is open where the objects, if any, are those
 * of whichever earlier start fairlead heard of: in a grace, after an event that failed, and while the rule is broken.
 */
export function wishOf(
  facts: Facts,
  rule: AutomationRule,
  subject: string,
  now: number,
): Sent | typeof OPEN | undefined {
  const events = eventsOf(facts, rule, subject);
  const [newest, starts] = [events.at(-1), events.filter(isStart)];
  if (!newest || starts.length === 0 || !rule.present || isClosed(rule, now)) return undefined;
  const counts = newest.meaning === "delete" || (isStart(newest) && rule.template === "sound");
  if ((counts ? [newest] : starts).every((event) => goneAfter(rule, event) <= now)) return undefined;
  const isAlive = counts && newest.meaning === "create" && now < newest.at + (newest.lastsMs ?? Infinity);
  return isAlive && (rule.automation.capacities || selectedIn(facts).length > 0) ? newest : OPEN;
}

export function placesOf(rule: AutomationRule, cluster: string, subject: string): [own: string, extra: string] {
  return [placeOf(rule, cluster, subject), placeOf(rule, cluster, `${subject}-extra`)];
}

/** The promises do not say which cluster is picked, so that is taken from `found`, the places that hold something. */
export function* expectedOfAutomation(
  facts: Facts,
  rule: AutomationRule,
  now: number,
  found: ReadonlyMap<string, unknown> | undefined,
): Iterable<[string, Expected]> {
  if (rule.existing === "Patch") {
    for (const cluster of EDGES) yield [placeOf(rule, cluster, "patched"), patchedIn(facts, rule, cluster, now)];
    return;
  }
  for (const subject of rule.subjects) {
    const wish = wishOf(facts, rule, subject, now);
    if (!wish) continue;
    const holding = EDGES.filter((cluster) => placesOf(rule, cluster, subject).some((place) => found?.has(place)));
    const clusters: string[] = rule.automation.capacities ? holding : [...facts.selected];
    for (const cluster of EDGES) {
      const [own, extra] = placesOf(rule, cluster, subject);
      const isWanted = clusters.includes(cluster);
      // An instance that waits for room, or for its move, is a trouble that `status` may report.
      const mayWait = !clusters.some((each) => facts.selected.has(each));
      if (wish === OPEN || (isWanted ? facts.squatted.has(own) : mayWait)) {
        yield [own, OPEN];
        yield [extra, OPEN];
      } else if (isWanted) {
        const data = { value: wish.value, version: `t${rule.version}` };
        yield [own, facts.disturbed.has(own) ? OPEN : data];
        if (rule.extra) yield [extra, data];
      }
    }
  }
}

/** The newest of the instances that are left wins the field `newest`. */
function patchedIn(facts: Facts, rule: AutomationRule, cluster: string, now: number): Expected {
  const wishes = rule.subjects.flatMap((subject) => wishOf(facts, rule, subject, now) ?? []);
  const starts = wishes.filter((wish) => wish !== OPEN);
  if (starts.length < wishes.length) return OPEN;
  const data: Record<string, string> = { level: LEVELS.found, theirs: FIXED };
  for (const { subject, value } of facts.selected.has(cluster) ? starts.sort((a, b) => a.at - b.at) : [])
    Object.assign(data, { level: LEVELS.raised, newest: value, [`of-${subject}`]: value });
  return data;
}
