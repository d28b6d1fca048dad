// The command line, in which the first two deliveries of the tag v2 reach their batch at the same moment.
import { Batches } from "../../shared/destinations/git/batches.ts";

const { join } = Batches.prototype;
let arrivals = 0;
let meet = () => {};
const met = new Promise<void>((resolve) => {
  meet = resolve;
});

Batches.prototype.join = async function (git, commit, entry) {
  if (JSON.stringify(entry.items).includes("v2")) {
    if (++arrivals === 2) meet();
    await met;
  }
  return join.call(this, git, commit, entry);
};

await import("../../cli/main.ts");
