// Webhooks, and requests to them as their senders make them.
import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";

/** Every secret of these tests holds this word, in plain or in base64, and no output may. */
export const PLANTED = "pl4nted";
export const SECRET = `${PLANTED}-hook-secret`;
export const SIGNING_SECRET = `whsec_${Buffer.from(`${PLANTED}-signing-key-of-32-bytes!`).toString("base64")}`;
export const LEAK = new RegExp(`${PLANTED}|${SIGNING_SECRET.slice(6, 20)}`);

export const HMAC = { hmac: { header: "X-Signature", prefix: "sha256=" } };

/** Writes an expression, which a template literal would take for its own. */
export const cel = (source: string) => `\${{ ${source} }}`;

const own = (kind: string, name: string, spec: object) => ({
  apiVersion: "fairlead.dev/v1alpha1",
  kind,
  metadata: { name, namespace: "default" },
  spec,
});

export const secret = (name: string, stringData: object) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, namespace: "default" },
  stringData,
});

export const SECRETS = secret("hooks", { secret: `older\r\n\n${SECRET}\n`, signing: SIGNING_SECRET });

export const EVENT = { type: cel("body.type"), subject: cel("body.name") };

export const webhook = (name: string, verify: object = HMAC, spec: object = { event: EVENT }) =>
  own("Webhook", name, { verify: { secretRef: { name: "hooks" }, ...verify }, ...spec });

/** A ConfigMap for each subject, in the namespace of the rule's name. */
export const listener = (name: string, event: object, spec: object = {}) =>
  own("Automation", name, {
    when: { event: { type: "made", ...event } },
    until: { event: { type: "gone" } },
    clusters: { all: true },
    apply: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: cel("key"), namespace: name } }],
    ...spec,
  });

export const SIGNERS = {
  hmac: (body: string, key = SECRET) => ({
    "x-signature": `sha256=${createHmac("sha256", key).update(body).digest("hex")}`,
  }),
  bearer: (_body: string, key = SECRET) => ({ authorization: `Bearer ${key}` }),
  standard: (body: string, key = SIGNING_SECRET, at = new Date()) => ({
    "webhook-id": "msg_1",
    "webhook-timestamp": String(Math.floor(at.getTime() / 1000)),
    "webhook-signature": new Webhook(key).sign("msg_1", at, body),
  }),
  stripe: (payload: string, key = SIGNING_SECRET, at = new Date()) => ({
    "stripe-signature": Stripe.webhooks.generateTestHeaderString({
      payload,
      secret: key,
      timestamp: Math.floor(at.getTime() / 1000),
    }),
  }),
};

export async function answerOf(responding: Promise<Response>) {
  const response = await responding;
  return { status: response.status, ...((await response.json()) as object) };
}

export function post(url: string, name: string, content: unknown, sign: (body: string) => object = SIGNERS.hmac) {
  const body = typeof content === "string" ? content : JSON.stringify(content);
  const headers = { "content-type": "application/json", ...sign(body) };
  return answerOf(fetch(`${url}/hooks/default/${name}`, { method: "POST", headers, body }));
}

export function askAbout(url: string, { id, source }: { id: string; source: string }, token?: string) {
  const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
  return answerOf(fetch(`${url}/events/${encodeURIComponent(id)}?${new URLSearchParams({ source })}`, { headers }));
}
