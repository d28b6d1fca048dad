// What an event costs through an Automation beside the equal EventTrigger, and matching among many Automations.
import { deepStrictEqual, equal } from "node:assert";
import { Catalog } from "../shared/engine/catalog/catalog.ts";
import { compileRevision } from "../shared/engine/catalog/revision.ts";
import type { CloudEvent } from "../shared/model/event.ts";
import { DEFAULT_LIMITS } from "../shared/model/limits.ts";
import { KINDS } from "../shared/system/kinds.ts";
import { directory, event, rule } from "../test/support/objects.ts";
import { median } from "./median.ts";
import { drained, memoryMiB, processorMs, verdict, withRig } from "./rig.ts";

const BATCH = 1000;
const WARM_UP = 3;
const ROUNDS = 11;
const [FEW, MANY] = [10, 10_000];
const MATCHES = 20_000;

/** Does what `rule(name)` does: a ConfigMap for each subject, until an event of the type `delete`, without drift detection. */
const automation = (name: string, when: object = { source: name }) => ({
  apiVersion: "fairlead.dev/v1alpha1",
  kind: "Automation",
  metadata: { name },
  spec: {
    when: { event: when },
    until: { event: { source: name, type: "delete" } },
    clusters: { matchLabels: { env: "test" } },
    drift: "ignore",
    apply: [
      {
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { name: `\${{ event.subject }}`, namespace: name },
        data: { value: `\${{ event.data.value }}` },
      },
    ],
  },
});

export async function benchAutomation(): Promise<void> {
  await benchEvents();
  await benchMatching();
}

function benchEvents(): Promise<void> {
  return withRig({}, async ({ server, start }) => {
    const systems = { trigger: await start(rule("trigger")), automation: await start([automation("automation")]) };
    type Side = keyof typeof systems;
    async function costOf(side: Side, round: number, value: string): Promise<number> {
      const subjects = Array.from({ length: BATCH }, (_, index) => `o-${round + WARM_UP}-${index}`);
      const before = processorMs(systems[side]);
      await systems[side].send(subjects.map((subject) => event(side, subject, { data: { value } })));
      await drained(systems[side]);
      deepStrictEqual((await server.get("v1", "ConfigMap", side, `${subjects.at(-1)}`)).data, { value });
      return (processorMs(systems[side]) - before) / BATCH;
    }

    const rounds: Record<string, Record<Side, number>[]> = { "a new object": [], "an update": [] };
    for (let round = -WARM_UP; round < ROUNDS; round++) {
      for (const [what, results] of Object.entries(rounds)) {
        const costs = { trigger: 0, automation: 0 };
        const sides: Side[] = round % 2 ? ["trigger", "automation"] : ["automation", "trigger"];
        for (const side of sides) costs[side] = await costOf(side, round, what);
        if (round >= 0) results.push(costs);
      }
    }
    for (const [what, results] of Object.entries(rounds)) {
      const [old, own] = (["trigger", "automation"] as const).map((side) =>
        median(results.map((each) => each[side])).toFixed(2),
      );
      const ratio = median(results.map(({ trigger, automation }) => automation / trigger));
      console.log(`processor time for ${what}: ${old} ms through an EventTrigger, ${own} ms through an Automation`);
      console.log(`  ${ratio.toFixed(2)}x (aim: no more than 1x): ${verdict(ratio <= 1)}`);
    }
    const [old, own] = [systems.trigger, systems.automation].map((system) => Math.round(memoryMiB(system, "VmHWM")));
    console.log(`peak memory: ${old} MiB and ${own} MiB`);
  });
}

/** A tenth have a wildcard, and a tenth a list. */
function criteriaOf(number: number): object {
  const source = `team-${number}`;
  if (number % 10 === 0) return { source, type: "com.example.order.*" };
  return {
    source,
    type: number % 10 === 1 ? ["com.example.order.created", "com.example.order.paid"] : "com.example.order.created",
  };
}

async function catalogOf(size: number): Promise<Catalog> {
  const rules = Array.from({ length: size }, (_, number) => automation(`team-${number}`, criteriaOf(number)));
  const text = [...rules, directory("a")].map((each) => JSON.stringify(each)).join("\n---\n");
  const revision = await compileRevision(
    { files: [{ path: "/rules.yaml", text }], versions: {} },
    KINDS,
    DEFAULT_LIMITS,
  );
  deepStrictEqual(revision.problems, []);
  return new Catalog({ number: 1, revision: revision.id, holds: [] }, new Map([[revision.id, revision]]));
}

/** From an event to the rule that it is for, among the first `spread` rules in turn. */
function microsecondsToRoute(catalog: Catalog, spread: number): number {
  let [elapsed, right] = [0, 0];
  for (let done = 0; done < MATCHES; done += 100) {
    const events = Array.from({ length: 100 }, (_, place): CloudEvent => {
      const source = `team-${((done + place) * 7919) % spread}`;
      return JSON.parse(
        JSON.stringify({ specversion: "1.0", id: "1", source, type: "com.example.order.created", subject: "a" }),
      );
    });
    const begun = performance.now();
    const routes = events.map((each) => catalog.route(each));
    elapsed += performance.now() - begun;
    right += routes.filter(
      (found, place) => found.map((route) => route.rule).join() === `Automation/default/${events[place]?.source}`,
    ).length;
  }
  equal(right, MATCHES, "an event was routed wrongly");
  return (elapsed * 1000) / MATCHES;
}

async function benchMatching(): Promise<void> {
  const few = await catalogOf(FEW);
  const begun = performance.now();
  const many = await catalogOf(MANY);
  console.log(
    `reading, compiling and indexing ${MANY} Automations took ${((performance.now() - begun) / 1000).toFixed(1)} s`,
  );
  const rounds = Array.from({ length: 15 }, () => ({
    base: microsecondsToRoute(few, FEW),
    "the same events": microsecondsToRoute(many, FEW),
    "events for every rule in turn": microsecondsToRoute(many, MANY),
  }));
  const base = median(rounds.map((round) => round.base));
  console.log(`routing one event among ${FEW} Automations: ${base.toFixed(2)} µs`);
  for (const label of ["the same events", "events for every rule in turn"] as const) {
    const time = median(rounds.map((round) => round[label]));
    console.log(
      `  among ${MANY}, ${label}: ${time.toFixed(2)} µs, ${(time / base).toFixed(2)}x (aim: at most 2x): ${verdict(time <= 2 * base)}`,
    );
  }
}
