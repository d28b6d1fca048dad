// Whether a step has come to be ready. One that has been ready stays so until it is written again, so that a workload which
// is down for a moment does not keep the steps after it from being repaired.

import { progressOf } from "../../content/rollout.ts";
import type { ObjectChange, Unready } from "../../model/destination.ts";
import { Halt } from "../../model/halt.ts";
import type { JsonObject } from "../../model/json.ts";
import type { LiveFunction } from "../../model/manifest.ts";
import { untracedKey } from "../../model/mask.ts";
import { groupOf, type ObjectRef, objectKey } from "../../model/objects.ts";
import type { Attempt } from "./attempt.ts";
import { isJob, type Wanted } from "./wanted.ts";

const WORKLOADS = new Set([
  "Deployment.apps",
  "StatefulSet.apps",
  "DaemonSet.apps",
  "Rollout.argoproj.io",
  "Job.batch",
]);

function isWorkload({ apiVersion, kind }: ObjectRef): boolean {
  return WORKLOADS.has(`${kind}.${groupOf(apiVersion)}`);
}

export class Readiness {
  readonly #attempt: Attempt;
  readonly #wanted: Wanted;
  readonly #mark: string;
  #wasReady: boolean;

  /** Make it before the step is written, which may replace the step's inventory line. */
  constructor(attempt: Attempt, wanted: Wanted) {
    this.#attempt = attempt;
    this.#wanted = wanted;
    this.#mark = wanted.ready ? attempt.keyring.fingerprint(wanted.hash + wanted.ready.id) : wanted.hash;
    this.#wasReady = attempt.inventory.get(wanted.key)?.readyFor === this.#mark;
  }

  /** Takes note of what the step has done, and passes that on. */
  after(action: ObjectChange["action"]): ObjectChange["action"] {
    if (action !== "unchanged") this.#wasReady = false;
    return action;
  }

  /** Undefined for a step that is ready. */
  async look(): Promise<Unready | undefined> {
    const { backend, inventory, write } = this.#attempt;
    const { key, ref, release, ready } = this.#wanted;
    const takesTime = ready || (backend.hasControllers && (release || isWorkload(ref)));
    if (!takesTime || write.dryRun) return undefined;
    const unready = this.#wasReady ? undefined : await (release ? this.#lookAtRelease() : this.#lookAtObject());
    const line = inventory.get(key);
    if (line) inventory.set(key, { ...line, readyFor: unready ? undefined : this.#mark });
    return unready;
  }

  async #lookAtObject(): Promise<Unready | undefined> {
    const { ref, ready } = this.#wanted;
    const live = await this.#get(ref);
    if (!live) return isJob(ref) ? this.#unseenJob() : { message: "it is not there", isFinal: false };
    const progress = isWorkload(ref) ? unfinished(live) : undefined;
    const condition = ready && unmet(ready, live);
    return !ready || (condition && progress?.isFinal) ? progress : condition;
  }

  /** A Job that was collected is not run again by itself. One that later steps depend on can be, by a retry. */
  #unseenJob(): Unready {
    const { inventory, wanted: steps } = this.#attempt;
    const { key, ref, origin, ready } = this.#wanted;
    const message = "it was removed before it was seen to be ready, which a longer ttlSecondsAfterFinished prevents";
    if (!ready || steps.at(-1) === this.#wanted) return { message, isFinal: true };
    inventory.set(key, { ...ref, origin });
    return { message: `${message}; "fairlead retry" runs it again`, isFinal: true };
  }

  /** A release is no object, so its condition sees a summary. */
  async #lookAtRelease(): Promise<Unready | undefined> {
    const { ref, ready } = this.#wanted;
    const { status, revision, objects } = await (await this.#attempt.releases()).describe(this.#attempt, ref);
    const unready = await this.#firstUnfinished(objects.filter(isWorkload));
    const { name, namespace } = ref;
    return ready ? unmet(ready, { name, namespace, status, revision, ready: !unready }) : unready;
  }

  async #firstUnfinished(workloads: ObjectRef[]): Promise<Unready | undefined> {
    for (const ref of workloads) {
      const live = await this.#get(ref);
      // A Job that is gone has finished, and was collected.
      const absent = isJob(ref) ? undefined : { message: "it is not there", isFinal: false };
      const unready = live ? unfinished(live) : absent;
      if (!unready) continue;
      // A chart may make a name from a secret value.
      const { secret } = this.#attempt.work;
      return {
        ...unready,
        message: secret ? `${untracedKey(ref, secret)} is not ready` : `${objectKey(ref)}: ${unready.message}`,
      };
    }
    return undefined;
  }

  #get(ref: ObjectRef): Promise<JsonObject | undefined> {
    const { backend, write } = this.#attempt;
    return backend.get(ref, write.signal, write.as);
  }
}

function unfinished(workload: JsonObject): Unready | undefined {
  const { phase, detail } = progressOf(workload);
  return phase === "done" ? undefined : { message: detail, isFinal: phase === "failed" && workload.kind === "Job" };
}

/** An error in the condition means not yet, since a status has no fields until a controller has written them. */
function unmet(ready: LiveFunction<boolean>, live: JsonObject): Unready | undefined {
  try {
    return ready.of(live) ? undefined : { message: 'its "ready" is false', isFinal: false };
  } catch (error) {
    if (!(error instanceof Halt)) throw error;
    return { message: `its "ready" cannot be worked out yet: ${error.message}`, isFinal: false };
  }
}
