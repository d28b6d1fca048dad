import { readSecret } from "../../adapters/aws/secrets.ts";
import { Access, type Token } from "../../adapters/http/access.ts";
import { parseTokens } from "../../adapters/lambda/tokens.ts";
import { parseWebhookSecrets, type WebhookSecrets } from "../../adapters/webhooks/secrets.ts";
import { Cache } from "../../helpers/cache.ts";
import { variable } from "./runtime.ts";
import { secretsMaxAgeMs } from "./settings.ts";

/** Gives the present tokens of one role. Access is never open: with an empty list nobody gets in. */
export function tokenReader(role: Token["role"], secretVariable = "FAIRLEAD_TOKENS_SECRET"): () => Promise<Access> {
  const secret = variable(secretVariable);
  const cache = new Cache<Access>(Date.now, secretsMaxAgeMs(process.env));
  return () => cache.get("", async () => new Access(parseTokens(await readSecret(secret), role), false));
}

/** A deployment that names no such secret takes no webhooks. */
export function webhookSecretReader(): () => Promise<WebhookSecrets> {
  const secret = process.env.FAIRLEAD_WEBHOOKS_SECRET;
  if (!secret) return async () => new Map();
  const cache = new Cache<WebhookSecrets>(Date.now, secretsMaxAgeMs(process.env));
  return () => cache.get("", async () => parseWebhookSecrets([["the secret for webhooks", await readSecret(secret)]]));
}
