// What the benchmarks on a real API server share.
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { type Fairlead, startFairlead } from "../test/support/fairlead.ts";
import { temporaryFolder } from "../test/support/folders.ts";
import { cluster } from "../test/support/objects.ts";
import { type ClusterOptions, clustersAvailable, startClusters, type TestCluster } from "../test/testbed/clusters.ts";
import { markSearched } from "./fleet/searched.ts";

export interface Rig {
  server: TestCluster;
  /**
   * Starts `fairlead run` on these documents and a state of its own, with the server as a cluster. The clusters that
   * `fleet` names start as already searched.
   */
  start(documents: unknown[], spec?: object, fleet?: string[]): Promise<Fairlead>;
}

export const verdict = (met: boolean) => (met ? "met" : "MISSED");

export async function withRig(options: ClusterOptions, measure: (rig: Rig) => Promise<void>): Promise<void> {
  if (!clustersAvailable) return;
  const bed = await startClusters(["bench"], options);
  const server = bed.clusters.bench;
  const folder = temporaryFolder();
  const systems: Fairlead[] = [];
  async function start(documents: unknown[], spec = {}, fleet: string[] = []) {
    const name = `run-${systems.length}`;
    const rules = folder.write(`${name}.yaml`, [
      ...documents,
      cluster("bench", { kubeconfig: { path: server.kubeconfig }, ...spec }),
    ]);
    if (fleet.length > 0) await markSearched(folder.at(name), fleet);
    const system = await startFairlead(["--rules", rules, "--state", folder.at(name), "--installation", name]);
    systems.push(system);
    return system;
  }
  try {
    await measure({ server, start });
  } finally {
    await Promise.all(systems.map((system) => system.stop()));
    await bed.stop();
    folder.remove();
  }
}

export async function until(condition: () => Promise<boolean>, everyMs = 20): Promise<void> {
  for (const deadline = Date.now() + 300_000; !(await condition()); await setTimeout(everyMs)) {
    if (Date.now() > deadline) throw new Error(`this never became true: ${condition}`);
  }
}

export function drained(system: Fairlead): Promise<void> {
  return until(async () => !/^fairlead_queued_messages\{.*\} [1-9]/m.test(await system.metrics()), 50);
}

/** Runs `work` for each number below `count`, a few at a time. */
export async function times(count: number, work: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const worker = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: 16 }, worker));
}

/** The processor time that a process has used. Linux counts it in hundredths of a second. */
export function processorMs({ pid }: { pid: number }): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ");
  return 10 * (Number(fields[13]) + Number(fields[14]));
}

export function memoryMiB({ pid }: Fairlead, field: "VmRSS" | "VmHWM"): number {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}
