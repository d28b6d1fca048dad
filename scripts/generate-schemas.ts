// Writes the CRDs, the editor schemas and the rights in the chart from what the rule kinds declare, and gives the chart
// the alerts: npm run schemas
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./package/root.ts";
import { FOLDERS, generatedFiles } from "./schemas/files.ts";

for (const folder of Object.values(FOLDERS)) {
  rmSync(join(ROOT, folder), { recursive: true, force: true });
  mkdirSync(join(ROOT, folder));
}
for (const [path, text] of generatedFiles()) writeFileSync(join(ROOT, path), text);
