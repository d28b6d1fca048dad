// Follows the tutorial and the recipes from top to bottom, as a reader would: saves each file, makes each edit, types each
// command, and holds what it prints against the page.
import { execFile } from "node:child_process";
import { chmodSync, cpSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { kubectl } from "../install/support.ts";
import { CLI, startFairlead } from "../support/fairlead.ts";
import { ROOT } from "../support/folders.ts";
import { testFolder } from "../support/scenario.ts";
import { clustersAvailable, startClusters } from "../testbed/clusters.ts";
import { BLOCKS, LESSONS, type Sample, TUTORIAL } from "./pages.ts";

/** These show what a running system does after a moment, so a reader would type them again. */
const LOOKS = /^(grep |kubectl get |fairlead (status|explain))/;

/** `...` in a page stands for any text, and a time of arrival for any time. */
function patternOf(shown: string): RegExp {
  const pieces = shown.split("...").map((piece) => piece.replace(/[\\^$.*|?+()[\]{}]/g, "\\$&"));
  return new RegExp(`^${pieces.join("[^]*").replace(/received \S+Z/g, "received \\S+Z")}$`);
}

function startReader(kubeconfig = "") {
  const folder = testFolder();
  chmodSync(folder.write("bin/fairlead", `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`), 0o755);
  const env = {
    PATH: [folder.at("bin"), ...(kubectl ? [dirname(kubectl)] : []), process.env.PATH].join(delimiter),
    HOME: folder.path,
    KUBECONFIG: kubeconfig,
    FAIRLEAD_TO: "http://127.0.0.1:1",
  };
  const printedBy = (line: string) =>
    new Promise<string>((resolve) =>
      execFile("bash", ["--norc", "-c", `exec 2>&1; ${line}`], { cwd: folder.path, env }, (_, out) =>
        resolve(out.trimEnd()),
      ),
    );

  const actions: Record<string, (block: Sample) => unknown> = {
    yaml({ text }) {
      const [, name] = /^# (\S+\.(?:yaml|conf))\n/.exec(text);
      if (!name.startsWith("examples/")) folder.write(name, text);
    },
    diff({ text }) {
      const [heading, ...lines] = text.trimEnd().split("\n");
      const name = heading.replace("--- ", "");
      const without = (sign: string) => lines.flatMap((line) => (line[0] === sign ? [] : line.slice(1))).join("\n");
      const before = readFileSync(folder.at(name), "utf8");
      expect(before).toContain(without("+"));
      folder.write(name, before.split(without("+")).join(without("-")));
    },
    async sh({ text }) {
      const [, args] = /^fairlead run (.*)\n$/.exec(text);
      const system = await startFairlead(args.split(" "), { cwd: folder.path });
      onTestFinished(async () => void (await system.stop("SIGKILL")));
      env.FAIRLEAD_TO = system.url;
    },
    async console({ text, where }) {
      for (const exchange of text.split(/^\$ /m).slice(1)) {
        const [line, ...shown] = exchange.trimEnd().split("\n");
        const pattern = patternOf(shown.join("\n"));
        if (LOOKS.test(line)) await expect.poll(() => printedBy(line), { message: where }).toMatch(pattern);
        else expect.soft(await printedBy(line), where).toMatch(pattern);
      }
    },
  };
  async function follow(blocks: Sample[]) {
    for (const block of blocks) await actions[block.language](block);
  }
  return { folder, follow };
}

const blocksOf = (name: string) => BLOCKS.filter(({ page }) => page === name);

test("the tutorial's commands print what it shows", { timeout: 120_000 }, async ({ skip }) => {
  const bed = clustersAvailable && kubectl ? await startClusters(["sandbox"]) : undefined;
  onTestFinished(() => bed?.stop());
  const { follow } = startReader(bed?.clusters.sandbox.kubeconfig);
  const blocks = blocksOf(TUTORIAL);
  const real = blocks.findIndex(({ text }) => text.includes("$ kubectl "));
  await follow(blocks.slice(0, real));
  skip(!bed, "the last part needs an API server and kubectl");
  await follow(blocks.slice(real));
});

test.each(LESSONS.filter((page) => page !== TUTORIAL))("the commands of %s print what it shows", async (page) => {
  const { folder, follow } = startReader();
  for (const name of ["examples", "events"])
    cpSync(join(ROOT, name), folder.at(name), { recursive: true, filter: (path) => !path.endsWith("/out") });
  await follow(blocksOf(page));
});

test("the tutorial's rule is the README's", () => {
  const bodyOf = (page: string) =>
    blocksOf(page)
      .find(({ text }) => text.includes("kind: Automation"))
      .text.replace(/^#.*\n/, "");
  expect(bodyOf(TUTORIAL)).toBe(bodyOf("README.md"));
});
