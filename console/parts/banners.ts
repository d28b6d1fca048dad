import type { Problem } from "../../shared/model/problem.ts";
import { describeCommitInForce } from "../../shared/model/rules-repository.ts";
import type { Summary } from "../../shared/model/views/fleet.ts";
import { type Child, h } from "../dom.ts";
import { because, counted, fold, notice } from "./common.ts";

const MOST_PROBLEMS = 50;

function problems(key: string, title: string, list: Problem[]): HTMLElement {
  return fold(key, title, () => list.slice(0, MOST_PROBLEMS).map(because));
}

/** What keeps things from happening, whatever the event. Warnings are many and lasting, so only one view has them. */
export function bannersOf(
  { paused, dryRun, importing, catalog, suspended, faults = [] }: Summary,
  warnings: boolean,
): Child {
  const { rejected, git } = catalog;
  const edit = git?.rejectedCommit
    ? `Commit ${git.rejectedCommit} was rejected`
    : "An edit of the catalog is not in force";
  return [
    faults.map((fault) => notice("bad", "A queue or the store is out of use.", because(fault))),
    paused && notice("info", "Everything is paused. Events are still recorded."),
    dryRun && notice("info", "This is a dry run: nothing is written to any cluster."),
    importing && notice("warn", "An import has not ended, so nothing is decided or delivered."),
    git && notice(git.commit && git.awaitingApproval.length === 0 ? "plain" : "warn", describeCommitInForce(git)),
    git?.unreadable && notice("bad", "The repository of rules cannot be read.", because(git.unreadable)),
    warnings && git?.unmarked && notice("warn", "A commit status could not be set.", because(git.unmarked)),
    rejected.length > 0 &&
      notice("bad", problems("rejected", `${edit}: ${counted(rejected.length, "error")}`, rejected)),
    suspended.map(({ script, reason }) =>
      notice(
        "bad",
        h("strong", {}, script),
        " keeps running out of time, and is on a short limit until that stops.",
        because(reason),
      ),
    ),
    warnings &&
      catalog.warnings.length > 0 &&
      notice(
        "plain",
        problems("warnings", `The catalog has ${counted(catalog.warnings.length, "warning")}`, catalog.warnings),
      ),
  ];
}
