// The part of `fairlead run` that agents dial.
import type { IncomingMessage, Server } from "node:http";
import type { AddressInfo } from "node:net";
import { networkInterfaces } from "node:os";
import type { AgentWays } from "../adapters/agents/hub/endpoint.ts";
import type { Hub } from "../adapters/agents/hub/hub.ts";
import type { Tunnels } from "../adapters/agents/hub/tunnels.ts";
import { agentRegistry } from "../engine/clusters/agents/registry.ts";
import { reportFault } from "../engine/consume.ts";
import type { Context } from "../engine/context.ts";

export function agentWays(ctx: Context, tunnels: Tunnels): AgentWays {
  return { registry: agentRegistry(ctx), tunnels, relayKey: ctx.keyring.derive("relay") };
}

/** Serves agents on a server that listens, and gives the function that ends their connections. */
export function serveAgents(
  ctx: Context,
  server: Server,
  tunnels: Tunnels,
  advertise: string | undefined,
): () => Promise<void> {
  tunnels.holder.address = advertise ?? ownUrl(server.address() as AddressInfo);
  const onFault = (error: unknown): void => reportFault(ctx, "hub", error);
  let hub: Promise<Hub> | undefined;
  const upgrade = (request: IncomingMessage, _socket: unknown, head: Buffer): void => {
    request.socket.on("error", () => request.socket.destroy());
    hub ??= import("../adapters/agents/hub/hub.ts").then(
      ({ Hub }) => new Hub({ ...agentWays(ctx, tunnels), log: ctx.log, onFault }),
    );
    hub.then((loaded) => loaded.upgrade(request, head)).catch(onFault);
  };
  server.on("upgrade", upgrade);
  return async () => {
    server.off("upgrade", upgrade);
    await (await hub)?.close();
  };
}

/** A server that listens on every address goes by the machine's first one, which in a Pod is the Pod's. */
function ownUrl({ address, port }: AddressInfo): string {
  const outside = Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter((each) => !each.internal && !/^(fe80:|169\.254\.)/.test(each.address));
  const first = outside.find(({ family }) => family === "IPv4") ?? (address === "::" ? outside[0] : undefined);
  const host = ["::", "0.0.0.0"].includes(address) ? (first?.address ?? "127.0.0.1") : address;
  return urlAt(host, port);
}

export function urlAt(host: string, port: number): string {
  return `http://${host.includes(":") ? `[${host}]` : host}:${port}`;
}
