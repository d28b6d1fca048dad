// A WebSocket as a stream of bytes.
import type { Agent, IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { createWebSocketStream, WebSocket, WebSocketServer } from "ws";
import { textAt, tryJson } from "../../model/json.ts";
import { upTo } from "../network/http.ts";
import { HTTP2_WINDOW_BYTES } from "./protocol.ts";

const MOST_MESSAGE_BYTES = 2 ** 20;
const MOST_REFUSAL_BYTES = 2 ** 16;
const OPTIONS = { maxPayload: MOST_MESSAGE_BYTES, perMessageDeflate: false };
/** More often than proxies cut a silent connection. */
const PING_MS = 10_000;
const MOST_SILENT_PINGS = 2;

/** More than HTTP/2's flow control lets the other end send. */
const MOST_UNREAD = { bytes: 2 * HTTP2_WINDOW_BYTES, messages: 50_000 };

/** A tunnel carries HTTP/2, which has flow control of its own. A relay carries one stream, and relies on TCP's. */
type Purpose = "tunnel" | "relay";

/** The other end answered, and did not switch to a WebSocket. */
export class UpgradeRefused extends Error {
  override readonly name = "UpgradeRefused";
  /** Empty where the answer was not fairlead's. */
  readonly code: string;

  constructor(status: number | undefined, body: string) {
    const answer = tryJson(body);
    const said = textAt(answer, "error", "message") || "is this fairlead, and do WebSockets get through to it?";
    super(`the answer was ${status}: ${said}`);
    this.code = textAt(answer, "error", "code");
  }
}

interface Dialling {
  headers?: Record<string, string>;
  agent?: Agent;
  /** Ends the attempt, and not the connection that came of it. */
  signal: AbortSignal;
}

/** Follows no redirect. */
export function dialWebSocket(url: URL, purpose: Purpose, { headers, agent, signal }: Dialling): Promise<Duplex> {
  let giveUp: () => void;
  return new Promise<Duplex>((resolve, reject) => {
    signal.throwIfAborted();
    const webSocket = new WebSocket(url, { ...OPTIONS, headers, agent });
    const fail = (error: unknown): void => {
      reject(error);
      webSocket.terminate();
    };
    giveUp = () => fail(new Error("no answer in time"));
    signal.addEventListener("abort", giveUp);
    webSocket.on("error", reject);
    webSocket.on("upgrade", ({ socket }) =>
      webSocket.once("open", () => resolve(streamOf(webSocket, socket, purpose, () => {}))),
    );
    webSocket.on("unexpected-response", (_request, response) => {
      upTo(MOST_REFUSAL_BYTES)(response).then((body) => fail(new UpgradeRefused(response.statusCode, `${body}`)), fail);
    });
  }).finally(() => signal.removeEventListener("abort", giveUp));
}

// The side that accepts sends the pings. If it answered any, a client that never reads could fill its memory.
const server = new WebSocketServer({ ...OPTIONS, noServer: true, clientTracking: false, autoPong: false });

/** `accepted` is not called for a request that is no proper handshake, or whose client has left. */
export function acceptWebSocket(
  request: IncomingMessage,
  head: Buffer,
  purpose: Purpose,
  accepted: (stream: Duplex) => void,
): void {
  const { socket } = request;
  server.handleUpgrade(request, socket, head, (webSocket) =>
    accepted(streamOf(webSocket, socket, purpose, () => webSocket.ping())),
  );
}

/** Any byte counts as a sign of life, since on a slow line a ping waits behind the data. */
function streamOf(webSocket: WebSocket, socket: Socket, purpose: Purpose, ping: () => void): Duplex {
  const send = (bytes: Buffer, done: (error?: Error | null) => void): void => {
    if (webSocket.readyState !== WebSocket.OPEN) return void done(new Error("the connection was closed"));
    for (let at = 0; at === 0 || at < bytes.length; at += MOST_MESSAGE_BYTES) {
      const end = at + MOST_MESSAGE_BYTES;
      webSocket.send(bytes.subarray(at, end), end >= bytes.length ? done : undefined);
    }
  };
  const stream = createWebSocketStream(webSocket, {
    ...(purpose === "tunnel" && { readableHighWaterMark: 2 * MOST_UNREAD.bytes }),
    // HTTP/2 writes the head and the data of each frame apart, and a message for each would double the packets.
    writev: (chunks, done) => send(Buffer.concat(chunks.map(({ chunk }) => chunk)), done),
  });
  stream._write = (chunk, _encoding, done) => send(chunk, done);
  if (purpose === "tunnel") boundUnread(webSocket, socket, stream);
  let [heard, silentPings] = [socket.bytesRead, 0];
  const timer = setInterval(() => {
    silentPings = socket.bytesRead === heard && !webSocket.isPaused ? silentPings + 1 : 0;
    heard = socket.bytesRead;
    if (silentPings >= MOST_SILENT_PINGS) stream.destroy(new Error("the other end has fallen silent"));
    else ping();
  }, PING_MS).unref();
  webSocket.on("close", () => {
    clearInterval(timer);
    // The end of a relayed answer may still be read.
    if (purpose === "tunnel" || stream.readableLength === 0) stream.destroy();
  });
  return stream
    .on("error", () => webSocket.terminate())
    .on("end", () => stream.destroy())
    .on("close", () => webSocket.terminate());
}

/**
 * A tunnel is always read, since Node's HTTP/2 does not read while one of its writes is stuck. Otherwise: (1) both ends
 * write more than the network holds; (2) both stop reading; (3) neither write ever ends.
 * Test: "both ends can write more at once than the network holds".
 */
function boundUnread(webSocket: WebSocket, socket: Socket, stream: Duplex): void {
  // A message keeps alive all that came with it from the socket, so the bound is on the socket's bytes.
  const unread: { endsAt: number; bytesRead: number }[] = [];
  let total = 0;
  webSocket.on("message", ({ length }: Buffer) => {
    total += length;
    unread.push({ endsAt: total, bytesRead: socket.bytesRead });
    while (unread[0] && unread[0].endsAt <= total - stream.readableLength) unread.shift();
    const bytes = socket.bytesRead - (unread[0]?.bytesRead ?? Infinity);
    if (unread.length > MOST_UNREAD.messages || bytes > MOST_UNREAD.bytes)
      stream.destroy(new Error("the other end sends more than it may"));
  });
}
