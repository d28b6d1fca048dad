import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { VaultClient } from "../../shared/adapters/vault/client.ts";
import { APPLICATIONS, application, commitsOn, logins, toGit, updater } from "../images/support.ts";
import { notification } from "../notifications/documents.ts";
import { startReceiver } from "../notifications/receiver.ts";
import { deployRules } from "../serverless/support/deploy.ts";
import { lambdaAvailable } from "../serverless/support/instance.ts";
import { fairlead } from "../support/fairlead.ts";
import { gitopsCluster, joining, secret, secretSync } from "../support/fleet.ts";
import { ROOT } from "../support/folders.ts";
import { installDefinitions, managed, objectsIn } from "../support/management.ts";
import { cluster, directory } from "../support/objects.ts";
import { replicaSets, workload } from "../support/reload.ts";
import { scenario } from "../support/scenario.ts";
import { awsAvailable, startAws } from "../testbed/aws.ts";
import { clustersAvailable, startClusters, type TestBed, type TestCluster } from "../testbed/clusters.ts";
import { startGit } from "../testbed/git.ts";
import { registryAvailable, startRegistry } from "../testbed/registry.ts";
import { ROOT_TOKEN, startVault, type TestVault, vaultAvailable } from "../testbed/vault.ts";
import { storedSecret, troubleOf } from "./support.ts";

const TOKEN = { token: { secretRef: { name: "vault-token" } } };
const tokenSecret = secret("vault-token", { token: `${ROOT_TOKEN}\n` });
const BRISK = ["--max-backoff", "500ms", "--probe-interval", "500ms", "--log-level", "debug"];
/** Everything secret in these tests starts with "planted", which base64 turns into the other. */
const PLANTED = /planted|cGxhbnRl/;

async function copyIn(each: TestCluster, namespace: string, name = namespace, key = "password"): Promise<string> {
  return atob((await each.get("v1", "Secret", namespace, name))?.data[key] ?? "");
}

describe.skipIf(!clustersAvailable || !vaultAvailable)("with real stores", () => {
  let bed: TestBed<"east" | "west">;
  let vault: TestVault;
  const inVault = (path: string, auth: object = TOKEN) => ({ vault: { address: vault.address, path, auth } });
  const put = (name: string, data: object) => vault.call(`secret/data/${name}`, { data });

  beforeAll(async () => {
    [bed, vault] = await Promise.all([
      startClusters(["east", "west"], { controllers: true, audit: true }),
      startVault(),
    ]);
    await vault.call("sys/policies/acl/reader", { policy: 'path "+/*" { capabilities = ["read"] }' });
  });
  afterAll(() => Promise.all([bed?.stop(), vault?.stop()]));

  test("AppRole and KV version 1 give a kubeconfig and a template's input, and nothing is deleted before the first read", async () => {
    const { east } = bed.clusters;
    await vault.call("sys/mounts/old", { type: "kv", options: { version: "1" } });
    await vault.call("sys/auth/approle", { type: "approle" });
    await vault.call("auth/approle/role/fairlead", { token_policies: ["reader"], token_num_uses: 3 });
    const { role_id: roleId } = (await vault.call("auth/approle/role/fairlead/role-id", undefined, "GET")).data;
    const { secret_id: secretId } = (await vault.call("auth/approle/role/fairlead/secret-id", {})).data;
    await vault.call("old/east", { value: readFileSync(east.kubeconfig, "utf8") });
    const appRole = { appRole: { secretRef: { name: "login" } } };
    const manifest = (value: string) =>
      `{ apiVersion: v1, kind: ConfigMap, metadata: { name: held, namespace: default }, data: { value: ${value} } }`;
    const type = "addons.projectsveltos.io/cluster-profile";
    const profile = {
      apiVersion: "config.projectsveltos.io/v1beta1",
      kind: "ClusterProfile",
      metadata: { name: "held" },
      spec: {
        clusterSelector: { matchLabels: { held: "yes" } },
        policyRefs: [{ kind: "Secret", namespace: "default", name: "held", optional: true }],
      },
    };
    const common = [
      profile,
      secret("login", { roleId, secretId }),
      storedSecret("east-kubeconfig", inVault("old/east", appRole)),
      gitopsCluster("east", { held: "yes" }),
    ];
    const held = () => east.get("v1", "ConfigMap", "default", "held");
    const run = await scenario([...common, secret("held", { manifest: manifest("first") }, { type })], BRISK);
    await expect.poll(async () => (await held())?.data).toEqual({ value: "first" });
    const { uid } = (await held()).metadata;

    // The profile would go without a Secret that is missing.
    const moved = [...common, storedSecret("held", { type, ...inVault("old/held", appRole) })];
    await run.edit(moved);
    await expect.poll(() => troubleOf(run, "held")).toMatch(/no such secret.*what needs the Secret waits/);
    await expect.poll(async () => (await run.cli("status")).stdout).toContain("waiting for StoredSecret/default/held");
    expect((await run.api.status()).holds).toEqual([]);

    await vault.call("old/held", { manifest: manifest("second") });
    await expect.poll(async () => (await held())?.data).toEqual({ value: "second" });
    expect((await held()).metadata.uid).toBe(uid);

    // Asking for this one would give an error.
    const absent = storedSecret("absent", inVault("secret/data/absent", appRole));
    const edited = run.folder.write("edited.yaml", [...moved, absent]);
    for (const target of [[], ["--to", run.url]]) {
      const { errors, warnings } = (await fairlead(["plan", "--rules", edited, "-o", "json", ...target])).json();
      expect(errors).toEqual([]);
      expect(JSON.stringify(warnings)).toContain("what needs Secret/default/absent is not shown");
    }
  });

  test("a Notification waits for its Secret, follows its rotation, and tells of each outage with its end", async () => {
    const receiver = await startReceiver();
    const documents = [
      notification({ rules: { matchLabels: { told: "yes" } }, stuckAfter: "1s" }),
      storedSecret("tell", inVault("secret/data/tell")),
      storedSecret("lost", inVault("secret/data/lost"), { labels: { told: "yes" } }),
    ];
    const run = await scenario([...documents, tokenSecret], BRISK);
    const waits = async () => (await run.api.status()).rules.find(({ rule }) => rule.startsWith("Notif")).troubles;
    await expect.poll(waits).toMatchObject([{ reason: { code: "NotReadYet" } }]);
    await put("tell", receiver.secret("tell", { token: "planted-first" }).stringData);
    await expect.poll(receiver.told).toEqual(["instance.stuck default/lost"]);

    await put("tell", receiver.secret("tell", { token: "planted-second" }).stringData);
    await put("lost", { password: "planted" });
    await expect.poll(() => receiver.told()[1]).toBe("instance.ready default/lost");
    await vault.call("secret/metadata/lost", undefined, "DELETE");
    await expect.poll(() => receiver.told().slice(2)).toEqual(["instance.stuck default/lost"]);
    expect([receiver.tries[0], receiver.tries.at(-1)].map(({ headers }) => headers.authorization)).toEqual([
      "Bearer planted-first",
      "Bearer planted-second",
    ]);
    expect(JSON.stringify(receiver.events) + run.log()).not.toMatch(PLANTED);
  });

  test.skipIf(!registryAvailable)("a registry and a Git server are logged in to with values from Vault", async () => {
    const login = { username: "writer", password: "planted-git" };
    const [registry, git] = await Promise.all([startRegistry(), startGit(login)]);
    onTestFinished(() => Promise.all([registry.stop(), git.stop()]).then(() => {}));
    const repo = git.repository("shop/web");
    repo.commit("main", { "README.md": "text\n" });
    await registry.push("shop/web", "1.1.0");
    const image = `${registry.host}/shop/web`;
    const [pull] = logins(registry);
    await put("pull", pull.stringData);
    await put("push", { ...login, password: "planted-outdated" });
    const { namespace } = pull.metadata;
    const { east } = bed.clusters;
    await installDefinitions(east, [APPLICATIONS]);
    await east.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
    await east.apply(application("shop", { repoURL: repo.url, path: "web" }, "Helm", [`${image}:1.0.0`]));
    const run = await scenario(
      [
        cluster("east", { kubeconfig: { path: east.kubeconfig }, management: true }),
        { ...tokenSecret, metadata: { ...tokenSecret.metadata, namespace } },
        ...["pull", "push"].map((name) => storedSecret(name, inVault(`secret/data/${name}`), { namespace })),
        updater("shop", [{ alias: "web", imageName: image }], toGit()),
      ],
      BRISK,
    );
    await expect.poll(async () => JSON.stringify(await run.api.status())).toMatch(/401/);
    await put("push", login);
    await expect.poll(() => commitsOn(repo)).toBe(2);
    expect(repo.git("show", "main")).toContain("1.1.0");
    expect(run.log()).not.toMatch(PLANTED);
  });

  test.skipIf(!awsAvailable)(
    "one process follows Secrets Manager, and keeps the value of a secret that is lost",
    async () => {
      const aws = await startAws();
      onTestFinished(() => aws.stop());
      await aws.createSecret(JSON.stringify({ password: "planted-first" }), "prod/db");
      const documents = [
        directory("a", { db: "yes" }),
        storedSecret("db", { secretsManager: { name: "prod/db" } }),
        secretSync("db"),
      ];
      const run = await scenario(documents, BRISK, { env: aws.env });
      const copy = () => atob(run.read("a/db/secret/db.yaml")?.data.password ?? "");
      await expect.poll(copy).toBe("planted-first");
      const rule = "StoredSecret/default/db";
      const cells = async () => (await (await fetch(`${run.url}/api/v1/console/grid?rule=${rule}`)).json()).cells;
      expect(await cells()).toMatchObject([{ state: "healthy" }]);
      expect((await run.api.explain({ rule })).notes.join()).toContain("Secret/default/db, which has a value in force");

      const SecretString = JSON.stringify({ password: "planted-second" });
      await aws.call("secretsmanager", "PutSecretValue", {
        SecretId: "prod/db",
        SecretString,
        ClientRequestToken: crypto.randomUUID(),
      });
      await expect.poll(copy).toBe("planted-second");
      await aws.call("secretsmanager", "DeleteSecret", { SecretId: "prod/db", ForceDeleteWithoutRecovery: true });
      await expect.poll(() => troubleOf(run, "db")).toMatch(/can't find.*the last value stays in force/);
      expect([copy(), await cells()]).toMatchObject(["planted-second", [{ state: "waiting" }]]);
      expect(run.log()).not.toMatch(PLANTED);
    },
  );

  test("the kubernetes login is checked by an API server, and each refusal is named", async () => {
    const { east } = bed.clusters;
    const account = (name: string) => ({
      apiVersion: "v1",
      kind: "ServiceAccount",
      metadata: { name, namespace: "default" },
    });
    const tokenOf = async (name: string) => {
      await east.apply(account(name));
      const path = `/api/v1/namespaces/default/serviceaccounts/${name}/token`;
      return (await east.request("POST", path, { spec: {} })).body.status.token;
    };
    await vault.call("sys/auth/kubernetes", { type: "kubernetes" });
    const config = { kubernetes_host: east.url, kubernetes_ca_cert: east.ca, token_reviewer_jwt: east.token };
    await vault.call("auth/kubernetes/config", { ...config, disable_local_ca_jwt: true });
    await vault.call("auth/kubernetes/role/fairlead", {
      bound_service_account_names: ["fairlead"],
      bound_service_account_namespaces: ["default"],
      token_policies: ["reader"],
    });
    await put("pod", { password: "planted", port: 5432 });
    const client = new VaultClient();
    const read = (jwt: string, path = "secret/data/pod") =>
      client.read(
        { address: vault.address, path, login: { method: "kubernetes", body: { role: "fairlead", jwt } } },
        AbortSignal.timeout(20_000),
      );
    const logins = async () => (await vault.call("auth/token/accessors?list=true", undefined, "GET")).data.keys.length;

    const jwt = await tokenOf("fairlead");
    expect(await read(jwt)).toEqual({ password: "planted", port: 5432 });
    const before = await logins();
    await expect(read(jwt, "secret/pod")).rejects.toThrow('the path has "/data/" after the mount');
    expect(await logins()).toBe(before);
    await expect(read(jwt, "auth/token/lookup-self")).rejects.toThrow("not in a KV engine");
    await expect(read(await tokenOf("stranger"))).rejects.toThrow(
      "the kubernetes login failed: Vault refuses it (403)",
    );
  });

  test("in a management cluster it reads only what its namespace is allowed, and has a status", async () => {
    const { east: hub, west } = bed.clusters;
    await installDefinitions(hub, objectsIn(join(ROOT, "infra/chart/definitions")));
    await put("team/api", { password: "planted-team" });
    await put("bank", { password: "planted-bank" });
    const [allowed, refused] = [
      storedSecret("team", inVault("secret/data/team/api")),
      storedSecret("bank", inVault("secret/data/bank")),
    ];
    const allowances = [`default=${vault.address}`, "default=secret/data/team/*", "other=secret/data/bank"];
    const run = await managed(
      hub,
      [
        ...[tokenSecret, allowed, refused, secretSync("team"), secretSync("bank")],
        ...joining("west", west.kubeconfig, { team: "yes", bank: "yes" }),
      ],
      [...BRISK, ...allowances.flatMap((each) => ["--allow-stored-secret", each])],
    );
    await expect.poll(() => copyIn(west, "team")).toBe("planted-team");
    await expect.poll(() => run.ready(allowed)).toMatchObject({ status: "True" });
    await expect
      .poll(() => run.ready(refused))
      .toMatchObject({
        status: "False",
        reason: "NotAllowed",
        message: expect.stringContaining("--allow-stored-secret default=secret/data/bank"),
      });

    await run.apply(storedSecret("team", inVault("secret/data/bank")));
    await expect.poll(() => run.ready(allowed)).toMatchObject({ status: "False", reason: "NotAllowed" });
    expect([await copyIn(west, "team"), await copyIn(west, "bank")]).toEqual(["planted-team", ""]);
    expect(run.log()).not.toMatch(PLANTED);
  });

  test.skipIf(!awsAvailable || !lambdaAvailable)(
    "the packaged functions follow Secrets Manager and Vault, and are granted just the named secrets",
    { timeout: 300_000 },
    async () => {
      const { west } = bed.clusters;
      await put("functions", { password: "planted-vault" });
      const { aws, api, built, stack, work, denied } = await deployRules(
        [
          cluster("west", { kubeconfig: { secretsManager: "kubeconfigs/west" } }, { aws: "yes", vault: "yes" }),
          storedSecret("aws", { key: "password", secretsManager: { name: "prod/aws" } }),
          storedSecret("vault", { refresh: "1h", ...inVault("secret/data/functions") }),
          ...[tokenSecret, secretSync("aws"), secretSync("vault")],
        ],
        { clusters: { west } },
      );
      await aws.createSecret("planted-first", "prod/aws");
      const eventually = <Value>(look: () => Promise<Value>) =>
        expect.poll(() => work().then(look), { timeout: 200_000 });
      await eventually(() => Promise.all([copyIn(west, "aws"), copyIn(west, "vault")])).toEqual([
        "planted-first",
        "planted-vault",
      ]);

      await aws.call("secretsmanager", "PutSecretValue", {
        SecretId: "prod/aws",
        SecretString: "planted-second",
        ClientRequestToken: crypto.randomUUID(),
      });
      await eventually(() => copyIn(west, "aws")).toBe("planted-second");
      await aws.call("secretsmanager", "DeleteSecret", { SecretId: "prod/aws", ForceDeleteWithoutRecovery: true });
      await eventually(() => troubleOf({ api }, "aws")).toMatch(/can't find.*the last value stays in force/);
      expect(await copyIn(west, "aws")).toBe("planted-second");

      const granted = JSON.stringify(built.template.Resources.ClusterPolicy1).match(/secret:[^"]*/g);
      expect(granted).toEqual(["secret:kubeconfigs/west-??????", "secret:prod/aws-??????"]);
      expect(denied()).toEqual([]);
      expect(stack.logs()).not.toMatch(PLANTED);
    },
  );

  // Last, since it ends the Vault.
  test("the example: a changed password restarts two clusters' workloads once, and a Vault in trouble changes nothing", async () => {
    const fleet = Object.values(bed.clusters);
    const change = (password: string) => vault.call("secret/data/shop/database", { data: { password } });
    const [stored, ...rules] = objectsIn(join(ROOT, "examples/rotated-password/rules.yaml"));
    stored.spec = { refresh: "1s", vault: { ...stored.spec.vault, address: vault.address, auth: TOKEN } };
    const clusters = Object.entries(bed.clusters).map(([name, { kubeconfig }]) =>
      cluster(name, { kubeconfig: { path: kubeconfig } }, { environment: "prod" }),
    );
    const passwords = () => Promise.all(fleet.map((each) => copyIn(each, "shop", "database")));
    const rollouts = () => Promise.all(fleet.map(async (each) => (await replicaSets(each, "shop")).web));
    const writes = () => Promise.all(fleet.map((each) => each.writes()));

    await change("planted-first");
    const run = await scenario([stored, ...rules, tokenSecret, ...clusters], BRISK);
    await expect.poll(passwords).toEqual(["planted-first", "planted-first"]);
    for (const each of fleet) await each.apply(workload("shop", "web", ["database"]));
    await expect.poll(rollouts).toEqual([1, 1]);
    const seen = async () =>
      (await run.api.explain({ rule: "Reload/default/shop" })).instances.filter(
        ({ subject }) => subject === "shop/database",
      );
    await expect.poll(seen).toHaveLength(2);

    await change("planted-second");
    await expect.poll(passwords).toEqual(["planted-second", "planted-second"]);
    await expect.poll(rollouts).toEqual([2, 2]);
    // The Event about the restart is the last that a Reload writes.
    const isTold = async (each: TestCluster) =>
      (await each.list("v1", "Event", "shop")).some(({ metadata }) =>
        metadata.managedFields.some(({ manager }) => manager.startsWith("fairlead")),
      );
    await expect.poll(() => Promise.all(fleet.map(isTold))).toEqual([true, true]);
    await run.quiet();
    const before = { writes: await writes(), catalog: (await run.api.status()).catalog.number };

    await vault.seal();
    await expect.poll(() => troubleOf(run, "database")).toMatch(/Vault is sealed.*the last value stays in force/);
    const outputs = [(await run.cli("status")).stdout];
    expect(outputs[0]).toContain("Vault is sealed");
    await vault.unseal();
    await expect.poll(() => troubleOf(run, "database")).toBe("");
    await vault.call("secret/data/shop/database", undefined, "DELETE");
    await expect.poll(() => troubleOf(run, "database")).toContain("its newest version is deleted");
    await vault.stop();
    await expect.poll(() => troubleOf(run, "database")).toContain("ECONNREFUSED");
    expect({ writes: await writes(), catalog: (await run.api.status()).catalog.number }).toEqual(before);

    // The value outlasts a crash: a copy that is lost meanwhile comes back, with Vault still down.
    outputs.push(run.log());
    await run.stop("SIGKILL");
    await bed.clusters.east.delete("v1", "Secret", "shop", "database");
    await run.start();
    await expect.poll(passwords).toEqual(["planted-second", "planted-second"]);
    expect(await rollouts()).toEqual([2, 2]);

    for (const rule of ["StoredSecret/default/database", "SecretSync/default/database"]) {
      outputs.push(JSON.stringify(await run.api.explain({ rule })));
      const page = await fetch(`${run.url}/api/v1/console/rule?rule=${rule}`);
      expect(page.status).toBe(200);
      outputs.push(await page.text());
    }
    const files = readdirSync(run.folder.at("state")).map((name) =>
      readFileSync(run.folder.at("state", name), "latin1"),
    );
    expect([...outputs, run.log(), await run.metrics(), ...files].filter((text) => PLANTED.test(text))).toEqual([]);
  });
});
