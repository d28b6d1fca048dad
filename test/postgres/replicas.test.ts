import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { LEASE_MS } from "../../shared/adapters/postgres/presence.ts";
import { type Fairlead, fairlead, startFairlead } from "../support/fairlead.ts";
import { history } from "../support/history.ts";
import { cluster, configMapIn, event, rule, source, template, trigger } from "../support/objects.ts";
import { testFolder } from "../support/scenario.ts";
import { clustersAvailable, startClusters, type TestBed } from "../testbed/clusters.ts";
import { pgbouncerAvailable, startPgbouncer } from "../testbed/pgbouncer.ts";
import { PASSWORD, postgresAvailable, STORE_KEY, sql } from "../testbed/postgres.ts";
import { startProxy } from "../testbed/proxy.ts";
import { startReplica, usePostgres } from "./support.ts";

const EVENTS = 5000;
const PATIENCE = { timeout: 180_000, interval: 500 };
const env = { FAIRLEAD_STORE_KEY: STORE_KEY };

const post = ({ url }: Fairlead, events: object[]) =>
  fetch(`${url}/events`, {
    method: "POST",
    headers: { "content-type": "application/cloudevents-batch+json" },
    body: JSON.stringify(events),
  });
const readiness = async ({ url }: Fairlead) => (await fetch(`${url}/readyz`)).status;

/** Copies each ConfigMap of the namespace `originals`, which takes a watch. */
const COPIES = [
  source("copy", {
    collectResources: true,
    resourceSelectors: [{ group: "", version: "v1", kind: "ConfigMap", namespace: "originals" }],
  }),
  trigger("copy", { cloudEventAction: undefined }),
  template(
    "copy",
    configMapIn("copies")
      .replace(".CloudEvent.subject", ".Resource.metadata.name")
      .replace(".CloudEvent.data.value", ".Resource.data.value"),
  ),
];

describe.skipIf(!postgresAvailable || !clustersAvailable)("fairlead run on PostgreSQL", () => {
  const server = usePostgres();
  let bed: TestBed<"edge">;
  beforeAll(async () => {
    bed = await startClusters(["edge"], { audit: true });
    await bed.clusters.edge.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "originals" } });
  });
  afterAll(() => bed.stop());

  async function setUp(documents: unknown[]) {
    const [folder, url] = [testFolder(), await server.createDatabase()];
    const edge = cluster("edge", { kubeconfig: { path: bed.clusters.edge.kubeconfig } });
    const rules = folder.write("rules.yaml", [edge, ...documents]);
    return { folder, url, rules, start: (...flags: string[]) => startReplica(url, rules, flags) };
  }
  async function valuesIn(namespace: string) {
    const found = await bed.clusters.edge.list("v1", "ConfigMap", namespace);
    return Object.fromEntries(found.map(({ metadata, data }) => [metadata.name, data.value]));
  }
  const original = (name: string) =>
    bed.clusters.edge.apply({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name, namespace: "originals" },
      data: { value: name },
    });
  async function settled(replica: Fairlead, namespace: string, expected: object) {
    await expect.poll(async () => (await replica.api.status()).queued, PATIENCE).toEqual({ events: 0, deliveries: 0 });
    await expect.poll(() => valuesIn(namespace), PATIENCE).toEqual(expected);
    expect(await replica.api.deadLetters()).toEqual([]);
  }

  test(`three replicas take ${EVENTS} events while one is killed, one is stopped and the database crashes`, async () => {
    const { url, start } = await setUp([...rule("users"), ...COPIES]);
    const [survivor, killed, stopped] = await Promise.all([start(), start(), start()]);
    const living = async () => (await sql(url, "SELECT id FROM fairlead_replicas")).length;
    const { expected, messages } = history(EVENTS);
    const sixth = Math.ceil(messages.length / 6);
    /** As a publisher does, it sends a batch again until a replica has taken it. */
    async function feed(sixths: number, to: Fairlead[]) {
      const part = messages.splice(0, sixths * sixth);
      for (let turn = 0; part.length > 0; turn++) {
        const { status } = await post(to[turn % to.length], part.slice(0, 50));
        expect([202, 503]).toContain(status);
        await (status === 202 ? part.splice(0, 50) : setTimeout(100));
      }
    }

    await feed(2, [survivor, killed, stopped]);
    await killed.stop("SIGKILL");
    process.kill(stopped.pid, "SIGSTOP");
    await original("while-two-are-away");
    await feed(2, [survivor]);
    await expect.poll(living, { timeout: 3 * LEASE_MS }).toBe(1);
    await expect.poll(() => valuesIn("copies"), PATIENCE).toEqual({ "while-two-are-away": "while-two-are-away" });
    process.kill(stopped.pid, "SIGCONT");
    await feed(1, [survivor, stopped]);
    await expect.poll(stopped.log).toContain("lease ran out");

    await server.crash();
    const refusal = await post(survivor, [event("users", "refused")]);
    expect([refusal.status, await refusal.text()]).toEqual([503, expect.not.stringContaining(PASSWORD)]);
    await expect.poll(() => Promise.all([survivor, stopped].map(readiness))).toEqual([503, 503]);
    await original("while-the-database-is-away");
    await Promise.all([server.start(), feed(1, [survivor, stopped])]);
    await expect.poll(() => Promise.all([survivor, stopped].map(readiness))).toEqual([200, 200]);

    await settled(stopped, "users", expected);
    await expect.poll(async () => Object.keys(await valuesIn("copies")), PATIENCE).toHaveLength(2);
    const deliveries = async () => {
      const { rules } = await survivor.api.status();
      return { ...rules.find(({ rule }) => rule.endsWith("/users")).deliveries, withdrawn: undefined };
    };
    await expect.poll(deliveries, PATIENCE).toEqual({ delivered: Object.keys(expected).length });
    expect(await valuesIn("users")).toEqual(expected);
    // No object was deleted that no event had asked to delete.
    const ended = new Set(
      history(EVENTS).messages.flatMap(({ type, subject }) => (type === "delete" ? [subject] : [])),
    );
    const deleted = (await bed.clusters.edge.requests()).filter(({ verb }) => verb === "delete");
    expect(deleted.filter(({ requestURI }) => !ended.has(/([^/?]+)(\?|$)/.exec(requestURI)[1]))).toEqual([]);
    expect([survivor.log(), stopped.log()].join()).not.toContain(PASSWORD);
    expect(server.log()).not.toContain("deadlock");
    expect([await survivor.stop(), await stopped.stop(), await living()]).toEqual([0, 0, 0]);
  }, 600_000);

  test("a rolling restart refuses no event, and keeps the order of events that go to different replicas", async () => {
    const { start } = await setUp(rule("rolling"));
    const begin = () => start("--drain", "1500ms");
    const balanced = new Set(await Promise.all([begin(), begin()]));
    const expected = {};
    let isRolling = true;
    const publishing = (async () => {
      for (let n = 0; isRolling; n++) {
        const to = [...balanced][n % balanced.size];
        const [subject, value] = [`s${Math.floor(n / 3)}`, `v${n}`];
        await to.send(event("rolling", subject, { data: { value } }));
        expected[subject] = value;
        await setTimeout(20);
      }
    })();
    const rolling = (async () => {
      for (const old of [...balanced]) {
        balanced.add(await begin());
        const stopping = old.stop();
        // A load balancer goes on sending for a while, as this one does until the replica says that it is not ready.
        await expect.poll(() => readiness(old)).toBe(503);
        balanced.delete(old);
        expect(await stopping).toBe(0);
      }
    })().finally(() => {
      isRolling = false;
    });
    await Promise.all([publishing, rolling]);
    await settled([...balanced][0], "rolling", expected);
  }, 240_000);

  test("two replicas have one watch and one probe between them, and the second takes over at once", async () => {
    const { start } = await setUp([...COPIES.slice(0, 1), trigger("copy"), template("copy", "")]);
    const flags = ["--probe-interval", "500ms", "--watch-timeout", "1s"];
    const all = [await start(...flags), await start(...flags)];
    const { edge } = bed.clusters;
    /** The requests of each sort in three seconds. One replica makes at most 4 and 7. */
    async function rates() {
      const before = (await edge.requests()).length;
      await setTimeout(3000);
      const since = (await edge.requests()).slice(before);
      return [/originals.*watch/, /kube-system/].map(
        (sort) => since.filter((each) => sort.test(each.requestURI)).length,
      );
    }
    await expect.poll(all[0].log).toContain('"living":[1,2]');
    const [watches, probes] = await rates();
    expect(watches).toSatisfy((count) => count > 0 && count <= 4);
    expect(probes).toSatisfy((count) => count > 0 && count <= 7);
    await all[0].stop();
    for (const count of await rates()) expect(count).toBeGreaterThan(0);
  });

  test("an installation moves from SQLite by export and import, without a write to the cluster", async () => {
    const { folder, url, rules, start } = await setUp(rule("moved"));
    const [state, backup] = [folder.at("state"), folder.at("backup")];
    const local = await startFairlead(["--rules", rules, "--state", state], { env });
    const first = event("moved", "ann");
    await local.send([
      first,
      event("moved", "bob"),
      event("moved", "gone"),
      event("moved", "gone", { type: "delete" }),
    ]);
    await settled(local, "moved", { ann: "one", bob: "one" });
    await local.stop();
    const writes = await bed.clusters.edge.writes();

    expect((await fairlead(["state", "export", backup, "--state", state], { env })).status).toBe(0);
    expect(await fairlead(["state", "import", backup, "--database", url], { env })).toMatchObject({ status: 0 });
    const replica = await start();
    await replica.api.resume({});
    await expect.poll(async () => (await replica.api.status()).rules[0].deliveries.delivered).toBe(2);
    await expect.poll(async () => (await replica.api.status()).searches.every(({ ended }) => ended)).toBe(true);
    await replica.send(first);
    await settled(replica, "moved", { ann: "one", bob: "one" });
    expect(await bed.clusters.edge.writes()).toBe(writes);

    await replica.send(event("moved", "ann", { type: "delete" }));
    await settled(replica, "moved", { bob: "one" });
    expect((await fairlead(["state", "export", backup, "--database", url], { env })).status).toBe(0);
    const back = await fairlead(["state", "import", backup, "--state", state, "--replace"], { env });
    expect(back).toMatchObject({ status: 0, stdout: expect.stringMatching(/Imported \d\d+ records/) });
  }, 120_000);

  test.skipIf(!pgbouncerAvailable)(
    "works behind a pooler in transaction mode, on a machine whose clock is wrong",
    async () => {
      const { folder, url, rules } = await setUp(rule("pooled"));
      const pooler = await startPgbouncer(url);
      onTestFinished(pooler.stop);
      const anHourAhead = folder.write("ahead.cjs", "const now = Date.now; Date.now = () => now() + 3_600_000;");
      const [one, other] = await Promise.all([
        startReplica(pooler.url, rules),
        startReplica(pooler.url, rules, [], { NODE_OPTIONS: `--require ${anHourAhead}` }),
      ]);
      const subjects = Array.from({ length: 200 }, (_, n) => `s${n}`);
      await other.send(subjects.map((subject) => event("pooled", subject)));
      await one.send(subjects.slice(1).map((subject) => event("pooled", subject, { type: "delete" })));
      await settled(one, "pooled", { s0: "one" });
      expect(one.log() + other.log()).not.toMatch(/lease ran out|put off/);
    },
    240_000,
  );

  test.runIf(process.env.LONG_TESTS)(
    "a database that falls silent gets publishers a 503, and its return ends that",
    async () => {
      const { url, rules } = await setUp(rule("silent"));
      const proxy = await startProxy({ url });
      onTestFinished(() => proxy.close());
      const replica = await startReplica(url.replace(String(server.port), new URL(proxy.url).port), rules);
      proxy.blackhole(true);
      expect((await post(replica, [event("silent", "refused")])).status).toBe(503);
      await expect.poll(() => readiness(replica)).toBe(503);
      proxy.blackhole(false);
      await expect.poll(() => readiness(replica), PATIENCE).toBe(200);
      await expect.poll(async () => (await post(replica, [event("silent", "taken")])).status, PATIENCE).toBe(202);
      await settled(replica, "silent", { taken: "one" });
    },
    240_000,
  );
});
