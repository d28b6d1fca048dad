import { expect, test } from "vitest";
import { resourceEvent } from "../../shared/model/event.ts";
import { planned } from "../rules/support.ts";
import { cluster, directory } from "../support/objects.ts";
import { namespace } from "./servers.ts";
import { automation, configMap, running, x } from "./support.ts";

const RULE = automation({
  when: { resource: { apiVersion: "v1", kind: "ConfigMap", namespaceSelector: { matchLabels: { env: "dev" } } } },
  until: undefined,
  apply: [configMap(`seen-${x("resource.metadata.name")}`)],
});
const changed = (object: object, id: string) => resourceEvent(object, { id, source: "tests", cluster: "default/a" });

test("in a plan, a Namespace may come after the objects in it", async () => {
  const events = [changed(configMap("a", {}, "dev"), "1"), changed(namespace("dev", { env: "dev" }), "2")];
  expect((await planned([RULE, directory("a")], events)).objects).toMatchObject([{ metadata: { name: "seen-a" } }]);
});

test("a label that comes and goes unseen leaves no instance behind", async () => {
  const inside = configMap("a", {}, "dev");
  let labels = {};
  // Only this order of reads matters here, which no real server could be made to keep.
  const api = {
    probe: async () => "v1.34.0",
    identify: async () => undefined,
    kinds: async () => ({ kinds: [], silent: [] }),
    get: async ({ kind }) =>
      kind === "Namespace" ? namespace("dev", labels) : kind === "ConfigMap" ? inside : undefined,
    list: async function* () {
      yield [inside];
    },
  };
  const destination = { converge: async () => [{ status: "done", inventory: [], changes: [] }] };
  const { handle, instance } = await running([RULE, cluster("a", { inCluster: true })], {
    connect: () => ({ api, destination }),
  });
  labels = { env: "dev" };
  await handle(changed(inside, "1"));
  expect((await instance("dev/a")).status).toBe("active");
  labels = {};
  await handle(changed(namespace("dev"), "2"));
  expect((await instance("dev/a")).status).toBe("deleted");
});
