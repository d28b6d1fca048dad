// One running system with tokens, and what its entrances answer.

import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { CloudEvent, emitterFor, type Message, Mode } from "cloudevents";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { openConsole } from "../console/support.ts";
import { type Fairlead, fairlead, startFairlead } from "../support/fairlead.ts";
import { temporaryFolder } from "../support/folders.ts";
import { directory, rule, source } from "../support/objects.ts";
import { browserAvailable, startBrowser } from "../testbed/browser.ts";
import {
  answerOf,
  askAbout,
  cel,
  EVENT,
  HMAC,
  LEAK,
  listener,
  PLANTED,
  post,
  SECRET,
  SECRETS,
  SIGNERS,
  SIGNING_SECRET,
  secret,
  webhook,
} from "./support.ts";

const SIGNING = { secretRef: { name: "hooks", key: "signing" } };
const WAYS = Object.keys(SIGNERS);
const TIMED = ["standard", "stripe"];
const ITEM = { type: cel("item.type"), subject: cel("item.name"), time: cel('get(item, "at", null)') };
const SLOW = cel("string(body.list.map(a, body.list.filter(b, body.list.exists(c, c < 0))).size())");

const documents = (rotating: string) => [
  directory("edge"),
  SECRETS,
  secret("rotating", { secret: rotating }),
  webhook("hmac"),
  webhook("bearer", { bearer: {} }, { event: { ...EVENT, data: { seen: cel("headers") } } }),
  webhook("standard", { ...SIGNING, standardWebhooks: {} }),
  webhook("stripe", { ...SIGNING, stripe: {} }),
  webhook("batch", HMAC, { each: cel("body.items"), event: { ...ITEM, if: cel('item.type != "ping"') } }),
  webhook("sha1", { hmac: { header: "X-Hash", algorithm: "sha1", encoding: "base64" } }),
  webhook("slow", HMAC, { event: { type: SLOW } }),
  webhook("number", HMAC, { event: { type: cel("string(int(body.count))") } }),
  webhook("rotating", { ...HMAC, secretRef: { name: "rotating" } }),
  webhook("lost", { ...HMAC, secretRef: { name: "absent" } }),
  listener("named", { channel: [...WAYS, "batch", "sha1"].map((name) => `hooks/default/${name}`) }),
  listener("wild", { channel: ["hooks/*", "hooks/default/hmac*"] }),
  listener("choosy", { if: cel("false") }),
  listener("any", {}, { until: { event: { type: "gone" }, grace: "1s" }, outputs: { url: `https://${cel("key")}` } }),
  ...rule("literal").with(0, source("literal", { messagingMatchCriteria: [{ subject: "^hooks/default/sha1$" }] })),
];

const folder = temporaryFolder();
let run: Fairlead;
beforeAll(async () => {
  folder.write("rules/all.yaml", documents("first"));
  const tokens = [
    { role: "publish", token: `${PLANTED}-one` },
    { role: "publish", token: `${PLANTED}-two` },
    { role: "operate", token: `${PLANTED}-operate` },
  ];
  const flags = [
    "--tokens-file",
    folder.write("tokens.json", JSON.stringify(tokens)),
    "--log-level",
    "debug",
    "--max-script-time",
    "400ms",
  ];
  const paths = ["--rules", folder.at("rules"), "--state", folder.at("state")];
  run = await startFairlead([...paths, ...flags], { token: `${PLANTED}-operate` });
});
afterAll(async () => {
  await run?.stop();
  folder.remove();
});

const has = (rule: string, name: string) => folder.files("out").includes(`edge/${rule}/configmap/${name}.yaml`);
const made = (name: string, more = {}) => ({ type: "made", name, ...more });
const minutesAgo = (minutes: number) => new Date(Date.now() - minutes * 60_000);
const queued = async () => /^fairlead_events_accepted_total\S* (\d+)/m.exec(await run.metrics())?.[1];
const operate = (...command: string[]) => run.cli(...command, "--token", `${PLANTED}-operate`);
const reportOf = async (id: string) => (await run.api.explain({ event: id })).events[0];

describe("a genuine request", () => {
  test.each(WAYS)("with the proof %s acts once, however often it comes", async (way) => {
    const body = JSON.stringify(made(way, { note: "größer" }));
    const headers = SIGNERS[way](body);
    const { status, accepted } = await post(run.url, way, body, () => headers);
    expect([status, accepted]).toMatchObject([202, [{ source: `hooks/default/${way}` }]]);
    await expect.poll(() => has("named", way)).toBe(true);

    await post(run.url, way, { type: "gone", name: way }, SIGNERS[way]);
    await expect.poll(() => has("named", way)).toBe(false);
    const retry = TIMED.includes(way) ? SIGNERS[way](body, SIGNING_SECRET, minutesAgo(-1)) : headers;
    expect((await post(run.url, way, body, () => retry)).status).toBe(202);
    await expect.poll(() => reportOf(accepted[0].id)).toMatchObject({ duplicates: 1 });
    expect(has("named", way)).toBe(false);
  });

  test("reaches only the rules that name its channel literally, and explain says so of the others", async () => {
    const sign = (body: string) => ({
      "x-hash": createHmac("sha1", "older").update(body).digest("base64"),
      "content-type": "application/x-www-form-urlencoded",
    });
    const ofForm = (await post(run.url, "sha1", "type=made&name=by%2Dform&value=a", sign)).accepted[0];
    await expect.poll(() => has("named", "by-form") && has("literal", "by-form")).toBe(true);
    const { decisions } = await reportOf(ofForm.id);
    expect(decisions.map(({ rule }) => rule).sort()).toEqual(["Automation/default/named", "EventTrigger/literal"]);

    const [{ id }] = (await post(run.url, "hmac", made("literally"))).accepted;
    await expect.poll(() => reportOf(id)).toMatchObject({ decisions: [{ rule: "Automation/default/named" }] });
    const unnamed = (await reportOf(id)).misses.filter(({ reason }) => reason.code === "ChannelNotNamed");
    expect(unnamed.map(({ rule }) => rule).sort()).toEqual(
      ["any", "choosy", "wild"].map((name) => `Automation/default/${name}`),
    );
  });

  test("makes one event for each item that passes the test", async () => {
    const items = [made("first", { at: minutesAgo(23 * 60) }), { type: "ping" }, made("second")];
    expect((await post(run.url, "batch", { items })).accepted).toHaveLength(2);
    await expect.poll(() => has("named", "first") && has("named", "second")).toBe(true);
    expect(await post(run.url, "batch", { items: [] })).toEqual({ status: 202, accepted: [] });
  });

  test("shows expressions its headers, but not its proof", async () => {
    const sign = (body: string) => ({ ...SIGNERS.bearer(body), "X-Team": "blue" });
    const [{ id }] = (await post(run.url, "bearer", made("headers"), sign)).accepted;
    await expect.poll(() => reportOf(id)).toBeDefined();
    const query = new URLSearchParams({ event: id, hash: (await reportOf(id)).hash });
    const headers = { authorization: `Bearer ${PLANTED}-operate` };
    const { event } = await answerOf(fetch(`${run.url}/api/v1/console/draft?${query}`, { headers }));
    expect(event.data.seen["x-team"]).toBe("blue");
    expect(event.data.seen).not.toHaveProperty("authorization");
  });

  test("goes by the Secret's present lines", async () => {
    const statusWith = async (key: string) =>
      (await post(run.url, "rotating", made("a"), (body) => SIGNERS.hmac(body, key))).status;
    expect([await statusWith("first"), await statusWith("second")]).toEqual([202, 401]);
    folder.write("rules/all.yaml", documents("second\nthird"));
    await expect.poll(() => statusWith("first")).toBe(401);
    expect([await statusWith("second"), await statusWith("third"), await statusWith("")]).toEqual([202, 202, 401]);
  });
});

describe("a refusal is quick and clear, and queues nothing", () => {
  const good = made("refused", { password: PLANTED });
  const wrongKey = `whsec_${Buffer.from("another key, of just as many bytes").toString("base64")}`;
  const late = (way: string, minutes: number) => (body: string) =>
    SIGNERS[way](body, SIGNING_SECRET, minutesAgo(minutes));
  const retimed = (body: string) => ({
    ...late("standard", 60)(body),
    "webhook-timestamp": SIGNERS.standard(body)["webhook-timestamp"],
  });
  type Case = [
    what: string,
    hook: string,
    body: unknown,
    status: number,
    says: string,
    sign?: (body: string) => object,
  ];
  const cases: Case[] = [
    ...WAYS.flatMap((way): Case[] => [
      [`no proof for ${way}`, way, good, 401, way === "bearer" ? "Bearer SECRET" : "is missing", () => ({})],
      [`another key for ${way}`, way, good, 401, "is wrong", (body) => SIGNERS[way](body, wrongKey)],
    ]),
    ...["hmac", "standard", "stripe"].map(
      (way): Case => [`the ${way} proof of another body`, way, good, 401, "is wrong", () => SIGNERS[way]("{}")],
    ),
    ...["standard", "stripe"].flatMap((way): Case[] => [
      [`an old ${way} proof`, way, good, 401, "not within 5 minutes", late(way, 6)],
      [`a future ${way} proof`, way, good, 401, "not within 5 minutes", late(way, -6)],
    ]),
    ["an old proof under a new time", "standard", good, 401, "is wrong", retimed],
    ["a signature without its prefix", "hmac", good, 401, 'start with "sha256="', () => ({ "x-signature": "00" })],
    ["a body of yesterday", "batch", { items: [good, made("a", { at: minutesAgo(25 * 60) })] }, 401, "24 hours"],
    ["a large body", "hmac", made("a", { pad: "x".repeat(2 ** 20) }), 413, "--max-event-bytes"],
    ["a large batch", "batch", { items: [], pad: "x".repeat(6 * 2 ** 20) }, 413, "--max-batch-bytes"],
    ["a large item", "batch", { items: [good, made("a", { pad: "x".repeat(2 ** 20) })] }, 413, "event 2 of"],
    ["too many items", "batch", { items: Array(1001).fill(good) }, 413, "--max-batch-events"],
    ["deep nesting", "hmac", `${"[".repeat(101)}${"]".repeat(101)}`, 400, "--max-nesting"],
    ["broken JSON", "hmac", `{"password": ${PLANTED}}`, 400, "not valid JSON"],
    ["a failing expression", "batch", { items: [good, { type: "made" }] }, 400, "item 2: spec.event.subject"],
    ["an absent key", "hmac", { type: "made" }, 400, cel("body.name")],
    ["a fault that would quote the body", "number", { count: PLANTED }, 400, "spec.event.type"],
    ["a map as a subject", "hmac", { type: "made", name: { a: PLANTED } }, 400, "must give a number, or a text"],
    ["no list for each", "batch", { items: "a" }, 400, "must give a list"],
    ["a resource change", "hmac", { type: "dev.knative.apiserver.resource.add", name: "a" }, 400, "resource changes"],
    ["a type of fairlead's", "hmac", { type: "dev.fairlead.git.pushed", name: "a" }, 400, "own types"],
    ["a Webhook without its Secret", "lost", good, 503, "fairlead status"],
    ["no Webhook", "nowhere", good, 404, "no such Webhook"],
  ];

  test.each(cases)("%s", async (...[_what, hook, body, status, says, sign]) => {
    const [before, begun] = [await queued(), Date.now()];
    const answer = await post(run.url, hook, body, sign);
    expect(Date.now() - begun).toBeLessThan(5000);
    expect(answer).toMatchObject({ status, error: { message: expect.stringContaining(says) } });
    expect(JSON.stringify(answer)).not.toMatch(LEAK);
    expect(await queued()).toBe(before);
  });

  test("an expression that runs out of time gets less of it for the sender's retries", async () => {
    const slow = { list: [...Array(2000).keys()] };
    expect(await post(run.url, "slow", slow)).toMatchObject({
      status: 400,
      error: { message: expect.stringMatching(/scriptMs\)$/) },
    });
    expect((await post(run.url, "slow", slow)).error.message).toContain("a tenth");
    expect((await post(run.url, "slow", { list: [1] })).status).toBe(202);
  });

  test("status and explain count the refusals, and show the last few", async () => {
    const ofHmac = cases.filter(([, hook]) => hook === "hmac").length;
    const statusOf = async (name: string) =>
      (await run.api.status()).webhooks.find(({ webhook }) => webhook === `default/${name}`);
    await expect.poll(() => statusOf("hmac")).toMatchObject({ refused: ofHmac, rules: ["Automation/default/named"] });
    expect((await statusOf("hmac")).refusals).toHaveLength(5);
    expect((await statusOf("lost")).reason.message).toBe("there is no Secret/default/absent");

    const { stdout } = await operate("status");
    expect(stdout).toContain("1 Webhook refusing every request");
    expect(stdout).toContain("default/hmac: POST /hooks/default/hmac, for Automation/default/named");
    const explained = (await operate("explain", "--rule", "Webhook/default/stripe")).stdout;
    expect(explained).toContain("the t of Stripe-Signature is not within 5 minutes of now");
    expect(await run.metrics()).toMatch(/^fairlead_events_refused_total\{code="Unauthorized"\} \d\d/m);
    expect(stdout + explained + run.log() + (await run.metrics())).not.toMatch(LEAK);
  });

  test.skipIf(!browserAvailable)("so does the console", async () => {
    const browser = await startBrowser();
    onTestFinished(() => browser.close());
    const { page } = await openConsole(browser, `${run.url}/#/health`, `${PLANTED}-operate`);
    const card = (name: string) => page.locator("article", { hasText: `POST /hooks/default/${name}` }).innerText();
    expect(await card("stripe")).toMatch(/5 requests refused.*not within 5 minutes/s);
    expect(await card("lost")).toMatch(/no Secret\/default\/absent.*No rule names its channel/s);
    expect(await page.content()).not.toMatch(LEAK);

    await page.locator('[aria-label="Rules by clusters"] a', { hasText: "lost" }).click();
    await expect
      .poll(() => page.locator("main").innerText())
      .toMatch(/Webhook\/default\/lost\s+.?\s*failed.*It refuses every request.*kind: Webhook/s);
    expect(await page.locator("main").innerText()).not.toMatch(/There is no rule|Pause|Instances/);
  });
});

function publish({ headers, body }: Message, token = `${PLANTED}-one`, path = "/events") {
  const init = { method: "POST", headers: { ...headers, authorization: `Bearer ${token}` }, body };
  return answerOf(fetch(run.url + path, init as RequestInit));
}

const cloudEvent = (subject: string, more = {}) =>
  new CloudEvent({ id: `sdk/${subject}`, source: "urn:sdk", type: "made", subject, data: { a: "ä" }, ...more });
const inBatch = (event: CloudEvent<unknown>): Message => ({
  headers: { "content-type": "application/cloudevents-batch+json" },
  body: JSON.stringify([event]),
});
const SENDERS = {
  binary: emitterFor((message) => publish(message), { mode: Mode.BINARY }),
  structured: emitterFor((message) => publish(message), { mode: Mode.STRUCTURED }),
  batch: (event: CloudEvent<unknown>) => publish(inBatch(event)),
};

describe("publishers", () => {
  test.each(Object.keys(SENDERS))("the cloudevents package sends in %s mode, but not as a Webhook", async (mode) => {
    expect(await SENDERS[mode](cloudEvent(mode))).toMatchObject({ status: 202 });
    await expect.poll(() => has("any", mode)).toBe(true);
    const forged = await SENDERS[mode](cloudEvent("forged", { channel: "hooks/default/hmac" }));
    expect(forged).toMatchObject({ status: 403, error: { message: expect.stringContaining("only from its Webhook") } });
  });

  test("neither the path nor Try it can name a Webhook's channel", async () => {
    for (const path of ["/events/hooks/default/hmac", "/events/hooks%2Fdefault%2Fhmac"])
      expect((await publish(inBatch(cloudEvent("forged")), undefined, path)).status).toBe(403);
    const body = JSON.stringify(cloudEvent("forged", { channel: "hooks/default/hmac" }));
    expect((await publish({ headers: {}, body }, `${PLANTED}-operate`, "/api/v1/console/try")).status).toBe(403);
  });

  test("an event's outcome is told to the tokens that sent it and to operators", async () => {
    const event = cloudEvent("asked");
    const ask = (who?: string, about: { id: string; source: string } = event) =>
      askAbout(run.url, about, who && `${PLANTED}-${who}`);
    await publish(inBatch(event));
    await expect.poll(() => ask("one")).toMatchObject({ status: 200, verdict: "done", result: "delivered" });
    const answer = await ask("one");
    expect(answer.decisions).toMatchObject([
      { outcome: { targets: [{ cluster: "default/edge", result: "delivered" }] } },
    ]);
    expect(answer.instances).toMatchObject([{ deliveries: [{ outputs: { url: "https://asked" } }] }]);
    expect(JSON.stringify(answer)).not.toMatch(/choosy|wild|profile|sender/);
    expect(await ask("operate")).toEqual(answer);

    const unknown = await ask("two", { id: "never", source: event.source });
    expect(unknown).toMatchObject({ status: 404, error: { code: "UnknownEvent" } });
    expect(await ask("two")).toEqual(unknown);
    expect(await ask("one", { id: event.id, source: "other" })).toEqual(unknown);
    expect([(await ask()).status, (await ask("three")).status]).toEqual([401, 401]);
    expect((await ask("one", { id: event.id, source: "" })).status).toBe(400);

    await publish(inBatch(event), `${PLANTED}-two`);
    await expect.poll(() => ask("two")).toMatchObject({ status: 200, duplicates: 1 });
    expect((await ask("one")).status).toBe(200);
  });

  const send = (to: string, type: string, subject: string, ...flags: string[]) =>
    fairlead(["send", "--to", to, "--wait", "--source", "cli", "--type", type, "--subject", subject, ...flags], {
      env: { FAIRLEAD_PUBLISH_TOKEN: `${PLANTED}-one` },
    });

  test("send --wait needs only the publishing token, also through a grace", async () => {
    expect(await send(run.url, "made", "waited")).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/output url: "https:\/\/waited"/),
    });
    const { status, stdout } = await send(run.url, "gone", "waited");
    expect([status, has("any", "waited")]).toEqual([0, false]);
    expect(stdout).toContain("default/edge: withdrawn");
    expect(stdout).not.toMatch(/withdrawn: until/);
    expect(await send(run.url, "unheard", "waited")).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/unmatched/),
    });
  });

  test("against a server without GET /events/ID, it needs the operating token and says so", async () => {
    const older = createServer(async (request, response) => {
      const { method, url } = request;
      const headers = request.headers as Record<string, string>;
      const path = method === "GET" && url.startsWith("/events/") ? "/no-such-route" : url;
      const body = method === "POST" ? Buffer.concat(await request.toArray()) : undefined;
      const answer = await fetch(run.url + path, { method, headers, body });
      response.writeHead(answer.status, { "content-type": "application/json" }).end(await answer.text());
    });
    await once(older.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => older.close().closeAllConnections());
    const url = `http://127.0.0.1:${(older.address() as AddressInfo).port}`;
    const [without, given] = await Promise.all([
      send(url, "made", "older"),
      send(url, "made", "oldest", "--operate-token", `${PLANTED}-operate`),
    ]);
    expect([without.status, given.status]).toEqual([1, 0]);
    expect(without.stderr).toContain("--wait needs --operate-token");
    expect(run.log()).not.toContain(SECRET);
  });
});

test.each(TIMED)("a replayed %s proof is refused and queues nothing, also with more in its header", async (way) => {
  const body = JSON.stringify(made(`replayed-${way}`));
  const headers = SIGNERS[way](body);
  const before = Number((await queued()) ?? 0);
  const answers = await Promise.all([1, 2, 3].map(() => post(run.url, way, body, () => headers)));
  expect(answers.map(({ status }) => status).sort()).toEqual([202, 401, 401]);
  const [name, more] = way === "stripe" ? ["stripe-signature", ",v1=00"] : ["webhook-signature", " v1,AAAA"];
  expect(await post(run.url, way, body, () => ({ ...headers, [name]: headers[name] + more }))).toMatchObject({
    status: 401,
    error: { message: expect.stringContaining("is a replay") },
  });
  expect(Number(await queued())).toBe(before + 1);
});
