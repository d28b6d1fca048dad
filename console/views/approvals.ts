import type { PendingApproval } from "../../shared/model/approval.ts";
import { describeLosses } from "../../shared/model/losses.ts";
import type { ApprovalDiff } from "../../shared/model/views/remedies.ts";
import { commands, views } from "../api.ts";
import { type Child, h } from "../dom.ts";
import { live, once } from "../live.ts";
import { action } from "../parts/actions.ts";
import { badge, counted, empty, fold, ruleLink } from "../parts/common.ts";
import { changeList, consequencesOf, isUneventful } from "../parts/diff.ts";
import type { View } from "../route.ts";

/** An edit may touch only a few of many instances, so pages without a change are passed over. */
const MOST_EMPTY_PAGES = 20;
const UNFOLDED = 3;

const CAUSES: Record<PendingApproval["cause"], string> = {
  removed: "The rule has been removed.",
  reshaped: "After the edit, the rule would start all its instances afresh.",
  uninstalled: "Clusters or ClusterSets went with their CRD.",
  emptied: "After the edit, some instances would have no object left. A file may have been cut short.",
  deletions: "The edit deletes more than may go without approval.",
};

async function nextChanges(rule: string, cursor: string | undefined): Promise<ApprovalDiff> {
  const first = await views.holdDiff({ rule, cursor });
  let page = first;
  for (let pages = 1; isUneventful(page) && page.cursor && pages < MOST_EMPTY_PAGES; pages++) {
    page = await views.holdDiff({ rule, cursor: page.cursor });
  }
  return { ...page, revision: first.revision, edits: first.edits };
}

/** `isFirst` says that no change has been listed above it. */
function pageOf(diff: ApprovalDiff, isFirst: boolean): Child {
  const { hold: pending, cursor } = diff;
  const more = h("button", { type: "button" }, "Show further instances");
  more.addEventListener("click", () => {
    const next = once(nextChanges(pending.rule, cursor), (page) => pageOf(page, isFirst && isUneventful(diff)));
    next.tabIndex = -1;
    more.parentElement?.replaceWith(next);
    next.focus();
  });
  const none = cursor ? "No change among these instances." : isFirst ? "No object would change." : "That is all.";
  return [consequencesOf(diff), isUneventful(diff) && h("p", "muted", none), cursor && h("div", {}, more)];
}

function diffOf(diff: ApprovalDiff): Child {
  const { hold: pending, revision, edits } = diff;
  const { rule, deletions, releases } = pending;
  // Beside the clusters' objects, "deleted" would be taken for one of those.
  const documents = edits.map((edit) => (edit.action === "deleted" ? { ...edit, action: "removed" } : edit));
  const confirm = [
    deletions > 0
      ? `Up to ${counted(deletions, "object")} of ${rule} will be deleted from the clusters.`
      : `The change to ${rule} will ${describeLosses(pending)}.`,
    releases && "What it lets go of stays in the clusters, without fairlead's marks.",
  ];
  return [
    h("h3", {}, "In the clusters"),
    pageOf(diff, true),
    h("h3", "apart", "In the catalog"),
    changeList(documents, (edit) => edit.action === "changed"),
    h(
      "div",
      "row end",
      action({
        label: "Approve",
        key: `approve ${rule}`,
        run: () => commands.approve({ rule, revision }),
        confirm: confirm.filter(Boolean).join(" "),
        primary: true,
      }),
    ),
  ];
}

function approvalCard(pending: PendingApproval, index: number): HTMLElement {
  const { rule, cause, deletions } = pending;
  return h(
    "article",
    "card stack",
    h(
      "div",
      "row",
      badge("waiting"),
      ruleLink(rule),
      h("span", "grow"),
      deletions > 0
        ? badge(`deletes up to ${counted(deletions, "object")}`, "bad")
        : badge(`would ${describeLosses(pending)}`, "warn"),
    ),
    h("p", "reason", `${CAUSES[cause]} Until you approve, it runs as it was. Undoing the edit ends the wait.`),
    fold(`approval ${rule}`, "What would change", () => once(nextChanges(rule, undefined), diffOf), index < UNFOLDED),
  );
}

export const approvalsView: View = (signal) => {
  const load = async (): Promise<{ holds: PendingApproval[]; number: number }> => {
    const { holds, catalog } = await views.summary();
    return { holds, number: catalog.number };
  };
  const content = live(signal, load, ({ holds }) =>
    holds.length > 0
      ? holds.map(approvalCard)
      : empty(
          "No edit waits for approval",
          "An edit that removes a rule, or deletes many objects, stops here first. An instance's move is approved on its rule's page.",
        ),
  );
  return { element: h("div", "page stack", h("h2", {}, "Approvals"), content), show() {} };
};
