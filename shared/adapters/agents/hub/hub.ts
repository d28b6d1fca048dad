// Takes agents' connections, and keeps the store and the connections in agreement.
import { type IncomingMessage, STATUS_CODES } from "node:http";
import { connect } from "node:http2";
import type { Duplex } from "node:stream";
import { forEach, sleep } from "../../../helpers/concurrency.ts";
import type { AgentClaim, AgentRefusal, AgentRegistry, HolderState } from "../../../model/agent.ts";
import { messageOf } from "../../../model/problem.ts";
import type { Log } from "../../../model/telemetry.ts";
import {
  CLUSTER_HEADER,
  HTTP2_OPTIONS,
  HTTP2_WINDOW_BYTES,
  JOIN_TOKEN_HEADER,
  RELAY_PATH,
  SECRET_FORM,
} from "../protocol.ts";
import { acceptWebSocket } from "../websocket.ts";
import { relayServer } from "./relay.ts";
import type { Tunnel, Tunnels } from "./tunnels.ts";

export interface HubOptions {
  registry: AgentRegistry;
  tunnels: Tunnels;
  relayKey: Buffer;
  log: Log;
  /** For a failure of the store. What the failure left undone is made up for at the next audit. */
  onFault(error: unknown): void;
}

const POLL_MS = 1000;
/** An audit also follows each change of the keys. The regular one is for writes that were lost, as in an import. */
const POLLS_BETWEEN_AUDITS = 30;
/** For one cluster at one replica. Each connection costs memory, and each new one writes to the store. */
const MOST_TUNNELS = 4;
const MOST_CONNECTS_BETWEEN_AUDITS = 30;

const STATUS: Record<AgentRefusal["code"], number> = {
  Unauthorized: 401,
  NotFound: 404,
  RevokedKey: 409,
  Busy: 429,
  Unavailable: 503,
};

export class Hub {
  readonly #options: HubOptions;
  readonly #relay: (stream: Duplex) => void;
  readonly #relayed = new Set<Duplex>();
  readonly #connects = new Map<string, number>();
  readonly #writes = new Set<Promise<void>>();
  readonly #closing = new AbortController();

  constructor(options: HubOptions) {
    this.#options = options;
    this.#relay = relayServer(options.relayKey, options.tunnels);
    this.#track(this.#keepAuditing());
  }

  async upgrade(request: IncomingMessage, head: Buffer): Promise<void> {
    const { socket, url } = request;
    if (url === RELAY_PATH) {
      if (this.#closing.signal.aborted) return void socket.destroy();
      return acceptWebSocket(request, head, "relay", (stream) => {
        this.#relayed.add(stream.on("close", () => this.#relayed.delete(stream)));
        this.#relay(stream);
      });
    }
    const admitted = await this.#admit(claimIn(request));
    if (this.#closing.signal.aborted) return void socket.destroy();
    if ("keyId" in admitted) return acceptWebSocket(request, head, "tunnel", (stream) => this.#hold(admitted, stream));
    const [status, body] = [STATUS[admitted.code], JSON.stringify({ error: admitted })];
    const headers = `connection: close\r\ncontent-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}`;
    socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`, () => socket.destroy());
  }

  async close(): Promise<void> {
    this.#closing.abort();
    for (const tunnel of this.#options.tunnels.all()) tunnel.close("the hub is stopping");
    for (const stream of this.#relayed) stream.destroy();
    await Promise.all(this.#writes);
  }

  async #admit(claim: AgentClaim | undefined): Promise<Pick<Tunnel, "cluster" | "keyId"> | AgentRefusal> {
    if (!claim) return { code: "Unauthorized", message: "an agent must send its cluster's name and its key" };
    const { cluster } = claim;
    try {
      const admitted = await this.#options.registry.admit(claim);
      if (!("keyId" in admitted)) return admitted;
      const connects = (this.#connects.get(cluster) ?? 0) + 1;
      this.#connects.set(cluster, connects);
      return connects > MOST_CONNECTS_BETWEEN_AUDITS
        ? { code: "Busy", message: "this cluster's agents connect too often" }
        : { cluster, ...admitted };
    } catch (error) {
      this.#options.onFault(error);
      return { code: "Unavailable", message: "the hub cannot use its store just now, and its log says why" };
    }
  }

  #hold({ cluster, keyId }: Pick<Tunnel, "cluster" | "keyId">, stream: Duplex): void {
    const { tunnels, log } = this.#options;
    const session = connect("http://agent", { ...HTTP2_OPTIONS, createConnection: () => stream });
    const tunnel: Tunnel = {
      cluster,
      keyId,
      open: () => (session.closed || session.destroyed ? undefined : session.request({ ":method": "POST" })),
      close: (cause) => {
        if (!tunnels.of(cluster).includes(tunnel)) return;
        tunnels.remove(tunnel);
        session.destroy();
        stream.destroy();
        log.info({ cluster, cause }, "agent disconnected");
        this.#track(this.#noteIfGone(cluster));
      },
    };
    const closed = (error?: unknown): void => tunnel.close(error ? messageOf(error) : "the connection was closed");
    session.on("connect", () => session.destroyed || session.setLocalWindowSize(HTTP2_WINDOW_BYTES));
    session
      .on("error", closed)
      .on("close", closed)
      .on("goaway", () => closed());
    stream.on("error", closed).on("close", closed);
    tunnels.add(tunnel);
    tunnels.of(cluster)[MOST_TUNNELS]?.close("the cluster has too many newer connections");
    log.info({ cluster }, "agent connected");
    this.#track(this.#announce(tunnel));
  }

  /** The key is read again. Otherwise: (1) it is admitted; (2) it is revoked, and the audit finds no tunnel; (3) the tunnel opens. */
  async #announce(tunnel: Tunnel): Promise<void> {
    const { registry, tunnels } = this.#options;
    const key = await registry.keyOf(tunnel.cluster);
    if (!("keyId" in key) || key.keyId !== tunnel.keyId) return tunnel.close("its key has ended");
    await registry.noteConnected(tunnel.cluster, tunnels.holder);
    await this.#noteIfGone(tunnel.cluster);
  }

  async #noteIfGone(cluster: string): Promise<void> {
    const { registry, tunnels } = this.#options;
    const stateNow = (): HolderState =>
      tunnels.of(cluster).length > 0 ? "holding" : this.#closing.signal.aborted ? "stopping" : "left alone";
    if (stateNow() !== "holding") await registry.noteDisconnected(cluster, tunnels.holder, stateNow);
  }

  async #keepAuditing(): Promise<void> {
    const { registry, tunnels, onFault } = this.#options;
    const { signal } = this.#closing;
    let audited: string | undefined;
    for (let polls = 1; !signal.aborted; polls++) {
      if (polls % POLLS_BETWEEN_AUDITS === 0) {
        audited = undefined;
        this.#connects.clear();
      }
      try {
        const version = tunnels.all().length > 0 ? await registry.keysVersion() : audited;
        if (version !== audited) await this.#audit();
        audited = version;
      } catch (error) {
        audited = undefined;
        onFault(error);
      }
      await sleep(POLL_MS, signal);
    }
  }

  async #audit(): Promise<void> {
    const { registry, tunnels } = this.#options;
    // A tunnel that opens during the listing may have a key that the listing lacks.
    const held = tunnels.all();
    const keys = await registry.keys();
    for (const tunnel of held)
      if (keys.get(tunnel.cluster) !== tunnel.keyId)
        tunnel.close("its key has ended, or its cluster has left the catalog");
    const recorded = await registry.clustersHeldBy(tunnels.holder);
    const unrecorded = tunnels.all().filter(({ cluster }) => !recorded.has(cluster));
    await forEach(unrecorded, (tunnel) => this.#announce(tunnel));
  }

  #track(work: Promise<void>): void {
    const tracked: Promise<void> = work.catch(this.#options.onFault).then(() => void this.#writes.delete(tracked));
    this.#writes.add(tracked);
  }
}

function claimIn({ headers }: IncomingMessage): AgentClaim | undefined {
  const key = /^Bearer (.+)$/.exec(headers.authorization ?? "")?.[1] ?? "";
  const cluster = headers[CLUSTER_HEADER]?.toString();
  return cluster && SECRET_FORM.test(key)
    ? { cluster, key, joinToken: headers[JOIN_TOKEN_HEADER]?.toString() }
    : undefined;
}
