// Single messages to queues that are not fairlead's own.
import { SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import { cachedIn } from "../../helpers/cache.ts";
import { isFifo, locationOf } from "../../model/sqs-url.ts";
import { caller, clientConfig } from "./client.ts";
import { inSqsCharacters } from "./sqs-queue.ts";

const MOST_CLIENTS = 100;
const clients = new Map<string, SQSClient>();

export async function sendToQueue(
  { url, body, group, id }: { url: string; body: string; group: string; id: string },
  signal: AbortSignal,
): Promise<void> {
  // The caller has its own pauses between tries.
  const config = (): SQSClient =>
    new SQSClient({ ...clientConfig(), ...locationOf(url), useQueueUrlAsEndpoint: false, maxAttempts: 1 });
  const client = cachedIn(clients, MOST_CLIENTS, url, config);
  const command = new SendMessageCommand({
    QueueUrl: url,
    MessageBody: inSqsCharacters(body),
    ...(isFifo(url) && { MessageGroupId: group, MessageDeduplicationId: id }),
  });
  await caller("the queue")((options) => client.send(command, options), signal);
}
