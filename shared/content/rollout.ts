// How far a rollout has come, by what its controller says.
import type { V1DaemonSetStatus, V1Deployment, V1Job, V1StatefulSet } from "@kubernetes/client-node";
import { type JsonObject, textAt } from "../model/json.ts";
import { asWire, metadataOf, outcomeOfJob, type Wire } from "../model/kubernetes.ts";
import { conditionOf } from "../model/objects.ts";

export interface Progress {
  phase: "rolling" | "done" | "failed";
  detail: string;
}

const DONE: Progress = { phase: "done", detail: "the rollout is complete" };

export function progressOf(workload: JsonObject): Progress {
  if (workload.kind === "Job") return progressOfJob(workload);
  // These kinds agree on the fields that they share. A Rollout has those of a Deployment.
  const { spec, status } = asWire<V1Deployment>(workload);
  const update = asWire<V1StatefulSet>(workload).spec?.updateStrategy;
  if (spec?.paused === true)
    return { phase: "done", detail: "it has spec.paused, so its pods stay until it is resumed" };
  if (update?.type === "OnDelete")
    return { phase: "done", detail: "its update strategy is OnDelete, so its pods stay until they are deleted" };
  if (count(status?.observedGeneration) < count(metadataOf(workload).generation))
    return { phase: "rolling", detail: "its controller has not seen the change yet" };

  const replicas = count(spec?.replicas ?? 1);
  const updated = count(status?.updatedReplicas);
  switch (workload.kind) {
    case "Deployment":
      if (conditionOf(workload, "Progressing")?.reason === "ProgressDeadlineExceeded")
        return { phase: "failed", detail: "it made no progress within its progressDeadlineSeconds" };
      return counted(
        updated,
        replicas,
        count(status?.replicas) <= updated && count(status?.availableReplicas) >= updated,
      );
    case "StatefulSet":
      return counted(
        updated,
        replicas - count(update?.rollingUpdate?.partition),
        count(status?.readyReplicas) >= replicas,
      );
    case "DaemonSet": {
      const pods = asWire<V1DaemonSetStatus>(status);
      const wanted = count(pods.desiredNumberScheduled);
      return counted(count(pods.updatedNumberScheduled), wanted, count(pods.numberAvailable) >= wanted);
    }
    default: {
      const phase = textAt(workload, "status", "phase");
      const restarting = textAt(workload, "spec", "restartAt") > textAt(workload, "status", "restartedAt");
      if (phase === "Healthy" && !restarting) return DONE;
      return { phase: phase === "Degraded" ? "failed" : "rolling", detail: `its phase is ${phase || "not set"}` };
    }
  }
}

/** Controllers leave out a zero, and a Rollout's `observedGeneration` is text. */
function count(value: number | undefined): number {
  return Number(value ?? 0);
}

function counted(updated: number, wanted: number, settled: boolean): Progress {
  if (updated >= wanted && settled) return DONE;
  return { phase: "rolling", detail: `${Math.min(updated, wanted)} of ${wanted} pods are new, and not all are ready` };
}

function progressOfJob(job: Wire<V1Job>): Progress {
  const name = `the Job ${job.metadata?.name}`;
  const outcome = outcomeOfJob(job);
  if (outcome.phase === "failed") return { phase: "failed", detail: `${name} has failed (${outcome.reason})` };
  if (outcome.phase === "succeeded") return { phase: "done", detail: `${name} has succeeded` };
  return { phase: "rolling", detail: `${name} is running` };
}
