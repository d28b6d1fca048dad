// What an agent adds to a delivery, and what a fleet of agents costs the hub.
import { deepStrictEqual } from "node:assert";
import { fork } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { DEFAULT_SETTINGS } from "../shared/engine/settings.ts";
import { type Fairlead, launch, startFairlead } from "../test/support/fairlead.ts";
import { temporaryFolder } from "../test/support/folders.ts";
import { cluster, event, rule } from "../test/support/objects.ts";
import type { TestCluster } from "../test/testbed/clusters.ts";
import { freePort } from "../test/testbed/processes.ts";
import type { FleetOptions } from "./agents/fleet.ts";
import { dataOf, watchArrivals } from "./arrivals.ts";
import { markSearched } from "./fleet/searched.ts";
import { median } from "./median.ts";
import { memoryMiB, processorMs, times, until, verdict, withRig } from "./rig.ts";

type Folder = ReturnType<typeof temporaryFolder>;

const NAMESPACE = "bench";
const WARM_UP = 1500;
const SAMPLES = 500;
const AGENTS = Number(process.env.BENCH_AGENTS ?? 1000);
/** Longer than an idle connection is kept, and than the pause between two probes of such a fleet. */
const IDLE_MS = 60_000;
const AIMS = { ratio: 1.5, kiB: 200, backMs: 30_000 };
const PARTS = { delivery, fleet };

/** `AGENT_PARTS=delivery` runs only that part. */
export function benchAgents(): Promise<void> {
  return withRig({}, async ({ server }) => {
    for (const part of process.env.AGENT_PARTS?.split(",") ?? Object.keys(PARTS)) {
      const folder = temporaryFolder();
      await PARTS[part as keyof typeof PARTS](server, folder).finally(folder.remove);
    }
  });
}

async function countReady({ api }: Fairlead): Promise<number> {
  return (await api.status()).clusters.filter(({ state }) => state === "ready").length;
}

/** One hub reaches one API server under two names, by its kubeconfig and through an agent. */
async function delivery(server: TestCluster, folder: Folder): Promise<void> {
  await server.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } });
  const ways = [cluster("direct", { kubeconfig: { path: server.kubeconfig } }), cluster("agent", { agent: {} })];
  const rules = folder.write("rules.yaml", [...ways, ...rule(NAMESPACE)]);
  const hub = await startFairlead(["--rules", rules, "--state", folder.at("state")]);
  const tokenFile = folder.write("token", (await hub.api.joinToken("agent", 60_000)).token);
  const flags = ["--cluster", "default/agent", "--token-file", tokenFile, "--kubeconfig", server.kubeconfig];
  const agent = launch(["agent", "--hub", hub.url, ...flags], {});
  const { appears, stop } = await watchArrivals(server, NAMESPACE);
  let serial = 0;
  async function time(way: string): Promise<number> {
    const name = `object-${serial++}`;
    const [seen, start] = [appears(name), performance.now()];
    await hub.send(event(NAMESPACE, name, { cluster: `default/${way}`, data: dataOf(name) }));
    return (await seen) - start;
  }
  try {
    await until(async () => (await countReady(hub)) === ways.length);
    const samples: Record<string, number[]> = { direct: [], agent: [] };
    for (const way of Object.keys(samples)) await times(WARM_UP, () => time(way));
    await setTimeout(DEFAULT_SETTINGS.settleMs + 2000);
    for (let sample = 0; sample < SAMPLES; sample++) {
      for (const [way, taken] of Object.entries(samples)) {
        taken.push(await time(way));
        await setTimeout(3);
      }
    }
    deepStrictEqual(await hub.api.deadLetters(), []);
    const [direct, through] = [median(samples.direct), median(samples.agent)];
    const ratio = `${(through / direct).toFixed(2)}x (aim: within ${AIMS.ratio}x): ${verdict(through <= AIMS.ratio * direct)}`;
    console.log(
      `event to object, median of ${SAMPLES}: ${direct.toFixed(2)} ms direct, ${through.toFixed(2)} ms through an agent, ${ratio}`,
    );
  } finally {
    stop();
    agent.child.kill();
    await hub.stop();
  }
}

async function fleet({ kubeconfig }: TestCluster, folder: Folder): Promise<void> {
  const names = Array.from({ length: AGENTS }, (_, index) => `shop-${index}`);
  const rules = folder.write(
    "rules.yaml",
    names.map((name) => cluster(name, { agent: {} })),
  );
  const flags = ["--rules", rules, "--state", folder.at("state"), "--listen", `127.0.0.1:${await freePort()}`];
  await markSearched(folder.at("state"), names);
  let hub = await startFairlead(flags);
  const agents = fork(new URL("./agents/fleet.ts", import.meta.url));
  const logged = (message: string) => hub.log().split(`"msg":"${message}"`).length - 1;
  const allReady = () => until(async () => (await countReady(hub)) === AGENTS, 1000);
  try {
    const options: FleetOptions = { hub: hub.url, kubeconfig, tokenFiles: {} };
    await times(AGENTS, async (index) => {
      const name = names[index];
      options.tokenFiles[name] = folder.write(`tokens/${name}`, (await hub.api.joinToken(name, 3_600_000)).token);
    });
    await setTimeout(IDLE_MS);
    const withoutMiB = memoryMiB(hub, "VmRSS");
    agents.send(options);
    await allReady();
    await setTimeout(IDLE_MS);
    const usedBefore = processorMs(hub);
    await setTimeout(IDLE_MS);
    const percent = (100 * (processorMs(hub) - usedBefore)) / IDLE_MS;
    const withMiB = memoryMiB(hub, "VmRSS");
    deepStrictEqual(logged("agent connected") - logged("agent disconnected"), AGENTS);
    const kiB = (1024 * (withMiB - withoutMiB)) / AGENTS;
    const grown = `${Math.round(withoutMiB)} MiB without and ${Math.round(withMiB)} MiB with ${AGENTS} idle agents`;
    console.log(
      `the hub: ${grown}, ${Math.round(kiB)} KiB each (aim: within ${AIMS.kiB}): ${verdict(kiB <= AIMS.kiB)}`,
    );
    console.log(`  and ${percent.toFixed(1)}% of a core, probes included`);

    await hub.stop("SIGKILL");
    const killedAt = performance.now();
    hub = await startFairlead(flags);
    const startedMs = performance.now() - killedAt;
    await until(async () => logged("agent connected") >= AGENTS, 200);
    const connectedMs = performance.now() - killedAt;
    await allReady();
    const readyMs = performance.now() - killedAt;
    const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;
    const aim = `(aim: within ${seconds(AIMS.backMs)}): ${verdict(readyMs <= AIMS.backMs)}`;
    console.log(
      `after the hub was killed: itself ready in ${seconds(startedMs)}, all connected in ${seconds(connectedMs)}, and ready in ${seconds(readyMs)} ${aim}`,
    );
    const used = `the hub used ${seconds(processorMs(hub))} of processor time`;
    console.log(`  ${used}, and called ${logged("cluster unreachable")} clusters unreachable`);
  } finally {
    agents.kill();
    await hub.stop("SIGKILL");
  }
}
