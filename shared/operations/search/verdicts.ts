// How each rule judges a live object.

import { adviceOn } from "../../engine/catalog/advice.ts";
import type { Catalog } from "../../engine/catalog/catalog.ts";
import type { Context } from "../../engine/context.ts";
import { RecordingReader } from "../../engine/reader/index.ts";
import { instanceId } from "../../engine/store/tables.ts";
import { type CloudEvent, referenceTo, resourceEvent, WATCH_SOURCE } from "../../model/event.ts";
import { Halt } from "../../model/halt.ts";
import type { JsonObject } from "../../model/json.ts";
import { type ObjectRef, refOf } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Verdict } from "../../model/views/fleet.ts";

export interface InstanceRef {
  rule: string;
  instance: string;
}

function changeOf({ apiVersion, kind, namespace, name }: ObjectRef, cluster: string): CloudEvent {
  const reference = referenceTo({ apiVersion, kind, metadata: { name, namespace } });
  return resourceEvent(reference, { id: "explain", source: WATCH_SOURCE, cluster });
}

/** The instances that a change to the object would concern, whether or not they exist. */
export function followersOf(catalog: Catalog, ref: ObjectRef, cluster: string): InstanceRef[] {
  return catalog
    .route(changeOf(ref, cluster))
    .map(({ rule, identity }) => ({ rule, instance: instanceId(rule, identity) }));
}

/** `instances` are those of the rules that act on the object without watching it. */
export async function verdictsOn(
  ctx: Context,
  catalog: Catalog,
  object: JsonObject,
  cluster: string,
): Promise<{ verdicts: Verdict[]; instances: InstanceRef[] }> {
  const verdicts: Verdict[] = [];
  const instances: InstanceRef[] = [];
  const say = (reason: Reason, rule?: string, matched = false): void =>
    void verdicts.push({ ...(rule && { rule }), matched, reason });
  for (const reason of adviceOn(catalog.revision, [object])) say(reason);
  const guard = await ctx.controls.guard();
  const told = new Set<string>();
  for (const { rule, revision } of catalog.bindings.values()) {
    const reader = new RecordingReader(ctx, { revision, rule: rule.key, guard, memo: {}, secret: false });
    const view = await reader.attempt(async () => rule.describe?.explain?.(object, cluster, reader));
    if (!view) continue;
    told.add(rule.key);
    if (view instanceof Halt) {
      say(view.reason, rule.key);
      continue;
    }
    for (const { reason, matched } of view.findings) say(reason, rule.key, matched);
    instances.push({ rule: rule.key, instance: instanceId(rule.key, view.identity) });
  }
  const misses = new Map(catalog.misses(changeOf(refOf(object), cluster)).map(({ rule, reason }) => [rule, reason]));
  for (const [rule, reason] of misses) if (!told.has(rule)) say(reason, rule);
  for (const { rule, source, clusters } of catalog.listeners) {
    const isOfItsKind = source.queries.some(({ kind }) => kind === object.kind);
    if (misses.has(rule.key) || told.has(rule.key) || !isOfItsKind || !clusters.has(cluster)) continue;
    try {
      const miss = source.missOf(object, guard);
      say(
        miss ?? { code: "Matched", message: `it matches ${source.title ?? `EventSource ${source.name}`}` },
        rule.key,
        !miss,
      );
    } catch (error) {
      if (!(error instanceof Halt)) throw error;
      say(error.reason, rule.key);
    }
  }
  return { verdicts, instances };
}
