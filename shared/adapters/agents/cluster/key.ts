// The agent's key, which it makes itself and keeps in a Secret of its own cluster. Two agents of a cluster share the Secret.
import { randomBytes } from "node:crypto";
import { type JsonObject, textAt } from "../../../model/json.ts";
import { versionOf } from "../../../model/kubernetes.ts";
import { Refusal } from "../../../model/refusal.ts";
import { classify, isAbsent, objectIn } from "../../kubernetes/classify.ts";
import type { Transport } from "../../kubernetes/transport.ts";
import { SECRET_FORM } from "../protocol.ts";

export interface SecretName {
  namespace: string;
  name: string;
}

/** The key in the Secret. Where there is none, or only the `revoked` one, a new key is stored first. */
export async function obtainKey(
  transport: Transport,
  { namespace, name }: SecretName,
  revoked: string | undefined,
  signal: AbortSignal,
): Promise<string> {
  const secrets = `/api/v1/namespaces/${namespace}/secrets`;
  const path = `${secrets}/${name}`;
  try {
    for (;;) {
      const read = await transport.send({ method: "GET", path, signal });
      const secret = isAbsent(read) ? undefined : objectIn(read);
      const kept = Buffer.from(textAt(secret, "data", "key"), "base64")
        .toString()
        .trim();
      if (kept && !SECRET_FORM.test(kept)) throw new Error('its entry "key" is not one that an agent made');
      if (kept && kept !== revoked) return kept;
      const key = randomBytes(32).toString("base64url");
      const metadata: JsonObject = secret ? { resourceVersion: versionOf(secret) } : { name };
      const body = { apiVersion: "v1", kind: "Secret", metadata, stringData: { key } };
      const written = await transport.send(
        secret
          ? { method: "PATCH", path, body, contentType: "application/merge-patch+json", signal }
          : { method: "POST", path: secrets, body, signal },
      );
      if (written.status < 300) return key;
      // With a 409, another agent was first.
      if (written.status !== 409) throw classify(written);
    }
  } catch (cause) {
    // An admission webhook may quote the Secret in its refusal, which RBAC and a missing namespace do not.
    const detail =
      cause instanceof Refusal &&
      /^(secrets.* is forbidden: User|namespaces ")/.test(cause.detail ?? "") &&
      cause.detail;
    throw new Error(`cannot keep the key in the Secret ${namespace}/${name}: ${detail || (cause as Error).message}`, {
      cause,
    });
  }
}
