// What happens to whole clusters, and to the Git server.
import { noticeDesertion } from "../automation/acts.ts";
import { CLUSTERS, EDGES, GIT, type RuleFacts } from "../facts.ts";
import type { Stage } from "../stage.ts";
import { MINUTE } from "../timeline.ts";

export function editClusters(stage: Stage): void {
  const { selected, unlisted, departures } = stage.facts;
  const name = stage.random.pick(EDGES);
  if (unlisted.has(name)) unlisted.delete(name);
  else if (name === "b" && stage.random.chance(0.3)) {
    unlisted.add(name);
    departures[name] = (departures[name] ?? 0) + 1;
  } else if (!selected.delete(name)) selected.add(name);
  saved(stage);
}

export function relist(stage: Stage, name: string): void {
  stage.facts.unlisted.delete(name);
  saved(stage);
}

function saved(stage: Stage): void {
  const { selected, unlisted } = stage.facts;
  stage.did(`clusters: [${[...selected]}] are selected, [${[...unlisted]}] out of the catalog`);
  noticeDesertion(stage);
  stage.world.time.count("catalog edit");
  void stage.editor.save();
}

export function cutOff(stage: Stage, { kind }: RuleFacts): void {
  const { random, world } = stage;
  const name = ["branches", "images"].includes(kind) && random.chance(0.5) ? GIT : random.pick(CLUSTERS);
  setDown(stage, name, true);
  world.time.count("outage");
  if (random.chance(0.75)) world.time.after(random.span(100, 3 * MINUTE), () => setDown(stage, name, false));
}

export function setDown(stage: Stage, name: string, down: boolean): void {
  const { facts, world } = stage;
  facts.down[down ? "add" : "delete"](name);
  stage.did(`${name} is ${down ? "down" : "up"}`);
  if (name === GIT) world.git.down = down;
  else world.cluster(name).setDown(down);
}
