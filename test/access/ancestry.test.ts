import { expect, test, vi } from "vitest";
import { createDestination } from "../../shared/destinations/objects/index.ts";
import { createKeyring } from "../../shared/engine/store/keyring.ts";
import { resourceEvent } from "../../shared/model/event.ts";
import { previewUntrusted } from "../../shared/operations/preview/untrusted/plan.ts";
import { automation, configMap, running } from "../automation/support.ts";
import { MemoryObjects } from "../destinations/memory.ts";
import { STORE_KEY } from "../support/engine.ts";
import { cluster } from "../support/objects.ts";

test("each plan for the role plan reads an owner once, for an object and for an instance's copy of it", async () => {
  const memory = new MemoryObjects("a");
  const object = (kind: string, metadata: object) =>
    memory.put({ apiVersion: "v1", kind, metadata: { namespace: "default", ...metadata } });
  object("Service", { name: "owner" });
  const pod = object("Pod", { name: "web", ownerReferences: [{ apiVersion: "v1", kind: "Service", name: "owner" }] });
  const api = {
    probe: async () => "v1.34.0",
    identify: async () => undefined,
    kinds: async () => ({ kinds: [], silent: [] }),
    get: vi.fn((ref) => memory.get(ref)),
    async *list() {
      yield [pod];
    },
    async *pages() {
      yield { objects: [pod] };
    },
  };
  const connect = () => ({ api, destination: createDestination(memory, createKeyring(STORE_KEY)), close() {} });
  const when = { resource: { apiVersion: "v1", kind: "Pod", namespace: "default" } };
  const rule = (size: string) =>
    automation({ when, until: { grace: "1h" }, apply: [configMap("seen", { size }, "default")] });
  const { ctx, handle } = await running([rule("small"), cluster("a", { inCluster: true })], { connect });
  await handle(resourceEvent(pod, { id: "1", source: "test", cluster: "default/a" }));

  const files = [{ path: "/change.yaml", text: JSON.stringify(rule("large")) }];
  for (const plans of [1, 2]) {
    expect(JSON.stringify(await previewUntrusted(ctx, { files, add: true, events: [] }))).toContain("large");
    expect(api.get.mock.calls.filter(([{ name }]) => name === "owner")).toHaveLength(plans);
  }
});
