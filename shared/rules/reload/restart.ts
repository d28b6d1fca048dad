// One instance for each workload that a change concerns, from the first message to a day after the restart.

import { progressOf } from "../../content/rollout.ts";
import { backOff } from "../../helpers/back-off.ts";
import { type Decision, type Message, OUTSIDE_WINDOW } from "../../model/decision.ts";
import { hashOf } from "../../model/hash.ts";
import type { JsonObject } from "../../model/json.ts";
import { uidOf } from "../../model/kubernetes.ts";
import { annotationsOf, isTerminating } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Reader } from "../../model/reader.ts";
import type { DecisionInput, TargetReport } from "../../model/role.ts";
import { CLOCK } from "../../model/services.ts";
import { type Count, countOf } from "../../model/telemetry.ts";
import { durationSchema, millisecondsOf } from "../../schema/duration.ts";
import { jobFor } from "./jobs.ts";
import { ledgerOf, ledgerText, revertedOf, STRATEGY, strategyOf } from "./markers.ts";
import { DAY_MS, ended, HOUR_MS, MINUTE_MS, type Policy, someOf } from "./policy.ts";
import { messageFor, RELOADS } from "./reports.ts";
import { STRATEGIES } from "./schema.ts";
import type { Change, Order, Report, Run, SourceName, WorkloadState } from "./state.ts";
import { othersOf, weigh } from "./weigh.ts";
import { windowAt } from "./windows.ts";
import { nameOf, workloadRef } from "./workloads.ts";

/** Changes that never stop put a restart off by at most this many debounce periods. */
const MOST_DEBOUNCES = 10;
/** For this long a restart is looked at, in case its marker is reverted or its failure mended. */
const FOLLOW_MS = DAY_MS;

type Pending = NonNullable<WorkloadState["pending"]>;

/** How the instance stands, and when to look again. */
interface Standing {
  reason: Reason;
  wakeAt: number;
  waiting?: boolean;
  postponed?: boolean;
}

/** One decision in the making. The steps edit `state`, and add to `messages` and `counts`. */
interface Turn {
  policy: Policy;
  cluster: string;
  live: JsonObject;
  state: WorkloadState;
  now: number;
  read: Reader;
  delivery(): Promise<TargetReport | undefined>;
  messages: Message[];
  counts: Count[];
}

export async function decideWorkload(
  policy: Policy,
  { identity, previous, inbox, deliveries }: DecisionInput<WorkloadState, Change>,
  read: Reader,
): Promise<Decision<WorkloadState>> {
  const { cluster } = identity;
  const ref = workloadRef(identity);
  const changes = await inbox();
  const delivery = async (): Promise<TargetReport | undefined> => (await deliveries())[0];
  const live = await read.live(cluster, ref, undefined);
  const now = read.now();
  const replacing = ref.kind === "Job" && previous?.order !== undefined;
  if (!live || isTerminating(live)) {
    if (!replacing || (await delivery())?.status === "delivered")
      return ended({ code: "Gone", message: "the workload is gone" });
    const reason = { code: "Replacing", message: "the Job is being created again" };
    return {
      action: "Create",
      reason,
      state: previous,
      targets: [cluster],
      wakeAt: now + MINUTE_MS,
    };
  }

  const uid = uidOf(live);
  // A workload that somebody else has created again started with the latest of every source.
  const continues =
    previous?.uid === uid || (replacing && ledgerOf(live) !== undefined && ledgerText(live) !== previous.order?.after);
  const state: WorkloadState = { ...(continues && previous), ref, uid };
  const turn: Turn = { policy, cluster, live, state, now, read, delivery, messages: [], counts: [] };
  absorb(
    turn,
    changes.filter((change) => change.uid === uid),
  );
  const ahead = state.pending && (await advance(turn, state.pending));
  const behind = state.run && (await follow(turn, state.run));
  const { note, run } = state;
  const lastAt = Math.max(note?.at ?? 0, run?.at ?? 0);
  const noted = note && !behind?.waiting && { code: note.code, message: note.message };
  const past = noted || behind?.reason || { code: "Recreated", message: "it was created after the change" };
  if (!ahead && now >= lastAt + FOLLOW_MS) return ended(past);
  return {
    action: "Create",
    reason: ahead?.reason ?? past,
    waiting: (ahead ?? behind)?.waiting ?? false,
    plan: { postponed: ahead?.postponed ?? false },
    wakeAt: Math.min(ahead?.wakeAt ?? lastAt + FOLLOW_MS, behind?.wakeAt ?? Infinity),
    state,
    targets: state.order || run ? [cluster] : [],
    emit: { messages: turn.messages, counts: turn.counts },
  };
}

function absorb({ state, now }: Turn, inbox: Change[]): void {
  if (inbox.length === 0) return;
  const changes = new Map(state.pending?.changes.map((change) => [nameOf(change), change]));
  for (const change of inbox.toSorted((a, b) => a.since - b.since)) {
    changes.set(nameOf(change), { ...change, from: changes.get(nameOf(change))?.from ?? change.from });
  }
  const sorted = [...changes.values()].sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
  state.pending = { changes: sorted, firstAt: state.pending?.firstAt ?? now, lastAt: now };
}

function causeOf(sources: SourceName[]): string {
  return `${someOf(sources.map(nameOf))} changed`;
}

/** Takes the pending changes one step on. Undefined once they are dealt with. */
async function advance(turn: Turn, pending: Pending): Promise<Standing | undefined> {
  const { policy, cluster, live, state, now, read } = turn;
  const { order: last } = state;
  const delivery = last && (await turn.delivery());
  state.order = undefined;
  const early = delayOf(turn, pending);
  if (early && !last) return early;

  const { due, covered, dropped } = await weigh(policy, cluster, live, pending, read);
  const finish = (note: Reason | undefined): undefined => {
    Object.assign(state, { pending: undefined, refused: undefined, note: note && { ...note, at: now } });
    return undefined;
  };
  if (covered.length > 0) startRun(turn, covered);
  if (due.length === 0) return finish(covered.length > 0 ? undefined : dropped[0]);
  state.pending = { ...pending, changes: due.map(({ hash: _hash, ...change }) => change) };
  if (early) return early;

  const cause = causeOf(due);
  const causes = due.map(({ kind, name, hash }) => ({ kind, name, hash }));
  if (policy.spec.notifyOnly) {
    const message = `${cause}, so it needs a restart`;
    tell(
      turn,
      "ReloadNeeded",
      "notified",
      message,
      due.map(({ since, hash }) => [since, hash]),
    );
    return finish({ code: "Notified", message: `${message}, which notifyOnly leaves to you` });
  }
  const window = windowAt(policy.windows, read.use(CLOCK).calendar());
  if ("opensAt" in window) {
    const wakeAt = Math.min(window.opensAt, now + 366 * DAY_MS);
    const message = `${cause}; the restart waits for the window that opens at ${new Date(wakeAt).toISOString()}`;
    return { reason: { code: OUTSIDE_WINDOW, message }, wakeAt, waiting: true, postponed: true };
  }

  const others = await othersOf(policy, cluster, state.ref.namespace, live, causes, read);
  const notBefore = Math.max(...due.map(({ since }) => since));
  const order: Order = { after: ledgerText(live), causes, others, notBefore, until: window.closesAt };
  const repeated = last !== undefined && hashOf([last.after, last.causes]) === hashOf([order.after, causes]);
  if (repeated && delivery?.status === "dry-run")
    return finish({ code: "DryRun", message: `${cause}, and only the dry run kept it from a restart` });
  state.order = { ...order, job: jobFor(live, order) };
  if (repeated && delivery?.status === "delivered" && (await wasWiped(turn, order))) {
    const message = `${cause} and it was restarted, but somebody took the marker and the ledger off at once`;
    tell(turn, "ReloadReverted", "reverted", message, [pending.firstAt]);
    state.order = undefined;
    return finish({ code: "MarkerReverted", message });
  }
  if (!state.refused && delivery?.reason && (delivery.status === "failed" || delivery.reason.code === "Forbidden")) {
    state.refused = true;
    tell(turn, "ReloadFail", "failed", `${cause}, but the restart was refused: ${delivery.reason.message}`, [
      pending.firstAt,
    ]);
  }
  const wakeAt = Math.min(backOff(now, pending.lastAt, 15_000, 5 * MINUTE_MS), order.until ?? Infinity);
  return {
    reason: { code: "Restarting", message: `${nameOf(state.ref)} is to restart, since ${cause}` },
    wakeAt,
    waiting: false,
  };
}

/**
 * Reads the workload again before calling its ledger wiped. Otherwise: (1) this decision reads the workload; (2) the
 * delivery restarts the workload; (3) this decision reads "delivered", and reports the old copy as a reverted restart.
 */
async function wasWiped({ cluster, state, read }: Turn, { after }: Order): Promise<boolean> {
  const again = await read.live(cluster, state.ref, undefined);
  return again !== undefined && ledgerText(again) === after;
}

/** What the changes must wait for before they are even weighed. */
function delayOf({ policy: { spec }, live, now }: Turn, { changes, firstAt, lastAt }: Pending): Standing | undefined {
  const cause = causeOf(changes);
  const key = spec.annotations.pausePeriod;
  const period = annotationsOf(live)[key] ?? "0s";
  const fault = !durationSchema.safeParse(period).success
    ? `${key} must be a duration, such as 90s or 5m`
    : !strategyOf(live, spec.strategy) && `${STRATEGY} must be ${STRATEGIES.join(" or ")}`;
  if (fault) {
    const reason = { code: "InvalidAnnotation", message: `${cause}, but the workload's annotation ${fault}` };
    return { reason, wakeAt: backOff(now, lastAt, 2000, 5 * MINUTE_MS), waiting: true };
  }
  const debounceMs = millisecondsOf(spec.debounce);
  const quietAt = Math.min(lastAt + debounceMs, firstAt + MOST_DEBOUNCES * debounceMs);
  const wakeAt = Math.max(quietAt, firstAt + millisecondsOf(period));
  if (now >= wakeAt) return undefined;
  const what = wakeAt > quietAt ? "its pause period" : "further changes";
  const message = `${cause}; the restart waits for ${what} until ${new Date(wakeAt).toISOString()}`;
  return { reason: { code: "Debouncing", message }, wakeAt, waiting: false, postponed: true };
}

function startRun(turn: Turn, covered: Change[]): void {
  const { live, state } = turn;
  const ledger = ledgerOf(live);
  if (!ledger || (state.run?.count === ledger.count && state.run.at === ledger.at)) return;
  const { count, at, marks, job, by } = ledger;
  state.run = { count, at, marks, job, by, cause: causeOf(covered), phase: "rolling", detail: "" };
  tellOfRun(turn, state.run, "Reloaded", "restarted", `restarted, since ${state.run.cause}`);
}

/** Looks at how the last restart is going. */
async function follow(turn: Turn, before: Run): Promise<Standing> {
  const { policy, state, now } = turn;
  const run = { ...before, ...(await phaseOf(turn, before)) };
  state.run = run;
  const said = `restarted${run.by === policy.key ? "" : ` by ${run.by}`}, since ${run.cause}`;
  const troubled = run.phase === "failed" || run.phase === "reverted";
  const message = `${said}${troubled ? ", but" : ";"} ${run.detail}`;
  if (run.phase !== before.phase && run.phase === "failed") tellOfRun(turn, run, "ReloadFail", "failed", message);
  if (run.phase !== before.phase && run.phase === "reverted")
    tellOfRun(turn, run, "ReloadReverted", "reverted", message);
  const code = { rolling: "RollingOut", done: "Restarted", failed: "RolloutFailed", reverted: "MarkerReverted" }[
    run.phase
  ];
  const wakeAt = backOff(
    now,
    run.at,
    1000,
    { rolling: 10_000, done: HOUR_MS, failed: 5 * MINUTE_MS, reverted: HOUR_MS }[run.phase],
  );
  return { reason: { code, message }, wakeAt, waiting: troubled };
}

async function phaseOf(
  { policy, cluster, live, state, now, read }: Turn,
  run: Run,
): Promise<Pick<Run, "phase" | "detail">> {
  if ((ledgerOf(live)?.count ?? 0) > run.count) return { phase: "done", detail: "it has been restarted again since" };
  const [reverted] = revertedOf(live, run.marks);
  if (reverted) {
    const advice = "have the tool that manages it ignore that field";
    return {
      phase: "reverted",
      detail: `somebody has reverted the marker ${reverted}, so old pods may still run: ${advice}`,
    };
  }
  // A later rollout is not this restart's.
  if (run.phase === "done") return run;
  const rolled = run.job ? await read.live(cluster, { ...state.ref, kind: "Job", name: run.job }, undefined) : live;
  if (!rolled) return { phase: "done", detail: `the Job ${run.job} is gone` };
  const progress = progressOf(rolled);
  const { rolloutTimeout } = policy.spec;
  if (progress.phase !== "rolling") return progress;
  if (now >= run.at + millisecondsOf(rolloutTimeout))
    return { phase: "failed", detail: `it has not ended within ${rolloutTimeout}: ${progress.detail}` };
  return run.phase === "failed" ? run : progress;
}

/** Each rule alerts by its own webhook, and only the one that made the restart counts it and leaves an Event. */
function tellOfRun(turn: Turn, run: Run, code: Report["code"], outcome: string, message: string): void {
  tell(turn, code, run.by === turn.policy.key ? outcome : undefined, message, [run.count, run.at]);
}

/** `occasion` is the same whenever a decision is repeated. */
function tell(
  turn: Turn,
  code: Report["code"],
  outcome: string | undefined,
  message: string,
  occasion: unknown[],
): void {
  const { policy, cluster, state } = turn;
  const about = { ...state.ref, uid: state.uid };
  const channels = [...(outcome ? (["event"] as const) : []), ...(policy.spec.alert ? (["alert"] as const) : [])];
  const id = hashOf([state.uid, code, occasion]).slice(0, 16);
  turn.messages.push(...channels.map((channel) => messageFor(cluster, { channel, id, about, code, message })));
  if (outcome) turn.counts.push(countOf(RELOADS, { rule: policy.key, cluster, outcome }));
}
