// What an alert has in common with a notice, on the stepped engine.
import { expect, test } from "vitest";
import { OfflineClusters } from "../../shared/engine/reader/offline-clusters.ts";
import { address } from "../notifications/documents.ts";
import { DOWN, telling } from "../notifications/support.ts";
import { DAY, HOUR, MINUTE } from "../support/engine.ts";
import { changeUsedSecret, reload } from "../support/reload.ts";

const ALERT = { secretRef: { name: "tell" }, sink: "teams" };

/** Changes a Secret that a workload uses. The webhook gives this answer. */
async function alerting(answer: (now: number) => object) {
  const offlineClusters = new OfflineClusters(["default/a"]);
  const rule = reload("all", { alert: ALERT, notifyOnly: true, debounce: "0s" });
  const engine = await telling([rule, address()], { offlineClusters });
  engine.receiver.answer = () => answer(engine.clock.now);
  await changeUsedSecret(engine, offlineClusters);
  return engine;
}

test("an alert is not tried before the time that its webhook has named", async () => {
  const engine = await alerting((now) => ({ ...DOWN, notBefore: now + HOUR }));
  engine.receiver.answer = () => ({ status: "done" });
  for (let step = 0; step < 5; step++) await engine.pass(10 * MINUTE);
  expect([engine.receiver.tries, engine.posts.length]).toEqual([1, 0]);
  await engine.pass(10 * MINUTE);
  expect(engine.posts).toHaveLength(1);
});

test("an alert that was tried for a day is a dead letter, which can be replayed days later", async () => {
  const engine = await alerting(() => DOWN);
  await engine.pass(23 * HOUR);
  expect(await engine.letters()).toEqual([]);
  await engine.pass(2 * HOUR);
  engine.receiver.answer = () => ({ status: "done" });
  await engine.pass(5 * DAY);
  expect(await engine.letters()).toEqual(["it was tried for a day: the webhook answered 503"]);
  await engine.api.replay((await engine.api.deadLetters())[0].id);
  await engine.pass(MINUTE);
  expect([engine.posts.length, await engine.letters()]).toEqual([1, []]);
});
