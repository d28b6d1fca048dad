import { EventError } from "../../model/event-check.ts";
import { type Ingest, OperationError, type ReceiveHook } from "../../model/operations.ts";
import type { Context } from "../context.ts";
import { hooksOf, secretsOf } from "./find.ts";
import { RefusalLog } from "./refusals.ts";

/** Queues the events of a genuine request to a Webhook, and keeps a record of the other requests. */
export function createHookReceiver(ctx: Context, ingest: Ingest): ReceiveHook {
  const refusals = new RefusalLog(ctx);
  return async (name, request) => {
    const { revision } = await ctx.catalogs.current();
    const hook = hooksOf(revision).get(name);
    if (!hook) throw new OperationError("NotFound", "there is no such Webhook; the path is /hooks/NAMESPACE/NAME");
    const secrets = await secretsOf(ctx, revision, hook);
    if (!Array.isArray(secrets)) {
      await refusals.add(name, secrets);
      // The caller has proved nothing, and so is not told the Secret's name.
      throw new OperationError("Unavailable", 'this Webhook cannot check a proof now, and "fairlead status" says why');
    }
    try {
      const events = await hook.receive(request, secrets, ctx.now());
      return events.length > 0 ? await ingest(events) : [];
    } catch (error) {
      if (error instanceof EventError) await refusals.add(name, error);
      throw error;
    }
  };
}
