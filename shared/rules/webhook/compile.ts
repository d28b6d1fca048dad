import { checkSecret } from "../../content/fleet.ts";
import { didYouMean } from "../../helpers/suggest.ts";
import { type Document, entriesOf, type Report } from "../../model/document.ts";
import type { CloudEvent } from "../../model/event.ts";
import { timeOf } from "../../model/event-check.ts";
import { type Hook, type HookHeaders, hookChannel } from "../../model/hook.ts";
import { type ObjectRef, objectKey } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { CompileInput } from "../../model/rule-kind.ts";
import { checkSpec } from "../../schema/check.ts";
import { alertmanagerMapping } from "./alertmanager.ts";
import { parseBody } from "./body.ts";
import { eventsOf } from "./events.ts";
import { compileExpressions } from "./expressions.ts";
import type { Mapping } from "./mapping.ts";
import { type Proof, proofsOf, unproven } from "./proofs.ts";
import { type Spec, webhookSchema } from "./schema.ts";

/** For this long a repeat is known for a duplicate, so no captured request takes effect twice. */
const OLDEST_BODY_MS = 24 * 60 * 60_000;
const SECRET_REF = ["spec", "verify", "secretRef"];
const PATH_STEP = /^[A-Za-z0-9][\w.-]*$/;

export function compileWebhook(document: Document, input: CompileInput): Hook | undefined {
  const { report, limits } = input;
  const spec = checkSpec(document, webhookSchema, withAdvice(report));
  if (!spec) return undefined;
  const proof = proofOf(document, spec, report);
  const hidden = ["authorization", ...(proof ? [proof.header] : [])];
  const mapping = mappingOf(document, spec, hidden, input);
  if (!proof || !mapping) return undefined;

  const namespace = document.ref.namespace || "default";
  const name = `${namespace}/${document.ref.name}`;
  if (!PATH_STEP.test(namespace) || !PATH_STEP.test(document.ref.name)) {
    const message = "a Webhook's namespace and name are part of its address: use only letters, digits, - and .";
    report.error("InvalidField", document.locate(["metadata", "name"]), message);
  }
  const secret = { apiVersion: "v1", kind: "Secret", namespace, name: spec.verify.secretRef.name };
  const events = (bytes: Uint8Array, all: HookHeaders, nowMs: number, mayQuote: boolean): CloudEvent[] => {
    const headers = Object.fromEntries(Object.entries(all).filter(([header]) => !hidden.includes(header)));
    const body = parseBody(bytes, all["content-type"], limits);
    return eventsOf(mapping.drafts({ body, headers }, mayQuote), hookChannel(name), limits, nowMs);
  };
  const hook: Hook = {
    name,
    secret,
    secretsIn: (found) => secretsIn(found, secret, spec.verify.secretRef.key, proof),
    async receive({ headers, body }, secrets, nowMs) {
      const checkBody = proof.check(headers, secrets, nowMs);
      const bytes = await (mapping.isBatch
        ? body(limits.batchBytes, "--max-batch-bytes")
        : body(limits.eventBytes, "--max-event-bytes"));
      const signed = checkBody(bytes);
      const made = events(bytes, headers, nowMs, false);
      const isOld = (event: CloudEvent): boolean => nowMs - (timeOf(event) ?? nowMs) > OLDEST_BODY_MS;
      if (spec.verify.hmac && mapping.datesBody && made.some(isOld))
        unproven("an event's time is more than 24 hours ago, so the request may be a replay");
      return { events: made, signed };
    },
    rehearse: (bytes, headers, nowMs) => events(bytes, headers, nowMs, true),
  };
  warnOfSecret(document, hook, input);
  return hook;
}

/** `channel` and `cluster` are attributes of any other event, so "unknown" alone would puzzle. */
function withAdvice(report: Report): Report {
  const advised = (message: string): string =>
    message.replace(/^unknown field spec\.event\.(channel|cluster)\b.*/, (_all, field: string) => {
      const instead = field === "channel" ? "it is always hooks/NAMESPACE/NAME" : "the rules choose the clusters";
      return `a Webhook cannot set spec.event.${field}: ${instead}`;
    });
  return { ...report, error: (code, location, message) => report.error(code, location, advised(message)) };
}

function proofOf(document: Document, { verify }: Spec, report: Report): Proof | undefined {
  const [proof, ...others] = proofsOf(verify);
  if (proof && others.length === 0) return proof;
  const message = 'spec.verify needs exactly one of "hmac", "bearer: {}", "standardWebhooks: {}" and "stripe: {}"';
  report.error("InvalidField", document.locateKey(["spec", "verify"]), message);
  return undefined;
}

function mappingOf(document: Document, spec: Spec, hidden: string[], input: CompileInput): Mapping | undefined {
  const refuse = (path: string[], message: string): undefined =>
    void input.report.error("InvalidField", document.locateKey(path), message);
  if (!spec.preset) {
    if (spec.event) return compileExpressions(document, hidden, input);
    return refuse(["spec"], 'spec needs "event", with at least a type, or "preset: alertmanager"');
  }
  const beside = (["each", "event"] as const).find((field) => spec[field]);
  if (beside) return refuse(["spec", beside], `spec.preset stands for spec.${beside}: remove one of them`);
  return alertmanagerMapping(input.limits);
}

/** Each line of the key is one secret, so that a new one can stand beside the old. */
function secretsIn(found: Document | undefined, ref: ObjectRef, key: string, { form }: Proof): string[] | Reason {
  if (!found) return { code: "MissingSecret", message: `there is no ${objectKey(ref)}` };
  const unusable = (fault: string): Reason => ({ code: "UnusableSecret", message: `${objectKey(ref)} ${fault}` });
  const texts = new Map(entriesOf(found).map((entry) => [entry.key, entry.text]));
  const text = texts.get(key);
  if (text === undefined) return unusable(`has no key "${key}"${didYouMean(key, texts.keys())}`);
  const secrets = text.split("\n").flatMap((line) => line.trim() || []);
  if (secrets.length === 0) return unusable(`has nothing under "${key}"`);
  return form && !secrets.every(form.test) ? unusable(`must have ${form.text} on each line of "${key}"`) : secrets;
}

function warnOfSecret(document: Document, { secret, secretsIn }: Hook, input: CompileInput): void {
  checkSecret(document, [...SECRET_REF, "name"], secret.name, input);
  const key = objectKey(secret);
  const found = input.documents.find(({ ref }) => ref.name === secret.name && objectKey(ref) === key);
  const secrets = found ? secretsIn(found) : [];
  if (!Array.isArray(secrets)) input.report.warn(secrets.code, document.locate(SECRET_REF), secrets.message);
}
