// HTTP/2 over a WebSocket on loopback.
import { once } from "node:events";
import { createServer } from "node:http";
import { connect, performServerHandshake } from "node:http2";
import type { Duplex } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { HTTP2_OPTIONS, HTTP2_WINDOW_BYTES } from "../../shared/adapters/agents/protocol.ts";
import { acceptWebSocket, dialWebSocket } from "../../shared/adapters/agents/websocket.ts";
import { listen } from "../network/support.ts";

const MIB = Buffer.alloc(2 ** 20);

async function ends() {
  const server = createServer();
  const accepted = new Promise<Duplex>((resolve) =>
    server.on("upgrade", (request, _socket, head) => acceptWebSocket(request, head, "tunnel", resolve)),
  );
  const url = new URL(`http://127.0.0.1:${await listen(server)}`);
  const agent = await dialWebSocket(url, "tunnel", { signal: AbortSignal.timeout(30_000) });
  onTestFinished(() => void agent.destroy());
  return { agent, hub: await accepted };
}

test("both ends can write more at once than the network holds", { timeout: 15_000 }, async () => {
  const { agent, hub } = await ends();
  const client = connect("http://agent", { ...HTTP2_OPTIONS, createConnection: () => hub });
  const server = performServerHandshake(agent, HTTP2_OPTIONS);
  for (const session of [client, server])
    session.on("error", () => {}).on("connect", () => session.setLocalWindowSize(HTTP2_WINDOW_BYTES));
  const opened: Duplex[] = [];
  server.on("stream", (stream) => opened.push(stream) && stream.respond({ ":status": 200 }));
  const streams = Array.from({ length: 32 }, () => client.request({ ":method": "POST" }));
  await Promise.all(streams.map((stream) => once(stream, "response")));
  const received = await Promise.all([...streams, ...opened].map((stream) => buffer(stream.end(MIB))));
  expect(received.map(({ length }) => length)).toEqual(Array(64).fill(MIB.length));
});

test.each([
  { pieces: "large", piece: MIB, count: 40 },
  { pieces: "tiny", piece: Buffer.alloc(1), count: 60_000 },
])("an end that ignores flow control with $pieces messages is cut off", async ({ piece, count }) => {
  const { agent, hub } = await ends();
  const failed = once(hub, "error");
  for (let sent = 0; sent < count && !agent.destroyed; sent++) await new Promise((done) => agent.write(piece, done));
  expect(String(await failed)).toContain("the other end sends more than it may");
});
