// The page's views of the kinds that its browser tests leave out, on their examples.
import { join } from "node:path";
import { expect, test } from "vitest";
import { publishFiles } from "../../shared/engine/catalog/publish.ts";
import { resourceEvent } from "../../shared/model/event.ts";
import { DEFAULT_LIMITS } from "../../shared/model/limits.ts";
import { createViews } from "../../shared/operations/views.ts";
import { compileFiles } from "../../shared/system/files.ts";
import { steppedEngine } from "../support/engine.ts";
import { ROOT } from "../support/folders.ts";

async function running(example: string) {
  const engine = steppedEngine();
  const { source, rules } = await compileFiles([join(ROOT, "examples", example)], DEFAULT_LIMITS);
  await publishFiles(engine.ctx, { files: source.files, problems: [] });
  await engine.drain();
  return { ...engine, rule: [...rules.keys()][0], views: createViews(engine.ctx) };
}

test.each([
  ["fleet-secrets", /"kind":"Secret".*"\*\*\*"/],
  ["first-boot", /It writes to Job\.batch\/default\/join-edge-7/],
])("%s has a healthy cell, a story and a rendering", async (example, shown) => {
  const { rule, views } = await running(example);
  expect((await views.grid()).cells).toContainEqual(expect.objectContaining({ rule, state: "healthy" }));
  const [{ id, deliveries }] = (await views.story({ rule })).instances;
  expect(JSON.stringify(await views.rendering({ rule, instance: id, cluster: deliveries[0].cluster }))).toMatch(shown);
});

test("a Reload's trace and try-it say what became of a Secret, without its value", async () => {
  const { rule, views, handle } = await running("restart-on-change");
  const change = (id: string) =>
    resourceEvent(
      {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { name: "db", namespace: "shop" },
        stringData: { a: `swordfish-${id}` },
      },
      { id, source: "tests", cluster: "default/prod-1" },
    );
  await handle(change("1"));
  const [story, trial] = [await views.story({ event: "1" }), await views.trial(change("2"))];
  const decided = [expect.objectContaining({ rule, action: "Create" })];
  expect([story.events[0].decisions, trial.event.decisions]).toEqual([decided, decided]);
  expect(JSON.stringify([story, trial, await views.arrivals({})])).not.toMatch(/swordfish|c3dvcmRmaXNo/);
});

test("an Automation has a story with its outputs, and a rendering without its generated values", async () => {
  const { rule, views, handle } = await running("tenants");
  const created = {
    specversion: "1.0",
    id: "1",
    source: "portal",
    type: "tenant.created",
    subject: "acme",
    data: { region: "us" },
  };
  expect((await views.trial(created)).event.decisions).toMatchObject([{ rule, action: "Create" }]);
  await handle(created);
  const [{ id, deliveries }] = (await views.story({ rule })).instances;
  expect(deliveries).toMatchObject([
    { cluster: "default/us-1", outputs: { url: "https://tenant-acme.us-1.example.com" } },
  ]);
  const { objects } = await views.rendering({ rule, instance: id, cluster: "default/us-1" });
  expect(objects.at(-1).spec.values).toEqual({ tenant: "acme", database: { password: "***" } });
});
