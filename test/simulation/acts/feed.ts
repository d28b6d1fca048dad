// What each kind of rule reacts to.

import { namespace } from "../../destinations/memory.ts";
import { followWindow } from "../automation/acts.ts";
import { isAutomation } from "../automation/facts.ts";
import { patchedObject, workloadOf } from "../documents.ts";
import { EDGES, type RuleFacts } from "../facts.ts";
import { applicationOf } from "../images.ts";
import type { Stage } from "../stage.ts";
import { changeBranch, pushImage } from "./git.ts";
import { emit } from "./messages.ts";
import { changeResource, changeSource, labelNamespace, runJobs } from "./resources.ts";
import { editRule } from "./rules.ts";

export function feed(stage: Stage, rule: RuleFacts): void {
  const subject = stage.random.pick(rule.subjects);
  if (rule.kind === "messages" || rule.kind === "automation") emit(stage, rule, subject);
  else if (rule.kind === "resources") changeResource(stage, rule, subject);
  else if (rule.kind === "branches") changeBranch(stage, rule, subject);
  else if (rule.kind === "images") pushImage(stage, subject);
  else if (rule.kind === "bootstrap") runJobs(stage);
  else if (rule.kind === "reload") changeSource(stage, rule, subject);
  else if (rule.grouped) labelNamespace(stage, subject);
  else editRule(stage, rule);
}

/** Makes what is there before fairlead starts. */
export function furnish(stage: Stage, rule: RuleFacts): void {
  const { world } = stage;
  const { kind, name, subjects } = rule;
  if (kind === "resources" || kind === "branches" || (kind === "sync" && rule.grouped)) feed(stage, rule);
  for (const subject of kind === "images" ? subjects : []) {
    world.cluster("hub").memory.put(applicationOf(subject));
    world.git.commit("main", { [`${subject}.yaml`]: "tag: 1.0.0\n" });
  }
  if (kind === "reload") {
    const workloads = subjects.flatMap((subject) => Object.values(workloadOf(rule, subject, 0)));
    for (const object of [namespace(name), ...workloads]) world.cluster("a").memory.put(object);
  }
  if (isAutomation(rule)) followWindow(stage, rule);
  for (const cluster of EDGES) furnishPatched(stage, rule, cluster);
}

export function furnishPatched({ world }: Stage, rule: RuleFacts, cluster: string): void {
  if (rule.existing !== "Patch") return;
  for (const object of [namespace(rule.name), patchedObject(rule)]) world.cluster(cluster).memory.put(object);
}
