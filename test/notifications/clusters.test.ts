// Notifications about a real API server, and from one as the management cluster.
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { deployment, namespace, runPods } from "../automation/servers.ts";
import { automation } from "../automation/support.ts";
import { ROOT } from "../support/folders.ts";
import { installDefinitions, managed, objectsIn, registration } from "../support/management.ts";
import { cluster, event } from "../support/objects.ts";
import { scenario } from "../support/scenario.ts";
import { clustersAvailable, startClusters, type TestBed, type TestCluster } from "../testbed/clusters.ts";
import { notification } from "./documents.ts";
import { startReceiver } from "./receiver.ts";

describe.skipIf(!clustersAvailable)("with an API server", () => {
  let bed: TestBed<"hub">;
  let hub: TestCluster;
  beforeAll(async () => {
    bed = await startClusters(["hub"], { controllers: true });
    hub = bed.clusters.hub;
    const wanted = /^(notifications|automations|sveltosclusters)\./;
    const definitions = objectsIn(join(ROOT, "infra/chart/definitions"));
    await installDefinitions(
      hub,
      definitions.filter(({ metadata }) => wanted.test(metadata.name)),
    );
  });
  afterAll(() => bed?.stop());

  test("a Notification in the cluster needs --allow-notify, and hears only of its namespace", async () => {
    const receiver = await startReceiver();
    const [tell, sly] = [notification(), notification({}, "sly", "team")];
    const objects = [namespace("team"), ...registration("hub", hub.kubeconfig), automation(), tell, sly];
    const secrets = [receiver.secret(), receiver.secret("sly", {}, "team")];
    const run = await managed(hub, [...objects, ...secrets], ["--allow-notify", `default=${receiver.url}/*`]);
    await expect.poll(() => run.ready(tell)).toMatchObject({ status: "True" });
    await run.send(event("shop", "ann"));
    await run.apply(automation({ nonsense: 1 }, "broken", { namespace: "team" }), automation({ nonsense: 1 }, "ours"));
    await expect
      .poll(() => receiver.told().sort())
      .toEqual(["catalog.rejected Automation.fairlead.dev/default/ours", "instance.ready ann"]);
    await expect
      .poll(() => run.ready(sly))
      .toMatchObject({
        status: "False",
        reason: "NotAllowed",
        message: expect.stringContaining("--allow-notify team="),
      });
    expect(receiver.tries.map(({ path }) => path)).not.toContain("/sly");
  });

  test("an instance is ready only once its Pods are, fails when it is refused, and an outage is told with its end", async () => {
    const receiver = await startReceiver();
    // This new store also reclaims the ConfigMap of the test before, which is no news.
    const web = deployment("web", "told", `\${{ event.data.replicas }}` as never);
    const run = await scenario(
      [
        automation({ apply: [namespace("told"), web] }),
        cluster("hub", { kubeconfig: { path: hub.kubeconfig } }),
        notification({ stuckAfter: "2s" }),
        receiver.secret(),
      ],
      ["--probe-interval", "1s"],
    );
    await run.handle(event("shop", "ann", { data: { replicas: 1 } }));
    await expect.poll(receiver.told).toEqual(["instance.stuck ann"]);
    expect(receiver.events[0].data.clusters).toMatchObject([{ name: "default/hub", status: "not-ready" }]);
    await runPods(hub, "told", "Running");
    await expect.poll(() => receiver.told().slice(1)).toEqual(["instance.ready ann"]);
    await run.handle(event("shop", "ann", { data: { replicas: -1 } }));
    await expect.poll(() => receiver.told().slice(2)).toEqual(["instance.failed ann"]);
    expect(receiver.events[2].data.clusters[0].reason.message).toContain("spec.replicas");

    await hub.kill();
    await expect.poll(() => receiver.told().slice(3)).toEqual(["cluster.unreachable default/hub"]);
    await hub.restart();
    await expect.poll(() => receiver.told().slice(4)).toEqual(["cluster.ready default/hub"]);
  }, 120_000);
});
