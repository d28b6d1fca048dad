// The writes of one restart.

import { OUTSIDE_WINDOW } from "../../model/decision.ts";
import type { Effect } from "../../model/effect.ts";
import { Halt } from "../../model/halt.ts";
import { hashOf } from "../../model/hash.ts";
import type { JsonObject } from "../../model/json.ts";
import { uidOf } from "../../model/kubernetes.ts";
import { type Amendment, OBJECTS } from "../../model/manifest.ts";
import { refOf } from "../../model/objects.ts";
import type { Reader } from "../../model/reader.ts";
import { CLOCK } from "../../model/services.ts";
import { millisecondsOf } from "../../schema/duration.ts";
import { ledgerText, restarted, withLedger } from "./markers.ts";
import { MINUTE_MS, type Policy } from "./policy.ts";
import type { Order, WorkloadState } from "./state.ts";

export function renderRestart(policy: Policy, state: WorkloadState, read: Reader): Effect {
  const { order, run, ref } = state;
  const { maxConcurrentClusters: limit, rolloutTimeout } = policy.spec;
  // A pause, an outage or the wait for a permit can outlast the window. A Job that was deleted must still come back.
  const closed = order !== undefined && read.use(CLOCK).calendar() >= (order.until ?? Infinity);
  if (closed && ref.kind !== "Job") throw new Halt("Wait", { code: OUTSIDE_WINDOW, message: "the window has closed" });
  const busy = order !== undefined || run?.phase === "rolling";
  const leaseMs = millisecondsOf(rolloutTimeout) + MINUTE_MS;
  return OBJECTS.of(
    { manifests: [], amendments: order ? amendmentsFor(policy, state, order, closed, read) : [] },
    { limit: busy && limit ? { name: policy.key, limit, leaseMs } : undefined, notify: order && "instance" },
  );
}

function amendmentsFor(
  { key: by, spec }: Policy,
  { ref, uid }: WorkloadState,
  order: Order,
  closed: boolean,
  read: Reader,
): Amendment[] {
  const { job } = order;
  const at = Math.max(read.now(), order.notBefore ?? 0);
  const id = hashOf([uid, order, spec.strategy]);
  const isDue = (live: JsonObject | undefined): live is JsonObject =>
    live !== undefined && !closed && uidOf(live) === uid && ledgerText(live) === order.after;
  if (!job)
    return [{ ref, id, edit: (live) => (isDue(live) ? restarted(live, order, spec.strategy, by, at) : undefined) }];

  const entry = { at, by, marks: {} };
  if (ref.kind === "Job")
    return [
      { ref, id, replace: true, edit: (live) => (!live || isDue(live) ? withLedger(job, order, entry) : undefined) },
    ];

  // The CronJob's ledger is written last. Otherwise: (1) this worker writes the ledger and crashes; (2) the next
  // attempt takes the ledger as proof of the restart, and never creates the Job. The first amendment only reads.
  let due = false;
  const look: Amendment["edit"] = (live) => {
    due = isDue(live);
    return undefined;
  };
  return [
    { ref, id, edit: look },
    { ref: refOf(job), id, edit: (live) => (due && !live ? job : undefined) },
    {
      ref,
      id,
      edit: (live) => (isDue(live) ? withLedger(live, order, { ...entry, job: refOf(job).name }) : undefined),
    },
  ];
}
