import { DynamoStore } from "../adapters/aws/dynamo-store.ts";
import { readSecret } from "../adapters/aws/secrets.ts";
import { SqsQueue } from "../adapters/aws/sqs-queue.ts";
import { createKeyring } from "../engine/store/keyring.ts";
import { type Clock, SteadyClock } from "../model/clock.ts";
import type { Queue } from "../model/queue.ts";
import { UNDIVIDED } from "../model/replicas.ts";
import type { State } from "./state.ts";

export type AwsStateOptions = {
  table: string;
  /** The URLs of two FIFO queues. */
  eventsQueue: string;
  deliveriesQueue: string;
  /** The URL of a further queue, which only publishers write to. */
  inboxQueue?: string | undefined;
} & ({ storeKey: string } | { /** The name or ARN of the secret that holds the key. */ storeKeySecret: string });

/** State that any number of processes can share. It asks AWS for nothing but the key. */
export async function openAwsState(options: AwsStateOptions, clock: Clock = new SteadyClock()): Promise<State> {
  const key = "storeKey" in options ? options.storeKey : (await readSecret(options.storeKeySecret)).trim();
  const events = new SqsQueue({ url: options.eventsQueue });
  const inbox = options.inboxQueue === undefined ? undefined : new SqsQueue({ url: options.inboxQueue });
  return {
    store: new DynamoStore({ table: options.table, now: clock.now }),
    queues: {
      events: inbox ? countingToo(events, inbox) : events,
      deliveries: new SqsQueue({ url: options.deliveriesQueue }),
    },
    inbox,
    queueUrls: [options.eventsQueue, options.deliveriesQueue, options.inboxQueue].filter((url) => url !== undefined),
    clock,
    keyring: createKeyring(key),
    // Every look at what is due is paid for, and so is work that two replicas find at the same time.
    sweepMs: 1000,
    // What one replica holds, no other can take.
    width: 128,
    // A heartbeat for dividing the work would be paid for too, and the functions beside a replica have none.
    join: async () => UNDIVIDED,
    close: async () => {},
  };
}

/** `status` counts the events that wait in either queue. */
function countingToo(events: Queue, inbox: Queue): Queue {
  return {
    send: (messages) => events.send(messages),
    receive: (max, signal) => events.receive(max, signal),
    depth: async () => (await Promise.all([events.depth(), inbox.depth()])).reduce((a, b) => a + b),
  };
}
