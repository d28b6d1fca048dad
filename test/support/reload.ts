// Factories for the kind Reload and for workloads, and what a test does in place of a kubelet.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import type { OfflineClusters } from "../../shared/engine/reader/offline-clusters.ts";
import { type CloudEvent, resourceEvent } from "../../shared/model/event.ts";
import type { TestCluster } from "../testbed/clusters.ts";

export const AUTO = { "reloader.stakater.com/auto": "true" };
export const MERGE = "application/merge-patch+json";

export const reload = (name: string, spec: object = {}) => ({
  apiVersion: "fairlead.dev/v1alpha1",
  kind: "Reload",
  metadata: { name, namespace: "default" },
  spec: { clusterSelector: { matchLabels: { env: "test" } }, ...spec },
});

/** A pod template that takes its variables from these Secrets. */
export const podUsing = (app: string, secrets: string[], more: object = {}) => ({
  metadata: { labels: { app } },
  spec: {
    containers: [{ name: "main", image: "app", envFrom: secrets.map((name) => ({ secretRef: { name } })) }],
    ...more,
  },
});

/** No pod ever starts here, so only a workload without replicas finishes a rollout by itself. */
export const workload = (
  namespace: string,
  name: string,
  secrets: string[],
  annotations: object = AUTO,
  spec: object = {},
  kind = "Deployment",
) => ({
  apiVersion: kind === "Rollout" ? "argoproj.io/v1alpha1" : "apps/v1",
  kind,
  metadata: { name, namespace, annotations },
  spec: {
    ...(kind !== "DaemonSet" && { replicas: 0 }),
    selector: { matchLabels: { app: name } },
    template: podUsing(name, secrets),
    ...spec,
  },
});

export const secretIn = (namespace: string, name: string, value: string | object, metadata: object = {}) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, namespace, ...metadata },
  data: Object.fromEntries(
    Object.entries(typeof value === "string" ? { password: value } : value).map(([key, each]) => [key, btoa(each)]),
  ),
});

/** How many ReplicaSets each Deployment has. */
export async function replicaSets(cluster: TestCluster, namespace: string): Promise<Record<string, number>> {
  const counts: Record<string, number> = {};
  for (const { metadata } of await cluster.list("apps/v1", "ReplicaSet", namespace)) {
    const { name } = metadata.ownerReferences[0];
    counts[name] = (counts[name] ?? 0) + 1;
  }
  return counts;
}

export async function makePodsReady(cluster: TestCluster, namespace: string): Promise<void> {
  const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
  for (const { metadata } of await cluster.list("v1", "Pod", namespace)) {
    await cluster.request("PATCH", `/api/v1/namespaces/${namespace}/pods/${metadata.name}/status`, { status }, MERGE);
  }
}

/** A webhook on loopback. It answers with `status`, and never where that is 0. */
export async function webhook() {
  const hook = { status: 200, url: "", requests: [] as { path: string; type: string; body: string; status: number }[] };
  const server = createServer(async (request, response) => {
    const { status } = hook;
    const body = await text(request);
    hook.requests.push({ path: String(request.url), type: String(request.headers["content-type"]), body, status });
    if (status > 0) response.writeHead(status, { location: "/elsewhere" }).end(request.url);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  hook.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/hooks/t0ps3cret`;
  return hook;
}

/** Shows the stepped engine a workload and its Secret, and then changes the Secret. */
export async function changeUsedSecret(
  engine: { handle(event: CloudEvent): Promise<unknown>; pass(ms: number): Promise<unknown> },
  offlineClusters: OfflineClusters,
) {
  const objects = [workload("shop", "web", ["db"]), secretIn("shop", "db", "one"), secretIn("shop", "db", "two")];
  for (const [index, object] of objects.entries()) {
    const change = resourceEvent(JSON.parse(JSON.stringify(object)), { id: `${index}`, source: "test" });
    offlineClusters.note(change);
    await engine.handle(change);
    for (let turn = 0; turn < 3; turn++) await engine.pass(1100);
  }
}
