import type { JsonObject } from "../../model/json.ts";
import type { Kind } from "../../model/kind-names.ts";
import type { ObjectRef } from "../../model/objects.ts";
import { Refusal } from "../../model/refusal.ts";
import { isAbsent, objectIn } from "./classify.ts";
import { Discovery } from "./discovery.ts";
import { objectPath, type Resource } from "./paths.ts";
import type { Call, SourcedAnswer, Transport } from "./transport.ts";

/**
 * Where a kind is served only in another version, `exact` finds nothing, `strict` refuses and `any` uses that version.
 */
export type Lookup = "exact" | "strict" | "any";

/** Requests about a kind, wherever the server keeps it. */
export class Client {
  readonly transport: Transport;
  readonly discovery: Discovery;

  constructor(transport: Transport) {
    this.transport = transport;
    this.discovery = new Discovery(transport);
  }

  async resource(kind: Kind, lookup: Lookup, signal: AbortSignal): Promise<Resource | undefined> {
    if (lookup === "exact") return this.discovery.find(kind, signal);
    const resource = await this.discovery.findAnyVersion(kind, signal);
    if (lookup === "strict" && resource && resource.apiVersion !== kind.apiVersion) {
      throw new Refusal(
        "UnknownKind",
        `${kind.kind} is not served as ${kind.apiVersion}, but as ${resource.apiVersion}`,
      );
    }
    return resource;
  }

  /** Undefined when the kind is not served. */
  async send(
    kind: Kind,
    lookup: Lookup,
    signal: AbortSignal,
    call: (resource: Resource) => Omit<Call, "signal">,
  ): Promise<SourcedAnswer | undefined> {
    for (let retried = false; ; retried = true) {
      const resource = await this.resource(kind, lookup, signal);
      if (!resource) return undefined;
      const answer = await this.transport.send({ ...call(resource), signal });
      if (answer.status !== 404 || isAbsent(answer)) return answer;
      // The path is unknown, so the kind's definition has changed since it was discovered.
      this.discovery.forget({ apiVersion: resource.apiVersion, kind: kind.kind });
      if (retried) throw notServed(kind);
    }
  }

  async get(ref: ObjectRef, lookup: Lookup, signal: AbortSignal, as?: string): Promise<JsonObject | undefined> {
    const answer = await this.send(ref, lookup, signal, (resource) => ({
      method: "GET",
      path: objectPath(resource, ref),
      as,
    }));
    return !answer || isAbsent(answer) ? undefined : objectIn(answer);
  }
}

export function notServed({ apiVersion, kind }: Kind): Refusal {
  return new Refusal("UnknownKind", `the cluster does not serve ${kind} in ${apiVersion}`);
}
