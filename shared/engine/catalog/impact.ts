import type { PendingApproval } from "../../model/approval.ts";
import { isEnd } from "../../model/decision.ts";
import { Halt } from "../../model/halt.ts";
import { textWithoutHidden } from "../../model/hidden.ts";
import { isGroup } from "../../model/identity.ts";
import type { Owned } from "../../model/inventory.ts";
import { objectKey } from "../../model/objects.ts";
import type { Withdrawal } from "../../model/rule.ts";
import { isSettled } from "../../model/status.ts";
import type { Context } from "../context.ts";
import { namesOf } from "../deliver/inventory.ts";
import { type DeliveryPreview, previewDelivery } from "../deliver/preview.ts";
import { deliveriesOf, eachDelivery } from "../deliver/read.ts";
import { childrenIn } from "../evaluate/children.ts";
import { type Answer, decide } from "../evaluate/decide.ts";
import type {
  DeletionCount,
  DeletionCounts,
  Delivery,
  Dependency,
  Input,
  Instance,
  Member,
  Reads,
  Wanted,
} from "../store/records.ts";
import type { Stored } from "../store/table.ts";
import { instanceId, KEYS, PARTITIONS } from "../store/tables.ts";
import { walk } from "../sweep/progress.ts";
import type { Catalog } from "./catalog.ts";
import { clustersConcerned, FEW_TARGETS, outdatedRows } from "./dependencies.ts";
import { causedByEdit, keepsWritten } from "./found-objects.ts";
import { Fingerprints, LIVE } from "./reads.ts";
import { movedTargets } from "./retargeting.ts";
import type { Revision } from "./revision.ts";
import { roleOf } from "./roles.ts";

const SAMPLE = 10;

/** What one rule would lose under a revision that is not yet in force. */
export interface Impact {
  approval: PendingApproval;
  /** All that it would delete or let go of. */
  objects: string[];
  /** Some instance would lose objects, and be left with none in any cluster. */
  empties: boolean;
  /** What the count has read of the revision. */
  basis: Reads;
}

/**
 * Undefined where nothing would be lost. It runs the real rule, and writes nothing but its entry in `counts`, from which
 * a later call can go on. `outdated` spares it a listing of the rule's dependency rows.
 */
export async function impactOf(
  ctx: Context,
  running: Catalog | undefined,
  revision: Revision,
  rule: string,
  counts: DeletionCounts,
  lastPolicy: Withdrawal | undefined = running?.bindings.get(rule)?.rule.prunePolicy.withdrawal,
  outdated?: Stored<Dependency>[],
): Promise<Impact | undefined> {
  const fingerprints = new Fingerprints(ctx, revision, rule);
  const clusters = clustersConcerned(outdated ?? (await outdatedRows(ctx, rule, fingerprints)));
  const earlier = counts[rule];
  const isAsWide = earlier && (!earlier.clusters || clusters?.every((key) => earlier.clusters?.includes(key)));
  const count = isAsWide && !(await fingerprints.differFrom(earlier.basis)) ? earlier : emptyCount(clusters);
  counts[rule] = count;
  const withdrawal = revision.rules.get(rule)?.prunePolicy.withdrawal ?? lastPolicy;
  const change = { before: running?.revisionOf(rule), revision, rule, withdrawal };
  await new Counter(ctx, change, fingerprints, count).countAll();

  const { cause, basis, empties } = count;
  const [doomed, orphans] = [Object.keys(count.doomed).sort(), Object.keys(count.released).sort()];
  const undelivered = cause === "deletions" ? 0 : Object.keys(count.undelivered).length;
  const objects = [...doomed, ...orphans];
  if (objects.length + undelivered === 0) return undefined;
  const approval: PendingApproval = {
    rule,
    cause,
    deletions: doomed.length,
    sample: objects.slice(0, SAMPLE).map((name) => {
      const shown = count.doomed[name] ?? count.released[name];
      return typeof shown === "string" ? shown : name;
    }),
    ...(orphans.length > 0 && { releases: orphans.length }),
    ...(undelivered > 0 && { undelivered }),
  };
  return { approval, objects, empties, basis };
}

function emptyCount(clusters: string[] | undefined): DeletionCount {
  const losses = { doomed: {}, released: {}, undelivered: {}, empties: false };
  return { basis: {}, clusters, cause: "deletions", ...losses, instances: {}, groups: {}, members: {} };
}

interface Change {
  /** The revision that the rule runs on. Undefined if that does not compile here. */
  before: Revision | undefined;
  revision: Revision;
  rule: string;
  /** The rule's policy under the revision, or its last one if it is removed. */
  withdrawal: Withdrawal | undefined;
}

/** What an instance would want. If it is `blind`, a source could not be read, and this is the worst case. */
type Prospect = { wanted: Wanted | undefined; blind: boolean };

/** Fills one rule's deletion count. Counting an instance twice changes nothing. */
class Counter {
  readonly #ctx: Context;
  readonly #before: Revision | undefined;
  readonly #revision: Revision;
  readonly #rule: string;
  readonly #withdrawal: Withdrawal | undefined;
  readonly #fingerprints: Fingerprints;
  readonly #count: DeletionCount;

  constructor(
    ctx: Context,
    { before, revision, rule, withdrawal }: Change,
    fingerprints: Fingerprints,
    count: DeletionCount,
  ) {
    this.#ctx = ctx;
    this.#before = before;
    this.#revision = revision;
    this.#rule = rule;
    this.#withdrawal = withdrawal;
    this.#fingerprints = fingerprints;
    this.#count = count;
  }

  async countAll(): Promise<void> {
    const { instances, groups } = this.#count;
    const rows = { table: this.#ctx.tables.instances, partition: PARTITIONS.instances(this.#rule) };
    await walk(this.#ctx, rows, instances, (instance) => this.#visit(instance));
    for (const id of Object.keys(groups)) await this.#countGroup(id);
  }

  /** Counts an instance that stands alone. A group has to wait until all its members have been seen. */
  async #visit(instance: Instance): Promise<void> {
    const count = this.#count;
    const { id, identity, reads } = instance;
    // An event that has not been delivered yet would be lost with its rule too.
    if (!this.#revision.rules.has(this.#rule) && instance.status !== "deleted") {
      count.cause = "removed";
      if (instance.status !== "active" || (await this.#awaitsGroup(instance))) count.undelivered[id] = true;
    }
    await this.#restOn(reads);
    if (!instance.wanted) return this.#countUnborn(instance);
    if (isGroup(identity)) count.groups[id] = {};
    if (isGroup(identity) || identity.parent) return;
    const stale = await this.#fingerprints.differFrom(reads);
    const { wanted, blind } = stale ? await this.#foresee(instance, instance.input) : { ...instance, blind: false };
    if (!identity.group) return this.#countInstance(instance, { wanted, blind });
    const group = instanceId(this.#rule, identity.group);
    count.members[group] ??= {};
    if (wanted) count.members[group][id] = { identity, wanted };
  }

  /** An event that waits or has failed has no objects yet, and would be lost if its instance were started afresh. */
  async #countUnborn(instance: Instance): Promise<void> {
    const { id, identity, status, input, reads } = instance;
    if (status === "deleted" || !identity.ordered || !(await this.#fingerprints.differFrom(reads))) return;
    if (isEnd((await this.#foresee(instance, input)).decision)) this.#count.undelivered[id] = true;
  }

  /** Whether this is an event's member of a group that has yet to be decided, and so has nothing to be counted. */
  async #awaitsGroup({ rule, identity: { group, ordered } }: Instance): Promise<boolean> {
    if (!group || !ordered) return false;
    return !(await this.#ctx.tables.instances.get(KEYS.instance(rule, instanceId(rule, group))))?.value.wanted;
  }

  /** Counts a group and its children, and then takes the group off the count's list. */
  async #countGroup(id: string): Promise<void> {
    const [ctx, rule, count] = [this.#ctx, this.#rule, this.#count];
    const group = (await ctx.tables.instances.get(KEYS.instance(rule, id)))?.value;
    if (group?.wanted) {
      const byId = Object.entries(count.members[id] ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
      const members = byId.map(([, member]) => member);
      const { decision, wanted, blind, reader } = await this.#foresee(group, undefined, members);
      await this.#countInstance(group, { wanted, blind });
      const named = childrenIn(rule, group.identity, decision, reader.secrecy.sawSecret, ctx.now());
      const children = { table: ctx.tables.instances, partition: PARTITIONS.instances(rule), prefix: `${id}-` };
      await walk(ctx, children, count.groups[id] ?? {}, async (child) => {
        if (!child.wanted || isGroup(child.identity) || child.identity.parent !== id) return;
        const input = decision.action === "Create" ? named.get(child.id)?.input : wanted && child.input;
        await this.#countInstance(child, input ? await this.#foresee(child, input) : { wanted: undefined, blind });
      });
    }
    delete count.groups[id];
    delete count.members[id];
  }

  async #foresee(previous: Instance, input: Input | undefined, members?: Member[]): Promise<Answer & Prospect> {
    const [revision, rule, { identity }] = [this.#revision, this.#rule, previous];
    const answer = await decide(this.#ctx, { revision, rule, identity, input, previous, ...(members && { members }) });
    this.#ctx.signal.throwIfAborted();
    await this.#restOn(answer.reader.reads);
    if (isEnd(answer.decision) && answer.decision.edit === "drastic") this.#count.cause = "reshaped";
    const { action } = answer.decision;
    // Otherwise an edit made during an outage would delete unchecked at the first poll after it.
    const polls = roleOf(revision.rules.get(rule), identity)?.triggers.some(({ on }) => on === "poll");
    const unread = polls && (action === "Wait" || action === "Fail");
    const isInterrupted = answer.reader.interrupted || (action !== "Create" && answer.decision.polls === true);
    const blind = isInterrupted || (unread === true && (await this.#fingerprints.differFrom(previous.reads)));
    // Objects that the edit puts into their grace go later, and nobody would be asked then.
    const beginsToEnd = action === "Delete" && answer.decision.reason.code !== previous.reason.code;
    if (beginsToEnd || (blind && action !== "Create")) return { ...answer, blind, wanted: undefined };
    return { ...answer, blind, wanted: answer.wanted ?? (action === "Delete" ? undefined : previous.wanted) };
  }

  async #countInstance(instance: Instance, { wanted, blind }: Prospect): Promise<void> {
    const count = this.#count;
    const edited = { identity: instance.identity, wanted };
    const newTargets = new Set(wanted?.targets);
    const unserved = new Set(instance.wanted?.targets);
    let [loses, keeps] = [false, false];
    const countDelivery = async (delivery: Delivery): Promise<void> => {
      newTargets.delete(delivery.cluster);
      if (isSettled(delivery.status)) unserved.delete(delivery.cluster);
      const preview = await this.#preview(edited, delivery.cluster, delivery);
      const caused = await causedByEdit(this.#ctx, { before: this.#before, instance, delivery }, preview);
      const doomed = this.#countLosses(delivery, caused);
      loses ||= doomed > 0;
      keeps ||= keepsWritten(delivery, preview) || this.#mayHoldObjects(preview);
    };
    const only = this.#targetsConcerned(instance, wanted);
    const concerned = only ? eachDelivery(this.#ctx, instance, only) : await deliveriesOf(this.#ctx, instance);
    for await (const delivery of concerned) await countDelivery(delivery);
    // Of the other deliveries, it matters only whether one keeps anything.
    for await (const delivery of only && loses ? eachDelivery(this.#ctx, instance, undefined) : []) {
      if (keeps) break;
      await countDelivery(delivery);
    }
    if (!wanted && (unserved.size > 0 || isDormant(instance))) count.undelivered[instance.id] = true;
    // With a cluster down somewhere at all times, the worst case would have every edit wait.
    if (!loses || keeps || blind || count.empties) return;
    for (const target of newTargets) if (this.#mayHoldObjects(await this.#preview(edited, target, undefined))) return;
    count.empties = true;
  }

  /** The only targets at which the edit changes anything for this instance, or undefined for all. */
  #targetsConcerned({ wanted: before }: Instance, after: Wanted | undefined): string[] | undefined {
    const { clusters } = this.#count;
    const moved = clusters && movedTargets(before, after);
    return moved && moved.length <= FEW_TARGETS ? [...new Set([...clusters, ...moved])] : undefined;
  }

  async #preview(instance: Member, target: string, delivery: Delivery | undefined): Promise<DeliveryPreview> {
    const [revision, rule, lastWithdrawal] = [this.#revision, this.#rule, this.#withdrawal];
    const preview = await previewDelivery(this.#ctx, { revision, rule, target, instance, delivery, lastWithdrawal });
    this.#ctx.signal.throwIfAborted();
    if (!preview.withdraws) await this.#restOn(preview.reader.reads);
    return preview;
  }

  /** Notes what one delivery would lose, and gives the number of its objects that would be deleted. */
  #countLosses({ cluster, hidden }: Delivery, { withdraws, isInert, deleted, orphaned }: DeliveryPreview): number {
    if (isInert && !withdraws) return 0;
    const note = (losses: DeletionCount["doomed"], owned: Owned): void => {
      const name = `${objectKey(owned)} in ${this.#revision.clusters.get(cluster)?.name ?? cluster}`;
      losses[name] = hidden ? textWithoutHidden(name, hidden) : true;
    };
    for (const owned of deleted) note(this.#count.doomed, owned);
    // The removal of a rule waits even where it would only let go of the objects.
    const isRemoved = !this.#revision.rules.has(this.#rule);
    for (const owned of isRemoved ? orphaned : []) if (owned.uid || owned.applied) note(this.#count.released, owned);
    return deleted.length;
  }

  /** A render that fails or waits leaves what is there. */
  #mayHoldObjects({ effect, withdraws }: DeliveryPreview): boolean {
    return !withdraws && (effect instanceof Halt || namesOf(this.#ctx, effect).length > 0);
  }

  /** Notes what the count depends on in the revision. What is read live can change at any time, and is left out. */
  async #restOn(reads: Reads): Promise<void> {
    const { basis } = this.#count;
    for (const [read, fingerprint] of Object.entries(reads)) {
      if (!(read in basis) && !fingerprint.startsWith(LIVE)) basis[read] = await this.#fingerprints.of(read);
    }
  }
}

/** It has no objects until its next time comes, as between two windows, and holds an event or values that nothing brings back. */
function isDormant({ identity, wanted, wakeAt, memo }: Instance): boolean {
  const isIrreplaceable = (identity.ordered && !identity.group) || Object.keys(memo).length > 0;
  return wanted?.targets.length === 0 && wakeAt !== undefined && isIrreplaceable;
}
