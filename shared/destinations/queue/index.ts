import type { Destination, Outcome } from "../../model/destination.ts";
import { QUEUE_MESSAGE, type QueueMessage } from "./effect.ts";

type Result = Pick<Outcome, "status" | "reason">;

/** The errors of SQS that no later try of the same message can mend. */
const REFUSALS = new Set(["InvalidMessageContents", "InvalidParameterValue"]);

/** One queue has many hosts, so a queue is known by the account and the name in its URL. */
function nameOf(url: string): string {
  return new URL(url).pathname.split("/").slice(-2).join("/");
}

/** Sends to SQS queues. fairlead would take a message on one of `ownQueues` for an event or an order, so those are refused. */
export function queueDestination(ownQueues: string[]): Destination<QueueMessage> {
  const send = async (message: QueueMessage, signal: AbortSignal): Promise<Result> => {
    if (ownQueues.some((own) => nameOf(own) === nameOf(message.url)))
      return { status: "waiting", reason: { code: "OwnQueue", message: "the queue is one of fairlead's own" } };
    const { sendToQueue } = await import("../../adapters/aws/sqs-send.ts");
    try {
      await sendToQueue(message, signal);
      return { status: "done" };
    } catch (error) {
      signal.throwIfAborted();
      // The error's own message is from the answer's body.
      const { name, cause } = error as Error;
      const what = (cause as NodeJS.ErrnoException | undefined)?.code ?? name.replace(/[^\w.]/g, "").slice(0, 60);
      const reason = { code: "QueueRefused", message: `the queue did not take the message (${what})` };
      return { status: REFUSALS.has(name) ? "failed" : "waiting", reason };
    }
  };
  return {
    type: QUEUE_MESSAGE.type,
    async converge({ effect, dryRun, inventory }, signal) {
      const result = effect && !dryRun ? await send(effect.spec, signal) : undefined;
      return { status: "done", ...result, inventory, changes: [] };
    },
    describe: () => ["It sends a message to a queue."],
  };
}
