// Turns the steps into manifests: for one cluster, or on trial when an event is decided.

import { type CelInput, type CelValue, isCelList } from "@bufbuild/cel";
import type { Bindings, Filler, StandIn } from "../../content/expressions/filler.ts";
import { type Hole, holesOf, mentions, referencesOf, type Tree } from "../../content/expressions/tree.ts";
import { manifestsIn } from "../../content/manifests.ts";
import type { Effect } from "../../model/effect.ts";
import { Halt } from "../../model/halt.ts";
import { at, canonicalJson, isObject, type JsonObject, objectAt } from "../../model/json.ts";
import { KEPT_ORIGIN, type LiveFunction, type Manifest, OBJECTS } from "../../model/manifest.ts";
import { PRUNE_MARK } from "../../model/marks.ts";
import { objectKey, refOf } from "../../model/objects.ts";
import type { Reader } from "../../model/reader.ts";
import type { RenderInput } from "../../model/role.ts";
import { clusterAt } from "../../model/target.ts";
import { VEIL } from "../../model/twin.ts";
import { formatPath } from "../../schema/check.ts";
import { jsonOf } from "../../script/cel/values.ts";
import type { Automation, State, Step } from "./automation.ts";
import { faultOfChart, releaseObjectOf, releaseOf } from "./chart.ts";
import { faultOfManifest } from "./manifest-faults.ts";
import { bind, bindWithVars, readObjects, withFiller } from "./scope.ts";

/** One step, or one of its repeats. */
interface Turn {
  step: Step;
  bindings: Bindings;
}

/** With its body filled in. In a patch, the expressions that read `live` still stand as they were written. */
interface Filled extends Turn {
  body: JsonObject;
  object: JsonObject;
}

const asWritten = (hole: Hole): string => `\${{${hole.expression.source}}}`;
const untilLive: StandIn = (hole) => (mentions(hole, "live") ? asWritten(hole) : undefined);
const untilDelivery: StandIn = (hole) => (mentions(hole, "cluster") ? asWritten(hole) : untilLive(hole));

/**
 * Runs every expression that needs no cluster, so that an event which lacks something fails as a whole, and before it has
 * moved anything. What goes wrong for one cluster fails only that delivery.
 */
export function tryOut(automation: Automation, filler: Filler, bindings: Bindings): void {
  const needsCluster = (...trees: (Tree | undefined)[]): boolean =>
    trees.flatMap(holesOf).some((hole) => mentions(hole, "cluster"));
  const filled: Filled[] = [];
  for (const step of automation.steps.filter(({ condition, forEach }) => !needsCluster(condition, forEach))) {
    for (const turn of turnsOf(step, filler, bindings)) {
      if (needsCluster(step.body)) filler.json(step.body, turn.bindings, untilDelivery);
      else filled.push(fill(automation, turn, filler));
    }
  }
  refuseRepeats(automation, filled);
  if (automation.outputs) filler.json(automation.outputs, bindings, untilDelivery);
}

export async function render(
  automation: Automation,
  { identity, state, target }: RenderInput<State>,
  read: Reader,
): Promise<Effect> {
  const { about, generated } = state;
  const values = { ...about, generated, read: await readObjects(automation, read), cluster: clusterAt(target).object };
  const { filled, outputs } = withFiller(automation, read, (filler) => {
    const bindings = bindWithVars(automation, filler, values);
    const turns = automation.steps.flatMap((step) => turnsOf(step, filler, bindings));
    const outputs = automation.outputs && (filler.json(automation.outputs, bindings) as JsonObject);
    return { filled: turns.map((turn) => fill(automation, turn, filler)), outputs };
  });
  const ordered = withNamespacesInTime(filled);
  const twins = read.secrecy.sawSecret
    ? withFiller(automation, read, (filler) => ordered.map((each) => twinOf(automation, each, filler)))
    : [];
  for (const [index, twin] of twins.entries()) read.secrecy.pair(ordered[index]?.object ?? {}, twin);
  refuseRepeats(automation, filled);

  const trigger = about.resource && identity.cluster === target.key ? objectKey(refOf(about.resource)) : undefined;
  const manifests: Manifest[] = [];
  for (const each of ordered) manifests.push(await manifestOf(automation, each, { state, trigger }, read));
  const syncMode = automation.spec.drift === "repair" ? "ContinuousWithDriftDetection" : "Continuous";
  return { ...OBJECTS.of({ manifests, areSteps: true }, { syncMode }), outputs };
}

function turnsOf(step: Step, filler: Filler, bindings: Bindings): Turn[] {
  const { forEach, condition } = step;
  const repeats = forEach ? itemsOf(forEach, filler, bindings).map((item) => ({ ...bindings, item })) : [bindings];
  return repeats
    .filter((each) => !condition || filler.holds(condition, each))
    .map((each) => ({ step, bindings: each }));
}

function itemsOf(list: Tree, filler: Filler, bindings: Bindings): CelInput[] {
  if (list.is !== "whole") return [...(filler.value(list, bindings) as Iterable<CelInput>)];
  return filler.one(list.hole, bindings, "a list", (value) =>
    value === null ? [] : isCelList(value) ? [...value] : undefined,
  );
}

function fill(automation: Automation, turn: Turn, filler: Filler): Filled {
  const { step, bindings } = turn;
  filler.charge(step.bytes);
  const body = filler.json(step.body, bindings, step.action === "patch" ? untilLive : undefined) as JsonObject;
  const [field, fault] = (step.action === "helm" ? faultOfChart(body) : faultOfManifest(body)) ?? [];
  if (field === undefined) return { ...turn, body, object: objectOf(step, body) };
  const path = [...step.path, ...field.split(".")];
  throw new Halt("Fail", {
    code: "InvalidField",
    message: `${formatPath(path)}: ${fault}`,
    location: automation.document.locate(path),
  });
}

function objectOf({ action, keep }: Step, body: JsonObject): JsonObject {
  if (action === "helm") return releaseObjectOf(body);
  const [object = {}] = manifestsIn([body]);
  if (!keep || action === "patch") return object;
  // With the mark, the object is kept even if the store is lost.
  const annotations = { ...objectAt(object, "metadata", "annotations"), [PRUNE_MARK]: "disabled" };
  return { ...object, metadata: { ...objectAt(object, "metadata"), annotations } };
}

function twinOf({ secretHoles }: Automation, { step, bindings, object }: Filled, filler: Filler): JsonObject {
  if (!holesOf(step.body).some((hole) => secretHoles.has(hole))) return object;
  const body = filler.json(step.body, bindings, (hole) =>
    secretHoles.has(hole) ? VEIL : untilLive(hole),
  ) as JsonObject;
  return isObject(body.metadata ?? {}) ? objectOf(step, body) : body;
}

/** It names the steps and not the object, whose name may be secret. */
function refuseRepeats({ document }: Automation, filled: Filled[]): void {
  const steps = new Map<string, Step>();
  for (const { step, object } of filled) {
    const key = objectKey(refOf(object));
    const earlier = steps.get(key);
    steps.set(key, step);
    if (!earlier) continue;
    const fault =
      earlier === step
        ? 'two of its repeats give the same object; use "item" in the name'
        : `it gives the same object as ${formatPath(earlier.path)}; make the two one step`;
    throw new Halt("Fail", {
      code: "Duplicate",
      message: `${formatPath(step.path)}: ${fault}`,
      location: document.locate(step.path),
    });
  }
}

/** A Namespace goes before the first object in it. It would otherwise be created on demand, and so never be deleted. */
function withNamespacesInTime(filled: Filled[]): Filled[] {
  const isNamespace = ({ step, object }: Filled): boolean => step.action === "object" && object.kind === "Namespace";
  const namespaces = new Map(filled.filter(isNamespace).map((each) => [refOf(each.object).name, each]));
  return [...new Set(filled.flatMap((each) => [namespaces.get(refOf(each.object).namespace) ?? each, each]))];
}

interface Rendering {
  state: State;
  /** The `objectKey` of the resource that the instance follows, if that is in this cluster. */
  trigger: string | undefined;
}

async function manifestOf(
  automation: Automation,
  filled: Filled,
  rendering: Rendering,
  read: Reader,
): Promise<Manifest> {
  const { step, body, object, bindings } = filled;
  const { existing, tenant } = automation;
  const later = <Result>(tree: Tree, work: (filler: Filler, bindings: Bindings) => Result): LiveFunction<Result> => ({
    id: idOf(automation, tree, filled, read),
    of: (live) =>
      withFiller(automation, read, (filler) => work(filler, { ...bindings, ...bind(automation, { live }) })),
  });
  const { ready } = step;
  const common = {
    object,
    origin: step.keep ? KEPT_ORIGIN : "apply",
    ...(ready && { ready: later(ready, (filler, each) => filler.holds(ready, each)) }),
  };
  if (step.action === "helm") {
    const release = await releaseOf(automation, body, read);
    return { ...common, ownership: { existing }, write: { createNamespace: false, as: tenant }, release };
  }
  const isTrigger = existing === "Conflict" && objectKey(refOf(object)) === rendering.trigger;
  if (step.action === "object" && !isTrigger)
    return { ...common, ownership: { existing }, write: { createNamespace: true, as: tenant } };
  const readsLive = holesOf(step.body).some((hole) => mentions(hole, "live"));
  const fields = readsLive
    ? later(step.body, (filler, each) => objectOf(step, filler.json(step.body, each) as JsonObject))
    : undefined;
  const overlay = { rank: rendering.state.since, fields };
  return { ...common, ownership: { existing: "PatchOnly" }, write: { createNamespace: false, as: tenant }, overlay };
}

/** A keyed hash of a tree's expressions, and of all that they read beside `live`. */
function idOf({ limits }: Automation, tree: Tree, { bindings }: Filled, read: Reader): string {
  const holes = holesOf(tree).filter((hole) => mentions(hole, "live") || tree.is === "whole");
  const inputs = referencesOf(...holes).map(([name, ...fields]) => {
    const value = bindings[name];
    const whole = value === undefined ? null : jsonOf(value as CelValue, () => {}, limits.nesting + 2);
    return at(whole, ...fields) ?? null;
  });
  return read.secrecy.digest(canonicalJson([tree.is === "literal" && tree.value, holes.map(asWritten), inputs]));
}
