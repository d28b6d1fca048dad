import { trimmedEntry } from "../../model/document.ts";
import { objectKey } from "../../model/objects.ts";
import type { Reader } from "../../model/reader.ts";
import { CREDENTIALS } from "../../model/services.ts";
import { NoValue } from "./no-value.ts";
import type { VaultSpec } from "./schema.ts";
import type { SecretStores, VaultLogin } from "./service.ts";

/** A later change to the login's Secret has the value read again at once. */
export async function loginFor(
  { kubernetes, appRole, token }: VaultSpec["auth"],
  namespace: string,
  stores: SecretStores,
  read: Reader,
): Promise<VaultLogin> {
  if (kubernetes) return { method: "kubernetes", body: { role: kubernetes.role, jwt: await stores.ownToken() } };
  const ref = { apiVersion: "v1", kind: "Secret", namespace, name: (appRole ?? token)?.secretRef.name ?? "" };
  const secret = await read.use(CREDENTIALS).get(ref);
  const entry = (key: string): string => {
    const text = trimmedEntry(secret, key);
    if (!text)
      throw new NoValue("CannotLogIn", `${objectKey(ref)} ${secret ? `has no key "${key}"` : "does not exist"}`);
    return text;
  };
  if (appRole) return { method: "approle", body: { role_id: entry("roleId"), secret_id: entry("secretId") } };
  if (!/^[!-~]+$/.test(entry("token")))
    throw new NoValue("CannotLogIn", `the key "token" of ${objectKey(ref)} is not one token`);
  return { token: entry("token") };
}
