import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { AckPolicy, RetentionPolicy } from "@nats-io/jetstream";
import { describe, expect, onTestFinished, test } from "vitest";
import { automation } from "../automation/support.ts";
import { configMapIn, directory, event, rule, source, template, trigger } from "../support/objects.ts";
import { scenario, testFolder } from "../support/scenario.ts";
import { issue, issueByIntermediate } from "../testbed/certificates.ts";
import { natsAvailable } from "../testbed/nats.ts";
import { core, listening, natsSecret, streams, testBroker } from "./support.ts";

type Run = Awaited<ReturnType<typeof scenario>>;
const documents = (settings: object | string) => [directory("edge"), ...rule("users"), natsSecret(settings)];
const names = (run: Run) => () => run.files().flatMap((file) => /configmap\/(.*)\.yaml$/.exec(file)?.[1] ?? []);
const troubles = (run: Run) => async () => (await run.api.status()).clusters[0].watches.map(({ reason }) => reason);
const DRY_RUN = { env: { FAIRLEAD_DRY_RUN: "true" } };

describe.skipIf(!natsAvailable)("a broker that the files name", () => {
  test("is listened to for an Automation that names a channel", async () => {
    const broker = await testBroker();
    const alone = automation({ when: { event: { channel: "users.e*" } }, until: undefined });
    const run = await scenario([directory("edge"), alone, natsSecret(core(broker.url, ["users.*"]))]);
    await listening(run);
    await broker.publish("users.us", event("users", "other"));
    await broker.publish("users.eu", event("users", "taken"));
    await expect.poll(names(run)).toEqual(["taken"]);
  });

  test("takes every mode, for all clusters or the one named, and refuses the rest without its data", async () => {
    const broker = await testBroker();
    const run = await scenario(
      [...documents(core(broker.url, ["users.*", "users.>", "hooks/default/saas"])), directory("other")],
      ["--log-level", "debug"],
    );
    await listening(run);
    const binary = { "Ce-Specversion": "1.0", "ce-source": "users", "ce-type": "create" };
    const refused = [
      "planted-text",
      { planted: "planted-text" },
      event("users", "posing", { type: "dev.fairlead.resource.listed" }),
      event("urn:fairlead:watch", "posing"),
      event("users", "posing", { fairleadsubscription: "x" }),
      event("users", "posing", { type: "dev.fairlead.resource.changed", data: natsSecret("planted-text") }),
    ];
    for (const body of refused) await broker.publish("users.eu", body);
    await broker.publish("hooks/default/saas", event("users", "forged"));
    await broker.publish("users.eu", event("users", "avro"), { "Content-Type": "application/cloudevents+avro" });
    await broker.publish("users.eu", event("users", "bare", { id: "bare", channel: "claimed" }));
    await broker.publish("users.eu", event("users", "one", { cluster: "default/other" }), {
      "Content-Type": "application/cloudevents+json",
    });
    await broker.publish("users.eu", [event("users", "batch")], {
      "content-type": "application/cloudevents-batch+json",
    });
    await broker.publish(
      "users.eu",
      { value: "nats" },
      { ...binary, "ce-id": "1", "ce-subject": "binary", "ce-datacontenttype": "application/json" },
    );
    await broker.publish(
      "users.eu",
      { value: "http" },
      { ...binary, "ce-id": "2", "ce-subject": "typed", "Content-Type": "application/json" },
    );

    const everywhere = ["bare", "batch", "binary", "typed"];
    await expect.poll(names(run)).toEqual([...everywhere, ...[...everywhere, "one"].sort()]);
    expect(run.read("edge/users/configmap/binary.yaml").data).toEqual({ value: "nats" });
    expect((await run.api.explain({ event: "bare" })).events).toMatchObject([
      { attributes: { channel: "users.eu" }, duplicates: 0 },
    ]);
    const metrics = await run.metrics();
    for (const [code, count] of Object.entries({ Malformed: 5, Forbidden: 2, Unsupported: 1 })) {
      expect(metrics).toContain(`fairlead_events_refused_total{code="${code}"} ${count}\n`);
    }
    expect(metrics).toContain("fairlead_events_accepted_total 5\n");
    expect(run.log()).toContain("the body is not valid JSON");
    expect(run.log()).not.toContain("planted-text");
  });

  test("an EventSource's subject matches the message's subject or the configured wildcard", async () => {
    const broker = await testBroker();
    const on = (name: string, subject: string) => [
      source(name, { messagingMatchCriteria: [{ subject }] }),
      trigger(name),
      template(name, configMapIn(name)),
    ];
    const rules = [...on("concrete", "^orders\\.eu$"), ...on("wildcard", "orders.>"), ...on("neither", "^orders$")];
    const run = await scenario([directory("edge"), ...rules, natsSecret(core(broker.url, ["orders.>"]))]);
    await listening(run);
    await broker.publish("orders.eu", event("shop", "a"));
    await broker.publish("orders.us", event("shop", "b"));
    await expect
      .poll(() => run.files().filter((file) => file.includes("configmap")))
      .toEqual(["edge/concrete/configmap/a.yaml", "edge/wildcard/configmap/a.yaml", "edge/wildcard/configmap/b.yaml"]);
  });

  test("follows edits, keeps the last good settings, and shows each trouble without a credential", async () => {
    const users = `[{ user: ada, password: planted-right, permissions: { subscribe: { deny: [closed] } } }]`;
    const broker = await testBroker(`authorization { users: ${users} }`, { user: "ada", pass: "planted-right" });
    const as = (password: string, subjects: string[]) =>
      core(broker.url, subjects, { user: { user: "ada", password } });
    const run = await scenario(documents(as("planted-wrong", ["one"])), ["--log-level", "debug"]);
    await expect
      .poll(troubles(run))
      .toEqual([{ code: "BrokerRefused", message: `one at 127.0.0.1:${broker.port}: Authorization Violation` }]);
    const shown = (await run.cli("status")).stdout;
    expect(shown).toMatch(/cannot watch NATS: .*Authorization Violation/);

    await run.edit(documents(as("planted-right", ["one", "closed"])));
    await expect
      .poll(troubles(run))
      .toEqual([
        { code: "BrokerRefused", message: expect.stringMatching(/^[^;]*Permissions Violation.*"closed"[^;]*$/) },
      ]);
    await broker.publish("one", event("users", "a"));
    await expect.poll(names(run)).toEqual(["a"]);

    await run.edit(documents(core(broker.url.replace("//", "//ada:planted-right@"), ["two"])));
    await expect.poll(troubles(run)).toEqual([]);
    await run.edit(documents('{"nats": planted-right'));
    await expect.poll(troubles(run)).toMatchObject([{ code: "BrokerMisconfigured" }]);
    await broker.publish("one", event("users", "unheard"));
    await broker.publish("two", event("users", "b"));
    await expect.poll(names(run)).toEqual(["a", "b"]);
    expect(run.log() + shown + (await run.metrics())).not.toContain("planted");
  });

  test("connects with a token, a client certificate and an intermediate CA, and trusts no other", async () => {
    const folder = testFolder();
    const { ca, server } = issueByIntermediate(folder.path);
    const client = issue(folder.path, "client");
    const broker = await testBroker(
      `tls { cert_file: "${server.certFile}", key_file: "${server.keyFile}", ca_file: "${client.certFile}", verify: true, timeout: 30 }
       authorization { token: planted-token }`,
      {
        token: "planted-token",
        tls: {
          ca: ca.cert,
          allowPartialTrustChain: true,
          cert: client.cert,
          key: client.key,
          host: "127.0.0.1",
        } as object,
      },
    );
    const trusting = (rootCA: string) =>
      documents(
        core(broker.url, ["one"], {
          token: "planted-token",
          clientCert: { certPem: client.cert, keyPem: btoa(client.key) },
          rootCA,
        }),
      );
    const run = await scenario(trusting(client.cert));
    await expect.poll(troubles(run)).toMatchObject([{ message: expect.stringMatching(/unable to .* certificate/) }]);
    await run.edit(trusting(btoa(ca.cert)));
    await listening(run);
    await broker.publish("one", event("users", "a"));
    await expect.poll(names(run)).toEqual(["a"]);
    expect(run.log()).not.toMatch(/planted|BEGIN/);
  });

  test("a broker that never answers delays neither other input nor the end", async () => {
    const silent = createServer().listen(0, "127.0.0.1");
    await once(silent, "listening");
    onTestFinished(() => void silent.close());
    const dialled = once(silent, "connection");
    const broker = await testBroker();
    await broker.addStream("USERS", ["users"]);
    const url = `127.0.0.1:${(silent.address() as AddressInfo).port}`;
    const run = await scenario(documents({ ...core(url, ["users"]), ...streams(broker.url, "USERS") }));
    await Promise.all([dialled, listening(run)]);
    await broker.store("users", event("users", "a"));
    await run.send(event("users", "b"));
    await expect.poll(names(run)).toEqual(["a", "b"]);
    expect(await run.stop()).toBe(0);
  });

  test("a stream is waited for, read from now on, and never asked again for what was refused", async () => {
    const broker = await testBroker();
    await broker.addStream("USERS", ["users.*"]);
    await broker.store("users.in", event("users", "history"));
    const configuration = {
      url: broker.url,
      subjects: ["LATE"],
      streams: [{ name: "USERS", subjects: ["users.in", "users.out"] }],
    };
    const run = await scenario(documents({ jetstream: { configuration } }));
    await expect
      .poll(troubles(run))
      .toEqual([{ code: "BrokerRefused", message: expect.stringMatching(/LATE.*stream not found/) }]);
    await broker.addStream("LATE", ["late"]);
    await listening(run, 2);
    await broker.store("users.in", "not an event");
    await broker.store("users.other", event("users", "unasked"));
    for (const subject of ["users.in", "users.out", "late"]) await broker.store(subject, event("users", subject));
    await expect.poll(names(run)).toEqual(["late", "users.in", "users.out"]);
    const settled = {
      name: expect.stringMatching(/^fairlead_all_/),
      num_ack_pending: 0,
      num_pending: 0,
      num_redelivered: 0,
    };
    await expect.poll(() => broker.consumers("USERS")).toMatchObject([settled, settled]);

    const [{ name }] = await broker.consumers("LATE");
    await (await broker.manager()).consumers.delete("LATE", name);
    await listening(run, 3);
    await broker.store("late", event("users", "again"));
    await expect.poll(names(run)).toContain("again");
  });

  test("the permissions in the manual are enough, and a lack of them is named", async () => {
    const publish = ["$JS.API.INFO", "$JS.API.STREAM.INFO.*", "$JS.API.CONSUMER.>", "$JS.ACK.>"];
    const user = (name: string, permissions?: object) => ({ user: name, password: "planted", permissions });
    const users = [
      user("admin"),
      user("enough", { publish, subscribe: ["_INBOX.>"] }),
      user("reader", { publish: publish.slice(0, 2), subscribe: ["_INBOX.>"] }),
    ];
    const broker = await testBroker(`authorization ${JSON.stringify({ users })}`, { user: "admin", pass: "planted" });
    await broker.addStream("USERS", ["users"]);
    const as = (name: string) => documents(streams(broker.url.replace("//", `//${name}:planted@`), "USERS", ["users"]));
    const run = await scenario(as("reader"));
    await expect
      .poll(troubles(run))
      .toEqual([{ code: "BrokerRefused", message: expect.stringContaining('Publish to "$JS.API.CONSUMER.INFO') }]);
    await run.edit(as("enough"));
    await listening(run);
    await broker.store("users", event("users", "a"));
    await expect.poll(names(run)).toEqual(["a"]);
    await expect.poll(() => broker.consumers("USERS")).toMatchObject([{ num_ack_pending: 0 }]);
  });

  test("a backlog far over what may be in flight is read to its end, and the last of each subject wins", async () => {
    const broker = await testBroker();
    await broker.addStream("USERS", ["users"], { retention: RetentionPolicy.Workqueue });
    for (let n = 0; n < 1000; n++)
      await broker.publish("users", event("users", `user-${n % 2}`, { data: { value: `v${n}` } }));
    const run = await scenario(documents(streams(broker.url, "USERS")));
    const values = () => [0, 1].map((n) => run.read(`edge/users/configmap/user-${n}.yaml`)?.data.value);
    await expect.poll(values).toEqual(["v998", "v999"]);
    await expect.poll(run.metrics).toContain("fairlead_events_accepted_total 1000\n");
  });

  test("a login that is delivered again after its logout stays undone", async () => {
    const broker = await testBroker();
    await broker.addStream("USERS", ["users"]);
    const run = await scenario(documents(streams(broker.url, "USERS")));
    await listening(run);
    await run.stop();
    await broker.store("users", event("users", "ada", { id: "login" }));
    const [held] = await broker.fetch("USERS", (await broker.consumers("USERS"))[0].name, 1);
    await broker.store("users", event("users", "ada", { id: "logout", type: "delete" }));
    await run.start();
    const outcome = (id: string) => async () => (await run.api.explain({ event: id })).events[0]?.outcome;
    await expect.poll(outcome("logout")).toBeDefined();
    held.nak();
    await expect.poll(outcome("login")).toBe("stale");
    expect(names(run)()).toEqual([]);
  });

  test.each([
    { when: "it had one in hand", acknowledged: [0, 1], want: ["c", "d"] },
    { when: "it skipped one long ago", acknowledged: [1, 2], want: ["d"] },
  ])("goes on where Sveltos's consumer stopped when $when, and leaves that alone", async ({ acknowledged, want }) => {
    const broker = await testBroker();
    await broker.addStream("USERS", ["users"]);
    const { consumers } = await broker.manager();
    await consumers.add("USERS", { durable_name: "sveltos-agent", ack_policy: AckPolicy.Explicit });
    for (const subject of ["a", "b", "c", "d"]) await broker.store("users", event("users", subject));
    const taken = await broker.fetch("USERS", "sveltos-agent", 3);
    for (const index of acknowledged) await taken[index].ackAck();

    const run = await scenario(documents(streams(broker.url, "USERS", ["users"])));
    await expect.poll(names(run)).toContain("d");
    await run.quiet();
    expect(names(run)()).toEqual(want);
    expect(run.log().includes("sveltos-agent left 1 of the messages 1 to 3 unacknowledged")).toBe(want.length === 1);
    expect(await consumers.info("USERS", "sveltos-agent")).toMatchObject({ num_pending: 1, num_ack_pending: 1 });
  });

  test("a dry run takes nothing from a real one", async () => {
    const broker = await testBroker();
    await broker.addStream("USERS", ["stored"]);
    await broker.addStream("WORK", ["work"], { retention: RetentionPolicy.Workqueue });
    await broker.store("work", event("users", "work"));
    const jetstream = { configuration: { url: broker.url, subjects: ["USERS", "WORK"] } };
    const all = documents({ ...core(broker.url, ["plain"]), jetstream });
    const dry = await scenario(all, [], DRY_RUN);
    await listening(dry, 2);
    await expect.poll(dry.log).toContain("a dry run does not read a work queue");
    const real = await scenario(all);
    await listening(real, 3);
    for (let n = 0; n < 10; n++) {
      await broker.publish("plain", event("users", `plain-${n}`));
      await broker.store("stored", event("users", `stored-${n}`));
    }
    await expect.poll(names(real)).toHaveLength(21);
    await expect.poll(dry.metrics).toContain("fairlead_events_accepted_total 20\n");
    const temporary = (await broker.consumers("USERS")).filter(({ config }) => config.inactive_threshold);
    expect(temporary).toMatchObject([{ name: expect.stringMatching(/_dry-run$/) }]);
  });
});
