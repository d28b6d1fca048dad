import http from "node:http";
import https, { type AgentOptions } from "node:https";
import { withProxy } from "../network/proxied-agent.ts";
import { clusterContext, lendContext } from "../network/trust.ts";
import type { Endpoint } from "./endpoint.ts";

export type Tls = Pick<AgentOptions, "ca" | "cert" | "key" | "servername" | "rejectUnauthorized">;

/** The way to a server that this process dials, through the proxy if there is one. */
export function dialled(server: string, tls: Tls, proxy: URL | undefined): Pick<Endpoint, "server" | "pool"> {
  const { ca, cert, key, ...checks } = tls;
  return {
    server,
    pool(options) {
      if (new URL(server).protocol !== "https:") return withProxy(new http.Agent(options), () => proxy);
      const pool = withProxy(new https.Agent({ ...checks, ...options }), () => proxy);
      lendContext(pool, () => clusterContext({ ca, cert, key }));
      return pool;
    },
  };
}
