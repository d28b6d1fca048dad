// The same events on SQLite, on PostgreSQL, and on three replicas that share PostgreSQL, to one real API server.
// Three installations with a database each show what it costs merely to deal the events out to three processes.
import { deepStrictEqual } from "node:assert";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { DEFAULT_SETTINGS } from "../shared/engine/settings.ts";
import { type Fairlead, startFairlead } from "../test/support/fairlead.ts";
import { temporaryFolder } from "../test/support/folders.ts";
import { cluster, rule } from "../test/support/objects.ts";
import { postgresAvailable, STORE_KEY, startPostgres } from "../test/testbed/postgres.ts";
import { watchArrivals } from "./arrivals.ts";
import { median } from "./median.ts";
import { processorMs, verdict, withRig } from "./rig.ts";
import { NAMESPACE, publisher, type Sender, stopwatch } from "./senders.ts";

/** For each process, so that every replica has compiled its hot code. */
const WARM_UP = 10_000;
const OBJECTS = Number(process.env.BENCH_OBJECTS ?? 15_000);
const ROUNDS = 3;
const SAMPLES = 200;
/** Events a second, which one replica keeps up with. */
const STEADY_RATE = 200;
const STEADY_OBJECTS = 4000;
const AIMS = { throughput: 0.6, processorTime: 1.3 };
const LABELS = {
  sqlite: "SQLite",
  one: "PostgreSQL, one replica",
  three: "PostgreSQL, three replicas",
  apart: "PostgreSQL, three installations",
};

type Side = keyof typeof LABELS;
type Round = Record<Side, { perSecond: number; ownMs: number; databaseMs: number }>;

export async function benchReplicas(): Promise<void> {
  if (!postgresAvailable) return;
  const [postgres, folder] = [await startPostgres(), temporaryFolder()];
  const replicas: Fairlead[] = [];
  try {
    await withRig({}, async ({ server, start }) => {
      await server.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } });
      const edge = cluster("bench", { kubeconfig: { path: server.kubeconfig } });
      const rules = folder.write("rules.yaml", [...rule(NAMESPACE), edge]);
      async function startReplicas(installation: string, count: number) {
        const flags = ["--rules", rules, "--database", await postgres.createDatabase(), "--installation", installation];
        const started = await Promise.all(
          Array.from({ length: count }, () => startFairlead(flags, { env: { FAIRLEAD_STORE_KEY: STORE_KEY } })),
        );
        replicas.push(...started);
        return started;
      }
      const sides = {
        sqlite: [await start(rule(NAMESPACE))],
        one: await startReplicas("one", 1),
        three: await startReplicas("three", 3),
        apart: (await Promise.all(["a", "b", "c"].map((name) => startReplicas(name, 1)))).flat(),
      };
      const arrivals = await watchArrivals(server, NAMESPACE);
      await measure(sides, stopwatch(arrivals), () => treeProcessorMs(postgres.pid()));
      arrivals.stop();
      for (const [system] of Object.values(sides)) deepStrictEqual(await system?.api.deadLetters(), []);
    });
  } finally {
    await Promise.all(replicas.map((replica) => replica.stop()));
    await postgres.stop();
    folder.remove();
  }
}

async function measure(
  sides: Record<Side, Fairlead[]>,
  time: ReturnType<typeof stopwatch>,
  databaseMs: () => number,
): Promise<void> {
  const names = Object.keys(sides) as Side[];
  const senders = Object.fromEntries(names.map((side) => [side, inTurn(sides[side])])) as Record<Side, Sender>;
  const ownMs = (side: Side) => sides[side].reduce((sum, system) => sum + processorMs(system), 0);
  // What `sweep` does for an event some seconds later counts too.
  const settled = () => setTimeout(DEFAULT_SETTINGS.settleMs + 2000);
  for (const side of names) await time(senders[side], WARM_UP * sides[side].length);
  await settled();

  const rounds: Round[] = [];
  for (let index = 0; index < ROUNDS; index++) {
    const round = {} as Round;
    for (const side of [...names.slice(index % names.length), ...names.slice(0, index % names.length)]) {
      const [own, database] = [ownMs(side), databaseMs()];
      const perSecond = (1000 * OBJECTS) / (await time(senders[side], OBJECTS));
      await settled();
      round[side] = {
        perSecond,
        ownMs: (ownMs(side) - own) / OBJECTS,
        databaseMs: (databaseMs() - database) / OBJECTS,
      };
    }
    rounds.push(round);
  }
  const steadyCosts: number[] = [];
  for (let index = 0; index < ROUNDS; index++) {
    const usedMs = { one: 0, three: 0 };
    for (const side of ["one", "three"] as const) {
      const before = ownMs(side);
      await time(steadily(senders[side]), STEADY_OBJECTS);
      await settled();
      usedMs[side] = ownMs(side) - before;
    }
    steadyCosts.push(usedMs.three / usedMs.one);
  }
  const delays: Record<Side, number[]> = { sqlite: [], one: [], three: [], apart: [] };
  for (let sample = 0; sample < SAMPLES; sample++) {
    for (const side of names) {
      delays[side].push(await time(senders[side], 1, 1, 1));
      await setTimeout(5);
    }
  }

  for (const side of names) {
    const of = (key: keyof Round[Side]) => median(rounds.map((round) => round[side][key]));
    const database = side === "sqlite" ? "" : ` and ${of("databaseMs").toFixed(2)} ms of the database's`;
    console.log(
      `${LABELS[side]}: ${of("perSecond").toFixed(0)} objects a second, each ${of("ownMs").toFixed(2)} ms of fairlead's ` +
        `processor time${database}; a lone event takes ${median(delays[side]).toFixed(1)} ms`,
    );
  }
  const share = median(rounds.map(({ one, sqlite }) => one.perSecond / sqlite.perSecond));
  const cost = median(rounds.map(({ three, one }) => three.ownMs / one.ownMs));
  console.log(
    `  PostgreSQL has ${(100 * share).toFixed(0)}% of SQLite's throughput (aim: ${100 * AIMS.throughput}% or more): ${verdict(share >= AIMS.throughput)}`,
  );
  console.log(
    `  three replicas spend ${cost.toFixed(2)}x the processor time of one (aim: at most ${AIMS.processorTime}x): ${verdict(cost <= AIMS.processorTime)}`,
  );
  const sharing = median(rounds.map(({ three, apart }) => three.ownMs / apart.ownMs));
  console.log(`  and ${sharing.toFixed(2)}x that of three installations, which share nothing`);
  console.log(
    `  at a steady ${STEADY_RATE} events a second, three replicas spend ${median(steadyCosts).toFixed(2)}x the time of one`,
  );
}

/** One event a request, to each replica in turn, as a load balancer would send them. */
function inTurn(systems: Fairlead[]): Sender {
  const senders = systems.map(({ url }) => publisher(url).single);
  let turn = 0;
  return (names) => (senders[turn++ % senders.length] as Sender)(names);
}

function steadily(send: Sender): Sender {
  let dueAt = performance.now();
  return async (names) => {
    dueAt += 1000 / STEADY_RATE;
    await setTimeout(Math.max(0, dueAt - performance.now()));
    await send(names);
  };
}

/** Of a server and the processes that it has started, ended ones included. */
function treeProcessorMs(pid: number): number {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
  const endedMs = readFileSync(`/proc/${pid}/stat`, "utf8")
    .split(" ")
    .slice(15, 17)
    .reduce((sum, ticks) => sum + 10 * Number(ticks), 0);
  return [pid, ...children.map(Number)].reduce((sum, each) => sum + processorMs({ pid: each }), endedMs);
}
