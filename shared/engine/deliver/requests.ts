import { asFault } from "../../helpers/fault.ts";
import { hashOf } from "../../model/hash.ts";
import { isOrComesWith } from "../../model/rule.ts";
import type { Context } from "../context.ts";
import type { DeliveryRef } from "../store/records.ts";
import { KEYS, TAGS } from "../store/tables.ts";

/** Of the messages on the deliveries queue. */
const REQUEST_FORMAT = 1;
const SEND_AT_ONCE = 500;

/** Says which delivery to look at. What to do there comes from the store alone. */
export interface ReconcileRequest extends DeliveryRef {
  /** Use at least this catalog. */
  catalog?: number;
  /** `render` although the instance is unchanged; `verify` the objects too; `retry` even what has failed for good. */
  force?: "render" | "verify" | "retry";
  /** A drift watch saw this object change. */
  changed?: { uid: string; resourceVersion: string };
}

/**
 * A `commit` stays due until `settle` has seen it take effect, so a crash may lose its requests. What a `timer` asks for has
 * been attempted before, and yields to new work.
 */
type Occasion = "commit" | "timer" | "change";

export async function requestReconciles(
  ctx: Context,
  requests: Iterable<ReconcileRequest> | AsyncIterable<ReconcileRequest>,
  occasion: Occasion = "change",
): Promise<number> {
  let count = 0;
  let pending: ReconcileRequest[] = [];
  const flush = async (): Promise<void> => {
    const messages = pending.map((request) => ({
      body: JSON.stringify({ format: REQUEST_FORMAT, ...request }),
      // One group for each delivery: the queue's lease on a message is the delivery's lease.
      group: hashOf([request.instance, request.cluster]),
      lane: { rule: request.rule, peer: request.cluster, isRetry: occasion === "timer" },
      droppable: true,
      expendable: occasion === "commit",
    }));
    pending = [];
    if (messages.length > 0) await ctx.queues.deliveries.send(messages).catch(asFault);
  };
  for await (const request of requests) {
    ctx.signal.throwIfAborted();
    count++;
    if (pending.push(request) === SEND_AT_ONCE) await flush();
  }
  await flush();
  return count;
}

export function requestFor(
  { rule, instance, cluster }: DeliveryRef,
  force: NonNullable<ReconcileRequest["force"]>,
): ReconcileRequest {
  return { rule, instance, cluster, force };
}

/** Undefined for what is no request. Nothing is lost by dropping such a message, since `sweep` finds all unfinished work. */
export function parseRequest(body: string): ReconcileRequest | undefined {
  try {
    const { format, ...request } = JSON.parse(body) as ReconcileRequest & { format: unknown };
    const named = [request.rule, request.instance, request.cluster].every((part) => typeof part === "string");
    return format === REQUEST_FORMAT && named ? request : undefined;
  } catch {
    return undefined;
  }
}

/** Lets the deliveries, and the search for our marks, go on that waited for a cluster to return or for a pause to end. */
export async function wakeParked(ctx: Context, cluster: string, rule?: string): Promise<void> {
  async function* requests(): AsyncIterable<ReconcileRequest> {
    for await (const { value } of ctx.tables.deliveries.find(TAGS.parked(cluster))) {
      if (rule === undefined || isOrComesWith(value.rule, rule)) yield requestFor(value, "verify");
    }
  }
  await requestReconciles(ctx, requests());
  const search = await ctx.tables.searches.get(KEYS.search(cluster));
  if (search?.dueAt !== undefined && search.dueAt > ctx.now())
    await ctx.tables.searches.reschedule(search, { dueAt: Math.max(ctx.now(), search.value.since) });
}
