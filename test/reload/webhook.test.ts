import { expect, test } from "vitest";
import { MESSAGE, NOTICE } from "../../shared/destinations/message/effect.ts";
import { webhookDestinations } from "../../shared/destinations/message/index.ts";
import { createPosters } from "../../shared/destinations/message/poster.ts";
import { webhook } from "../support/reload.ts";

function sendMany(url: string, count: number, signal = new AbortController().signal) {
  const post = createPosters().postAlert;
  return Array.from({ length: count }, () => post({ url, contentType: "text/plain", body: "hello" }, signal));
}

test("a burst gets through to a webhook that answers", async () => {
  const hook = await webhook();
  expect(await Promise.all(sendMany(hook.url, 40))).toEqual(Array(40).fill({ status: "done" }));
});

test("a webhook that hangs keeps only four workers", async () => {
  const hook = Object.assign(await webhook(), { status: 0 });
  const stop = new AbortController();
  const results = sendMany(hook.url, 10, stop.signal);
  expect((await Promise.all(results.slice(4))).map(({ reason }) => reason.code)).toEqual(Array(6).fill("Busy"));
  await expect.poll(() => hook.requests).toHaveLength(4);
  stop.abort();
});

/** The destinations of one process. */
function senderTo(url: string, signal = new AbortController().signal) {
  const destinations = webhookDestinations();
  return ({ type }: { type: string }, body = "") => {
    const work = { effect: { type, spec: { url, contentType: "text/plain", body } }, inventory: [] };
    return destinations.find((each) => each.type === type).converge(work, signal);
  };
}

test("alerts and notices to one URL share its four requests", async () => {
  const hook = Object.assign(await webhook(), { status: 0 });
  const stop = new AbortController();
  const send = senderTo(hook.url, stop.signal);
  const hanging = Promise.allSettled([MESSAGE, NOTICE, MESSAGE, NOTICE].map((effect) => send(effect)));
  const further = await Promise.all([send(MESSAGE), send(NOTICE)]);
  expect(further.map(({ reason }) => reason.code)).toEqual(["Busy", "Busy"]);
  await expect.poll(() => hook.requests).toHaveLength(4);
  stop.abort();
  await hanging;
});

test("an alert gets its turn among notices that follow each other without a gap", async () => {
  const hook = await webhook();
  const send = senderTo(hook.url);
  const notices = Array.from({ length: 4 }, async () => {
    for (let count = 0; count < 25; count++) await send(NOTICE);
  });
  await Promise.all([...notices, send(MESSAGE, "alert")]);
  expect(hook.requests).toHaveLength(101);
  expect(hook.requests.slice(-4).map(({ body }) => body)).not.toContain("alert");
});

test.each([
  [429, "waiting"],
  [500, "waiting"],
  [401, "waiting"],
  [403, "waiting"],
  [404, "failed"],
  [301, "failed"],
])("the answer %i leaves an alert %s", async (status, outcome) => {
  const hook = Object.assign(await webhook(), { status });
  const [result] = await Promise.all(sendMany(hook.url, 1));
  expect([result.status, hook.requests.length]).toEqual([outcome, 1]);
  expect(result.reason.message).not.toContain("t0ps3cret");
});

test.each(["t0ps3cret", "ftp://127.0.0.1/t0ps3cret"])("%s is refused without being quoted", async (url) => {
  const [result] = await Promise.all(sendMany(url, 1));
  expect(result).toMatchObject({ status: "failed", reason: { message: expect.not.stringContaining("t0ps3cret") } });
});
