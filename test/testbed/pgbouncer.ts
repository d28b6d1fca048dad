// A real PgBouncer in transaction mode, in front of the tests' PostgreSQL.
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { sql, withoutRoot } from "./postgres.ts";
import { freePort, startDaemon } from "./processes.ts";
import { findPrograms } from "./programs.ts";

const programs = findPrograms({
  name: "pgbouncer",
  programs: ["pgbouncer"],
  packages: ["pgbouncer", "libevent-2.1-7", "libc-ares2"],
  from: "debian",
  privately: true,
});

export const pgbouncerAvailable: boolean = programs !== undefined;

/** Gives the URL by which the database is reached through the pooler, which has two connections for all its clients. */
export async function startPgbouncer(database: string) {
  if (!programs) throw new Error("pgbouncer is missing");
  const folder = mkdtempSync(join(tmpdir(), "fairlead-pgbouncer-"));
  const [direct, port] = [new URL(database), await freePort()];
  const settings = [
    "[databases]",
    `* = host=127.0.0.1 port=${direct.port} user=${direct.username}`,
    "[pgbouncer]",
    "listen_addr = 127.0.0.1",
    `listen_port = ${port}`,
    "unix_socket_dir =",
    "auth_type = any",
    "pool_mode = transaction",
    "default_pool_size = 2",
    "server_round_robin = 1",
  ];
  writeFileSync(join(folder, "pgbouncer.ini"), `${settings.join("\n")}\n`);
  const lib = join(dirname(programs.pgbouncer), "../lib");
  const libraries = join(lib, readdirSync(lib).find((name) => name.includes("-linux-")) ?? "");
  const command = [`LD_LIBRARY_PATH=${libraries}`, programs.pgbouncer, join(folder, "pgbouncer.ini")];
  const daemon = startDaemon(...withoutRoot("env", command), join(folder, "log"));
  const url = Object.assign(new URL(database), { port }).href;
  await daemon.until(async () => (await sql(url, "SELECT 1")).length === 1);
  return {
    url,
    async stop() {
      await daemon.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
