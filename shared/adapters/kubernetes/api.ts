import type { V1Status } from "@kubernetes/client-node";
import { type Change, type ClusterApi, ClusterError, type Query } from "../../model/cluster.ts";
import { at, isObject, type Json, type JsonObject, listAt, objectAt, textAt, tryJson } from "../../model/json.ts";
import { asWire, metadataOf, versionOf } from "../../model/kubernetes.ts";
import { ANY_VERSION } from "../../model/objects.ts";
import { isRefusal, Refusal } from "../../model/refusal.ts";
import { TooLarge } from "./bounds.ts";
import { classify, objectIn } from "./classify.ts";
import { type Client, type Lookup, notServed } from "./client.ts";
import { ensureReady } from "./discovery.ts";
import { identify } from "./identify.ts";
import { collectionPath, objectPath, type Resource } from "./paths.ts";
import { type Answer, CutOff, type SourcedAnswer } from "./transport.ts";

// Whole objects can hold a megabyte each.
const PAGE_SIZE = { whole: 100, metadata: 500 };
/** For a listing one of whose pages was cut off. */
const SMALL_PAGE_SIZE = 5;
/** A version becomes the value of a label. */
const MOST_VERSION_LENGTH = 63;
/** A watch never says that it has caught up with the present. */
const REPLAY_MS = 5000;

type WatchEvent = { type: Change["type"]; object: JsonObject };

export function clusterApi(client: Client): ClusterApi {
  const { transport } = client;
  let gitVersion = "";

  function askPage(
    query: Query,
    signal: AbortSignal,
    metadataOnly: boolean,
    parameters: Record<string, string>,
  ): Promise<SourcedAnswer | undefined> {
    return client.send(query, lookupFor(query), signal, (resource) => ({
      method: "GET",
      path: queryPath(resource, query, parameters),
      accept: metadataOnly ? acceptOnly("PartialObjectMetadataList") : undefined,
      as: query.as,
    }));
  }

  async function probe(signal: AbortSignal): Promise<string> {
    ensureReady(await transport.send({ method: "GET", path: "/readyz", signal }));
    // Anyone may read /readyz and /version, but only an authenticated user /api.
    const answers: Answer[] = [];
    // In turn, since a second connection to each cluster of a fleet costs more than the wait.
    for (const path of ["/version", "/api"]) answers.push(await transport.send({ method: "GET", path, signal }));
    const [version] = answers.map((answer) => {
      if (answer.status === 200) return objectIn(answer);
      // A server that is ready, and limits our requests, has let us in.
      if (answer.status === 429 && gitVersion) return { gitVersion };
      throw new Refusal("Unreachable", `it does not let us in: ${classify(answer).message}`);
    });
    gitVersion = textAt(version, "gitVersion").slice(0, MOST_VERSION_LENGTH);
    return gitVersion;
  }

  /** `anyMoment` takes the server's offer to go on among newer objects, once the first page's moment is compacted away. */
  async function* pages(
    query: Query,
    signal: AbortSignal,
    { from, metadataOnly, anyMoment }: { from: string; metadataOnly: boolean; anyMoment: boolean },
  ): ReturnType<ClusterApi["pages"]> {
    const { apiVersion, kind } = query;
    const { listingBytes, listingPages } = transport.budget.bounds;
    let limit = metadataOnly ? PAGE_SIZE.metadata : PAGE_SIZE.whole;
    const ask = (token: string): ReturnType<typeof askPage> =>
      askPage(query, signal, metadataOnly, { limit: String(limit), continue: token }).catch((error: unknown) => {
        if (!(error instanceof CutOff) || limit === SMALL_PAGE_SIZE) throw error;
        limit = SMALL_PAGE_SIZE;
        return ask(token);
      });
    let [next, count, bytes] = [from, 0, 0];
    do {
      if (++count > listingPages || bytes > listingBytes) {
        const most = `${listingPages} pages or ${listingBytes / 2 ** 20} MiB`;
        throw new Refusal("Unavailable", `the listing of ${kind} goes on beyond ${most}`);
      }
      let answer = await ask(next);
      const offered = anyMoment && answer?.status === 410 && continueOf(answer.body);
      if (offered) answer = await ask(offered);
      if (!answer && next) throw notServed(query);
      if (!answer) return;
      bytes += answer.bytes;
      const found = objectIn(answer);
      if (found.items !== null && !Array.isArray(found.items))
        throw new Refusal("Unavailable", "the answer is not a list");
      next = continueOf(found);
      const objects = listAt(found, "items")
        .filter(isObject)
        .map((item) => ({
          ...(metadataOnly ? { metadata: objectAt(item, "metadata") } : item),
          apiVersion: metadataOnly ? apiVersion : textAt(found, "apiVersion") || apiVersion,
          kind,
        }));
      yield { objects, next };
    } while (next);
  }

  async function* list(query: Query, signal: AbortSignal, metadataOnly: boolean): AsyncIterable<JsonObject[]> {
    for await (const { objects } of pages(query, signal, { from: "", metadataOnly, anyMoment: false })) yield objects;
  }

  async function* watch(query: Query, from: string, timeoutMs: number, signal: AbortSignal): AsyncIterable<Change[]> {
    for await (const events of watchEvents(query, from, timeoutMs, signal, acceptOnly("PartialObjectMetadata"))) {
      yield events.map(({ type, object }) => ({
        type,
        metadata: metadataOf(object),
        resourceVersion: versionOf(object),
      }));
    }
  }

  async function* deletedSince(query: Query, from: string, signal: AbortSignal): AsyncIterable<JsonObject> {
    for await (const events of watchEvents(query, from, REPLAY_MS, signal, undefined)) {
      yield* events.filter(({ type }) => type === "DELETED").map(({ object }) => object);
    }
  }

  async function* watchEvents(
    query: Query,
    from: string,
    timeoutMs: number,
    signal: AbortSignal,
    accept: string | undefined,
  ): AsyncIterable<WatchEvent[]> {
    const resource = await client.resource(query, lookupFor(query), signal);
    if (!resource) throw notServed(query);
    const seconds = Math.max(1, Math.round(timeoutMs / 1000));
    const parameters = {
      watch: "true",
      allowWatchBookmarks: "true",
      resourceVersion: from,
      timeoutSeconds: `${seconds}`,
    };
    const path = queryPath(resource, query, parameters);
    const hold = transport.budget.hold();
    let unfinished = "";
    try {
      for await (const piece of transport.stream(
        { method: "GET", path, accept, signal, as: query.as },
        seconds * 1000,
      )) {
        if (typeof piece !== "string") {
          if (piece.status !== 404) throw classify(piece);
          client.discovery.forget({ ...query, apiVersion: resource.apiVersion });
          throw notServed(query);
        }
        if (piece === "") yield [];
        const lines = piece.split("\n");
        hold.add(piece.length);
        lines[0] = unfinished + lines[0];
        unfinished = lines.pop() ?? "";
        if (lines.length === 0) continue;
        hold.release();
        await transport.budget.pace(lines.length, signal);
        yield* eventsIn(lines);
      }
    } catch (error) {
      throw error instanceof TooLarge ? new CutOff("Unreachable", error.message) : error;
    } finally {
      hold.release();
    }
    if (unfinished) throw new Refusal("Unreachable", "the watch ended in the middle of an event");
  }

  return {
    probe: (signal) => probe(signal).catch(rethrowForCluster),
    identify: (signal) => identify(transport, signal).catch(rethrowForCluster),
    get: (ref, signal, as) =>
      client.get(ref, ref.apiVersion.endsWith(`/${ANY_VERSION}`) ? "any" : "strict", signal, as).catch(rethrow),
    list: (query, signal, options) => translated(list(query, signal, options?.metadataOnly ?? false)),
    pages: (query, from, signal, options) =>
      translated(pages(query, signal, { from, metadataOnly: options?.metadataOnly ?? false, anyMoment: true })),
    kinds: (signal) => client.discovery.listable(signal).catch(rethrow),
    kindsCalled: (word, signal) => client.discovery.called(word, signal).catch(rethrow),
    async resourceVersion(query, signal) {
      const found = await askPage(query, signal, true, { limit: "1" })
        .then((answer) => answer && objectIn(answer))
        .catch(rethrow);
      return found && versionOf(found);
    },
    async proxy(namespace, service, path, signal, as) {
      const services = { apiVersion: "v1", plural: "services", namespaced: true };
      const call = {
        method: "GET",
        path: `${objectPath(services, { namespace, name: service })}/proxy${path}`,
        signal,
        as,
      } as const;
      const answer = await transport.send(call).catch(rethrow);
      if (answer.status === 200) return answer.body;
      // The answer may be the Service's own, which says nothing about the cluster.
      const { kind, message } = asWire<V1Status>(answer.body);
      const said = kind === "Status" ? textAt(message).slice(0, 300) : "";
      throw new ClusterError("Refused", `the answer through the API server was ${answer.status}${said && `: ${said}`}`);
    },
    watch: (...watched) => translated(watch(...watched)),
    deletedSince: (...asked) => translated(deletedSince(...asked)),
  };
}

/** One bunch of changes, if there are any, and then the error that follows them, if there is one. */
function* eventsIn(lines: string[]): Iterable<WatchEvent[]> {
  const changes: WatchEvent[] = [];
  for (const event of lines.filter(Boolean).map(tryJson)) {
    const type = textAt(event, "type");
    if (type === "ERROR" || type === "") {
      if (changes.length > 0) yield changes;
      throw classify({ status: Number(at(event, "object", "code") ?? 200), body: at(event, "object") });
    }
    changes.push({ type: type as Change["type"], object: objectAt(event, "object") });
  }
  if (changes.length > 0) yield changes;
}

/** The token for the next page. A list has it, and so has the Status that says that an earlier token has expired. */
function continueOf(body: Json | undefined): string {
  return textAt(asWire<V1Status>(body).metadata?.continue);
}

function lookupFor({ anyVersion }: Query): Lookup {
  return anyVersion ? "any" : "strict";
}

function queryPath(resource: Resource, query: Query, parameters: Record<string, string>): string {
  const fieldSelector = query.name && `metadata.name=${query.name.replace(/[\\,=]/g, "\\$&")}`;
  const all = Object.entries({ ...parameters, labelSelector: query.labelSelector, fieldSelector });
  const search = new URLSearchParams(all.filter((pair): pair is [string, string] => Boolean(pair[1])));
  return `${collectionPath(resource, query.namespace)}?${search}`;
}

/** An aggregated server that cannot send metadata alone may send whole objects. */
function acceptOnly(form: string): string {
  return `application/json;as=${form};g=meta.k8s.io;v=v1,application/json`;
}

async function* translated<T>(items: AsyncIterable<T>): AsyncIterable<T> {
  try {
    yield* items;
  } catch (error) {
    rethrow(error);
  }
}

/** For the requests of a probe, whose failure is the whole cluster's. */
function rethrowForCluster(error: unknown): never {
  if (!isRefusal(error, "Unreachable")) return rethrow(error);
  throw new ClusterError("Unreachable", `cannot reach the cluster: ${error.message}`);
}

export function rethrow(error: unknown): never {
  if (!(error instanceof Refusal)) throw error;
  const { code, message, detail } = error;
  // A read sends no object, so only the server's own troubles, such as a failed conversion, could quote one.
  const said = detail && code !== "Unavailable" ? `${message}: ${detail}` : message;
  if (code === "Forbidden" || code === "Expired" || code === "PlatformFault") throw new ClusterError(code, said);
  throw new ClusterError(code === "Unreachable" || code === "Interrupted" ? "Unreachable" : "Refused", said);
}
