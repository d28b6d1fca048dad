// The command line on Automations.
import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { fairlead } from "../support/fairlead.ts";
import { directory, event } from "../support/objects.ts";
import { scenario, testFolder } from "../support/scenario.ts";
import { automation, configMap, until, x } from "./support.ts";

const EXPIRING = automation({ until: until({ after: "1h" }), outputs: { who: x("key") } });

async function plan(events: object[], ...flags: string[]) {
  const folder = testFolder();
  const rules = folder.write("rules.yaml", [EXPIRING, directory("a")]);
  return fairlead(["plan", "--rules", rules, "--event", folder.write("events.json", JSON.stringify(events)), ...flags]);
}
const at = (subject: string, time: string) => event("shop", subject, { time });
const namesIn = ({ json }) => json().objects.map(({ object }) => object.metadata.name);

test("plan shows the state at the time of the last event, or at --at, which may lie in the future", async () => {
  const events = [at("a", "2020-01-01T09:00:00Z"), at("b", "2020-01-01T09:30:00Z"), at("c", "2020-01-01T10:00:00Z")];
  expect(namesIn(await plan(events, "-o", "json"))).toEqual(["b", "c"]);
  const earlier = await plan(events, "--at", "2020-01-01T09:10:00Z", "-o", "json");
  expect([namesIn(earlier), earlier.json().warnings.length]).toEqual([["a"], 2]);
  const later = await plan(events, "--at", "2020-01-01T11:45:00+01:00");
  expect(later.stdout).toContain(
    '# By 2020-01-01T10:45:00Z: Automation/default/shop for "b": Delete: the time of until.after has passed',
  );
  expect(later.stdout).toContain('for "c" in default/a: output who: "c"');
  expect(namesIn(await plan([at("a", "2099-01-01T09:00:00Z")], "--at", "2099-01-01T09:59:59Z", "-o", "json"))).toEqual([
    "a",
  ]);
  for (const time of ["tomorrow", "2999-01-01T00:00:00Z"])
    expect(await plan(events, "--at", time)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("RFC 3339"),
    });
});

test("explain calls an instance ending in its grace, and dormant between two windows", async () => {
  const leapDay = automation({ during: { start: "0 0 0 29 2 *", end: "1 0 0 29 2 *" } }, "rare");
  const run = await scenario([automation({ until: until({ grace: "1h" }) }), leapDay, directory("a")]);
  const told = async (subject: string) => (await run.cli("explain", "--subject", subject)).stdout;
  await run.handle(event("shop", "x"));
  expect(await told("x")).toContain("is now active: when.event matches");
  await run.handle(event("shop", "x", { type: "delete" }));
  expect(await told("x")).toContain("is now ending: until.event matches; the objects stay until");
  await run.handle(event("rare", "y"));
  expect(await told("y")).toContain("is now dormant: when.event matches; its window is closed");
});

test("after a lost store, an end still has its grace", async () => {
  const run = await scenario([automation({ until: until({ grace: "4s" }) }), directory("a")]);
  await run.handle(event("shop", "x"));
  await run.stop();
  for (const ending of ["", "-wal", "-shm"]) rmSync(run.folder.at("state", `fairlead.db${ending}`), { force: true });
  await run.start();
  await expect.poll(run.log).toContain("reclaimed");
  const { events } = await run.handle(event("shop", "x", { type: "delete" }));
  expect([events[0].decisions[0].reason.code, run.read("a/shop/configmap/x.yaml")?.data]).toEqual([
    "Grace",
    { value: "one" },
  ]);
  await expect.poll(() => run.read("a/shop/configmap/x.yaml")).toBeUndefined();
});

test("a backup keeps generated values and seats, and plan --to shows an edit without making either anew", async () => {
  const rule = (more = {}) =>
    automation({
      generate: { db: {} },
      clusters: { all: true, pick: "one" },
      apply: [configMap(x("key"), { db: x("generated.db"), ...more })],
    });
  const full = directory("a", { "fairlead.dev/capacity": "1" });
  const env = { FAIRLEAD_STORE_KEY: "a key that both stores have, for a test" };
  const run = await scenario([rule(), full], [], { env });
  await run.handle(event("shop", "x"));
  const { data } = run.read("a/shop/configmap/x.yaml");

  const edited = run.folder.write("edited/all.yaml", [rule({ more: "yes" }), full]);
  const { changes } = (await run.cli("plan", "--rules", edited, "-o", "json")).json();
  expect(changes).toMatchObject([{ action: "changed", fields: [{ path: "data.more" }] }]);

  const backup = run.folder.at("backup");
  expect(await run.cli("state", "export", backup)).toMatchObject({ status: 0 });
  const restored = await scenario([rule(), full], [], { env });
  expect(await restored.cli("state", "import", backup)).toMatchObject({ status: 0 });
  await restored.edit([rule({ more: "yes" }), full]);
  await restored.api.resume({});
  await expect.poll(() => restored.read("a/shop/configmap/x.yaml")?.data).toEqual({ ...data, more: "yes" });
  expect((await restored.handle(event("shop", "y"))).events[0].decisions[0].reason.code).toBe("NoRoom");
});
