// Changes to the catalog. Their entries are stored before the head that names them, and are filed only once that head stands.

import { isDeepStrictEqual } from "node:util";
import { forEach } from "../../helpers/concurrency.ts";
import type { PendingApproval } from "../../model/approval.ts";
import { SYSTEM_ACTORS } from "../../model/audit.ts";
import type { Document } from "../../model/document.ts";
import { describeLosses } from "../../model/losses.ts";
import { labelsOf, objectKey } from "../../model/objects.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Revision } from "../catalog/revision.ts";
import { documentOfRule, labelsOfRule } from "../catalog/rule-documents.ts";
import type { Context } from "../context.ts";
import { AUDIT_KEYS, type AuditRecord } from "../store/audit.ts";
import type { CatalogHead, CatalogSource } from "../store/records.ts";
import { fileEntry, stamp } from "./write.ts";

export interface CatalogChange {
  /** Undefined for the first catalog, and where the stored one does not compile here. */
  running: Catalog | undefined;
  /** The source of the stored catalog. */
  previous: CatalogSource | undefined;
  revision: Revision;
  holds: CatalogHead["holds"];
}

/** Gives the id for the head's `audit`. A catalog that only takes in what probes have found has no entries. */
export function prepareCatalogAudit(ctx: Context, change: CatalogChange): Promise<string | undefined> {
  return prepare(ctx, entriesOf(ctx.now(), change));
}

/** The same for a head in which these changes no longer wait. */
export function prepareApprovalAudit(
  ctx: Context,
  running: Catalog,
  approved: PendingApproval[],
  actor: string = SYSTEM_ACTORS.unknown,
): Promise<string | undefined> {
  const entries = approved.map((pending) => ({
    ...stamp(ctx.now()),
    actor,
    action: "rule.approved",
    rule: pending.rule,
    message: `The change may ${describeLosses(pending)}.`,
    labels: labelsOfRule(running, pending.rule),
  }));
  return prepare(ctx, entries);
}

async function prepare(ctx: Context, entries: AuditRecord[]): Promise<string | undefined> {
  const id = entries[0]?.id;
  if (id) await ctx.tables.catalogAudits.set({ id, entries }, { expiresAt: ctx.now() + ctx.settings.auditMs });
  return id;
}

/** Call it before the head is replaced, and before the head is no longer due. */
export async function fileCatalogAudit(ctx: Context, { audit }: CatalogHead): Promise<void> {
  const stored = audit === undefined ? undefined : await ctx.tables.catalogAudits.get(AUDIT_KEYS.catalog(audit));
  if (!stored) return;
  await forEach(stored.value.entries, (entry) => fileEntry(ctx, entry));
  await ctx.tables.catalogAudits.remove(stored.key);
}

function entriesOf(now: number, { running, previous, revision, holds }: CatalogChange): AuditRecord[] {
  const { source } = revision;
  const ownFiles = changedKeys(textsOf(previous), textsOf(source));
  const id = source.git?.commit?.id;
  const commit = id === previous?.git?.commit?.id ? undefined : id;
  const files = [...ownFiles, ...changedKeys(textsOf(previous?.git?.commit), textsOf(source.git?.commit))];
  // Without the stored catalog's documents, nothing is known to have changed but the files.
  const isComparable = running !== undefined || previous === undefined;
  const objects = isComparable ? changedObjects(running?.revision, revision) : [];
  if (!commit && files.length + objects.length === 0) return [];

  const isFetched = objects.every((key) => revision.standIns.has(key));
  const otherwise = isFetched ? SYSTEM_ACTORS.fairlead : SYSTEM_ACTORS.management;
  const actor = commit ? SYSTEM_ACTORS.git : files.length > 0 ? SYSTEM_ACTORS.files : otherwise;
  const changed = isComparable ? changedRules(running?.revision, revision, new Set(objects)) : [];
  const rules = changed.map(([rule]) => rule);
  const whole = { ...stamp(now), actor, action: "catalog.changed", rule: null, commit, files, objects, rules };
  // A team sees only these, so they name no file and no other document.
  const ofRules = changed.map(([rule, how]) => {
    const isHeld = holds.some((each) => each.rule === rule);
    // An edit that waits for approval gives the rule to no other team yet.
    const labels =
      running && (isHeld || how === "removed")
        ? labelsOfRule(running, rule)
        : labelsOf(documentOfRule(revision, rule)?.object ?? {});
    const message = isHeld ? "The change waits for approval." : undefined;
    return { ...stamp(now), actor, action: `rule.${how}`, rule, commit, message, labels };
  });
  return [whole, ...ofRules];
}

function textsOf(source: Pick<CatalogSource, "files"> | undefined): Map<string, string> {
  return new Map(source?.files.map(({ path, text }) => [path, text]));
}

/** A status is nobody's edit. */
function changedObjects(before: Revision | undefined, { documents }: Revision): string[] {
  const isSame = ({ object: a }: Document, { object: b }: Document): boolean =>
    a === b || isDeepStrictEqual({ ...a, status: null }, { ...b, status: null });
  return changedKeys(before?.documents ?? new Map(), documents, isSame);
}

function changedKeys<Value>(
  before: Map<string, Value>,
  after: Map<string, Value>,
  isSame: (a: Value, b: Value) => boolean = Object.is,
): string[] {
  const changed = [...before.keys()].filter((key) => !after.has(key));
  for (const [key, value] of after) if (!before.has(key) || !isSame(before.get(key) as Value, value)) changed.push(key);
  return changed.sort();
}

/** A rule has changed with its own document, with what was compiled into it, and with any template that it names. */
function changedRules(
  before: Revision | undefined,
  after: Revision,
  objects: Set<string>,
): [rule: string, how: "added" | "changed" | "removed"][] {
  const keys = new Set([...(before?.rules.keys() ?? []), ...after.rules.keys()]);
  const edited = new Set([...objects].map((key) => after.documents.get(key)));
  return [...keys].sort().flatMap((key): ReturnType<typeof changedRules> => {
    const [was, is] = [before?.rules.get(key), after.rules.get(key)];
    // A rule that comes with another has no document of its own.
    if (key.includes(":")) return [];
    if (!was || !is) return [[key, is ? "added" : "removed"]];
    const document = documentOfRule(after, key);
    const isEdited = document !== undefined && edited.has(document);
    const namesEdited = is.describe?.refers?.some((ref) => objects.has(objectKey(ref)));
    return isEdited || namesEdited || was.revision !== is.revision ? [[key, "changed"]] : [];
  });
}
