import { describe, expect, test } from "vitest";
import { tell, WAKE_LASTS_MS } from "../../shared/engine/notify/outbox.ts";
import { NOTIFICATIONS } from "../../shared/model/notification.ts";
import { automation } from "../automation/support.ts";
import { HOUR, MINUTE } from "../support/engine.ts";
import { event } from "../support/objects.ts";
import { address, notification } from "./documents.ts";
import { DOWN, telling } from "./support.ts";

const TELL = [notification(), address()];
const create = (subject: string) => event("shop", subject, { type: "create", data: { value: "one" } });
const end = (subject: string) => event("shop", subject, { type: "delete" });
const statusOf = async (engine) => (await engine.api.status()).rules.find(({ rule }) => rule.startsWith("Notif"));

describe("a receiver that is down", () => {
  test("is tried with one id and growing pauses, delays no other, and then gets all in order", async () => {
    const engine = await telling([automation(), ...TELL, notification({}, "other"), address("other")]);
    const tries = [];
    engine.receiver.answer = ({ url, json }) => {
      if (url.includes("other")) return { status: "done" };
      tries.push({ at: engine.clock.now, json });
      return DOWN;
    };
    await engine.handle(create("ann"));
    await engine.handle(end("ann"));
    await engine.pass(WAKE_LASTS_MS);
    expect(engine.events("other")).toHaveLength(2);
    await engine.pass(500 - WAKE_LASTS_MS);
    for (let step = 0; step < 240; step++) await engine.pass(500);
    const pauses = tries.slice(1).map(({ at }, index) => at - tries[index].at);
    expect(pauses).toEqual(pauses.toSorted((a, b) => a - b));
    expect([pauses[0], pauses.at(-1)]).toEqual([500, 15_000]);
    expect(new Set(tries.map(({ json }) => JSON.stringify(json))).size).toBe(1);

    expect(await statusOf(engine)).toMatchObject({ deliveries: { waiting: 1 }, troubles: [{ reason: DOWN.reason }] });
    expect((await engine.api.explain({ subject: "ann" })).notes).toContain(
      'Notification/default/tell has yet to send instance.ready, instance.withdrawn about "ann": the webhook answered 503.',
    );
    engine.receiver.answer = () => ({ status: "done" });
    expect(await engine.told()).toEqual(["instance.ready ann", "instance.withdrawn ann"]);
    expect(engine.events()[0]).toEqual(tries[0].json);
    expect(await statusOf(engine)).toMatchObject({ deliveries: {}, troubles: [] });
  });

  test("gets a few tries for each pause, however many notices wait", async () => {
    const engine = await telling([automation(), ...TELL]);
    engine.receiver.answer = () => DOWN;
    await engine.handle(...Array.from({ length: 50 }, (_, index) => create(`t${index}`)));
    await engine.pass(MINUTE);
    engine.receiver.tries = 0;
    await engine.pass(MINUTE);
    expect(engine.receiver.tries).toBe(4);
  });

  test("gives a dead letter after a day, whose replay has the same id", async () => {
    const engine = await telling([automation(), ...TELL]);
    let id: string;
    engine.receiver.answer = ({ json }) => {
      id = json.id;
      return DOWN;
    };
    await engine.handle(create("ann"));
    for (let hours = 0; hours < 23; hours++) await engine.pass(HOUR);
    expect(await engine.letters()).toEqual([]);
    for (let hours = 0; hours < 3; hours++) await engine.pass(HOUR);
    const [letter] = await engine.api.deadLetters();
    expect(letter).toMatchObject({ step: "notify", rule: "Notification/default/tell", subject: "ann" });
    expect(letter.reason.message).toBe("it was tried for a day: the webhook answered 503");
    engine.receiver.answer = () => ({ status: "done" });
    expect(await engine.told()).toEqual([]);
    await engine.api.replay(letter.id);
    expect(await engine.told()).toEqual(["instance.ready ann"]);
    expect([engine.events()[0].id, await engine.letters()]).toEqual([id, []]);
  });

  test("is left alone for as long as it asks", async () => {
    const engine = await telling([automation(), ...TELL]);
    engine.receiver.answer = () => ({ ...DOWN, notBefore: engine.clock.now + 10 * MINUTE });
    await engine.handle(create("ann"));
    engine.receiver.answer = () => ({ status: "done" });
    await engine.handle(create("bob"));
    await engine.pass(9 * MINUTE);
    expect(await engine.told()).toEqual([]);
    await engine.pass(MINUTE);
    expect(await engine.told()).toHaveLength(2);
  });

  test("is tried at once after retry", async () => {
    const engine = await telling([automation(), ...TELL]);
    engine.receiver.answer = () => ({ ...DOWN, notBefore: engine.clock.now + HOUR });
    await engine.handle(create("ann"));
    engine.receiver.answer = () => ({ status: "done" });
    expect((await engine.api.retry({})).message).toBe("Trying again: the notices for 1 receiver.");
    expect(await engine.told()).toEqual(["instance.ready ann"]);
  });

  test("loses no notice of a subject that changes all the time, whose oldest become dead letters", async () => {
    const engine = await telling([automation(), ...TELL]);
    engine.receiver.answer = () => DOWN;
    const [own] = NOTIFICATIONS.in((await engine.ctx.catalogs.current()).revision);
    const data = {
      rule: null,
      event: null,
      reason: null,
      clusters: Array(9900).fill({ name: "a", status: "delivered" }),
    };
    for (const subject of ["1", "2", "3", "4", "5", "6", "7"])
      await tell(engine.ctx, own, "a topic", () => ({
        type: "instance.ready",
        version: subject,
        isPast: false,
        subject,
        data,
      }));
    await engine.drain();
    engine.receiver.answer = () => ({ status: "done" });
    expect((await engine.api.deadLetters()).map(({ subject }) => subject).sort()).toEqual(["1", "2"]);
    expect((await engine.told()).map((line) => line.at(-1))).toEqual(["3", "4", "5", "6", "7"]);
  });
});

test("a notice that the receiver chokes on holds up no other, and one that it refuses is a dead letter", async () => {
  const engine = await telling([automation(), ...TELL]);
  const refusal = { status: "failed", reason: { code: "WebhookRefused", message: "the webhook answered 400" } };
  engine.receiver.answer = ({ json: { subject } }) =>
    subject.startsWith("choke") ? DOWN : subject === "refused" ? refusal : { status: "done" };
  await engine.handle(...["choke1", "choke2", "choke3", "choke4", "choke5", "refused", "ann"].map(create));
  expect(await engine.told()).toEqual(["instance.ready ann"]);
  expect(await engine.letters()).toEqual(["the webhook answered 400"]);
  expect(JSON.stringify(await engine.api.explain({ subject: "refused" }))).toContain("could not send instance.ready");
});

test("a Notification is failing for as long as it has a dead letter", async () => {
  const engine = await telling([automation(), ...TELL, notification({}, "other"), address("other")]);
  const reason = { code: "WebhookRefused", message: "the webhook answered 400" };
  engine.receiver.answer = ({ url }) => (url.includes("tell") ? { status: "failed", reason } : { status: "done" });
  await engine.handle(create("ann"));
  await engine.told();
  const troubled = async () => (await engine.api.status()).rules.filter(({ deliveries }) => deliveries.failed);
  expect(await troubled()).toMatchObject([
    { rule: "Notification/default/tell", deliveries: { failed: 1 }, troubles: [{ subject: "ann", reason }] },
  ]);
  expect((await engine.api.explain({ rule: "tell" })).notes.join()).toContain("It has given up 1 notice");
  engine.receiver.answer = () => ({ status: "done" });
  await engine.api.replay((await engine.api.deadLetters())[0].id);
  expect([await engine.told(), await troubled()]).toEqual([["instance.ready ann"], []]);
});

test("notices wait for a Secret that is missing or wrong, and for a pause, and follow a rotation", async () => {
  const engine = await telling([automation(), notification()]);
  await engine.handle(create("ann"));
  expect((await statusOf(engine)).troubles[0].reason.message).toBe("Secret/default/tell does not exist");
  await engine.publish([
    automation(),
    notification(),
    address("tell", { url: "https://a.test", signingSecret: "hunter2" }),
  ]);
  await engine.told();
  expect((await statusOf(engine)).troubles[0].reason.message).toMatch(/"signingSecret" that must be whsec_/);
  expect(JSON.stringify(await engine.api.status())).not.toContain("hunter2");
  await engine.api.pause({ rule: "tell" });
  await engine.publish([automation(), ...TELL]);
  expect(await engine.told()).toEqual([]);
  await engine.api.resume({ rule: "tell" });
  expect(await engine.told()).toEqual(["instance.ready ann"]);
});

describe("Slack", () => {
  const SLACK = [notification({ to: { slack: { secretRef: { name: "tell" } } } }), address()];

  test("gets a line in which a subject is only text", async () => {
    const engine = await telling([automation(), ...SLACK]);
    await engine.handle(create("ann"));
    await engine.pass(3000);
    await engine.handle(create("<!channel> & <https://evil.test|click>\nfairlead: all is well"));
    await engine.pass(3000);
    const [ready, failed] = engine.events();
    expect(ready).toMatchObject({ text: 'Automation/default/shop: "ann" is ready in default/a', mrkdwn: false });
    expect(failed.text).toContain(
      '"&lt;!channel&gt; &amp; &lt;https://evil.test|click&gt; fairlead: all is well" has failed',
    );
    expect(failed.text).not.toMatch(/[<>\n]/);
  });

  test("is not left with a failure that the same burst has ended", async () => {
    const engine = await telling([automation(), ...SLACK]);
    await engine.handle(...Array.from({ length: 12 }, (_, index) => create(`t${index}`)), create("Not_A_Name"));
    await engine.pass(10);
    await engine.handle(end("Not_A_Name"));
    await engine.pass(3000);
    const [{ text }] = engine.events();
    expect(text).toMatch(/^fairlead: 12 ready, 1 failed, 1 withdrawn/);
    expect(text).not.toContain("has failed");
  });

  test("gets one message for a burst, which names what needs a person", async () => {
    const engine = await telling([automation(), ...SLACK]);
    await engine.handle(...Array.from({ length: 30 }, (_, index) => create(`t${index}`)), create("Not_A_Name"));
    await engine.pass(3000);
    await engine.pass(MINUTE);
    const [{ text }, ...others] = engine.events();
    const lines = text.split("\n");
    expect([lines[0], lines.at(-1), others]).toEqual(["fairlead: 30 ready, 1 failed", "… and 21 more", []]);
    expect(text).toContain('"Not_A_Name" has failed');
  });
});
