import type { SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { clientConfig, lookUp } from "./client.ts";

/** By region. Undefined is our own. */
const clients = new Map<string | undefined, SecretsManagerClient>();

/** The current text of a secret in Secrets Manager. */
export async function readSecret(id: string): Promise<string> {
  return (await readSecretBytes(id)).toString();
}

/** The same for a secret that may be binary. Its region is the one in its ARN, or else the given one, or else ours. */
export async function readSecretBytes(id: string, given?: string): Promise<Buffer> {
  const { GetSecretValueCommand, SecretsManagerClient } = await import("@aws-sdk/client-secrets-manager");
  const region = /^arn:[^:]+:secretsmanager:([^:]+):/.exec(id)?.[1] ?? given;
  const client = clients.get(region) ?? new SecretsManagerClient({ ...clientConfig(), ...(region && { region }) });
  clients.set(region, client);
  const secret = await lookUp(`cannot read the secret ${id} from Secrets Manager`, (options) =>
    client.send(new GetSecretValueCommand({ SecretId: id }), options),
  );
  return Buffer.from(secret.SecretString ?? secret.SecretBinary ?? "");
}
