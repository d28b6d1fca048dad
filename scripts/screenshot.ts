// Without an argument, it makes the README's picture. Given a folder, it writes every page of the console there.
import { resolve } from "node:path";
import { startFairlead } from "../test/support/fairlead.ts";
import { temporaryFolder } from "../test/support/folders.ts";
import { startBrowser } from "../test/testbed/browser.ts";
import { FLEET_RULES, takeEveryPage } from "./screenshot/pages.ts";
import { HELLO, README_RULES, takeReadmePicture } from "./screenshot/readme.ts";
import { USER_NAMESPACE } from "./screenshot/scene.ts";

const [target] = process.argv.slice(2);
const folder = temporaryFolder();
const write = (documents: unknown[]) => folder.write("rules/fleet.yaml", documents);
const rules = write(target ? FLEET_RULES : README_RULES);
const example = target ? USER_NAMESPACE : HELLO;
const run = await startFairlead(["--rules", rules, "--rules", example, "--state", folder.at("state")]);
const browser = await startBrowser();
try {
  // npm runs a script in the project's root, wherever it was called.
  if (target) await takeEveryPage(browser, run, write, resolve(process.env.INIT_CWD ?? "", target));
  else await takeReadmePicture(browser, run);
} finally {
  await Promise.all([browser.close(), run.stop()]);
  folder.remove();
}
