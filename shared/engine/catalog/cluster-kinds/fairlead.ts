import { dirname, resolve } from "node:path";
import * as z from "zod";
import type { Access } from "../../../model/cluster.ts";
import type { JsonObject } from "../../../model/json.ts";
import { checkSpec } from "../../../schema/check.ts";
import { agentAccess, type ClusterInput, type ClusterKind, type KnownCluster, plainCluster } from "./known.ts";

const text = z.string().min(1, "must not be empty");

const eksSchema = z.strictObject({
  name: z.string().regex(/^[A-Za-z0-9][\w-]{0,99}$/, "must be the cluster's name in EKS, not its ARN"),
  region: z.string().regex(/^[a-z]+(-[a-z]+)+-\d+$/, "must be an AWS region, such as eu-west-1"),
  roleArn: z
    .string()
    .regex(/^arn:aws[a-z-]*:iam::\d{12}:role\/\S+$/, "must be an IAM role's ARN")
    .optional(),
});

const fairleadClusterSchema = z.strictObject({
  kubeconfig: z
    .strictObject({ path: text.optional(), secretsManager: text.optional(), context: text.optional() })
    .optional(),
  directory: text.optional(),
  eks: eksSchema.optional(),
  inCluster: z.boolean().optional(),
  agent: z.strictObject({}).optional(),
  management: z.boolean().default(false),
  catalog: z.boolean().default(false),
  selectable: z.boolean().default(true),
  paused: z.boolean().default(false),
});

export const FAIRLEAD_CLUSTER: ClusterKind = {
  apiVersion: "fairlead.dev/v1alpha1",
  kind: "FairleadCluster",
  namespaced: true,
  spec: fairleadClusterSchema,
  // A kubeconfig may call a context anything, and a missing context is reported.
  templates: { text: ["kubeconfig.context"] },
  compile,
};

/** By a document's object, which the revisions share for as long as its text stays. Paths are relative to its file. */
const compiled = new WeakMap<JsonObject, { file: string; cluster: KnownCluster }>();

async function compile(input: ClusterInput): Promise<KnownCluster | undefined> {
  const { object, locate } = input.document;
  const [{ file }, earlier] = [locate([]), compiled.get(object)];
  if (earlier?.file === file) return earlier.cluster;
  const cluster = compileAnew(input);
  if (cluster) compiled.set(object, { file, cluster });
  return cluster;
}

function compileAnew({ document, report }: ClusterInput): KnownCluster | undefined {
  const spec = checkSpec(document, fairleadClusterSchema, report);
  if (!spec) return undefined;
  const { path, secretsManager, ...context } = spec.kubeconfig ?? {};
  if (spec.kubeconfig && !path === !secretsManager) {
    const message = "spec.kubeconfig needs exactly one of path and secretsManager";
    report.error("InvalidField", document.locate(["spec", "kubeconfig"]), message);
    return undefined;
  }
  const beside = (relative: string): string => resolve(dirname(document.locate([]).file), relative);
  const ways: Access[] = [];
  if (path) ways.push({ type: "kubeconfigFile", path: beside(path), ...context });
  if (secretsManager) ways.push({ type: "secretsManager", secretId: secretsManager, ...context });
  if (spec.eks) ways.push({ type: "eks", ...spec.eks });
  if (spec.directory) ways.push({ type: "directory", path: beside(spec.directory) });
  if (spec.inCluster) ways.push({ type: "inCluster" });
  if (spec.agent) ways.push(agentAccess(document));
  const [access] = ways;
  if (!access || ways.length > 1) {
    const message = "spec needs exactly one of kubeconfig, directory, eks, inCluster and agent";
    report.error("InvalidField", document.locate(["spec"]), message);
    return undefined;
  }
  const { paused, management, catalog, selectable } = spec;
  if (catalog && (!management || spec.directory)) {
    const message = 'spec.catalog needs "management: true", on a cluster that is no directory';
    report.error("InvalidField", document.locate(["spec", "catalog"]), message);
    return undefined;
  }
  if (catalog && spec.agent) {
    const message = "spec.catalog cannot go with spec.agent: the catalog says which agents may connect";
    report.error("InvalidField", document.locate(["spec", "catalog"]), message);
    return undefined;
  }
  return { ...plainCluster(document, access), paused, management, catalog, selectable };
}
