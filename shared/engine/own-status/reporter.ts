import type { RuleStatus, Trouble } from "../../model/status.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Context } from "../context.ts";

/** What is to be said of a document beside its instances and deliveries, of which it may have none. */
export interface OwnStatus {
  /** Where it has its cell in the grid. */
  target: string;
  /** `listening` while nothing has shown yet that it works. */
  state: "failed" | "waiting" | "healthy" | "listening";
  /** The first few. */
  troubles: (Trouble & { since: number; letter?: string })[];
  /** What takes counting, which the grid does without. */
  details(): Promise<Details>;
}

export interface Details {
  /** Sentences. They name each trouble too. */
  notes: string[];
  /** What counts as its deliveries. */
  deliveries: RuleStatus["deliveries"];
}

/** Gives the statuses of one sort of document. Those go by keys that have the form of a rule's, whether or not they are rules. */
export type Reporter = (catalog: Catalog) => [key: string, look: (ctx: Context) => Promise<OwnStatus>][];
