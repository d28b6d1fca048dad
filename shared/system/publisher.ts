import type { CloudEventV1 } from "cloudevents";
import { type Endpoint, request } from "../adapters/http/client.ts";
import { groupOf } from "../engine/ingest/message.ts";
import { createStamper } from "../helpers/stamp.ts";
import { type CloudEvent, resourceChangeOf, subjectOf } from "../model/event.ts";
import { checkEvent, EventError } from "../model/event-check.ts";
import { at, type JsonObject, parseJson, stringifyJson } from "../model/json.ts";
import { DEFAULT_LIMITS } from "../model/limits.ts";
import { isSecret } from "../model/objects.ts";
import type { Receipt } from "../model/operations.ts";
import type { Queue } from "../model/queue.ts";
import { isQueueUrl } from "../model/sqs-url.ts";

/** An event to publish. An event without an `id` gets a new id, and the present time. */
export type OutgoingEvent<Data = unknown> = Partial<CloudEventV1<Data>> & {
  source: string;
  type: string;
  /** What an EventSource's `subject` is compared with. */
  channel?: string;
  /** Where it happened, as `namespace/name`. */
  cluster?: string;
};

export type PublisherOptions =
  | {
      /** Where fairlead listens, without `/events`. */
      url: string;
      token?: string | undefined;
    }
  | {
      /** An SQS queue that fairlead reads, FIFO or standard. Credentials are found as the AWS SDK finds them. */
      queueUrl: string;
    };

export interface Publisher {
  /** Resolves once fairlead has the events for good. Nothing is sent if one of them is malformed. */
  publish(events: OutgoingEvent | readonly OutgoingEvent[], options?: { signal?: AbortSignal }): Promise<Receipt[]>;
}

type Send = (events: CloudEvent[], signal: AbortSignal | undefined) => Promise<Receipt[]>;

export function createPublisher(target: PublisherOptions): Publisher {
  const send = "queueUrl" in target ? toQueue(target.queueUrl) : overHttp(target);
  return { publish: async (given, { signal } = {}) => send(await Promise.all([given].flat().map(complete)), signal) };
}

function overHttp(endpoint: Endpoint): Send {
  return async (events, signal) => {
    const receipts: Receipt[] = [];
    for (const batch of batchesOf(events.map((event) => stringifyJson(event)))) {
      const headers = { "content-type": "application/cloudevents-batch+json" };
      const init = { method: "POST", headers, body: `[${batch.join(",")}]`, signal };
      receipts.push(...((await request(endpoint, "/events", init)) as unknown as { accepted: Receipt[] }).accepted);
    }
    return receipts;
  };
}

/** The receipts have the sender's time, since SQS tells its own only to the receiver. */
function toQueue(url: string): Send {
  if (!isQueueUrl(url)) throw new TypeError("queueUrl must be the URL of an SQS queue, which ends in /ACCOUNT/NAME");
  const stamp = createStamper(Date.now);
  let queue: Promise<Queue> | undefined;
  return async (events, signal) => {
    for (const event of events) refuseSecret(event);
    queue ??= import("../adapters/aws/sqs-queue.ts").then(({ SqsQueue }) => new SqsQueue({ url }));
    const receipts = events.map(({ id, source }) => ({ id, source, received: stamp() }));
    const messages = events.map((event) => ({ body: stringifyJson(event), group: groupOf(event) }));
    const opened = await queue;
    await unlessAborted(() => opened.send(messages), signal);
    return receipts;
  };
}

/** Only `ingest` has the key to encrypt it with. Even annotations can hold a Secret's data. */
function refuseSecret(event: CloudEvent): void {
  const ref = resourceChangeOf(event)?.ref;
  const content = [at(event.data, "data"), at(event.data, "stringData"), at(event.data, "metadata", "annotations")];
  if (!ref || !isSecret(ref) || !content.some(Boolean)) return;
  const advice = "send it over HTTP, or leave out data, stringData and annotations";
  throw new EventError("Forbidden", `the Secret ${subjectOf(ref)} would be on the queue in the clear: ${advice}`);
}

/** A request may carry other callers' events too, so the signal ends only the wait for it. */
function unlessAborted(work: () => Promise<void>, signal: AbortSignal | undefined): Promise<void> {
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    void work()
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener("abort", abort));
  });
}

/** An event that has an id is sent unchanged: with a new time, a repeat would not be recognised as a repeat. */
async function complete(event: OutgoingEvent): Promise<CloudEvent> {
  const { source, type, id } = event;
  const fresh = id === undefined ? new (await import("cloudevents")).CloudEvent({ source, type }, false) : undefined;
  const defaults = { specversion: "1.0", id: fresh?.id, time: fresh?.time };
  const whole = parseJson(stringifyJson({ ...defaults, ...(parseJson(stringifyJson(event)) as JsonObject) }));
  // The limits are the receiver's settings, so it is the one to apply them.
  return checkEvent(whole, { ...DEFAULT_LIMITS, eventBytes: Infinity, nesting: 1000 }, Date.now());
}

function* batchesOf(bodies: string[]): Iterable<string[]> {
  let batch: string[] = [];
  let bytes = 2;
  for (const body of bodies) {
    const size = Buffer.byteLength(body) + 1;
    // Lambda's own limit counts the body after escaping it, which can double it.
    if (
      batch.length === DEFAULT_LIMITS.batchEvents ||
      (batch.length > 0 && bytes + size > DEFAULT_LIMITS.batchBytes / 3)
    ) {
      yield batch;
      [batch, bytes] = [[], 2];
    }
    batch.push(body);
    bytes += size;
  }
  if (batch.length > 0) yield batch;
}
