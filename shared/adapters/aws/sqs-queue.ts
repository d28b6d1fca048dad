import { randomUUID } from "node:crypto";
import { GetQueueAttributesCommand, type Message, ReceiveMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import { EventError } from "../../model/event-check.ts";
import { withUnicodeEscapes } from "../../model/json.ts";
import type { Leased, Outgoing, Queue } from "../../model/queue.ts";
import { isFifo, locationOf } from "../../model/sqs-url.ts";
import { CALL_TIMEOUT_MS, type Caller, caller, clientConfig } from "./client.ts";
import { MAX_BATCH, MAX_MESSAGE_BYTES, type NewMessage, type SqsBatches, sqsBatches } from "./sqs-batches.ts";
import { fifoIdsOf } from "./sqs-lanes.ts";
import { incomingOf } from "./sqs-record.ts";

export interface SqsQueueOptions {
  /** The URL of a FIFO or a standard queue. A standard queue keeps no order and blocks no group. */
  url: string;
  client?: SQSClient | undefined;
  /** How soon a message comes again after its holder has died. A living holder keeps extending it. */
  leaseSeconds?: number | undefined;
  timeoutMs?: number | undefined;
}

const POLL_SECONDS = 20;
const MAX_BACKOFF_SECONDS = 120;
const COUNTS = [
  "ApproximateNumberOfMessages",
  "ApproximateNumberOfMessagesNotVisible",
  "ApproximateNumberOfMessagesDelayed",
] as const;
/** What SQS refuses and `JSON.stringify` leaves raw. In JSON they can only be inside a string, where an escape serves. */
const FORBIDDEN = /[\ufffe\uffff\p{Cs}]/gu;

export function inSqsCharacters(json: string): string {
  return withUnicodeEscapes(json, FORBIDDEN);
}

/** Bodies are JSON, or hold only characters that SQS allows. */
export class SqsQueue implements Queue {
  readonly #url: string;
  readonly #client: SQSClient;
  readonly #leaseSeconds: number;
  readonly #call: Caller;
  readonly #poll: Caller;
  readonly #batches: SqsBatches;

  constructor({ url, client, leaseSeconds = 30, timeoutMs = CALL_TIMEOUT_MS }: SqsQueueOptions) {
    this.#url = url;
    this.#client = client ?? new SQSClient({ ...clientConfig(), ...locationOf(url), useQueueUrlAsEndpoint: false });
    this.#leaseSeconds = leaseSeconds;
    const subject = `the queue ${url.slice(url.lastIndexOf("/") + 1)}`;
    this.#call = caller(subject, timeoutMs);
    this.#poll = caller(subject, POLL_SECONDS * 1000 + timeoutMs);
    this.#batches = sqsBatches(this.#client, url, this.#call);
  }

  /**
   * SQS may take a later entry of a batch and fail an earlier one, so a message waits until the one before it in its
   * group is queued. A message that is too large is an EventError, and then nothing is sent.
   */
  async send(messages: Outgoing[]): Promise<void> {
    const last = new Map<string, Promise<void>>();
    const sending = messages
      .map((message) => this.#entryOf(message))
      .map((entry, index) => {
        const send = (): Promise<void> => this.#batches.send.add(entry);
        const { group, anyOrder } = messages[index] as Outgoing;
        if (entry.MessageGroupId === undefined || anyOrder) return send();
        const sent = last.get(group)?.then(send) ?? send();
        last.set(group, sent);
        return sent;
      });
    for (const result of await Promise.allSettled(sending)) if (result.status === "rejected") throw result.reason;
  }

  async receive(max: number, signal: AbortSignal): Promise<Leased[]> {
    while (!signal.aborted) {
      const command = new ReceiveMessageCommand({
        QueueUrl: this.#url,
        MaxNumberOfMessages: Math.min(max, MAX_BATCH),
        WaitTimeSeconds: POLL_SECONDS,
        VisibilityTimeout: this.#leaseSeconds,
        MessageSystemAttributeNames: ["All"],
        MessageAttributeNames: ["All"],
        // With it, the SDK's retry after a lost reply gets the same messages instead of leaving them hidden.
        ...(isFifo(this.#url) && { ReceiveRequestAttemptId: randomUUID() }),
      });
      try {
        const { Messages = [] } = await this.#poll((options) => this.#client.send(command, options), signal);
        if (Messages.length > 0) return Messages.map((message) => this.#lease(message));
      } catch (error) {
        if (!signal.aborted) throw error;
      }
    }
    return [];
  }

  async depth(): Promise<number> {
    const command = new GetQueueAttributesCommand({ QueueUrl: this.#url, AttributeNames: [...COUNTS] });
    const { Attributes } = await this.#call((options) => this.#client.send(command, options));
    return COUNTS.reduce((sum, name) => sum + Number(Attributes?.[name] ?? 0), 0);
  }

  #entryOf(outgoing: Outgoing): NewMessage {
    const MessageBody = withUnicodeEscapes(outgoing.body, FORBIDDEN);
    const bytes = Buffer.byteLength(MessageBody);
    if (bytes > MAX_MESSAGE_BYTES) {
      const message = `as a message the event has ${bytes} bytes, over SQS's limit of ${MAX_MESSAGE_BYTES}`;
      throw new EventError("TooLarge", message);
    }
    // One id for all attempts at one message. An id made from the content would lose the last step of A, B, A.
    return { MessageBody, ...(isFifo(this.#url) && fifoIdsOf(outgoing, randomUUID())) };
  }

  #lease({ MessageId = "", Body = "", ReceiptHandle = "", Attributes = {}, MessageAttributes = {} }: Message): Leased {
    const hide = (VisibilityTimeout: number): Promise<void> =>
      this.#batches.hide.add({ ReceiptHandle, VisibilityTimeout });
    // If extending fails the message is at worst handled twice, which every step allows for.
    const extend = (): void => void hide(this.#leaseSeconds).catch(() => {});
    const heartbeat = setInterval(extend, (this.#leaseSeconds * 1000) / 3).unref();
    const messageAttributes = Object.fromEntries(
      Object.entries(MessageAttributes).map(([name, { StringValue }]) => [name, { stringValue: StringValue }]),
    );
    return {
      ...incomingOf({ messageId: MessageId, body: Body, attributes: Attributes, messageAttributes }),
      acknowledge: () => {
        clearInterval(heartbeat);
        return this.#batches.delete.add({ ReceiptHandle });
      },
      release: (delayMs) => {
        clearInterval(heartbeat);
        // Each receive counts towards the queue's own dead-letter queue, so a short outage must not use them all up.
        const backOff = Math.min(MAX_BACKOFF_SECONDS, 2 ** (Number(Attributes.ApproximateReceiveCount ?? 1) - 1) - 1);
        return hide(Math.ceil(delayMs / 1000) + backOff);
      },
    };
  }
}
