// What the users of an Automation have asked for and done, beside what facts.ts has for every rule.
import { type Facts, type Habit, type RuleFacts, SUBJECTS } from "../facts.ts";
import type { Random } from "../random.ts";
import { MINUTE, SECOND } from "../timeline.ts";

/** Longer than any schedule. */
export const LONG_MS = 30 * 24 * 60 * MINUTE;

/** It takes more acts to fill a cluster, free a seat and fill it again. */
export const FURTHER_ACTS = 5;

export interface AutomationFacts {
  /** Each start says how long it lasts. */
  expires: boolean;
  graceMs: number;
  window: WindowFacts | undefined;
  /** With `pick: one`: each cluster's capacity. */
  capacities: Record<string, number> | undefined;
  /** The operator approves every move in the end, and not only now and then. */
  diligent: boolean;
  /** The clusters that have been unselected or out of the catalog, and those of them that an approval has followed. */
  deserted: Set<string>;
  released: Set<string>;
  /** How many approvals of moves are on their way. */
  approving: number;
  /** The rule has been broken at some time, so a start may have taken effect late or never. */
  everBroken: boolean;
}

/** It is open for most of the day, or closed. It is the opposite between two seconds of some of the day's first minutes. */
export interface WindowFacts {
  usually: "open" | "closed";
  minutes: number[];
  from: number;
  to: number;
}

export type AutomationRule = RuleFacts & { automation: AutomationFacts };

export function isAutomation(rule: RuleFacts): rule is AutomationRule {
  return rule.automation !== undefined;
}

/** The seed alone decides, so that no other schedule draws a number for it. */
export function hasAutomation(seed: number): boolean {
  return seed % 5 === 0;
}

/** Puts one Automation in place of a schedule's rules. */
export function withAutomation(facts: Facts, random: Random): Facts {
  const shape = random.pick(["spread", "spread", "pick", "pick", "pick", "patch"]);
  const [picks, patches] = [shape === "pick", shape === "patch"];
  const window: WindowFacts = {
    usually: random.pick(["open", "open", "closed"]),
    minutes: random.pick([[0], [1], [0, 1], [1, 2], [0, 1, 2, 3]]),
    from: random.between(0, 20),
    to: random.between(35, 59),
  };
  const automation: AutomationFacts = {
    expires: random.chance(0.5),
    graceMs: random.pick([0, 0, 0, 20 * SECOND, 2 * MINUTE, LONG_MS]),
    window: random.chance(0.25) ? window : undefined,
    capacities: picks ? { a: random.pick([1, 1, 2]), b: random.pick([1, 1, 2, Infinity]) } : undefined,
    diligent: random.chance(0.7),
    deserted: new Set(),
    released: new Set(),
    approving: 0,
    everBroken: false,
  };
  const rule: RuleFacts = {
    ...(facts.rules[0] as RuleFacts),
    ...{ name: "automation0", home: "automation0", kind: "automation", automation },
    ...{ grouped: false, shares: false, ttl: false, secret: false, gradual: false, reports: false, aggregated: false },
    ...{ needs: undefined, rival: undefined, fansOut: true },
    existing: patches ? "Patch" : undefined,
    drift: random.chance(0.3),
    extra: !patches && random.chance(0.3),
    subjects: SUBJECTS.slice(0, shape === "spread" ? random.between(1, 2) : random.between(2, 3)),
  };
  // A restore brings objects back that no capacity has allowed for.
  const habits: Habit[] = facts.habits.map((habit) => (picks && habit === "restore" ? "editClusters" : habit));
  if (picks && random.chance(0.6)) habits.push("editClusters", "editClusters", "editClusters");
  // Of two instances, only their events' times tell the model which is the newer.
  return { ...facts, rules: [rule], habits, oneMachine: false, order: patches ? "time" : facts.order };
}
