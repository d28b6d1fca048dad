import { Hono } from "hono";
import type { Limits } from "../../model/limits.ts";
import type { ReceiveHook } from "../../model/operations.ts";
import type { Log, Metrics } from "../../model/telemetry.ts";
import { acceptedResponse, refusedResponse } from "./respond.ts";
import { Uploads } from "./uploads.ts";

/** A signature can be checked only once the body is read. So strangers' uploads have a budget apart from publishers'. */
const BATCHES_IN_MEMORY = 4;

export interface HookOptions {
  receive: ReceiveHook;
  limits: Limits;
  log: Log;
  metrics: Metrics;
}

/** `POST /hooks/<namespace>/<name>`. It takes no token: each Webhook asks for a proof of its own. */
export function hookRoutes({ receive, limits, log, metrics }: HookOptions): Hono {
  const uploads = new Uploads(BATCHES_IN_MEMORY * limits.batchBytes);
  return new Hono()
    .post("/hooks/:name{.+}", async ({ req }) => {
      const body = (limit: number, flag: string): Promise<Buffer> => uploads.read(req, limit, flag);
      const receipts = await receive(req.param("name").replace(/\/$/, ""), { headers: req.header(), body });
      return acceptedResponse(receipts, metrics);
    })
    .onError((error) => refusedResponse(error, log, metrics));
}
