// The five examples, as they are shipped, on real API servers with their controllers. Only their addresses and their times
// are replaced.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { archive, startWeb, troubles, type Web } from "../content/support.ts";
import { ROOT } from "../support/folders.ts";
import { cluster, event } from "../support/objects.ts";
import { scenario } from "../support/scenario.ts";
import { buildersAvailable } from "../testbed/builders.ts";
import { clustersAvailable, startClusters, type TestBed, type TestCluster } from "../testbed/clusters.ts";
import { deployment, namespace, replicasOf, runPods, scale } from "./servers.ts";

function example(name: string, ...replacements: [string, string][]) {
  const text = readFileSync(join(ROOT, "examples", name, "rules.yaml"), "utf8");
  for (const [old] of replacements) expect(text).toContain(old);
  return replacements.reduce((edited, [old, next]) => edited.replace(old, next), text);
}

const CHART = {
  "shop/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
  "shop/templates/all.yaml": `${stringify(deployment("shop", undefined, 1))}---
apiVersion: v1
kind: Secret
metadata: { name: shop }
stringData: { password: {{ .Values.database.password | quote }} }
`,
};

describe.skipIf(!clustersAvailable || !buildersAvailable)("the five jobs", () => {
  let bed: TestBed<"one" | "two">;
  let [one, two]: TestCluster[] = [];
  let web: Web;
  beforeAll(async () => {
    [bed, web] = await Promise.all([startClusters(["one", "two"], { controllers: true }), startWeb("")]);
    ({ one, two } = bed.clusters);
    const entries = { shop: [{ apiVersion: "v2", name: "shop", version: "1.0.0", urls: ["shop.tgz"] }] };
    web.files.set("/index.yaml", stringify({ apiVersion: "v1", entries })).set("/shop.tgz", archive(CHART, ["shop"]));
  });
  afterAll(async () => {
    web?.stop();
    await bed?.stop();
  });
  const member = (name: "one" | "two", labels: object) =>
    cluster(name, { kubeconfig: { path: bed.clusters[name].kubeconfig } }, labels);

  test("tenants", { timeout: 120_000 }, async () => {
    const rules = example("tenants", ["https://charts.example.com", web.url], ["grace: 7d", "grace: 4s"]);
    const labels = { region: "eu", "fairlead.dev/capacity": "1" };
    const run = await scenario([rules, member("one", labels), member("two", labels)]);
    const tenant = (type: string, name: string) => event("portal", name, { type, data: { region: "eu", plan: "pro" } });
    const passwordIn = async (where: TestCluster, name: string, secret: string) =>
      (await where.get("v1", "Secret", `tenant-${name}`, secret))?.data.password;
    const deliveryOf = async (subject: string) => (await run.api.explain({ subject })).instances[0].deliveries[0];

    await expect
      .poll(async () => (await run.api.status()).clusters.map(({ state }) => state))
      .toEqual(["ready", "ready"]);
    for (const name of ["acme", "bolt", "core"]) await run.handle(tenant("tenant.created", name));
    await expect.poll(() => passwordIn(one, "acme", "shop")).toBeDefined();
    await expect.poll(() => passwordIn(two, "bolt", "shop")).toBeDefined();
    const password = await passwordIn(one, "acme", "database");
    expect([atob(password), await passwordIn(one, "acme", "shop")]).toEqual([
      expect.stringMatching(/^\w{24}$/),
      password,
    ]);
    expect(await passwordIn(two, "bolt", "database")).not.toBe(password);
    expect((await one.get("v1", "ResourceQuota", "tenant-acme", "plan")).spec.hard.pods).toBe("50");
    expect(await troubles(run)).toContain("no cluster has room");

    // The release is ready once its workload is. Its quota asks every Pod for a memory request.
    await expect
      .poll(async () => (await deliveryOf("acme")).remarks)
      .toEqual([expect.stringContaining("not ready: Release.helm.sh/tenant-acme/shop")]);
    const defaults = { limits: [{ type: "Container", defaultRequest: { memory: "1Mi" } }] };
    await one.apply({
      apiVersion: "v1",
      kind: "LimitRange",
      metadata: { name: "defaults", namespace: "tenant-acme" },
      spec: defaults,
    });
    await runPods(one, "tenant-acme", "Running");
    await expect.poll(async () => (await deliveryOf("acme")).remarks).toBeUndefined();
    const told = await run.cli("explain", "--subject", "acme");
    expect(told.stdout).toContain('output url: "https://tenant-acme.one.example.com"');

    await run.handle(tenant("tenant.deleted", "acme"));
    expect(await passwordIn(one, "acme", "shop")).toBe(password);
    await run.stop("SIGKILL");
    await run.start();
    await expect.poll(() => passwordIn(one, "core", "shop")).toBeDefined();
    expect((await one.get("v1", "Namespace", "", "tenant-acme"))?.status.phase ?? "Terminating").toBe("Terminating");
    expect(told.stdout + run.log()).not.toContain(atob(password));
  });

  test("temporary access", async () => {
    await one.apply(namespace("vault"));
    const run = await scenario([example("temporary-access", ['"8h"', '"5s"']), member("one", { env: "prod" })]);
    const approval = (id: string, user: string, duration: string) =>
      event("approvals", id, { type: "access.approved", data: { user, namespace: "vault", duration } });
    const mayEdit = async (user: string) => {
      const spec = { user, resourceAttributes: { namespace: "vault", verb: "update", resource: "configmaps" } };
      return (await one.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec })).body.status
        .allowed;
    };
    await run.handle(approval("Req 1", "revoked", "1h"));
    await expect.poll(() => mayEdit("revoked")).toBe(true);
    await run.handle(event("approvals", "Req 1", { type: "access.revoked" }));
    await expect.poll(() => mayEdit("revoked")).toBe(false);
    await run.handle(approval("Req 2", "greedy", "100h"));
    await expect.poll(() => mayEdit("greedy")).toBe(true);
    await expect.poll(() => mayEdit("greedy")).toBe(false);
  });

  test("remediation", async () => {
    await one.apply(namespace("shop"));
    await one.apply(deployment("web", "shop", 3));
    const run = await scenario([example("remediation"), member("one", { env: "prod" })]);
    const alert = (type: string, name: string, startsAt = "monday") =>
      run.handle(
        event("alerts", name, { type: `alert.${type}`, data: { deployment: "web", namespace: "shop", startsAt } }),
      );
    const jobs = () => one.list("batch/v1", "Job", "shop");
    const remarks = async () => (await run.api.explain({ subject: "latency" })).instances[0].deliveries[0].remarks;

    for (const name of ["latency", "errors", "latency"]) await alert("firing", name);
    await expect.poll(async () => [await replicasOf(one, "shop"), (await jobs()).length]).toEqual([6, 2]);
    expect((await jobs())[0].spec.template.spec.containers[0].command[2]).toContain(`\${TARGET}`);
    await alert("resolved", "errors");
    expect(await replicasOf(one, "shop")).toBe(6);
    await alert("resolved", "latency");
    await expect.poll(() => replicasOf(one, "shop")).toBe(3);
    await expect
      .poll(async () => (await jobs()).map(({ metadata }) => metadata.annotations["fairlead.dev/owner"]))
      .toEqual([undefined, undefined]);

    await alert("firing", "latency", "tuesday");
    await expect.poll(() => replicasOf(one, "shop")).toBe(6);
    await scale(one, "shop", 9);
    await expect.poll(remarks).toContainEqual(expect.stringContaining("spec.replicas, which stays theirs"));
    await alert("resolved", "latency");
    await expect
      .poll(async () => (await one.get("apps/v1", "Deployment", "shop", "web")).metadata.labels)
      .toBeUndefined();
    expect([await replicasOf(one, "shop"), (await jobs()).length, await run.api.deadLetters()]).toEqual([9, 3, []]);
  });

  test("office hours", { timeout: 90_000 }, async () => {
    const places = ["dev-a", "dev-b", "prod"];
    for (const [index, name] of places.entries()) {
      await two.apply(namespace(name, name === "dev-a" ? { env: "dev" } : {}));
      await two.apply(deployment("web", name, index + 1));
    }
    const inBerlin = (seconds: number) =>
      new Date(Date.now() + seconds * 1000)
        .toLocaleTimeString("de", { timeZone: "Europe/Berlin" })
        .split(":")
        .reverse()
        .join(" ")
        .concat(" * * *");
    const night = (from: number, to: number) => [
      example("office-hours", ["0 20 * * *", inBerlin(from)], ["0 7 * * *", inBerlin(to)]),
      member("two", {}),
    ];
    const counts = () => Promise.all(places.map((name) => replicasOf(two, name)));

    const run = await scenario(night(600, 1200));
    await expect
      .poll(async () => (await run.api.explain({ subject: "dev-a/web" })).instances[0]?.reason.message)
      .toContain("is closed");
    expect(await counts()).toEqual([1, 2, 3]);
    await run.edit(night(4, 1200));
    await expect.poll(counts).toEqual([0, 2, 3]);
    await two.apply(namespace("dev-b", { env: "dev" }));
    await expect.poll(counts).toEqual([0, 0, 3]);
    expect((await run.cli("explain", "--object", "deploy/web -n prod")).stdout).toContain(
      'namespaceSelector passes over its namespace "prod"',
    );

    // The morning comes while no process runs.
    await run.edit(night(-60, 5));
    await run.quiet();
    await run.stop();
    await new Promise((resolve) => setTimeout(resolve, 5000));
    await run.start();
    await expect.poll(counts).toEqual([1, 2, 3]);
  });

  test("defaults", async () => {
    await two.apply(namespace("checkout", { team: "payments" }));
    const run = await scenario([example("namespace-defaults"), member("one", {}), member("two", {})]);
    const policy = ["networking.k8s.io/v1", "NetworkPolicy", "checkout", "own-team-only"] as const;
    const teamOf = async () => (await two.get(...policy))?.spec.ingress[0].from[0].namespaceSelector.matchLabels.team;
    await expect.poll(teamOf).toBe("payments");
    expect(await one.list("networking.k8s.io/v1", "NetworkPolicy")).toEqual([]);
    await two.apply(namespace("checkout", { team: "search" }));
    await expect.poll(teamOf).toBe("search");
    await two.delete(...policy);
    await expect.poll(teamOf).toBe("search");
    await two.apply(namespace("checkout"));
    await expect.poll(teamOf).toBeUndefined();
    expect(await troubles(run)).toBe("");
  });
});
