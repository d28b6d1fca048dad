// npm run simulate -- [--schedules N] [--from SEED] [--seed SEED] [--fault NAME] [--automations] [--notifications] [--trace] [--keep-going]
import { spawnSync } from "node:child_process";
import { parseArgs } from "node:util";
import { withSimulation } from "../test/simulation/launch.ts";

const { fault } = parseArgs({ options: { fault: { type: "string" } }, strict: false }).values;
const { status } = await withSimulation(fault?.toString(), (program) =>
  spawnSync(process.execPath, [...program, ...process.argv.slice(2)], { stdio: "inherit" }),
);
process.exitCode = status ?? 1;
