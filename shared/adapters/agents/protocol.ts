// What a hub, its agents and the other replicas agree on. An agent opens one WebSocket, over which the hub speaks HTTP/2
// as the client. Each stream stands for one TCP connection, and carries HTTP/1.1 requests for the API server.
import { isLoopback } from "../http/access.ts";

export const CONNECT_PATH = "/agents/v1/connect";
export const RELAY_PATH = "/agents/v1/relay";

/** An agent's key travels as a bearer token. */
export const CLUSTER_HEADER = "fairlead-cluster";
export const JOIN_TOKEN_HEADER = "fairlead-join-token";
/** On an answer that the agent gives in place of its API server: why, in percent-encoding. */
export const FAULT_HEADER = "fairlead-agent-fault";

/** Of a key, and of a join token. */
export const SECRET_FORM = /^[\w-]{43,200}$/;

/** With Node's defaults, a few large writes at once starve each other. */
export const HTTP2_OPTIONS = { settings: { initialWindowSize: 2 ** 20, enablePush: false }, maxSessionMemory: 64 };
export const HTTP2_WINDOW_BYTES = 16 * 2 ** 20;

/** Whether a secret may be sent there. */
export function isProtected({ protocol, hostname }: URL): boolean {
  return protocol === "https:" || isLoopback(hostname);
}

/** A hub may be served under a path. */
export function below(base: string, path: string): URL {
  const url = new URL(base);
  url.pathname = url.pathname.replace(/\/+$/, "") + path;
  return url;
}
