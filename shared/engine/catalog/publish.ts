import { asFault } from "../../helpers/fault.ts";
import type { SourceFile } from "../../model/document.ts";
import { describeLosses } from "../../model/losses.ts";
import { describeReason, errorsOf, type Problem } from "../../model/problem.ts";
import type { RulesLocation } from "../../model/rules-repository.ts";
import { prepareCatalogAudit } from "../audit/catalog.ts";
import { recordLeavers } from "../clusters/records.ts";
import type { Context } from "../context.ts";
import { Observation } from "../management/read.ts";
import { announceFiles } from "../notify/surroundings.ts";
import { LEASED_ELSEWHERE } from "../store/lease.ts";
import type { CatalogHead, CatalogSource, DeletionCounts } from "../store/records.ts";
import { type GitSource, isSameLocation, type TakenCommit } from "../store/repository.ts";
import type { Stored } from "../store/table.ts";
import { KEYS } from "../store/tables.ts";
import { closeToOlderVersions } from "../store/upgrade.ts";
import { assemble } from "./assemble.ts";
import type { Catalog } from "./catalog.ts";
import { StaleCatalogFault } from "./catalogs.ts";
import { commitHead, removedAfter } from "./head.ts";
import type { Impact } from "./impact.ts";
import { approvalsFor, impactsToApprove } from "./pending-approvals.ts";
import type { Revision } from "./revision.ts";
import { givingUpOnSilence } from "./silent-management.ts";
import { continueWeighing, UnweighableError } from "./weighing.ts";

/** The origin of every edit that comes neither with files nor with a commit. */
export const MANAGEMENT_ORIGIN = "management";

export interface Files {
  files: SourceFile[];
  /** The problems of reading them. */
  problems: Problem[];
  /** For files that are packaged with the functions: when that was. */
  packagedAt?: number;
  /** From a process that starts: the repository to follow from now on, or null for none. */
  follows?: RulesLocation | null;
}

/** What a process starts with. */
export interface Setup {
  files: SourceFile[];
  follows: RulesLocation;
}

/** What an edit replaces. One that replaces nothing takes in what probes have found and the management cluster holds. */
interface Edit extends Partial<Omit<Files, "problems">> {
  commit?: TakenCommit;
}

/**
 * Puts these files in force, unless they have an error: then it records why, and the last good catalog stays.
 * Gives the errors. Files of an older package than the one in force change nothing.
 */
export async function publishFiles(ctx: Context, { problems, ...edit }: Files): Promise<Problem[]> {
  await closeToOlderVersions(ctx);
  const errors = problems.length > 0 ? problems : await publish(ctx, edit);
  if (errors === "outdated") {
    ctx.log.warn({}, "the rules in force are from a newer package, so these are not published");
    return [];
  }
  if (errors === LEASED_ELSEWHERE) return [];
  if (errors === "incomplete" || errors.length === 0) {
    // The row stays unopened: a first start that failed may have left it under another key.
    if (await ctx.store.get(KEYS.rejection).catch(asFault)) await ctx.tables.rejection.remove(KEYS.rejection);
    await announceFiles(ctx, ctx.catalogs.latest);
    return [];
  }
  await ctx.tables.rejection.set({ problems: errors });
  ctx.metrics.count("catalog_loads", { result: "rejected" });
  for (const error of errors) ctx.log.error({ problem: describeReason(error) }, "catalog rejected");
  await announceFiles(ctx, await runningCatalog(ctx));
  return errors;
}

/** Puts a commit in force, unless it has errors, which it gives, or another commit has come first. */
export async function publishCommit(ctx: Context, commit: TakenCommit, setup?: Setup): Promise<Problem[] | "outdated"> {
  const result = await publish(ctx, { ...setup, commit });
  if (result === LEASED_ELSEWHERE) return "outdated";
  return result === "incomplete" ? [] : result;
}

/**
 * Publishes the same files again with what probes have found and what the management cluster holds now.
 * False when some of that could not be read, or when another call is still at it.
 */
export async function publishVersions(ctx: Context): Promise<boolean> {
  const result = await publish(ctx, {});
  return result !== "incomplete" && result !== LEASED_ELSEWHERE;
}

/** Undefined also where the stored catalog does not compile here. */
export function runningCatalog(ctx: Context): Promise<Catalog | undefined> {
  return ctx.catalogs.reload().catch((error: unknown) => {
    if (!(error instanceof StaleCatalogFault)) throw error;
    return undefined;
  });
}

/** The source of the catalog in force, also where that does not compile here. */
export async function sourceInForce(ctx: Context): Promise<{ revision: string; source: CatalogSource } | undefined> {
  const running = (await runningCatalog(ctx))?.revision;
  if (running) return { revision: running.id, source: running.source };
  const head = await ctx.tables.head.get(KEYS.head);
  return head && (await ctx.tables.sources.get(KEYS.source(head.value.revision)))?.value;
}

/** The errors that keep a revision from being published, or what else there is to know. */
type Result = Problem[] | "outdated" | "incomplete";

/** A revision that is to follow the one in force. */
interface Proposal {
  head: Stored<CatalogHead> | undefined;
  running: Catalog | undefined;
  /** The source of the stored catalog. */
  previous: CatalogSource | undefined;
  revision: Revision;
  observation: Observation | undefined;
  packagedAt: number | undefined;
  /** The problems that the log has heard of already. */
  said: Problem[];
}

async function publish(ctx: Context, edit: Edit): Promise<Result | typeof LEASED_ELSEWHERE> {
  const first = await propose(ctx, edit);
  if (!isProposal(first)) return first;
  const origin = edit.commit ? "git" : edit.files ? `files/${edit.packagedAt}` : MANAGEMENT_ORIGIN;
  try {
    return await continueWeighing(ctx, { origin, revision: first.revision.id }, async (counts) => {
      let next: Proposal | Result = first;
      while (isProposal(next)) next = (await enact(ctx, next, counts)) ?? (await propose(ctx, edit));
      return next;
    });
  } catch (error) {
    if (!(error instanceof UnweighableError)) throw error;
    return [{ severity: "error", code: "OutOfTime", message: error.message }];
  }
}

function isProposal(result: Proposal | Result): result is Proposal {
  return typeof result === "object" && "revision" in result;
}

/** What is to come from Git after an edit. Null is nothing. */
function gitAfter(previous: GitSource | undefined, { follows, commit }: Edit): GitSource | null | "outdated" {
  const location = follows === undefined ? previous?.location : follows;
  const isNext = (next: TakenCommit): boolean =>
    next.number === (previous?.commit?.number ?? 0) + 1 && isSameLocation(next.from, location ?? undefined);
  if (commit && !isNext(commit)) return "outdated";
  return location ? { location, commit: commit ?? previous?.commit } : null;
}

async function propose(ctx: Context, edit: Edit): Promise<Proposal | Result> {
  const { files: given, packagedAt: packaged, commit } = edit;
  const head = await ctx.tables.head.get(KEYS.head);
  const packagedAt = packaged ?? head?.value.packagedAt;
  if ((packagedAt ?? 0) < (head?.value.packagedAt ?? 0)) return "outdated";
  const running = await (given ? runningCatalog(ctx) : ctx.catalogs.reload());
  const stored = head && !running ? await ctx.tables.sources.get(KEYS.source(head.value.revision)) : undefined;
  const previous = running?.revision.source ?? stored?.value.source;
  if (!given && !running) return [];
  const git = gitAfter(previous?.git, edit);
  if (git === "outdated") return git;

  const reads = !given && !commit && running?.revision.management?.catalog;
  const observation = reads ? new Observation(ctx, running.revision) : undefined;
  const revision = await assemble(ctx, { running: running?.revision, previous, files: given, git, observation });
  if (revision.id === running?.revision.id && packagedAt === head?.value.packagedAt) return resultOf(observation);
  const errors = errorsOf(revision.problems);
  if (errors.length > 0) return errors;
  const said = [...(previous?.rejected ?? []), ...((!given && running?.revision.problems) || [])];
  return { head, running, previous, revision, observation, packagedAt, said };
}

function resultOf(observation: Observation | undefined): Result {
  return observation?.incomplete ? "incomplete" : [];
}

/** Weighs a proposal and puts it in force. Undefined means that another publisher came first. */
async function enact(ctx: Context, proposal: Proposal, counts: DeletionCounts): Promise<Result | undefined> {
  const { head, running, revision, observation, packagedAt } = proposal;
  // Read the head again under the lease. Otherwise: (1) this call proposes an edit; (2) the lease's previous owner
  // publishes the same edit; (3) this call weighs the whole edit again, only to lose the commit.
  if ((await ctx.tables.head.get(KEYS.head))?.etag !== head?.etag) return undefined;
  const weighing = givingUpOnSilence(ctx);
  const impacts = head ? await impactsToApprove(weighing, running, revision, counts, observation) : [];
  if (!running && impacts.length > 0) return impacts.map(cannotAwaitApproval);
  const approvals = running ? await approvalsFor(weighing, running, revision, impacts) : [];
  const removed = running
    ? await removedAfter(ctx, running, revision, approvals, observation?.deleted)
    : head?.value.removed;
  if (running) await recordLeavers(ctx, running, revision);
  await ctx.tables.sources.set({ revision: revision.id, source: revision.source });
  const audit = await prepareCatalogAudit(ctx, { ...proposal, holds: approvals });
  const next = { revision: revision.id, holds: approvals, removed, packagedAt, audit };
  if (!(await commitHead(ctx, head, next, revision))) return undefined;

  ctx.metrics.count("catalog_loads", { result: "loaded" });
  const commit = revision.source.git?.commit?.id;
  if (commit && commit !== running?.revision.source.git?.commit?.id) ctx.log.info({ commit }, "commit in force");
  const said = new Set(proposal.said.map(describeReason));
  for (const found of [...revision.problems, ...(revision.source.rejected ?? [])]) {
    const problem = describeReason(found);
    if (said.has(problem)) continue;
    if (found.severity === "error") ctx.log.error({ problem }, "object rejected");
    else ctx.log.warn({ problem }, "catalog warning");
  }
  for (const { rule, cause, deletions } of approvals) {
    ctx.log.warn({ rule, cause, deletions }, 'the change to this rule waits for "fairlead approve"');
  }
  return resultOf(observation);
}

function cannotAwaitApproval({ approval }: Impact): Problem {
  const cause = "cannot wait for approval, since the stored catalog does not compile with these limits or this version";
  return {
    severity: "error",
    code: "CannotHold",
    message: `the change to ${approval.rule} would ${describeLosses(approval)} and ${cause}; make it in a later edit`,
  };
}
