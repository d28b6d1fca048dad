import { randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { SqsQueue } from "../../shared/adapters/aws/sqs-queue.ts";
import { request } from "../../shared/adapters/http/client.ts";
import { DEFAULT_LIMITS } from "../../shared/model/limits.ts";
import { createPublisher } from "../../shared/system/publisher.ts";
import { history } from "../support/history.ts";
import { cluster, configMapIn, event, rule, source, template, trigger } from "../support/objects.ts";
import { testFolder } from "../support/scenario.ts";
import { awsAvailable } from "../testbed/aws.ts";
import { clustersAvailable, startClusters, type TestBed } from "../testbed/clusters.ts";
import { viaEventBridge, viaSns } from "./envelopes.ts";
import { createStack, requestsFor, startReplica, useAws } from "./support.ts";

/** moto is too slow for the full count in every run. `npm run test:long` has it. */
const EVENTS = process.env.LONG_TESTS ? 2000 : 200;
const PATIENCE = { timeout: 60_000 + EVENTS * 600, interval: 1000 };

describe.skipIf(!awsAvailable || !clustersAvailable)("fairlead run on SQS and DynamoDB", () => {
  const aws = useAws();
  let bed: TestBed<"edge">;
  beforeAll(async () => {
    bed = await startClusters(["edge"]);
  });
  afterAll(() => bed.stop());

  async function setUp(documents: unknown[]) {
    const folder = testFolder();
    const edge = cluster("edge", { kubeconfig: { path: bed.clusters.edge.kubeconfig } });
    const write = (next: unknown[]) => folder.write("rules.yaml", [edge, ...next]);
    const [rules, stack] = [write(documents), await createStack(aws)];
    return { stack, write, start: (...flags: string[]) => startReplica(aws, rules, [...stack.flags, ...flags]) };
  }
  async function valuesIn(namespace: string) {
    const found = await bed.clusters.edge.list("v1", "ConfigMap", namespace);
    return Object.fromEntries(found.map(({ metadata, data }) => [metadata.name, data.value]));
  }

  test(
    `three replicas, one of them killed, bring ${EVENTS} repeated and reordered events to the right state`,
    async () => {
      const { stack, start } = await setUp(rule("users"));
      const [first, second, victim] = await Promise.all([start(), start(), start()]);
      const inbox = new SqsQueue({ url: stack.inboxQueue });
      const queues = [inbox, ...[stack.eventsQueue, stack.deliveriesQueue].map((url) => new SqsQueue({ url }))];
      const backlog = async () => (await Promise.all(queues.map((queue) => queue.depth()))).reduce((a, b) => a + b);
      const wrapped = (wrap) => (events) =>
        inbox.send(events.map((each) => ({ body: JSON.stringify(wrap(each)), group: "" })));
      const ways = [
        first.send,
        wrapped(viaSns),
        createPublisher({ queueUrl: stack.eventsQueue }).publish,
        second.send,
        wrapped(viaEventBridge),
      ];

      const { expected, messages } = history(EVENTS);
      const feed = async (part: typeof messages) => {
        for (let at = 0; at < part.length; at += 20) {
          // moto slows down with every message that waits.
          while ((await backlog()) > 100) await setTimeout(500);
          await ways[(at / 20) % ways.length](part.slice(at, at + 20));
        }
      };
      const half = Math.floor(messages.length / 2);
      await feed(messages.slice(0, half));
      // It dies just after a conditional write, with the messages that it holds unacknowledged.
      let killed: Promise<unknown> | undefined;
      aws.intercept(async ({ action, accessKey }, forward) => {
        const reply = await forward();
        if (action === "PutItem" && accessKey === victim.accessKey) killed ??= victim.stop("SIGKILL");
        return reply;
      });
      await feed(messages.slice(half));
      await expect.poll(() => killed, PATIENCE).toBeNull();

      await expect.poll(backlog, PATIENCE).toBe(0);
      await expect.poll(() => valuesIn("users"), PATIENCE).toEqual(expected);
      const wanted = Object.keys(expected).length;
      const unsettled = async () => {
        const { withdrawn: _withdrawn, ...deliveries } = (await second.api.status()).rules[0].deliveries;
        return deliveries;
      };
      await expect.poll(unsettled, PATIENCE).toEqual({ delivered: wanted });
      expect(await valuesIn("users")).toEqual(expected);
      expect(await first.api.deadLetters()).toEqual([]);
      expect(aws.requests.filter(({ action }) => action === "Scan")).toEqual([]);
      expect([await first.stop(), await second.stop()]).toEqual([0, 0]);
    },
    3 * PATIENCE.timeout,
  );

  test("a poison message becomes a dead letter, delays nothing, and is replayed through another replica", async () => {
    const { stack, start } = await setUp(rule("poison"));
    const strict = await start("--max-nesting", "20");
    const tooDeep = { value: "deep", more: JSON.parse(`${"[".repeat(30)}${"]".repeat(30)}`) };
    const bodies = [
      "not JSON",
      JSON.stringify(event("poison", "deep", { data: tooDeep })),
      JSON.stringify(event("poison", "after")),
    ];
    await new SqsQueue({ url: stack.eventsQueue }).send(bodies.map((body) => ({ body, group: "same" })));
    await expect.poll(() => valuesIn("poison")).toEqual({ after: "one" });
    const received = aws.requests.flatMap(({ reply }) => reply?.body.Messages ?? []).map(({ Body }) => Body);
    expect(received.filter((body) => bodies.includes(body))).toEqual(bodies);
    await strict.stop();

    const [one, other] = await Promise.all([start(), start()]);
    const [garbage, deep] = (await one.cli("dlq", "list", "-o", "json")).json();
    expect(garbage.reason).toEqual({ code: "Malformed", message: expect.stringContaining("is not valid JSON") });
    expect(deep.reason.message).toContain("--max-nesting");
    expect((await other.cli("dlq", "drop", garbage.id)).status).toBe(0);
    expect((await one.cli("pause")).status).toBe(0);
    await expect.poll(async () => (await other.api.status()).paused).toBe(true);
    expect((await other.cli("dlq", "replay", deep.id)).status).toBe(0);
    await expect.poll(async () => (await one.cli("explain", "--subject", "deep")).stdout).toContain("paused");
    expect(await valuesIn("poison")).toEqual({ after: "one" });
    expect((await other.cli("resume")).status).toBe(0);
    await expect.poll(() => valuesIn("poison"), PATIENCE).toEqual({ after: "one", deep: "deep" });
    expect((await one.cli("status", "-o", "json")).json()).toMatchObject({ deadLetters: 0, paused: false });
  }, 180_000);

  test("two replicas agree on what a pause, a replay and an approval did, and a trial asks the real server", async () => {
    const { write, start } = await setUp(rule("sealed", {}, configMapIn("sealed", "immutable: true")));
    const [one, other] = await Promise.all([start(), start()]);
    const { edge } = bed.clusters;
    await one.send(event("sealed", "limits"));
    await expect.poll(async () => (await other.api.status()).rules[0].deliveries).toEqual({ delivered: 1 });

    const metadata = { name: "theirs", namespace: "sealed" };
    await edge.apply({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { value: "own" } });
    const tried = ["new", "theirs", "limits"].map((subject) => {
      const body = JSON.stringify(event("sealed", subject, { data: { value: "tried" } }));
      const init = { method: "POST", headers: { "content-type": "application/json" }, body };
      return request(other, "/api/v1/console/try", init);
    });
    expect(await Promise.all(tried)).toMatchObject([
      { changes: [{ action: "created" }], errors: [] },
      { changes: [{ obstacle: "conflict" }] },
      { changes: [{ obstacle: "refused" }] },
    ]);
    expect(await valuesIn("sealed")).toEqual({ limits: "one", theirs: "own" });

    await one.send(event("sealed", "limits", { data: { value: "two" } }));
    await expect.poll(async () => (await other.api.status()).rules[0].deliveries).toEqual({ failed: 1 });
    const [{ id }] = await other.api.deadLetters();
    const atBoth = async (act: (replica: typeof one) => Promise<{ result: string }>) =>
      (await Promise.all([one, other].map(act))).map(({ result }) => result).sort();
    expect(await atBoth(({ api }) => api.pause({ rule: "sealed" }))).toEqual(["done", "nothing"]);
    await edge.delete("v1", "ConfigMap", "sealed", "limits");
    expect((await other.api.replay(id)).message).toMatch(/letter stays until that works.*the rule is paused/);
    expect(await one.api.deadLetters()).toMatchObject([{ id }]);
    expect(await atBoth(({ api }) => api.resume({ rule: "sealed" }))).toEqual(["done", "nothing"]);
    await expect.poll(() => one.api.deadLetters(), PATIENCE).toEqual([]);
    await expect.poll(() => valuesIn("sealed")).toEqual({ limits: "two", theirs: "own" });

    write([source("sealed")]);
    await expect.poll(async () => (await other.api.status()).holds).toHaveLength(1);
    expect(await atBoth(({ api }) => api.approve({}))).toEqual(["done", "nothing"]);
    await expect.poll(() => valuesIn("sealed"), PATIENCE).toEqual({ theirs: "own" });
  }, 180_000);

  test("a ConfigMap of 1 MiB is copied, although an item holds 400 KB", async () => {
    const copy = configMapIn("copies")
      .replace(".CloudEvent.subject", ".Resource.metadata.name")
      .replace(".CloudEvent.data.value", ".Resource.data.value");
    const resourceSelectors = [{ group: "", version: "v1", kind: "ConfigMap", namespace: "default", name: "large" }];
    const { start } = await setUp([
      source("copy", { collectResources: true, resourceSelectors }),
      trigger("copy", { cloudEventAction: undefined }),
      template("copy", copy),
      ...rule("large"),
    ]);
    const replica = await start();
    const value = `x${randomBytes(2 ** 19 - 4).toString("hex")}`;
    const metadata = { name: "large", namespace: "default" };
    await bed.clusters.edge.apply({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { value } });
    await expect.poll(async () => (await valuesIn("copies")).large === value).toBe(true);

    const largest = value.slice(0, 2 ** 20 - 4500);
    await replica.send(event("large", "sent", { data: { value: largest } }));
    await expect.poll(async () => (await valuesIn("large")).sent === largest).toBe(true);
    // SQS takes this character only as an escape of twice its size. Encrypted data needs no escapes.
    const forbidden = "\uffff".repeat(300_000);
    await replica.send(event("large", "escaped", { data: { value: forbidden } }));
    await expect.poll(async () => (await valuesIn("large")).escaped === forbidden).toBe(true);

    // Nothing compresses this, and it is as large as an event may be.
    const noisy = (length: number) => {
      const noise = Array.from(randomBytes(length), (byte) => String.fromCharCode(35 + (byte % 91))).join("");
      return event("large", "noise", { data: { value: noise.replaceAll("\\", "!") } });
    };
    const room = DEFAULT_LIMITS.eventBytes - JSON.stringify(noisy(0)).length;
    const noise = noisy(room);
    await replica.send(noise);
    await expect.poll(async () => (await valuesIn("large")).noise === noise.data.value).toBe(true);
    const queued = requestsFor(aws, "SendMessageBatch").flatMap(({ body }) => body.Entries);
    expect(queued.some(({ MessageBody }) => MessageBody.includes(noise.data.value.slice(0, 20)))).toBe(false);
    await expect(replica.send(noisy(room + 1))).rejects.toThrow(/^413: .*--max-event-bytes/);
  }, 120_000);
});
