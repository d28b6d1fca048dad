import { type Allowance, isAllowed } from "../model/allowance.ts";
import { Halt } from "../model/halt.ts";

/** Whoever has written a document that names an address for fairlead to call. */
export interface Author {
  namespace: string;
  /** The document is in the files, and so is the operator's own. */
  isInFiles: boolean;
}

/** Throws a Halt unless `--allow-notify` lets the author use this URL. `what` stands for the URL, which is secret. */
export function requireAllowed(url: string, what: string, author: Author, allowNotify: Allowance[]): void {
  const { namespace, isInFiles } = author;
  if (isInFiles || isAllowed(allowNotify, namespace, url)) return;
  const message = `${what} is not allowed for the namespace ${namespace}: the operator can allow it with --allow-notify ${namespace}=PATTERN`;
  throw new Halt("Wait", { code: "NotAllowed", message });
}
