// A real agent that reaches its hub through tinyproxy and a TLS front. The hub has no credential for the cluster.
import { once } from "node:events";
import { type AddressInfo, connect } from "node:net";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFailed, onTestFinished, test } from "vitest";
import { automation } from "../automation/support.ts";
import { PREVIEW, previews, settings } from "../branches/support.ts";
import { startWeb, troubles, type Web } from "../content/support.ts";
import { APPLICATIONS, ARGO, application, logins, updater } from "../images/support.ts";
import { type Fairlead, startFairlead } from "../support/fairlead.ts";
import { bootstrapConfig, secret, secretSync } from "../support/fleet.ts";
import { ROOT, temporaryFolder } from "../support/folders.ts";
import { installDefinitions } from "../support/management.ts";
import {
  cluster,
  clusterProfile,
  directory,
  event,
  plainConfigMap,
  rule,
  source,
  template,
  trigger,
} from "../support/objects.ts";
import { reload, secretIn, workload } from "../support/reload.ts";
import { startAdmission } from "../testbed/admission.ts";
import { buildersAvailable } from "../testbed/builders.ts";
import { issueByIntermediate } from "../testbed/certificates.ts";
import { clustersAvailable, startClusters, type TestBed, type TestCluster } from "../testbed/clusters.ts";
import { startGit, type TestGit, type TestRepository } from "../testbed/git.ts";
import { startProxy, type TestProxy } from "../testbed/proxy.ts";
import { registryAvailable, startRegistry, type TestRegistry } from "../testbed/registry.ts";
import { startTinyproxy, type Tinyproxy, tinyproxyAvailable } from "../testbed/tinyproxy.ts";
import { behindAgent, charted, healthOf, namespace, startAgent, TENANT, untilReady, valueIn } from "./support.ts";

const HOST = "hub.corp.test";
const LABELS = { env: "test", copied: "yes", boot: "yes", ...PREVIEW };
const MIRROR = `apiVersion: v1
kind: ConfigMap
metadata: { name: {{ .Resource.metadata.name }}, namespace: mirrored }
data: { value: {{ .Resource.data.value }} }
`;
const configMap = (where: string, name: string, value: string) => JSON.parse(plainConfigMap(where, name, value));
const available = clustersAvailable && tinyproxyAvailable && buildersAvailable && registryAvailable;

describe.skipIf(!available)("through an agent", () => {
  const folder = temporaryFolder();
  const { ca, server: certificate } = issueByIntermediate(folder.path, [HOST]);
  let bed: TestBed<"shop">;
  let shop: TestCluster;
  let [proxy, web, git, registry] = [] as unknown as [Tinyproxy, Web, TestGit, TestRegistry];
  /** Between the proxy and the hub, and between the agent and its API server. */
  let [line, inside] = [] as unknown as [TestProxy, TestProxy];
  let repo: TestRepository;
  let hub: Fairlead;
  let agent: ReturnType<typeof startAgent>;
  let start: (...more: string[]) => typeof agent;
  const front = createServer(certificate, (client) => {
    const upstream = connect(Number(new URL(hub.url).port), "127.0.0.1");
    pipeline(client, upstream, client, () => upstream.destroy());
  });

  const documents = () => [
    behindAgent("shop", LABELS, { management: true }),
    ...rule("logins", { syncMode: "ContinuousWithDriftDetection" }),
    ...rule("slow"),
    source("mirror", {
      collectResources: true,
      resourceSelectors: [{ group: "", version: "v1", kind: "ConfigMap", namespace: "watched" }],
    }),
    trigger("mirror", { cloudEventAction: undefined }),
    template("mirror", MIRROR),
    ...charted(web, "charted"),
    automation({}, "automated"),
    automation({}, "tenant", { labels: TENANT }),
    clusterProfile("base"),
    template("base", plainConfigMap("base", "settings", "standing"), {}),
    secretSync("copied"),
    bootstrapConfig("boot"),
    reload("restarts", { namespaces: ["restarts"] }),
    previews(repo.url, {}, { interval: "1s" }),
    logins(registry)[0],
    updater("web", [{ alias: "web", imageName: `${registry.host}/web:1.x` }]),
  ];

  beforeAll(async () => {
    [bed, proxy, web, git, registry] = await Promise.all([
      startClusters(["shop"]),
      startTinyproxy([HOST]),
      startWeb(""),
      startGit(),
      startRegistry(),
    ]);
    ({ shop } = bed.clusters);
    repo = git.repository("previews");
    repo.commit("testing_a", { "deploy/settings.yaml": settings("branch") });
    await Promise.all([registry.push("web", "1.1.0"), installDefinitions(shop, [APPLICATIONS])]);
    for (const name of ["watched", "restarts", "argocd", "tenant", "agents"]) await shop.apply(namespace(name));
    await shop.apply(secret("copied", { password: "first" }));

    const rules = folder.write("rules.yaml", documents());
    hub = await startFairlead([
      "--rules",
      rules,
      "--state",
      folder.at("state"),
      "--max-backoff",
      "1s",
      "--probe-interval",
      "1s",
    ]);
    await once(front.listen(0, "127.0.0.1"), "listening");
    line = await startProxy({ url: `https://127.0.0.1:${(front.address() as AddressInfo).port}` });
    inside = await startProxy(shop);
    const kubeconfig = shop.writeKubeconfig({ server: inside.url });
    // Node refuses this process every write to a file.
    const permissions = [
      process.allowedNodeEnvironmentFlags.has("--permission") ? "--permission" : "--experimental-permission",
    ];
    const program = [process.execPath, ...permissions, "--allow-fs-read=*", `${ROOT}/dist/cli/main.js`];
    const env = { ...proxy.variables, SSL_CERT_FILE: ca.certFile, FAIRLEAD_KEY_SECRET: "agents/key" };
    const flags = ["--hub", `https://${HOST}:${new URL(line.url).port}`, "--cluster", "default/shop"];
    start = (...more) => startAgent([...flags, "--kubeconfig", kubeconfig, ...more], { env, program });
  });
  beforeEach(() => onTestFailed(() => console.error(hub.log().slice(-5000), agent?.log())));
  afterAll(async () => {
    await Promise.all([agent?.stop("SIGKILL"), hub?.stop("SIGKILL")]);
    front.close();
    web?.stop();
    await Promise.all([bed?.stop(), proxy?.stop(), git?.stop(), registry?.stop(), line?.close(), inside?.close()]);
    folder.remove();
  });
  const value = (where: string, name: string) => expect.poll(() => valueIn(shop, where, name));

  test("the cluster is unreachable until its agent joins, and then catches up", async () => {
    expect((await hub.cli("status")).stdout).toMatch(
      /default\/shop: unreachable.*no agent is connected: none has joined/s,
    );
    await hub.send(event("logins", "early"));

    const { stdout } = await hub.cli("join-token", "--cluster", "default/shop");
    expect(stdout).toMatch(/^fairlead-join-\w+\n$/);
    agent = start("--token-file", folder.write("token", `\ufeff${stdout.trim()}\r\n`));
    await value("logins", "early").toBe("one");
    expect(proxy.requests()).toEqual([`CONNECT ${HOST}:${new URL(line.url).port}`]);

    const key = atob((await shop.get("v1", "Secret", "agents", "key")).data.key);
    for (const hidden of [key, stdout.trim(), shop.token]) expect(hub.log() + agent.log()).not.toContain(hidden);
  });

  test("an EventTrigger delivers, repairs drift and withdraws", async () => {
    await hub.send(event("logins", "ada"));
    await value("logins", "ada").toBe("one");
    await shop.apply(configMap("logins", "ada", "edited"));
    await value("logins", "ada").toBe("one");
    await hub.send(event("logins", "ada", { type: "delete" }));
    await value("logins", "ada").toBeUndefined();
  });

  test("Helm installs, upgrades and uninstalls", async () => {
    for (const wanted of ["one", "two"]) {
      await hub.send(event("charted", "app", { data: { value: wanted } }));
      await value("charted", "app").toBe(wanted);
    }
    await hub.send(event("charted", "app", { type: "delete" }));
    await value("charted", "app").toBeUndefined();
    await expect.poll(() => shop.list("v1", "Secret", "charted")).toEqual([]);
  });

  test("an Automation delivers, and one with a tenant's labels has only the tenant's rights", async () => {
    await hub.send([event("automated", "a"), event("tenant", "a")]);
    await value("automated", "a").toBe("one");
    await expect.poll(() => troubles(hub, "tenant")).toContain('User "system:serviceaccount:default:tenant" cannot');
    expect(await valueIn(shop, "tenant", "a")).toBeUndefined();
    await shop.apply({
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "RoleBinding",
      metadata: { name: "tenant", namespace: "tenant" },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "ServiceAccount", name: "tenant", namespace: "default" }],
    });
    await value("tenant", "a").toBe("one");
  });

  test("a ClusterProfile delivers, and a ClusterBootstrapConfig starts one Job", async () => {
    await value("base", "settings").toBe("standing");
    const jobs = async () => (await shop.list("batch/v1", "Job", "default")).map(({ metadata }) => metadata.name);
    await expect.poll(jobs).toEqual([expect.stringMatching(/^boot-shop-/)]);
  });

  test("a SecretSync copies a Secret, and follows it", async () => {
    const copy = async () => atob((await shop.get("v1", "Secret", "copied", "copied"))?.data.password ?? "");
    await expect.poll(copy).toBe("first");
    await shop.apply(secret("copied", { password: "second" }));
    await expect.poll(copy).toBe("second");
  });

  test("a Reload restarts a workload whose Secret changes", async () => {
    await shop.apply(secretIn("restarts", "login", "first"));
    await shop.apply(workload("restarts", "web", ["login"]));
    const seen = async () =>
      (await hub.api.explain({ subject: "restarts/login" })).instances.map(({ reason }) => reason.code);
    await expect.poll(seen).toEqual(["FirstSight"]);
    await shop.apply(secretIn("restarts", "login", "second"));
    const pods = async () => (await shop.get("apps/v1", "Deployment", "restarts", "web")).spec.template;
    const before = workload("restarts", "web", ["login"]).spec.template;
    await expect
      .poll(async () => (await pods()).metadata.annotations ?? (await pods()).spec.containers[0].env)
      .toBeDefined();
    expect(await pods()).toMatchObject(before);
  });

  test("a BranchEnvironment follows its branch", async () => {
    const values = async () =>
      (await shop.list("v1", "ConfigMap"))
        .filter(({ metadata }) => metadata.namespace.startsWith("previews-"))
        .map(({ data }) => data.value);
    await expect.poll(values).toEqual(["branch"]);
    repo.commit("testing_a", { "deploy/settings.yaml": settings("pushed") });
    await expect.poll(values).toEqual(["pushed"]);
  });

  test("an ImageUpdater patches an Application", async () => {
    const from = { repoURL: "https://git.example.test/web.git", path: "web", targetRevision: "main" };
    await shop.apply(application("web", from, "Kustomize", [`${registry.host}/web:1.0.0`]) as never);
    await expect
      .poll(async () => (await shop.get(ARGO, "Application", "argocd", "web")).spec.source.kustomize?.images)
      .toEqual([`${registry.host}/web:1.1.0`]);
  });

  test("many writes of 900 kB get through at once", async () => {
    const large = "x".repeat(900_000);
    const names = Array.from({ length: process.env.LONG_TESTS ? 30 : 4 }, (_, index) => `large-${index}`);
    await Promise.all(names.map((name) => hub.send(event("automated", name, { data: { value: large } }))));
    for (const name of names)
      await expect.poll(async () => (await valueIn(shop, "automated", name))?.length).toBe(large.length);
    expect(agent.log()).not.toContain("disconnected");
  });

  test("a write is finished whose connection is cut while the API server works on it", async () => {
    let asked = 0;
    const admission = await startAdmission(shop, { namespace: "slow", certificate }, () => {
      if (++asked > 1) return { allowed: true };
      line.cut();
      return undefined;
    });
    onTestFinished(admission.close);
    await hub.send(event("slow", "cut"));
    await value("slow", "cut").toBe("one");
    expect(asked).toBeGreaterThan(1);
    expect(agent.log()).toContain("disconnected from the hub");
    await expect.poll(() => troubles(hub, "slow")).toBe("");
    // The agent was back at once.
    expect(hub.log().split('"agent joined"')[1]).not.toContain("cluster unreachable");
  });

  test("a watch that is cut misses nothing that happens while the agent is away", async () => {
    for (const name of ["changed", "deleted"]) await shop.apply(configMap("watched", name, "before"));
    for (const name of ["changed", "deleted"]) await value("mirrored", name).toBe("before");
    line.refuse(true);
    await shop.apply(configMap("watched", "changed", "after"));
    await shop.apply(configMap("watched", "added", "after"));
    await shop.delete("v1", "ConfigMap", "watched", "deleted");
    await expect.poll(() => healthOf(hub, "shop")).toBe("unreachable: cannot reach the cluster: no agent is connected");
    expect(await valueIn(shop, "mirrored", "deleted")).toBe("before");
    line.refuse(false);
    for (const name of ["changed", "added"]) await value("mirrored", name).toBe("after");
    await value("mirrored", "deleted").toBeUndefined();
  });

  test("an agent that cannot reach its API server says so", async () => {
    inside.refuse(true);
    await expect
      .poll(() => healthOf(hub, "shop"))
      .toMatch(/^unreachable: .*its agent is connected, and says: its API server cannot be used: /);
    inside.refuse(false);
    await untilReady(hub, "shop");
  });

  test("a plan for a pull request does not say that nothing changes while its source cannot be read", async () => {
    const tokens = folder.write("tokens.yaml", [
      { role: "plan", token: "ci" },
      { role: "operate", token: "admin" },
    ]);
    const way = await startProxy(shop);
    onTestFinished(() => way.close());
    const copying = (namespace: string) => [
      cluster("shop", { kubeconfig: { path: shop.writeKubeconfig({ server: way.url }) } }),
      directory("copies", { role: "copies" }),
      source("mirror", {
        collectResources: true,
        resourceSelectors: [{ group: "", version: "v1", kind: "ConfigMap", namespace: "default", name: "planned" }],
      }),
      trigger("mirror", {
        cloudEventAction: undefined,
        destinationClusterSelector: { matchLabels: { role: "copies" } },
      }),
      template("mirror", MIRROR.replace("mirrored", namespace)),
    ];
    await shop.apply(configMap("default", "planned", "one"));
    const rules = folder.write("planning/rules/all.yaml", copying("before"));
    const flags = ["--state", folder.at("planning/state"), "--tokens-file", tokens, "--probe-interval", "1h"];
    const run = await startFairlead(["--rules", rules, "--installation", "planning", ...flags]);
    onTestFinished(() => run.stop("SIGKILL").then(() => {}));
    await expect.poll(() => folder.files("planning/out")).toContain("copies/before/configmap/planned.yaml");
    const edit = folder.write("planning/edit.yaml", copying("after").slice(-1));
    const plan = async (token: string, output = "text") =>
      (await run.cli("plan", "--add", "--rules", edit, "--token", token, "-o", output)).stdout;
    expect(await plan("ci")).toContain("ConfigMap/before/planned would be deleted");

    way.refuse(true);
    for (const said of [await plan("ci"), await plan("ci", "markdown"), await plan("admin")]) {
      expect(said).toMatch(/EventTrigger\/mirror.*default\/shop/);
      expect(said).not.toMatch(/No object would change|deleted/);
    }
  });

  test("a second agent needs no token, and carries on when the first stops", async () => {
    const first = agent;
    agent = start("--token-file", folder.at("new-token"));
    await expect.poll(agent.log).toContain("connected to the hub");
    expect(await first.stop()).toBe(0);
    await hub.send(event("logins", "second"));
    await value("logins", "second").toBe("one");
  });

  test.runIf(process.env.LONG_TESTS)("a connection that falls silent is replaced", { timeout: 120_000 }, async () => {
    line.silence();
    await hub.send(event("logins", "silenced"));
    await expect.poll(() => valueIn(shop, "logins", "silenced"), { timeout: 60_000 }).toBe("one");
    expect(agent.log()).toContain("the other end has fallen silent");
  });

  test("--revoke cuts the connection, and with a new token the running agent makes a new key", async () => {
    const key = async () => (await shop.get("v1", "Secret", "agents", "key")).data.key;
    const before = await key();
    const { stdout } = await hub.cli("join-token", "--cluster", "shop", "--revoke");
    expect(stdout).toBe("The key of default/shop is revoked, and no agent is connected.\n");
    folder.write("new-token", (await hub.api.joinToken("shop", 60_000)).token);
    await expect.poll(key).not.toBe(before);
    await hub.send(event("logins", "rejoined"));
    await value("logins", "rejoined").toBe("one");
    // It is still the same cluster, so nothing that is done once is done again.
    expect((await hub.cli("status")).stdout).not.toContain("rebuilt");
  });

  test("the hub stops at once although an agent is connected", async () => {
    expect(await hub.stop()).toBe(0);
    expect(hub.log()).toContain("the hub is stopping");
  });
});
