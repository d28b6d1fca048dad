import { Hono } from "hono";
import type { ZodType } from "zod";
import { OperationError, type Operations } from "../../model/operations.ts";
import type { Log } from "../../model/telemetry.ts";
import { BROKEN_OFF_HEADER } from "../../model/unanswered.ts";
import { type ReadViews, VIEW_ROUTES, type Views } from "../../model/views.ts";
import type { Access } from "./access.ts";
import {
  adoptSchema,
  agentSchema,
  eventSchema,
  importStepSchema,
  joinTokenSchema,
  lettersSchema,
  limitBody,
  parseBody,
  previewSchema,
} from "./bodies.ts";
import { errorResponse, isRefusal, json } from "./respond.ts";

/** Any but that of an export becomes part of a key. */
const CURSOR = /^[\x20-\x7f]{1,200}$/;

interface ApiOptions {
  operations: Operations;
  views: Views;
  access: Access;
  log: Log;
}

/** The operating commands, under `/api/v1`. Arguments travel in the query string, or where they are large as JSON. */
export function apiRoutes({ operations, views, access, log }: ApiOptions): Hono {
  const app = new Hono().basePath("/api/v1");
  app.use(({ req }, next) => {
    access.check("operate", (name) => req.header(name));
    return next();
  });
  const route = (
    method: string,
    path: string,
    allowed: string[],
    run: (query: Record<string, string>, id: string) => Promise<unknown>,
  ): void => {
    app.on(method, path, async ({ req }) => {
      const query = req.query();
      // A misspelt "rule" must not turn into "pause everything".
      const unknown = Object.keys(query).find((name) => !allowed.includes(name));
      if (unknown !== undefined) throw new OperationError("Invalid", `unknown parameter "${unknown}"`);
      if (path !== "/state" && !CURSOR.test(query.cursor ?? "0"))
        throw new OperationError("Invalid", "that cursor is not from this store");
      return json(await run(query, req.param("id") ?? ""), 200, { "cache-control": "no-store" });
    });
  };
  const post = <Body>(path: string, schema: ZodType<Body>, run: (body: Body) => Promise<unknown>): void => {
    app.post(path, limitBody, async ({ req }) => {
      if (Object.keys(req.query()).length > 0) throw new OperationError("Invalid", "send the arguments as a JSON body");
      return json(await run(parseBody(await req.text(), schema)));
    });
  };
  const scope = ["rule", "cluster"];
  route("GET", "/status", [], () => operations.status());
  route("GET", "/explain", [...scope, "event", "hash", "subject", "object", "cursor"], (query) =>
    operations.explain(query),
  );
  route("POST", "/replay", ["event", "hash", "since", "cursor"], (query) => operations.replayEvents(query));
  route("GET", "/dead-letters", [], () => operations.deadLetters());
  route("GET", "/dead-letters/page", ["cursor"], ({ cursor }) => operations.letterPage(cursor));
  post("/dead-letters/replay", lettersSchema, ({ ids, listedAt }) => operations.replayLetters(ids, listedAt));
  post("/dead-letters/drop", lettersSchema, ({ ids, listedAt }) => operations.dropLetters(ids, listedAt));
  route("GET", "/dead-letters/:id", [], (_, id) => operations.deadLetter(id));
  route("POST", "/dead-letters/:id/replay", [], (_, id) => operations.replay(id));
  route("DELETE", "/dead-letters/:id", [], (_, id) => operations.drop(id));
  route("POST", "/pause", scope, (query) => operations.pause(query));
  route("POST", "/resume", scope, (query) => operations.resume(query));
  route("POST", "/retry", scope, (query) => operations.retry(query));
  route("POST", "/approve", ["rule", "revision", "instance"], (query) => operations.approve(query));
  route("POST", "/reclaim", ["cluster"], (query) => operations.reclaim(query));
  post("/agents/join-token", joinTokenSchema, ({ cluster, ttlMs }) => operations.joinToken(cluster, ttlMs));
  post("/agents/revoke", agentSchema, ({ cluster }) => operations.revokeAgent(cluster));
  route("GET", "/state", ["cursor"], ({ cursor }) => operations.exportPage(cursor));
  post("/state", importStepSchema, (step) => operations.importStep(step));
  post("/adopt", adoptSchema, (request) => operations.adopt(request));
  post("/plan", previewSchema, (request) => operations.preview(request));
  for (const [name, { path, parameters }] of Object.entries(VIEW_ROUTES)) {
    route("GET", `/console/${path}`, parameters, (query) => views[name as keyof ReadViews](query));
  }
  post("/console/try", eventSchema, (event) => views.trial(event));
  return app.onError((error) => {
    const response = errorResponse(error, log);
    if (!isRefusal(error)) response.headers.set(BROKEN_OFF_HEADER, "true");
    return response;
  });
}
