// The command line of the simulation. It runs as a bundle: see launch.ts.

import { parseArgs } from "node:util";
import { hasAutomation } from "./automation/facts.ts";
import { FAULTS } from "./faults.ts";
import { hasNotification } from "./notices.ts";
import { runSchedule } from "./schedule.ts";
import { Timeline } from "./timeline.ts";
import { World } from "./world.ts";

const { values } = parseArgs({
  options: {
    seed: { type: "string" },
    from: { type: "string", default: "1" },
    schedules: { type: "string", default: "10000" },
    fault: { type: "string" },
    automations: { type: "boolean", default: false },
    notifications: { type: "boolean", default: false },
    trace: { type: "boolean", default: false },
    "keep-going": { type: "boolean", default: false },
  },
});
const [from, schedules] = values.seed ? [Number(values.seed), 1] : [Number(values.from), Number(values.schedules)];
if (!Number.isInteger(from) || !Number.isInteger(schedules) || schedules < 1) {
  console.error("--seed, --from and --schedules take whole numbers");
  process.exit(2);
}

const likely = values.seed === undefined ? FAULTS[values.fault ?? ""]?.likely : undefined;
const counts: Record<string, number> = {};
let [ran, broken, steps] = [0, 0, 0];
for (let seed = from; ran < schedules && (broken === 0 || values["keep-going"]); seed++, ran++) {
  while ((values.automations && !hasAutomation(seed)) || (values.notifications && !hasNotification(seed))) seed++;
  while (likely && !likely(new World(new Timeline(seed, false)))) seed++;
  const time = await runSchedule(seed, values.trace || values.seed !== undefined);
  steps += time.steps;
  for (const [what, count] of Object.entries(time.counts)) counts[what] = (counts[what] ?? 0) + count;
  if (time.trace) console.log(time.trace.join("\n"));
  if (time.trace && time.violation === undefined) console.log(`seed ${seed} held every promise`);
  if (time.violation === undefined) continue;
  broken++;
  if (!time.trace && !values["keep-going"]) {
    const { trace = [] } = await runSchedule(seed, true);
    console.log(trace.filter((line) => /^ *\S+ (setup|user|model) |[A-Z]{5}/.test(line)).join("\n"));
  }
  console.log(`seed ${seed} breaks a promise: ${time.violation}`);
  console.log(`  for every step: npm run simulate -- --seed ${seed}${values.fault ? ` --fault ${values.fault}` : ""}`);
}

const { user, system } = process.cpuUsage();
for (const what of Object.keys(counts).sort()) console.log(`${String(counts[what]).padStart(9)} ${what}`);
console.log(`${ran - broken} of ${ran} schedules held every promise, in ${steps} steps`);
console.error(`${((user + system) / 1000 / ran).toFixed(1)} ms of processor time for each schedule`);
process.exitCode = broken > 0 ? 1 : 0;
