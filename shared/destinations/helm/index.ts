// Helm releases, under the same rules of ownership as objects.

import type { Client } from "../../adapters/kubernetes/client.ts";
import { Pool } from "../../adapters/programs/pool.ts";
import { inWorkspace } from "../../adapters/programs/workspace.ts";
import { ArtifactError } from "../../model/artifact.ts";
import type { ObjectChange } from "../../model/destination.ts";
import type { Owned, Owner } from "../../model/inventory.ts";
import { type JsonObject, textAt } from "../../model/json.ts";
import { DEFAULT_TIER } from "../../model/manifest.ts";
import { labelsOf, type ObjectRef, objectKey, refOf } from "../../model/objects.ts";
import { Refusal } from "../../model/refusal.ts";
import { type Release, releaseUid } from "../../model/release.ts";
import { type Attempt, amend, ensureCurrent, type Releases, untilFresh } from "../objects/attempt.ts";
import type { Backend } from "../objects/backend.ts";
import { FIELD_MANAGER } from "../objects/marks.ts";
import { Upkeep } from "../objects/repairs.ts";
import type { Wanted } from "../objects/wanted.ts";
import { Charts } from "./charts.ts";
import { claim, isOwner } from "./claim.ts";
import { observe } from "./drift.ts";
import { refusalOf } from "./failure.ts";
import { asFailed, contentOf, historyOf, isPending, remarked, statusOf, withStatus } from "./history.ts";
import { DEFAULT_UNINSTALL, labelsFor, marksOf, type ReleaseMarks, revisionOf } from "./marks.ts";
import { editorOf, objectsIn } from "./post-render.ts";
import type { Command } from "./program.ts";
import { makeRevision, runOnRecord, type Site, stoppedRevision } from "./resume.ts";
import { forgetTaken } from "./taken.ts";

type Limits = { maxPrograms: number };
type Shared = { pool: Pick<Pool, "run">; charts: Charts };
type Chart = NonNullable<Command["chart"]>;

const shared = new WeakMap<Limits, Shared>();
const shares = new WeakMap<Client, Pool>();

export function helmReleases(client: Client, backend: Backend, limits: Limits): Releases {
  const known = shared.get(limits) ?? { pool: new Pool(limits.maxPrograms), charts: new Charts(limits.maxPrograms) };
  shared.set(limits, known);
  const { programShare } = client.transport.budget.bounds;
  if (programShare === 1) return new HelmReleases(client, backend, known);
  const share = shares.get(client) ?? new Pool(Math.floor(programShare * limits.maxPrograms));
  shares.set(client, share);
  return new HelmReleases(client, backend, {
    ...known,
    pool: { run: (task) => share.run(() => known.pool.run(task)) },
  });
}

class HelmReleases implements Releases {
  readonly #client: Client;
  readonly #backend: Backend;
  readonly #shared: Shared;

  constructor(client: Client, backend: Backend, parts: Shared) {
    this.#client = client;
    this.#backend = backend;
    this.#shared = parts;
  }

  async deliver(attempt: Attempt, wanted: Wanted): Promise<ObjectChange["action"]> {
    const { inventory, work } = attempt;
    const { key, ref, origin, as, confinement, hash } = wanted;
    const release = wanted.release as Release;
    const known = inventory.get(key);
    // What only the labels hold, such as the tier, is worth a look too when it changes.
    const applied = attempt.keyring.fingerprint(JSON.stringify([hash, release.tier, as, release.uninstall]));
    if (known?.applied === applied && !work.verify) {
      inventory.set(key, { ...known, origin });
      return "unchanged";
    }
    const line: Owned = { ...known, ...ref, origin, as, confinement, applied: undefined };
    inventory.set(key, line);
    try {
      const action = await untilFresh(attempt, key, () =>
        release.chart ? this.#converge(attempt, wanted, release, line) : this.#ensureAbsent(attempt, wanted, release),
      );
      if (release.chart) Object.assign(line, { applied, unfinished: undefined });
      else inventory.delete(key);
      return action;
    } catch (error) {
      throw asRefusal(error);
    }
  }

  async withdraw(outer: Attempt, entry: Owned, leave: boolean): ReturnType<Releases["withdraw"]> {
    const { owner } = outer.work;
    const history = await historyOf(this.#client, entry, outer.write.signal);
    const last = history.at(-1);
    const marks = last && marksOf(last);
    if (!isOwner(owner, marks)) return "forgotten";
    marks.wishes.delete(owner.instance);
    const gone = statusOf(last) === "uninstalled";
    if (leave || gone || marks.wishes.size > 0) {
      await this.#mark(outer, history, marks.wishes.size > 0 ? marks : undefined);
      return gone ? "deleted" : "released";
    }
    outer.inventory.set(objectKey(entry), { ...entry });
    const attempt = { ...outer, write: { ...outer.write, as: entry.as ?? marks.as, confinement: entry.confinement } };
    await this.#uninstall(attempt, entry, marks.uninstall).catch((error: unknown) => Promise.reject(asRefusal(error)));
    return "deleted";
  }

  async describe({ write }: Attempt, release: ObjectRef): ReturnType<Releases["describe"]> {
    const last = (await historyOf(this.#client, release, write.signal)).at(-1);
    if (!last) return { status: "uninstalled", revision: 0, objects: [] };
    const objects = objectsIn(textAt(contentOf(last), "manifest"))
      .map(refOf)
      .map((ref) => ({ ...ref, namespace: ref.namespace || release.namespace }));
    return { status: statusOf(last), revision: revisionOf(last), objects };
  }

  async takeOver(release: Owned, owner: Owner, signal: AbortSignal): Promise<void> {
    const history = await historyOf(this.#client, release, signal);
    const last = history.at(-1);
    if (!last || statusOf(last) === "uninstalled") return;
    const marks = marksOf(last);
    const rule = marks?.rule;
    if (isOwner(owner, marks)) return;
    if (rule) throw new Refusal("Conflict", `it belongs to another instance, of ${rule}`);
    const taken = { ...unmade(owner, ""), tier: DEFAULT_TIER, as: undefined, uninstall: DEFAULT_UNINSTALL };
    await this.#backend.amend(remarked(last, taken) ?? last, last, { manager: FIELD_MANAGER, dryRun: false, signal });
  }

  /** Updates `line` whenever more is known of the release. */
  async #converge(attempt: Attempt, wanted: Wanted, release: Release, line: Owned): Promise<ObjectChange["action"]> {
    const { work, write } = attempt;
    const { ref, hash, as } = wanted;
    const { owner } = work;
    let history = await historyOf(this.#client, ref, write.signal);
    const last = history.at(-1);
    const stopped = write.dryRun ? undefined : stoppedRevision(attempt, wanted, history);
    const exists = last !== undefined && statusOf(last) !== "uninstalled";
    delete line.uid;
    const before = exists ? claim(owner, wanted, release.tier, last) : undefined;
    const marks = { ...(before ?? unmade(owner, hash)), tier: release.tier, as, uninstall: release.uninstall };
    marks.wishes = new Map(marks.wishes).set(owner.instance, hash);
    if (isOwner(owner, before)) line.uid = releaseUid(ref);
    const abandoned = exists && isPending(last);
    if (abandoned && !isAbandoned(last, owner, release)) {
      throw new Refusal("Unavailable", "another operation on it is under way");
    }

    // A hash that was made under a lost key differs too, so then each instance in turn brings its wish up to date.
    const dissenters = [...marks.wishes.values()].filter((wish) => wish !== hash).length;
    if (marks.content !== hash && dissenters > 0) {
      await this.#mark(attempt, history, marks);
      const others = `${dissenters} of the instances that share it`;
      throw new Refusal("Conflict", `${others} still want other content; it changes once they all agree`);
    }

    const watched = work.effect?.policy.syncMode === "ContinuousWithDriftDetection";
    const current = last && statusOf(last) === "deployed" && marks.content === hash;
    const drift = current && watched ? await driftOf(attempt, release, last, marks, line) : undefined;
    const upToDate = current && drift === undefined;
    const upkeep = new Upkeep(attempt, line, hash);
    if (drift !== undefined && !write.dryRun) await ensureCurrent(upkeep.attemptFor(() => drift));
    if (upToDate) {
      await this.#mark(attempt, history, marks);
    } else {
      // Nothing is taken from anybody before the chart is in hand.
      const chart = await this.#shared.charts.fetch(chartFor(release, stopped), write.signal);
      if (abandoned && write.dryRun) return "configured";
      if (abandoned && !stopped) history = [...history.slice(0, -1), await amend(attempt, asFailed(last), last)];
      if (exists && !before) await displace(attempt, last);
      if (exists) await this.#mark(attempt, history, marks);
      Object.assign(marks, { content: hash, by: owner.instance, untested: release.runTests });
      line.uid = releaseUid(ref);
      await this.#make(attempt, ref, release, {
        chart,
        history: stopped ? history.slice(0, -1) : history,
        marks,
        stopped,
      });
      if (write.dryRun) return exists ? "configured" : "created";
      history = watched || marks.untested ? await historyOf(this.#client, ref, write.signal) : [];
      const made = history.at(-1);
      const standing = watched && made ? await observe(attempt, release, made) : undefined;
      // A repair that is undone before this look must not become what later looks compare with.
      if (drift === undefined || !standing?.overridden) line.observed = standing?.observed;
    }
    line.uid = releaseUid(ref);
    line.repairs = upkeep.repairsAfter(drift);
    if (marks.untested && !write.dryRun) {
      const test: Command = { verb: "test", release: ref, flags: [], timeoutMs: release.timeoutMs };
      if (release.runTests) await runOnRecord(this.#siteOf(attempt), test, { revision: marks.revision, content: hash });
      await this.#mark(attempt, await historyOf(this.#client, ref, write.signal), { ...marks, untested: false });
    }
    upkeep.ensureStanding(line.repairs);
    if (stopped) return statusOf(stopped) === "pending-install" ? "created" : "configured";
    return upToDate ? "unchanged" : exists ? "configured" : "created";
  }

  /** Installs or upgrades, and notes the new revision in `marks`. A `stopped` revision is no part of `history`. */
  async #make(
    attempt: Attempt,
    ref: ObjectRef,
    release: Release,
    {
      chart,
      history,
      marks,
      stopped,
    }: { chart: Chart; history: JsonObject[]; marks: ReleaseMarks; stopped?: JsonObject },
  ): Promise<void> {
    const { timeoutMs, values } = release;
    const life = history.slice(history.findLastIndex((record) => statusOf(record) === "uninstalled") + 1);
    const neverWorked = life.every((record) => statusOf(record) === "failed" && !wasUpgraded(record));
    const startOver =
      !stopped && neverWorked && life.length >= Math.max(release.recoverAfter, 1) && !attempt.write.dryRun;
    if (startOver) await this.#uninstall(attempt, ref, { flags: [], timeoutMs });
    const install = stopped
      ? statusOf(stopped) === "pending-install"
      : startOver || life.length === 0 || (neverWorked && release.replace);
    const last = startOver ? undefined : history.at(-1);
    marks.revision = (last ? revisionOf(last) : 0) + 1;
    // The stopped installation has marked the uninstalled revision as superseded, and Helm installs over no such thing.
    if (stopped && install && last && statusOf(last) === "superseded")
      await amend(attempt, withStatus(last, "uninstalled", "Uninstallation complete"), last);

    const labels = Object.entries({ ...release.labels, ...labelsFor(marks) }).map((label) => label.join("="));
    let flags = install ? release.flags.install : release.flags.upgrade;
    // Helm would write to a namespace that exists, which a tenant may not.
    const namespace = { apiVersion: "v1", kind: "Namespace", namespace: "", name: ref.namespace };
    if (install && (await this.#backend.get(namespace, attempt.write.signal))) {
      flags = flags.filter((flag) => flag !== "--create-namespace");
    }
    if (!install && !stopped && !attempt.write.dryRun)
      await forgetTaken(attempt, ref, await historyOf(this.#client, ref, attempt.write.signal));
    if (!install && release.upgradeCrds) await this.#upgradeDefinitions(attempt, chart);
    const command: Command = {
      verb: install ? "install" : "upgrade",
      release: ref,
      flags: [...flags, `--labels=${labels.join(",")}`],
      timeoutMs,
      chart,
      values,
      postRender: editorOf(attempt, release, ref),
    };
    await makeRevision(this.#siteOf(attempt), command, marks, stopped);
  }

  /** Helm itself only ever creates what is in a chart's `crds` folder. */
  async #upgradeDefinitions(attempt: Attempt, chart: Chart): Promise<void> {
    const { backend, write } = attempt;
    const shown = await this.#shared.pool.run(() =>
      inWorkspace(async (workspace) => {
        const args = ["show", "crds", "--", await chart(workspace)];
        return workspace.run("helm", { args, deadlineMs: 60_000, signal: write.signal });
      }),
    );
    if (!shown.ok) throw refusalOf("show crds", shown, null);
    for (const { status: _status, ...definition } of objectsIn(shown.stdout)) {
      const live = await backend.get(refOf(definition), write.signal);
      await ensureCurrent(attempt);
      await backend.apply(definition, live, { ...write, manager: "helm" });
      if (!write.dryRun) await backend.established?.(definition, write.signal);
    }
  }

  async #ensureAbsent(attempt: Attempt, wanted: Wanted, release: Release): Promise<ObjectChange["action"]> {
    const { owner } = attempt.work;
    const history = await historyOf(this.#client, wanted.ref, attempt.write.signal);
    const last = history.at(-1);
    if (!last || statusOf(last) === "uninstalled") return "unchanged";
    const marks = claim(owner, wanted, release.tier, last);
    if (marks?.wishes.delete(owner.instance) && marks.wishes.size > 0) {
      await this.#mark(attempt, history, marks);
      return "released";
    }
    if (!marks) await displace(attempt, last);
    await this.#uninstall(attempt, wanted.ref, release.uninstall);
    return "deleted";
  }

  async #uninstall(attempt: Attempt, release: ObjectRef, { flags, timeoutMs }: Release["uninstall"]): Promise<void> {
    if (attempt.write.dryRun) return;
    const last = (await historyOf(this.#client, release, attempt.write.signal)).at(-1);
    await forgetTaken(attempt, release, last ? [last] : []);
    // With --ignore-not-found, Helm would also report success where it may not read the release.
    const aim = { revision: last ? revisionOf(last) : 0, content: "" };
    await runOnRecord(this.#siteOf(attempt), { verb: "uninstall", release, flags, timeoutMs }, aim);
    if (!flags.includes("--keep-history")) return;
    await this.#mark(attempt, await historyOf(this.#client, release, attempt.write.signal), undefined);
  }

  /** A rollback brings back an older revision's labels, so each has the owners, beside what it says of itself. */
  async #mark(attempt: Attempt, history: JsonObject[], marks: ReleaseMarks | undefined): Promise<void> {
    if (attempt.write.dryRun) return;
    // The newest record decides who owns the release. That record is marked first and unmarked last, so that a crash
    // halfway leaves the release ours.
    for (const record of marks ? history.toReversed() : history) {
      const { content = "", revision = 0, by = "" } = marksOf(record) ?? {};
      const own = marks && (record === history.at(-1) ? marks : { ...marks, content, revision, by });
      const next = remarked(record, own);
      if (next) await amend(attempt, next, record);
    }
  }

  #siteOf(attempt: Attempt): Site {
    return { attempt, client: this.#client, pool: this.#shared.pool };
  }
}

/** A range may by now mean another version than the stopped run was installing. */
function chartFor(release: Release, stopped: JsonObject | undefined): NonNullable<Release["chart"]> {
  const chart = release.chart as NonNullable<Release["chart"]>;
  if (!stopped || !("version" in chart)) return chart;
  return { ...chart, version: textAt(contentOf(stopped), "chart", "metadata", "version") };
}

/** The marks of a release that is this instance's, and that it has yet to install or upgrade. */
function unmade(
  { installation, rule, instance }: Owner,
  wish: string,
): Omit<ReleaseMarks, "tier" | "as" | "uninstall"> {
  return { installation, rule, content: "", wishes: new Map([[instance, wish]]), revision: 0, by: "", untested: false };
}

async function displace({ work, write }: Attempt, record: JsonObject): Promise<void> {
  const marks = marksOf(record);
  if (!marks || write.dryRun) return;
  const { installation, rule, wishes } = marks;
  await work.displacing?.([...wishes.keys()].map((instance) => ({ installation, rule, instance })));
}

/** Only one attempt of a delivery runs at a time, so its own pending revision is dead. Another's gets its time. */
function isAbandoned(record: JsonObject, { instance }: Owner, { timeoutMs }: Release): boolean {
  const marks = marksOf(record);
  if (marks?.by === instance && marks.revision === revisionOf(record)) return true;
  const modifiedAt = Number(labelsOf(record).modifiedAt ?? 0) * 1000;
  const since = Math.max(modifiedAt, Date.parse(textAt(record, "metadata", "creationTimestamp")));
  return Date.now() - since > Math.max(timeoutMs, DEFAULT_UNINSTALL.timeoutMs) + 60_000;
}

/** The history may have been cut short, and a failed upgrade is then all that shows of a release that once worked. */
function wasUpgraded(record: JsonObject): boolean {
  return /^(?:Upgrade|Rollback)/.test(textAt(contentOf(record), "info", "description"));
}

/** Who has undone what, if the release has drifted. */
async function driftOf(
  attempt: Attempt,
  release: Release,
  last: JsonObject,
  marks: ReleaseMarks,
  line: Owned,
): Promise<string | undefined> {
  const { observed, observedInFull, exact, whole, cause } = await observe(attempt, release, last);
  // Another instance that shares the release may have made this revision, or drift was not watched until now.
  const intact = exact || (whole && [observed, observedInFull].includes(line.observed ?? observed));
  if (intact) line.observed = observed;
  if (marks.revision !== revisionOf(last)) return "somebody else keeps upgrading it, or rolling it back";
  return intact ? undefined : cause;
}

function asRefusal(error: unknown): unknown {
  if (!(error instanceof ArtifactError)) return error;
  return new Refusal(error.code, error.message, error.detail ? { detail: error.detail } : {});
}
