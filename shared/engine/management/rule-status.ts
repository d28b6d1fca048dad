import { hashOf } from "../../model/hash.ts";
import { eventAbout, metadataOf, uidOf } from "../../model/kubernetes.ts";
import { describeLosses } from "../../model/losses.ts";
import { objectKey, refOf } from "../../model/objects.ts";
import { describeReason, type Problem } from "../../model/problem.ts";
import type { Rule, RuleStatus } from "../../model/rule.ts";
import { isClusterKey } from "../../model/target.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { objectOf } from "../catalog/documents.ts";
import type { Context } from "../context.ts";
import { pauseOfRule } from "../deliver/parking.ts";
import { ownStatusOf } from "../own-status/index.ts";
import { RecordingReader } from "../reader/index.ts";
import { HOUR_MS } from "../settings.ts";
import { KEYS } from "../store/tables.ts";
import { type Finding, MAX_MESSAGE, withConditions } from "./conditions.ts";
import { essenceOf, ruleKeyOf, ruleKindOf } from "./kinds.ts";
import { objectsOf } from "./read.ts";
import type { Subject } from "./subject.ts";
import { type Trouble, troublesOf } from "./troubles.ts";

/** Kubernetes forgets an Event after an hour, and for some kinds it is all that shows. */
const REPEAT_MS = HOUR_MS / 2;
/** Between two Events that differ only in their message. */
const SPACING_MS = 10_000;

/** Says on a rule's own object whether it works. Gives the time at which to look again. */
export async function reportRule(ctx: Context, subject: Subject): Promise<number | undefined> {
  const { catalog, live, writer } = subject;
  const ref = refOf(live);
  const object = objectKey(ref);
  const rejected = catalog.revision.source.rejected ?? [];
  const inForce = objectsOf(catalog.revision).get(object);
  // The edit that is not in the catalog yet brings a report of its own.
  const judged = rejected.some((problem) => objectOf(problem) === object);
  if (!judged && hashOf(essenceOf(ctx.kinds, live)) !== hashOf(inForce ?? null)) return undefined;

  const rule = catalog.bindings.get(ruleKeyOf(ref))?.rule;
  if (rule?.describe?.foreign) return undefined;
  const troubles = rule
    ? await troublesOf(ctx, rule, (key) => catalog.clusters.has(key) || !isClusterKey(key))
    : new Map<string, Trouble>();
  const reported = (await ownStatusOf(ctx, catalog, ruleKeyOf(ref)))?.troubles ?? [];
  const all = [...troubles.values(), ...reported.map(({ reason, since }) => ({ ...reason, at: since }))];
  const found = await findingOf(ctx, catalog, object, rule, all);
  const generation = Number(metadataOf(live).generation ?? 0);
  const own = rule && (await statusFromKind(ctx, catalog, rule, generation, found));
  const warnings = found.holds ? (own?.warnings ?? []).map((text) => `; warning: ${text}`) : [];
  const finding = { ...found, message: found.message + warnings.join("") };
  const clusters = [...troubles]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([key, trouble]) => {
      const cluster = catalog.clusters.get(key)?.cluster;
      return cluster ? [{ cluster, trouble: trouble?.message.slice(0, MAX_MESSAGE) }] : [];
    });
  const fields = own?.fields ?? ruleKindOf(ctx.kinds, ref)?.status?.(clusters);

  const now = ctx.now();
  const uid = uidOf(live);
  const stored = (await ctx.tables.reports.get(KEYS.report(object)))?.value;
  const last = stored?.uid === uid ? stored : undefined;
  const hash = hashOf([finding, fields ?? null, generation]);
  if (hash !== last?.hash) {
    const status = { ...fields, conditions: withConditions(live, { Ready: finding, ...own?.conditions }, now) };
    await writer.patch(ref, { status }, ctx.signal, "status");
  }

  let announced = last?.announced;
  const pauseMs = announced?.message !== finding.message ? SPACING_MS : finding.holds ? Infinity : REPEAT_MS;
  const announceAt = announced?.code === finding.code ? announced.at + pauseMs : now;
  if (!announced || announceAt <= now) {
    const event = {
      code: finding.code,
      message: finding.message.slice(0, MAX_MESSAGE),
      warning: !finding.holds,
      at: now,
    };
    await writer.create(eventAbout({ ...ref, uid }, event), ctx.signal);
    announced = { code: finding.code, message: finding.message, at: now };
  }
  await ctx.tables.reports.set(
    { object, uid, hash, announced },
    { expiresAt: now + 3 * ctx.settings.verifyMs + HOUR_MS },
  );
  // Looking again in any case makes up for a request for a report that a crash has lost.
  return Math.min(now + ctx.settings.verifyMs, announceAt > now ? announceAt : Infinity);
}

async function statusFromKind(
  ctx: Context,
  catalog: Catalog,
  { key, describe }: Rule,
  generation: number,
  { holds, code, message }: Finding,
): Promise<RuleStatus | undefined> {
  if (!describe?.status) return undefined;
  const options = { revision: catalog.revisionOf(key), rule: key, guard: await ctx.controls.guard() };
  const read = new RecordingReader(ctx, { ...options, memo: {}, secret: false });
  return describe.status(read, generation, holds || code === "Paused" ? undefined : { code, message });
}

async function findingOf(
  ctx: Context,
  { revision, head }: Catalog,
  object: string,
  rule: Rule | undefined,
  troubles: (Trouble | undefined)[],
): Promise<Finding> {
  const about = new Set([object, ...(rule?.describe?.refers ?? []).map(objectKey)]);
  const concerns = (problem: Problem): boolean => about.has(objectOf(problem));
  const failing = (code: string, message: string): Finding => ({ holds: false, code, message });

  const error = revision.source.rejected?.find(concerns);
  if (error) {
    const stays = revision.documents.has(objectOf(error)) ? " (its last good version stays in force)" : "";
    return failing("Rejected", describeReason(error) + stays);
  }
  const approval = head.holds.find((each) => each.rule === rule?.key);
  if (approval)
    return failing("AwaitingApproval", `a change that would ${describeLosses(approval)} waits for "fairlead approve"`);
  const [newest] = troubles.filter((trouble) => trouble !== undefined).sort((a, b) => b.at - a.at);
  const reason = newest ?? rule?.describe?.idle;
  if (reason) return failing(reason.code, reason.message);
  const pause = rule && (await pauseOfRule(ctx, rule.key));
  if (pause) return failing("Paused", pause);
  const warnings = revision.problems.filter(concerns).map(({ message }) => `; warning: ${message}`);
  return { holds: true, code: "InForce", message: `it is in force${warnings.join("")}` };
}
