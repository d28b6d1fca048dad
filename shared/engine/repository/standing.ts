// How the repository of rules stands: which commit is in force, and what keeps a newer one out.

import type { Problem } from "../../model/problem.ts";
import type { RepositoryStatus } from "../../model/rules-repository.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Context } from "../context.ts";
import { isSameLocation, type Poll } from "../store/repository.ts";
import { KEYS } from "../store/tables.ts";
import { awaitingApproval } from "./held.ts";

/** Longer than a listing and a fetch may take. */
const OVERDUE_MS = 5 * 60_000;

/** What is known of the location that this catalog follows. */
export async function lastPoll(ctx: Context, { revision }: Catalog): Promise<Poll | undefined> {
  const { git } = revision.source;
  const poll = git && (await ctx.tables.polls.get(KEYS.poll))?.value;
  if (!poll || !isSameLocation(poll.location, git.location)) return undefined;
  // A commit that was tried again is in force a moment before the poll is stored.
  const isTaken = poll.rejected?.commit === git.commit?.id && isSameLocation(git.commit?.from, git.location);
  return isTaken ? { ...poll, rejected: undefined } : poll;
}

/** `errors` are those of the rejected commit. Undefined where no repository is followed. */
export async function repositoryStatus(
  ctx: Context,
  catalog: Catalog,
): Promise<{ status: RepositoryStatus; errors: Problem[] } | undefined> {
  const { git } = catalog.revision.source;
  if (!git) return undefined;
  const [poll, marks] = await Promise.all([lastPoll(ctx, catalog), ctx.tables.commitMarks.get(KEYS.commitMarks)]);
  const overdue = poll && ctx.now() > poll.nextAt + OVERDUE_MS;
  const message = "no process polls it; restart one with this --rules-git, --rules-ref and --rules-path";
  const status: RepositoryStatus = {
    ...git.location,
    commit: git.commit?.id ?? null,
    commitFrom: isSameLocation(git.commit?.from, git.location) ? undefined : git.commit?.from,
    awaitingApproval: await awaitingApproval(ctx, catalog),
    rejectedCommit: poll?.rejected?.commit ?? null,
    checkedAt: poll?.checkedAt ?? null,
    unreadable: overdue ? { code: "NotPolled", message } : poll?.unreadable?.reason,
    unmarked: marks?.value.marks.find(({ failure }) => failure)?.failure,
  };
  return { status, errors: poll?.rejected?.problems ?? [] };
}
