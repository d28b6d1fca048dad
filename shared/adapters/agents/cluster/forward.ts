// The agent's end of a tunnel: it passes the hub's requests to its own API server, and to nothing else.
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { performServerHandshake } from "node:http2";
import { escape as percentEncoded } from "node:querystring";
import { type Duplex, pipeline } from "node:stream";
import { messageOf } from "../../../model/problem.ts";
import type { Transport } from "../../kubernetes/transport.ts";
import { upTo } from "../../network/http.ts";
import { FAULT_HEADER, HTTP2_OPTIONS, HTTP2_WINDOW_BYTES } from "../protocol.ts";
import { StreamSocket } from "../stream-socket.ts";

/** Neither `host` nor `authorization` is among them. */
const REQUEST_HEADERS = ["accept", "content-type", "impersonate-user", "traceparent", "tracestate"];
const ANSWER_HEADERS = ["content-type", "content-length", "retry-after", "warning", "audit-id"];
/** An API server takes 3 MiB, and gives its own answer to more. */
const MOST_BODY_BYTES = 16 * 2 ** 20;
/** A path, and no URL. It may not climb out of the path under which a gateway serves this cluster beside others. */
const NO_PLAIN_PATH = /^(?!\/)|^\/\/|^[^?]*(\\|(\/|%2f)(\.|%2e){2}(\/|%2f|\?|$))/i;

/** Serves the tunnel until it closes, and gives the cause. */
export function serveTunnel(tunnel: Duplex, transport: Transport): Promise<string> {
  // The hub decides when an idle stream ends.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    forward(transport, request, response).catch((error: unknown) =>
      response.writeHead(502, { [FAULT_HEADER]: percentEncoded(messageOf(error).slice(0, 1000)) }).end(),
    );
  });
  const session = performServerHandshake(tunnel, HTTP2_OPTIONS);
  session.on("connect", () => session.destroyed || session.setLocalWindowSize(HTTP2_WINDOW_BYTES));
  session.on("stream", (stream) => {
    const socket = new StreamSocket(stream);
    if (!stream.destroyed && !stream.closed) stream.respond({ ":status": 200 });
    server.emit("connection", socket);
  });
  return new Promise<string>((resolve) => {
    const closed = (error?: unknown): void => resolve(error ? messageOf(error) : "the connection was closed");
    session.on("error", closed).on("close", closed);
    tunnel.on("error", closed).on("close", closed);
  }).finally(() => {
    session.destroy();
    tunnel.destroy();
  });
}

async function forward(transport: Transport, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { method = "GET", url: path = "" } = request;
  if (NO_PLAIN_PATH.test(path)) throw new Error("it forwards only to its own API server");
  const hungUp = new AbortController();
  response.on("close", () => response.writableFinished || hungUp.abort());
  const body = await upTo(MOST_BODY_BYTES)(request);
  const headers = only(REQUEST_HEADERS, request);
  if (body.length > 0) headers["content-length"] = String(body.length);
  const answer = await transport
    .forward({ method, path, headers, body, as: undefined, signal: hungUp.signal })
    .catch((cause: unknown) => {
      throw new Error(`its API server cannot be used: ${messageOf(cause)}`, { cause });
    });
  response.sendDate = false;
  response.writeHead(answer.statusCode ?? 502, only(ANSWER_HEADERS, answer));
  // A watch is open once its head has come.
  if (!answer.headers["content-length"]) response.flushHeaders();
  pipeline(answer, response, () => {});
}

function only(names: string[], { headers }: IncomingMessage): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => (headers[name] ? [[name, String(headers[name])]] : [])));
}
