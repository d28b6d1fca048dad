// What each function is asked in its first call: the work that it does all day, checked afterwards.

import assert from "node:assert/strict";
import { DUE_INDEX } from "../../shared/adapters/aws/table-schema.ts";
import { RESERVE_MS } from "../../shared/adapters/lambda/handler.ts";
import { SIGNERS } from "../../test/hooks/support.ts";
import { httpEvent } from "../../test/serverless/support/gateway.ts";
import type { FunctionName } from "../../test/serverless/support/package.ts";
import { event } from "../../test/support/objects.ts";
import type { FirstCall } from "./cold-start.ts";
import { CLUSTERS, type Rig, WATCHED_NAMESPACE } from "./rig.ts";

/** Long enough to send a change from every cluster. */
const WATCH_RUN_MS = 4000;

const bearing = (token: string): object => ({
  authorization: `Bearer ${token}`,
  "content-type": "application/cloudevents+json",
});

/** Lists every cluster once, so that later runs of watch resume from a position. */
export async function settle({ stack, edge }: Rig): Promise<void> {
  await edge.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: WATCHED_NAMESPACE } });
  await stack.run("watch", 2 * WATCH_RUN_MS);
  await stack.drain();
  await stack.run("sweep", 30_000);
}

/** ingest, evaluate and deliver hand on one event, so they must be called in that order and with one `name`. */
export function firstCalls({ stack, aws, edge }: Rig): Record<FunctionName, (name: string) => Promise<FirstCall>> {
  async function consuming(name: FunctionName, queue: string, check?: () => Promise<void>): Promise<FirstCall> {
    const Records = await stack.receive(queue);
    assert.equal(Records.length, 1);
    return {
      code: stack.codeOf(name),
      event: { Records },
      async check({ batchItemFailures }) {
        assert.deepEqual(batchItemFailures, []);
        await Promise.all([stack.acknowledge(queue, Records), check?.()]);
      },
    };
  }

  async function discardEvents(): Promise<string[]> {
    const records = await stack.receive("EventsQueue");
    await stack.acknowledge("EventsQueue", records);
    return records.length === 0 ? [] : [...records.map(({ body }) => body), ...(await discardEvents())];
  }

  return {
    ingest: async (name) => ({
      code: stack.codeOf("ingest"),
      event: httpEvent("POST", "/events", bearing(stack.tokens.publish), JSON.stringify(event("notes", name))),
      check: ({ statusCode }) => assert.equal(statusCode, 202),
    }),
    evaluate: () => consuming("evaluate", "EventsQueue"),
    deliver: (name) =>
      consuming("deliver", "DeliveriesQueue", async () => assert.ok(await edge.get("v1", "ConfigMap", "notes", name))),
    async watch(name) {
      await edge.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace: WATCHED_NAMESPACE } });
      return {
        code: stack.codeOf("watch"),
        event: {},
        timeoutMs: RESERVE_MS + 1000 + WATCH_RUN_MS,
        answersWith: ({ action }) => action === "SendMessageBatch",
        check: async () => assert.ok((await discardEvents()).some((body) => body.includes(name))),
      };
    },
    async sweep() {
      const before = aws.requests.length;
      return {
        code: stack.codeOf("sweep"),
        event: {},
        check: () => assert.ok(aws.requests.slice(before).some(({ body }) => body.IndexName === DUE_INDEX)),
      };
    },
    async hooks(name) {
      const body = JSON.stringify({ type: "unheard", name });
      return {
        code: stack.codeOf("hooks"),
        event: httpEvent("POST", "/hooks/default/saas", SIGNERS.hmac(body), body),
        check: async () => assert.equal((await discardEvents()).length, 1),
      };
    },
    api: async () => ({
      code: stack.codeOf("api"),
      event: httpEvent("GET", "/api/v1/status", bearing(stack.tokens.operate)),
      check: ({ body }) => assert.equal(JSON.parse(body).clusters.length, CLUSTERS),
    }),
  };
}
