import { setTimeout as sleep } from "node:timers/promises";
import type { V1CustomResourceDefinition, V1Preconditions, V1Status } from "@kubernetes/client-node";
import { isAbsent, objectIn } from "../../adapters/kubernetes/classify.ts";
import { type Client, notServed } from "../../adapters/kubernetes/client.ts";
import { collectionPath, objectPath, type Resource } from "../../adapters/kubernetes/paths.ts";
import type { Answer, Call } from "../../adapters/kubernetes/transport.ts";
import { breachOf } from "../../model/confinement.ts";
import { at, canonicalJson, isObject, type Json, type JsonObject, objectAt, textAt } from "../../model/json.ts";
import { asWire, itemsOf, uidOf, versionOf, type Wire } from "../../model/kubernetes.ts";
import { conditionOf, refOf } from "../../model/objects.ts";
import { isRefusal, Refusal } from "../../model/refusal.ts";
import type { Backend, WriteOptions } from "../objects/backend.ts";
import { inNamespace } from "../objects/wanted.ts";

// No stored object has this version, so an apply that carries it creates the object or answers 409.
const CREATE_ONLY = { resourceVersion: "1" };
const ESTABLISHED_WITHIN_MS = 10_000;

export function kubernetesBackend(client: Client): Backend {
  async function send(
    object: JsonObject,
    { signal, as, confinement }: Pick<WriteOptions, "signal" | "as" | "confinement">,
    call: (resource: Resource) => Omit<Call, "signal">,
  ): Promise<Answer> {
    const answer = await client.send(refOf(object), "exact", signal, (resource) => {
      const breach = confinement && !resource.namespaced && breachOf(confinement, { ...refOf(object), namespace: "" });
      if (breach) throw new Refusal("Invalid", `it is refused: ${breach}`);
      return { ...call(resource), as };
    });
    if (!answer) throw notServed(refOf(object));
    return answer;
  }

  return {
    hasControllers: true,

    get: (ref, signal, as) =>
      client.get(ref, "any", signal, as).catch((error: unknown) => {
        // No object can have such a name.
        if (!isRefusal(error, "Invalid")) throw error;
        return undefined;
      }),

    async apply(object, live, options) {
      const applyTo = (suffix: string, conditions: JsonObject): Promise<Answer> =>
        send(object, options, (resource) => ({
          method: "PATCH",
          path: `${objectPath(resource, refOf(object))}${suffix}?force=true&${parameters(options)}`,
          contentType: "application/apply-patch+yaml",
          body: withMetadata(scoped(object, resource), conditions),
        }));
      const answer = await applyTo("", live ? preconditions(live) : CREATE_ONLY);
      let stored = live ? changed(answer) : objectIn(answer, true);
      // A dry run has created nothing that could have a subresource.
      for (const name of options.dryRun && !live ? [] : (options.subresources ?? [])) {
        const part = await applyTo(`/${encodeURIComponent(name)}`, preconditions(stored));
        if (part.status === 404) throw new Refusal("Invalid", `its kind has no subresource ${name}`);
        stored = objectIn(part, true);
      }
      return stored;
    },

    async amend(next, live, options) {
      const answer = await send(live, options, (resource) => ({
        method: "PATCH",
        path: `${objectPath(resource, refOf(live))}?fieldValidation=Strict&${parameters(options)}`,
        contentType: "application/merge-patch+json",
        body: withMetadata(mergePatch(live, next), preconditions(live)),
      }));
      return changed(answer);
    },

    async delete(live, options) {
      const { dryRun } = options;
      const answer = await send(live, options, (resource) => ({
        method: "DELETE",
        path: objectPath(resource, refOf(live)),
        body: { propagationPolicy: "Background", preconditions: preconditions(live), dryRun: dryRun ? ["All"] : [] },
      }));
      if (!isAbsent(answer)) objectIn(answer, true);
    },

    async validate(object, options) {
      const answer = await send(object, options, (resource) => ({
        method: "POST",
        path: `${collectionPath(resource, refOf(object).namespace || "default")}?dryRun=All&fieldValidation=Strict`,
        body: scoped(object, resource),
      }));
      // The server finds the name taken only after the object has passed everything else.
      if (asWire<V1Status>(answer.body).reason !== "AlreadyExists") objectIn(answer);
    },

    async established(definition, signal) {
      const { spec } = asWire<V1CustomResourceDefinition>(definition);
      const kind = textAt(spec?.names?.kind);
      const served = itemsOf(spec?.versions).find((version) => version.served === true);
      const apiVersion = `${textAt(spec?.group)}/${textAt(served?.name)}`;
      const deadline = Date.now() + ESTABLISHED_WITHIN_MS;
      while (Date.now() < deadline) {
        const live = await client.get(refOf(definition), "exact", signal);
        const names = conditionOf(live, "NamesAccepted");
        if (names?.status === "False")
          throw new Refusal("Unavailable", "its names are taken by another definition", {
            detail: textAt(names.message),
          });
        // Discovery follows the condition by a moment.
        const established = conditionOf(live, "Established")?.status === "True";
        if (established && (!served || (await client.discovery.find({ apiVersion, kind }, signal)))) return;
        await sleep(50);
      }
      throw new Refusal("Unavailable", "it is not established yet");
    },
  };
}

function parameters({ manager, dryRun }: WriteOptions): string {
  return `fieldManager=${encodeURIComponent(manager)}${dryRun ? "&dryRun=All" : ""}`;
}

function preconditions(live: JsonObject): Wire<V1Preconditions> {
  return { uid: uidOf(live), resourceVersion: versionOf(live) };
}

function withMetadata(object: JsonObject, fields: JsonObject): JsonObject {
  return { ...object, metadata: { ...objectAt(object, "metadata"), ...fields } };
}

function scoped(object: JsonObject, { namespaced }: Resource): JsonObject {
  return namespaced ? object : inNamespace(object, "");
}

/** The answer to a write to an object that was there a moment ago. */
function changed(answer: Answer): JsonObject {
  if (isAbsent(answer)) throw new Refusal("Stale", "it was deleted meanwhile");
  return objectIn(answer, true);
}

/** The JSON merge patch (RFC 7386) that turns one object into the other. */
function mergePatch(from: JsonObject, to: JsonObject): JsonObject {
  const changes = Object.keys({ ...from, ...to }).flatMap((field): [string, Json][] => {
    const [before, after] = [at(from, field), at(to, field)];
    if (canonicalJson(before) === canonicalJson(after)) return [];
    return [[field, isObject(before) && isObject(after) ? mergePatch(before, after) : (after ?? null)]];
  });
  return Object.fromEntries(changes);
}
