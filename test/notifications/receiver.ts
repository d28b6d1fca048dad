// A receiver on loopback that reads with the `cloudevents` package, and checks with the `standardwebhooks` package.
import { text } from "node:stream/consumers";
import { type CloudEventV1, HTTP } from "cloudevents";
import { Webhook } from "standardwebhooks";
import { serve } from "../network/support.ts";
import type { Loose } from "../testbed/client.ts";
import { address } from "./documents.ts";

export const SIGNING_SECRET = `whsec_${btoa("a key that signs notifications")}`;

/** It lasts for one test, unless `start` gives it a server that lasts longer. */
export async function startReceiver(start = serve) {
  const receiver = {
    /** Each request, whatever its answer. */
    tries: [] as { at: number; path: string; headers: Loose; body: string }[],
    events: [] as CloudEventV1<Loose>[],
    /** It may answer by itself, and then gives true. */
    intercept: (_request, _response): boolean => false,
    told: () => receiver.events.map(({ type, subject }) => `${type.replace("dev.fairlead.", "")} ${subject}`),
  };
  const port = await start(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const headers = request.headers as Record<string, string>;
    receiver.tries.push({ at: Date.now(), path: request.url, headers, body });
    if (receiver.intercept(request, response)) return;
    new Webhook(SIGNING_SECRET).verify(body, headers);
    const event = HTTP.toEvent({ headers, body }) as CloudEventV1<Loose> & { validate(): void };
    event.validate();
    receiver.events.push(event);
    response.writeHead(204).end();
  });
  const url = `http://127.0.0.1:${port}`;
  const secret = (name = "tell", more = {}, namespace = "default") =>
    address(name, { url: `${url}/${name}`, signingSecret: SIGNING_SECRET, ...more }, namespace);
  return Object.assign(receiver, { url, secret });
}
