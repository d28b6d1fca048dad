import { expect, test } from "vitest";
import { readRules } from "../../scripts/package/rules.ts";
import { compileRevision } from "../../shared/engine/catalog/revision.ts";
import { DEFAULT_SETTINGS } from "../../shared/engine/settings.ts";
import { secretInFiles } from "../../shared/engine/watch/broker-secret.ts";
import { BROKER_SECRET } from "../../shared/model/broker.ts";
import { trimmedEntry } from "../../shared/model/document.ts";
import { DEFAULT_LIMITS } from "../../shared/model/limits.ts";
import { objectKey } from "../../shared/model/objects.ts";
import { dataOf } from "../../shared/rules/stored-secret/data.ts";
import { KINDS } from "../../shared/system/kinds.ts";
import { planOffline } from "../../shared/system/offline.ts";
import { address, notification } from "../notifications/documents.ts";
import { secretSync } from "../support/fleet.ts";
import { cluster, rule } from "../support/objects.ts";
import { testFolder } from "../support/scenario.ts";
import { storedSecret } from "./support.ts";

const HEAD = "apiVersion: fairlead.dev/v1alpha1\nkind: StoredSecret\nmetadata: { name: db }\nspec:\n";
const AWS = "  secretsManager: { name: prod/db }\n";
const vault = (address: string, path: string, auth = "{ kubernetes: { role: a } }") =>
  `  vault:\n    address: ${address}\n    path: ${path}\n    auth: ${auth}\n`;
const ADDRESS = "https://vault.test";

function compile(text: string, fetched = {}) {
  return compileRevision({ files: [{ path: "db.yaml", text }], versions: {}, fetched }, KINDS, DEFAULT_LIMITS);
}

test.each([
  ["  refresh: 5m\n", "5:3", "needs exactly one of secretsManager and vault"],
  [AWS + vault(ADDRESS, "a/b"), "5:3", "needs exactly one of secretsManager and vault"],
  [`${AWS}  refresh: 500ms\n`, "6:12", "must be at least 1s"],
  [`${AWS}  refresh: soon\n`, "6:12", "must be a duration"],
  [`${AWS}  refesh: 1m\n`, "6:3", 'did you mean "refresh"'],
  [`${AWS}  key: a/b\n`, "6:8", "must be letters, digits"],
  [`${AWS}  type: kubernetes.io/dockerconfigjson\n  key: config\n`, "7:8", "write key: .dockerconfigjson"],
  ['  secretsManager: { name: "prod/*" }\n', "5:27", "must be a secret's name or ARN"],
  ["  secretsManager: { name: a, region: Ireland }\n", "5:38", "such as eu-west-1"],
  [
    '  secretsManager:\n    name: "arn:aws:secretsmanager:eu-west-1:1:secret:a"\n    region: us-east-1\n',
    "7:13",
    "remove it",
  ],
  [vault("vault.test", "a/b"), "6:14", "must be an http or https URL"],
  [vault("https://me:pw@vault.test", "a/b"), "6:14", "without a user"],
  [vault(ADDRESS, "/secret/data/db"), "7:11", "without a slash at either end"],
  [vault(ADDRESS, "secret/../sys/mounts"), "7:11", "without a slash at either end"],
  [vault(ADDRESS, "auth/token/lookup-self"), "7:11", "must be in a KV engine"],
  [vault(ADDRESS, "a/b", "{}"), "8:11", "needs exactly one of kubernetes, appRole and token"],
  [vault(ADDRESS, "a/b", "{ token: { secretRef: { name: db } } }"), "8:41", "cannot log in with itself"],
  [vault(ADDRESS, "a/b", "{ token: { secretRef: { name: vt } } }"), "8:41", "there is no Secret/default/vt"],
  [`${AWS}---\napiVersion: v1\nkind: Secret\nmetadata: { name: db }\n`, "3:19", "already defined at db.yaml:9"],
])("validate finds the fault in %j", async (spec, place, says) => {
  const { problems } = await compile(HEAD + spec);
  expect(problems.map(({ location, message }) => [`${location.line}:${location.column}`, message])).toEqual([
    [place, expect.stringContaining(says)],
  ]);
});

test("a JSON object gives a key for each field, and a key takes any value whole", () => {
  const data = dataOf(Buffer.from('{"user":"é","port":5432,"id":12345678901234567890123,"tls":{"on":true}}'), {
    type: "Opaque",
  });
  expect(Object.entries(data).map(([key, text]) => [key, Buffer.from(text, "base64").toString()])).toEqual([
    ["id", "12345678901234567890123"],
    ["port", "5432"],
    ["tls", '{"on":true}'],
    ["user", "é"],
  ]);
  expect(dataOf(Buffer.from([0, 255]), { type: "Opaque", key: "der" })).toEqual({ der: "AP8=" });
});

test.each([
  ["planted", {}, "set spec.key"],
  ["{}", {}, "has no fields"],
  ['{"planted key":"a"}', {}, "rename it"],
  ['{"tls.crt":"planted"}', { type: "kubernetes.io/tls" }, 'no field "tls.key"'],
  ["planted", { type: "kubernetes.io/dockerconfigjson", key: ".dockerconfigjson" }, "would not be a JSON object"],
  ["planted".repeat(200_000), { key: "a" }, "1 MiB"],
])("value %# makes no Secret, and is not quoted", (value, spec, says) => {
  const make = () => dataOf(Buffer.from(value), { type: "Opaque", ...spec });
  expect(make).toThrow(says);
  expect(make).not.toThrow("planted");
});

test("an Automation reads it as a Secret, which a plan masks", async () => {
  const object = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a", namespace: "a" } };
  const automation = {
    apiVersion: "fairlead.dev/v1alpha1",
    kind: "Automation",
    metadata: { name: "reader" },
    spec: {
      read: { db: { apiVersion: "v1", kind: "Secret", name: "db" } },
      clusters: { matchLabels: { env: "test" } },
      apply: [{ ...object, data: { password: `\${{ read.db.data.password }}` } }],
    },
  };
  const others = [automation, cluster("local", { directory: "out" })].map((each) => `---\n${JSON.stringify(each)}\n`);
  const revision = await compile(HEAD + AWS + others.join(""), { "Secret/default/db": { data: { password: "cHc=" } } });
  expect(revision.problems).toEqual([]);
  const shown = async (reveal: boolean) =>
    (await planOffline(revision, [], { limits: DEFAULT_LIMITS, reveal })).objects.map((each) => each.object.data);
  expect([await shown(true), await shown(false)]).toEqual([[{ password: "cHc=" }], [{ password: "***" }]]);
});

test("a plan does not call what needs it stuck", async () => {
  const sync = secretSync("db", {}, { clusterSelector: { matchLabels: { env: "test" } } });
  const others = [sync, notification(), address(), cluster("local", { directory: "out" })];
  const text = [HEAD + AWS, ...others.map((each) => JSON.stringify(each))].join("\n---\n");
  const told = async (fetched: object) =>
    (await planOffline(await compile(text, fetched), [], { limits: DEFAULT_LIMITS })).notifications;
  expect(await told({})).toEqual([]);
  expect(await told({ "Secret/default/db": { data: { password: "cHc=" } } })).toMatchObject([
    { type: "instance.ready" },
  ]);
});

test("a rule that names it is warned of nothing, although the value is unknown", async () => {
  const others = [
    notification({ types: ["catalog.rejected"] }, "db"),
    ...rule("a", { policyRefs: [{ kind: "Secret", namespace: "default", name: "db" }] }),
    cluster("local", { directory: "out" }),
  ];
  const own = `${HEAD}${AWS}  type: addons.projectsveltos.io/cluster-profile\n`;
  const revision = await compile([own, ...others.map((each) => JSON.stringify(each))].join("\n---\n"));
  expect(revision.problems).toEqual([]);
});

test("it can be the Secret that names the NATS brokers", async () => {
  const { name, namespace } = BROKER_SECRET;
  const text = JSON.stringify(storedSecret(name, { key: name, secretsManager: { name: "nats" } }, { namespace }));
  const revision = await compile(text, { [objectKey(BROKER_SECRET)]: { data: { [name]: btoa("brokers") } } });
  expect(trimmedEntry(secretInFiles({ revision } as never), name)).toBe("brokers");
});

test("packaging refuses the kubernetes login", async () => {
  const path = testFolder().write("db.yaml", HEAD + vault(ADDRESS, "a/b"));
  await expect(readRules([path], DEFAULT_SETTINGS, [])).rejects.toThrow(/db.yaml:8:13.*use appRole or token/);
});
