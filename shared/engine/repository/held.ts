// Which of the rules that wait for approval do so on account of Git.
import { isDeepStrictEqual } from "node:util";
import type { Catalog } from "../catalog/catalog.ts";
import { fingerprintWithoutAsking } from "../catalog/reads.ts";
import { compileRevision, type Revision } from "../catalog/revision.ts";
import type { Context } from "../context.ts";
import { PARTITIONS, rulePrefix } from "../store/tables.ts";

/** By the revision in force, and then by the id of the one that a rule is held at. */
const rewound = new WeakMap<Revision, Map<string, Promise<Revision>>>();

/**
 * The rules that wait for approval, and that the commit in force would change. A rule may as well wait for an edit of the
 * files or of the management cluster, while commits that have nothing to do with the rule come and go.
 */
export async function awaitingApproval(ctx: Context, catalog: Catalog): Promise<string[]> {
  const rules: string[] = [];
  for (const { rule } of catalog.head.holds) {
    const [held, latest] = [catalog.revisionOf(rule), catalog.revision];
    if (isDeepStrictEqual(held.source.git?.commit?.files ?? [], latest.source.git?.commit?.files ?? [])) continue;
    if (await readsDiffer(ctx, rule, latest, await withCommitOf(ctx, held, latest))) rules.push(rule);
  }
  return rules;
}

/** What `latest` would be if nothing had been pushed since `held`. */
function withCommitOf({ kinds, settings }: Context, held: Revision, latest: Revision): Promise<Revision> {
  const known = rewound.get(latest) ?? new Map<string, Promise<Revision>>();
  rewound.set(latest, known);
  const { git: _latest, ...others } = latest.source;
  const source = { ...others, ...(held.source.git && { git: held.source.git }) };
  if (!known.has(held.id)) known.set(held.id, compileRevision(source, kinds, settings.limits, source));
  return known.get(held.id) as Promise<Revision>;
}

async function readsDiffer(ctx: Context, rule: string, a: Revision, b: Revision): Promise<boolean> {
  const differs = (read: string): boolean =>
    fingerprintWithoutAsking(ctx, a, rule, read) !== fingerprintWithoutAsking(ctx, b, rule, read);
  if (differs(JSON.stringify(["rule"]))) return true;
  for await (const { value } of ctx.tables.dependencies.list(PARTITIONS.dependencies, rulePrefix(rule)))
    if (differs(value.read)) return true;
  return false;
}
