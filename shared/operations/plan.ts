import { COMMITS, type PlannedCommit } from "../destinations/git/effect.ts";
import { warningsOn } from "../engine/catalog/advice.ts";
import { decideStanding } from "../engine/catalog/refresh.ts";
import type { Revision } from "../engine/catalog/revision.ts";
import { printState, triggersOf } from "../engine/catalog/roles.ts";
import { NOT_READ_YET } from "../engine/catalog/stand-ins.ts";
import type { Context } from "../engine/context.ts";
import { type DeliveryPreview, previewDelivery } from "../engine/deliver/preview.ts";
import { evaluateInstance } from "../engine/evaluate/commit.ts";
import { evaluateGroup } from "../engine/evaluate/group.ts";
import { evaluateEvent } from "../engine/evaluate/index.ts";
import { OfflineClusters } from "../engine/reader/offline-clusters.ts";
import type { Instance, Task } from "../engine/store/records.ts";
import { PARTITIONS } from "../engine/store/tables.ts";
import { createStamper } from "../helpers/stamp.ts";
import { plainClock } from "../model/clock.ts";
import type { Action, Finding } from "../model/decision.ts";
import type { CloudEvent } from "../model/event.ts";
import { Halt } from "../model/halt.ts";
import { type Hidden, textWithoutHidden, withoutHidden } from "../model/hidden.ts";
import { isGroup } from "../model/identity.ts";
import type { JsonObject } from "../model/json.ts";
import { type Manifest, OBJECTS } from "../model/manifest.ts";
import { maskObject } from "../model/mask.ts";
import { NOTIFICATIONS } from "../model/notification.ts";
import { type ObjectRef, refOf } from "../model/objects.ts";
import { describeReason, type Problem, type Reason } from "../model/problem.ts";
import type { LaterDecision, PlanClock } from "./plan-clock.ts";
import { plannedDecisions } from "./planned-decisions.ts";
import { type PlannedNotice, plannedNotices, turnedAwayNotices } from "./planned-notices.ts";
import { type PlannedObject, PlannedObjects } from "./planned-objects.ts";
import { unreadWarnings } from "./unread.ts";

/** The `event` of a decision that a rule makes by itself. */
const NO_EVENT = "(none)";

/** How often one decision may be postponed. */
const MOST_SKIPS = 4;

export interface Plan {
  /** `cluster` is the source cluster. */
  decisions: { event: string; rule: string; cluster?: string; action: Action; reason: string }[];
  /** What instances have done by themselves, by the time `at`. Only a rule that goes by the clock has any. */
  later?: LaterDecision[];
  /** The `outputs` of each delivery that has any. */
  outputs?: { rule: string; subject: string; cluster: string; outputs: JsonObject }[];
  /** What each Notification would last be told of each instance. */
  notifications?: PlannedNotice[];
  /** Why the other rules passed each event by. */
  misses: { event: string; rule: string; reason: string }[];
  /** What the rules that poll made of each ref, pull request or image. */
  findings: (Finding & { rule: string })[];
  /** What would be pushed to Git. */
  commits: (PlannedCommit & { rule: string })[];
  /** What would go to the other targets outside the clusters. `changes` are in the destination's own terms. */
  effects: { rule: string; target: string; notes: string[]; changes: JsonObject[] }[];
  profiles: JsonObject[];
  /** The ConfigMaps and Secrets that the profiles refer to and that fairlead rendered. */
  referenced: JsonObject[];
  /** The state after the last event. */
  objects: PlannedObject[];
  errors: { rule: string; message: string }[];
  warnings: Problem[];
}

export function emptyPlan(): Plan {
  const deliveries = { commits: [], effects: [], profiles: [], referenced: [], objects: [] };
  return { decisions: [], misses: [], findings: [], ...deliveries, errors: [], warnings: [] };
}

/**
 * Runs the engine's own steps on an empty store, offline, and reports where they end. The context goes by `clock`.
 * `onHidden` hears of the names and keys that came from a secret, also where the plan reveals them.
 */
export async function planEvents(
  offline: Context,
  revision: Revision,
  events: CloudEvent[],
  { reveal, clock, onHidden }: { reveal: boolean; clock: PlanClock; onHidden?: ((hidden: Hidden) => void) | undefined },
): Promise<Plan> {
  const offlineClusters = new OfflineClusters(revision.clusters.keys());
  const ctx = { ...offline, offlineClusters };
  const notBefore = (time: number): Context => {
    const now = (): number => Math.max(ctx.now(), time);
    return { ...ctx, now, clock: plainClock(now) };
  };
  await ctx.tables.head.set({ number: 1, revision: revision.id, holds: [] });
  await ctx.catalogs.reload(revision);
  const catalog = await ctx.catalogs.current();
  const plan: Plan = {
    ...emptyPlan(),
    warnings: [...revision.problems, ...warningsOn(revision, events), ...unreadWarnings(revision)],
  };
  const fail = (rule: string, reason: Reason): void => {
    if (reason.code === NOT_READ_YET) return;
    const message = describeReason(reason);
    if (!plan.errors.some((error) => error.rule === rule && error.message === message))
      plan.errors.push({ rule, message });
  };

  const stamp = createStamper(ctx.now);
  const reach = async (event: CloudEvent | undefined): Promise<void> => {
    const later = await clock.reach(ctx, event);
    if (later.length > 0) plan.later = [...(plan.later ?? []), ...later];
  };
  for (const event of events) {
    if (clock.isYetToCome(event)) {
      const message = `the event ${event.id} is left out, since its time is after the plan's`;
      plan.warnings.push({ severity: "warning", code: "YetToCome", message });
      continue;
    }
    await reach(event);
    offlineClusters.note(event);
    const entry = await evaluateEvent(ctx, event, stamp());
    plan.decisions.push(...plannedDecisions(event, entry));
    for (const { rule, action, reason } of entry.decisions) if (action === "Fail") fail(rule, reason);
    for (const { rule, reason } of catalog.misses(event))
      plan.misses.push({ event: event.id, rule, reason: reason.message });
  }
  await reach(undefined);
  // These were asked for by other instances, as by a Namespace that came after the objects in it.
  for (const { rule, identity, input } of await decisionTasks(ctx)) {
    if (!identity.resource || !input) continue;
    const { decision, committed } = await evaluateInstance(ctx, rule, identity, input);
    const { action, reason } = decision;
    if (committed)
      plan.decisions.push({ event: NO_EVENT, rule, cluster: identity.cluster, action, reason: describeReason(reason) });
  }
  await decideStanding(ctx, catalog);
  for (const { rule, identity } of await decisionTasks(ctx)) {
    if (!isGroup(identity)) continue;
    let { decision } = await evaluateGroup(ctx, rule, identity);
    for (let skips = 0; decision.action === "Create" && decision.plan?.postponed && skips < MOST_SKIPS; skips++) {
      ({ decision } = await evaluateGroup(notBefore(decision.wakeAt ?? 0), rule, identity));
    }
    const { action, reason } = decision;
    for (const finding of decision.plan?.findings ?? []) plan.findings.push({ rule, ...finding });
    if (triggersOf(revision.rules.get(rule), "standing", "poll").length === 0) continue;
    plan.decisions.push({ event: NO_EVENT, rule, cluster: identity.cluster, action, reason: describeReason(reason) });
  }

  const objects = new PlannedObjects(revision, events, reveal);
  const halts = new Map((await instancesOf(ctx, revision)).map((instance) => [instance, [] as Halt[]]));
  for (const [instance, ownHalts] of halts) {
    const { rule, wanted, status, reason } = instance;
    if (status === "failed" || status === "waiting") fail(rule, reason);
    if (!wanted) continue;
    const [profile, ...referenced] = printState(revision.rules.get(rule), instance, reveal).map((object) =>
      reveal ? object : withoutHidden(maskObject(object), wanted.hidden),
    );
    if (profile) plan.profiles.push(profile);
    plan.referenced.push(...referenced);
    for (const target of wanted.targets) {
      const question = { revision, rule, target, instance, delivery: undefined };
      const preview = await previewDelivery(notBefore(instance.updatedAt), question);
      const {
        effect,
        reader: { secrecy },
      } = preview;
      if (secrecy.hidden) onHidden?.(secrecy.hidden);
      // What is unsupported is among the warnings already.
      if (effect instanceof Halt && effect.reason.code !== "Unsupported") fail(rule, effect.reason);
      if (effect instanceof Halt) ownHalts.push(effect);
      if (!effect || effect instanceof Halt) continue;
      const shown = (text: string): string => (reveal ? text : textWithoutHidden(text, secrecy.hidden));
      if (effect.outputs)
        plan.outputs = [
          ...(plan.outputs ?? []),
          { rule, subject: instance.identity.subject, cluster: target, outputs: effect.outputs },
        ];
      for (const what of effect.policy.unfetched ?? []) warnUnfetched(plan, rule, shown(what));

      const { changes, faults } = await preview.forecast();
      for (const fault of faults) fail(rule, fault);
      if (COMMITS.is(effect)) plan.commits.push(...changes.map((commit) => ({ rule, ...(commit as PlannedCommit) })));
      else if (!OBJECTS.is(effect)) plan.effects.push({ rule, target, notes: preview.notes.map(shown), changes });
      const given = (ref: ObjectRef): JsonObject | undefined => offlineClusters.get(target, ref);
      for (const manifest of objectsOf(preview, given, (reason) => fail(rule, reason))) {
        const refused = objects.add({ rule, cluster: target, secrecy }, manifest);
        if (refused) fail(refused.rule, refused.reason);
      }
    }
  }
  if (NOTIFICATIONS.in(revision).length > 0)
    plan.notifications = [
      ...(await turnedAwayNotices(ctx, catalog)),
      ...[...halts].flatMap(([instance, ownHalts]) => plannedNotices(catalog, instance, ownHalts)),
    ];
  return { ...plan, objects: objects.all };
}

async function decisionTasks(ctx: Context): Promise<Extract<Task, { type: "decide" }>[]> {
  const tasks: Extract<Task, { type: "decide" }>[] = [];
  for await (const { value } of ctx.tables.tasks.list(PARTITIONS.tasks)) if (value.type === "decide") tasks.push(value);
  return tasks;
}

function warnUnfetched({ warnings }: Plan, rule: string, what: string): void {
  const message = `${rule}: plan fetches nothing, so the objects of ${what} are not shown`;
  if (!warnings.some((warning) => warning.message === message))
    warnings.push({ severity: "warning", code: "NotFetched", message });
}

/**
 * Of the amendments, those show that create something or edit an object which the plan was given. A patch that is worked out
 * from its object shows its expressions, unless the plan was given that object.
 */
function objectsOf(
  { manifests, amendments, reader }: DeliveryPreview,
  given: (ref: ObjectRef) => JsonObject | undefined,
  fail: (reason: Reason) => void,
): Pick<Manifest, "object" | "ownership">[] {
  const amended = amendments.map(({ ref, edit }) => edit(given(ref))).filter((object) => object !== undefined);
  const worked = manifests.map((manifest) => {
    const [fields, live] = [manifest.overlay?.fields, given(refOf(manifest.object))];
    if (!fields || !live) return manifest;
    try {
      const object = fields.of(live);
      if (reader.secrecy.sawSecret) reader.secrecy.pair(object, reader.secrecy.twinOf(manifest.object));
      return { ...manifest, object };
    } catch (error) {
      if (!(error instanceof Halt)) throw error;
      fail(error.reason);
      return manifest;
    }
  });
  return [...worked, ...amended.map((object) => ({ object, ownership: { existing: "Patch" as const } }))];
}

/** In the order in which their events came, as far as they have one. */
async function instancesOf(ctx: Context, revision: Revision): Promise<Instance[]> {
  const instances: Instance[] = [];
  for (const rule of revision.rules.keys()) {
    for await (const { value } of ctx.tables.instances.list(PARTITIONS.instances(rule))) instances.push(value);
  }
  const place = ({ order, identity }: Instance): string =>
    `${identity.parent ? "" : order?.received} ${identity.cluster} ${identity.subject}`;
  return instances.sort((a, b) => place(a).localeCompare(place(b)));
}
