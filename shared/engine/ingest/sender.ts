import type { Keyring } from "../../model/keyring.ts";

/** What stands for a publishing token on the queue and in the journal. Without the store's key it tells nothing. */
export function senderOf(token: string, keyring: Keyring): string {
  return keyring.digest(`publishing token\0${token}`);
}
