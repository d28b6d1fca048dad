// A cluster whose text has not changed is not compiled or hashed again. These check that no change hides behind that.
import { expect, test } from "vitest";
import { catalogFingerprint } from "../../shared/engine/catalog/reads.ts";
import { compileRevision } from "../../shared/engine/catalog/revision.ts";
import { DEFAULT_LIMITS } from "../../shared/model/limits.ts";
import { KINDS } from "../../shared/system/kinds.ts";
import { cluster } from "../support/objects.ts";

const KEY = "default/edge";
const EDGE = cluster("edge", { kubeconfig: { path: "edge.kubeconfig" } });

async function compiled(path: string, documents: unknown[], more = {}) {
  const text = documents.map((each) => `---\n${JSON.stringify(each)}\n`).join("");
  const revision = await compileRevision({ files: [{ path, text }], versions: {}, ...more }, KINDS, DEFAULT_LIMITS);
  return {
    revision,
    edge: revision.clusters.get(KEY),
    fingerprint: catalogFingerprint(revision, "", ["cluster", KEY]),
  };
}

test("a cluster keeps its object and its fingerprint when another is added above it", async () => {
  const before = await compiled("/rules/all.yaml", [EDGE]);
  const after = await compiled("/rules/all.yaml", [cluster("new", { directory: "out" }), EDGE]);
  expect(after.edge.object).toBe(before.edge.object);
  expect(after.fingerprint).toBe(before.fingerprint);
});

test("the same text in another folder names another kubeconfig", async () => {
  const before = await compiled("/rules/all.yaml", [EDGE]);
  const after = await compiled("/rules/moved/all.yaml", [EDGE]);
  expect([before.edge.access.path, after.edge.access.path]).toEqual([
    "/rules/edge.kubeconfig",
    "/rules/moved/edge.kubeconfig",
  ]);
  expect(after.fingerprint).not.toBe(before.fingerprint);
});

test("a rebuild changes the fingerprint of the same text, and leaves that of the earlier revision", async () => {
  const before = await compiled("/rules/all.yaml", [EDGE]);
  const lineages = [{ key: KEY, names: [KEY], upheavals: { rebuilds: 1, restores: 0, rebuiltUnder: "" } }];
  expect((await compiled("/rules/all.yaml", [EDGE], { lineages })).fingerprint).not.toBe(before.fingerprint);
  expect(catalogFingerprint(before.revision, "", ["cluster", KEY])).toBe(before.fingerprint);
});

test("a cluster with an error is reported each time", async () => {
  const faulty = cluster("edge", { directory: "out", inCluster: true });
  const revisions = [await compiled("/rules/all.yaml", [faulty]), await compiled("/rules/all.yaml", [faulty])];
  expect(revisions.map(({ revision }) => revision.problems.map(({ code }) => code))).toEqual([
    ["InvalidField"],
    ["InvalidField"],
  ]);
});
