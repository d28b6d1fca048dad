import { request } from "node:http";
import { CloudEvent, HTTP } from "cloudevents";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createPublisher } from "../../shared/index.ts";
import { type Fairlead, fairlead, startFairlead } from "../support/fairlead.ts";
import { temporaryFolder } from "../support/folders.ts";
import { directory, event, rule } from "../support/objects.ts";
import { scenario, testFolder } from "../support/scenario.ts";

const STRUCTURED = { "content-type": "application/cloudevents+json" };
const BATCH = { "content-type": "application/cloudevents-batch+json" };
const BINARY = { "ce-specversion": "1.0", "ce-id": "1", "ce-source": "shop", "ce-type": "create" };
const json = (more: object) => JSON.stringify(event("shop", "x", more));

async function post(url: string, headers: object, body: unknown) {
  const response = await fetch(url, { method: "POST", headers, body, duplex: "half" });
  return { status: response.status, message: (await response.json()).error?.message };
}

describe("a request that is refused", () => {
  const folder = temporaryFolder();
  let run: Fairlead;
  beforeAll(async () => {
    run = await startFairlead([
      "--rules",
      folder.write("rules/all.yaml", [...rule("shop"), directory("a")]),
      "--state",
      folder.at("state"),
    ]);
  });
  afterAll(async () => {
    await run.stop();
    folder.remove();
  });

  test.each([
    { when: "is not JSON", body: "{ secret-text", status: 400, cause: "not valid JSON" },
    { when: "is empty", body: "", status: 400, cause: "the body is empty" },
    { when: "is not UTF-8", body: Buffer.of(0x22, 0xff, 0x22), status: 400, cause: "not valid UTF-8" },
    { when: "is a list", body: "[]", status: 400, cause: "must be a JSON object" },
    { when: "has no id", body: json({ id: undefined }), status: 400, cause: '"id" is missing' },
    { when: "has a number for its id", body: json({ id: 1 }), status: 400, cause: '"id" must be a non-empty string' },
    {
      when: "has another version",
      body: json({ specversion: "0.3" }),
      status: 400,
      cause: '"specversion" must be "1.0"',
    },
    { when: "has an impossible date", body: json({ time: "2026-02-30T00:00:00Z" }), status: 400, cause: "RFC 3339" },
    {
      when: "is from the future",
      body: json({ time: new Date(Date.now() + 3_600_000) }),
      status: 400,
      cause: "5 minutes",
    },
    { when: "has an upper-case attribute", body: json({ Subject: "x" }), status: 400, cause: '"Subject"' },
    { when: "has a map for an attribute", body: json({ extra: {} }), status: 400, cause: '"extra" must be' },
    { when: "has both kinds of data", body: json({ data_base64: "AA==" }), status: 400, cause: "both" },
    { when: "names a cluster wrongly", body: json({ cluster: "a" }), status: 400, cause: "namespace/name" },
    { when: "stamps itself", body: json({ fairleadreceived: "0" }), status: 400, cause: "reserved" },
    {
      when: "changes no resource",
      body: json({ type: "dev.fairlead.resource.changed" }),
      status: 400,
      cause: "metadata.name",
    },
    {
      when: "nests too deeply",
      body: json({ data: "X" }).replace('"X"', "[".repeat(90_000) + "]".repeat(90_000)),
      status: 400,
      cause: "100 levels",
    },
    { when: "is too large", body: json({ data: "x".repeat(2 ** 20) }), status: 413, cause: "--max-event-bytes" },
    {
      when: "streams too much",
      body: new Blob([json({ data: "x".repeat(2 ** 21) })]).stream(),
      status: 413,
      cause: "--max-event-bytes",
    },
    {
      when: "has too many events",
      headers: BATCH,
      body: `[${Array(1001).fill(json({}))}]`,
      status: 413,
      cause: "--max-batch-events",
    },
    {
      when: "is too large a batch",
      headers: BATCH,
      body: `[${Array(7).fill(json({ data: "x".repeat(1e6) }))}]`,
      status: 413,
      cause: "--max-batch-bytes",
    },
    {
      when: "has one large event in a batch",
      headers: BATCH,
      body: `[${json({ data: "x".repeat(2e6) })}]`,
      status: 413,
      cause: "event 1 of the batch",
    },
    {
      when: "has one bad event in a batch",
      headers: BATCH,
      body: `[${json({})},${json({ type: "" })}]`,
      status: 400,
      cause: "event 2 of the batch",
    },
    {
      when: "has the wrong content type",
      headers: { "content-type": "application/json" },
      body: json({}),
      status: 400,
      cause: "application/cloudevents+json",
    },
    {
      when: "is in another format",
      headers: { "content-type": "application/cloudevents+avro" },
      body: "x",
      status: 415,
      cause: "JSON",
    },
    {
      when: "has a bad escape in a header",
      headers: { ...BINARY, "ce-subject": "%C0%A0" },
      body: "",
      status: 400,
      cause: "ce-subject",
    },
    {
      when: "comes from a web page",
      headers: { ...STRUCTURED, origin: "https://shop.example" },
      body: json({}),
      status: 403,
      cause: "browser",
    },
  ])(
    "because it $when gets $status with the cause, and queues nothing",
    async ({ headers = STRUCTURED, body, status, cause }) => {
      const answer = await post(`${run.url}/events`, headers, body);
      expect(answer).toEqual({ status, message: expect.stringContaining(cause) });
      expect(answer.message).not.toContain("secret-text");
      expect(await run.metrics()).toContain("fairlead_events_accepted_total 0");
    },
  );

  test("because another host name led to loopback gets 403", async () => {
    const status = await new Promise((done) =>
      request(`${run.url}/api/v1/status`, { headers: { host: "shop.example" } }, (r) =>
        done(r.resume().statusCode),
      ).end(),
    );
    expect(status).toBe(403);
  });

  test("because of a misspelt parameter pauses nothing", async () => {
    expect((await post(`${run.url}/api/v1/pause?rules=shop`, {}, "")).status).toBe(400);
    expect((await run.api.status()).paused).toBe(false);
  });
});

test("binary, structured and batch mode all arrive, and the metrics count them", async () => {
  const run = await scenario([...rule("shop"), directory("a")]);
  const url = `${run.url}/events`;
  for (const mode of ["binary", "structured"]) {
    const { headers, body } = HTTP[mode](
      new CloudEvent({ source: "shop", type: "create", subject: mode, data: { value: mode } }),
    );
    expect((await post(url, headers, body)).status).toBe(202);
  }
  const headers = {
    ...BINARY,
    "ce-subject": '"quoted%2dname"',
    "ce-note": "caf%C3%a9 100%",
    "content-type": "Application/vnd.shop+JSON; charset=UTF-8",
  };
  await post(url, headers, '{"value":"é"}');
  await post(url, STRUCTURED, `\ufeff${json({ subject: "bom", time: null })}\r\n`);
  const receipts = await createPublisher(run).publish(
    [1, 2].map((n) => ({ source: "shop", type: "create", subject: `batch-${n}`, data: { value: "v" } })),
  );
  expect(new Set(receipts.map(({ id }) => id)).size).toBe(2);

  await run.quiet();
  expect(run.files().map((name) => /([\w-]+)\.yaml/.exec(name)[1])).toEqual([
    "batch-1",
    "batch-2",
    "binary",
    "bom",
    "quoted-name",
    "structured",
  ]);
  expect((await run.api.explain({ event: "1" })).events[0].attributes.note).toBe("café 100%");
  expect((await run.metrics()).split("\n")).toEqual(
    expect.arrayContaining([
      "fairlead_events_accepted_total 6",
      'fairlead_decisions_total{rule="EventTrigger/shop",action="Create"} 6',
      'fairlead_object_changes_total{cluster="default/a",action="created"} 6',
      "fairlead_event_to_delivery_seconds_count 6",
      'fairlead_cluster_ready{cluster="default/a"} 1',
    ]),
  );
  expect((await fetch(`${run.url}/healthz`)).status).toBe(200);
});

test("publishing and operating take different tokens, and a publishing token can be limited", async () => {
  const tokens = testFolder().write(
    "tokens.yaml",
    "- { role: publish, token: limited, clusters: [default/a], channels: [orders] }\r\n",
  );
  const env = { FAIRLEAD_PUBLISH_TOKEN: "publisher", FAIRLEAD_OPERATE_TOKEN: "operator" };
  const run = await scenario([...rule("shop"), directory("a")], ["--tokens-file", tokens], { env, token: "operator" });
  const publish = async (token: string | undefined, more = {}, path = "") =>
    (
      await post(
        `${run.url}/events${path}`,
        { ...STRUCTURED, ...(token && { authorization: `Bearer ${token}` }) },
        json(more),
      )
    ).status;
  expect(await Promise.all([undefined, "wrong", "operator", "publisher"].map((token) => publish(token)))).toEqual([
    401, 401, 401, 202,
  ]);

  const here = { cluster: "default/a" };
  expect(await publish("limited", here, "/orders")).toBe(202);
  expect(await publish("limited", {}, "/orders")).toBe(403);
  expect(await publish("limited", { cluster: "default/b" }, "/orders")).toBe(403);
  expect(await publish("limited", { ...here, channel: "orders" }, "/admin")).toBe(403);

  expect(await run.cli("status", "--token", "publisher")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("401"),
  });
  expect((await run.cli("status", "--token", "operator")).status).toBe(0);
  const sent = await fairlead(
    [
      "send",
      "--to",
      run.url,
      "--source",
      "shop",
      "--type",
      "create",
      "--subject",
      "y",
      "--data",
      '{"value":0}',
      "--wait",
    ],
    { env },
  );
  expect([sent.status, run.read("a/shop/configmap/y.yaml").data]).toEqual([0, { value: "0" }]);
  const ending = ["--source", "shop", "--type", "delete", "--subject", "y"];
  const followed = await run.cli("send", ...ending, "--token", "publisher", "--wait");
  expect(followed).toMatchObject({ status: 0, stdout: expect.stringContaining("default/a: withdrawn") });
  expect(run.read("a/shop/configmap/y.yaml")).toBeUndefined();
  expect(run.log()).not.toMatch(/publisher|operator/);
});

test("run refuses an outside address without a token, and one token for both roles", async () => {
  const folder = testFolder();
  const start = (...flags: string[]) =>
    fairlead(["run", "--rules", folder.write("r.yaml", rule("shop")), "--state", folder.at("state"), ...flags]);
  expect(await start("--listen", "0.0.0.0:0")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("needs a token"),
  });
  expect((await start("--listen", ":0")).stderr).toContain("listening on every address needs a token");
  const same = await start("--listen", "127.0.0.1:0", "--publish-token", "t", "--operate-token", "t");
  expect(same).toMatchObject({ status: 1, stderr: expect.stringContaining("different") });
});

test("limits are settings", async () => {
  const run = await scenario([...rule("shop"), directory("a")], ["--max-event-bytes", "1KiB"], {
    env: { FAIRLEAD_MAX_RENDERED_BYTES: "300" },
  });
  await expect(run.send(event("shop", "x", { data: { value: "x".repeat(1024) } }))).rejects.toThrow(/^413/);
  const { events } = await run.handle(event("shop", "x", { data: { value: "x".repeat(400) } }));
  expect(events[0].decisions[0].reason).toMatchObject({ code: "SizeLimit", message: expect.stringContaining("300") });
});

test("send --wait ends with 1 when nothing matches or time runs out, and a stopped system is named", async () => {
  const run = await scenario([...rule("shop"), directory("a")]);
  const send = (from: string) =>
    run.cli(
      "send",
      "--source",
      from,
      "--type",
      "create",
      "--subject",
      "x",
      "--data",
      '{"value":1}',
      "--wait",
      "--timeout",
      "500ms",
    );
  expect(await send("shops")).toMatchObject({ status: 1, stdout: expect.stringContaining("no match") });
  await run.api.pause({});
  expect(await send("shop")).toMatchObject({ status: 1, stdout: expect.stringContaining("has not taken effect yet") });
  expect((await run.cli("explain", "--rule", "shop")).stdout).toContain("default/a: paused: everything is paused");
  expect((await run.cli("explain", "never-sent")).status).toBe(1);
  await run.stop();
  expect(await send("shop")).toMatchObject({ status: 1, stderr: expect.stringContaining(`cannot reach ${run.url}`) });
});
