// What `validate`, `plan` and the preset make of Webhooks, offline.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { rehearse } from "../../cli/saved-bodies.ts";
import { DEFAULT_LIMITS } from "../../shared/model/limits.ts";
import { compileFiles } from "../../shared/system/files.ts";
import { planOffline } from "../../shared/system/offline.ts";
import { fairlead } from "../support/fairlead.ts";
import { ROOT } from "../support/folders.ts";
import { directory } from "../support/objects.ts";
import { testFolder } from "../support/scenario.ts";
import { cel, EVENT, HMAC, listener, SECRETS, webhook } from "./support.ts";

const compile = (documents: unknown[]) => compileFiles([testFolder().write("rules.yaml", documents)], DEFAULT_LIMITS);

describe("validate gives the place and the fix", () => {
  const HEAD = "apiVersion: fairlead.dev/v1alpha1\nkind: Webhook\nmetadata: { name: saas }\nspec:\n";
  const verify = (way = "bearer: {}", key = "secret") =>
    `  verify:\n    secretRef: { name: hooks, key: ${key} }\n    ${way}\n`;
  const event = (...lines: string[]) => `  event:\n${["type: made", ...lines].map((line) => `    ${line}\n`).join("")}`;
  test.each([
    [event(), "error 5:3", "spec.verify is required"],
    [verify("bearer:") + event(), "error 5:3", 'exactly one of "hmac", "bearer: {}"'],
    [verify("bearer: {}\n    stripe: {}") + event(), "error 5:3", "exactly one of"],
    [verify("hmac: { header: X-Sig, encoding: base46 }") + event(), "error 7:38", 'did you mean "base64"'],
    [verify(), "error 4:1", 'spec needs "event"'],
    [`${verify()}  preset: alertmanager\n${event()}`, "error 9:3", "spec.preset stands for spec.event"],
    [`${verify()}  each: body.items\n${event()}`, "error 8:9", "spec.each must be one expression"],
    [verify() + event("channel: mine"), "error 10:5", "cannot set spec.event.channel"],
    [verify() + event("cluster: default/edge"), "error 10:5", "cannot set spec.event.cluster"],
    [verify() + event("subjcet: a"), "error 10:5", 'did you mean "subject"'],
    [verify() + event("if: body.ok"), "error 10:9", "spec.event.if must be one expression"],
    [verify() + event(`id: ${cel("item.id")}`), "error 10:13", "only with spec.each"],
    [verify() + event(`id: ${cel("bodyy.id")}`), "error 10:13", 'did you mean "body"'],
    [verify() + event(`id: ${cel("body.id | upper")}`), "error 10:21", "CEL has no pipes"],
    [verify() + event('id: "{{ body.id }}"'), "error 10:9", '"{{" is only text'],
    [verify() + event(`id: ${cel('headers["X-Id"]')}`), "error 10:13", 'write headers["x-id"]'],
    [verify("stripe: {}") + event(`id: ${cel('headers["stripe-signature"]')}`), "error 10:13", "do not see it"],
    [verify("bearer: {}", "secrte") + event(), "warning 6:16", 'has no key "secrte"; did you mean "secret"'],
    [verify("standardWebhooks: {}") + event(), "warning 6:16", "must have whsec_ and then base64"],
  ])("%#: $2", async (spec, place, says) => {
    const { problems } = await compile([HEAD + spec, SECRETS]);
    const found = problems.map(({ severity, location, message }) => [
      `${severity} ${location.line}:${location.column}`,
      message,
    ]);
    expect(found).toEqual([[place, expect.stringContaining(says)]]);
  });
});

async function eventsOf(spec: object, body: unknown) {
  const revision = await compile([webhook("saas", HMAC, spec), SECRETS]);
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return rehearse(revision, { webhook: "default/saas", body: text, headers: {} });
}

describe("an event", () => {
  test("has the channel as its source, the body as its data, and an id that follows its content", async () => {
    const body = { type: "made", name: 7 };
    const [event] = await eventsOf({ event: EVENT }, body);
    const channel = "hooks/default/saas";
    expect(event).toMatchObject({ type: "made", subject: "7", channel, source: channel, data: body });
    expect(await eventsOf({ event: EVENT }, JSON.stringify(body, null, 2))).toEqual([event]);
    expect((await eventsOf({ event: EVENT }, { ...body, more: 1 }))[0].id).not.toBe(event.id);
  });

  test("takes a source, a sequence and a time in seconds, and keeps a large id exact", async () => {
    const event = { type: "a", source: "crm", id: cel("body.id"), sequence: cel("body.n"), time: cel("body.at") };
    expect(await eventsOf({ event }, '{"id": 9007199254740993, "n": 12, "at": 1780304400}')).toMatchObject([
      { source: "crm", id: "9007199254740993", sequence: "12", time: "2026-06-01T09:00:00.000Z" },
    ]);
  });

  test("has a form as a map, and a sender's text stays text", async () => {
    const [{ data }] = await eventsOf({ event: { type: "a" } }, "tag=a&tag=b+c&__proto__=%24%7B%7B+1+%7D%7D");
    expect(Object.entries(data)).toEqual([
      ["tag", ["a", "b c"]],
      ["__proto__", cel("1")],
    ]);
  });
});

describe("preset: alertmanager", () => {
  const alert = (status: string, start: string, fingerprint = "f1") => ({
    status,
    fingerprint,
    startsAt: `2026-06-01T${start}:00.123456789Z`,
    // The end is before the start, as it can be between two machines' clocks.
    endsAt: status === "firing" ? "0001-01-01T00:00:00Z" : "2026-06-01T08:59:00Z",
  });
  const [firing, resolved, again] = [alert("firing", "09:00"), alert("resolved", "09:00"), alert("firing", "10:00")];

  test.each([
    ["each alert goes by its own status", [[firing, alert("firing", "09:00", "f2")], [resolved]], ["f2"]],
    ["a repeat after the end is a duplicate", [[firing], [resolved], [firing]], []],
    ["a late firing does not undo its own end", [[resolved], [firing]], []],
    ["an alert that fires again is new", [[firing], [resolved], [again]], ["f1"]],
    ["a late end does not undo the next firing", [[again], [resolved]], ["f1"]],
  ])("%s", async (_what, notifications, standing) => {
    const until = { event: { type: "alertmanager.alert.resolved" } };
    const revision = await compile([
      webhook("alerts", { bearer: {} }, { preset: "alertmanager" }),
      listener("paged", { channel: "hooks/default/alerts", type: "alertmanager.alert.firing" }, { until }),
      directory("edge"),
    ]);
    const events = notifications.flatMap((alerts) =>
      rehearse(revision, {
        webhook: "default/alerts",
        body: JSON.stringify({ status: "firing", alerts }),
        headers: {},
      }),
    );
    const { objects, errors } = await planOffline(revision, events, { limits: DEFAULT_LIMITS, reveal: false });
    expect([objects.map(({ object }) => object.metadata), errors]).toMatchObject([
      standing.map((name) => ({ name })),
      [],
    ]);
  });

  test("a body from another sender is refused by name", async () => {
    await expect(eventsOf({ preset: "alertmanager" }, { a: 1 })).rejects.toThrow('no list "alerts"');
    const alerts = [firing, { ...firing, startsAt: "today" }];
    await expect(eventsOf({ preset: "alertmanager" }, { alerts })).rejects.toThrow("alerts[1].startsAt is no time");
  });
});

test("plan takes a saved body with its headers, and names what is wrong with one", async () => {
  const folder = testFolder();
  const event = { type: "made", subject: cel('headers["x-team"] + "-" + body.name') };
  const documents = [webhook("saas", HMAC, { event }), listener("teams", { channel: "hooks/default/saas" })];
  const rules = folder.write("rules.yaml", [...documents, SECRETS, directory("edge")]);
  const body = folder.write("body.json", '\ufeff{"name": "acme"}\r\n');
  const plan = (...flags: string[]) => fairlead(["plan", "--rules", rules, "-o", "json", "--webhook", ...flags]);
  const [planned, headless, misnamed, unreadable] = await Promise.all([
    plan(`default/saas=${body}`, "--header", "X-Team: blue", "--cluster", "default/edge"),
    plan(`default/saas=${body}`),
    plan(`default/sass=${body}`),
    plan(`default/saas=${join(ROOT, "README.md")}`),
  ]);
  expect(planned.json().objects).toMatchObject([{ object: { metadata: { name: "blue-acme" } } }]);
  const failure = (says: string) => ({ status: 1, stderr: expect.stringContaining(says) });
  expect(headless).toMatchObject(failure('body.json: spec.event.subject: there is no key "x-team"'));
  expect(misnamed).toMatchObject(failure('did you mean "default/saas"'));
  expect(unreadable).toMatchObject(failure("the body is not valid JSON"));
});
