import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { FUNCTIONS, type FunctionName } from "../../test/serverless/support/package.ts";
import { temporaryFolder } from "../../test/support/folders.ts";
import { client } from "../../test/testbed/lambda/client.ts";
import { median } from "../median.ts";
import { coldStart, type FirstCall, type Sample } from "./cold-start.ts";
import { firstCalls, settle } from "./first-calls.ts";
import type { Rig } from "./rig.ts";

const ROUNDS = 11;
/** sweep comes before any event, since it stays for the rest of its minute while a delivery is about to fall due. */
const PHASES: FunctionName[][] = [["sweep"], ["ingest", "evaluate", "deliver", "api", "hooks"], ["watch"]];

/**
 * conda-forge builds the test bed's Node without a start-up snapshot, so its empty handler is slow and its ratios are
 * kind. The Node that runs this is usually a build like Lambda's, though perhaps of another version.
 */
const NODES = [...(client ? [client.node] : []), process.execPath];

const aimOf = (name: FunctionName): number => (name === "ingest" ? 4 : 8);

/** A start of the empty handler comes just before each, so that a busy machine slows both alike. */
interface Pair {
  node: string;
  name: FunctionName;
  empty: Sample;
  own: Sample;
}

async function measure(rig: Rig): Promise<Pair[]> {
  const scratch = temporaryFolder();
  scratch.write("empty.mjs", "export const handler = async () => true;\n");
  const code = { ...rig.stack.codeOf("ingest"), folder: scratch.path, handler: "empty.handler" };
  const nothing: FirstCall = { code, event: {}, check: assert.ok };
  const calls = firstCalls(rig);
  const pairs: Pair[] = [];
  const turns = Array.from({ length: ROUNDS }, () => NODES).flat();
  try {
    for (const names of PHASES) {
      for (const [turn, node] of turns.entries()) {
        const start = (call: FirstCall): Promise<Sample> =>
          coldStart(rig.aws, { ...call, code: { ...call.code, node } });
        for (const name of names) {
          const call = await calls[name](`cold-${turn}`);
          pairs.push({ node, name, empty: await start(nothing), own: await start(call) });
        }
      }
    }
  } finally {
    scratch.remove();
  }
  return pairs;
}

function rowOf(pairs: Pair[], side: "empty" | "own", aim?: number): Record<string, string | number> {
  const typical = (key: keyof Sample): number => median(pairs.map((pair) => pair[side][key]));
  const ratio = (key: keyof Sample): number => median(pairs.map((pair) => pair[side][key] / pair.empty[key]));
  const compared = (key: keyof Sample): string => `${typical(key).toFixed(0)} ms, ${ratio(key).toFixed(1)}x`;
  return {
    loaded: compared("loadedMs"),
    "first answer": compared("answeredMs"),
    aim: aim === undefined ? "" : `${aim}x: ${ratio("answeredMs") > aim ? "MISSED" : "met"}`,
    "processor time": compared("cpuMs"),
    "AWS requests": typical("requests"),
    "in moto, ms": Math.round(typical("awsMs")),
    "memory, MiB": Math.round(typical("rssBytes") / 2 ** 20),
  };
}

function print(node: string, pairs: Pair[], { built }: Rig): void {
  const rows = FUNCTIONS.map((name) => {
    const own = pairs.filter((pair) => pair.name === name);
    const zipKib = Math.round(statSync(join(built.folder, `${name}.zip`)).size / 1024);
    return [name, { ...rowOf(own, "own", aimOf(name)), "zip, KiB": zipKib }];
  });
  const asked = "JSON.stringify([process.version, process.config.variables.node_use_node_snapshot])";
  const [version, snapshot] = JSON.parse(execFileSync(node, ["-p", asked], { encoding: "utf8" }));
  console.log(
    `Cold starts on Node ${version} ${snapshot ? "with" : "without"} a start-up snapshot, medians of ${ROUNDS}:`,
  );
  console.table({ empty: rowOf(pairs, "empty"), ...Object.fromEntries(rows) });
}

export async function benchColdStarts(rig: Rig): Promise<void> {
  await settle(rig);
  const pairs = await measure(rig);
  for (const node of NODES) {
    const own = pairs.filter((pair) => pair.node === node);
    print(node, own, rig);
  }
}
