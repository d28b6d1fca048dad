// `pick: one`: the cluster that an instance goes to, stays in, and leaves only with approval.

import type { Cluster } from "../../model/cluster.ts";
import { AWAITS_APPROVAL, type Consent } from "../../model/decision.ts";
import { timestampOf } from "../../model/kubernetes.ts";
import { labelsOf } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Reader } from "../../model/reader.ts";
import type { DecisionInput } from "../../model/role.ts";
import { CLOCK, type Occupancy, POSSIBLE_HEIR, SEATS } from "../../model/services.ts";
import type { Automation, Placement, State } from "./automation.ts";

const [NO_ROOM, MAY_BE_RENAMED] = ["NoRoom", "MayBeRenamed"];
const MOST_NAMED = 5;
const CAPACITY_LABEL = "fairlead.dev/capacity";

export interface Placed {
  /** Undefined while no cluster has room. */
  placement: Placement | undefined;
  /** What the instance waits for, if anything. */
  obstacle?: Reason;
}

export interface Placing {
  automation: Automation;
  input: DecisionInput<State, Consent, unknown>;
  read: Reader;
  selected: string[];
  /** Says that `selected` is empty. */
  noCluster(): Reason;
}

export async function place(placing: Placing): Promise<Placed> {
  const { automation, input, read, selected } = placing;
  const earlier = input.previous?.placement;
  if (selected.length === 0) return { placement: earlier, obstacle: placing.noCluster() };
  if (!earlier) return placeFirst(placing);
  if (selected.includes(earlier.cluster)) return { placement: { ...earlier, stranded: undefined } };

  const heir = await read.use(POSSIBLE_HEIR)(earlier.cluster);
  if (heir) {
    const message = `its cluster ${earlier.cluster} has left the catalog, and ${heir} has yet to say whether it is the same`;
    return { placement: earlier, obstacle: { code: MAY_BE_RENAMED, message } };
  }

  const since = earlier.stranded?.since ?? read.now();
  const stays = `its cluster ${nameOf(automation, earlier.cluster)} has not been selected since ${timestampOf(since)}, and it stays there`;
  const request = requestToMove(placing, stays);
  const isApproved = earlier.stranded?.approved === request.message || (await hasConsent(placing, request));
  const staying = { ...earlier, stranded: { since, approved: isApproved ? request.message : undefined } };
  if (!isApproved) return { placement: staying, obstacle: request };

  const picked = await pick(automation, selected, read);
  if (typeof picked !== "string")
    return { placement: staying, obstacle: { ...picked, message: `${stays} for now: ${picked.message}` } };
  return { placement: movingTo(picked, clustersOf(earlier)) };
}

/** The instance may have objects already, from before the rule picked or before the store was lost. */
async function placeFirst(placing: Placing): Promise<Placed> {
  const { automation, input, read, selected } = placing;
  const present =
    input.previous?.clusters ?? (input.found ? (await input.deliveries()).map(({ target }) => target) : []);
  const [only, ...others] = present;
  if (only !== undefined && others.length === 0 && selected.includes(only)) {
    // What was found is there whatever the count says, which a lost store has lost too.
    const [candidate] = await candidatesAmong(automation, present, read);
    if (input.found || (candidate && candidate.taken < candidate.capacity)) return { placement: { cluster: only } };
  }
  if (only !== undefined) {
    const where = present
      .map((key) => nameOf(automation, key))
      .slice(0, MOST_NAMED)
      .join(", ");
    const request = requestToMove(placing, `it has no seat, and stays where it was before the rule picked (${where})`);
    if (!(await hasConsent(placing, request))) return { placement: undefined, obstacle: request };
  }
  const staying = await pick(
    automation,
    present.filter((key) => selected.includes(key)),
    read,
  );
  const picked = typeof staying === "string" ? staying : await pick(automation, selected, read);
  return typeof picked === "string"
    ? { placement: movingTo(picked, present) }
    : { placement: undefined, obstacle: picked };
}

/** It names the clusters to choose from, so that an approval lapses when those change. */
function requestToMove({ automation, selected }: Placing, stays: string): Reason {
  const names = selected.map((key) => nameOf(automation, key));
  const choice =
    names.length > MOST_NAMED ? `one of ${names.length} clusters, such as ${names[0]}` : names.join(" or ");
  const message = `${stays}, since a move leaves its data behind; "fairlead approve --rule ${automation.key}" moves it to ${choice}`;
  return { code: AWAITS_APPROVAL, message };
}

async function hasConsent({ input }: Placing, request: Reason): Promise<boolean> {
  return (await input.inbox()).some(({ approved }) => approved === request.message);
}

function movingTo(cluster: string, from: string[]): Placement {
  const clusters = from.filter((key) => key !== cluster);
  return clusters.length > 0 ? { cluster, leaving: { clusters } } : { cluster };
}

export function nameOf({ fleet }: Automation, key: string): string {
  return fleet.get(key)?.name ?? key;
}

async function candidatesAmong({ fleet }: Automation, keys: string[], read: Reader): Promise<Candidate[]> {
  const occupancy = await read.use(SEATS)(keys);
  // A cluster that was met under two names has two keys, and its seats are those under both.
  const byName = new Map<string, Candidate>();
  for (const key of keys) {
    const [cluster, seats] = [fleet.get(key), occupancy.get(key)];
    if (!cluster || !seats) continue;
    const first = byName.get(cluster.name) ?? {
      key,
      name: cluster.name,
      capacity: capacityOf(cluster),
      ...seats,
      taken: 0,
    };
    byName.set(cluster.name, { ...first, taken: first.taken + seats.taken });
  }
  return [...byName.values()];
}

/** The key of the least full cluster, or why there is none. */
async function pick(automation: Automation, keys: string[], read: Reader): Promise<string | Reason> {
  const candidates = keys.length > 0 ? await candidatesAmong(automation, keys, read) : [];
  const [best] = candidates.filter((each) => !obstacleOf(each)).sort(byFullness);
  if (best) return best.key;
  const obstacles = candidates.slice(0, MOST_NAMED).map((each) => `${each.name} ${obstacleOf(each)}`);
  const more =
    candidates.length > obstacles.length ? `, and ${candidates.length - obstacles.length} more have none either` : "";
  return { code: NO_ROOM, message: `no cluster has room: ${obstacles.join(", ")}${more}` };
}

interface Candidate extends Occupancy {
  key: string;
  name: string;
  /** NaN where the label is no whole number. */
  capacity: number;
}

export function capacityOf({ object, twin }: Cluster): number {
  const label = labelsOf(object)[CAPACITY_LABEL] ?? labelsOf(twin ?? {})[CAPACITY_LABEL];
  return label === undefined ? Infinity : /^\d+$/.test(label) ? Number(label) : Number.NaN;
}

function obstacleOf({ isOpen, taken, capacity }: Candidate): string | undefined {
  if (Number.isNaN(capacity)) return `has a label ${CAPACITY_LABEL} that is no whole number`;
  if (taken >= capacity) return `is full (${CAPACITY_LABEL}: ${capacity})`;
  return isOpen ? undefined : "is paused or out of reach";
}

function byFullness(a: Candidate, b: Candidate): number {
  return a.taken / a.capacity - b.taken / b.capacity || a.taken - b.taken || a.name.localeCompare(b.name);
}

/** Takes a move as far as it has come. The old objects go once the new ones are ready, and the grace has passed. */
export async function advanceMove(
  { graceMs }: Automation,
  placement: Placement,
  { deliveries, previous }: Pick<DecisionInput<State>, "deliveries" | "previous">,
  read: Reader,
): Promise<{ placement: Placement; wakeAt?: number; polls?: true }> {
  const { cluster, leaving } = placement;
  if (!leaving) return { placement };
  const isThere = previous?.placement?.cluster === cluster;
  const isReady = async (): Promise<boolean> =>
    isThere && (await deliveries()).some((each) => each.target === cluster && each.isReady);
  const readyAt = leaving.readyAt ?? ((await isReady()) ? read.now() : undefined);
  if (readyAt === undefined) return { placement, polls: true };
  const wakeAt = read.use(CLOCK).after(readyAt, graceMs);
  if (wakeAt <= read.now()) return { placement: { ...placement, leaving: undefined } };
  return { placement: { ...placement, leaving: { ...leaving, readyAt } }, wakeAt };
}

export function clustersOf({ cluster, leaving }: Placement): string[] {
  return [cluster, ...(leaving?.clusters ?? [])];
}

/** Whether an obstacle can go without any read announcing that. */
export function needsPolling(obstacle: Reason | undefined): boolean {
  return obstacle?.code === NO_ROOM || obstacle?.code === MAY_BE_RENAMED;
}
