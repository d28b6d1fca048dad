// Objects of the kinds that Kubernetes defines, with the types of its own client. Nothing of that client is loaded.
import type { CoreV1Event, V1Job, V1ObjectMeta } from "@kubernetes/client-node";
import { at, isObject, type Json, type JsonObject, objectAt, textAt } from "./json.ts";
import { conditionOf, type ObjectRef } from "./objects.ts";
import type { Reason } from "./problem.ts";

/**
 * One of the client's types as JSON. A time is text, a field such as `_continue` has its real name, and every field may
 * be absent, since an object from a user's file has not been validated.
 */
export type Wire<Model> = Model extends Date
  ? string
  : Model extends (infer Item)[]
    ? Wire<Item>[]
    : Model extends Json
      ? Model
      : { [Field in keyof Model as Field extends `_${infer Name}` ? Name : Field]?: Wire<Model[Field]> };

/**
 * The same object, or an empty one for any other value. Its fields are not checked: reach them with `?.`, pass a list
 * through `itemsOf`, and pass text through `textAt` where null or a number would do harm.
 */
export function asWire<Model>(value: Json | undefined): Wire<Model> {
  return objectAt(value) as Wire<Model>;
}

/** The maps in a list, and none where there is no list. */
export function itemsOf<Item>(list: Item[] | undefined): Item[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

export function metadataOf(object: Json | undefined): Wire<V1ObjectMeta> {
  return asWire<V1ObjectMeta>(at(object, "metadata"));
}

export function uidOf(object: Json | undefined): string {
  return textAt(metadataOf(object).uid);
}

export function versionOf(object: Json | undefined): string {
  return textAt(metadataOf(object).resourceVersion);
}

/** A time as Kubernetes writes it, in whole seconds. */
export function timestampOf(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+/, "");
}

export type JobOutcome = { phase: "running" | "succeeded" } | { phase: "failed"; reason: string; message: string };

export function outcomeOfJob(job: Wire<V1Job>): JobOutcome {
  if (conditionOf(job, "Complete")?.status === "True") return { phase: "succeeded" };
  const failed = conditionOf(job, "Failed");
  if (failed?.status !== "True") return { phase: "running" };
  return { phase: "failed", reason: textAt(failed.reason), message: textAt(failed.message) };
}

/** With an `id` the Event has a fixed name, so that a repeat finds the Event there. Without one, the server names it. */
export function eventAbout(
  { namespace, ...about }: ObjectRef & { uid: string },
  { code, message, warning, at, id }: Reason & { warning: boolean; at: number; id?: string },
): Wire<CoreV1Event> {
  const prefix = about.name.slice(0, 200).replace(/[^a-z0-9]+$/, "");
  return {
    apiVersion: "v1",
    kind: "Event",
    metadata: {
      ...(id === undefined ? { generateName: `${prefix}-` } : { name: `${prefix}.${id}` }),
      namespace: namespace || "default",
    },
    involvedObject: { ...about, ...(namespace && { namespace }) },
    type: warning ? "Warning" : "Normal",
    reason: code,
    message,
    source: { component: "fairlead" },
    firstTimestamp: timestampOf(at),
    lastTimestamp: timestampOf(at),
    count: 1,
  };
}

export function withoutMetadata(object: JsonObject, ...fields: string[]): JsonObject {
  const kept = Object.entries(objectAt(object, "metadata")).filter(([field]) => !fields.includes(field));
  return { ...object, metadata: Object.fromEntries(kept) };
}
