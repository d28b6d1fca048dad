import { clusterApi } from "../../adapters/kubernetes/api.ts";
import { type Bounds, UNBOUNDED } from "../../adapters/kubernetes/bounds.ts";
import { Client } from "../../adapters/kubernetes/client.ts";
import { type ClusterCredentials, endpointOf } from "../../adapters/kubernetes/credentials.ts";
import type { EndpointSource } from "../../adapters/kubernetes/endpoint.ts";
import { Transport } from "../../adapters/kubernetes/transport.ts";
import { clusterWriter } from "../../adapters/kubernetes/writer.ts";
import type { Connection } from "../../model/connection.ts";
import type { Keyring } from "../../model/keyring.ts";
import type { Releases } from "../objects/attempt.ts";
import { createDestination } from "../objects/index.ts";
import { kubernetesBackend } from "./backend.ts";

export interface KubernetesOptions {
  keyring: Keyring;
  requestTimeoutMs: number;
  /** Connections that are given the same object share its limit, and their downloads. */
  helm?: { maxPrograms: number };
}

/** Nothing is read or dialled until the first request. */
export function connectKubernetes(credentials: ClusterCredentials, options: KubernetesOptions): Connection {
  return connectEndpoint((user) => endpointOf(credentials, user), options);
}

export function connectEndpoint(
  source: EndpointSource,
  { keyring, requestTimeoutMs, helm = { maxPrograms: 1 } }: KubernetesOptions,
  bounds: Bounds = UNBOUNDED,
): Connection {
  const client = new Client(new Transport(source, requestTimeoutMs, bounds));
  const backend = kubernetesBackend(client);
  const releases = async (): Promise<Releases> =>
    (await import("../helm/index.ts")).helmReleases(client, backend, helm);
  return {
    destination: createDestination(backend, keyring, releases),
    api: clusterApi(client),
    writer: clusterWriter(client),
    close: () => client.transport.close(),
  };
}
