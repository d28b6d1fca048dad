// The status that each commit of rules gets at its host. A host keeps every status and tells people of each, so what has
// been posted is stored.

import { ArtifactError } from "../../model/artifact.ts";
import { counted } from "../../model/counted.ts";
import { hashOf } from "../../model/hash.ts";
import { describeLosses } from "../../model/losses.ts";
import { describeReason, type Problem, type Reason } from "../../model/problem.ts";
import type { RulesRepository } from "../../model/rules-repository.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Context } from "../context.ts";
import { isDryRun } from "../deliver/dry-run.ts";
import { backOff, HOUR_MS } from "../settings.ts";
import { type CommitMark, isSameLocation } from "../store/repository.ts";
import { KEYS } from "../store/tables.ts";
import { awaitingApproval } from "./held.ts";
import { lastPoll } from "./standing.ts";
import { followedBy } from "./tasks.ts";
import { ELSEWHERE_MS, inOneReplica } from "./turn.ts";

const MOST_MARKS = 20;
const RETRY_MAX_MS = 10 * 60_000;

type Verdict = Pick<CommitMark, "commit" | "state" | "description">;

/** Stores the statuses that the commits should have now. True if that was news. */
export async function noteMarks(ctx: Context): Promise<boolean> {
  for (;;) {
    // The row is read first, so that a verdict never replaces one that was reached after it.
    const stored = await ctx.tables.commitMarks.get(KEYS.commitMarks);
    const catalog = await ctx.catalogs.reload();
    const location = catalog?.revision.source.git?.location;
    if (!catalog || !location || isDryRun(ctx, catalog.revision)) return false;
    const earlier = (isSameLocation(stored?.value.location, location) && stored?.value.marks) || [];
    const marks = merged(earlier, await verdictsOf(ctx, catalog), ctx.now());
    if (hashOf(marks) === hashOf(stored?.value.marks ?? [])) return false;
    if (await ctx.tables.commitMarks.swap(stored, { location, marks })) return true;
  }
}

/** Posts what has not been posted. Gives the time at which to try again, if the host has refused any. */
export async function runMarking(ctx: Context): Promise<number | undefined> {
  const catalog = await ctx.catalogs.reload();
  if (!catalog?.revision.source.git || isDryRun(ctx, catalog.revision)) return undefined;
  const repository = followedBy(ctx, catalog);
  if (!repository) return ctx.now() + ELSEWHERE_MS;
  return inOneReplica(ctx, "mark-commits", async () => {
    await noteMarks(ctx);
    const { marks = [] } = (await ctx.tables.commitMarks.get(KEYS.commitMarks))?.value ?? {};
    const retries: number[] = [];
    for (const mark of marks.filter(({ isPosted }) => !isPosted).reverse()) {
      if (!(await post(ctx, repository, mark))) retries.push(backOff(ctx.now(), mark.since, 1000, RETRY_MAX_MS));
    }
    return retries.length > 0 ? Math.min(...retries) : undefined;
  });
}

/** False means that it is to be tried again. */
async function post(ctx: Context, repository: RulesRepository, mark: CommitMark): Promise<boolean> {
  const { commit, state, description } = mark;
  let isPosted = false;
  let failure: Reason | undefined;
  try {
    const context = `${ctx.settings.installation}/rules`;
    isPosted = await repository.setStatus({ commit, state, description, context }, ctx.signal);
  } catch (error) {
    if (!(error instanceof ArtifactError) || ctx.signal.aborted) throw error;
    failure = { code: error.code, message: error.message };
    if (failure.message !== mark.failure?.message) ctx.log.warn({ commit, cause: error.message }, "no commit status");
  }
  const noted = (each: CommitMark): CommitMark => (isAlike(each, mark) ? { ...each, isPosted, failure } : each);
  await ctx.tables.commitMarks.update(KEYS.commitMarks, (row) => row && [{ ...row, marks: row.marks.map(noted) }]);
  return !failure;
}

function isAlike(a: Verdict, b: Verdict): boolean {
  return a.commit === b.commit && a.state === b.state && a.description === b.description;
}

function merged(earlier: CommitMark[], verdicts: Verdict[], now: number): CommitMark[] {
  const markOf = (verdict: Verdict): CommitMark =>
    earlier.find((mark) => isAlike(mark, verdict)) ?? { ...verdict, since: now, isPosted: false };
  const past = earlier.flatMap((mark) => {
    const { commit, state, isPosted, since } = mark;
    if (verdicts.some((verdict) => verdict.commit === commit)) return [];
    if (state === "pending")
      return [markOf({ commit, state: "failure", description: "Replaced by another commit before it was approved" })];
    // The host may no longer have the commit.
    return isPosted || now - since < HOUR_MS ? [mark] : [];
  });
  return [...verdicts.map(markOf), ...past].slice(0, MOST_MARKS);
}

async function verdictsOf(ctx: Context, catalog: Catalog): Promise<Verdict[]> {
  const { location, commit } = catalog.revision.source.git ?? {};
  const rejected = (await lastPoll(ctx, catalog))?.rejected;
  const verdicts: Verdict[] = [];
  if (rejected) {
    const description = `Rejected: ${firstError(catalog, rejected.problems)}`;
    verdicts.push({ commit: rejected.commit, state: "failure", description });
  }
  if (commit && isSameLocation(commit.from, location))
    verdicts.push({ commit: commit.id, ...(await inForce(ctx, catalog)) });
  return verdicts;
}

async function inForce(ctx: Context, catalog: Catalog): Promise<Omit<Verdict, "commit">> {
  const [first, ...others] = await awaitingApproval(ctx, catalog);
  const approval = catalog.head.holds.find(({ rule }) => rule === first);
  if (!approval) return { state: "success", description: "In force" };
  const more = others.length > 0 ? `, and ${counted(others.length, "more change")}` : "";
  const what = `${first} would ${describeLosses(approval)}${more}`;
  return { state: "pending", description: `Waiting for approval, with the rest in force: ${what}` };
}

/** Whoever can push reads it, and is told nothing of the operator's files. */
function firstError({ revision }: Catalog, problems: Problem[]): string {
  const paths = revision.source.files.map(({ path }) => path);
  const own = problems.find(({ location }) => !location || !paths.includes(location.file));
  if (!own) return `it clashes with the operator's files; "fairlead status" says how`;
  return paths.reduce((text, path) => text.replaceAll(path, "the operator's files"), describeReason(own));
}
