import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Database } from "../../shared/adapters/sqlite/database.ts";
import { openLocalState } from "../../shared/system/state.ts";
import { STORE_KEY } from "../support/engine.ts";
import { directory, event, rule } from "../support/objects.ts";
import { scenario, testFolder } from "../support/scenario.ts";

const PAGE_BYTES = 4096;
const RULES = [directory("a"), ...rule("notes")];

const readiness = (run) => async () => {
  const response = await fetch(`${run.url}/readyz`);
  return `${response.status} ${await response.text()}`;
};

test.each([
  { bytes: 0, where: "beside it", key: undefined },
  { bytes: 1, where: "beside it", key: undefined },
  { bytes: 0, where: "in a variable", key: STORE_KEY },
  { bytes: 500, where: "beside it", key: undefined },
  { bytes: 2 * PAGE_BYTES, where: "beside it", key: undefined },
])("a database cut to $bytes bytes, with its key $where, is refused until it is moved away", async ({ bytes, key }) => {
  const folder = testFolder();
  const path = folder.at("fairlead.db");
  await (await openLocalState(folder.path, key)).close();
  truncateSync(path, bytes);
  await expect(openLocalState(folder.path, key)).rejects.toThrow(/fairlead\.db.*move it away.*state import/i);
  expect(statSync(path).size).toBe(bytes);
  rmSync(path);
  await (await openLocalState(folder.path, key)).close();
});

test("the log of an emptied database is left for whoever recovers it", async () => {
  const folder = testFolder();
  folder.write("fairlead.db", "");
  const log = folder.write("fairlead.db-wal", "the latest commits");
  await expect(openLocalState(folder.path, STORE_KEY)).rejects.toThrow("is empty");
  expect(existsSync(log)).toBe(true);
});

test("a young database whose -wal file is lost does not start as new", async () => {
  const run = await scenario(RULES);
  await run.handle(event("notes", "ada"));
  await run.stop("SIGKILL");
  rmSync(run.folder.at("state/fairlead.db-wal"));
  await expect(openLocalState(run.folder.at("state"), undefined)).rejects.toThrow("is empty: what it held is lost");
});

test("a zeroed page that only a write meets is named by /readyz and status", async () => {
  const run = await scenario(RULES);
  await run.handle(event("notes", "ada"));
  await run.stop();
  const path = run.folder.at("state/fairlead.db");
  const db = new Database(path);
  const [page] = db.prepare("SELECT rootpage FROM sqlite_schema WHERE name = 'messages'").get<[number]>();
  db.close();
  writeFileSync(path, readFileSync(path).fill(0, (page - 1) * PAGE_BYTES, page * PAGE_BYTES));
  await run.start();

  await expect(run.send(event("notes", "bob"))).rejects.toThrow("503");
  expect(await readiness(run)()).toContain(`503 not ready: the database ${path} is damaged`);
  expect(await run.cli("status")).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/Out of use:\n.*is damaged.*state import/),
  });
});

test.skipIf(process.platform !== "linux")(
  "a disk that takes no writes is named by /readyz and status, until it does again",
  async () => {
    const run = await scenario(RULES);
    const limitFiles = (bytes: string) => execFileSync("prlimit", ["--pid", String(run.pid), `--fsize=${bytes}:`]);
    limitFiles("1");
    await expect(run.send(event("notes", "ada"))).rejects.toThrow("503");
    expect(await readiness(run)()).toMatch(/^503 not ready: the database .*fairlead\.db cannot be/);
    expect((await run.api.status()).faults).toEqual([
      { code: "PlatformFault", message: expect.stringContaining("fairlead.db") },
    ]);
    expect(await run.metrics()).toContain('fairlead_out_of_use{part="store"} 1');

    limitFiles("unlimited");
    await expect.poll(readiness(run)).toBe("200 ok\n");
    expect(await run.api.status()).not.toHaveProperty("faults");
    expect(await run.metrics()).toContain('fairlead_out_of_use{part="store"} 0');
    await run.handle(event("notes", "bob"));
    expect(run.files()).toContain("a/notes/configmap/bob.yaml");
  },
);

test("a disk that is nearly full shows in status, while the work in hand goes on", async () => {
  const run = await scenario(RULES, ["--min-free-disk", "1000000GiB"]);
  expect(await run.cli("status")).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/Out of use:\n.*the disk is nearly full \(--min-free-disk\)/),
  });
  expect(await readiness(run)()).toBe("200 ok\n");
  expect(await run.metrics()).toContain('fairlead_out_of_use{part="disk"} 1');
});
