import type { Context } from "hono";
import { EventError } from "../../model/event-check.ts";
import { stringifyJson } from "../../model/json.ts";
import { OperationError, type Receipt } from "../../model/operations.ts";
import { messageOf } from "../../model/problem.ts";
import { QueueFullError } from "../../model/queue.ts";
import type { Log, Metrics } from "../../model/telemetry.ts";
import { AccessError } from "./access.ts";

const STATUS = {
  Malformed: 400,
  Invalid: 400,
  Unauthorized: 401,
  Forbidden: 403,
  NotFound: 404,
  TooLarge: 413,
  Unsupported: 415,
  Unavailable: 503,
} as const;

const HEADERS: Partial<Record<keyof typeof STATUS, Record<string, string>>> = {
  Unauthorized: { "www-authenticate": "Bearer" },
  Unavailable: { "retry-after": "1" },
};

export function json(body: unknown, status = 200, headers: Record<string, string> = {}): Response {
  return new Response(`${stringifyJson(body)}\n`, {
    status,
    headers: { "content-type": "application/json", ...headers },
  });
}

export function notFound({ req }: Context): Response {
  return json({ error: { code: "NotFound", message: `there is no ${req.method} ${req.path}` } }, 404);
}

export function busyResponse(message: string): Response {
  return json({ error: { code: "Busy", message } }, 429, { "retry-after": "1" });
}

export function isRefusal(error: unknown): error is EventError | AccessError | OperationError {
  return error instanceof EventError || error instanceof AccessError || error instanceof OperationError;
}

/** What is not the caller's fault is logged, and answered as something to try again. */
export function errorResponse(error: unknown, log: Log): Response {
  if (isRefusal(error)) {
    const { code, message } = error;
    return json({ error: { code, message } }, STATUS[code], HEADERS[code]);
  }
  if (error instanceof QueueFullError)
    return busyResponse(`nothing was taken, since ${error.message}; send it again later`);
  log.error({ cause: messageOf(error) }, "request failed");
  const message = "fairlead could not finish this request, and its log says why; it is safe to send it again";
  return json({ error: { code: "Unavailable", message } }, 503, HEADERS.Unavailable);
}

/** What every entrance answers once events are on the queue. */
export function acceptedResponse(receipts: Receipt[], metrics: Metrics): Response {
  for (const _ of receipts) metrics.count("events_accepted", {});
  return json({ accepted: receipts }, 202);
}

/** And what it answers when they are not. */
export function refusedResponse(error: unknown, log: Log, metrics: Metrics): Response {
  const code = isRefusal(error) ? error.code : error instanceof QueueFullError ? "Busy" : "Unavailable";
  metrics.count("events_refused", { code });
  return errorResponse(error, log);
}
