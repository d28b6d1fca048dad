// What the tests on real API servers share.
import { expect } from "vitest";
import type { Loose } from "../testbed/client.ts";
import type { TestCluster } from "../testbed/clusters.ts";

export const namespace = (name: string, labels: object = {}) => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name, labels },
});

export const deployment = (name: string, where: string, replicas: number) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name, namespace: where },
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: "main", image: "busybox" }] } },
  },
});

export const replicasOf = async (cluster: TestCluster, where: string, name = "web") =>
  (await cluster.get("apps/v1", "Deployment", where, name))?.spec.replicas;

/** As an autoscaler does. */
export const scale = (cluster: TestCluster, where: string, replicas: number) =>
  cluster.request(
    "PATCH",
    `/apis/apps/v1/namespaces/${where}/deployments/web/scale`,
    { spec: { replicas } },
    "application/merge-patch+json",
  );

/** Does for the waiting Pods of a namespace what a kubelet would. The controllers do the rest. */
export async function runPods(cluster: TestCluster, where: string, phase: "Running" | "Succeeded" | "Failed") {
  const waiting = async () =>
    (await cluster.list("v1", "Pod", where)).filter(({ status }: Loose) => status.phase === "Pending");
  await expect.poll(waiting).not.toEqual([]);
  const status = { phase, conditions: [{ type: "Ready", status: phase === "Running" ? "True" : "False" }] };
  for (const { metadata } of await waiting())
    await cluster.request(
      "PATCH",
      `/api/v1/namespaces/${where}/pods/${metadata.name}/status`,
      { status },
      "application/merge-patch+json",
    );
}
