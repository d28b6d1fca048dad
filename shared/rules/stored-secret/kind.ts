import { checkSecret, ruleForEach } from "../../content/fleet.ts";
import { nameFault } from "../../helpers/names.ts";
import type { Document } from "../../model/document.ts";
import { hashOf } from "../../model/hash.ts";
import { textAt } from "../../model/json.ts";
import type { Rule } from "../../model/rule.ts";
import type { CompileInput, DocumentKind, RuleKind } from "../../model/rule-kind.ts";
import { checkSpec } from "../../schema/check.ts";
import { keysNeededBy } from "./data.ts";
import { pollRole } from "./poll.ts";
import { type Spec, storedSecretSchema } from "./schema.ts";
import { secretStoresProvider } from "./service.ts";

const SECRET = { apiVersion: "v1", kind: "Secret" };

export const STORED_SECRET: DocumentKind = {
  apiVersion: "fairlead.dev/v1alpha1",
  kind: "StoredSecret",
  namespaced: true,
  spec: storedSecretSchema,
  keepsUnknownFields: true,
  standsFor: ({ object }) => ({ ...SECRET, type: textAt(object, "spec", "type") || "Opaque" }),
};

/** A Secret whose value is in Secrets Manager or Vault. */
export const storedSecretKind: RuleKind = { ...ruleForEach(STORED_SECRET, compile), services: [secretStoresProvider] };

async function compile(document: Document, input: CompileInput): Promise<Rule | undefined> {
  const { name } = document.ref;
  const namespace = document.ref.namespace || "default";
  const fault = nameFault({ ...SECRET, namespace, name });
  if (fault) input.report.error("InvalidField", document.locate(["metadata", "name"]), fault);
  const spec = checkSpec(document, storedSecretSchema, input.report);
  if (!spec) return undefined;
  checkKey(document, spec, input);
  checkStore(document, spec, input);
  const needsAllowance = document.origin !== "files";
  return {
    key: `${STORED_SECRET.kind}/${namespace}/${name}`,
    revision: hashOf([spec, needsAllowance]),
    roles: [pollRole({ namespace, name, spec, needsAllowance })],
    prunePolicy: { withdrawal: "delete", ownsNothing: true },
  };
}

function checkKey(document: Document, { type, key }: Spec, { report }: CompileInput): void {
  const needed = keysNeededBy(type);
  if (!key || needed.every((each) => each === key)) return;
  const fix = needed.length === 1 ? `write key: ${needed[0]}` : "remove it, and store a JSON object with those fields";
  const message = `spec.key does not give ${needed.join(" and ")}, which the type ${type} needs; ${fix}`;
  report.error("InvalidField", document.locate(["spec", "key"]), message);
}

function checkStore(document: Document, { secretsManager, vault }: Spec, input: CompileInput): void {
  const inArn = /^arn:[^:]+:secretsmanager:([^:]+):/.exec(secretsManager?.name ?? "")?.[1];
  if (inArn && secretsManager?.region && secretsManager.region !== inArn) {
    const message = `spec.secretsManager.region is not the ARN's, which is ${inArn}; remove it`;
    input.report.error("InvalidField", document.locate(["spec", "secretsManager", "region"]), message);
  }
  for (const method of ["appRole", "token"] as const) {
    const name = vault?.auth[method]?.secretRef.name;
    const path = ["spec", "vault", "auth", method, "secretRef", "name"];
    if (name === document.ref.name)
      input.report.error("InvalidField", document.locate(path), "it cannot log in with itself; name another Secret");
    else if (name) checkSecret(document, path, name, input);
  }
}
