// The promises of an Automation that must hold at rest, beside the state of each place.
import { AWAITS_APPROVAL } from "../../../shared/model/decision.ts";
import { textAt } from "../../../shared/model/json.ts";
import type { Reason } from "../../../shared/model/problem.ts";
import { EDGES, type Facts } from "../facts.ts";
import { OPEN } from "../model.ts";
import type { World } from "../world.ts";
import { type AutomationRule, isAutomation, LONG_MS } from "./facts.ts";
import { eventsOf, goneAfter, isStart, placesOf, selectedIn, wishOf } from "./model.ts";

export function checkAutomations(world: World): void {
  for (const rule of world.facts.rules.filter(isAutomation)) {
    for (const subject of rule.subjects) {
      checkExpiry(world, rule, subject);
      if (rule.automation.capacities) checkPlacement(world, rule, subject);
    }
  }
}

/** Whether `status` is right to report this of an Automation's instance that has no objects, or whose objects have gone. */
export function isLasting(
  facts: Facts,
  { subject, reason }: { subject: string; reason?: Reason | undefined },
): boolean {
  const rule = facts.rules.find(isAutomation);
  const newest = rule && eventsOf(facts, rule, subject).at(-1);
  if (!rule || !newest) return false;
  if (newest.meaning === "bad") return true;
  if (!isStart(newest) || newest.lastsMs !== (rule.automation.expires ? LONG_MS : undefined)) return false;
  // Between two windows, an instance waits for its cluster as it does within one.
  if (reason?.code === "NoCluster") return selectedIn(facts).length === 0;
  return rule.automation.capacities !== undefined && ["NoRoom", AWAITS_APPROVAL].includes(reason?.code ?? "");
}

/** Also where the state is open: an object stays only by its own start, or by a later one. */
function checkExpiry(world: World, rule: AutomationRule, subject: string): void {
  const { facts, time } = world;
  const starts = eventsOf(facts, rule, subject).filter(isStart);
  for (const place of EDGES.flatMap((cluster) => (facts.down.has(cluster) ? [] : placesOf(rule, cluster, subject)))) {
    const index = starts.findIndex(({ value }) => value === textAt(world.objectAt(place), "data", "value"));
    if (index >= 0 && starts.slice(index).every((start) => goneAfter(rule, start) <= time.now))
      time.fail(`state: ${place} has expired, and is still there`);
  }
}

function checkPlacement(world: World, rule: AutomationRule, subject: string): void {
  const { facts, time, lives } = world;
  const { capacities, graceMs, diligent } = rule.automation;
  // An instance may have its seat where its objects cannot be written, and a move waits for them.
  if (facts.down.size + facts.squatted.size > 0 || rule.template !== "sound") return;
  const mayBeUnseen = (key: string): boolean =>
    (wishOf(facts, rule, key, time.now) === OPEN &&
      eventsOf(facts, rule, key).some(({ meaning }) => meaning === "refused")) ||
    EDGES.some((cluster) => facts.disturbed.has(placesOf(rule, cluster, key)[0]));
  const wish = wishOf(facts, rule, subject, time.now);
  if (!wish || mayBeUnseen(subject)) return;

  time.count("checked placement");
  const clusters = EDGES.filter((cluster) => lives.holdersIn(rule, cluster).includes(subject));
  if (clusters.length > 1 && graceMs !== LONG_MS) time.fail(`placement: ${subject} is on two clusters at rest`);
  if (wish === OPEN || clusters.some((cluster) => facts.selected.has(cluster))) return;
  time.count(clusters.length === 0 ? "instance without room" : "stranded instance");
  const roomy = selectedIn(facts).find((cluster) => {
    const seated = new Set([...lives.holdersIn(rule, cluster), ...rule.subjects.filter(mayBeUnseen)]);
    return seated.size < (capacities?.[cluster] ?? Infinity);
  });
  if (roomy && clusters.length === 0) time.fail(`placement: ${subject} waits, although ${roomy} has room`);
  if (roomy && diligent) time.fail(`placement: the move of ${subject} is approved, ${roomy} has room, and it stays`);
}
