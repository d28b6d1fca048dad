import { ConnectionPool } from "../../engine/clusters/connections.ts";
import type { Context } from "../../engine/context.ts";
import { plainClock } from "../../model/clock.ts";
import { openAwsState } from "../aws.ts";
import { createEngine } from "../parts.ts";
import { type Runtime, variable } from "./runtime.ts";

export function queueUrls(): { eventsQueue: string; deliveriesQueue: string; inboxQueue: string } {
  return {
    eventsQueue: variable("FAIRLEAD_EVENTS_QUEUE"),
    deliveriesQueue: variable("FAIRLEAD_DELIVERIES_QUEUE"),
    inboxQueue: variable("FAIRLEAD_INBOX_QUEUE"),
  };
}

/** The context's caches and connections outlast invocations. Each invocation works on a copy with its own `signal`. */
export async function openEngine({ storeKey, ...runtime }: Runtime): Promise<Context> {
  // AWS keeps a function's clock, and its deadline goes by that.
  const clock = plainClock(Date.now);
  const options = {
    ...queueUrls(),
    table: variable("FAIRLEAD_TABLE"),
    storeKey: await storeKey.read(),
  };
  const { store, queues, keyring } = await openAwsState(options, clock);
  return createEngine(
    { ...runtime, store, queues, keyring, clock, signal: new AbortController().signal },
    Object.values(queueUrls()),
  );
}

/** For a function that has no right to any cluster. What is not in the stored catalog does not exist for it. */
export function withoutClusters({ connect: _connect, ...offline }: Context): Context {
  return { ...offline, connections: new ConnectionPool(offline) };
}
