import type { LetterFilter } from "../../shared/model/letters.ts";
import type { DeadLetterReport } from "../../shared/model/operations.ts";
import { h, redraw } from "../dom.ts";
import { clusterName } from "./common.ts";

export const STEP_TITLES: Record<DeadLetterReport["step"], string> = {
  decode: "unreadable",
  evaluate: "rule failed",
  deliver: "delivery failed",
  sweep: "out of time",
  notify: "notice not sent",
};

interface LetterFilters {
  element: HTMLElement;
  /** Offers the rules, clusters and steps that these letters have. */
  show(letters: DeadLetterReport[], filter: LetterFilter): void;
}

/** The controls are made once, so that news interrupts neither typing nor an open list. */
export function letterFilters(onChange: (change: LetterFilter) => void): LetterFilters {
  const choice = (field: "rule" | "cluster" | "step", titleOf: (value: string) => string): LetterFilters => {
    const element = h("select", { "aria-label": `Filter by ${field}` });
    element.addEventListener("change", () => onChange({ [field]: element.value || undefined }));
    const show: LetterFilters["show"] = (letters, filter) => {
      const present = new Set([filter[field], ...letters.map((letter) => letter[field])]);
      const values = [...present].filter((value): value is string => Boolean(value)).sort();
      if ([...element.options].map(({ value }) => value).join("\n") !== ["", ...values].join("\n")) {
        const options = values.map((value) => new Option(titleOf(value), value));
        redraw(element, new Option(`Every ${field}`, ""), options);
      }
      if (element.value !== (filter[field] ?? "")) element.value = filter[field] ?? "";
    };
    return { element, show };
  };
  const stepTitle = (step: string): string => STEP_TITLES[step as DeadLetterReport["step"]] ?? step;
  const choices = [choice("rule", String), choice("cluster", clusterName), choice("step", stepTitle)];
  const label = "Filter by text";
  const text = h("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: "false" });
  text.addEventListener("input", () => onChange({ text: text.value || undefined }));
  return {
    element: h(
      "div",
      "letter-filters",
      choices.map(({ element }) => element),
      text,
    ),
    show(letters, filter) {
      for (const each of choices) each.show(letters, filter);
      if (text.value !== (filter.text ?? "")) text.value = filter.text ?? "";
    },
  };
}
