import http, { type ClientRequest, type RequestOptions } from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";
import { withIdleBounds } from "../network/idle-sockets.ts";
import type { Endpoint, Headers } from "./endpoint.ts";

const LOOK_FOR_EDITS_MS = 250;

/** The connections made with one reading of a cluster's credentials. */
export class Session {
  readonly #endpoint: Endpoint;
  readonly #agent: http.Agent;
  readonly #options: RequestOptions;
  readonly #prefix: string;
  readonly #protocol: typeof http | typeof https;
  #edited = Promise.resolve(false);
  #lookedAt = performance.now();

  constructor(endpoint: Endpoint) {
    const url = new URL(endpoint.server);
    const { protocol, hostname, port } = urlToHttpOptions(url);
    this.#endpoint = endpoint;
    this.#protocol = protocol === "https:" ? https : http;
    // Sockets in use are not limited here, so watches cannot starve requests.
    this.#agent = withIdleBounds(endpoint.pool({ keepAlive: true, maxFreeSockets: 64 }));
    this.#options = { hostname, port, agent: this.#agent };
    this.#prefix = url.pathname.replace(/\/+$/, "");
  }

  get server(): string {
    return this.#endpoint.server;
  }

  /** Credentials that can no longer be read count as edited: the attempt to make a new session then says what is wrong. */
  wasEdited(): Promise<boolean> {
    if (performance.now() - this.#lookedAt > LOOK_FOR_EDITS_MS) {
      this.#lookedAt = performance.now();
      this.#edited = this.#endpoint.wasEdited().catch(() => true);
    }
    return this.#edited;
  }

  headers(): Promise<Headers> {
    return this.#endpoint.headers();
  }

  refused(headers: Headers): void {
    this.#endpoint.refused(headers);
  }

  request(method: string, path: string, headers: Headers): ClientRequest {
    return this.#protocol.request({ ...this.#options, method, path: this.#prefix + path, headers });
  }

  doubt(): Promise<void> {
    return this.#endpoint.doubt();
  }

  /** When one idle connection turns out to be dead, the others most likely are too. */
  dropIdle(): void {
    for (const sockets of Object.values(this.#agent.freeSockets)) for (const socket of sockets ?? []) socket.destroy();
  }

  /** Requests under way may finish, and their connections close after them. */
  retire(): void {
    this.#agent.maxFreeSockets = 0;
    this.#agent.on("free", (socket) => socket.destroy());
    this.dropIdle();
  }
}
