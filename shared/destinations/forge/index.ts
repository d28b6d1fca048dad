import { ArtifactError } from "../../model/artifact.ts";
import type { Destination } from "../../model/destination.ts";
import type { Git } from "../../model/git.ts";
import { COMMIT_STATUS, type StatusOfCommit } from "./effect.ts";

/** Sets commit statuses through the APIs of GitHub, GitLab and Gitea. */
export function forgeDestination(openGit: (signal: AbortSignal) => Git): Destination<StatusOfCommit> {
  return {
    type: COMMIT_STATUS.type,
    async converge({ effect, dryRun, isRepeat, inventory }, signal) {
      try {
        // A host keeps every status that it is sent, and tells the commit's watchers of each.
        if (effect && !dryRun && !isRepeat) await openGit(signal).setStatus(effect.spec.project, effect.spec.status);
        return { status: "done", inventory, changes: [] };
      } catch (error) {
        if (!(error instanceof ArtifactError) || error.code !== "Invalid") throw error;
        return { status: "failed", reason: { code: "StatusRefused", message: error.message }, inventory, changes: [] };
      }
    },
    describe: ({ status }) => [`It marks its commit as ${status.state}.`],
  };
}
