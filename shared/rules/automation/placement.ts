// `pick: one`: the cluster that an instance goes to, stays in, and leaves only with approval.

import type { Cluster } from "../../model/cluster.ts";
import { AWAITS_APPROVAL, type Consent } from "../../model/decision.ts";
import { timestampOf } from "../../model/kubernetes.ts";
import { labelsOf } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Reader } from "../../model/reader.ts";
import type { DecisionInput } from "../../model/role.ts";
import { CLOCK, type Occupancy, SEATS } from "../../model/services.ts";
import type { Automation, Placement, State } from "./automation.ts";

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
}

export async function place(placing: Placing): Promise<Placed> {
  const { automation, input, read, selected } = placing;
  const earlier = input.previous?.placement;
  if (!earlier) return placeFirst(placing);
  if (selected.includes(earlier.cluster)) return { placement: { ...earlier, stranded: undefined } };

  const stranded = earlier.stranded ?? { at: read.now(), isApproved: false };
  const name = read.clusters.get(earlier.cluster)?.name ?? earlier.cluster;
  const stays = `its cluster ${name} has not been selected since ${timestampOf(stranded.at)}, and it stays there`;
  const request = `${stays}, since a move leaves its data behind; "fairlead approve --rule ${automation.key}" moves it`;
  const isApproved = stranded.isApproved || (await input.inbox()).some(({ approved }) => approved === request);
  const staying = { ...earlier, stranded: { ...stranded, isApproved } };
  if (!isApproved) return { placement: staying, obstacle: { code: AWAITS_APPROVAL, message: request } };

  const picked = await pick(automation, selected, read);
  if (typeof picked !== "string")
    return { placement: staying, obstacle: { ...picked, message: `${stays} for now: ${picked.message}` } };
  const clusters = [...(earlier.leaving?.clusters ?? []), earlier.cluster].filter((key) => key !== picked);
  return { placement: { cluster: picked, leaving: { clusters } } };
}

/** An instance that has objects already, from before the rule picked or before the store was lost, stays with some of them. */
async function placeFirst({ automation, input, read, selected }: Placing): Promise<Placed> {
  const present =
    input.previous?.clusters ?? (input.found ? (await input.deliveries()).map(({ target }) => target) : []);
  const preferred = present.filter((key) => selected.includes(key));
  const among = preferred.length > 0 ? preferred : present;
  const picked = await pick(automation, among.length > 0 ? among : selected, read);
  const cluster = typeof picked === "string" ? picked : among[0];
  return cluster === undefined ? { placement: undefined, obstacle: picked as Reason } : { placement: { cluster } };
}

/** The key of the least full cluster, or why there is none. */
async function pick({ fleet }: Automation, keys: string[], read: Reader): Promise<string | Reason> {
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
  const candidates = [...byName.values()];
  const [best] = candidates.filter((each) => !obstacleOf(each)).sort(byFullness);
  if (best) return best.key;
  const obstacles = candidates.slice(0, 5).map((each) => `${each.name} ${obstacleOf(each)}`);
  const more =
    candidates.length > obstacles.length ? `, and ${candidates.length - obstacles.length} more have none either` : "";
  return {
    code: "NoRoom",
    message: candidates.length > 0 ? `no cluster has room: ${obstacles.join(", ")}${more}` : "no cluster is selected",
  };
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
