// From an event to its object, beside a bare server-side apply of the same object on the same server, and the least relay.

import { deepStrictEqual } from "node:assert";
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { DEFAULT_SETTINGS } from "../shared/engine/settings.ts";
import type { Fairlead } from "../test/support/fairlead.ts";
import { temporaryFolder } from "../test/support/folders.ts";
import { rule } from "../test/support/objects.ts";
import type { TestCluster } from "../test/testbed/clusters.ts";
import { watchArrivals } from "./arrivals.ts";
import { median } from "./median.ts";
import type { RelayOptions } from "./relay.ts";
import { memoryMiB, processorMs, verdict, withRig } from "./rig.ts";
import { applier, NAMESPACE, PATH, publisher, stopwatch } from "./senders.ts";

const WARM_UP = 1500;
const SAMPLES = 500;
/** Enough for a round to outlast the delay after which `sweep` settles each instance, so that this work counts too. */
const OBJECTS = Number(process.env.BENCH_OBJECTS ?? 15_000);
const ROUNDS = 2;
const BATCH = 100;
const AIMS = { latency: 1.8, throughput: 0.65, memoryMiB: 250 };

export function benchDelivery(): Promise<void> {
  return withRig({}, async ({ server, start }) => {
    await server.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } });
    const system = await start(rule(NAMESPACE));
    await withRelay(server, (relayUrl) => measure(server, system, relayUrl));
  });
}

async function withRelay({ url, ca, token }: TestCluster, use: (url: string) => Promise<void>): Promise<void> {
  const folder = temporaryFolder();
  const relay = fork(new URL("./relay.ts", import.meta.url));
  const ended = () => {
    throw new Error("the relay ended");
  };
  try {
    const options: RelayOptions = { file: folder.at("relay.db"), collection: url + PATH, ca: String(ca), token };
    relay.on("exit", ended).send(options);
    await use((await once(relay, "message"))[0]);
  } finally {
    relay.off("exit", ended).kill();
    folder.remove();
  }
}

async function measure(server: TestCluster, system: Fairlead, relayUrl: string): Promise<void> {
  const { appears, stop } = await watchArrivals(server, NAMESPACE);
  const bare = applier(server);
  const [ours, relay] = [publisher(system.url), publisher(relayUrl)];
  const time = stopwatch({ appears });
  const settled = () => setTimeout(DEFAULT_SETTINGS.settleMs + 2000);

  const sides = { bare, relay: relay.single, ours: ours.single };
  for (const send of Object.values(sides)) await time(send, WARM_UP);
  await settled();
  const latency: Record<string, number[]> = { bare: [], relay: [], ours: [] };
  for (let sample = 0; sample < SAMPLES; sample++) {
    for (const [side, send] of Object.entries(sides)) {
      latency[side].push(await time(send, 1, 1, 1));
      await setTimeout(3);
    }
  }
  const floor = median(latency.bare);
  const delay = (samples: number[]) => `${median(samples).toFixed(2)} ms, ${(median(samples) / floor).toFixed(2)}x`;
  const isQuick = median(latency.ours) <= AIMS.latency * floor;
  console.log(`event to object, median of ${SAMPLES}: ${floor.toFixed(2)} ms bare`);
  console.log(`  the relay: ${delay(latency.relay)}`);
  console.log(`  fairlead: ${delay(latency.ours)} (aim: within ${AIMS.latency}x): ${verdict(isQuick)}`);

  const total = { bare: 0, relay: 0, single: 0, batch: 0 };
  const usedBefore = processorMs(system);
  for (let round = 0; round < ROUNDS; round++) {
    await settled();
    total.bare += await time(bare, OBJECTS);
    total.relay += await time(relay.single, OBJECTS);
    total.single += await time(ours.single, OBJECTS);
    await settled();
    total.batch += await time(ours.batch, OBJECTS, BATCH, 1);
  }
  const rate = (ms: number) => `${Math.round((1000 * ROUNDS * OBJECTS) / ms)}/s`;
  const share = (ms: number) => `${rate(ms)}, ${Math.round((100 * total.bare) / ms)}%`;
  console.log(`throughput over ${ROUNDS} rounds of ${OBJECTS} objects: ${rate(total.bare)} bare`);
  console.log(`  the relay, one event a request: ${share(total.relay)}`);
  for (const [how, ms] of [
    ["one event a request", total.single],
    [`batches of ${BATCH}`, total.batch],
  ] as const) {
    const isMet = total.bare / ms >= AIMS.throughput;
    console.log(`  fairlead, ${how}: ${share(ms)} (aim: ${100 * AIMS.throughput}% or more): ${verdict(isMet)}`);
  }
  const usedMs = (processorMs(system) - usedBefore) / (2 * ROUNDS * OBJECTS);
  console.log(`  fairlead's processor time: ${usedMs.toFixed(2)} ms an event`);
  stop();
  deepStrictEqual(await system.api.deadLetters(), []);

  const peak = memoryMiB(system, "VmHWM");
  const isSmall = peak < AIMS.memoryMiB;
  console.log(`peak memory: ${Math.round(peak)} MiB (aim: under ${AIMS.memoryMiB} MiB): ${verdict(isSmall)}`);
}
