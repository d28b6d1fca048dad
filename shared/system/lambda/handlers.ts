import type { Handler, HttpEvent, HttpResult, SqsEvent, SqsResult } from "../../adapters/lambda/types.ts";

/** The seven Lambda functions. Each reads its `FAIRLEAD_*` variables when it is first invoked. */
export interface Handlers {
  ingest: Handler<HttpEvent, HttpResult>;
  watch: Handler<unknown, void>;
  evaluate: Handler<SqsEvent, SqsResult>;
  deliver: Handler<SqsEvent, SqsResult>;
  sweep: Handler<unknown, void>;
  api: Handler<HttpEvent, HttpResult>;
  hooks: Handler<HttpEvent, HttpResult>;
}

/** Whoever imports the library for something else should not pay for the AWS SDK. */
function lazily<Event, Result>(load: () => Promise<{ handler: Handler<Event, Result> }>): Handler<Event, Result> {
  return async (event, context) => (await load()).handler(event, context);
}

export const handlers: Handlers = {
  ingest: lazily(() => import("../../../functions/ingest.ts")),
  watch: lazily(() => import("../../../functions/watch.ts")),
  evaluate: lazily(() => import("../../../functions/evaluate.ts")),
  deliver: lazily(() => import("../../../functions/deliver.ts")),
  sweep: lazily(() => import("../../../functions/sweep.ts")),
  api: lazily(() => import("../../../functions/api.ts")),
  hooks: lazily(() => import("../../../functions/hooks.ts")),
};
