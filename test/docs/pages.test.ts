import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { COUNTERS } from "../../shared/model/telemetry.ts";
import { KIND_COUNTERS } from "../../shared/system/kinds.ts";
import { ENGINE_SETTINGS, LIMIT_SETTINGS } from "../../shared/system/settings.ts";
import { ROOT } from "../support/folders.ts";
import { PAGES, read } from "./pages.ts";

test("every link leads to a file and a heading that exist", () => {
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(([, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      if (!existsSync(join(ROOT, target))) return true;
      const headings =
        anchor &&
        [...read(target).matchAll(/^#+ (.*)/gm)].map(([, text]) =>
          text
            .toLowerCase()
            .replace(/[^\w -]/g, "")
            .replaceAll(" ", "-"),
        );
      return anchor && !headings.includes(anchor);
    }),
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the README leads to the index, and the index to every other page", () => {
  const index = "docs/README.md";
  expect(read("README.md")).toContain(`](${index})`);
  const others = PAGES.slice(1).filter((page) => page !== index);
  expect(others.filter((page) => !read(index).includes(`](${basename(page)})`))).toEqual([]);
});

test("no formatter has taken a template's braces for YAML", () => {
  expect(PAGES.filter((page) => /\{ \{ /.test(read(page)))).toEqual([]);
});

test("every setting and counter is in the manual", () => {
  const names = [
    ...[...ENGINE_SETTINGS, ...LIMIT_SETTINGS].map(({ name }) => `--${name}`),
    ...[...Object.keys(COUNTERS), ...KIND_COUNTERS.map(({ name }) => name)].map((name) => `${name}_total`),
  ];
  expect(names.filter((name) => !read("docs/operating.md").includes(`\`${name}\``))).toEqual([]);
});
