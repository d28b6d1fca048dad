import type { Database } from "./database.ts";
import { MIGRATIONS } from "./schema.ts";

/** Makes the tables, or brings them up to date. Any number of processes may call it at once. */
export async function migrate(db: Database, migrations: readonly string[] = MIGRATIONS): Promise<void> {
  const isolation = await db.value<string>("SELECT current_setting('transaction_isolation')");
  // Under a stricter level, a statement that has waited for a lock would not see what the lock's holder wrote.
  if (isolation !== "read committed")
    throw db.fault(`default_transaction_isolation is "${isolation}", and must be "read committed"`);

  // Tables further along the search path are another installation's.
  const isMade = await db.value<boolean>(
    "SELECT to_regclass(quote_ident(current_schema()) || '.fairlead_schema') IS NOT NULL",
  );
  const version = isMade ? await db.value<number>("SELECT max(version) FROM fairlead_schema") : 0;
  if (version > migrations.length)
    throw db.fault(`its schema has version ${version}, which needs a newer fairlead than this one`);
  for (const [index, statements] of migrations.entries()) {
    if (index < version) continue;
    await db.query(`
      SELECT pg_advisory_xact_lock(hashtext('fairlead_schema'));
      CREATE TABLE IF NOT EXISTS fairlead_schema (version integer PRIMARY KEY);
      DO $migration$ BEGIN
        INSERT INTO fairlead_schema VALUES (${index + 1}) ON CONFLICT DO NOTHING;
        IF FOUND THEN ${statements} END IF;
      END $migration$`);
  }
}
