import { problemCollector, type Revision } from "../../shared/engine/catalog/revision.ts";
import type { Document, Report } from "../../shared/model/document.ts";
import { STORED_SECRET } from "../../shared/rules/stored-secret/kind.ts";
import { type SecretsManagerSpec, type Spec, storedSecretSchema } from "../../shared/rules/stored-secret/schema.ts";
import { checkSpec } from "../../shared/schema/check.ts";

function storedSecretsOf({ documents }: Revision): { document: Document; spec: Spec }[] {
  return [...documents.values()].flatMap((document) => {
    const isStored = document.ref.kind === STORED_SECRET.kind && document.ref.apiVersion === STORED_SECRET.apiVersion;
    const spec = isStored && checkSpec(document, storedSecretSchema, problemCollector().report);
    return spec ? [{ document, spec }] : [];
  });
}

/** What the files' StoredSecrets name in Secrets Manager. */
export function namedSecrets(revision: Revision): SecretsManagerSpec[] {
  return storedSecretsOf(revision).flatMap(({ spec }) => spec.secretsManager ?? []);
}

export function checkVaultLogins(revision: Revision, report: Report): void {
  for (const { document, spec } of storedSecretsOf(revision)) {
    if (!spec.vault?.auth.kubernetes) continue;
    const path = ["spec", "vault", "auth", "kubernetes"];
    const message = `${path.join(".")} cannot work on Lambda, since a function does not run in a Pod: use appRole or token`;
    report.error("Unsupported", document.locateKey(path), message);
  }
}
