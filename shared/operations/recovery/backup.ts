// The pages of a backup. Each is deflated and sealed by itself, and says where it belongs.
import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { CatalogHead, CatalogSource, Controls } from "../../engine/store/records.ts";
import type { Index } from "../../engine/store/table.ts";
import { parseJson, stringifyJson } from "../../model/json.ts";
import type { Keyring } from "../../model/keyring.ts";
import { BACKUP_VERSION, type BackupHeader, OperationError } from "../../model/operations.ts";
import type { Key } from "../../model/store.ts";

export interface Entry extends Key, Index {
  value: unknown;
}

/** What only the last page has. This part is read last, so that no record knows a newer catalog. */
export interface Ending {
  head: CatalogHead | undefined;
  sources: { revision: string; source: CatalogSource }[];
  controls: Controls;
}

export interface Page {
  backup: string;
  index: number;
  /** Of the records. */
  format: number;
  entries: Entry[];
  ending?: Ending | undefined;
}

/** Names a key without telling anything about it. */
export function keyName(keyring: Keyring): string {
  return keyring.digest("the name of this key").slice(0, 12);
}

export function sealJson(keyring: Keyring, value: object): string {
  return keyring.seal(deflateRawSync(stringifyJson(value))).toString("base64url");
}

export function openJson<Value>(keyring: Keyring, text: string): Value | undefined {
  try {
    return parseJson(inflateRawSync(keyring.open(Buffer.from(text, "base64url"))).toString()) as Value;
  } catch {
    return undefined;
  }
}

export function openPage(keyring: Keyring, header: BackupHeader, text: string, index: number): Page {
  if (header.version !== BACKUP_VERSION) {
    throw new OperationError("Invalid", `the backup has version ${header.version}, which needs a newer fairlead`);
  }
  if (header.key !== keyName(keyring)) {
    throw new OperationError(
      "Invalid",
      `the backup was made under another key (${header.key}) than this one (${keyName(keyring)}): ` +
        "give the store that key, or import with --state, --database or --table and set FAIRLEAD_BACKUP_KEY to it",
    );
  }
  const page = openJson<Page>(keyring, text);
  if (page?.backup === header.backup && page.index === index && Array.isArray(page.entries)) return page;
  const fault = page ? "is out of place" : "is cut short or altered";
  throw new OperationError("Invalid", `the backup is damaged: page ${index + 1} ${fault}`);
}
