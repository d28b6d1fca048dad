// The two recipes that start at a Webhook, and Webhooks in a management cluster, on one real API server.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { type CloudEvent, HTTP } from "cloudevents";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ROOT } from "../support/folders.ts";
import { installDefinitions, managed, objectsIn } from "../support/management.ts";
import { cluster } from "../support/objects.ts";
import { makePodsReady, workload } from "../support/reload.ts";
import { scenario } from "../support/scenario.ts";
import { alertingAvailable, startAlerting } from "../testbed/alerting.ts";
import { clustersAvailable, startClusters, type TestBed, type TestCluster } from "../testbed/clusters.ts";
import { EVENT, HMAC, LEAK, PLANTED, post, SECRET, SIGNERS, SIGNING_SECRET, secret, webhook } from "./support.ts";

const example = (path: string) => readFileSync(join(ROOT, "examples", path), "utf8");

/** An address on loopback that keeps what it is sent. */
async function startReceiver() {
  const messages: { headers: Record<string, string>; body: string }[] = [];
  const server = createServer(async (request, response) => {
    messages.push({ headers: request.headers as Record<string, string>, body: await text(request) });
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { messages, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/${PLANTED}` };
}

describe.skipIf(!clustersAvailable)("on a real API server", () => {
  let bed: TestBed<"prod">;
  let prod: TestCluster;
  beforeAll(async () => {
    bed = await startClusters(["prod"], { controllers: true });
    prod = bed.clusters.prod;
  });
  afterAll(() => bed?.stop());

  const runExample = (name: string, ...secrets: object[]) =>
    scenario(
      [
        example(`${name}/rules.yaml`),
        ...secrets,
        cluster("prod", { kubeconfig: { path: prod.kubeconfig } }, { env: "prod" }),
      ],
      ["--log-level", "debug"],
    );

  test("a signed request makes a tenant, another takes it away, and the sender is told of both, signed", async () => {
    const { url, messages } = await startReceiver();
    const signingSecret = SIGNING_SECRET;
    const run = await runExample(
      "signed-tenants",
      secret("portal", { signingSecret }),
      secret("portal-replies", { signingSecret, url }),
    );
    const told = () =>
      messages.map((message) => {
        new Webhook(signingSecret).verify(message.body, message.headers);
        const { type, subject, data } = HTTP.toEvent(message) as CloudEvent<object>;
        return { type, subject, data };
      });
    const reply = (type: string, id: string) => ({
      type: `dev.fairlead.instance.${type}`,
      subject: "acme",
      data: { event: { id, source: "hooks/default/portal" }, clusters: [{ name: "default/prod" }] },
    });
    const change = (id: number, type: string) => {
      const changes = [{ id, type, at: new Date(), tenant: { id: "acme", pods: 50 } }];
      return post(run.url, "portal", { changes }, SIGNERS.standard);
    };

    expect((await change(1, "tenant.created")).status).toBe(202);
    await expect.poll(told).toMatchObject([reply("ready", "1")]);
    expect((await prod.get("v1", "ResourceQuota", "tenant-acme", "plan")).spec.hard).toEqual({ pods: "50" });

    expect((await change(2, "tenant.deleted")).status).toBe(202);
    await expect.poll(told).toMatchObject([reply("ready", "1"), reply("withdrawn", "2")]);
    expect(await prod.get("v1", "Namespace", "", "tenant-acme")).toBeUndefined();
    expect(run.log() + JSON.stringify(messages)).not.toMatch(LEAK);
  });

  test.skipIf(!alertingAvailable)(
    "an alert of Prometheus scales a Deployment, its end restores it, and Slack hears of both",
    async () => {
      await prod.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } });
      const worker = workload("shop", "worker", []);
      await prod.apply({ ...worker, spec: { ...worker.spec, replicas: 3 } });
      const slack = await startReceiver();
      const run = await runExample(
        "alert-scaling",
        secret("alerts", { token: SECRET }),
        secret("on-call", { url: slack.url }),
      );
      const routing = example("alert-scaling/alertmanager.conf")
        .replace("http://127.0.0.1:8080", run.url)
        .replace("replace-this-token", SECRET);
      const alerting = await startAlerting([{ alert: "QueueBacklog", expr: "queue_length > 100" }], routing);
      onTestFinished(alerting.stop);
      const replicasAt = (length: number) => {
        alerting.expose(`queue_length{namespace="shop",deployment="worker"} ${length}\n`);
        return expect.poll(async () => (await prod.get("apps/v1", "Deployment", "shop", "worker")).spec.replicas);
      };

      const said = () => slack.messages.map(({ body }) => JSON.parse(body).text);

      await replicasAt(500).toBe(6);
      // No kubelet runs here, and Slack hears nothing before the new Pods are ready.
      expect(said()).toEqual([]);
      await expect
        .poll(() => makePodsReady(prod, "shop").then(said))
        .toEqual([expect.stringMatching(/alert-scaling: "\w+" is ready in default\/prod/)]);
      await replicasAt(0).toBe(3);
      await expect.poll(() => said().slice(1)).toEqual([expect.stringMatching(/alert-scaling: "\w+" is withdrawn/)]);
      await replicasAt(500).toBe(6);
      expect((await run.api.status()).webhooks).toMatchObject([{ refused: 0 }]);
      expect(run.log() + said().join()).not.toMatch(LEAK);
    },
  );

  test("a Webhook of a management cluster has a status, and follows its Secret and its edits", async () => {
    await installDefinitions(prod, objectsIn(join(ROOT, "infra/chart/definitions/webhooks.fairlead.dev.yaml")));
    const hook = webhook("saas");
    const run = await managed(prod, [hook]);
    const statusWith = async (key: string) =>
      (await post(run.url, "saas", { type: "made", name: "a" }, (body) => SIGNERS.hmac(body, key))).status;
    await expect.poll(() => run.ready(hook)).toMatchObject({ status: "False", reason: "MissingSecret" });
    expect(await statusWith(SECRET)).toBe(503);

    await run.apply(secret("hooks", { secret: SECRET }));
    await expect.poll(() => run.ready(hook)).toMatchObject({ status: "True" });
    expect(await statusWith(SECRET)).toBe(202);
    await run.apply(secret("hooks", { secret: "next" }));
    await expect.poll(() => statusWith(SECRET)).toBe(401);

    await run.apply(webhook("saas", HMAC, { event: { ...EVENT, iff: false } }));
    const rejected = { status: "False", reason: "Rejected", message: expect.stringContaining("spec.event.iff") };
    await expect.poll(() => run.ready(hook)).toMatchObject(rejected);
    expect(await statusWith("next")).toBe(202);
    expect(JSON.stringify(await run.events(hook)) + run.log()).not.toMatch(LEAK);
  });
});
