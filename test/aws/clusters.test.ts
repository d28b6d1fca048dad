import { readFileSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { awsEndpointOf } from "../../shared/adapters/aws/clusters.ts";
import { loadCatalog } from "../../shared/system/library.ts";
import { temporaryFolder } from "../support/folders.ts";
import { cluster, event, rule } from "../support/objects.ts";
import { scenario, testFolder } from "../support/scenario.ts";
import { awsAvailable } from "../testbed/aws.ts";
import { type KeyFinder, signerOf, startTokenWebhook } from "../testbed/aws-eks.ts";
import { clustersAvailable, startClusters, type TestCluster } from "../testbed/clusters.ts";
import { requestsFor, useAws } from "./support.ts";

const EKS = { name: "edge", region: "eu-west-1" };
const roleArn = "arn:aws:iam::210987654321:role/deployer";

describe.skipIf(!awsAvailable || !clustersAvailable)("clusters behind AWS", () => {
  const aws = useAws();
  const signers = new Set<string>();
  const inRoleAnswers = (tag: string) =>
    requestsFor(aws, "AssumeRole").map(({ reply }) => new RegExp(`<${tag}>(.*?)<`).exec(reply?.body)?.[1]);
  const findKey: KeyFinder = (accessKey) => {
    if (accessKey === "testing") return { secret: "testing", session: "testing" };
    const index = inRoleAnswers("AccessKeyId").indexOf(accessKey);
    return { secret: inRoleAnswers("SecretAccessKey")[index], session: inRoleAnswers("SessionToken")[index] };
  };
  let edge: TestCluster;
  let stop: () => Promise<void>;

  beforeAll(async () => {
    const folder = temporaryFolder();
    const webhook = await startTokenWebhook(folder.at("webhook.json"), (token) => {
      const signer = signerOf(token, EKS.name, findKey);
      if (signer) signers.add(signer);
      return signer;
    });
    const bed = await startClusters(["edge"], { flags: webhook.flags });
    edge = bed.clusters.edge;
    stop = () => bed.stop().then(webhook.close).then(folder.remove);
  });
  afterAll(() => stop());
  // moto would give an address of its own invention.
  beforeEach(() =>
    aws.intercept(({ service, action }, forward) => {
      if (service !== "eks") return forward();
      if (action === "GET /clusters/new") return { status: 200, body: { cluster: { status: "CREATING" } } };
      if (action !== "GET /clusters/edge") return { status: 404, body: { message: "No cluster found" } };
      const certificateAuthority = { data: Buffer.from(edge.ca).toString("base64") };
      return { status: 200, body: { cluster: { status: "ACTIVE", endpoint: edge.url, certificateAuthority } } };
    }),
  );
  const tokenOf = async (endpoint) => (await endpoint.headers()).authorization.replace("Bearer ", "");

  test("an EKS token is good for its own cluster and key only", async () => {
    const token = await tokenOf(await awsEndpointOf({ type: "eks", ...EKS }));
    expect(signerOf(token, "edge", findKey)).toBe("testing");
    expect(signerOf(token, "other", findKey)).toBeUndefined();
    expect(signerOf(token, "edge", () => ({ secret: "wrong", session: "testing" }))).toBeUndefined();
  });

  test("tokens stay fresh, and a role is assumed again before its hour ends", async () => {
    const endpoint = await awsEndpointOf({ type: "eks", ...EKS, roleArn });
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() });
    onTestFinished(() => void vi.useRealTimers());
    const seen: string[] = [];
    for (const minutes of [0, 30, 27]) {
      vi.setSystemTime(Date.now() + minutes * 60_000);
      seen.push(signerOf(await tokenOf(endpoint), "edge", findKey));
    }
    const [first, second] = inRoleAnswers("AccessKeyId");
    expect(seen).toEqual([first, first, second]);
    expect(second).toMatch(/^ASIA/);
    expect(requestsFor(aws, "GET /clusters/edge").map(({ accessKey }) => accessKey)).toEqual([first]);
  });

  test("what cannot be found or used is named, and a kubeconfig cannot run a program", async () => {
    const eks = (name: string) => awsEndpointOf({ type: "eks", ...EKS, name });
    await expect(eks("gone")).rejects.toThrow("cannot describe the EKS cluster gone in eu-west-1: No cluster found");
    await expect(eks("new")).rejects.toThrow("the EKS cluster new is CREATING");
    const fromSecret = (secretId: string) => awsEndpointOf({ type: "secretsManager", secretId });
    await expect(fromSecret("absent")).rejects.toThrow("cannot read the secret absent from Secrets Manager");
    for (const [field, value] of Object.entries({ exec: { command: "true" }, tokenFile: edge.kubeconfig })) {
      const config = JSON.parse(readFileSync(edge.kubeconfig, "utf8"));
      config.users[0].user = { [field]: value };
      await expect(fromSecret(await aws.createSecret(JSON.stringify(config)))).rejects.toThrow(
        `may not use "${field}"`,
      );
    }
  });

  test("delivers to EKS as itself and as a role, and through a secret once that has been rotated", async () => {
    const good = readFileSync(edge.kubeconfig, "utf8").replace('"current-context": "edge"', '"current-context": ""');
    const secretsManager = await aws.createSecret(good.replace(edge.token, "revoked"));
    const ways = {
      own: { eks: EKS },
      role: { eks: { ...EKS, roleArn } },
      secret: { kubeconfig: { secretsManager, context: "edge" } },
    };
    const documents = Object.entries(ways).flatMap(([name, spec]) => [
      cluster(name, spec, { way: name }),
      ...rule(name, { sourceClusterSelector: { matchLabels: { way: name } } }),
    ]);
    const run = await scenario(documents, [], { env: aws.env });
    await run.send(Object.keys(ways).map((name) => event(name, "ada")));
    const delivered = async (namespace: string) => (await edge.get("v1", "ConfigMap", namespace, "ada"))?.data;
    for (const name of ["own", "role"]) await expect.poll(() => delivered(name)).toEqual({ value: "one" });
    expect(signers).toEqual(new Set(["testing", ...inRoleAnswers("AccessKeyId")]));
    const status = (await run.api.status()).clusters.find((each) => each.cluster === "default/secret");
    expect(status).toMatchObject({ state: "unreachable", reason: { message: expect.stringContaining("401") } });

    await aws.call("secretsmanager", "PutSecretValue", { SecretId: secretsManager, SecretString: good });
    await expect.poll(() => delivered("secret")).toEqual({ value: "one" });
    expect(run.log()).not.toMatch(new RegExp(`${edge.token}|k8s-aws-v1`));
  });
});

test.each([
  [{ kubeconfig: { context: "a" } }, "exactly one of path and secretsManager"],
  [{ kubeconfig: { path: "a", secretsManager: "b" } }, "exactly one of path and secretsManager"],
  [{ eks: EKS, inCluster: true }, "exactly one of kubeconfig, directory, eks, inCluster and agent"],
  [{ eks: { name: "edge" } }, "region"],
  [{ eks: { ...EKS, region: "Ireland" } }, "must be an AWS region"],
  [{ eks: { ...EKS, name: "arn:aws:eks:eu-west-1:123456789012:cluster/edge" } }, "not its ARN"],
  [{ eks: { ...EKS, roleArn: "deployer" } }, "must be an IAM role's ARN"],
])("a FairleadCluster with %j is refused", async (spec, message) => {
  await expect(loadCatalog(testFolder().write("cluster.yaml", [cluster("c", spec)]))).rejects.toThrow(message);
});
