// The tests share one stack, in which every function has run before the first of them begins.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFailed, onTestFinished, test, vi } from "vitest";
import { remoteOperations } from "../../shared/adapters/http/client.ts";
import { RESERVE_MS } from "../../shared/adapters/lambda/handler.ts";
import { behindAgent, newKey, passOn, standIn, untilReady, valueIn } from "../agents/support.ts";
import { openConsole } from "../console/support.ts";
import { askAbout, LEAK, listener, post as postToHook, SECRETS, SIGNERS, webhook } from "../hooks/support.ts";
import { notification } from "../notifications/documents.ts";
import { SIGNING_SECRET, startReceiver } from "../notifications/receiver.ts";
import { storedSecret } from "../stored-secret/support.ts";
import { fairlead, startFairlead } from "../support/fairlead.ts";
import { reference, temporaryFolder } from "../support/folders.ts";
import { cluster, event, rule, source, template, trigger } from "../support/objects.ts";
import { awsError, startAws, type TestAws } from "../testbed/aws.ts";
import { browserAvailable, startBrowser } from "../testbed/browser.ts";
import type { Loose } from "../testbed/client.ts";
import { clustersAvailable, startClusters, type TestBed, type TestCluster } from "../testbed/clusters.ts";
import { startRecorder } from "../testbed/recorder.ts";
import { startAgent, stateVariables } from "./support/agent.ts";
import { chooseFlows } from "./support/flows.ts";
import { lambdaAvailable } from "./support/instance.ts";
import { buildPackage, FUNCTIONS, type Package } from "./support/package.ts";
import { deployStack, type Stack } from "./support/stack.ts";

const flows = chooseFlows();
const payloads = reference("upstream/payloads/lambda");
const RECORD_VARIABLES = join(import.meta.dirname, "support/record-variables.cjs");
const PRIVATE_KEY = Buffer.from("a private key").toString("base64");

const inSecretsManager = (name: string, secret: string, labels: object) =>
  cluster(name, { kubeconfig: { secretsManager: `kubeconfigs/${secret}` } }, labels);
const CLUSTERS = [
  inSecretsManager("hub", "hub", { ...flows.labels.hub, hub: "yes" }),
  inSecretsManager("edge", "edge", { ...flows.labels.edge, env: "test" }),
  inSecretsManager("sandbox", "edge", flows.labels.sandbox),
];
/** A test that counts the deliveries or the letters of a rule has a rule to itself. */
const RULES = ["notes", "orders", "failing"].flatMap((name) => rule(name));
const HOOKS = [
  SECRETS,
  webhook("saas", { secretRef: { name: "hooks", key: "signing" }, standardWebhooks: {} }),
  {
    ...listener("hooked", { channel: "hooks/default/saas" }, { clusters: { name: "edge" } }),
    metadata: { name: "hooked", labels: { team: "saas" } },
  },
  notification({ rules: { matchLabels: { team: "saas" } }, types: ["instance.ready"] }),
  storedSecret("tell", { refresh: "1h", secretsManager: { name: "receivers/saas" } }),
];
/** moto has neither cluster, so asking for them is as far as the functions get. */
const EKS_CLUSTERS = [
  cluster("own", { eks: { name: "own", region: "us-east-1" } }, {}),
  cluster(
    "other",
    { eks: { name: "other", region: "us-east-1", roleArn: "arn:aws:iam::123456789012:role/other" } },
    {},
  ),
];
const REMOTE = [
  behindAgent("remote", { remote: "yes" }),
  ...rule("remote", { sourceClusterSelector: { matchLabels: { remote: "yes" } } }),
];
/** It needs the very watch that the Secrets' flow already has. */
const CENSUS = [
  source("census", {
    resourceSelectors: [{ group: "", version: "v1", kind: "Secret", namespace: flows.secrets.from }],
  }),
  trigger("census", { sourceClusterSelector: { matchLabels: { hub: "yes" } }, cloudEventAction: undefined }),
  template(
    "census",
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: seen-{{ .MatchingResource.Name }}\n  namespace: census\n",
  ),
];

describe.skipIf(!lambdaAvailable || !clustersAvailable)("the packaged functions", () => {
  const folder = temporaryFolder();
  let aws: TestAws;
  let bed: TestBed<"hub" | "edge">;
  let hub: TestCluster;
  let edge: TestCluster;
  let older: Package;
  let newer: Package;
  let stack: Stack;
  let recorder: Awaited<ReturnType<typeof startRecorder>>;
  let receiver: Awaited<ReturnType<typeof startReceiver>>;
  const receiving = createServer();

  beforeAll(async () => {
    const build = (name: string, documents: unknown[]) => {
      const rules = [...flows.rules, folder.write(`${name}.yaml`, [...CLUSTERS, ...RULES, ...HOOKS, ...documents])];
      return buildPackage(
        folder.at(name),
        rules.flatMap((path) => ["--rules", path]),
      );
    };
    await Promise.all([
      startAws().then((started) => (aws = started)),
      startClusters(["hub", "edge"], { controllers: true, audit: true }).then((started) => (bed = started)),
      (async () => {
        older = await build("older", []);
        newer = await build("newer", [...EKS_CLUSTERS, ...CENSUS, ...REMOTE]);
      })(),
    ]);
    ({ hub, edge } = bed.clusters);
    recorder = await startRecorder(edge);
    for (const [name, { kubeconfig }] of Object.entries({ hub, edge: recorder })) {
      await aws.createSecret(readFileSync(kubeconfig, "utf8"), `kubeconfigs/${name}`);
    }
    receiver = await startReceiver(async (handler) => {
      await once(receiving.on("request", handler).listen(0, "127.0.0.1"), "listening");
      return (receiving.address() as AddressInfo).port;
    });
    await aws.createSecret(JSON.stringify(receiver.secret().stringData), "receivers/saas");
    await hub.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: flows.secrets.from } });
    stack = await deployStack(aws, older, { env: { NODE_OPTIONS: `--require "${RECORD_VARIABLES}"` } });

    await addSecret("first");
    await stack.run("sweep");
    const first = event("notes", "first");
    await handle(first);
    expect((await askAbout(stack.url, first, stack.tokens.operate)).status).toBe(200);
    await vi.waitFor(
      async () => {
        await Promise.all([stack.run("sweep"), stack.run("watch")]).then(stack.drain);
        expect((await api().status()).clusters.map(({ state }) => state)).toEqual(["ready", "ready", "ready"]);
        expect([await note("first"), (await copyOf("first"))?.data["tls.key"]]).toEqual(["one", PRIVATE_KEY]);
      },
      { timeout: 90_000 },
    );
  }, 300_000);

  afterAll(async () => {
    recorder?.close();
    receiving.close();
    await Promise.all([stack?.stop(), bed?.stop(), aws?.stop()]);
    folder.remove();
  });

  afterEach(() => {
    onTestFailed(() => console.error(stack.logs()));
    aws.intercept(undefined);
    expect(stack.denied()).toEqual([]);
  });

  const api = () => remoteOperations({ url: stack.url, token: stack.tokens.operate });
  const cli = (...args: string[]) =>
    fairlead([...args, "--to", stack.url], {
      env: { FAIRLEAD_PUBLISH_TOKEN: stack.tokens.publish, FAIRLEAD_OPERATE_TOKEN: stack.tokens.operate },
    });
  const post = (body: object, { channel = "", token = stack.tokens.publish } = {}) =>
    fetch(`${stack.url}/events${channel && `/${channel}`}`, {
      method: "POST",
      headers: {
        authorization: `Bearer ${token}`,
        "content-type": `application/cloudevents${Array.isArray(body) ? "-batch" : ""}+json`,
      },
      body: JSON.stringify(body),
    });
  async function handle(body: object, channel = ""): Promise<void> {
    expect((await post(body, { channel })).status).toBe(202);
    await stack.drain();
  }
  /** Runs the schedules and the queues until `look` gives what is expected of it. */
  const eventually = <Value>(schedules: ("watch" | "sweep")[], look: () => Promise<Value>) =>
    expect.poll(async () => {
      await Promise.all(schedules.map((name) => stack.run(name)));
      await stack.drain();
      return look();
    });
  const note = async (name: string) => (await edge.get("v1", "ConfigMap", "notes", name))?.data.value;
  const copyOf = (name: string) => edge.get("v1", "Secret", flows.secrets.to, name);
  const addSecret = (name: string, { type = "kubernetes.io/tls", labels = {} } = {}) =>
    hub.apply({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name, namespace: flows.secrets.from, labels },
      type,
      data: { "tls.crt": "Y2VydA==", "tls.key": PRIVATE_KEY },
    });
  const listings = async () =>
    (await hub.requests()).filter(({ verb, requestURI }) => verb === "list" && requestURI.includes("/secrets")).length;

  test("a login makes a Namespace, drift in it is mended, and a logout takes it away", async () => {
    const namespace = () => edge.get("v1", "Namespace", "", flows.namespace);
    await handle(flows.login, flows.channel);
    const { uid } = (await namespace()).metadata;

    await edge.delete("v1", "Namespace", "", flows.namespace);
    await eventually(["watch", "sweep"], async () => (await namespace())?.metadata.uid ?? uid).not.toBe(uid);

    await handle(flows.logout, flows.channel);
    await expect.poll(namespace).toBeUndefined();
    await handle(flows.login, flows.channel);
    expect(await namespace()).toBeUndefined();
    await handle({ ...flows.login, id: "another" }, flows.channel);
    await eventually(["sweep"], async () => (await namespace())?.status.phase).toBe("Active");
  });

  test("TLS Secrets are copied, changed and withdrawn between runs of watch, which lists only once", async () => {
    const before = await listings();
    expect(before).toBeGreaterThan(0);
    const labels = { version: "1.10", enabled: "true" };
    await addSecret("plain");
    await addSecret("opaque", { type: "Opaque" });
    await eventually(["watch"], async () => (await copyOf("plain"))?.data["tls.key"]).toBe(PRIVATE_KEY);

    // Only the stored position can tell a new instance what it has missed.
    stack.update();
    await addSecret("labelled", { labels });
    await hub.delete("v1", "Secret", flows.secrets.from, "plain");
    await eventually(["watch"], () => copyOf("labelled")).toMatchObject({
      metadata: flows.published ? { labels } : {},
    });
    expect(await copyOf("plain")).toBeUndefined();
    expect(await copyOf("opaque")).toBeUndefined();
    expect(await listings()).toBe(before);

    const explained = await cli(
      "explain",
      "--object",
      `Secret/${flows.secrets.from}/opaque`,
      "--cluster",
      "default/hub",
      "-o",
      "json",
    );
    expect(explained.json().matches).toContainEqual(expect.objectContaining({ matched: false }));
  });

  test("each role has its own tokens, and a publishing token can be limited", async () => {
    const scoped = [{ token: stack.tokens.publish }, { token: "limited", channels: ["mine"] }];
    await aws.call("secretsmanager", "PutSecretValue", {
      SecretId: stack.output("PublishTokensSecret"),
      SecretString: JSON.stringify(scoped),
    });
    stack.update();
    const statusOf = async (token: string, channel: string) =>
      (await post(event("nobody", "x"), { token, channel })).status;
    expect(await statusOf("limited", "mine")).toBe(202);
    expect(await statusOf("limited", "theirs")).toBe(403);
    expect(await statusOf("", "mine")).toBe(401);
    expect(await statusOf(stack.tokens.operate, "mine")).toBe(401);
    await expect(remoteOperations({ url: stack.url, token: stack.tokens.publish }).status()).rejects.toMatchObject({
      status: 401,
    });
    await stack.drain();
  });

  test("hooks takes a signed request, refuses others, and tells an outcome to those who may know, as sweep does", async () => {
    const queued = () => aws.requests.filter(({ service, accessKey }) => service === "sqs" && accessKey === "hooks");
    const body = { type: "made", name: "acme" };
    expect((await postToHook(stack.url, "saas", body, () => SIGNERS.standard("{}"))).status).toBe(401);
    expect(queued()).toEqual([]);
    expect((await api().status()).webhooks).toMatchObject([
      { refused: 1, refusals: [{ reason: { code: "Unauthorized" } }] },
    ]);

    const signed = SIGNERS.standard(JSON.stringify(body));
    const { status, accepted } = await postToHook(stack.url, "saas", body, () => signed);
    expect([status, queued().length]).toEqual([202, 2]);
    const published = event("unheard", "acme", { id: "a/b c" });
    await handle(published);
    expect(await edge.get("v1", "ConfigMap", "hooked", "acme")).toBeDefined();
    // New instances know of the signature from the table alone.
    stack.update();
    expect((await postToHook(stack.url, "saas", body, () => signed)).status).toBe(401);
    expect(queued()).toHaveLength(2);

    const { publish, operate } = stack.tokens;
    expect(await askAbout(stack.url, accepted[0], operate)).toMatchObject({ verdict: "done", result: "delivered" });
    expect((await askAbout(stack.url, accepted[0], publish)).status).toBe(404);
    expect(await askAbout(stack.url, published, publish)).toMatchObject({ verdict: "failed", result: "unmatched" });
    expect((await askAbout(stack.url, published, "wrong")).status).toBe(401);

    await eventually(["sweep"], async () => receiver.events[0]).toMatchObject({
      type: "dev.fairlead.instance.ready",
      subject: "acme",
      data: { event: { id: accepted[0].id }, clusters: [{ name: "default/edge", status: "delivered" }] },
    });
    expect(stack.logs() + JSON.stringify(aws.requests.map((request) => request.body))).not.toMatch(LEAK);
  });

  test("neither ingest nor the inbox takes an event on a Webhook's channel, in any envelope", async () => {
    const forged = event("portal", "forged", { type: "made", channel: "hooks/default/saas" });
    expect((await post(forged)).status).toBe(403);
    const QueueUrl = stack.codeOf("evaluate").env.FAIRLEAD_INBOX_QUEUE;
    const envelopes = [
      forged,
      { Type: "Notification", Message: JSON.stringify(forged) },
      { "detail-type": "forged", detail: forged },
    ];
    for (const each of envelopes) await aws.call("sqs", "SendMessage", { QueueUrl, MessageBody: JSON.stringify(each) });
    await stack.drain();
    const letters = (await api().deadLetters()).filter(({ reason }) =>
      reason.message.includes("only from its Webhook"),
    );
    expect(letters).toHaveLength(envelopes.length);
    await api().dropLetters(letters.map(({ id }) => id));
    expect(await edge.get("v1", "ConfigMap", "hooked", "forged")).toBeUndefined();
  });

  test("a trace passes from the request through the functions to the cluster, and into their logs", async () => {
    const id = "4bf92f3577b34da6a3ce929d0e0e4736";
    const traceparent = `00-${id}-00f067aa0ba902b7-01`;
    const headers = { authorization: `Bearer ${stack.tokens.publish}`, "content-type": "application/cloudevents+json" };
    const body = JSON.stringify(event("notes", "traced"));
    await fetch(`${stack.url}/events`, { method: "POST", headers: { ...headers, traceparent }, body });
    await eventually([], () => note("traced")).toBe("one");
    expect(recorder.requests.find(({ path }) => path.endsWith("/traced"))).toMatchObject({ traceparent });
    const logs = () =>
      stack.started.flatMap(({ name, instance }) => (name === "deliver" ? instance.output.stderr : []));
    await expect.poll(() => logs().join()).toContain(`"trace_id":"${id}"`);
    await handle(event("notes", "traced", { type: "delete" }));
    expect(await note("traced")).toBeUndefined();
  });

  test.skipIf(!browserAvailable)(
    "the api function serves the console, and no function serves another site",
    async () => {
      const browser = await startBrowser();
      onTestFinished(() => browser.close());
      await handle([event("nots", "typo"), event("notes", "shown")]);
      const { page, main, tab } = await openConsole(browser, stack.url, stack.tokens.operate);
      await page.getByRole("link", { name: "typo from nots" }).click();
      await main().toContain("This one came closest: no match EventTrigger/notes");
      await page.getByRole("link", { name: "shown from notes" }).click();
      await main().toMatch(/kind: ConfigMap .* delivered edge/);
      await tab("Health");
      await page.getByRole("link", { name: "EventTrigger/notes in edge: healthy" }).waitFor();
      for (const path of ["/events", "/api/v1/pause"]) {
        const init = { method: "POST", headers: { origin: "https://shop.example", "sec-fetch-site": "cross-site" } };
        expect((await fetch(stack.url + path, init)).status).toBe(403);
      }
    },
  );

  test("the operating commands work through the api function", async () => {
    await handle(event("orders", "earlier"));
    expect((await cli("pause", "--rule", "orders")).status).toBe(0);
    expect((await api().pause({ rule: "orders" })).result).toBe("nothing");
    expect((await api().resume({ cluster: "edge" })).result).toBe("nothing");
    await stack.run("sweep");
    expect(
      (
        await cli(
          "send",
          "--type",
          "create",
          "--source",
          "orders",
          "--subject",
          "held",
          "--id",
          "held-1",
          "--data",
          '{"value":"x"}',
        )
      ).status,
    ).toBe(0);
    await stack.drain();
    expect((await cli("status")).stdout).toMatch(/orders +paused.*1 paused/);
    expect((await cli("resume")).status).toBe(0);
    await eventually(["sweep"], async () => (await edge.get("v1", "ConfigMap", "orders", "held"))?.data.value).toBe(
      "x",
    );
    expect((await cli("explain", "held-1")).stdout).toContain("delivered");
    expect((await cli("explain", "--subject", "held")).stdout).toContain("held-1");
    expect((await cli("retry", "--rule", "orders")).stdout).toContain("2 deliveries");

    await aws.call("sqs", "SendMessage", { QueueUrl: stack.output("InboxQueueUrl"), MessageBody: "no event" });
    await stack.drain();
    const [letter] = (await cli("dlq", "list", "-o", "json")).json();
    expect(letter).toMatchObject({ step: "decode", reason: { code: "Malformed" } });
    expect((await cli("dlq", "replay", letter.id)).status).toBe(0);
    await eventually(["sweep"], async () => (await api().deadLetters())[0]?.at ?? 0).toBeGreaterThan(letter.at);
    expect((await cli("dlq", "drop", "--all")).status).toBe(0);
    expect(await api().deadLetters()).toEqual([]);
  });

  test("the api function replays and drops the letters of a cause, and says what became of them", async () => {
    await handle(["ann", "bob", "cy"].map((subject) => event("failing", subject, { data: {} })));
    const [{ cause, letters }] = (await cli("dlq", "causes", "--rule", "failing", "-o", "json")).json();
    expect(letters).toBe(3);
    await handle(event("failing", "cy", { type: "delete" }));
    expect((await cli("dlq", "replay", "--cause", cause, "-o", "json")).json()).toMatchObject({
      result: "nothing",
      message: "3 dead letters: 2 failed again; 1 no longer needed.",
    });
    expect((await cli("dlq", "drop", "--cause", cause)).stdout).toMatch(/^2 dead letters: 2 dropped\./);
    expect((await api().deadLetters()).filter((letter) => letter.cause === cause)).toEqual([]);
  });

  test.skipIf(!payloads)("the functions take the envelopes that AWS really sends", async () => {
    const sample = (name: string) => JSON.parse(readFileSync(join(payloads as string, `${name}.json`), "utf8"));
    const carrying = (name: string, body: (original: string) => string) => ({
      Records: sample(name).Records.map((record: Loose) => ({ ...record, body: body(record.body) })),
    });
    const text = (subject: string) => JSON.stringify(event("notes", subject));
    for (const batch of [
      carrying("sqs-fifo", () => text("fifo")),
      carrying("sqs-standard", () => text("standard")),
      carrying("sns-in-sqs", (body) => JSON.stringify({ ...JSON.parse(body), Message: text("sns") })),
      carrying("sqs-standard", () =>
        JSON.stringify({ ...sample("scheduled"), time: undefined, detail: event("notes", "bus") }),
      ),
    ]) {
      expect(await stack.invoke("evaluate", batch)).toEqual({ batchItemFailures: [] });
    }

    const request = sample("api-gateway-v2-with-body");
    request.requestContext.http.method = "POST";
    const attributes = {
      "ce-specversion": "1.0",
      "ce-id": "1",
      "ce-source": "notes",
      "ce-type": "create",
      "ce-subject": "http",
    };
    const headers = {
      ...attributes,
      Authorization: `Bearer ${stack.tokens.publish}`,
      "Content-Type": "application/json",
    };
    const body = '{"value":"one"}';
    expect(await stack.invoke("ingest", { ...request, rawPath: "/events", headers, body })).toMatchObject({
      statusCode: 202,
    });
    expect(await stack.invoke("api", { ...sample("api-gateway-v2-get"), rawPath: "/api/v1/status" })).toMatchObject({
      statusCode: 401,
    });
    // The sample has a placeholder for its host.
    const direct = sample("function-url");
    direct.requestContext.domainName = "id.lambda-url.us-west-2.on.aws";
    expect(await stack.invoke("ingest", direct)).toMatchObject({ statusCode: 404 });
    await stack.run("sweep", 500, sample("scheduled"));
    await stack.drain();
    expect(await Promise.all(["fifo", "standard", "sns", "bus", "http"].map(note))).toEqual(Array(5).fill("one"));
  });

  const valued = (subject: string, value: string) => event("notes", subject, { data: { value } });
  const isCommit = ({ accessKey, action }: Loose) => accessKey === "evaluate" && action === "PutItem";
  const recordsOf = (events: object[]) =>
    events.map((body: Loose, index) => ({
      messageId: `message-${index}`,
      receiptHandle: `receipt-${index}`,
      body: JSON.stringify(body),
      attributes: {
        SentTimestamp: String(Date.now()),
        SequenceNumber: String(index + 1),
        MessageGroupId: body.subject,
      },
      eventSourceARN: "arn:aws:sqs:us-east-1:123456789012:fairlead-test-events.fifo",
    }));

  test("a fault fails its own record and the rest of its group, and no other", async () => {
    // Only the second event of the group "a" changes an instance that exists.
    aws.intercept((request, forward) =>
      isCommit(request) && request.body.ConditionExpression.includes("etag")
        ? awsError("AccessDeniedException")
        : forward(),
    );
    const Records = recordsOf([valued("a", "1"), valued("a", "2"), valued("b", "1"), valued("a", "3")]);
    const { batchItemFailures } = await stack.invoke("evaluate", { Records });
    expect(batchItemFailures).toEqual([{ itemIdentifier: "message-1" }, { itemIdentifier: "message-3" }]);
    await stack.drain();
    expect([await note("a"), await note("b")]).toEqual(["1", "1"]);

    aws.intercept(undefined);
    expect(await stack.invoke("evaluate", { Records: [Records[1], Records[3]] })).toEqual({ batchItemFailures: [] });
    await stack.drain();
    expect(await note("a")).toBe("3");
  });

  test("work that hangs is handed back before the deadline, and comes again long before the visibility timeout", async () => {
    aws.intercept((request, forward) => (isCommit(request) ? new Promise(() => {}) : forward()));
    const slow = valued("slow", "1");
    await post(slow);
    // Had the function run into its deadline, it would have failed instead of answering.
    const { failed } = await stack.poll("EventsQueue", { timeoutMs: RESERVE_MS + 500 });
    expect(failed.map(({ body }: Loose) => JSON.parse(body))).toMatchObject([{ id: slow.id, subject: "slow" }]);
    aws.intercept(undefined);
    await eventually([], () => note("slow")).toBe("1");
    expect(await api().deadLetters()).toEqual([]);
  });

  test("a deliver function without time left touches nothing", async () => {
    await post(valued("late", "1"));
    await stack.poll("EventsQueue");
    const { received, failed } = await stack.poll("DeliveriesQueue", { timeoutMs: RESERVE_MS - 1000 });
    expect([received.length, failed.length]).toEqual([1, 1]);
    expect(await note("late")).toBeUndefined();
    await eventually([], () => note("late")).toBe("1");
  });

  const seen = async () =>
    (await hub.list("v1", "ConfigMap", "census"))
      .map(({ metadata }) => metadata.name)
      .filter((name) => name.startsWith("seen-"));

  test("a rule that a new package adds sees what exists, outlasts the old package, and is given a listing when it goes and returns", {
    timeout: 180_000,
  }, async () => {
    await addSecret("uncopied", { type: "Opaque" });
    const all = (await hub.list("v1", "Secret", flows.secrets.from)).map(({ metadata }) => `seen-${metadata.name}`);
    expect(all).toEqual(expect.arrayContaining(["seen-first", "seen-uncopied"]));
    // Now only a listing can tell the new rule of them.
    await stack.run("watch").then(stack.drain);
    await stack.update(newer);
    await stack.run("sweep");
    await eventually(["watch"], seen).toEqual(all);
    const { catalog } = await api().status();

    await stack.sweepWith(stack.codeOf("sweep", older));
    stack.update();
    const status = await api().status();
    expect(status).toMatchObject({ catalog, holds: [] });
    expect(status.rules.map(({ rule }) => rule)).toContain("EventTrigger/census");
    const asked = aws.requests.filter(({ accessKey }) => accessKey === "sweep").map(({ action }) => action);
    expect(asked).toEqual(expect.arrayContaining(["GET /clusters/own", "AssumeRole"]));

    // It goes and returns between two runs of watch.
    async function publishAgain(from: Package): Promise<void> {
      const code = stack.codeOf("sweep", from);
      const rules = JSON.parse(readFileSync(join(code.folder, code.env.FAIRLEAD_PACKAGED_RULES as string), "utf8"));
      const FAIRLEAD_PACKAGED_RULES = folder.write("rules.json", JSON.stringify({ ...rules, packagedAt: Date.now() }));
      await stack.sweepWith({ ...code, env: { ...code.env, FAIRLEAD_PACKAGED_RULES } });
    }
    await publishAgain(older);
    expect((await cli("approve")).stdout).toContain("Approved EventTrigger/census");
    expect(await api().approve({})).toEqual({ result: "nothing", message: "Nothing waits for approval." });
    await eventually(["sweep"], seen).toEqual([]);
    await publishAgain(newer);
    await eventually(["watch"], seen).toEqual(all);
  });

  const watchesOfSecrets = async () =>
    (await hub.requests()).filter(({ verb, requestURI }) => verb === "watch" && requestURI.includes("/secrets")).length;

  test("an agent takes a cluster over where the function left off, and hands it back", async () => {
    const listed = await listings();
    await addSecret("before-agent");
    const agent = startAgent(aws, stack, hub.writeKubeconfig());
    await eventually([], () => copyOf("before-agent")).toBeDefined();
    expect(
      aws.requests.filter(({ accessKey, body }) => accessKey === "agent" && /kubeconfigs/.test(body.SecretId)),
    ).toEqual([]);

    const watches = await watchesOfSecrets();
    await stack.run("watch");
    expect(await watchesOfSecrets()).toBe(watches);

    expect(await agent.stop()).toEqual([0, null]);
    await addSecret("after-agent");
    await eventually(["watch"], () => copyOf("after-agent")).toBeDefined();
    expect(await listings()).toBe(listed);
  });

  test("an agent that cannot get in leaves the cluster to the function, and does not call it unreachable", async () => {
    const agent = startAgent(aws, stack, hub.writeKubeconfig({ server: edge.url }));
    await expect.poll(agent.log).toContain("the agent cannot watch this cluster");
    await addSecret("despite-agent");
    await eventually(["watch"], () => copyOf("despite-agent")).toBeDefined();
    expect((await api().status()).clusters).toContainEqual(
      expect.objectContaining({ cluster: "default/hub", state: "ready" }),
    );
  });

  test("the functions reach a cluster through the process that holds its agent", async () => {
    // With queues of its own, the process cannot take the functions' work.
    const queues = ["--events-queue", await aws.createQueue(), "--deliveries-queue", await aws.createQueue()];
    const rules = [...flows.rules, folder.at("newer.yaml")].flatMap((path) => ["--rules", path]);
    const flags = [...rules, ...queues, "--table", stack.output("TableName")];
    const holder = await startFairlead(flags, { env: stateVariables(aws, stack) });
    onTestFinished(() => holder.stop("SIGKILL").then(() => {}));
    const { token } = await api().joinToken("remote", 60_000);
    await standIn(holder, { name: "remote", key: newKey(), token }, (...exchange) => passOn(edge, ...exchange));
    await untilReady(holder, "remote");
    await handle(event("remote", "relayed"));
    expect(await valueIn(edge, "remote", "relayed")).toBe("one");
    expect(stack.logs()).toMatch(/"subject":"relayed".*"msg":"delivered"/);
  });

  test("every function has read only variables that the template sets, and none has scanned", () => {
    for (const name of FUNCTIONS) {
      const instances = stack.started.filter((started) => started.name === name);
      const log = instances.map(({ instance }) => instance.output.stderr).join("");
      const read = new Set(log.match(/(?<="variableRead":")\w+/g));
      const ours = (names: Iterable<string>) =>
        [...names].filter((variable) => variable.startsWith("FAIRLEAD_")).sort();
      expect(ours(read), name).toEqual(ours(Object.keys(stack.codeOf(name).env)));
      expect(aws.requests.some(({ accessKey }) => accessKey === name)).toBe(true);
    }
    expect(aws.requests.filter(({ action }) => action === "Scan")).toEqual([]);
  });

  test("no queue, row or log has held the private key or a token", () => {
    const written = JSON.stringify([
      aws.requests.map(({ body }) => body),
      stack.started.map(({ instance }) => instance.output),
    ]);
    for (const secret of [PRIVATE_KEY, SIGNING_SECRET, hub.token, stack.tokens.publish, stack.tokens.operate])
      expect(written).not.toContain(secret);
  });

  test("the metrics name no rule or cluster, and the alarms use metrics that are printed", () => {
    const lines = stack.started
      .flatMap(({ instance }) => instance.output.stdout.split("\n").filter(Boolean))
      .map((line) => JSON.parse(line));
    const printed = new Set<string>();
    for (const { _aws, ...values } of lines) {
      const [{ Namespace, Dimensions, Metrics }] = _aws.CloudWatchMetrics;
      const names = Metrics.map(({ Name }: Loose) => Name);
      expect(Object.keys(values)).toEqual([...Dimensions[0], ...names]);
      expect(values.stack).toBe("fairlead-test");
      expect(Dimensions[0].filter((name: string) => name === "rule" || name === "cluster")).toEqual([]);
      for (const name of names) printed.add(`${Namespace} ${name} ${Dimensions[0]}`);
    }
    const alarmed = Object.values<Loose>(newer.template.Resources)
      .filter(({ Properties }) => Properties?.Namespace === "fairlead")
      .map(
        ({ Properties }) => `fairlead ${Properties.MetricName} ${Properties.Dimensions.map(({ Name }: Loose) => Name)}`,
      );
    expect([...printed]).toEqual(expect.arrayContaining([...alarmed, "fairlead event_to_delivery stack"]));
  });
});
