// Which changes to the catalog wait for approval, and what an approval of each would cover.

import type { PendingApproval } from "../../model/approval.ts";
import { hashOf } from "../../model/hash.ts";
import type { Context } from "../context.ts";
import type { Observation } from "../management/read.ts";
import { TOMBSTONE_MS } from "../settings.ts";
import type { DeletionCounts, StoredApproval } from "../store/records.ts";
import { KEYS } from "../store/tables.ts";
import { revisionId } from "./assemble.ts";
import type { Catalog } from "./catalog.ts";
import { withUpheavalsOf } from "./cluster-keys.ts";
import { CLUSTER_KINDS, CLUSTER_SET } from "./clusters.ts";
import { rulesConcerned } from "./dependencies.ts";
import { type Impact, impactOf } from "./impact.ts";
import { Fingerprints } from "./reads.ts";
import type { Revision } from "./revision.ts";

const FLEET_KINDS = new Set([...CLUSTER_KINDS, CLUSTER_SET].map(({ kind }) => kind));

export async function impactsToApprove(
  ctx: Context,
  running: Catalog | undefined,
  revision: Revision,
  counts: DeletionCounts,
  { deleted, uninstalled }: Partial<Pick<Observation, "deleted" | "uninstalled">> = {},
): Promise<Impact[]> {
  const { maxDeletions, approveRemovals } = ctx.settings;
  const impacts: Impact[] = [];
  for (const [rule, rows] of await rulesConcerned(ctx, running, revision)) {
    if (running?.bindings.get(rule)?.rule.prunePolicy.ownsNothing) continue;
    // A rule that is already gone had its removal approved.
    const impact =
      (running?.bindings.has(rule) ?? true) &&
      (await impactOf(ctx, running, revision, rule, counts, deleted?.get(rule), rows));
    if (!impact) continue;
    // Only one look at the management cluster sees a CRD's objects go, so from then on the pending approval is the memory.
    const lost =
      uninstalled || running?.head.holds.some((approval) => approval.rule === rule && approval.cause === "uninstalled");
    impacts.push(lost && impact.approval.cause === "deletions" ? withCause(impact, "uninstalled") : impact);
  }
  // A file can go missing by accident, but deleting an object from a cluster is an order.
  const always = ({ rule, cause }: PendingApproval): boolean =>
    cause !== "deletions" && approveRemovals && !deleted?.has(rule);
  const total = impacts.reduce((sum, { approval }) => sum + (always(approval) ? 0 : approval.deletions), 0);

  const pending: Impact[] = [];
  for (const impact of impacts) {
    const { approval } = impact;
    if (always(approval) || (approval.deletions > 0 && total > maxDeletions)) pending.push(impact);
    else if (approveRemovals && running && (await isEmptyingEdit(ctx, running, revision, impact)))
      pending.push(withCause(impact, "emptied"));
  }
  return pending;
}

async function isEmptyingEdit(ctx: Context, running: Catalog, revision: Revision, impact: Impact): Promise<boolean> {
  const { rule, cause } = impact.approval;
  if (cause !== "deletions") return false;
  // An edit that waits already goes on waiting, also if this count could not read the source that showed it.
  const isPending = running.head.holds.some((approval) => approval.rule === rule && approval.cause === "emptied");
  if (isPending && !(await differsIn(ctx, running.revision, impact))) return true;
  const before = running.revisionOf(rule);
  return impact.empties && wasEdited(before, revision) && differsIn(ctx, before, impact);
}

function withCause(impact: Impact, cause: PendingApproval["cause"]): Impact {
  return { ...impact, approval: { ...impact.approval, cause } };
}

/**
 * Whether a file has changed, or a rule or template in the management cluster. Clusters come, go and get their labels
 * there without any edit, and an object that is deleted there is an order.
 */
function wasEdited(before: Revision, after: Revision): boolean {
  const filesOf = ({ source }: Revision): string => hashOf([source.files, source.git?.commit?.files ?? []]);
  if (filesOf(before) !== filesOf(after)) return true;
  return [...after.documents].some(([key, { ref, object }]) => {
    const earlier = before.documents.get(key);
    return earlier !== undefined && !FLEET_KINDS.has(ref.kind) && hashOf(earlier.object) !== hashOf(object);
  });
}

/** Whether anything that the count has read is otherwise in this revision. */
function differsIn(ctx: Context, other: Revision, { approval, basis }: Impact): Promise<boolean> {
  return new Fingerprints(ctx, other, approval.rule).differFrom(basis);
}

/** The pending approvals that go with `revision`. Their rules keep their older revisions, which learn of rebuilds and restores. */
export async function approvalsFor(
  ctx: Context,
  running: Catalog,
  revision: Revision,
  impacts: Impact[],
): Promise<StoredApproval[]> {
  const approvals: StoredApproval[] = [];
  for (const impact of impacts) {
    const approval = await approvalFor(ctx, running, impact);
    const source = withUpheavalsOf(revision, running.revisionOf(approval.rule));
    const id = source ? revisionId(ctx, source) : approval.revision;
    if (source) await ctx.tables.sources.set({ revision: id, source });
    approvals.push({ ...approval, revision: id });
  }
  return approvals;
}

/**
 * The pending approval to store for an impact. An existing approval stays as people have seen it, unless something that
 * its count has read was edited. If the new count then has other objects, nobody may have seen those objects yet.
 */
async function approvalFor(ctx: Context, running: Catalog, impact: Impact): Promise<StoredApproval> {
  const { rule, cause } = impact.approval;
  const earlier = running.head.holds.find((approval) => approval.rule === rule);
  if (earlier?.cause === cause && !(await differsIn(ctx, running.revision, impact))) return earlier;
  const approval = await newApproval(ctx, impact, running.revisionOf(rule).id);
  const widened = earlier && (earlier.widened || !(await covers(ctx, earlier, impact)));
  return widened ? { ...approval, widened } : approval;
}

export async function newApproval(
  ctx: Context,
  { approval, objects }: Impact,
  revision: string,
): Promise<StoredApproval> {
  const shown = ctx.keyring.digest(hashOf(objects));
  await ctx.tables.shown.set({ digest: shown, objects }, { expiresAt: ctx.now() + TOMBSTONE_MS });
  return { ...approval, revision, shown };
}

/** Whether granting `approval` would cost only the objects that its own count found. */
export async function covers(
  ctx: Context,
  approval: StoredApproval,
  { approval: now, objects }: Impact,
): Promise<boolean> {
  const stored = approval.shown === undefined ? undefined : await ctx.tables.shown.get(KEYS.shown(approval.shown));
  // Format 1 has no list, and a list expires.
  if (!stored) return now.deletions === approval.deletions && hashOf(now.sample) === hashOf(approval.sample);
  const shown = new Set(stored.value.objects);
  return objects.every((object) => shown.has(object));
}

export function publicApproval({
  revision: _revision,
  shown: _shown,
  widened: _widened,
  ...approval
}: StoredApproval): PendingApproval {
  return approval;
}
