// The manual, cut into what the tests check.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/folders.ts";

export const PAGES = [
  "README.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

export const TUTORIAL = "docs/tutorial.md";

/** The pages that lessons.test.ts follows from top to bottom. */
export const LESSONS = [TUTORIAL, "docs/recipes.md", "docs/tool-recipes.md"];

export const read = (page: string) => readFileSync(join(ROOT, page), "utf8");

export interface Sample {
  page: string;
  /** The page and the line. */
  where: string;
  language: string;
  text: string;
}

const FENCED = /^([ >]*)(`{3,}|~{3,})(.*)\n([\s\S]*?)^\1\2$/gm;

export const BLOCKS: Sample[] = PAGES.flatMap((page) =>
  [...read(page).matchAll(FENCED)].map(({ 1: indent, 3: language, 4: text, index, input }) => ({
    page,
    where: `${page}:${input.slice(0, index).split("\n").length}`,
    language,
    text: text.replace(new RegExp(`^${indent}`, "gm"), ""),
  })),
);

const isShell = ({ language }: Sample) => language === "sh" || language === "console";

export const SAMPLES = BLOCKS.filter((block) => !isShell(block));

/** Each command line of the shell blocks, with its continuations joined. */
export const COMMAND_LINES: Sample[] = BLOCKS.filter(isShell).flatMap((block) =>
  block.text
    .replace(/\\\n\s*/g, "")
    .split("\n")
    .flatMap((line) => (block.language === "sh" ? line : (/^\$ (.*)/.exec(line)?.[1] ?? [])))
    .filter((line) => /^[^#]/.test(line))
    .map((text) => ({ ...block, text })),
);

/** The code spans of the running text. */
export const SPANS = PAGES.flatMap((page) =>
  [
    ...read(page)
      .replace(FENCED, "")
      .matchAll(/`([^`]+)`/g),
  ].map(([, text]) => ({ page, text: text.replace(/\s+/g, " ") })),
);
