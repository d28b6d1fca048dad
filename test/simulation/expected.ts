import { isAutomation } from "./automation/facts.ts";
import { expectedOfAutomation } from "./automation/model.ts";
import type { Facts } from "./facts.ts";
import { type Expected, expectedAtRest } from "./model.ts";

/** What each place holds once fairlead has caught up with `now`. Any other place holds nothing of fairlead's. */
export function expectedObjects(
  facts: Facts,
  now: number,
  found?: ReadonlyMap<string, unknown>,
): Map<string, Expected> {
  const automated = facts.rules
    .filter(isAutomation)
    .flatMap((rule) => [...expectedOfAutomation(facts, rule, now, found)]);
  return new Map([...expectedAtRest(facts), ...automated]);
}
