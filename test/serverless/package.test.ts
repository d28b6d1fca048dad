import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CODE_BYTES } from "../../scripts/package/layer.ts";
import { policiesFor } from "../../scripts/package/policies.ts";
import { previews } from "../branches/support.ts";
import { temporaryFolder } from "../support/folders.ts";
import { cluster, rule } from "../support/objects.ts";
import type { Loose } from "../testbed/client.ts";
import { findPrograms } from "../testbed/programs.ts";
import { executable } from "./support/executables.ts";
import { allows, statementsOf } from "./support/iam.ts";
import { lambdaAvailable, startInstance, unzip } from "./support/instance.ts";
import {
  buildPackage,
  FUNCTIONS,
  type FunctionName,
  functionOf,
  logicalIdOf,
  type Package,
  resourcesOf,
  runPackage,
} from "./support/package.ts";

const cfnLint = findPrograms({ name: "cfn-lint", programs: ["cfn-lint"], packages: ["cfn-lint"] });
const python = join(dirname(cfnLint?.["cfn-lint"] ?? ""), "python3");
const folder = temporaryFolder();
afterAll(folder.remove);

const ROLE = "arn:aws:iam::210987654321:role/fairlead";
const TOPIC = "arn:aws:sns:eu-west-1:123456789012:logins";
const LAYER = "arn:aws:lambda:eu-west-1:123456789012:layer:mine:3";
const BUS_RULE = "arn:aws:events:eu-west-1:123456789012:rule/images";

function entriesOf(zip: string): { name: string; mode: number; size: number }[] {
  const entry = "dict(name=i.filename, mode=i.external_attr >> 16, size=i.file_size)";
  const script = `import json, sys, zipfile; print(json.dumps([${entry} for i in zipfile.ZipFile(sys.argv[1]).infolist()]))`;
  return JSON.parse(spawnSync(python, ["-c", script, zip], { encoding: "utf8" }).stdout);
}

describe("a package", () => {
  let plain: Package;
  let full: Package;
  beforeAll(async () => {
    const rules = folder.write("rules.yaml", [
      ...rule("notes"),
      cluster("far", { eks: { name: "far", region: "eu-west-1", roleArn: ROLE } }),
      cluster("edge", { kubeconfig: { secretsManager: "kubeconfigs/edge" } }),
    ]);
    writeFileSync(folder.at("helm-linux"), executable({ machine: 62 }), { mode: 0o644 });
    const flags = [
      ...["--helm", folder.at("helm-linux"), "--layer", LAYER, "--architecture", "x86_64"],
      ...["--concurrency", "1000", "--deliver-timeout", "15m", "--sweep-timeout", "5m"],
      ...["--rules", rules, "--stage", "prod", "--region", "eu-west-1"],
      ...["--subnet", "subnet-0123456789abcdef0", "--security-group", "sg-0123456789abcdef0"],
      ...["--table", "restored"],
      ...["--inbox-source", TOPIC, "--inbox-source", BUS_RULE],
    ];
    plain = await buildPackage(folder.at("plain"), [], {}, { fromSource: true });
    full = await buildPackage(folder.at("full"), flags, { FAIRLEAD_MAX_DELETIONS: "7" });
  });
  const roleOf = ({ template }: Package, name: FunctionName) =>
    statementsOf(template, functionOf(template, name).Role["Fn::GetAtt"][0]);
  const mappingsOf = ({ template }: Package): Loose[] =>
    resourcesOf(template, "AWS::Lambda::EventSourceMapping").map(([, mapping]) => ({ ...mapping, template }));

  test.skipIf(!cfnLint)("passes cfn-lint, with and without its options", () => {
    // conda-forge's launcher does not start. W3005 is about dependencies that osls itself writes.
    const args = ["--ignore-checks", "W3005", "--template", plain.templateFile, full.templateFile];
    const { status, stdout } = spawnSync(python, ["-c", "from cfnlint.runner import main; main()", ...args], {
      encoding: "utf8",
    });
    expect({ status, stdout: stdout.trim() }).toEqual({ status: 0, stdout: "" });
  });

  test.skipIf(!lambdaAvailable).each(FUNCTIONS)(
    "has a zip for %s that AWS's client loads without a setting",
    async (name) => {
      const code = folder.at(name);
      unzip(join(plain.folder, `${name}.zip`), code);
      const instance = await startInstance({
        folder: code,
        handler: functionOf(plain.template, name).Handler,
        runtime: functionOf(plain.template, name).Runtime,
        env: {},
        timeoutMs: 10_000,
      });
      await expect(instance.invoke({}).finally(instance.stop)).rejects.toThrow(/the variable FAIRLEAD_\w+ is not set/);
      expect(readdirSync(join(code, "functions"))).toEqual([name]);
      expect(readdirSync(join(code, "functions", name)).includes("liblua5.1.wasm")).toBe(name !== "ingest");
    },
  );

  test("lets each queue's consumer poll it, fail single records, and finish well within the visibility timeout", () => {
    const mappings = [plain, full].flatMap(mappingsOf);
    expect(mappings).toHaveLength(6);
    for (const { template, EventSourceArn, FunctionName, FunctionResponseTypes } of mappings) {
      const queue = template.Resources[EventSourceArn["Fn::GetAtt"][0]].Properties;
      const consumer = template.Resources[FunctionName["Fn::GetAtt"][0]].Properties;
      const deadLetters = template.Resources[queue.RedrivePolicy.deadLetterTargetArn["Fn::GetAtt"][0]].Properties;
      expect(FunctionResponseTypes).toEqual(["ReportBatchItemFailures"]);
      expect(queue.VisibilityTimeout).toBeGreaterThanOrEqual(6 * consumer.Timeout);
      expect(deadLetters.FifoQueue).toBe(queue.FifoQueue);
      expect(statementsOf(template, consumer.Role["Fn::GetAtt"][0])).toContainEqual({
        Effect: "Allow",
        Action: expect.arrayContaining(["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]),
        Resource: expect.toSatisfy((arns: Loose) => JSON.stringify(arns).includes(JSON.stringify(EventSourceArn))),
      });
    }
  });

  test("turns loop detection off for just those functions whose messages can come back to them", () => {
    const consumersOf = (name: FunctionName): FunctionName[] => {
      const sends = roleOf(plain, name).filter(({ Action }) => [Action].flat().includes("sqs:SendMessage"));
      const fed = mappingsOf(plain).filter(({ EventSourceArn }) =>
        JSON.stringify(sends).includes(JSON.stringify(EventSourceArn)),
      );
      return FUNCTIONS.filter((other) =>
        fed.some(({ FunctionName }) => FunctionName["Fn::GetAtt"][0] === logicalIdOf(other)),
      );
    };
    const looping = FUNCTIONS.filter((name) => {
      const reached = new Set(consumersOf(name));
      for (const other of reached) for (const next of consumersOf(other)) reached.add(next);
      return reached.has(name);
    });
    expect(looping).toEqual(["deliver"]);
    expect(FUNCTIONS.filter((name) => functionOf(plain.template, name).RecursiveLoop === "Allow")).toEqual(looping);
  });

  test("reserves nothing unless it is told the quota, and then fits the queues into the rest", () => {
    const sharesOf = (built: Package) => ({
      reserved: FUNCTIONS.map((name) => functionOf(built.template, name).ReservedConcurrentExecutions ?? "none"),
      queues: mappingsOf(built).map(({ ScalingConfig }) => ScalingConfig.MaximumConcurrency),
    });
    expect(sharesOf(plain)).toEqual({ reserved: Array(7).fill("none"), queues: [250, 250, 250] });
    expect(sharesOf(full)).toEqual({ reserved: [100, 2, "none", "none", 6, "none", "none"], queues: [223, 223, 223] });
    expect(FUNCTIONS.map((name) => functionOf(full.template, name).Timeout)).toEqual([29, 75, 120, 900, 300, 29, 29]);
  });

  test.skipIf(!cfnLint)("gives the programs, executable, to the functions that render deliveries", () => {
    const layersOf = ({ template }: Package) => FUNCTIONS.map((name) => functionOf(template, name).Layers);
    const both = [LAYER, { Ref: "ProgramsLambdaLayer" }];
    expect(layersOf(plain)).toEqual(Array(7).fill(undefined));
    expect(layersOf(full)).toEqual([undefined, undefined, undefined, both, both, both, undefined]);
    expect([plain, full].map(({ template }) => functionOf(template, "deliver").Architectures)).toEqual([
      ["arm64"],
      ["x86_64"],
    ]);
    expect(entriesOf(join(full.folder, "programs.zip"))).toEqual([{ name: "bin/helm", mode: 0o100755, size: 2048 }]);
    // Otherwise osls would look for the zip where it was built.
    expect(readFileSync(join(full.folder, "serverless-state.json"), "utf8")).not.toMatch(/"artifact": ".*zip"/);
    for (const name of FUNCTIONS) {
      const bytes = entriesOf(join(full.folder, `${name}.zip`)).reduce((sum, { size }) => sum + size, 0);
      expect(bytes).toBeLessThan(CODE_BYTES / 2);
    }
  });

  test("gives each function a role of its own, without a wildcard, and a Scan only for backups", () => {
    expect(new Set(FUNCTIONS.map((name) => JSON.stringify(functionOf(plain.template, name).Role))).size).toBe(7);
    for (const name of FUNCTIONS) expect(JSON.stringify(roleOf(plain, name))).not.toContain("*");
    expect(FUNCTIONS.filter((name) => JSON.stringify(roleOf(plain, name)).includes("Scan"))).toEqual(["api"]);
    expect(JSON.stringify(roleOf(full, "ingest"))).not.toMatch(/dynamodb:|sts:|ec2:|kubeconfigs|OperateTokens/);
    expect(JSON.stringify(roleOf(full, "api"))).not.toContain("PublishTokens");
    expect(JSON.stringify(roleOf(full, "hooks"))).not.toMatch(/sts:|ec2:|eks:|kubeconfigs|Deliveries|Delete|Update/);
  });

  test("keeps the table and both keys when the stack goes, but not when its first deployment fails", () => {
    const retained = Object.entries<Loose>(plain.template.Resources).filter(
      ([, { DeletionPolicy, UpdateReplacePolicy }]) =>
        DeletionPolicy === "RetainExceptOnCreate" && UpdateReplacePolicy === "Retain",
    );
    expect(retained.map(([id]) => id)).toEqual(["Table", "StoreKey", "KmsKey"]);
    expect(plain.template.Resources.Table.Properties).toMatchObject({
      TimeToLiveSpecification: { AttributeName: "ttl", Enabled: true },
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
    });
  });

  test("makes no table if it is given one, and lets the roles use that one alone", () => {
    expect(resourcesOf(full.template, "AWS::DynamoDB::Table")).toEqual([]);
    const tables = JSON.stringify(full.template).match(/:table\/[^"]+/g);
    expect(new Set(tables)).toEqual(new Set(["", "/index/tag", "/index/due"].map((path) => `:table/restored${path}`)));
  });

  test("takes its settings, its VPC and its publishers from the flags", () => {
    const inVpc = ({ template }: Package) => FUNCTIONS.filter((name) => functionOf(template, name).VpcConfig);
    expect(inVpc(plain)).toEqual([]);
    expect(inVpc(full)).toEqual(["watch", "evaluate", "deliver", "sweep", "api"]);
    for (const name of inVpc(full)) expect(JSON.stringify(roleOf(full, name))).toContain("ec2:CreateNetworkInterface");
    expect(functionOf(full.template, "sweep")).toMatchObject({
      FunctionName: "fairlead-prod-sweep",
      Environment: { Variables: { FAIRLEAD_MAX_DELETIONS: "7" } },
    });
    expect(resourcesOf(plain.template, "AWS::SQS::QueuePolicy")).toEqual([]);
    expect(full.template.Resources.InboxPolicy.Properties.PolicyDocument.Statement).toMatchObject([
      { Principal: { Service: "sns.amazonaws.com" }, Condition: { ArnLike: { "aws:SourceArn": [TOPIC] } } },
      { Principal: { Service: "events.amazonaws.com" }, Condition: { ArnLike: { "aws:SourceArn": [BUS_RULE] } } },
    ]);
  });

  test("may assume the roles that the catalog names, and no other", () => {
    const may = (resource: string) => allows(roleOf(full, "deliver"), { action: "sts:AssumeRole", resource });
    expect([may(ROLE), may(`${ROLE}-admin`)]).toEqual([true, false]);
  });
});

describe("packaging refuses", () => {
  test("clusters and remotes that a function cannot reach, each by its field and place", async () => {
    const rules = folder.write("local.yaml", [
      cluster("a", { directory: "out" }),
      cluster("b", { kubeconfig: { path: "kubeconfig" } }),
      cluster("c", { inCluster: true }),
      previews("git@git.example:team/shop.git"),
    ]);
    const { status, stderr } = await runPackage(["--rules", rules, "--out", folder.at("never")]);
    expect(status).toBe(1);
    for (const fault of [
      "spec.directory of default/a",
      "spec.kubeconfig.path of default/b",
      "spec.inCluster of default/c",
      "an SSH remote",
    ]) {
      expect(stderr).toMatch(new RegExp(`local\\.yaml:\\d+:\\d+.*${fault} cannot work on Lambda`));
    }
  });

  test.each([
    { what: "rules that are not there", args: ["--rules", "nowhere"], status: 1, says: "no such file or folder" },
    { what: "half a VPC", args: ["--subnet", "subnet-1"], status: 2, says: "both --subnet and --security-group" },
    { what: "a bad stage", args: ["--stage", "my_stage"], status: 2, says: "letters, digits and hyphens" },
    { what: "too many runs of watch", args: ["--watch-runs", "41"], status: 2, says: "from 1 to 40" },
    { what: "a table's ARN", args: ["--table", "arn:aws:dynamodb:::table/a"], status: 2, says: "not its ARN" },
    { what: "a bad setting", env: { FAIRLEAD_MAX_BACKOFF: "soon" }, status: 1, says: "FAIRLEAD_MAX_BACKOFF is wrong" },
  ])("$what", async ({ args = [], env, status, says }) => {
    expect(await runPackage([...args, "--out", folder.at("never")], env)).toMatchObject({
      status,
      stderr: expect.stringContaining(says),
    });
  });
});

describe("a large fleet", () => {
  const fleet = (size: number): Loose[] =>
    Array.from({ length: size }, (_, index) => ({
      access: { type: "eks", name: `edge-${index}`, region: "eu-west-1" },
    }));
  const policies = (size: number, reach: string[] = []): Loose[] =>
    Object.values(policiesFor(fleet(size), { reach, inboxSource: [], subnet: [] }).optional.Resources as object);

  test("is spread over policies that IAM takes", () => {
    const documents = policies(300).map(({ Properties }) => Properties.PolicyDocument);
    expect(documents.flatMap(({ Statement }) => Statement[0].Resource)).toHaveLength(300);
    const asDeployed = (document: Loose) => JSON.stringify(document, (_, value) => value["Fn::Sub"] ?? value);
    for (const document of documents) expect(asDeployed(document).length).toBeLessThan(6144);
  });

  test("needs a pattern once a role cannot hold them all", () => {
    const pattern = "arn:aws:eks:eu-west-1:*:cluster/edge-*";
    expect(() => policies(1000)).toThrow("cover them by a pattern with --reach");
    expect(policies(1000, [pattern])).toMatchObject([
      { Properties: { PolicyDocument: { Statement: [{ Resource: [pattern] }] } } },
    ]);
  });
});
