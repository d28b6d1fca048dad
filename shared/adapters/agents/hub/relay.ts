// How a process reaches an agent that is connected to another. It opens a WebSocket to the holder, and within that speaks
// TLS under a key that only the holders of the store's key can work out. The holder joins that to a stream of the tunnel.
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { createServer } from "node:https";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect, createSecureContext } from "node:tls";
import { below, CLUSTER_HEADER, RELAY_PATH } from "../protocol.ts";
import { dialWebSocket } from "../websocket.ts";
import type { Tunnel, Tunnels } from "./tunnels.ts";

const KEY_HEADER = "fairlead-key-id";
/** In TLS 1.3 a server could answer with a certificate instead. This suite admits nothing but the shared key. */
const PRE_SHARED = { ciphers: "ECDHE-PSK-CHACHA20-POLY1305", maxVersion: "TLSv1.2" } as const;
const HANDSHAKE_MS = 3000;
const secureContext = createSecureContext(PRE_SHARED);

/** Gives the function that serves one WebSocket. */
export function relayServer(key: Buffer, tunnels: Tunnels): (stream: Duplex) => void {
  const server = createServer({ ...PRE_SHARED, pskCallback: () => key, handshakeTimeout: HANDSHAKE_MS });
  server.on("connect", ({ headers }: IncomingMessage, peer: Duplex) => {
    peer.on("error", () => peer.destroy());
    const stream = tunnels.open(String(headers[CLUSTER_HEADER]), String(headers[KEY_HEADER]));
    if (!stream) return void peer.end("HTTP/1.1 404 Not Found\r\n\r\n");
    peer.write("HTTP/1.1 200 OK\r\n\r\n");
    stream.on("error", () => peer.destroy()).on("close", () => peer.end());
    peer.on("close", () => stream.destroy());
    peer.pipe(stream).pipe(peer);
  });
  server.on("tlsClientError", (_error, socket) => socket.destroy());
  return (stream) => void server.emit("connection", stream);
}

/** A stream to the cluster's agent, or undefined if the replica at `address` does not hold that agent. */
export async function dialRelay(
  address: string,
  key: Buffer,
  { cluster, keyId }: Pick<Tunnel, "cluster" | "keyId">,
): Promise<Duplex | undefined> {
  const signal = AbortSignal.timeout(HANDSHAKE_MS);
  const outer = await dialWebSocket(below(address, RELAY_PATH), "relay", { signal });
  const secured = connect({
    socket: outer as Socket,
    secureContext,
    pskCallback: () => ({ psk: key, identity: "fairlead" }),
    checkServerIdentity: () => undefined,
  });
  secured.on("error", () => secured.destroy()).on("close", () => outer.destroy());
  try {
    const headers = { [CLUSTER_HEADER]: cluster, [KEY_HEADER]: keyId };
    const asked = request({ method: "CONNECT", path: "agent", headers, createConnection: () => secured });
    const [{ statusCode }] = (await once(asked.on("error", () => {}).end(), "connect", { signal })) as [
      IncomingMessage,
    ];
    if (statusCode === 200) return secured;
    return void secured.destroy();
  } catch (error) {
    secured.destroy();
    throw error;
  }
}
