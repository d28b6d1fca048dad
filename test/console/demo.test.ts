import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CLI } from "../support/fairlead.ts";
import { ROOT } from "../support/folders.ts";
import { browserAvailable, startBrowser } from "../testbed/browser.ts";
import { openConsole } from "./support.ts";

test.skipIf(!browserAvailable)("the address that the demo prints shows why its last event did nothing", async () => {
  const demo = spawn(process.execPath, [CLI, "demo", "--stay"]);
  onTestFinished(() => void demo.kill());
  let output = "";
  demo.stdout.on("data", (text) => (output += text));
  const browser = await startBrowser();
  onTestFinished(() => browser.close());
  await expect.poll(() => output).toContain("Press Ctrl-C");

  const { page, main } = await openConsole(browser, /The console is at (\S+)/.exec(output)[1]);
  await main().toContain("This one came closest: no match Automation/default/user-namespace");
  expect(await page.locator("mark").allInnerTexts()).toEqual(["i"]);
  demo.kill("SIGINT");
  expect(await once(demo, "close")).toEqual([0, null]);
});

test("the README starts with the two commands and a small picture", () => {
  const [firstScreen] = readFileSync(join(ROOT, "README.md"), "utf8").split("\n## ");
  expect(firstScreen).toMatch(/```sh\nnpm run demo .*\nnpm test .*\n```/);
  const picture = join(ROOT, /!\[.+\]\((.+\.png)\)/.exec(firstScreen)[1]);
  expect(statSync(picture).size).toBeLessThan(150 * 1024);
});
