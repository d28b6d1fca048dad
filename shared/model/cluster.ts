import type { JsonObject } from "./json.ts";
import type { Kind } from "./kind-names.ts";
import type { ObjectRef } from "./objects.ts";
import type { Reason } from "./problem.ts";

export type EksAccess = { type: "eks"; name: string; region: string; roleArn?: string };
/** The ways that need this process's AWS identity. */
export type AwsAccess = EksAccess | { type: "secretsManager"; secretId: string; context?: string };

/** How to reach a cluster. Paths are absolute. */
export type Access =
  | { type: "directory"; path: string }
  | { type: "kubeconfigFile"; path: string; context?: string }
  | {
      type: "kubeconfigSecret";
      namespace: string;
      name: string;
      /** The Secret to read where that one does not exist. */
      otherwise?: string;
      /** Without it, the first of `prefer` that the Secret has, or else its first key. */
      key?: string;
      prefer?: string[];
      /** Of the cluster object. */
      uid?: string;
    }
  | { type: "inCluster" }
  /** Through the agent that has joined under this `namespace/name`. */
  | { type: "agent"; cluster: string }
  | AwsAccess;

/** What an adapter connects with: a kubeconfig Secret has been read by now. */
export type Credentials = Exclude<Access, { type: "kubeconfigSecret" }> | { type: "kubeconfigText"; text: string };

/** What has happened to a cluster's contents behind fairlead's back. */
export interface Upheavals {
  /** How often another cluster was found in its place, and how often it was found restored from a backup. */
  rebuilds: number;
  restores: number;
  /** The `uid` that the cluster's own object had before the last rebuild. Objects in files have none. */
  rebuiltUnder: string;
}

export const NO_UPHEAVALS: Upheavals = { rebuilds: 0, restores: 0, rebuiltUnder: "" };

export interface Cluster {
  /**
   * Stands for the cluster in records, and so in the marks on objects. It is the name under which the cluster was first
   * met, and outlasts a rename. A cluster that was met under two names has two keys, and is two of these.
   */
  key: string;
  /** `namespace/name`, as users call the cluster now. */
  name: string;
  upheavals: Upheavals;
  /** As selectors and templates see it. */
  object: JsonObject;
  /** A GitopsCluster that stands for the same cluster under the same name. Selectors see its labels too. */
  twin?: JsonObject;
  /** False where no selector may find it. */
  selectable: boolean;
  access: Access;
  /** What its own object says is still missing before it can be used. */
  unready?: Reason;
  /** Its machines exist, whether or not it is ready. */
  provisioned: boolean;
  paused: boolean;
  management: boolean;
}

/** The `namespace/name` of the cluster that an object reference means. */
export function clusterNameOf({ namespace, name }: { namespace?: unknown; name?: unknown }): string {
  return `${namespace || "default"}/${name}`;
}

/** Who a cluster says that it is. */
export interface Sighting {
  /** Of the Namespace kube-system, which lasts exactly as long as the cluster. */
  uid: string;
  server: string;
  /** Where the cluster's storage stands, if we may list that Namespace. Only a restore makes it fall. */
  resourceVersion: string | undefined;
}

/** A set of objects of one kind. An empty or absent field narrows nothing. */
export interface Query {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name?: string;
  /** In the API server's syntax. */
  labelSelector?: string;
  /** A user to impersonate. */
  as?: string;
  /** Another version of the kind will do where this one is not served. */
  anyVersion?: boolean;
}

export interface Change {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  /** Only the object's `metadata`, never its content. */
  metadata: JsonObject;
  resourceVersion: string;
}

/** Reads one cluster. Every failure is a ClusterError. */
export interface ClusterApi {
  /** Asks whether the server is ready and takes our credentials, and gives its version, such as `v1.34.3`. */
  probe(signal: AbortSignal): Promise<string>;
  /** Undefined where the server does not tell us. */
  identify(signal: AbortSignal): Promise<Sighting | undefined>;
  /** Undefined only when the server says that there is no such object, or serves no such kind in any version. */
  get(ref: ObjectRef, signal: AbortSignal, as?: string): Promise<JsonObject | undefined>;
  /** Pages of objects, each with `apiVersion` and `kind`. A listing that cannot be finished throws. */
  list(query: Query, signal: AbortSignal, options?: { metadataOnly?: boolean }): AsyncIterable<JsonObject[]>;
  /**
   * The same from the page with the token `from`, each with the next one's token. The first and the one after the last
   * have the empty token. A listing that is too old for the server goes on among the objects as they are now.
   */
  pages(
    query: Query,
    from: string,
    signal: AbortSignal,
    options?: { metadataOnly?: boolean },
  ): AsyncIterable<{ objects: JsonObject[]; next: string }>;
  /** Every kind that can be listed, in one version each, and the group versions that did not say which they have. */
  kinds(signal: AbortSignal): Promise<{ kinds: Pick<Query, "apiVersion" | "kind">[]; silent: string[] }>;
  /** The kinds that kubectl would take this word for, such as `deploy` or `deployments.v1.apps`. */
  kindsCalled?(word: string, signal: AbortSignal): Promise<Kind[]>;
  /** Gets JSON from a Service through the API server. `service` is `[scheme:]name[:port]`. */
  proxy?(namespace: string, service: string, path: string, signal: AbortSignal, as?: string): Promise<unknown>;
  /** The version to watch from, or undefined when the kind is not served. */
  resourceVersion(query: Query, signal: AbortSignal): Promise<string | undefined>;
  /**
   * Changes after `from`, in the bunches in which they arrive. An empty bunch says that the watch is open. It ends when
   * the server closes it after `timeoutMs`; a stream that is cut, or stays open and silent past that, throws.
   */
  watch(query: Query, from: string, timeoutMs: number, signal: AbortSignal): AsyncIterable<Change[]>;
  /** The objects that were deleted after `from`, whole and as they last were. `Expired` where the server has forgotten. */
  deletedSince(query: Query, from: string, signal: AbortSignal): AsyncIterable<JsonObject>;
}

/** Writes to objects that fairlead does not own, such as a rule's status. Every failure is a ClusterError. */
export interface ClusterWriter {
  /** A JSON merge patch. False when the object is gone, or no longer has the `resourceVersion` that the patch names. */
  patch(ref: ObjectRef, patch: JsonObject, signal: AbortSignal, subresource?: "status"): Promise<boolean>;
  create(object: JsonObject, signal: AbortSignal): Promise<void>;
  /** Does nothing once the object with this `uid` is gone. */
  delete(ref: ObjectRef, uid: string, signal: AbortSignal): Promise<void>;
}

/**
 * `Unreachable` may be about the whole cluster, credentials included. The engine then probes it, and makes the error
 * `Unanswered` if it is well. After a `PlatformFault` nothing is known about it. The others are about one request.
 */
export type ClusterErrorCode = "Unreachable" | "Unanswered" | "PlatformFault" | "Forbidden" | "Expired" | "Refused";

/** Its message never quotes an object's content or a credential. */
export class ClusterError extends Error {
  override readonly name = "ClusterError";
  readonly code: ClusterErrorCode;

  constructor(code: ClusterErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }

  /** Whether any other request to the cluster would have failed in the same way. */
  get stopsAll(): boolean {
    return this.code === "Unreachable" || this.code === "PlatformFault";
  }
}
