// What SQS does and moto does not, played by the proxy.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { SqsQueue } from "../../shared/adapters/aws/sqs-queue.ts";
import { incomingOf } from "../../shared/adapters/aws/sqs-record.ts";
import { createIngest } from "../../shared/engine/ingest/index.ts";
import { decodeEvent } from "../../shared/engine/ingest/message.ts";
import { createKeyring, generateKey } from "../../shared/engine/store/keyring.ts";
import { DEFAULT_LIMITS } from "../../shared/model/limits.ts";
import { isQueueUrl, locationOf } from "../../shared/model/sqs-url.ts";
import { reference } from "../support/folders.ts";
import { laneAt } from "../support/lanes.ts";
import { event } from "../support/objects.ts";
import { awsAvailable, awsError, type Interceptor } from "../testbed/aws.ts";
import { drain, firstOnly, requestsFor, useAws } from "./support.ts";

const messages = (...bodies: string[]) => bodies.map((body) => ({ body, group: body[0] }));
const bodiesOf = (list) => list.map(({ body }) => body);
const take = (queue: SqsQueue) => queue.receive(10, AbortSignal.timeout(20_000));

/** Fails the entry with this body, and queues the rest of its batch. */
const failing =
  (body: string, failure: { SenderFault: boolean; Code: string }): Interceptor =>
  async (request, forward) => {
    const entry = request.body.Entries?.find(({ MessageBody }) => MessageBody === body);
    if (!entry) return forward();
    const Entries = request.body.Entries.filter((other) => other !== entry);
    const reply = Entries.length > 0 ? await forward({ ...request.body, Entries }) : { status: 200, body: {} };
    return { ...reply, body: { ...reply.body, Failed: [{ Id: entry.Id, Message: body, ...failure }] } };
  };

describe.skipIf(!awsAvailable)("the SQS queue", () => {
  const aws = useAws();
  const open = async (options = {}, name?: string) => new SqsQueue({ url: await aws.createQueue(name), ...options });
  const sentEntries = () => requestsFor(aws, "SendMessageBatch").flatMap(({ body }) => body.Entries);

  test("a lane has at most 16 batches out, leaves room for others, and keeps each group's name and order", async () => {
    const queue = await open();
    const crowd = Array.from({ length: 200 }, (_, n) => ({
      body: `${n}`,
      group: `g${n % 100}`,
      lane: laneAt("crowded"),
    }));
    while (crowd.length > 0) await queue.send(crowd.splice(0, 20));
    await queue.send([{ body: "other", group: "o", lane: laneAt("other") }]);
    const out = [];
    while (!bodiesOf(out).includes("other")) out.push(...(await take(queue)));
    expect(await queue.receive(10, AbortSignal.timeout(1500)).catch(() => [])).toEqual([]);
    expect(out.length - 1).toBeLessThanOrEqual(160);
    expect(new Set(sentEntries().map(({ MessageGroupId }) => MessageGroupId)).size).toBe(16 + 1);

    await Promise.all(out.map((message) => message.acknowledge()));
    const all = [...out, ...(await drain(queue))];
    for (let n = 0; n < 100; n++)
      expect(bodiesOf(all.filter(({ group }) => group === `g${n}`))).toEqual([`${n}`, `${n + 100}`]);
  });

  test("shares requests between sends, acknowledgements and releases made together", async () => {
    const queue = await open();
    await Promise.all(messages(..."abcdefghij").map((message) => queue.send([message])));
    const leased = await take(queue);
    await Promise.all(leased.slice(0, 5).map((message) => message.acknowledge()));
    await Promise.all(leased.slice(5).map((message) => message.release(0)));
    expect(aws.requests.map(({ action, body }) => [action, body.Entries?.length])).toEqual([
      ["SendMessageBatch", 10],
      ["ReceiveMessage", undefined],
      ["DeleteMessageBatch", 5],
      ["ChangeMessageVisibilityBatch", 5],
    ]);
  });

  test("sends a batch about one subject in few requests, unless it holds a repeat", async () => {
    const ingest = createIngest({
      keyring: createKeyring(generateKey()),
      now: Date.now,
      queues: { events: await open() },
    });
    const events = Array.from({ length: 20 }, () => event("shop", "x"));
    await ingest(events);
    expect(requestsFor(aws, "SendMessageBatch")).toHaveLength(2);
    await ingest([events[0], events[1], events[0]]);
    expect(requestsFor(aws, "SendMessageBatch")).toHaveLength(5);
  });

  test("carries an event in binary mode, whose attributes travel beside the body", async () => {
    const url = await aws.createQueue(randomUUID());
    const attributes = { specversion: "1.0", id: "1", source: "shop", type: "create" };
    const MessageAttributes = Object.fromEntries(
      Object.entries(attributes).map(([name, StringValue]) => [`ce-${name}`, { DataType: "String", StringValue }]),
    );
    await aws.call("sqs", "SendMessage", { QueueUrl: url, MessageBody: '{"value":"one"}', MessageAttributes });
    const [message] = await drain(new SqsQueue({ url }));
    const decoded = decodeEvent(message, {
      keyring: createKeyring(generateKey()),
      limits: DEFAULT_LIMITS,
      now: Date.now(),
    });
    expect(decoded.event).toMatchObject({ ...attributes, data: { value: "one" } });
  });

  test("keeps a group's order when part of a batch fails", async () => {
    const queue = await open();
    aws.intercept(firstOnly("SendMessageBatch", failing("a1", { SenderFault: false, Code: "InternalError" })));
    await queue.send(messages("a1", "b1", "a2", "b2", "a3"));
    const bodies = bodiesOf(await drain(queue));
    expect(bodies.toSorted((x, y) => x[0].localeCompare(y[0]))).toEqual(["a1", "a2", "a3", "b1", "b2"]);
  });

  test("sends nothing after a refused message of a group, and fails no other caller", async () => {
    const queue = await open();
    aws.intercept(failing("a1", { SenderFault: true, Code: "InvalidMessageContents" }));
    const [refused, other] = await Promise.allSettled([queue.send(messages("a1", "a2")), queue.send(messages("b1"))]);
    expect(refused).toMatchObject({
      reason: { message: "SendMessageBatch refused a message: InvalidMessageContents" },
    });
    expect(other.status).toBe("fulfilled");
    expect(bodiesOf(await drain(queue))).toEqual(["b1"]);
  });

  test("keeps each batch within 1 MiB, and sends nothing when one message is over it", async () => {
    const queue = await open();
    const large = [..."abc"].map((letter) => letter + "é".repeat(200_000));
    await queue.send(messages(...large));
    const sizes = requestsFor(aws, "SendMessageBatch").map(({ body }) => body.Entries.length);
    expect(sizes.sort()).toEqual([1, 2]);
    const growsByEscaping = JSON.stringify("\uffff".repeat(200_000));
    await expect(queue.send(messages("d", growsByEscaping))).rejects.toMatchObject({ code: "TooLarge" });
    expect(await queue.depth()).toBe(3);
  });

  test("escapes the characters that SQS forbids", async () => {
    await (await open()).send(messages('"\ufffe \uffff \ud800 🙂"'));
    expect(sentEntries()[0].MessageBody).toBe('"\\ufffe \\uffff \\ud800 🙂"');
  });

  test("gives a repeat of a body a new deduplication id, and a retry of a request the same one", async () => {
    const queue = await open();
    aws.intercept(firstOnly("SendMessageBatch", (_request, forward) => forward().then(() => "drop")));
    for (const body of ["A", "B", "A"]) await queue.send([{ body, group: "g" }]);
    const [lost, ...ids] = sentEntries().map((entry) => entry.MessageDeduplicationId);
    expect([lost, new Set(ids).size]).toEqual([ids[0], 3]);
    expect(bodiesOf(await drain(queue))).toEqual(["A", "B", "A"]);
  });

  test("outlasts throttling, and gives up on a request that hangs", async () => {
    const queue = await open({ timeoutMs: 3000 });
    aws.intercept(firstOnly("SendMessageBatch", () => awsError("ThrottlingException")));
    await queue.send(messages("a"));
    aws.intercept(firstOnly("SendMessageBatch", () => new Promise<never>(() => {})));
    await expect(queue.send(messages("b"))).rejects.toThrow("AWS did not answer within 3 s");
    expect(bodiesOf(await drain(queue))).toEqual(["a"]);
  });

  test("keeps a message hidden for as long as it is held, and no longer extends it afterwards", async () => {
    const queue = await open({ leaseSeconds: 3 });
    await queue.send(messages("a"));
    const [held] = await take(queue);
    expect(await queue.receive(1, AbortSignal.timeout(4500))).toEqual([]);
    await held.acknowledge();
    const extensions = requestsFor(aws, "ChangeMessageVisibilityBatch").length;
    expect(await queue.receive(1, AbortSignal.timeout(1500))).toEqual([]);
    expect(requestsFor(aws, "ChangeMessageVisibilityBatch")).toHaveLength(extensions);
  });

  test("waits longer each time that a message is released", async () => {
    const queue = await open();
    await queue.send(messages("a"));
    for (let round = 0; round < 3; round++) await (await take(queue))[0].release(0);
    const delays = requestsFor(aws, "ChangeMessageVisibilityBatch").map(
      ({ body }) => body.Entries[0].VisibilityTimeout,
    );
    expect(delays).toEqual([0, 1, 3]);
  });

  test("uses a standard queue without groups", async () => {
    const queue = await open({}, randomUUID());
    await queue.send(messages("a1", "a2", "a3"));
    expect(sentEntries().map((entry) => Object.keys(entry).sort())).toEqual(Array(3).fill(["Id", "MessageBody"]));
    const all = await drain(queue);
    expect(bodiesOf(all).sort()).toEqual(["a1", "a2", "a3"]);
    expect(new Set(all.map(({ group }) => group)).size).toBe(3);
  });

  test("stamps a message as it would be stamped in Lambda", async () => {
    const queue = await open();
    await queue.send(messages("a"));
    const [leased] = await take(queue);
    await leased.acknowledge();
    const [{ MessageId, Body, Attributes }] = requestsFor(aws, "ReceiveMessage")[0].reply.body.Messages;
    expect(leased).toMatchObject(incomingOf({ messageId: MessageId, body: Body, attributes: Attributes }));
  });
});

const samples = reference("upstream/payloads/lambda");
test.skipIf(!samples).each([
  ["sqs-fifo", { group: "1", body: "Test message.", received: "1573251510774-18849496460467696128" }],
  ["sqs-standard", { group: "MessageID_1", body: "Message Body", received: "1520621625029-00000000000000000000" }],
])("reads Lambda's published record %s", (name, expected) => {
  expect(incomingOf(JSON.parse(readFileSync(`${samples}/${name}.json`, "utf8")).Records[0])).toMatchObject(expected);
});

test.each([
  ["https://sqs.eu-west-1.amazonaws.com", { region: "eu-west-1" }],
  ["https://sqs.cn-north-1.amazonaws.com.cn", { region: "cn-north-1" }],
  [
    "https://vpce-1.sqs.eu-west-1.vpce.amazonaws.com",
    { region: "eu-west-1", endpoint: "https://vpce-1.sqs.eu-west-1.vpce.amazonaws.com" },
  ],
  ["http://127.0.0.1:4566", { endpoint: "http://127.0.0.1:4566" }],
])("finds the region or endpoint of a queue at %s", (origin, expected) => {
  const url = `${origin}/123456789012/events.fifo`;
  expect([isQueueUrl(url), isQueueUrl(`${origin}/prod`), locationOf(url)]).toEqual([true, false, expected]);
});
