// The ways in which a sender shows that it knows a Webhook's secret.
import { createHash, createHmac } from "node:crypto";
import { anyEqual } from "../../helpers/any-equal.ts";
import { isSigningSecret, signStandardWebhook } from "../../helpers/standard-webhooks.ts";
import { EventError } from "../../model/event-check.ts";
import type { Genuine, HookHeaders } from "../../model/hook.ts";
import type { Hmac, Spec } from "./schema.ts";

const MAX_SKEW_MS = 5 * 60_000;

/** Both steps throw an EventError for a request that is not genuine. */
export interface Proof {
  /** Where the proof travels. Expressions do not see this header. */
  header: string;
  /** What a secret must be like, where not any text will do. */
  form?: { text: string; test(secret: string): boolean };
  /** Checks what the headers alone can tell, and gives the check of the body. */
  check(headers: HookHeaders, secrets: string[], nowMs: number): (body: Uint8Array) => Genuine["signed"];
}

export function unproven(message: string): never {
  throw new EventError("Unauthorized", message);
}

function required(headers: HookHeaders, name: string): string {
  const key = name.toLowerCase();
  return (Object.hasOwn(headers, key) && headers[key]) || unproven(`the header ${name} is missing`);
}

function recentSeconds(text: string, what: string, nowMs: number): number {
  if (!/^\d{1,15}$/.test(text)) unproven(`${what} must be a time in seconds since 1970`);
  if (Math.abs(Number(text) * 1000 - nowMs) > MAX_SKEW_MS) unproven(`${what} is not within 5 minutes of now`);
  return Number(text);
}

/** The signature's header will not do for this, since whoever replays a request can add to that header or reorder it. */
function hashOfSigned(start: string, body: Uint8Array): string {
  return createHash("sha256").update(start).update(body).digest("hex");
}

function hmacProof({ header, algorithm, encoding, prefix }: Hmac): Proof {
  return {
    header: header.toLowerCase(),
    check(headers, secrets) {
      const whole = required(headers, header);
      if (!whole.startsWith(prefix)) unproven(`the signature in ${header} must start with "${prefix}"`);
      const given = whole.slice(prefix.length);
      return (body) => {
        const expected = secrets.map((secret) => createHmac(algorithm, secret).update(body).digest(encoding));
        if (!anyEqual([encoding === "hex" ? given.toLowerCase() : given], expected))
          unproven(`the signature in ${header} is wrong`);
        return undefined;
      };
    },
  };
}

const BEARER: Proof = {
  header: "authorization",
  check({ authorization = "" }, secrets) {
    const given = /^Bearer +(.+)$/i.exec(authorization)?.[1];
    if (!given) unproven('send the secret as "Authorization: Bearer SECRET"');
    if (!anyEqual([given], secrets)) unproven("the bearer token is wrong");
    return () => undefined;
  },
};

const STANDARD_WEBHOOKS: Proof = {
  header: "webhook-signature",
  form: { text: "whsec_ and then base64", test: isSigningSecret },
  check(headers, secrets, nowMs) {
    const given = required(headers, "webhook-signature").split(" ");
    const id = required(headers, "webhook-id");
    const seconds = recentSeconds(required(headers, "webhook-timestamp"), "webhook-timestamp", nowMs);
    return (body) => {
      const expected = secrets.map((secret) => signStandardWebhook(secret, id, seconds, body));
      if (!anyEqual(given, expected)) unproven("the signature in webhook-signature is wrong");
      return hashOfSigned(`${id}.${seconds}.`, body);
    };
  },
};

/** The header is `t=SECONDS,v1=HEX`, with one `v1` for each of the sender's secrets. */
const STRIPE: Proof = {
  header: "stripe-signature",
  check(headers, secrets, nowMs) {
    const pairs = required(headers, "Stripe-Signature").split(",");
    const valuesOf = (start: string): string[] =>
      pairs.filter((pair) => pair.startsWith(start)).map((pair) => pair.slice(start.length));
    const seconds = recentSeconds(valuesOf("t=")[0] ?? "", "the t of Stripe-Signature", nowMs);
    return (body) => {
      const sign = (secret: string): string =>
        createHmac("sha256", secret).update(`${seconds}.`).update(body).digest("hex");
      if (!anyEqual(valuesOf("v1="), secrets.map(sign))) unproven("the signature in Stripe-Signature is wrong");
      return hashOfSigned(`${seconds}.`, body);
    };
  },
};

/** One for each way that `verify` names. */
export function proofsOf({ hmac, bearer, standardWebhooks, stripe }: Spec["verify"]): Proof[] {
  const named = [hmac && hmacProof(hmac), bearer && BEARER, standardWebhooks && STANDARD_WEBHOOKS, stripe && STRIPE];
  return named.filter((proof) => proof !== undefined);
}
