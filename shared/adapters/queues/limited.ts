import { type Outgoing, type Queue, QueueFullError } from "../../model/queue.ts";

/** How many messages are not acknowledged: in the lane that a message would join, for that lane's rule, and in all. */
export interface Backlog {
  inLane: number;
  ofRule: number;
  inAll: number;
}

/**
 * The queue, refusing what would make it overflow. It has room for twice `maxQueued` messages, and a sender may hold only
 * as many as are still free. So one flood stops at `maxQueued`, and any number of floods leave room for the rest.
 */
export function limited(queue: Queue & { backlog(message: Outgoing): Backlog }, maxQueued: number): Queue {
  return {
    async send(messages) {
      for (const message of messages) {
        const { inLane, ofRule, inAll } = queue.backlog(message);
        // The rule counts for half, so that a flood under many publishers' names stops too, and a quiet publisher does not.
        if (ofRule === 0 || (inLane + ofRule) / 2 < 2 * maxQueued - inAll) continue;
        throw new QueueFullError(`${ofRule} events for the same rules are waiting to be handled (--max-queued-events)`);
      }
      await queue.send(messages);
    },
    receive: (max, signal) => queue.receive(max, signal),
    depth: () => queue.depth(),
  };
}
