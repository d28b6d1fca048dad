// Notifications about a real API server, and from one as the management cluster.

import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { deliver } from "../../shared/engine/deliver/index.ts";
import { evaluate } from "../../shared/engine/evaluate/index.ts";
import { deployment, namespace, runPods } from "../automation/servers.ts";
import { automation } from "../automation/support.ts";
import { connect } from "../destinations/server.ts";
import { DAY, MINUTE } from "../support/engine.ts";
import { ROOT } from "../support/folders.ts";
import { installDefinitions, managed, objectsIn, registration } from "../support/management.ts";
import { cluster, event } from "../support/objects.ts";
import { reload, secretIn, webhook, workload } from "../support/reload.ts";
import { scenario } from "../support/scenario.ts";
import { clustersAvailable, startClusters, type TestBed, type TestCluster } from "../testbed/clusters.ts";
import { address, notification } from "./documents.ts";
import { startReceiver } from "./receiver.ts";
import { dying, telling } from "./support.ts";

const MERGE = "application/merge-patch+json";

describe.skipIf(!clustersAvailable)("with an API server", () => {
  let bed: TestBed<"hub">;
  let hub: TestCluster;
  beforeAll(async () => {
    bed = await startClusters(["hub"], { controllers: true });
    hub = bed.clusters.hub;
    const wanted = /^(notifications|automations|reloads|sveltosclusters)\./;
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

  test("the alerts of a Reload in the cluster go anywhere, until --allow-notify is given", async () => {
    const [allowed, other] = [await webhook(), await webhook()];
    const objects = [namespace("alerts"), workload("alerts", "web", ["db"]), secretIn("alerts", "db", "first")];
    const rules = Object.entries({ allowed, other }).flatMap(([name, { url }]) => [
      address(name, { url }),
      reload(name, {
        namespaces: ["alerts"],
        notifyOnly: true,
        debounce: "0s",
        alert: { secretRef: { name } },
      }),
    ]);
    async function rotate(flags: string[]) {
      const run = await managed(hub, [...objects, ...registration("hub", hub.kubeconfig), ...rules], flags);
      await expect.poll(async () => (await run.api.explain({ subject: "alerts/db" })).instances).toHaveLength(2);
      await hub.apply(secretIn("alerts", "db", "second"));
      return run;
    }
    const free = await rotate([]);
    await expect.poll(() => [allowed.requests.length, other.requests.length]).toEqual([1, 1]);
    await free.stop();
    const limited = await rotate(["--allow-notify", `default=${allowed.url}`]);
    await expect
      .poll(async () => JSON.stringify(await limited.api.status()))
      .toContain("the URL in Secret/default/other is not allowed");
    await expect.poll(() => [allowed.requests.length, other.requests.length]).toEqual([2, 1]);
  });

  describe("an object that a finalizer holds", () => {
    const hold = (name: string, finalizers: string[]) =>
      hub.request("PATCH", `/api/v1/namespaces/held/configmaps/${name}`, { metadata: { finalizers } }, MERGE);
    const create = (subject: string) => event("held", subject);
    const end = (subject: string) => event("held", subject, { type: "delete" });
    const HELD = automation({}, "held", { labels: { team: "saas" } });
    const TELL = [notification({ rules: { matchLabels: { team: "saas" } } }), address()];

    /** The stepped engine on the API server, with an instance whose ConfigMap has a finalizer. */
    async function holding(name: string, tell: { kind: string }[] = TELL) {
      const connection = connect(hub.kubeconfig);
      // Without kinds, the search for objects of earlier stores has nothing to list.
      const api = { ...connection.api, get: vi.fn(connection.api.get), kinds: async () => ({ kinds: [], silent: [] }) };
      const others = [cluster("hub", { kubeconfig: { path: hub.kubeconfig } }), ...tell];
      const engine = await telling([HELD, ...others], { connect: () => ({ ...connection, api, close() {} }) });
      await engine.handle(create(name));
      await engine.told();
      expect((await hold(name, ["example.com/hold"])).status).toBe(200);
      return { ...engine, others, reads: api.get };
    }

    test("makes its instance stuck, and withdrawn only when it is gone, however late", async () => {
      const engine = await holding("ann");
      await engine.handle(end("ann"));
      await engine.pass(9 * MINUTE);
      expect(await engine.told()).toEqual(["instance.ready ann"]);
      expect((await engine.instance("ann")).deliveries).toMatchObject([{ status: "withdrawn" }]);
      await engine.pass(MINUTE);
      await engine.pass(40 * DAY);
      expect((await engine.told()).slice(1)).toEqual(["instance.stuck ann"]);
      expect(engine.events()[1].data.clusters).toMatchObject([
        { status: "terminating", reason: { message: expect.stringContaining("ConfigMap/held/ann") } },
      ]);
      await hold("ann", []);
      await engine.pass(5 * MINUTE);
      expect((await engine.told()).slice(2)).toEqual(["instance.withdrawn ann"]);
      engine.reads.mockClear();
      await engine.pass(DAY);
      expect(engine.reads).not.toHaveBeenCalled();
    });

    test.each([
      ["stays", [], ["ready", "ready"]],
      ["ends too", [end("bob")], ["ready", "withdrawn"]],
    ])("gives no false notice when a new Create comes and %s", async (_, events, types) => {
      await hub.delete("v1", "ConfigMap", "held", "bob");
      const engine = await holding("bob");
      await engine.handle(end("bob"));
      await engine.pass(9 * MINUTE);
      for (const each of [create("bob"), ...events]) await engine.handle(each);
      await engine.pass(2 * MINUTE);
      expect(await engine.told()).toEqual(["instance.ready bob"]);
      await hold("bob", []);
      await engine.pass(5 * MINUTE);
      expect(await engine.told()).toEqual(types.map((type) => `instance.${type} bob`));
    });

    test("is followed after its rule has been removed, through further edits", async () => {
      const engine = await holding("cy");
      await engine.publish(engine.others);
      await engine.api.approve({ rule: "held" });
      await engine.told();
      await engine.publish([...engine.others, address("unrelated")]);
      expect(await engine.told()).not.toContain("instance.withdrawn cy");
      await hold("cy", []);
      expect((await engine.told()).at(-1)).toBe("instance.withdrawn cy");
    });

    test("is not forgotten in a crash at any write of the withdrawal", async () => {
      for (let nth = 1, hasDied = true; hasDied; nth++) {
        const name = `crash-${nth}`;
        const engine = await holding(name);
        await engine.ingest([end(name)]);
        await evaluate(engine.ctx, engine.messages.events.shift());
        const worker = dying(engine, nth, nth % 2 === 0);
        await deliver(worker.ctx, engine.messages.deliveries[0]).catch(() => {});
        hasDied = worker.hasDied();
        await engine.pass(2 * MINUTE);
        expect(await engine.told(), `write ${nth}`).toEqual([`instance.ready ${name}`]);
        await hold(name, []);
        await engine.pass(2 * MINUTE);
        expect((await engine.told()).slice(1), `write ${nth}`).toEqual([`instance.withdrawn ${name}`]);
      }
    });

    test("is not looked at without a Notification", async () => {
      const engine = await holding("dee", []);
      await engine.handle(end("dee"));
      await engine.pass(MINUTE);
      expect(await hub.get("v1", "ConfigMap", "held", "dee")).toHaveProperty("metadata.deletionTimestamp");
      expect(engine.reads).not.toHaveBeenCalled();
    });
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
