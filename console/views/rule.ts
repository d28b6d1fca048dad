import type { InstanceReport } from "../../shared/model/explanation.ts";
import type { Cell, RulePage } from "../../shared/model/views/fleet.ts";
import { views } from "../api.ts";
import { type Child, h } from "../dom.ts";
import { live, once, slot } from "../live.ts";
import { retryButton } from "../parts/actions.ts";
import { worstFirst } from "../parts/cells.ts";
import { badge, because, fold, notice, section, targetsText, time, toneOf } from "../parts/common.ts";
import { foresightOf } from "../parts/diff.ts";
import { rulePause } from "../parts/fleet.ts";
import { instanceCard } from "../parts/instance.ts";
import { sheetOf } from "../parts/sheet.ts";
import { href, type View } from "../route.ts";

/** So many instances are shown whole. */
const UNFOLDED = 3;

function headingOf(page: RulePage, cells: Cell[]): Child {
  const { rule, removed, held, paused, idle, isRule, notes } = page;
  const state = worstFirst(cells)[0]?.state;
  const slash = rule.indexOf("/") + 1;
  return [
    h(
      "header",
      "row",
      h("h2", {}, h("span", "muted", rule.slice(0, slash)), rule.slice(slash)),
      state && badge(state),
      paused && state !== "paused" && badge("paused"),
      h("span", "grow"),
      isRule && h("div", "row", !removed && rulePause(page), retryButton({ rule })),
    ),
    removed && notice("info", "This rule has been removed from the catalog."),
    held &&
      notice(
        "warn",
        h("a", { href: href("approvals"), key: "held" }, "An edit waits for approval."),
        " Until then the rule runs as it is shown here.",
      ),
    idle && notice("warn", "It listens to nothing.", because(idle)),
    notes.length > 0 &&
      h(
        "div",
        "card stack",
        notes.map((note) => h("p", {}, note)),
      ),
  ];
}

function instanceFold(instance: InstanceReport, open: boolean): HTMLElement {
  const { id, subject, status, phase, updatedAt, deliveries } = instance;
  const byStatus = Map.groupBy(
    deliveries.filter((each) => each.status !== "withdrawn"),
    (each) => each.status,
  );
  const answers = [...byStatus].map(([answer, alike]) => {
    const where = targetsText(alike.map(({ cluster }) => cluster));
    return badge(`${answer} in ${where}`, toneOf(answer));
  });
  // The deliveries of an instance that waits or has failed are those of an earlier event.
  const badges = status === "active" && !phase && answers.length > 0 ? answers : badge(phase ?? status);
  const title = [h("span", "mono", subject || "(no subject)"), badges, time(updatedAt)];
  const element = fold(`instance ${id}`, title, () => instanceCard(instance), open);
  // What is unfolded within it stays so while other instances change.
  element.dataset.version = JSON.stringify([updatedAt, deliveries.map((each) => [each.status, each.updatedAt])]);
  return element;
}

function instancesOf(signal: AbortSignal, rule: string, cursor: string | undefined): HTMLElement {
  const link = (text: string, to?: string): HTMLElement =>
    h("a", { href: href("rule", { rule, cursor: to }), key: text, "data-stay": true }, text);
  return live(
    signal,
    () => views.instances({ rule, cursor }),
    ({ items, cursor: next }) => [
      items.length > 0
        ? h(
            "div",
            "card stack instances",
            items.map((each) => instanceFold(each, items.length <= UNFOLDED)),
          )
        : h(
            "p",
            "muted",
            next ? "Those on this page have all ended." : cursor ? "There are no more." : "It has none now.",
          ),
      (cursor || next) &&
        h(
          "div",
          "row apart-ends",
          cursor ? link("Back to the first") : h("span"),
          next && link("More instances", next),
        ),
    ],
  );
}

function lookCard(rule: string): HTMLElement {
  const look = (): Child => once(() => views.look({ rule }), foresightOf);
  const element = fold(`look ${rule}`, "What would it find, and change, if it looked now?", look);
  // Looking asks a repository or a registry, which a redraw must not do again.
  element.dataset.version = rule;
  return h("div", "card", element);
}

function pageOf(signal: AbortSignal, rule: string, instances: HTMLElement): Child {
  return sheetOf(signal, {
    scope: { rule },
    load: () => views.rule({ rule }),
    heading: headingOf,
    cells: { title: "Where it delivers", none: "It has nothing in any cluster." },
    details: (page) => page.standing && lookCard(page.rule),
    hasWork: (page) => page.isRule,
    last: section("Instances", instances),
  });
}

export const ruleView: View = (signal) => {
  const [page, instances] = [slot(signal, "page broad stack"), slot(signal)];
  return {
    element: page.element,
    show({ rule = "", cursor }) {
      instances.fill([rule, cursor], (over) => instancesOf(over, rule, cursor));
      page.fill(rule, (over) => pageOf(over, rule, instances.element));
    },
  };
};
