import { readFile } from "node:fs/promises";
import { readSecretBytes } from "../../adapters/aws/secrets.ts";
import { SERVICE_ACCOUNT } from "../../adapters/kubernetes/credentials.ts";
import { VaultClient, type VaultRequest } from "../../adapters/vault/client.ts";
import { stringifyJson } from "../../model/json.ts";
import { messageOf } from "../../model/problem.ts";
import { privilegedService, provide } from "../../model/service.ts";
import { NoValue } from "./no-value.ts";
import type { SecretsManagerSpec } from "./schema.ts";

export type { VaultLogin } from "../../adapters/vault/client.ts";

/** Each throws a NoValue. */
export interface SecretStores {
  fromSecretsManager(secret: SecretsManagerSpec): Promise<Buffer>;
  /** The secret's fields, as a JSON object. */
  fromVault(request: VaultRequest): Promise<Buffer>;
  /** The token of the ServiceAccount that fairlead runs as. */
  ownToken(): Promise<string>;
}

export const SECRET_STORES = privilegedService<SecretStores>("secret stores");

const vault = new VaultClient();

export const secretStoresProvider = provide(SECRET_STORES, (signal) => {
  const unavailable = (error: unknown): never => {
    signal.throwIfAborted();
    throw new NoValue("StoreUnavailable", messageOf(error));
  };
  return {
    fromSecretsManager: ({ name, region }) => readSecretBytes(name, region).catch(unavailable),
    fromVault: async (request) => Buffer.from(stringifyJson(await vault.read(request, signal).catch(unavailable))),
    async ownToken() {
      // The kubelet replaces the file before its token expires.
      const token = await readFile(`${SERVICE_ACCOUNT}/token`, "utf8").catch(() => {
        throw new NoValue("CannotLogIn", "the kubernetes login needs a Pod with a ServiceAccount's token");
      });
      return token.trim();
    },
  };
});
