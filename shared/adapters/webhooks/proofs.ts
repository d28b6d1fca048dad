// The ways in which a sender shows that it knows a secret.
import { createHmac } from "node:crypto";
import { anyEqual } from "../../helpers/any-equal.ts";

export interface Call {
  header(name: string): string | undefined;
  query(name: string): string | undefined;
  /** Read at the first call, so that a request that cannot be genuine costs no memory. */
  body(): Promise<Buffer>;
  nowMs: number;
}

/** Gives why the call is refused, or undefined when it is genuine. The reason quotes nothing. */
export type Proof = (call: Call, secrets: string[]) => Promise<string | undefined>;

export const SIGNING_TOKEN_PREFIX = "whsec_";
const MAX_SKEW_MS = 5 * 60_000;

function hexSignatures(secrets: string[], signed: Buffer | string): string[] {
  return secrets.map((secret) => createHmac("sha256", secret).update(signed).digest("hex"));
}

/** The JSON in a form body. It goes by the bytes, since clients also label plain JSON as a form. */
export function formPayload(body: Buffer): string | undefined {
  if (body.toString("latin1", 0, 8) !== "payload=") return undefined;
  return new URLSearchParams(body.toString()).get("payload") ?? "";
}

export const githubSignature: Proof = async ({ header, body }, secrets) => {
  const given = /^sha256=(.+)/.exec(header("x-hub-signature-256") ?? "")?.[1];
  if (!given) return "the header X-Hub-Signature-256 is missing: give the webhook a secret";
  return anyEqual([given], hexSignatures(secrets, await body())) ? undefined : "X-Hub-Signature-256 is wrong";
};

export const giteaSignature: Proof = async ({ header, body }, secrets) => {
  const given = header("x-gitea-signature");
  if (!given) return "the header X-Gitea-Signature is missing: give the webhook a secret";
  const bytes = await body();
  const signed = formPayload(bytes) ?? bytes;
  return anyEqual([given], hexSignatures(secrets, signed)) ? undefined : "X-Gitea-Signature is wrong";
};

export function signingKeyOf(token: string): Buffer {
  return Buffer.from(token.slice(SIGNING_TOKEN_PREFIX.length), "base64");
}

/** A hook may have both a secret token and a signing token, and either is enough. */
export const gitlabToken: Proof = async ({ header, body, nowMs }, secrets) => {
  const [token, signatures] = [header("x-gitlab-token"), header("webhook-signature")];
  if (token && anyEqual([token], secrets)) return undefined;
  if (!signatures) {
    return token
      ? "X-Gitlab-Token is wrong"
      : "the headers X-Gitlab-Token and webhook-signature are missing: give the webhook a secret or signing token";
  }
  const timestamp = header("webhook-timestamp") ?? "";
  if (!(Math.abs(Number(timestamp) * 1000 - nowMs) <= MAX_SKEW_MS)) {
    return "webhook-timestamp is not within 5 minutes of now";
  }
  const bytes = await body();
  const expected = secrets
    .filter((secret) => secret.startsWith(SIGNING_TOKEN_PREFIX))
    .map((secret) => createHmac("sha256", signingKeyOf(secret)).update(`${header("webhook-id")}.${timestamp}.`))
    .map((hmac) => `v1,${hmac.update(bytes).digest("base64")}`);
  return anyEqual(signatures.split(" "), expected) ? undefined : "webhook-signature is wrong";
};

/** For senders that sign nothing. Some can set a header, and some only a URL. */
export const sharedSecret: Proof = async ({ header, query }, secrets) => {
  const authorization = header("authorization");
  const given = [authorization, authorization?.replace(/^Bearer +/i, ""), header("x-webhook-secret"), query("secret")];
  const present = given.filter((each): each is string => Boolean(each));
  if (present.length === 0) return "send the secret in Authorization, in X-Webhook-Secret or as ?secret=";
  return anyEqual(present, secrets) ? undefined : "the secret is wrong";
};
