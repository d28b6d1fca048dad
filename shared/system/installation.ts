// Marks name the installation. A process with another name takes the store's objects for someone else's: it reports
// conflicts, and counts as withdrawn what it has left in the cluster.
import type { Settings } from "../engine/settings.ts";
import { Codec } from "../engine/store/codec.ts";
import { Table } from "../engine/store/table.ts";
import { KEYS } from "../engine/store/tables.ts";
import type { State } from "./state.ts";

type Own = Pick<Settings, "installation">;

function tableIn({ store, keyring, clock }: State): Table<{ name: string }> {
  return new Table(new Codec(store, keyring, clock.now), () => KEYS.installation);
}

/** A store without a catalog has no name yet. Reading the head also keeps a process with the wrong key from writing one. */
async function storedName(state: State): Promise<string | undefined> {
  const table = tableIn(state);
  return (await table.get(KEYS.head)) && (await table.get(KEYS.installation))?.value.name;
}

/** Stores the name, so that a backup carries it to the replicas. */
export async function noteInstallation(state: State, { installation: name }: Own): Promise<void> {
  if ((await storedName(state)) !== name) await tableIn(state).set({ name });
}

/** The same, but it throws if the store has another name. */
export async function claimInstallation(state: State, own: Own): Promise<void> {
  const name = await storedName(state);
  if (name === undefined) return tableIn(state).set({ name: own.installation });
  if (name === own.installation) return;
  const advice = `give --installation ${name}, or another database`;
  throw new Error(`the database holds the installation "${name}", not "${own.installation}": ${advice}`);
}
