import { describe, expect, it } from "vitest";
import { ownersOf } from "../../shared/destinations/objects/marks.ts";
import type { ObjectDestination } from "../../shared/model/destination.ts";
import type { Owner } from "../../shared/model/inventory.ts";
import type { JsonObject } from "../../shared/model/json.ts";
import { MANAGED_LABEL, OWNER_ANNOTATION, PRUNE_MARK } from "../../shared/model/marks.ts";
import type { Loose } from "../testbed/client.ts";
import { overlapContract } from "./overlap.ts";
import { configMap, definition, deployment, Instance, job, manifest, signal, summary, unique } from "./support.ts";

/** A destination, and another party's hands on what it holds. */
export interface Site {
  destination: ObjectDestination;
  read(object: JsonObject): Promise<Loose>;
  create(object: JsonObject): Promise<unknown>;
  edit(object: JsonObject, change: (live: Loose) => void): Promise<unknown>;
  remove(object: JsonObject): Promise<unknown>;
  /** Changes whenever the destination is written to. */
  writes(): Promise<unknown>;
}

export function destinationContract(site: () => Site): void {
  const instance = (owner?: Partial<Owner>): Instance => new Instance(site().destination, owner);
  const read = (object: JsonObject): Promise<Loose> => site().read(object);
  async function withoutWrites<T>(action: () => Promise<T>): Promise<T> {
    const before = await site().writes();
    const result = await action();
    expect(await site().writes()).toEqual(before);
    return result;
  }

  describe("owning", () => {
    it("creates, updates, prunes and withdraws", async () => {
      const [one, name, other] = [instance(), unique(), configMap(unique())];
      expect(summary(await one.deliver([configMap(name, { a: "1", b: "2" }), other]))).toBe("done created created");
      const { metadata } = await read(other);
      expect([ownersOf(metadata), metadata.labels[MANAGED_LABEL]]).toEqual([[one.owner], "test"]);
      expect(summary(await one.deliver([configMap(name, { a: "3" })]))).toBe("done configured deleted");
      expect([(await read(configMap(name))).data, await read(other)]).toEqual([{ a: "3" }, undefined]);
      expect(summary(await one.withdraw())).toBe("done deleted");
      expect([one.inventory, await read(configMap(name))]).toEqual([[], undefined]);
    });

    it("delivers namespaces and definitions first, and removes them last", async () => {
      const [one, name] = [instance(), unique()];
      const group = `${name}.example.com`;
      const objects = [
        manifest(`${group}/v1`, "Widget", "w", {}, name),
        manifest("v1", "Namespace", name),
        definition(group),
      ];
      const keys = [
        `Namespace/${name}`,
        `CustomResourceDefinition.apiextensions.k8s.io/widgets.${group}`,
        `Widget.${group}/${name}/w`,
      ];
      expect((await one.deliver(objects)).changes).toEqual(keys.map((object) => ({ object, action: "created" })));
      expect(summary(await one.deliver(objects.slice(0, 1)))).toBe("done unchanged");
      expect((await one.withdraw()).changes).toEqual(
        keys.toReversed().map((object) => ({ object, action: "deleted" })),
      );
    });

    it("repairs drift only when verifying, and ignores others' fields", async () => {
      const [one, object] = [instance(), configMap(unique())];
      await one.deliver([object]);
      await site().edit(object, (live) => Object.assign(live.data, { theirs: "x" }));
      expect(summary(await withoutWrites(() => one.deliver([object], { verify: true })))).toBe("done unchanged");
      await site().edit(object, (live) => Object.assign(live.data, { k: "tampered" }));
      expect(summary(await withoutWrites(() => one.deliver([object])))).toBe("done unchanged");
      expect(summary(await one.deliver([object], { verify: true }))).toBe("done configured");
      expect((await read(object)).data.k).toBe("v");
      await site().remove(object);
      expect(summary(await one.deliver([object], { verify: true }))).toBe("done created");
    });

    it("reclaims its objects after the store is lost", async () => {
      const [one, object] = [instance(), configMap(unique())];
      await one.deliver([object]);
      one.inventory = [];
      expect(summary(await one.deliver([object]))).toBe("done unchanged");
      one.inventory = one.inventory.map(({ apiVersion, kind, namespace, name, origin }) => ({
        apiVersion,
        kind,
        namespace,
        name,
        origin,
      }));
      expect(summary(await one.withdraw())).toBe("done deleted");
    });

    it("stops at a conflict, prunes nothing, and goes on once it is gone", async () => {
      const [one, old, foreign, later] = [instance(), configMap(unique()), configMap(unique()), configMap(unique())];
      await site().create(foreign);
      await one.deliver([old]);
      expect(summary(await one.deliver([foreign, later]))).toBe("conflict conflict");
      expect(summary(await withoutWrites(() => one.deliver([foreign, later])))).toBe("conflict conflict");
      expect(summary(await one.deliver([foreign, later], { continueOnConflict: true }))).toBe(
        "conflict conflict created",
      );
      await site().remove(foreign);
      expect(summary(await one.deliver([foreign, later]))).toBe("done created unchanged deleted");
    });

    it("never deletes a stranger's object, even one that replaced ours", async () => {
      const [one, replaced, foreign] = [instance(), configMap(unique()), configMap(unique())];
      await site().create(foreign);
      await one.deliver([replaced, foreign]);
      await site().remove(replaced);
      await site().create(replaced);
      expect(summary(await withoutWrites(() => one.withdraw()))).toBe("done");
      expect(one.inventory).toEqual([]);
    });

    it("keeps what a missing template supplied, and releases what is protected or left", async () => {
      const [one, plain] = [instance(), configMap(unique())];
      const guarded = manifest(
        "v1",
        "ConfigMap",
        unique(),
        { metadata: { labels: { [PRUNE_MARK]: "disabled" } } },
        "default",
      );
      await one.deliver([plain, guarded]);
      expect(summary(await one.deliver([], { missingOrigins: ["template"] }))).toBe("done");
      expect(summary(await one.deliver([plain]))).toBe("done unchanged released");
      expect(summary(await one.withdraw({ leave: true }))).toBe("done released");
      expect((await read(guarded)).metadata.labels).toEqual({ [PRUNE_MARK]: "disabled" });
      const { metadata, data } = await read(plain);
      expect([metadata.labels, metadata.annotations, data]).toEqual([undefined, undefined, { k: "v" }]);
    });

    it("an attempt that may prune nothing forgets an object whose deletion got no answer", async () => {
      const one = instance();
      const [gone, there] = [configMap(unique()), configMap(unique())];
      await one.deliver([gone, there]);
      const unanswered = one.inventory.map((entry) => ({ ...entry, leaving: "earlier" }));
      await one.deliver([there]);
      one.inventory = unanswered;
      expect(summary(await one.deliver([], { missingOrigins: ["template"] }))).toBe("done");
      expect(one.inventory.map(({ name }) => name)).toEqual([there.metadata.name]);
    });

    it("adopts a stranger's object, but not another rule's or installation's", async () => {
      const [one, name] = [instance(), unique()];
      await site().create(configMap(name, { k: "theirs" }));
      expect(summary(await one.deliver([configMap(name)], { existing: "Adopt" }))).toBe("done configured");
      for (const owner of [{ rule: "EventTrigger/other" }, { installation: "other" }]) {
        const { reason } = await instance(owner).deliver([configMap(name)], { existing: "Adopt" });
        expect(reason?.message).toContain("belongs to EventTrigger/rule");
      }
      expect(summary(await one.withdraw())).toBe("done deleted");
    });

    it("writes nothing once it is superseded", async () => {
      const [one, name, isCurrent] = [instance(), unique(), async () => false];
      await one.deliver([configMap(name)]);
      await withoutWrites(async () => {
        expect((await one.deliver([configMap(name, { k: "late" })], { isCurrent })).status).toBe("superseded");
        expect((await one.withdraw({ isCurrent })).status).toBe("superseded");
      });
      expect(one.inventory).toHaveLength(1);
    });

    it("reads again when the object changes between its read and its delete", async () => {
      const [one, object] = [instance(), configMap(unique())];
      await one.deliver([object]);
      async function replaceIt(): Promise<boolean> {
        await site().remove(object);
        await site().create(object);
        return true;
      }
      expect(summary(await one.withdraw({ isCurrent: replaceIt }))).toBe("done");
      expect(await read(object)).toBeDefined();
    });

    it("changes nothing in a dry run", async () => {
      const [one, name, gone, fresh] = [instance(), unique(), configMap(unique()), configMap(unique())];
      const { inventory } = await one.deliver([configMap(name), gone]);
      const outcome = await one.deliver([configMap(name, { k: "new" }), fresh], { dryRun: true });
      expect([summary(outcome), outcome.inventory]).toEqual(["done configured created deleted", inventory]);
      expect([(await read(configMap(name))).data, (await read(gone)).data, await read(fresh)]).toEqual([
        { k: "v" },
        { k: "v" },
        undefined,
      ]);
    });

    it("turns stringData into data", async () => {
      const [one, name] = [instance(), unique()];
      const secret = (stringData: JsonObject): JsonObject => manifest("v1", "Secret", name, { stringData }, "default");
      await one.deliver([secret({ a: "1", b: "2" })]);
      await one.deliver([secret({ a: "1" })]);
      expect((await read(secret({}))).data).toEqual({ a: "MQ==" });
    });

    it("runs a Job once for each manifest", async () => {
      const [one, name] = [instance(), unique()];
      await one.deliver([job(name, "one")]);
      expect(summary(await one.deliver([job(name, "two")]))).toBe("done configured");
      expect((await read(job(name, ""))).spec.template.spec.containers[0].image).toBe("two");
      await site().remove(job(name, ""));
      expect(summary(await withoutWrites(() => one.deliver([job(name, "two")], { verify: true })))).toBe(
        "done unchanged",
      );
      expect(summary(await one.deliver([job(name, "three")]))).toBe("done created");
    });

    it.each([
      ["..", "default"],
      ["a/b", "default"],
      ["../../secrets/x", "default"],
      ["Upper", "default"],
      ["line\nbreak", "default"],
      ["fine", ".."],
      ["fine", "Not_A_Label"],
    ])("fails the name %j in the namespace %j, and can still withdraw", async (name, namespace) => {
      const one = instance();
      const { status, reason } = await one.deliver([configMap(name, {}, namespace)]);
      expect([status, reason?.message]).toEqual(["failed", expect.stringContaining("metadata.name")]);
      expect([summary(await one.withdraw()), one.inventory]).toEqual(["done", []]);
    });
  });

  describe("sharing", () => {
    it("shares an identical object until the last instance goes", async () => {
      const object = configMap(unique());
      const sharers = Array.from({ length: 20 }, () => instance());
      const outcomes = await site().destination.converge(
        sharers.map((one) => one.work([object])),
        signal,
      );
      expect(new Set(outcomes.map(({ status }) => status))).toEqual(new Set(["done"]));
      expect(ownersOf((await read(object)).metadata)).toHaveLength(20);
      for (const [index, one] of sharers.entries()) one.inventory = outcomes[index]?.inventory ?? [];
      const withdrawn = await Promise.all(sharers.map((one) => one.withdraw()));
      expect(withdrawn.map(summary).sort()).toEqual(["done deleted", ...Array(19).fill("done released")]);
    });

    it("refuses a newcomer that differs, and changes content once all owners agree", async () => {
      const [a, b, name] = [instance(), instance(), unique()];
      const edited = configMap(name, { k: "edited" });
      await a.deliver([configMap(name)]);
      await b.deliver([configMap(name)]);
      expect((await instance().deliver([edited])).status).toBe("conflict");
      expect((await a.deliver([edited])).status).toBe("conflict");
      expect((await withoutWrites(() => a.deliver([edited]))).status).toBe("conflict");
      expect((await read(edited)).data.k).toBe("v");
      expect(summary(await b.deliver([edited]))).toBe("done configured");
      expect(summary(await withoutWrites(() => a.deliver([edited])))).toBe("done unchanged");
      expect((await read(edited)).data.k).toBe("edited");
    });
  });

  describe("patches that overlap", () => overlapContract(site));

  describe("patching", () => {
    const patch = { existing: "Patch" } as const;

    it("gives back what it added and overwrote, and leaves what others changed since", async () => {
      const [one, name] = [instance(), unique()];
      await site().create(configMap(name, { a: "original-a", b: "original-b", c: "original-c", kept: "1" }));
      await one.deliver([configMap(name, { a: "ours", b: "ours", c: "ours", added: "ours" })], patch);
      const patched = await read(configMap(name));
      expect([ownersOf(patched.metadata), JSON.stringify(patched).includes("original")]).toEqual([[one.owner], false]);
      await one.deliver([configMap(name, { a: "newer", c: "ours", added: "ours" })], patch);
      expect((await read(patched)).data).toEqual({ a: "newer", b: "original-b", c: "ours", added: "ours", kept: "1" });
      await site().edit(patched, (live) => Object.assign(live.data, { c: "theirs" }));
      expect(summary(await one.withdraw())).toBe("done released");
      const { data, metadata } = await read(patched);
      expect(data).toEqual({ a: "original-a", b: "original-b", c: "theirs", kept: "1" });
      expect([metadata.labels, metadata.annotations]).toEqual([undefined, undefined]);
    });

    it("merges containers by name and restores them, however the server spells a quantity", async () => {
      const [one, name] = [instance(), unique()];
      await site().create(
        deployment(name, [
          { name: "app", image: "v1" },
          { name: "log", image: "v1" },
        ]),
      );
      const { spec } = await read(deployment(name, []));
      const ours = deployment(name, [
        { name: "app", image: "v2", resources: { limits: { cpu: 0.5 } } },
        { name: "side", image: "v1" },
      ]);
      expect(summary(await one.deliver([ours], patch))).toBe("done configured");
      const { containers } = (await read(ours)).spec.template.spec;
      expect(containers.map((container: Loose) => `${container.name}:${container.image}`)).toEqual([
        "app:v2",
        "log:v1",
        "side:v1",
      ]);
      await withoutWrites(() => one.deliver([ours], { ...patch, verify: true }));
      await one.withdraw();
      expect((await read(ours)).spec).toEqual(spec);
    });

    it("repairs its fields, and deletes nothing when its marks were stripped", async () => {
      const [one, name] = [instance(), unique()];
      await site().create(configMap(name, { k: "theirs" }));
      await one.deliver([configMap(name)], patch);
      await site().edit(configMap(name), (live) => Object.assign(live.data, { k: "tampered" }));
      await one.deliver([configMap(name)], { ...patch, verify: true });
      await site().edit(configMap(name), (live) => delete live.metadata.annotations);
      expect(summary(await one.withdraw())).toBe("done");
      expect((await read(configMap(name))).data).toEqual({ k: "v" });
    });

    it("creates an absent object, whose later patchers outlast the creator and may not contest a field", async () => {
      const [a, b, name] = [instance(), instance(), unique()];
      expect(summary(await instance().deliver([configMap(name)], { existing: "PatchOnly" }))).toBe("done unchanged");
      expect(summary(await a.deliver([configMap(name, { a: "1" })], patch))).toBe("done created");
      expect(summary(await b.deliver([configMap(name, { b: "1" })], patch))).toBe("done configured");
      expect((await instance().deliver([configMap(name, { b: "2" })], patch)).status).toBe("conflict");
      expect(summary(await a.withdraw())).toBe("done released");
      const { data, metadata } = await read(configMap(name));
      expect([data, ownersOf(metadata), metadata.annotations[OWNER_ANNOTATION]]).toEqual([
        { b: "1" },
        [b.owner],
        undefined,
      ]);
    });

    it("settles when it renders a copy of the object that it patches", async () => {
      const [one, object] = [instance(), configMap(unique())];
      const options = { existing: "PatchOnly", verify: true } as const;
      async function render(): Promise<JsonObject> {
        const { metadata, ...rest } = await read(object);
        const { name, namespace, labels, annotations = {} } = metadata;
        return { ...rest, metadata: { name, namespace, annotations, labels: { ...labels, seen: "yes" } } };
      }
      await site().create(object);
      expect(summary(await one.deliver([await render()], options))).toBe("done configured");
      const second = await render();
      await withoutWrites(() => one.deliver([second], options));
      await site().edit(object, (live) => Object.assign(live.data, { k: "edited" }));
      await withoutWrites(() => one.deliver([second], options));
      await withoutWrites(async () => one.deliver([await render()], options));
      await one.withdraw();
      const { data, metadata } = await read(object);
      expect([data, metadata.labels]).toEqual([{ k: "edited" }, undefined]);
    });
  });
}
