// Who gets in, with a stand-in for the agent.
import { once } from "node:events";
import { request } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readRules } from "../../scripts/package/rules.ts";
import { dialRelay } from "../../shared/adapters/agents/hub/relay.ts";
import { DEFAULT_SETTINGS } from "../../shared/engine/settings.ts";
import { DEFAULT_LIMITS } from "../../shared/model/limits.ts";
import { compileFiles } from "../../shared/system/files.ts";
import { type Fairlead, fairlead, startFairlead } from "../support/fairlead.ts";
import { temporaryFolder } from "../support/folders.ts";
import { directory, event } from "../support/objects.ts";
import { testFolder } from "../support/scenario.ts";
import { behindAgent, healthOf, newKey, standIn, tokenFor } from "./support.ts";

const [OPERATE, PUBLISH] = ["operate-5c1d", "publish-77aa"];
const NAMES = ["once", "lost", "late", "mine", "theirs", "rebuilt", "revoked", "eager", "leaving"];
const REFUSED = "the answer was 401: the key is not registered for this cluster";
const PULLED = {
  apiVersion: "lib.projectsveltos.io/v1beta1",
  kind: "SveltosCluster",
  metadata: { name: "pulled", namespace: "default" },
  spec: { pullMode: true },
};

const folder = temporaryFolder();
const write = (names: string[]) =>
  folder.write("rules/all.yaml", [...names.map((name) => behindAgent(name)), PULLED, directory("local")]);
let hub: Fairlead;
beforeAll(async () => {
  const env = { FAIRLEAD_OPERATE_TOKEN: OPERATE, FAIRLEAD_PUBLISH_TOKEN: PUBLISH };
  hub = await startFairlead(["--rules", write(NAMES), "--state", folder.at("state")], { env, token: OPERATE });
});
afterAll(() => hub?.stop("SIGKILL").then(folder.remove));

async function joined(name: string) {
  const claim = { name, key: newKey(), token: await tokenFor(hub, name) };
  return { ...claim, ...(await standIn(hub, claim)) };
}

test("a token works once, also when several bring it at the same time", async () => {
  const token = await tokenFor(hub, "once");
  const join = () => standIn(hub, { name: "once", key: newKey(), token });
  const results = await Promise.allSettled(Array.from({ length: 8 }, join));
  expect(results.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
  await expect(join()).rejects.toThrow(REFUSED);
});

test("an agent that never got its answer comes back, with or without the spent token", async () => {
  const { name, key, token, close } = await joined("lost");
  close();
  expect((await standIn(hub, { name, key, token })).isOpen()).toBe(true);
  expect((await standIn(hub, { name, key })).isOpen()).toBe(true);
});

test("a token ends when it expires, and when another is made", async () => {
  const replaced = await tokenFor(hub, "late");
  const { token, expiresAt } = await hub.api.joinToken("late", 1);
  await expect.poll(Date.now).toBeGreaterThan(expiresAt);
  for (const each of [replaced, token])
    await expect(standIn(hub, { name: "late", key: newKey(), token: each })).rejects.toThrow(REFUSED);
});

test("neither a key nor a token opens anything else, and no other token lets an agent in", async () => {
  const { key } = await joined("mine");
  await joined("theirs");
  const token = await tokenFor(hub, "mine");
  for (const name of ["theirs", "local", "unknown"])
    await expect(standIn(hub, { name, key, token })).rejects.toThrow(REFUSED);
  await expect(standIn(hub, { name: "mine", key: token })).rejects.toThrow(REFUSED);
  await expect(standIn(hub, { name: "mine", key: newKey(), token: OPERATE })).rejects.toThrow(REFUSED);
  const attempts = [
    ...[key, token].flatMap((secret) =>
      ["/events", "/api/v1/pause", "/api/v1/agents/join-token"].map((path) => [secret, path]),
    ),
    [PUBLISH, "/api/v1/agents/join-token"],
    [PUBLISH, "/api/v1/agents/revoke"],
  ];
  for (const [secret, path] of attempts) {
    const headers = { authorization: `Bearer ${secret}`, "content-type": "application/cloudevents+json" };
    expect((await fetch(hub.url + path, { method: "POST", headers, body: "{}" })).status).toBe(401);
  }
  const relayed = dialRelay(hub.url, Buffer.from(key, "base64url"), { cluster: "default/theirs", keyId: "" });
  await expect(relayed).rejects.toThrow(/bad record mac|ECONNRESET|socket/);
});

test("a new key takes the place of the old one when its token is used", async () => {
  const old = await joined("rebuilt");
  await joined("rebuilt");
  await expect.poll(old.isOpen).toBe(false);
  await expect(standIn(hub, old)).rejects.toThrow(REFUSED);
});

test("revoking cuts the connection, ends an unused token, and keeps the key from joining again", async () => {
  const { name, key, isOpen } = await joined("revoked");
  const unused = await tokenFor(hub, name);
  expect(await hub.api.revokeAgent(name)).toMatchObject({ result: "done" });
  await expect.poll(isOpen).toBe(false);
  await expect(standIn(hub, { name, key })).rejects.toThrow(REFUSED);
  await expect(standIn(hub, { name, key: newKey(), token: unused })).rejects.toThrow(REFUSED);
  await expect.poll(() => healthOf(hub, name)).toContain("no agent is connected: its key was revoked");
  expect(await hub.api.revokeAgent(name)).toMatchObject({ result: "nothing" });
  const token = await tokenFor(hub, name);
  await expect(standIn(hub, { name, key, token })).rejects.toMatchObject({ code: "RevokedKey" });
  await standIn(hub, { name, key: newKey(), token });
});

test("one cluster's agents get only so many connections", async () => {
  const { name, key, ...first } = await joined("eager");
  const agents = [first];
  const flood = async () => {
    // The count starts afresh now and then.
    while (agents.length < 70) agents.push(await standIn(hub, { name, key }));
  };
  await expect(flood()).rejects.toThrow("429: this cluster's agents connect too often");
  await expect.poll(() => agents.filter(({ isOpen }) => isOpen())).toEqual(agents.slice(-4));
});

test("a cluster that leaves the catalog loses its connection, and its key can still be revoked", async () => {
  const agent = await joined("leaving");
  write(NAMES.filter((name) => name !== "leaving"));
  await expect.poll(agent.isOpen).toBe(false);
  await expect(standIn(hub, agent)).rejects.toThrow("404: the catalog has no cluster default/leaving with an agent");
  expect(await hub.api.revokeAgent("default/leaving")).toMatchObject({ result: "done" });
});

test("pullMode means an agent, and other clusters get no token", async () => {
  await joined("pulled");
  await expect.poll(() => healthOf(hub, "pulled")).toContain("/readyz answered 503");
  await expect(tokenFor(hub, "local")).rejects.toThrow("default/local is not reached through an agent");
  await expect(tokenFor(hub, "puled")).rejects.toThrow('there is no cluster "puled"');
});

test("an event is taken although its request offers an upgrade, as Java's do", async () => {
  const headers = {
    authorization: `Bearer ${PUBLISH}`,
    "content-type": "application/cloudevents+json",
    connection: "Upgrade, HTTP2-Settings",
    upgrade: "h2c",
  };
  const asked = request(`${hub.url}/events`, { method: "POST", headers }).end(JSON.stringify(event("a", "b")));
  const [response] = await once(asked, "response");
  expect(response.resume().statusCode).toBe(202);
});

test.each([
  ["agent --cluster a/b --hub http://hub.example.test", "It must start with https://, except for loopback"],
  ["agent --cluster a/b=x,a/c=y --hub https://hub.example.test", "with --hub, an agent serves one cluster"],
  ["agent --cluster a/b --token-file token", "--token-file and --key-secret need --hub"],
  ["agent --cluster a/b --hub https://hub.example.test --database postgres:///a", "cannot be used with"],
  ["join-token --cluster a/b --to http://hub.example.test", "a join token must not travel in the clear"],
])("fairlead %s is wrong usage", async (line, says) => {
  expect(await fairlead(line.split(" "))).toMatchObject({ status: 2, stderr: expect.stringContaining(says) });
});

test.each([
  [{ inCluster: true }, "exactly one of kubeconfig, directory, eks, inCluster and agent"],
  [{ agent: { hub: "https://hub.example.test" } }, "hub"],
  [{ management: true, catalog: true }, "spec.catalog cannot go with spec.agent"],
])("validate refuses an agent with %j", async (spec, says) => {
  const { problems } = await compileFiles([testFolder().write("a.yaml", [behindAgent("a", {}, spec)])], DEFAULT_LIMITS);
  expect(problems).toMatchObject([{ severity: "error", message: expect.stringContaining(says) }]);
});

test("packaging warns once that agents need a process", async () => {
  const file = testFolder().write("a.yaml", [PULLED, behindAgent("a"), behindAgent("b")]);
  expect((await readRules([file], DEFAULT_SETTINGS, [])).warnings).toMatchObject([
    {
      severity: "warning",
      message: expect.stringContaining('default/pulled and 2 more will be unreachable unless a "fairlead run"'),
    },
  ]);
});
