import { stampTime } from "../../helpers/stamp.ts";
import { type Decision, EXPIRED, isEnd, wishOf } from "../../model/decision.ts";
import { CUT_SHORT, Halt } from "../../model/halt.ts";
import { hashOfText } from "../../model/hash.ts";
import { reasonWithoutHidden } from "../../model/hidden.ts";
import { isGroup, isNameless, NO_CLUSTER } from "../../model/identity.ts";
import { stringifyJson } from "../../model/json.ts";
import type { Reason } from "../../model/problem.ts";
import type { Rule } from "../../model/rule.ts";
import { roleOf } from "../catalog/roles.ts";
import type { Context } from "../context.ts";
import { RecordingReader } from "../reader/index.ts";
import { joined } from "../reader/secrecy.ts";
import type { Wanted } from "../store/records.ts";
import { instanceId } from "../store/tables.ts";
import { waitForCluster, waitForHeir } from "./missing-cluster.ts";
import { type Consulted, inputFor, type Question } from "./question.ts";

export interface Answer extends Consulted {
  decision: Decision<unknown>;
  reader: RecordingReader;
  /** After a decision with a Wish. */
  wanted: Wanted | undefined;
}

export const VANISHED: Reason = { code: "Gone", message: "the resource that it was made for no longer matches" };
export const KEPT: Reason = { code: "Kept", message: "its objects stay as they were found until its next event" };

const RULE_REMOVED = "RuleRemoved";
const EXPIRY = withdrawal(EXPIRED, "no event has renewed it within the rule's fairlead.dev/ttl");
const OUTLASTED = withdrawal(EXPIRED, "no event has renewed it since it was reclaimed, and its time has surely passed");

/** Asks a rule what it wants for one identity. It writes nothing. */
export async function decide(ctx: Context, question: Question): Promise<Answer> {
  ctx.signal.throwIfAborted();
  const { revision, identity, input, previous } = question;
  const instance = instanceId(question.rule, identity);
  const reader = new RecordingReader(ctx, {
    revision,
    rule: question.rule,
    instance,
    guard: await ctx.controls.guard(input && `${instance} ${input.order.hash}`),
    memo: previous?.memo ?? {},
    secret: input?.secret ?? false,
    exists: previous?.wanted !== undefined,
  });
  const consulted: Consulted = { members: undefined, messages: [] };
  const answer = (decision: Decision<unknown>, wanted?: Wanted): Answer => ({ ...consulted, decision, reader, wanted });
  const rule = revision.rules.get(question.rule);
  if (!rule) return answer(withdrawal(RULE_REMOVED, "the rule was removed"));
  const expiry = rule.prunePolicy.ttlMs === undefined ? OUTLASTED : EXPIRY;
  let expiresAt = expiryOf(ctx, rule, question);
  if (expiresAt !== undefined && expiresAt <= ctx.now()) return answer(expiry);

  let decision = await ask(ctx, rule, question, reader, consulted);
  if (decision.action === "Fail" && previous?.wanted) {
    // An event that fails renews nothing.
    const { accepted, input: newest, wanted } = previous;
    expiresAt = expiryOf(ctx, rule, { ...question, input: accepted ?? (wanted.kept ? undefined : newest) });
    if (expiresAt !== undefined && expiresAt <= ctx.now()) return answer(expiry);
  }
  const staysAsFound = !input && previous?.wanted?.kept && (!isGroup(identity) || decision.action === "Skip");
  if (isEnd(decision) && (!staysAsFound || decision.edit)) return answer(decision);
  if (expiresAt !== undefined) decision = { ...decision, wakeAt: Math.min(expiresAt, decision.wakeAt ?? expiresAt) };
  if (staysAsFound && previous.wanted) {
    Object.assign(reader.memo.used, previous.memo);
    const { targets } = previous.wanted;
    return answer({ action: "Create", reason: KEPT, state: null, targets, wakeAt: decision.wakeAt }, previous.wanted);
  }
  const wish = wishOf(decision);
  if (!wish) return answer(decision);

  const { state, targets, seats } = wish;
  const children = decision.action === "Create" ? decision.children : undefined;
  // What is wanted meanwhile comes of the earlier state, and is as secret as that was.
  const earlier = decision.action === "Create" ? undefined : previous?.wanted;
  const hidden = joined(earlier?.hidden, reader.secrecy.hidden);
  const wanted = {
    state,
    targets,
    secret: (reader.secrecy.sawSecret || earlier?.secret === true) && !roleOf(rule, identity)?.digestsOnly,
    ...(hidden && { hidden }),
    ...(seats && { seats }),
  };
  // A group's children are part of what it commits, so that its generation fences a worker with other children. Otherwise:
  // (1) a worker decides on the child A, and stalls; (2) another commits the child B under the same generation; (3) the
  // first withdraws B and revives A. Test: "a group's stalled worker does not bring back the children of its decision".
  return answer(decision, { ...wanted, hash: hashOfText(stringifyJson({ ...wanted, children })) });
}

/** The role's decision, in a form that may be stored. */
async function ask(
  ctx: Context,
  rule: Rule,
  question: Question,
  reader: RecordingReader,
  consulted: Consulted,
): Promise<Decision<unknown>> {
  if (isNameless(question.identity)) return { action: "Skip", reason: KEPT };
  const result = await decideOrWaitForCluster(ctx, question, reader, async () => {
    const role = roleOf(rule, question.identity);
    if (role) return role.decide(inputFor(ctx, question, reader.secrecy, consulted), reader);
    throw new Halt("Fail", { code: "Internal", message: `the rule has no role "${question.identity.key[0]}"` });
  });
  const reason = reasonWithoutHidden(result.reason, reader.secrecy.hidden);
  // The script is tried again by itself, but its turn may be far off, so the instance shows as a dead letter meanwhile.
  if (reason.code === CUT_SHORT) return { ...(result instanceof Halt ? {} : result), action: "Fail", reason };
  // A function may be frozen as soon as it answers, so a time-out that the role has caught must be stored by then too.
  if (reason.code === "TimeLimit") await ctx.controls.get();
  return result instanceof Halt ? { action: result.action, reason } : { ...result, reason };
}

/** An instance without a source cluster, such as a branch's, does not wait where it has other clusters to go to. */
async function decideOrWaitForCluster(
  ctx: Context,
  question: Question,
  reader: RecordingReader,
  askRole: () => Promise<Decision<unknown>>,
): Promise<Decision<unknown> | Halt> {
  const wait = waitForCluster(ctx, question, reader);
  if (wait && question.identity.cluster !== NO_CLUSTER) return wait;
  const doubt = await waitForHeir(ctx, question, reader);
  if (doubt) return doubt;
  const result = await reader.attempt(askRole);
  const goesElsewhere = !(result instanceof Halt) && result.action === "Create" && result.targets.length > 0;
  // An event that is passed by, or passed on to a poll, leaves the instance and what it has read as they are.
  const isPassing = result.action === "Skip" && question.input !== question.previous?.input;
  return wait && !goesElsewhere && !isPassing ? wait : result;
}

/** Whether the engine ended the instance, without asking its rule. */
export function isForcedEnd({ reason }: Decision<unknown>): boolean {
  return reason.code === EXPIRED || reason.code === RULE_REMOVED;
}

function withdrawal(code: string, message: string): Decision<unknown> {
  return { action: "Delete", reason: { code, message } };
}

/** Only what an event made can expire: a resource is there to be looked at. */
function expiryOf(
  { clock }: Context,
  { prunePolicy, reclaimed }: Rule,
  { identity, input, previous }: Question,
): number | undefined {
  const ttlMs = prunePolicy.ttlMs ?? (!input && previous?.wanted?.kept ? reclaimed?.lastsMs : undefined);
  if (ttlMs === undefined || !identity.ordered || identity.resource) return undefined;
  const since = input ? stampTime(input.order.received) : previous?.createdGeneration;
  return since === undefined ? undefined : clock.after(since, ttlMs);
}
