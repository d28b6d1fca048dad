// Several receivers on one store, as replicas are, and as a process is before and after a restart.
import { expect, test } from "vitest";
import { queueProofs } from "../../shared/engine/hooks/proofs.ts";
import { createHookReceiver } from "../../shared/engine/hooks/receive.ts";
import { FIRST, LAST } from "../../shared/engine/store/ranges.ts";
import { running } from "../automation/support.ts";
import { MINUTE } from "../support/engine.ts";
import { listener, SECRETS, SIGNERS, SIGNING_SECRET, webhook } from "./support.ts";

const VERIFY = { secretRef: { name: "hooks", key: "signing" }, standardWebhooks: {} };
const REPLAY = { code: "Unauthorized", message: expect.stringContaining("is a replay") };

async function setUp() {
  const hooks = [webhook("saas", VERIFY), webhook("other", VERIFY)];
  const engine = await running([SECRETS, ...hooks, listener("shop", { channel: "hooks/default/saas" })]);
  const body = JSON.stringify({ type: "made", name: "acme" });
  const headers = SIGNERS.standard(body, SIGNING_SECRET, new Date(engine.clock.now + 5 * MINUTE));
  return { engine, request: { headers, body: async () => Buffer.from(body) } };
}

test("another receiver refuses a replay for as long as its time holds, and the proof is then forgotten", async () => {
  const { engine, request } = await setUp();
  const send = (name = "saas") => createHookReceiver(engine.worker(), engine.ingest)(`default/${name}`, request);
  expect(await send()).toHaveLength(1);
  await expect(send()).rejects.toMatchObject(REPLAY);
  expect(engine.messages.events).toHaveLength(1);
  expect(await send("other")).toHaveLength(1);
  await engine.pass(10 * MINUTE);
  await expect(send()).rejects.toMatchObject(REPLAY);
  await engine.pass(10 * MINUTE);
  await expect(send()).rejects.toThrow("not within 5 minutes");
  expect(await engine.store.range("proof", { from: FIRST, to: LAST, limit: 1 })).toEqual([]);
});

test("a request whose events could not be queued may come again", async () => {
  const { engine, request } = await setUp();
  let tries = 0;
  const ingest = (events) => (tries++ === 0 ? Promise.reject(new Error("the queue is down")) : engine.ingest(events));
  const receive = createHookReceiver(engine.ctx, ingest);
  await expect(receive("default/saas", request)).rejects.toThrow("the queue is down");
  expect(await receive("default/saas", request)).toHaveLength(1);
});

test("a receiver that only reads refuses its own replays at once, and those of others once evaluate has caught up", async () => {
  const { engine, request } = await setUp();
  const start = () => createHookReceiver(engine.worker(), engine.ingest, queueProofs(engine.ingest));
  const first = start();
  await first("default/saas", request);
  await expect(first("default/saas", request)).rejects.toMatchObject(REPLAY);
  const [{ id }] = await start()("default/saas", request);
  await engine.drain();
  expect((await engine.api.explain({ event: id })).events).toMatchObject([{ duplicates: 1 }]);
  await expect(start()("default/saas", request)).rejects.toMatchObject(REPLAY);
});
