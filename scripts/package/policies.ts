import type { Cluster } from "../../shared/model/cluster.ts";
import type { Json, JsonObject } from "../../shared/model/json.ts";
import { locationOf } from "../../shared/model/sqs-url.ts";
import type { SecretsManagerSpec } from "../../shared/rules/stored-secret/schema.ts";

export interface PolicyOptions {
  reach: string[];
  inboxSource: string[];
  subnet: string[];
}

/** What the rules in the files name in AWS, beside their clusters. */
export interface Named {
  secrets: SecretsManagerSpec[];
  queueUrls: string[];
}

/** What a function does with a resource of each service to get into a cluster, to list images, or to send notices. */
const ACTIONS: Record<string, string | string[]> = {
  eks: "eks:DescribeCluster",
  iam: "sts:AssumeRole",
  secretsmanager: "secretsmanager:GetSecretValue",
  sqs: "sqs:SendMessage",
  kms: "kms:Decrypt",
  ecr: ["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer", "ecr:ListImages"],
};
const NETWORK_ACTIONS = [
  "ec2:CreateNetworkInterface",
  "ec2:DeleteNetworkInterface",
  "ec2:DescribeNetworkInterfaces",
  "ec2:DescribeSubnets",
  "ec2:AssignPrivateIpAddresses",
  "ec2:UnassignPrivateIpAddresses",
];
/** IAM takes 6,144 characters in a policy, and by default ten policies on a role. */
const ARN_CHARACTERS_PER_POLICY = 5500;
const POLICIES_PER_ROLE = 10;

const pseudo = (name: string): string => `\${AWS::${name}}`;
const serviceOf = (arn: string): string => arn.replace(/\$\{.*?\}/g, "").split(":")[2] ?? "";

export function checkReach(arn: string): string {
  if (/^arn:aws[a-z-]*:(eks|iam|secretsmanager|kms|ecr|sqs):[^:$]*:[^:$]+:[^$]+$/.test(arn)) return arn;
  throw new Error(
    "It must be the ARN of an EKS cluster, a role, a secret, a KMS key, an ECR repository or an SQS queue.",
  );
}

export function checkInboxSource(arn: string): string {
  if (/^arn:aws[a-z-]*:(sns|events):[^:$]+:\d{12}:[^$]+$/.test(arn)) return arn;
  throw new Error("It must be the ARN of an SNS topic or an EventBridge rule, with its account.");
}

/** The resources that depend on the catalog and the flags, and the policies among them that dialling clusters takes. */
export function policiesFor(
  clusters: Cluster[],
  { reach, inboxSource, subnet }: PolicyOptions,
  { secrets, queueUrls }: Named = { secrets: [], queueUrls: [] },
): { optional: JsonObject; clusterPolicies: Json[] | undefined } {
  const needed = [...clusters.flatMap(arnOf), ...secrets.flatMap(arnsOfSecret), ...queueUrls.map(arnOfQueue)].filter(
    (arn) => !reach.some((pattern) => covers(pattern, arn)),
  );
  const Resources: JsonObject = {};
  for (const [index, arns] of inChunks([...new Set([...reach, ...needed])].sort()).entries()) {
    const statements = [...new Set(arns.map(serviceOf))].map((service) => ({
      Action: ACTIONS[service] as Json,
      Resource: arns
        .filter((arn) => serviceOf(arn) === service)
        .map((arn) => (arn.includes("$") ? { "Fn::Sub": arn } : arn)),
    }));
    // The login itself belongs to no repository, and opens only those that are named.
    const login = arns.some((arn) => serviceOf(arn) === "ecr")
      ? [{ Action: "ecr:GetAuthorizationToken", Resource: "*" }]
      : [];
    Resources[`ClusterPolicy${index + 1}`] = managedPolicy([...statements, ...login]);
  }
  // Lambda makes the interfaces as the function's role, and needs these on every resource.
  if (subnet.length > 0) Resources.NetworkPolicy = managedPolicy([{ Action: NETWORK_ACTIONS, Resource: "*" }]);
  const clusterPolicies = Object.keys(Resources).map((Ref) => ({ Ref }));
  if (clusterPolicies.length > POLICIES_PER_ROLE) {
    throw new Error(
      `an IAM role cannot name all ${needed.length} clusters and secrets: cover them by a pattern with --reach`,
    );
  }
  if (inboxSource.length > 0) Resources.InboxPolicy = inboxPolicy(inboxSource);
  return { optional: { Resources }, clusterPolicies: clusterPolicies.length > 0 ? clusterPolicies : undefined };
}

/** Of a resource in the stack's own account, for Fn::Sub to complete. */
export function ownArn(service: string, resource: string, region: string = pseudo("Region")): string {
  return `arn:${pseudo("Partition")}:${service}:${region}:${pseudo("AccountId")}:${resource}`;
}

function arnOf({ access }: Cluster): string[] {
  // With a role, it is the role that describes the cluster.
  if (access.type === "eks") return [access.roleArn ?? ownArn("eks", `cluster/${access.name}`, access.region)];
  return access.type === "secretsManager" ? arnsOfSecret({ name: access.secretId }) : [];
}

function arnOfQueue(url: string): string {
  const [account, name] = new URL(url).pathname.split("/").slice(1);
  return `arn:${pseudo("Partition")}:sqs:${locationOf(url).region ?? pseudo("Region")}:${account}:${name}`;
}

/** A secret's whole ARN ends in six random characters, which a user may or may not have copied. */
function arnsOfSecret({ name, region }: SecretsManagerSpec): string[] {
  if (name.startsWith("arn:")) return [name, `${name}-??????`];
  return [ownArn("secretsmanager", `secret:${name}-??????`, region)];
}

/** The stack's own account and region are not known yet, so only a `*` covers those. */
function covers(pattern: string, arn: string): boolean {
  const literal = pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*");
  return new RegExp(`^${literal}$`).test(arn.replace(pseudo("Partition"), pattern.split(":")[1] ?? ""));
}

function inChunks(arns: string[]): string[][] {
  const chunks: string[][] = [];
  let room = 0;
  for (const arn of arns) {
    const size = arn.length + '"",'.length;
    if (size > room) {
      chunks.push([]);
      room = ARN_CHARACTERS_PER_POLICY;
    }
    chunks.at(-1)?.push(arn);
    room -= size;
  }
  return chunks;
}

function allowing(statements: JsonObject[]): JsonObject {
  return { Version: "2012-10-17", Statement: statements.map((statement) => ({ Effect: "Allow", ...statement })) };
}

function managedPolicy(statements: JsonObject[]): JsonObject {
  return { Type: "AWS::IAM::ManagedPolicy", Properties: { PolicyDocument: allowing(statements) } };
}

function inboxPolicy(sources: string[]): JsonObject {
  const statements = [...new Set(sources.map(serviceOf))].map((service) => ({
    Principal: { Service: `${service}.amazonaws.com` },
    Action: "sqs:SendMessage",
    Resource: { "Fn::GetAtt": ["InboxQueue", "Arn"] },
    Condition: { ArnLike: { "aws:SourceArn": sources.filter((arn) => serviceOf(arn) === service) } },
  }));
  const Properties = { Queues: [{ Ref: "InboxQueue" }], PolicyDocument: allowing(statements) };
  return { Type: "AWS::SQS::QueuePolicy", Properties };
}
