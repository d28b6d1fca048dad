// Asks the repository of rules where its ref points, and puts that commit in force.

import { ArtifactError } from "../../model/artifact.ts";
import { hashOf } from "../../model/hash.ts";
import { describeReason, type Problem } from "../../model/problem.ts";
import { emptyCommit, type RulesRepository } from "../../model/rules-repository.ts";
import { readDocuments } from "../catalog/documents.ts";
import { publishCommit, type Setup, sourceInForce } from "../catalog/publish.ts";
import { problemCollector } from "../catalog/revision.ts";
import type { Context } from "../context.ts";
import { backOff } from "../settings.ts";
import type { Task } from "../store/records.ts";
import { isSameLocation, type Poll, type TakenCommit } from "../store/repository.ts";
import { KEYS } from "../store/tables.ts";
import { announceRejection } from "./announce.ts";
import { noteMarks } from "./marks.ts";
import { askForMarks, askForPoll, followedBy } from "./tasks.ts";
import { ELSEWHERE_MS, inOneReplica } from "./turn.ts";

const MOST_PROBLEMS = 100;
/** However long the interval, a repository that is down is asked this often. */
const RETRY_MAX_MS = 60_000;

type Findings = Pick<Poll, "checkedAt" | "rejected" | "unreadable">;

/** Gives the time of the next poll, unless no repository is followed any more. */
export async function runPoll(ctx: Context, { since }: Task): Promise<number | undefined> {
  const catalog = await ctx.catalogs.reload();
  if (!catalog?.revision.source.git) return undefined;
  const repository = followedBy(ctx, catalog);
  if (!repository) return ctx.now() + ELSEWHERE_MS;
  return inOneReplica(ctx, "poll-rules", async () => {
    const last = (await ctx.tables.polls.get(KEYS.poll))?.value;
    // Another replica may have found the same task due, and have just done it.
    const isDone = last?.answered === since && last.nextAt > ctx.now();
    const nextAt = isDone ? last.nextAt : await poll(ctx, repository, since);
    if (nextAt === undefined) await askForPoll(ctx);
    // After each poll, so that the next one makes up for a crash.
    await announceRejection(ctx);
    if (await noteMarks(ctx)) await askForMarks(ctx);
    return nextAt ?? ctx.now();
  });
}

/**
 * Gives the time of the next poll. Undefined means that another poll has ended meanwhile, and nobody knows which of the two
 * saw the newer ref. With `setup`, the commit and the files take effect together, so rules can move between the two.
 */
export async function poll(
  ctx: Context,
  repository: RulesRepository,
  since: number,
  setup?: Setup,
): Promise<number | undefined> {
  const { location, intervalMs } = repository;
  const stored = await ctx.tables.polls.get(KEYS.poll);
  const last = isSameLocation(stored?.value.location, location) ? stored?.value : undefined;
  // A poll that was asked for tries a rejected commit again: a process that starts may have other limits or programs.
  const found = await look(ctx, repository, last, last?.answered === since, setup);
  if (!found) return undefined;

  const { unreadable } = found;
  const retryAt = unreadable ? backOff(ctx.now(), unreadable.since, 1000, RETRY_MAX_MS) : Infinity;
  const nextAt = Math.min(ctx.now() + intervalMs, retryAt);
  if (!(await ctx.tables.polls.swap(stored, { ...found, location, answered: since, nextAt }))) return undefined;
  logNews(ctx, last, found);
  return nextAt;
}

/** Undefined means that another poll has put a commit in force meanwhile. */
async function look(
  ctx: Context,
  repository: RulesRepository,
  last: Poll | undefined,
  isRoutine: boolean,
  setup: Setup | undefined,
): Promise<Findings | undefined> {
  const { location } = repository;
  // Read the commit in force before the ref, and replace only that commit. Otherwise: (1) this replica finds the ref at
  // B, and stalls; (2) C is pushed, and another replica puts C in force; (3) this replica puts B in force.
  // Test: "a stalled poll does not put its commit in force over a newer one".
  const { revision: against = "", source } = (await sourceInForce(ctx)) ?? {};
  const inForce = source?.git?.commit;
  try {
    const id = await repository.tip(ctx.signal);
    const checkedAt = ctx.now();
    if (id === inForce?.id && isSameLocation(inForce.from, location)) return { checkedAt };
    if (isRoutine && id === last?.rejected?.commit && against === last.rejected.against)
      return { checkedAt, rejected: last.rejected };

    const problems = await take(ctx, repository, { id, from: location, number: (inForce?.number ?? 0) + 1 }, setup);
    if (problems === "outdated") return undefined;
    if (problems.length === 0) return { checkedAt };
    return { checkedAt, rejected: { commit: id, problems: problems.slice(0, MOST_PROBLEMS), against } };
  } catch (error) {
    if (!(error instanceof ArtifactError) || ctx.signal.aborted) throw error;
    const reason = { code: error.code, message: error.message };
    const unreadable = { reason, since: last?.unreadable?.since ?? ctx.now() };
    return { checkedAt: last?.checkedAt, rejected: last?.rejected, unreadable };
  }
}

/** Gives the errors that keep the commit out. */
async function take(
  ctx: Context,
  repository: RulesRepository,
  commit: Pick<TakenCommit, "id" | "from" | "number">,
  setup: Setup | undefined,
): Promise<Problem[] | "outdated"> {
  const checkout = await repository.read(commit.id, ctx.signal).catch((error: unknown) => {
    if (error instanceof ArtifactError && error.code === "Invalid") return error;
    throw error;
  });
  if (checkout instanceof ArtifactError) return [{ severity: "error", code: "Unreadable", message: checkout.message }];

  const { problems, report } = problemCollector();
  if (checkout.files.some((file) => readDocuments(file, ctx.settings.limits, report).length > 0))
    return publishCommit(ctx, { ...commit, ...checkout }, setup);
  return problems.length > 0 ? problems : [emptyCommit(commit.from.path, checkout.links)];
}

function logNews(ctx: Context, last: Poll | undefined, { rejected, unreadable }: Findings): void {
  if (unreadable && unreadable.reason.message !== last?.unreadable?.reason.message)
    ctx.log.warn({ cause: unreadable.reason.message }, "the repository of rules cannot be read");
  if (!unreadable && last?.unreadable) ctx.log.info({}, "the repository of rules can be read again");

  const gistOf = (each: Poll["rejected"]): string => hashOf([each?.commit, each?.problems]);
  if (!rejected || gistOf(rejected) === gistOf(last?.rejected)) return;
  ctx.metrics.count("catalog_loads", { result: "rejected" });
  for (const problem of rejected.problems)
    ctx.log.error({ commit: rejected.commit, problem: describeReason(problem) }, "commit rejected");
}
