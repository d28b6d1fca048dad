import { forEach } from "../../helpers/concurrency.ts";
import { type Identity, isGroup } from "../../model/identity.ts";
import { publishIfFetched } from "../catalog/fetched.ts";
import { hasActedOn } from "../catalog/roles.ts";
import type { Context } from "../context.ts";
import type { Instance } from "../store/records.ts";
import { KEYS } from "../store/tables.ts";
import { addDecision } from "../sweep/tasks.ts";
import { childrenIn, storedChildren } from "./children.ts";
import { type Evaluated, evaluateInstance, withdrawInstance } from "./commit.ts";
import { VANISHED } from "./decide.ts";
import { noteObstacle } from "./outcomes/obstacles.ts";

/** A group is rendered at most this often, however fast its members change. */
export const GROUP_INTERVAL_MS = 1000;

/** Decides a group from its members, then brings its children into line. */
export async function evaluateGroup(ctx: Context, rule: string, group: Identity): Promise<Evaluated> {
  const evaluated = await evaluateInstance(ctx, rule, group);
  const { decision, secret } = evaluated;
  await publishIfFetched(ctx, rule);
  if (decision.action === "Wait" || decision.action === "Fail") {
    const stuck = (await ctx.tables.instances.get(KEYS.instance(rule, evaluated.instance)))?.value;
    if (stuck) await noteObstacle(ctx, stuck, stuck.wanted && stuck.generation);
  }
  if (decision.action !== "Create" && decision.action !== "Delete") return evaluated;

  const children = childrenIn(rule, group, decision, secret, ctx.now());
  const compiled = (await ctx.catalogs.current()).bindings.get(rule)?.rule;
  for (const stored of await storedChildren(ctx, rule, group)) {
    const { id, identity, input, wanted } = stored.value;
    const named = children.get(id);
    if (named && hasActedOn(compiled, stored.value, named.input)) children.delete(id);
    if (named) continue;
    if (input?.fromParent) children.set(id, { identity, input: { ...input, fromParent: "dropped" } });
    else if (wanted || input) await withdrawInstance(ctx, stored, VANISHED);
  }
  // Ask before each child's commit. Otherwise: (1) this worker commits the group, and stalls; (2) another worker commits the
  // group with a new child, and creates the child; (3) this worker does not know the child, and withdraws it.
  // Test: "a worker that slept after its listing withdraws no child of a later decision".
  const isLatest = async (): Promise<boolean> => {
    const stored = await ctx.tables.instances.get(KEYS.instance(rule, evaluated.instance));
    const latest = stored?.value.generation === evaluated.generation;
    if (!latest) await addDecision(ctx, rule, group);
    return latest;
  };
  await forEach(children.values(), ({ identity, input }) => evaluateInstance(ctx, rule, identity, input, isLatest));
  return evaluated;
}

/** Decides a stored instance again, a group when its turn comes. */
export async function reconsider(ctx: Context, { rule, identity }: Instance): Promise<void> {
  await (isGroup(identity) ? addDecision(ctx, rule, identity) : evaluateInstance(ctx, rule, identity));
}
