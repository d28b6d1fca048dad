// The ways to the database that an operator meets: logins, TLS, schemas, and the mistakes in them.
import { copyFileSync, rmSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { fairlead, startFairlead } from "../support/fairlead.ts";
import { directory, event, rule } from "../support/objects.ts";
import { testFolder } from "../support/scenario.ts";
import { PASSWORD, postgresAvailable, STORE_KEY, sql } from "../testbed/postgres.ts";
import { connect, startReplica, usePostgres } from "./support.ts";

const env = { FAIRLEAD_STORE_KEY: STORE_KEY };
const NEW_KEY = Buffer.alloc(32, "other").toString("base64");

describe.skipIf(!postgresAvailable)("the way to PostgreSQL", () => {
  const server = usePostgres();
  const urlOf = (login: string, database: string) => `postgres://${login}@127.0.0.1:${server.port}/${database}`;

  /** A user who is no superuser, and owns a database of the same name, in which "a" sorts before "B". */
  async function createOwner(name: string, password: string) {
    const admin = urlOf("tests", "postgres");
    await sql(admin, `CREATE USER ${name} PASSWORD '${password}'`);
    await sql(admin, `CREATE DATABASE ${name} OWNER ${name} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'`);
  }

  test("a database's owner logs in over TLS, and rotates the key", async () => {
    const password = "p@ss%ab/#?";
    await createOwner("owner", password);
    const tls = `?sslmode=verify-full&sslrootcert=${server.caFile}`;
    const url = urlOf("owner", "owner") + tls;
    const folder = testFolder();
    const [rules, backup] = [folder.write("rules/all.yaml", [directory("a"), ...rule("kept")]), folder.at("backup")];
    const delivered = async ({ api }) => (await api.status()).rules[0].deliveries.delivered;

    const old = await startReplica(`\uFEFF${urlOf(`owner:${encodeURIComponent(password)}`, "owner")}${tls}\r\n`, rules);
    await old.send(event("kept", "ann"));
    await expect.poll(() => delivered(old)).toBe(1);
    const sessions = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'owner'";
    expect(await sql(urlOf("tests", "postgres"), sessions)).toEqual([{ ssl: true }]);
    expect(await old.stop()).toBe(0);

    const after = { PGPASSWORD: password, FAIRLEAD_STORE_KEY: NEW_KEY };
    const exported = await fairlead(["state", "export", backup, "--database", url], { env: { ...after, ...env } });
    const imported = await fairlead(["state", "import", backup, "--database", url, "--replace"], {
      env: { ...after, FAIRLEAD_BACKUP_KEY: STORE_KEY },
    });
    expect([exported.stderr, imported.stderr]).toEqual(["", ""]);
    const rotated = await startReplica(url, rules, [], after);
    await rotated.api.resume({});
    await rotated.send(event("kept", "bob"));
    await expect.poll(() => delivered(rotated)).toBe(2);
  }, 120_000);

  test("says what is wrong with the database's options, exits, and never shows the password", async () => {
    const url = await server.createDatabase();
    const rules = testFolder().write("rules/all.yaml", [directory("a")]);
    await (await startReplica(url, rules)).stop();
    await createOwner("stranger", PASSWORD);
    const cases = [
      [[url], {}, 2, "set FAIRLEAD_STORE_KEY"],
      [[url.replace("postgres:", "mysql:")], env, 2, "--database must be a URL"],
      [[url, "--state", "here"], env, 2, "cannot be used with"],
      [[`${url}_absent`], env, 1, '_absent" does not exist'],
      [[url.replace(String(server.port), "port")], env, 2, "--database must be a URL"],
      [[url], { FAIRLEAD_STORE_KEY: NEW_KEY }, 1, "key"],
      [[url, "--installation", "other"], env, 1, 'holds the installation "fairlead", not "other"'],
      [[urlOf(`stranger:%ab${PASSWORD}`, "stranger")], env, 2, "write % as %25"],
      [[urlOf(`127.0.0.1:${server.port}/${PASSWORD}`, "stranger")], env, 2, "/ as %2F"],
      [[urlOf("stranger", "stranger")], env, 1, "it asks for a password"],
      [[url.replace("tests:", "stranger:")], env, 1, "permission denied"],
    ] as const;
    for (const [flags, env, status, cause] of cases) {
      const result = await fairlead(["run", "--rules", rules, "--database", ...flags], { env });
      expect([result.status, result.stderr]).toEqual([status, expect.stringContaining(cause)]);
      expect(result.stderr).not.toContain(PASSWORD);
    }
    // The server would hang up on the login without a password after a minute.
  }, 55_000);

  test("a replica needs the --installation of the backup that it starts on", async () => {
    const [url, folder] = [await server.createDatabase(), testFolder()];
    const rules = folder.write("rules/all.yaml", [directory("a")]);
    const [state, backup, named] = [folder.at("state"), folder.at("backup"), ["--installation", "blue"]];
    await (await startFairlead(["--rules", rules, "--state", state, ...named], { env })).stop();
    await fairlead(["state", "export", backup, "--state", state], { env });
    await fairlead(["state", "import", backup, "--database", url], { env });
    await expect(startReplica(url, rules)).rejects.toThrow("give --installation blue");
    expect(await (await startReplica(url, rules, named)).stop()).toBe(0);
  });

  test("a start that fails for its rules or its key binds no later start", async () => {
    const [url, folder] = [await server.createDatabase(), testFolder()];
    const [rules, broken] = [folder.write("rules/all.yaml", [directory("a")]), folder.write("broken.yaml", "{")];
    const otherKey = { FAIRLEAD_STORE_KEY: NEW_KEY };
    await expect(startReplica(url, broken, ["--installation", "typo"], otherKey)).rejects.toThrow("broken.yaml");
    await (await startReplica(url, rules)).stop();
    // The store of an earlier release has no name.
    const removed = await sql(url, "DELETE FROM fairlead_records WHERE partition = 'installation' RETURNING id");
    expect(removed).toHaveLength(1);
    await expect(startReplica(url, rules, [], otherKey)).rejects.toThrow("another store key");
    expect(await (await startReplica(url, rules)).stop()).toBe(0);
  });

  test("pg is loaded only with --database", async () => {
    const folder = testFolder();
    const rules = folder.write("rules/all.yaml", [directory("a")]);
    const loadsPg = async (...flags: string[]) => {
      const run = await startFairlead(["--rules", rules, ...flags], { env: { ...env, NODE_DEBUG: "module" } });
      await run.stop();
      return run.log().includes("node_modules/pg/");
    };
    expect(await loadsPg("--state", folder.at("state"))).toBe(false);
    expect(await loadsPg("--database", await server.createDatabase())).toBe(true);
  });

  test("makes no backup of a database that no installation has used", async () => {
    const args = ["state", "export", testFolder().at("backup"), "--database", await server.createDatabase()];
    expect(await fairlead(args, { env })).toMatchObject({ status: 1, stderr: expect.stringContaining("no state") });
  });

  test("an installation in a schema of its own leaves the tables further along its search path alone", async () => {
    const url = await server.createDatabase();
    await (await connect(url)).presence.join();
    await sql(url, "CREATE SCHEMA second");
    const { presence } = await connect(`${url}?options=-csearch_path%3Dsecond,public`);
    await presence.join();
    expect(presence.living).toEqual([1]);
  });

  test("listens again once a certificate file that was missing is back", async () => {
    const [url, file] = [await server.createDatabase(), testFolder().at("ca.crt")];
    copyFileSync(server.caFile, file);
    const { db } = await connect(`${url}?sslrootcert=${file}`);
    const heard = [];
    rmSync(file);
    db.listen("topic", (detail) => heard.push(detail));
    copyFileSync(server.caFile, file);
    await expect.poll(() => sql(url, "SELECT fairlead_announce('topic', 'back')").then(() => heard)).toContain("back");
  });

  test("SIGTERM ends a replica whose database has fallen silent", async () => {
    const url = await server.createDatabase();
    const replica = await startReplica(url, testFolder().write("rules/all.yaml", [directory("a")]));
    const others = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    const backends = await sql(url, others);
    for (const { pid } of backends) process.kill(pid, "SIGSTOP");
    onTestFinished(() => backends.forEach(({ pid }) => void process.kill(pid, "SIGCONT")));
    expect(await replica.stop()).toBe(0);
  }, 90_000);
});
