import { setTimeout } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { Batches } from "../../shared/destinations/git/batches.ts";

test("a commit waits for an update that comes a moment later", async () => {
  const batches = new Batches();
  const git = { push: vi.fn(({ edit }) => edit({}).then(() => ({ pushed: true }))) };
  const write = async (_, items) => ({ change: {}, results: items.map((item) => ({ changed: [item] })) });
  const commit = { remote: { url: "http://127.0.0.1/shop.git" }, base: "main", branch: "main", write };
  const join = (item: string) => batches.join(git, commit, { items: [item], isCurrent: async () => true });
  // This timer starts before the batch's and is shorter, so it ends first on a machine of any speed.
  const later = setTimeout(50).then(() => join("west"));
  expect(await Promise.all([join("east"), later])).toEqual([[{ changed: ["east"] }], [{ changed: ["west"] }]]);
  expect(git.push).toHaveBeenCalledOnce();
});
