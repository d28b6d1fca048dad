// Runs a rule with one field set, to see what that field does.
import { MemoryStore } from "../../shared/adapters/memory/store.ts";
import { renderFor } from "../../shared/engine/deliver/render.ts";
import { PARTITIONS } from "../../shared/engine/store/tables.ts";
import { Halt } from "../../shared/model/halt.ts";
import { planEvents } from "../../shared/operations/plan.ts";
import { PlanClock } from "../../shared/operations/plan-clock.ts";
import { compiled } from "../rules/support.ts";
import { clusterProfile, source, trigger } from "../support/objects.ts";
import { EVENTS, FETCHED, SETTINGS, SURROUNDINGS } from "./field-samples.ts";

const SERVICES = SETTINGS.resourceSelectors[0];
export const DOCUMENTS = {
  clusterprofiles: (spec) => [clusterProfile("main", spec)],
  eventtriggers: (spec) => [source("main"), trigger("main", { cloudEventAction: undefined, ...spec })],
  eventsources: (spec) => [
    source("main", { messagingMatchCriteria: [{ cloudEventSource: "main" }], ...SERVICES, ...spec }),
    trigger("main", { policyRefs: [{ kind: "ConfigMap", namespace: "default", name: "event" }] }),
  ],
};

export function withValue(holding, [step, ...rest], value) {
  const copy = typeof step === "number" ? [...(holding ?? [])] : { ...holding };
  copy[step] = rest.length > 0 ? withValue(copy[step], rest, value) : value;
  return copy;
}

/** All that the engine is told to do and to fetch. It leaves out the profile, to which every field is merely copied. */
export async function conductOf(engine, documents) {
  const revision = await compiled([...documents, ...SURROUNDINGS]);
  const unsupported = revision.problems.some(({ code }) => code === "Unsupported");
  if (unsupported || revision.problems.some(({ code }) => /Field$/.test(code))) return { unsupported };

  const asked = [];
  const files = new Map([["a.yaml", Buffer.from(FETCHED)]]);
  const artifacts = {
    download: async (download) => asked.push(download) && files,
    unpack: async () => files,
    kustomize: async ({ components }) => asked.push(components) && FETCHED,
  };
  const ctx = engine.worker({ store: new MemoryStore(), artifacts });
  const { decisions, errors } = await planEvents(ctx, revision, EVENTS, {
    reveal: true,
    clock: new PlanClock(revision, undefined),
  });
  const conduct = [asked, decisions, revision.problems.map(({ code }) => code)];
  for (const [rule, { prunePolicy }] of revision.rules) {
    conduct.push([rule, prunePolicy.withdrawal]);
    for await (const { value } of ctx.tables.instances.list(PARTITIONS.instances(rule))) {
      for (const target of value.wanted?.targets ?? []) {
        const { effect } = await renderFor(ctx, { revision, rule, target, instance: value, memo: {} });
        conduct.push([target, effect instanceof Halt ? effect.reason.message : effect]);
      }
    }
  }
  return { conduct: JSON.stringify(conduct), errors };
}
