import { forEach } from "../../helpers/concurrency.ts";
import { type ClusterApi, ClusterError, type Query } from "../../model/cluster.ts";
import { HOOKS } from "../../model/hook.ts";
import { type JsonObject, textAt } from "../../model/json.ts";
import { metadataOf } from "../../model/kubernetes.ts";
import { groupOf, isTerminating, type ObjectRef, objectKey, refOf } from "../../model/objects.ts";
import type { Withdrawal } from "../../model/rule.ts";
import type { KnownCluster } from "../catalog/clusters.ts";
import { HOLDERS, type Revision } from "../catalog/revision.ts";
import { askCluster, listAll } from "../clusters/health.ts";
import type { Context } from "../context.ts";
import { AWAITED, isRule, lastPolicyOf } from "./departures.ts";
import { catalogQueries, essenceOf, ruleKeyOf, ruleKindOf, sameKind } from "./kinds.ts";

/** By `objectKey`. */
export type Objects = Map<string, JsonObject>;

export function objectsOf({ source }: Pick<Revision, "source">): Objects {
  return new Map(source.objects?.map((object) => [objectKey(refOf(object)), object]));
}

/** The templates and Secrets that a revision's rules and Webhooks name and its files do not hold, by `objectKey`. */
export function referredBy(revision: Revision): Map<string, ObjectRef> {
  const read = objectsOf(revision);
  const refs = [...revision.rules.values()].flatMap(({ describe }) => describe?.refers ?? []);
  refs.push(...HOOKS.in(revision).map(({ secret }) => secret));
  const isWritten = (ref: ObjectRef): boolean =>
    revision.standIns.has(objectKey(ref)) || (revision.documents.has(objectKey(ref)) && !read.has(objectKey(ref)));
  const wanted = refs.filter((ref) => HOLDERS.some((kind) => sameKind(kind, ref)) && !isWritten(ref));
  return new Map(wanted.map((ref) => [objectKey(ref), ref]));
}

/** One look at the management cluster. Whatever cannot be read stays as the running revision has it. */
export class Observation {
  /** Something could not be read that may well be readable in a moment. */
  incomplete = false;
  /**
   * The rules that someone has deleted, each with its last policy. A rule that went with its CRD, or whose policy is
   * unknown, is left out.
   */
  readonly deleted = new Map<string, Withdrawal>();
  /** Clusters or ClusterSets have gone with their CRD. */
  uninstalled = false;
  readonly #ctx: Context;
  readonly #running: Revision;
  readonly #earlier: Objects;
  readonly #templates = new Map<string, JsonObject | undefined>();
  #awaitsWatch = false;
  #listed: Promise<JsonObject[][]> | undefined;

  constructor(ctx: Context, running: Revision) {
    this.#ctx = ctx;
    this.#running = running;
    this.#earlier = objectsOf(running);
  }

  /** The rules and clusters, and the templates that this revision names. Nothing is asked for twice. */
  async objectsFor(revision: Revision): Promise<Objects> {
    const { kinds, signal } = this.#ctx;
    this.#listed ??= Promise.all(catalogQueries(kinds).map((query) => this.#list(query)));
    const listed = (await this.#listed).flat();
    if (this.#awaitsWatch) {
      // Change nothing until the watch tells the deleted rule's last policy. Otherwise: (1) a user sets the rule to
      // leave its objects, and deletes the rule with its EventSource; (2) this listing shows both gone, but not the
      // edit; (3) the next catalog lacks the EventSource, and the rule withdraws its objects under the old policy.
      this.incomplete = true;
      return this.#earlier;
    }
    const referred = referredBy(revision);
    await forEach(referred, async ([key, ref]) => {
      if (this.#templates.has(key)) return;
      this.#templates.set(key, await this.#ask((api) => api.get(ref, signal), this.#earlier.get(key)));
    });
    const templates = [...referred.keys()].map((key) => this.#templates.get(key));
    const objects = [...listed, ...templates.filter((template) => template !== undefined)];
    return new Map(objects.map((object) => [objectKey(refOf(object)), essenceOf(kinds, object)]));
  }

  #list(query: Query): Promise<JsonObject[]> {
    const { kinds, signal } = this.#ctx;
    const earlier = [...this.#earlier.values()].filter((object) => sameKind(object, query));
    return this.#ask(async (api) => {
      // Another controller's finalizer may hold a deleted object for ever.
      const listed = await listAll(api, query, signal);
      const objects = listed.filter((object) => !isTerminating(object));
      const keys = new Set(objects.map((object) => objectKey(refOf(object))));
      const gone = earlier.filter((object) => !keys.has(objectKey(refOf(object))));
      const definition = gone.length > 0 ? await definitionOf(api, query, signal) : undefined;
      if (definition === FORBIDDEN) return objects;
      for (const object of gone) {
        const ordered = definition !== undefined && hasOutlived(definition, object);
        if (!ruleKindOf(kinds, query)) this.uninstalled ||= !ordered;
        else if (ordered && isRule(this.#running, object)) await this.#noteDeleted(query, object, listed);
      }
      return objects;
    }, earlier);
  }

  async #noteDeleted(query: Query, known: JsonObject, listed: JsonObject[]): Promise<void> {
    const key = ruleKeyOf(refOf(known));
    const terminating = listed.find((object) => ruleKeyOf(refOf(object)) === key);
    const policy = await lastPolicyOf(this.#ctx, this.#running, query, known, terminating);
    if (policy === AWAITED) this.#awaitsWatch = true;
    else if (policy) this.deleted.set(key, policy);
  }

  async #ask<Answer>(ask: (api: ClusterApi) => Promise<Answer>, otherwise: Answer): Promise<Answer> {
    try {
      return await askCluster(this.#ctx, this.#running, this.#running.management as KnownCluster, ask);
    } catch (error) {
      if (!(error instanceof ClusterError) || this.#ctx.signal.aborted) throw error;
      // A forbidden watch says so in the status, and asks for another observation at each of its retries.
      if (error.code !== "Forbidden") this.incomplete = true;
      return otherwise;
    }
  }
}

const FORBIDDEN = "forbidden";

async function definitionOf(
  api: ClusterApi,
  { apiVersion, kind }: Query,
  signal: AbortSignal,
): Promise<JsonObject | undefined | typeof FORBIDDEN> {
  const name = `${kind.toLowerCase()}s.${groupOf(apiVersion)}`;
  const ref = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", namespace: "", name };
  return api.get(ref, signal).catch((error: unknown) => {
    if (!(error instanceof ClusterError) || error.code !== "Forbidden") throw error;
    return FORBIDDEN;
  });
}

/** A CRD that is younger than the object was removed and installed again while we were not looking. */
function hasOutlived(definition: JsonObject, object: JsonObject): boolean {
  const createdAt = (each: JsonObject): string => textAt(metadataOf(each).creationTimestamp);
  return !isTerminating(definition) && createdAt(definition) <= createdAt(object);
}
