// The promises that must hold once everything has come to rest.

import type { InstanceReport } from "../../shared/model/explanation.ts";
import { canonicalJson, objectAt, textAt } from "../../shared/model/json.ts";
import { createOperations } from "../../shared/operations/index.ts";
import { createViews } from "../../shared/operations/views.ts";
import { checkAutomations, isLasting } from "./automation/rest.ts";
import { expectedObjects } from "./expected.ts";
import { GIT, type RuleFacts } from "./facts.ts";
import { applicationKey, writtenIn } from "./images.ts";
import { clusterBehind, isPatched, newestEvent, OPEN, placeAt, ruleKey } from "./model.ts";
import type { World } from "./world.ts";

/** The data of what fairlead has put into the clusters that answer, by place. */
export function delivered({ clusters, facts, monitor }: World): Map<string, string> {
  const found = new Map<string, string>();
  for (const { name, memory } of Object.values(clusters).filter(({ name }) => !facts.down.has(name))) {
    for (const [key, object] of memory.objects) {
      const counts = object.data || key.startsWith("Namespace/branches");
      // A generated value is checked when it is written.
      const { password: _password, ...data } = objectAt(object, "data");
      if (counts && (isPatched(key) || monitor.ours.has(textAt(object, "metadata", "uid"))))
        found.set(placeAt(name, key), canonicalJson(data));
    }
  }
  return found;
}

export function checkClusters(world: World): void {
  const { facts, time, monitor } = world;
  const found = delivered(world);
  const expected = expectedObjects(facts, time.now, found);
  for (const place of new Set([...expected.keys(), ...found.keys()])) {
    const data = expected.get(place);
    if (facts.down.has(place.replace(/ .*/, ""))) continue;
    time.count(data === OPEN ? "open place" : "checked place");
    if (data === OPEN) continue;
    const [should, does] = [data ? canonicalJson(data) : "nothing", found.get(place) ?? "nothing"];
    if (should !== does) time.fail(`state: ${place} should hold ${should}, but holds ${does}`);
  }
  checkAutomations(world);
  for (const [name, revision] of facts.down.has("a") ? [] : Object.entries(facts.revisions)) {
    const running = monitor.restarts[name]?.revision ?? 0;
    if (running !== revision)
      time.fail(`state: the workload ${name} runs with revision ${running} of its source, not ${revision}`);
  }
  const reporting = facts.rules.find(
    ({ reports, present, ttl, template }) => reports && present && !ttl && template === "sound",
  );
  for (const [subject, commit] of reporting && facts.down.size === 0 && facts.selected.size > 0
    ? world.git.branches
    : []) {
    if (!reporting?.subjects.includes(subject)) continue;
    const should = facts.resources.get(`${reporting.name}/${subject}`) === null ? "failure" : "success";
    const does = world.git.statuses.get(commit);
    time.count("checked status");
    if (does !== should) time.fail(`state: the commit of ${subject} should be marked ${should}, but is ${does}`);
  }
  for (const [name, newest] of facts.down.has(GIT) ? [] : Object.entries(facts.tags)) {
    const written = writtenIn(world.cluster("hub").memory.objects.get(applicationKey(name)), world.git.filesOf("main"));
    if (written !== newest)
      time.fail(`state: the Application ${name} should have the tag ${newest}, but has ${written}`);
  }
  if (facts.rules.some(({ kind }) => kind === "bootstrap")) {
    for (const name of facts.selected) {
      const builtAt = facts.rebuilds[name]?.at(-1) ?? 0;
      if (!facts.down.has(name) && !monitor.jobs[name]?.some((at) => at >= builtAt))
        time.fail(`state: ${name} has had no bootstrap Job since it was built`);
    }
  }
}

/** Asks what an operator would ask. */
export async function checkReports(world: World): Promise<void> {
  const { facts, time, monitor } = world;
  const api = createOperations(world.observer);
  const shown = <Report>(report: Report): Report => {
    monitor.shown("a report", JSON.stringify(report));
    return report;
  };
  const status = shown(await api.status());
  const letters = shown(await api.deadLetters());
  for (const { id } of letters) shown(await api.deadLetter(id));
  if (letters.filter(({ step }) => step === "decode").length !== facts.garbage) {
    time.fail("accounting: a message that is no event has no dead letter");
  }

  for (const sent of facts.sent) {
    const { id } = sent.event;
    const [report] = shown(await api.explain({ event: id })).events;
    if (!report) return time.fail(`accounting: the event ${id} was accepted, and nothing is known of it`);
    time.count(`${report.outcome} event`);
    const rule = facts.rules.find(({ name }) => name === sent.rule) as RuleFacts;
    if (!rule.present || rule.unheard.has(sent.subject)) continue;
    const reasons = [...report.decisions, ...report.misses].filter((each) => each.rule === ruleKey(rule));
    if (!reasons.some(({ reason }) => reason.message))
      time.fail(`explain: nothing says what ${rule.name} made of ${id}`);
    const stuck =
      sent.meaning === "bad" &&
      !rule.ttl &&
      rule.template === "sound" &&
      newestEvent(facts, rule, sent.subject) === sent;
    if (stuck && !letters.some(({ eventId }) => eventId === id))
      time.fail(`accounting: ${id} failed, and has no dead letter`);
  }

  const instances: InstanceReport[] = [];
  for (const rule of facts.rules.filter(({ present }) => present)) {
    instances.push(...shown(await api.explain({ rule: ruleKey(rule) })).instances);
  }
  const explained = instances
    .flatMap(({ deliveries }) => deliveries)
    .flatMap(({ cluster, objects }) => objects.map((key) => placeAt(clusterBehind(cluster), key)));
  const expected = expectedObjects(facts, time.now, delivered(world));
  for (const place of delivered(world).keys()) {
    if (!explained.includes(place) && expected.get(place) !== OPEN && !isPatched(place))
      time.fail(`explain: no delivery accounts for ${place}`);
  }
  const obstacles =
    facts.down.size + facts.squatted.size + facts.rules.filter(({ template }) => template !== "sound").length;
  const trouble = status.rules.flatMap(({ troubles }) => troubles).find((each) => !isLasting(facts, each));
  const unmet = facts.rules.some(({ name, present }) => !present && facts.rules.some(({ needs }) => needs === name));
  const { cells } = shown(await createViews(world.observer).grid());
  for (const { rule, troubles } of status.rules.filter(({ rule }) =>
    facts.rules.some((each) => each.present && ruleKey(each) === rule),
  )) {
    const own = cells.filter((cell) => cell.rule === rule);
    const stuck = troubles.find(({ status }) => ["failed", "waiting", "conflict"].includes(status));
    const wrong = own.find((cell) => troubles.length === 0 && cell.troubles.some(({ letter }) => !letter));
    if (stuck && own.every((cell) => cell.troubles.length === 0))
      time.fail(`explain: the grid hides ${JSON.stringify(stuck)}`);
    if (wrong) time.fail(`explain: all is well, but the grid has ${JSON.stringify(wrong)}`);
  }
  // The rival that loses reports its conflict.
  if (
    trouble &&
    obstacles === 0 &&
    !unmet &&
    !(trouble.status === "conflict" && facts.rules[0]?.rival) &&
    ![...expected.values()].includes(OPEN)
  ) {
    time.fail(`explain: all is well, but status reports ${JSON.stringify(trouble)}`);
  }
}
