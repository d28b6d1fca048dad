import { setImmediate } from "node:timers/promises";
import type { Queue } from "../../model/queue.ts";

/**
 * The queue, handing out only so many messages in one turn of the event loop. Each step of an event waits for a whole turn,
 * so a backlog that began all its work at once would delay a quiet rule's event, however soon that was handed out.
 */
export function paced(queue: Queue, perTurn: number): Queue {
  let left = perTurn;
  let nextTurn: Promise<void> | undefined;
  const refill = (): void => {
    left = perTurn;
    nextTurn = undefined;
  };
  return {
    send: (messages) => queue.send(messages),
    async receive(max, signal) {
      if (left <= 0) await nextTurn;
      const messages = await queue.receive(Math.min(max, left), signal);
      left -= messages.length;
      nextTurn ??= setImmediate().then(refill);
      return messages;
    },
    depth: () => queue.depth(),
    refusal: () => queue.refusal?.(),
  };
}
