import { withClusterNames } from "../engine/clusters/names.ts";
import type { Context } from "../engine/context.ts";
import { Fault } from "../helpers/fault.ts";
import { OperationError, type Operations } from "../model/operations.ts";
import { adopt } from "./adoption/adopt.ts";
import { joinToken, revokeAgent } from "./agents.ts";
import { approve } from "./approve.ts";
import { dropLetter } from "./drop-letter.ts";
import { explain } from "./explain.ts";
import { actOnOne, stepThrough } from "./letter-step.ts";
import { listLetters, pageOfLetters, showLetter } from "./letters.ts";
import { pause, resume } from "./pauses.ts";
import { preview } from "./preview/plan-against-running.ts";
import { reclaim } from "./reclaim.ts";
import { exportPage } from "./recovery/export.ts";
import { importStep } from "./recovery/import.ts";
import { replayEvents } from "./replay.ts";
import { replayLetter } from "./replay-letter.ts";
import { retry } from "./retry.ts";
import { status } from "./status.ts";

export function createOperations(ctx: Context): Operations {
  return withClusterNames<Operations>(ctx, {
    status: () => status(ctx).catch(namingFault),
    explain: (query) => explain(ctx, query),
    replayEvents: (query) => replayEvents(ctx, query),
    deadLetters: () => listLetters(ctx),
    deadLetter: (id) => showLetter(ctx, id),
    replay: (id) => actOnOne(ctx, replayLetter, id),
    drop: (id) => actOnOne(ctx, dropLetter, id),
    letterPage: (cursor) => pageOfLetters(ctx, cursor),
    replayLetters: (ids, listedAt) => stepThrough(ctx, replayLetter, ids, listedAt),
    dropLetters: (ids, listedAt) => stepThrough(ctx, dropLetter, ids, listedAt),
    pause: (scope) => pause(ctx, scope),
    resume: (scope) => resume(ctx, scope),
    retry: (scope) => retry(ctx, scope),
    approve: (scope) => approve(ctx, scope),
    reclaim: (scope) => reclaim(ctx, scope),
    joinToken: (cluster, ttlMs) => joinToken(ctx, cluster, ttlMs),
    revokeAgent: (cluster) => revokeAgent(ctx, cluster),
    exportPage: (cursor) => exportPage(ctx, cursor),
    importStep: (step) => importStep(ctx, step),
    adopt: (request) => adopt(ctx, request),
    preview: (request) => preview(ctx, request),
  });
}

/** Without the store there is no status, and that is then the one thing to tell. */
function namingFault(error: unknown): never {
  throw error instanceof Fault ? new OperationError("Unavailable", error.message) : error;
}
