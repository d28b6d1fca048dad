// The frame that the page of a rule and that of a cluster share.
import type { Scope } from "../../shared/model/operations.ts";
import type { Cell, ShownDocument } from "../../shared/model/views/fleet.ts";
import { views } from "../api.ts";
import { type Child, h, redraw } from "../dom.ts";
import { follow, outdated } from "../live.ts";
import { cellList, partialNotice } from "./cells.ts";
import { outcomesOf } from "./chart.ts";
import { code, fold, section } from "./common.ts";

interface Sheet<Page> {
  /** A rule or a cluster. */
  scope: Scope;
  load(): Promise<Page>;
  heading(page: Page, cells: Cell[]): Child;
  /** The title of its cells of the grid, and what is said if there are none. */
  cells: { title: string; none: string };
  details(page: Page): Child;
  /** Without work of its own, it has only its heading and its source. */
  hasWork?(page: Page): boolean;
  /** The last section, which keeps itself current. */
  last?: Child;
}

/** The first is unfolded. */
function documentList(documents: ShownDocument[]): Child {
  const folds = documents.map(({ name, place, yaml }, index) => {
    const content = (): Child => [code(yaml), h("small", "mono muted", place ?? "From the management cluster")];
    const element = fold(`document ${name}`, h("span", "mono", name), content, index === 0);
    element.dataset.version = `${place} ${yaml}`;
    return element;
  });
  return folds.length > 0 && section("Source", h("div", "card stack", folds));
}

export function sheetOf<Page extends { documents: ShownDocument[] }>(signal: AbortSignal, sheet: Sheet<Page>): Child {
  const { scope, load, cells: words } = sheet;
  const [trouble, cellSection, details, source] = [h("div"), h("div"), h("div", "stack sections"), h("div")];
  const heading = h("div", "stack", h("p", "muted loading", "Loading…"));
  const columns = h("div", "columns");
  void follow(signal, () => Promise.all([load(), views.grid(scope)]), {
    data([page, { cells, partial }]) {
      // Only now, so that a name which does not exist gets one error and no empty sections.
      if (sheet.hasWork?.(page) === false && !columns.hasChildNodes()) columns.append(source);
      if (!columns.hasChildNodes())
        columns.append(
          h(
            "div",
            "stack sections",
            section("Recent outcomes", outcomesOf(signal, scope)),
            cellSection,
            details,
            sheet.last,
          ),
          source,
        );
      const list = cellList(cells, scope.rule === undefined ? "cluster" : "rule");
      redraw(trouble);
      redraw(heading, sheet.heading(page, cells), partial && partialNotice());
      redraw(cellSection, section(words.title, cells.length > 0 ? list : h("p", "muted", words.none)));
      redraw(details, sheet.details(page));
      redraw(source, documentList(page.documents));
    },
    doubt(cause, asOf) {
      heading.querySelector(".loading")?.remove();
      redraw(trouble, outdated(cause, asOf));
    },
  });
  return [trouble, heading, columns];
}
