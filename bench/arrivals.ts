// One watch that times when ConfigMaps appear, and checks each of them.
import { deepStrictEqual } from "node:assert";
import { once } from "node:events";
import https from "node:https";
import { createInterface } from "node:readline";
import type { TestCluster } from "../test/testbed/clusters.ts";

export interface Arrivals {
  /** Gives the time at which the watch saw this object. Ask before the object is sent. */
  appears(name: string): Promise<number>;
  stop(): void;
}

export const dataOf = (name: string): { value: string } => ({ value: `value-of-${name}` });

export async function watchArrivals(server: TestCluster, namespace: string): Promise<Arrivals> {
  const waiting = new Map<string, (time: number) => void>();
  const stopping = new AbortController();
  let version = "0";
  async function open() {
    const request = https.get(
      `${server.url}/api/v1/namespaces/${namespace}/configmaps?watch=true&resourceVersion=${version}`,
      { ca: server.ca, headers: { authorization: `Bearer ${server.token}` }, signal: stopping.signal },
    );
    const [response] = await once(request, "response");
    request.on("error", () => {});
    // The server ends a watch that falls behind, as this one can while the machine is saturated.
    const reopen = () => stopping.signal.aborted || open();
    createInterface({ input: response })
      .on("line", note)
      .on("close", reopen)
      .on("error", () => {});
  }
  function note(line: string) {
    const { type, object } = JSON.parse(line);
    const { name, resourceVersion } = object.metadata;
    deepStrictEqual([type, object.data], ["ADDED", dataOf(name)]);
    const arrived = waiting.get(name);
    if (!arrived) throw new Error(`nobody waits for ${name}`);
    arrived(performance.now());
    waiting.delete(name);
    version = resourceVersion;
  }
  await open();
  return {
    appears: (name) => new Promise((resolve) => waiting.set(name, resolve)),
    stop: () => stopping.abort(),
  };
}
