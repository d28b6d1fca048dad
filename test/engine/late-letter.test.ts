import { expect, test } from "vitest";
import { commitInstance } from "../../shared/engine/evaluate/commit.ts";
import { KEYS } from "../../shared/engine/store/tables.ts";
import { automation, running } from "../automation/support.ts";
import { MINUTE } from "../support/engine.ts";
import { event } from "../support/objects.ts";

test("a stalled worker does not remove the letter of a later failure", async () => {
  const engine = await running([automation()]);
  await engine.handle(event("shop", "ann", { data: {} }));
  const { rule, id } = await engine.instance("ann");
  let failedAgain = false;
  const remove = async (key, condition) => {
    if (key.partition === "letter") {
      await engine.pass(MINUTE);
      failedAgain = (await engine.instance("ann")).status === "failed";
    }
    return engine.store.delete(key, condition);
  };
  const get = (target, name) => (name === "delete" ? remove : target[name]?.bind(target));
  const worker = engine.worker({ store: new Proxy(engine.store, { get }) });
  const stored = await worker.tables.instances.get(KEYS.instance(rule, id));
  await commitInstance(worker, stored, { ...stored.value, status: "waiting", retry: true });
  expect([failedAgain, (await engine.letters()).length]).toEqual([true, 1]);
});
