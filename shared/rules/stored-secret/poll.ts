// The one instance of a StoredSecret. Its state is the content of the Secret that the catalog shows.
import { isAllowed } from "../../model/allowance.ts";
import { counted } from "../../model/counted.ts";
import { NO_CLUSTER } from "../../model/identity.ts";
import type { Reader } from "../../model/reader.ts";
import { declareRole, type NamedRole } from "../../model/role.ts";
import { ALLOWANCES } from "../../model/services.ts";
import type { Started } from "../../model/trigger.ts";
import { millisecondsOf } from "../../schema/duration.ts";
import { dataOf } from "./data.ts";
import { loginFor } from "./login.ts";
import { NoValue } from "./no-value.ts";
import type { SecretsManagerSpec, Spec } from "./schema.ts";
import { SECRET_STORES, type SecretStores } from "./service.ts";

export interface StoredSecret {
  namespace: string;
  name: string;
  spec: Spec;
  /** It comes from Git or a management cluster, and may name only what its namespace is allowed. */
  needsAllowance: boolean;
}

const VALUE = declareRole<{ data: Record<string, string> }, Started>("value");

/** A read comes this much early, so that a rotation has been delivered by the end of `refresh`. */
const DELIVERY_MS = 10_000;

export function pollRole(stored: StoredSecret): NamedRole {
  return VALUE.implement({
    triggers: [{ on: "poll", identities: [VALUE.identity(NO_CLUSTER, `${stored.namespace}/${stored.name}`)] }],
    async decide({ previous, inbox }, read) {
      const stores = read.use(SECRET_STORES);
      if (!stores) return { action: "Skip", reason: { code: "Offline", message: "a plan asks no secret store" } };
      // A message only wakes the poll, and stays stored until a decision has asked for it.
      await inbox();
      const { spec } = stored;
      const refreshMs = millisecondsOf(spec.refresh);
      const wakeAt = read.now() + refreshMs - Math.min(DELIVERY_MS, refreshMs / 2);
      try {
        checkAllowed(stored, read);
        const data = dataOf(await fetchValue(stored, stores, read), spec);
        const message = `${originOf(spec)} gives ${counted(Object.keys(data).length, "key")}`;
        return { action: "Create", reason: { code: "Read", message }, state: { data }, targets: [], wakeAt };
      } catch (error) {
        if (!(error instanceof NoValue)) throw error;
        const meanwhile = previous ? "the last value stays in force" : "what needs the Secret waits";
        const reason = { code: error.code, message: `${originOf(spec)}: ${error.message}; ${meanwhile}` };
        return { action: "Wait", reason, wakeAt, polls: error.code === "StoreUnavailable" };
      }
    },
  });
}

function checkAllowed(
  { namespace, spec: { secretsManager, vault }, needsAllowance }: StoredSecret,
  read: Reader,
): void {
  const { allowStoredSecret } = read.use(ALLOWANCES);
  const named = [secretsManager?.name, vault?.address, vault?.path, vault?.auth.kubernetes?.role];
  const refused = named.filter((text) => text !== undefined && !isAllowed(allowStoredSecret, namespace, text));
  if (!needsAllowance || refused.length === 0) return;
  const flags = refused.map((text) => `--allow-stored-secret ${namespace}=${text}`).join(" ");
  throw new NoValue("NotAllowed", `it is not read until fairlead runs with ${flags}`);
}

async function fetchValue({ namespace, spec }: StoredSecret, stores: SecretStores, read: Reader): Promise<Buffer> {
  const { secretsManager, vault } = spec;
  if (vault) return stores.fromVault({ ...vault, login: await loginFor(vault.auth, namespace, stores, read) });
  // The schema asks for one of the two.
  return stores.fromSecretsManager(secretsManager as SecretsManagerSpec);
}

function originOf({ secretsManager, vault }: Spec): string {
  return vault ? `${vault.path} in Vault at ${vault.address}` : `${secretsManager?.name} in Secrets Manager`;
}
