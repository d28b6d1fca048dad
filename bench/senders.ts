// The ways in which a benchmark has new ConfigMaps made, and the time that they take.
import { deepStrictEqual } from "node:assert";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { event } from "../test/support/objects.ts";
import type { TestCluster } from "../test/testbed/clusters.ts";
import { type Arrivals, dataOf } from "./arrivals.ts";

export const NAMESPACE = "bench";
export const PATH = `/api/v1/namespaces/${NAMESPACE}/configmaps`;
const CONCURRENCY = 32;

export type Sender = (names: string[]) => Promise<void>;

/** Gives the function that measures the milliseconds until the watch has seen every one of `count` new objects. */
export function stopwatch({ appears }: Pick<Arrivals, "appears">) {
  let serial = 0;
  return async (send: Sender, count: number, size = 1, workers = CONCURRENCY): Promise<number> => {
    const names = Array.from({ length: count }, () => `object-${serial++}`);
    const seen = Promise.all(names.map(appears));
    const start = performance.now();
    const worker = async () => {
      while (names.length > 0) await send(names.splice(0, size));
    };
    const [times] = await Promise.all([seen, ...Array.from({ length: workers }, worker)]);
    return times.reduce((a, b) => Math.max(a, b)) - start;
  };
}

async function call(request: http.ClientRequest, body: unknown, expected: number): Promise<void> {
  const [response] = await once(request.end(JSON.stringify(body)), "response");
  deepStrictEqual(response.statusCode, expected);
  await once(response.resume(), "end");
}

export function applier(server: TestCluster): Sender {
  const agent = new https.Agent({ keepAlive: true, ca: server.ca });
  const headers = { authorization: `Bearer ${server.token}`, "content-type": "application/apply-patch+yaml" };
  return ([name]) =>
    call(
      https.request(`${server.url}${PATH}/${name}?fieldManager=bare&force=true`, { method: "PATCH", agent, headers }),
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace: NAMESPACE }, data: dataOf(name) },
      201,
    );
}

export function publisher(url: string): Record<"single" | "batch", Sender> {
  const agent = new http.Agent({ keepAlive: true });
  const post = (type: string, body: unknown) =>
    call(http.request(`${url}/events`, { method: "POST", agent, headers: { "content-type": type } }), body, 202);
  const eventOf = (name: string) => event(NAMESPACE, name, { data: dataOf(name) });
  return {
    single: ([name]) => post("application/cloudevents+json", eventOf(name)),
    batch: (names) => post("application/cloudevents-batch+json", names.map(eventOf)),
  };
}
