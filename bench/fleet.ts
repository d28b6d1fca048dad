// What a change costs in a small fleet and in a large one, and what a large fleet costs while nothing changes.
import { deepStrictEqual, ok } from "node:assert";
import { setTimeout } from "node:timers/promises";
import type { TestCluster } from "../test/testbed/clusters.ts";
import { withFleet } from "./fleet/fleet.ts";
import { median } from "./median.ts";
import { memoryMiB, processorMs, verdict, withRig } from "./rig.ts";

/** Probes have a measure of their own, and would otherwise count towards whatever takes longest. */
const WITHOUT_PROBES = ["--probe-interval", "1h"];
const EVENTS = 10;
const ADDITIONS = 3;
/** One round of probes in a fleet of 1,000, so that each cluster has a full probe. */
const IDLE_MS = 150_000;
const CONNECTIONS_LAST_MS = 30_000;
const INSTANCES = 2000;

const PARTS: Record<string, (server: TestCluster) => Promise<void>> = {
  add,
  "fan-out": fanOut,
  large: largeObject,
  idle,
  edit,
};

/** `FLEET_PARTS=add,idle` runs only those parts. */
export function benchFleet(): Promise<void> {
  return withRig({}, async ({ server }) => {
    for (const part of process.env.FLEET_PARTS?.split(",") ?? Object.keys(PARTS)) await PARTS[part](server);
  });
}

function compare(small: number, large: number, most: number): string {
  const ratio = `${(large / small).toFixed(2)}x (aim: ${most}x)`;
  return `${small.toFixed(2)} and ${large.toFixed(2)} ms, ${ratio}: ${verdict(large <= most * small)}`;
}

function peak(miB: number): string {
  return `${Math.round(miB)} MiB at the peak (aim: under 512): ${verdict(miB < 512)}`;
}

async function add(server: TestCluster): Promise<void> {
  const among = (size: number) =>
    withFleet(server, { size, flags: WITHOUT_PROBES }, async ({ system, send, addCluster, costOf }) => {
      await costOf(() => send(EVENTS));
      const miB = memoryMiB(system, "VmHWM");
      // A full garbage collection may fall into any one round, and costs more than an addition.
      const usualCostOf = async (change: () => Promise<void>) => {
        const costs: number[] = [];
        for (let round = 0; round < ADDITIONS; round++) costs.push(await costOf(change));
        return median(costs);
      };
      // What the process spends in that time anyway would bring the two sides closer.
      const ms = (await usualCostOf(addCluster)) - (await usualCostOf(async () => {}));
      ok(ms > 0, `among ${size} clusters, an addition cost no more than doing nothing: the machine is too noisy`);
      return { ms, miB };
    });
  const [small, large] = await Promise.all([among(10), among(1000)]);
  console.log(`${EVENTS} events to 1,000 clusters: ${peak(large.miB)}`);
  console.log(`Adding a cluster among 10 and among 1,000: ${compare(small.ms, large.ms, 2)}`);
}

async function fanOut(server: TestCluster): Promise<void> {
  const small = await withFleet(server, { size: 500, flags: WITHOUT_PROBES }, async ({ send, costOf, gateway }) => {
    const connected = await costOf(() => send(1));
    await setTimeout(CONNECTIONS_LAST_MS);
    return { connected, unconnected: await costOf(() => send(1)), group: await gateway.keyExchange() };
  });
  const large = await withFleet(server, { size: 5000, flags: WITHOUT_PROBES }, async ({ system, send, costOf }) => ({
    ms: await costOf(() => send(1)),
    miB: memoryMiB(system, "VmHWM"),
  }));
  console.log(`One event to 500 and to 5,000 clusters: ${compare(small.connected, large.ms, 12)}`);
  console.log(`  where the 500 have no connections left either: ${compare(small.unconnected, large.ms, 12)}`);
  console.log(`  each new connection exchanges keys with ${small.group}`);
  console.log(`One event to 5,000 clusters: ${peak(large.miB)}`);
}

function largeObject(server: TestCluster): Promise<void> {
  return withFleet(server, { size: 200, flags: WITHOUT_PROBES, paddingBytes: 512 * 1024 }, async ({ system, send }) => {
    await send(1);
    console.log(`An object of 512 KiB to 200 clusters: ${peak(memoryMiB(system, "VmHWM"))}`);
  });
}

async function idle(server: TestCluster): Promise<void> {
  const minute = (flags: string[]) =>
    withFleet(server, { size: 1000, flags }, async ({ system, gateway: { counts }, send, costOf }) => {
      await costOf(() => send(1));
      const before = { ...counts, ms: processorMs(system) };
      await setTimeout(IDLE_MS);
      const percent = (100 * (processorMs(system) - before.ms)) / IDLE_MS;
      deepStrictEqual(counts.writes, before.writes);
      const [requests, handshakes] = (["requests", "handshakes"] as const).map((count) =>
        Math.round(((counts[count] - before[count]) * 60_000) / IDLE_MS),
      );
      return `${requests} requests and ${handshakes} handshakes a minute, and ${percent.toFixed(1)}% of a core (aim: under 5%): ${verdict(percent < 5)}`;
    });
  console.log(`An idle fleet of 1,000 clusters: ${await minute([])}`);
  console.log(`  with --probe-interval 10s: ${await minute(["--probe-interval", "10s"])}`);
}

function edit(server: TestCluster): Promise<void> {
  return withFleet(server, { size: 1, flags: [] }, async ({ send, editTemplate, costOf }) => {
    // The first events warm the process up. The edit is then one of twice as many instances.
    await costOf(() => send(INSTANCES));
    const eventMs = (await costOf(() => send(INSTANCES))) / INSTANCES;
    const editMs = (await costOf(editTemplate)) / (2 * INSTANCES);
    console.log(`A new event, and a template edit for each instance: ${compare(eventMs, editMs, 1)}`);
    const againMs = (await costOf(editTemplate)) / (2 * INSTANCES);
    console.log(`  for a second edit, whose code is as warm as the event's: ${compare(eventMs, againMs, 1)}`);
  });
}
