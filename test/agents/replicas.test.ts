// Two replicas on PostgreSQL, and a real agent behind a balancer that the test steers.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFailed, test } from "vitest";
import { type Fairlead, fairlead, startFairlead } from "../support/fairlead.ts";
import { temporaryFolder } from "../support/folders.ts";
import { event, rule } from "../support/objects.ts";
import { clustersAvailable, startClusters, type TestBed, type TestCluster } from "../testbed/clusters.ts";
import { postgresAvailable, STORE_KEY, startPostgres, type TestPostgres } from "../testbed/postgres.ts";
import { freePort } from "../testbed/processes.ts";
import { behindAgent, healthOf, newKey, standIn, startAgent, tokenFor, untilReady, valueIn } from "./support.ts";

/** Passes each connection on to the replica that `choose` gives, and keeps what was sent through it. */
async function front(choose: () => Fairlead) {
  const seen: Buffer[] = [];
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: Number(new URL(choose().url).port), host: "127.0.0.1", noDelay: true });
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      from
        .on("data", (chunk) => seen.push(chunk))
        .on("error", () => {})
        .on("close", () => to.destroy())
        .pipe(to);
    }
  });
  const port = await freePort();
  await once(server.listen(port, "127.0.0.1").unref(), "listening");
  return { url: `http://127.0.0.1:${port}`, seen: () => Buffer.concat(seen).toString("latin1") };
}

describe.skipIf(!clustersAvailable || !postgresAvailable)("agents and replicas", () => {
  const folder = temporaryFolder();
  const env = { FAIRLEAD_STORE_KEY: STORE_KEY };
  const documents = [
    behindAgent("shop"),
    behindAgent("raced", {}),
    ...rule("logins", { syncMode: "ContinuousWithDriftDetection" }),
  ];
  const rules = folder.write("rules.yaml", documents);
  const all: Fairlead[] = [];
  let bed: TestBed<"shop">;
  let shop: TestCluster;
  let postgres: TestPostgres;
  let [first, second, balanced] = [] as Fairlead[];
  let toFirst: Awaited<ReturnType<typeof front>>;
  let agent: ReturnType<typeof startAgent>;
  async function start(...flags: string[]) {
    const replica = await startFairlead(["--rules", rules, "--max-backoff", "1s", ...flags], { env });
    all.push(replica);
    return replica;
  }

  beforeAll(async () => {
    [bed, postgres, toFirst] = await Promise.all([startClusters(["shop"]), startPostgres(), front(() => first)]);
    ({ shop } = bed.clusters);
    const database = ["--database", await postgres.createDatabase()];
    [first, second] = await Promise.all([start(...database, "--advertise", toFirst.url), start(...database)]);
    balanced = first;
    const flags = ["--cluster", "default/shop", "--kubeconfig", shop.kubeconfig];
    const token = folder.write("token", await tokenFor(second, "shop"));
    agent = startAgent(["--hub", (await front(() => balanced)).url, "--token-file", token, ...flags]);
  });
  beforeEach(() => onTestFailed(() => console.error(...[...all, agent].map((each) => each.log().slice(-4000)))));
  afterAll(async () => {
    await Promise.all([agent, ...all].map((each) => each?.stop("SIGKILL")));
    await Promise.all([bed?.stop(), postgres?.stop()]);
    folder.remove();
  });
  async function delivers(replica: Fairlead, subject: string) {
    await replica.send(event("logins", subject, { data: { value: "planted-7d1e" } }));
    await expect.poll(() => valueIn(shop, "logins", subject)).toBe("planted-7d1e");
  }

  test("the replica without the connection delivers and reads through the other, and nothing is in the clear", async () => {
    await untilReady(second, "shop");
    const delivered = () => second.log().includes('"msg":"delivered"');
    for (let count = 0; count < 3 || !delivered(); count++) await delivers(second, `user-${count}`);
    expect((await second.cli("explain", "--object", "configmap/user-0")).stdout).toContain("ConfigMap/logins/user-0");
    expect(second.log()).not.toContain("agent connected");
    expect(toFirst.seen()).toContain("/agents/v1/relay");
    // What a WebSocket's server sends is not masked, so an answer in the clear would show.
    expect(toFirst.seen()).not.toMatch(/planted-7d1e|apiVersion/);
  });

  test("a token that two replicas get at the same time works once, and revoking at one cuts the connection at the other", async () => {
    for (let round = 0; round < 5; round++) {
      const token = await tokenFor(first, "raced");
      const results = await Promise.allSettled(
        [first, second].map((each) => standIn(each, { name: "raced", key: newKey(), token })),
      );
      expect(results.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    }
    const { isOpen } = await standIn(first, { name: "raced", key: newKey(), token: await tokenFor(first, "raced") });
    await expect.poll(() => healthOf(second, "raced")).toContain("/readyz answered 503");
    expect((await second.api.revokeAgent("raced")).message).toContain("revoked, and no agent is connected");
    await expect.poll(isOpen).toBe(false);
  });

  test("when the holder is killed, the cluster is awaited, and is never called unreachable", async () => {
    await first.stop("SIGKILL");
    await second.send(event("logins", "meanwhile"));
    await expect
      .poll(second.log)
      .toContain(`its agent was connected to the replica at ${toFirst.url}, which does not answer`);
    balanced = second;
    await expect.poll(() => valueIn(shop, "logins", "meanwhile")).toBe("one");
    await untilReady(second, "shop");
    expect(second.log().split('"msg":"delivered"').slice(1).join()).not.toMatch(
      /"default\/shop".*"cluster unreachable"/,
    );
  });

  test("the key survives an export, and an import into another store", async () => {
    const backup = folder.at("backup");
    expect(await second.cli("state", "export", backup)).toMatchObject({ status: 0 });
    expect(await fairlead(["state", "import", backup, "--state", folder.at("state")], { env })).toMatchObject({
      status: 0,
    });
    balanced = await start("--state", folder.at("state"));
    await second.stop();
    await balanced.api.resume({});
    await delivers(balanced, "restored");
    expect(balanced.log()).not.toContain("agent joined");
  });

  test.runIf(process.env.LONG_TESTS)(
    "an agent that does not come back after a restart is given up",
    { timeout: 120_000 },
    async () => {
      await balanced.stop();
      await agent.stop();
      balanced = await start("--state", folder.at("state"));
      expect(await healthOf(balanced, "shop")).toMatch(/^unknown: .*a process that no longer holds it, and is awaited/);
      await expect
        .poll(() => healthOf(balanced, "shop"), { timeout: 60_000 })
        .toBe("unreachable: cannot reach the cluster: no agent is connected");
    },
  );
});
