import * as z from "zod";
import { compileResourceSelector, resourceSelectorSchema } from "../../../match/resources.ts";
import type { Report } from "../../../model/document.ts";
import { objectAt } from "../../../model/json.ts";
import { checkSpec } from "../../../schema/check.ts";
import { compileField } from "../../../schema/source.ts";
import { compileLuaCheck } from "../../../script/index.ts";
import {
  agentAccess,
  type ClusterCheck,
  type ClusterInput,
  type ClusterKind,
  type KnownCluster,
  plainCluster,
  secretAccess,
} from "./known.ts";

export const VERSION_LABEL = "projectsveltos.io/k8s-version";

const text = z.string().min(1, "must not be empty");

const checks = z
  .array(z.strictObject({ name: text, resourceSelectors: z.array(resourceSelectorSchema), condition: text }))
  .default([]);

const sveltosClusterSchema = z.strictObject({
  kubeconfigName: z.string().optional(),
  kubeconfigKeyName: z.string().optional(),
  paused: z.boolean().default(false),
  data: z.record(z.string(), z.string()).optional(),
  readinessChecks: checks,
  livenessChecks: checks,
  consecutiveFailureThreshold: z.int().default(3),
  pullMode: z.boolean().optional(),
  activeWindow: z.unknown().optional(),
  workloadIdentity: z.unknown().optional(),
  tokenRequestRenewalOption: z.unknown().optional(),
});

const SCRIPTS = ["readinessChecks", "livenessChecks"].flatMap((list) =>
  ["condition", "resourceSelectors.*.evaluate", "resourceSelectors.*.evaluateCEL.*.rule"].map(
    (field) => `${list}.*.${field}`,
  ),
);

export const SVELTOS_CLUSTER: ClusterKind = {
  apiVersion: "lib.projectsveltos.io/v1beta1",
  kind: "SveltosCluster",
  namespaced: true,
  spec: sveltosClusterSchema,
  templates: { text: ["data.*", ...SCRIPTS] },
  compile,
};

const REFUSED = {
  activeWindow: 'use spec.paused or "fairlead pause"',
  workloadIdentity: "use a kubeconfig Secret",
} as const;

async function compile(input: ClusterInput): Promise<KnownCluster | undefined> {
  const { document, report } = input;
  const spec = checkSpec(document, sveltosClusterSchema, report);
  if (!spec) return undefined;
  const unsupported = (level: keyof Report, field: string, advice: string): void =>
    report[level]("Unsupported", document.locateKey(["spec", field]), `spec.${field} is not supported: ${advice}`);
  for (const [field, advice] of Object.entries(REFUSED)) {
    if (spec[field as keyof typeof REFUSED]) unsupported("error", field, advice);
  }
  if (spec.tokenRequestRenewalOption) unsupported("warn", "tokenRequestRenewalOption", "the token is not renewed");

  const bySecret = {
    ...secretAccess(document, spec.kubeconfigName || `${document.ref.name}-sveltos-kubeconfig`),
    ...(spec.kubeconfigKeyName && { key: spec.kubeconfigKeyName }),
  };
  const cluster = plainCluster(document, spec.pullMode ? agentAccess(document) : bySecret);
  const { name, object } = cluster;
  const version = input.versions[name];
  if (version) {
    const labels = { ...objectAt(object, "metadata", "labels"), [VERSION_LABEL]: version };
    object.metadata = { ...objectAt(object, "metadata"), labels };
    object.status = { ...objectAt(object, "status"), ready: true, version };
  }
  return {
    ...cluster,
    paused: spec.paused,
    failureThreshold: spec.consecutiveFailureThreshold,
    readinessChecks: await compileChecks(input, "readinessChecks", spec.readinessChecks),
    livenessChecks: await compileChecks(input, "livenessChecks", spec.livenessChecks),
  };
}

async function compileChecks(
  input: ClusterInput,
  field: string,
  specs: z.infer<typeof checks>,
): Promise<ClusterCheck[]> {
  const { document, limits, report } = input;
  const compiled: ClusterCheck[] = [];
  for (const [index, { name, resourceSelectors, condition: script }] of specs.entries()) {
    const path = ["spec", field, index];
    const selectors = await Promise.all(
      resourceSelectors.map((spec, n) => compileResourceSelector(spec, [...path, "resourceSelectors", n], input)),
    );
    const compile = (): ReturnType<typeof compileLuaCheck> => compileLuaCheck(script, limits);
    const condition = await compileField(document, [...path, "condition"], report, compile);
    if (condition) compiled.push({ name, selectors, condition });
  }
  return compiled;
}
