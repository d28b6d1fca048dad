import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { V1APIGroup, V1APIGroupList, V1APIResource, V1APIResourceList } from "@kubernetes/client-node";
import { cachedIn } from "../../helpers/cache.ts";
import { type Json, listAt, textAt } from "../../model/json.ts";
import { distinctKinds, type Kind, type KindNames, kindsCalled } from "../../model/kind-names.ts";
import { asWire, itemsOf, type Wire } from "../../model/kubernetes.ts";
import { groupOf } from "../../model/objects.ts";
import { isRefusal, Refusal } from "../../model/refusal.ts";
import { objectIn } from "./classify.ts";
import { type Resource, versionPath } from "./paths.ts";
import type { Answer, SourcedAnswer, Transport } from "./transport.ts";

const MIN_INTERVAL_MS = 200;
/** A word that stands for one kind may come to stand for a second, so names are not remembered for good. */
const NAMES_MS = 60_000;
// A shared request serves several callers, so only the transport's time-out or its closing may end it.
const NEVER = new AbortController().signal;

/** A fleet's clusters mostly serve the same kinds, and then share one table for each group version. */
const alike = new Map<string, ReadonlyMap<string, Resource>>();
const MOST_ALIKE = 1000;
/** Shared tables outlast the clusters that they came from, so one that is larger than any usual one is not shared. */
const LARGEST_SHARED = 32_000;
/** What a path counts for, however short its answer is. */
const LEAST_PATH_BYTES = 2048;

/** Which kinds a server serves. That a kind is served is remembered; that it is not is always asked afresh. */
export class Discovery {
  readonly #transport: Transport;
  readonly #served = new Map<string, ReadonlyMap<string, Resource>>();
  readonly #upcoming = new Map<string, Promise<Answer>>();
  readonly #resting = new Map<string, Promise<void>>();
  /** The size of the last answer for each path. */
  readonly #sizes = new Map<string, number>();
  #bytes = 0;
  #names: { at: number; kinds: KindNames[] } | undefined;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  async find({ apiVersion, kind }: Kind, signal: AbortSignal): Promise<Resource | undefined> {
    const known = this.#served.get(apiVersion)?.get(kind);
    if (known) return known;
    const answer = await this.#ask(versionPath(apiVersion), signal);
    if (answer.status === 404 && apiVersion !== "v1") return undefined;
    this.#learn(apiVersion, answer);
    return this.#served.get(apiVersion)?.get(kind);
  }

  /** The kind that is served under a plural name. */
  async kindOf(apiVersion: string, plural: string, signal: AbortSignal): Promise<(Resource & Kind) | undefined> {
    const answer = await this.#ask(versionPath(apiVersion), signal);
    if (answer.status !== 404) this.#learn(apiVersion, answer);
    const found = [...(this.#served.get(apiVersion) ?? [])].find(([, resource]) => resource.plural === plural);
    return found && { ...found[1], kind: found[0] };
  }

  /** Each kind in the first version that has it, which is the server's preferred one where possible. */
  async listable(signal: AbortSignal): Promise<{ kinds: Kind[]; silent: string[] }> {
    const { kinds, silent } = await this.#everything(signal);
    const listable = kinds.filter(({ verbs }) => verbs.includes("list") && verbs.includes("patch"));
    return { kinds: distinctKinds(listable).map(({ apiVersion, kind }) => ({ apiVersion, kind })), silent };
  }

  /** The kinds that kubectl would take this word for. */
  async called(word: string, signal: AbortSignal): Promise<Kind[]> {
    const known = this.#names && Date.now() - this.#names.at < NAMES_MS ? kindsCalled(word, this.#names.kinds) : [];
    if (known.length > 0) return known;
    const kinds = (await this.#everything(signal)).kinds.filter(({ verbs }) => verbs.includes("get"));
    this.#names = { at: Date.now(), kinds };
    return kindsCalled(word, kinds);
  }

  /** Each kind in each version, the server's preferred one first, and the group versions that did not answer. */
  async #everything(signal: AbortSignal): Promise<{ kinds: (KindNames & { verbs: Json[] })[]; silent: string[] }> {
    ensureReady(await this.#ask("/readyz", signal));
    const versions = (await this.#groups(signal)).flatMap(versionsOf);
    const kinds: (KindNames & { verbs: Json[] })[] = [];
    const silent: string[] = [];
    for (const apiVersion of ["v1", ...versions]) {
      const answer = await this.#ask(versionPath(apiVersion), signal).catch(async (error: unknown) => {
        if (!isRefusal(error, "Unreachable")) throw error;
        // The server behind one APIService may hang.
        return void ensureReady(await this.#ask("/readyz", signal));
      });
      if (answer?.status !== 200) silent.push(apiVersion);
      for (const item of answer?.status === 200 ? this.#learn(apiVersion, answer) : []) {
        const names = [textAt(item.name), textAt(item.singularName), ...listAt(item.shortNames).map(String)];
        kinds.push({ apiVersion, kind: textAt(item.kind), names, verbs: listAt(item.verbs) });
      }
    }
    return { kinds, silent };
  }

  async #groups(signal: AbortSignal): Promise<Wire<V1APIGroup>[]> {
    return itemsOf(asWire<V1APIGroupList>(objectIn(await this.#ask("/apis", signal))).groups);
  }

  /** Remembers the resources of one group version, and gives them without the subresources. */
  #learn(apiVersion: string, answer: Answer): Wire<V1APIResource>[] {
    const { resources } = asWire<V1APIResourceList>(objectIn(answer));
    const items = itemsOf(resources).filter(({ name }) => !textAt(name).includes("/"));
    const kinds = items.map(({ kind, name, namespaced }): [string, Resource] => [
      textAt(kind),
      { apiVersion, plural: textAt(name), namespaced: namespaced === true },
    ]);
    const text = JSON.stringify(kinds);
    const make = (): Map<string, Resource> => new Map(kinds);
    this.#served.set(apiVersion, text.length > LARGEST_SHARED ? make() : cachedIn(alike, MOST_ALIKE, text, make));
    return items;
  }

  /** The kind in the version asked for, or else in any other. Undefined is certain enough to act on as an absence. */
  async findAnyVersion(wanted: Kind, signal: AbortSignal): Promise<Resource | undefined> {
    const exact = await this.find(wanted, signal);
    if (exact) return exact;
    // A server that is still starting lists only some of its kinds.
    ensureReady(await this.#ask("/readyz", signal));
    const group = groupOf(wanted.apiVersion);
    const versions = group ? versionsOf((await this.#groups(signal)).find(({ name }) => name === group)) : ["v1"];
    for (const apiVersion of versions) {
      const other = await this.find({ apiVersion, kind: wanted.kind }, signal);
      if (other) return other;
    }
    return undefined;
  }

  forget({ apiVersion, kind }: Kind): void {
    const others = [...(this.#served.get(apiVersion) ?? [])].filter(([name]) => name !== kind);
    this.#served.set(apiVersion, new Map(others));
  }

  /** Beyond the cluster's bound, all that was learnt is dropped. */
  #counted(path: string, answer: SourcedAnswer): Answer {
    const { discoveryBytes } = this.#transport.budget.bounds;
    if (discoveryBytes === Infinity) return answer;
    const bytes = Math.max(answer.bytes, LEAST_PATH_BYTES);
    this.#bytes += bytes - (this.#sizes.get(path) ?? 0);
    this.#sizes.set(path, bytes);
    if (this.#bytes <= discoveryBytes) return answer;
    this.#bytes = 0;
    this.#sizes.clear();
    this.#served.clear();
    throw new Refusal("Unavailable", `the lists of its kinds are larger than ${discoveryBytes / 2 ** 20} MiB`);
  }

  /** An answer that is no older than this call. Callers share one request, and requests for a path are spaced out. */
  #ask(path: string, signal: AbortSignal): Promise<Answer> {
    const answer =
      this.#upcoming.get(path) ??
      Promise.resolve(this.#resting.get(path)).then(() => {
        this.#upcoming.delete(path);
        const rest = sleep(MIN_INTERVAL_MS).then(() => void this.#resting.delete(path));
        this.#resting.set(path, rest);
        return this.#transport.send({ method: "GET", path, signal: NEVER }).then((sent) => this.#counted(path, sent));
      });
    this.#upcoming.set(path, answer);
    return new Promise((resolve, reject) => {
      const interrupt = (): void => reject(new Refusal("Interrupted", "the request was stopped"));
      if (signal.aborted) interrupt();
      setMaxListeners(0, signal);
      signal.addEventListener("abort", interrupt);
      void answer.then(resolve, reject).finally(() => signal.removeEventListener("abort", interrupt));
    });
  }
}

function versionsOf(group: Wire<V1APIGroup> | undefined): string[] {
  return itemsOf(group?.versions).map(({ groupVersion }) => textAt(groupVersion));
}

/** Takes the answer to `/readyz`. Every user may read that, but gets 403 until a starting server has loaded its roles. */
export function ensureReady({ status }: Answer): void {
  if (status !== 200) throw new Refusal("Unreachable", `it is not ready: /readyz answered ${status}`);
}
