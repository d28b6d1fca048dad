import { Codec } from "../../shared/engine/store/codec.ts";
import { createTables } from "../../shared/engine/store/tables.ts";
import { openLocalState } from "../../shared/system/state.ts";

/** A new store searches four clusters a second for its marks, which would take 21 minutes for 5,000. */
export async function markSearched(path: string, names: string[]): Promise<void> {
  const state = await openLocalState(path, undefined);
  const { searches } = createTables(new Codec(state.store, state.keyring, Date.now));
  const ended = { since: Date.now(), listed: true, rules: [], strays: [], unlisted: [], again: false };
  await Promise.all(names.map((name) => searches.set({ ...ended, cluster: `default/${name}` })));
  await state.close();
}
