import { createHmac } from "node:crypto";

const PREFIX = "whsec_";
const BASE64 = /^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}(?:==)?|[A-Za-z0-9+/]{3}=?)?$/;

/** Whether the text is a secret as Standard Webhooks writes one: `whsec_`, then a key in base64. */
export function isSigningSecret(text: string): boolean {
  return text.length > PREFIX.length && text.startsWith(PREFIX) && BASE64.test(text.slice(PREFIX.length));
}

/** One entry of the header `webhook-signature`. `id` and `seconds` are what `webhook-id` and `webhook-timestamp` say. */
export function signStandardWebhook(secret: string, id: string, seconds: number, body: Uint8Array | string): string {
  const key = Buffer.from(secret.slice(PREFIX.length), "base64");
  return `v1,${createHmac("sha256", key).update(`${id}.${seconds}.`).update(body).digest("base64")}`;
}
