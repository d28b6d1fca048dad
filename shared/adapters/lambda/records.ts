// What a function tells SQS about its records itself, where Lambda would tell it too late.
import { SQSClient } from "@aws-sdk/client-sqs";
import { locationOf } from "../../model/sqs-url.ts";
import { caller, clientConfig } from "../aws/client.ts";
import { type SqsBatches, sqsBatches } from "../aws/sqs-batches.ts";
import type { QueuedRecord } from "./types.ts";

const CALL_TIMEOUT_MS = 1500;
const MAX_BACKOFF_SECONDS = 300;

export function receivesOf({ attributes }: QueuedRecord): number {
  return Number(attributes.ApproximateReceiveCount ?? 1);
}

/**
 * Has failed records come again soon. Left alone they would hold up their groups for the queue's visibility timeout,
 * which is several times the function's. The pause doubles, so that an outage does not use up their receives.
 * A record whose turn never came needs none.
 */
export function retryRecords(
  records: QueuedRecord[],
  queueUrls: string[],
  isUntried: (record: QueuedRecord) => boolean,
): Promise<void> {
  return tellQueue(records, queueUrls, ({ hide }, record) => {
    const VisibilityTimeout = isUntried(record) ? 1 : Math.min(MAX_BACKOFF_SECONDS, 2 ** (receivesOf(record) - 1));
    return hide.add({ ReceiptHandle: record.receiptHandle, VisibilityTimeout });
  });
}

/** Frees the groups of records that are done, which Lambda does only once their whole batch is. */
export function deleteRecords(records: QueuedRecord[], queueUrls: string[]): Promise<void> {
  return tellQueue(records, queueUrls, (batches, { receiptHandle }) =>
    batches.delete.add({ ReceiptHandle: receiptHandle }),
  );
}

async function tellQueue(
  records: QueuedRecord[],
  queueUrls: string[],
  tell: (batches: SqsBatches, record: QueuedRecord) => Promise<void>,
): Promise<void> {
  // The records of one batch share a queue.
  const name = records[0]?.eventSourceARN.split(":").at(-1);
  const url = queueUrls.find((candidate) => candidate.endsWith(`/${name}`));
  if (!url) throw new Error(`the queue ${name} is not one of this function's`);
  const client = new SQSClient({ ...clientConfig(), ...locationOf(url), useQueueUrlAsEndpoint: false });
  const batches = sqsBatches(client, url, caller(`the queue ${name}`, CALL_TIMEOUT_MS));
  await Promise.all(records.map((record) => tell(batches, record))).finally(() => client.destroy());
}
