// `fairlead run` with a real provider: the routes, the console and the commands.
import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { stringify } from "yaml";
import { signInStepsAt } from "../../cli/sign-ins.ts";
import { remoteAudit, remoteOperations } from "../../shared/adapters/http/client.ts";
import { SYSTEM_ACTORS } from "../../shared/model/audit.ts";
import { textOf } from "../console/support.ts";
import { type Fairlead, fairlead, launch, startFairlead } from "../support/fairlead.ts";
import { temporaryFolder } from "../support/folders.ts";
import { configMapIn, directory, event, source, template, trigger } from "../support/objects.ts";
import { browserAvailable, startBrowser } from "../testbed/browser.ts";
import { issueByIntermediate } from "../testbed/certificates.ts";
import { CLIENT_ID, startOidc, type TestOidc } from "../testbed/oidc.ts";
import { startTinyproxy, tinyproxyAvailable } from "../testbed/tinyproxy.ts";
import { people, tokenAt, whoami } from "./support.ts";

const STATIC = "a-static-operating-token";
const ENTRIES = [
  { name: "break-glass", role: "operate", token: STATIC },
  { group: "platform", role: "operate" },
  { group: "senders", role: "publish" },
  { group: "payments", role: "edit", rules: { matchLabels: { team: "payments" } } },
  { email: "viewer@example.com", role: "view" },
];

const folder = temporaryFolder();
let provider: TestOidc;
let system: Fairlead;
let replica: Fairlead;
let browser: Browser;
/** What the system answered before the provider had ever been up. */
let atStart: object[];

/** All have one store key, as replicas do. */
function start(name: string, flags: string[], env = {}) {
  const args = ["--rules", folder.at("rules"), "--state", folder.at(name), "--tokens-file", folder.at("tokens.yaml")];
  return startFairlead([...args, ...flags], { token: STATIC, env: { FAIRLEAD_STORE_KEY: "k".repeat(32), ...env } });
}

/** Resolves once the system has read the file again. */
async function setEntries(entries: object[]): Promise<void> {
  const readings = () => system.log().split("tokens read again").length;
  const before = readings();
  folder.write("tokens.yaml", stringify(entries));
  await vi.waitUntil(() => readings() > before, { timeout: 30_000 });
}

beforeAll(async () => {
  const notes = { ...trigger("notes"), metadata: { name: "notes", labels: { team: "payments" } } };
  folder.write("rules/all.yaml", [directory("edge"), source("notes"), notes, template("notes", configMapIn("notes"))]);
  folder.write("tokens.yaml", stringify(ENTRIES));
  provider = await startOidc({ people: people() });
  const variables = { FAIRLEAD_OIDC_ISSUER: provider.issuer, FAIRLEAD_OIDC_CLIENT_ID: CLIENT_ID };
  await provider.down();
  [system, replica, browser] = await Promise.all([
    start("one", provider.flags),
    start("other", ["--dry-run"], variables),
    browserAvailable ? startBrowser() : undefined,
  ]);
  atStart = [await whoami(system.url, STATIC), await whoami(system.url, await provider.sign({}))];
  await provider.up();
});
afterAll(async () => {
  await Promise.all([system?.stop(), replica?.stop(), browser?.close(), provider?.stop()]);
  folder.remove();
});
beforeEach(() => void Object.assign(provider.settings, { idTokenSeconds: 3600, alwaysRefresh: false }));

describe("the routes", () => {
  test("take static tokens while the provider has never been up, and JWTs once it is", async () => {
    expect(atStart).toMatchObject([{ name: "break-glass" }, { status: 503, code: "Unavailable" }]);
    await expect.poll(system.log).toMatch(/ECONNREFUSED.*keys cannot be read/);
    const jwt = await provider.sign({ groups: ["platform"] });
    expect(await whoami(system.url, jwt)).toMatchObject({ name: "someone", proof: "jwt" });
  });

  test("refuse an expired token, and an email that is not verified", async () => {
    const expired = await provider.sign({ groups: ["platform"], exp: 1 });
    expect(await whoami(system.url, expired)).toMatchObject({ status: 401, message: "the sign-in has expired" });
    expect(await whoami(system.url, await tokenAt(system.url, provider, "unverified"))).toMatchObject({
      status: 403,
      message: "no entry gives a role to unverified, who has no verified email and no groups",
    });
  });

  test.each([...Object.values(SYSTEM_ACTORS), "Webhook/default/shop", "webhooks/github"])(
    "record someone whose sub is %s under another name, whether allowed or refused",
    async (sub) => {
      for (const groups of [["platform"], []]) {
        const token = await provider.sign({ sub, groups });
        await remoteOperations({ url: system.url, token })
          .resume({ rule: "notes" })
          .catch(() => {});
      }
      const resumesBy = async (actor: string) =>
        (await remoteAudit({ url: system.url, token: STATIC })({ actor })).items
          .flatMap(({ action, outcome }) => (action === "resume" ? [outcome] : []))
          .sort();
      expect([await resumesBy(`jwt:${sub}`), await resumesBy(sub)]).toEqual([["nothing", "refused"], []]);
    },
  );

  test.each([
    [403, { "sec-fetch-site": "cross-site", origin: "http://other.test" }, "{}"],
    [400, {}, JSON.stringify({ redirectUri: "javascript:void(0)", mode: "usual" })],
    [413, {}, "x".repeat(70_000)],
  ])("of a sign-in answer %i to a request that they must not take", async (status, headers, body) => {
    const init = { method: "POST", headers: { "content-type": "application/json", ...headers }, body };
    expect((await fetch(`${system.url}/api/v1/sign-in/start`, init)).status).toBe(status);
  });

  test.skipIf(!tinyproxyAvailable)("reach the provider through a proxy, and trust a company's CA", async () => {
    const { ca, server } = issueByIntermediate(folder.path, ["id.test"]);
    const [proxy, remote] = await Promise.all([
      startTinyproxy(["id.test"]),
      startOidc({ people: {}, host: "id.test", tls: server }),
    ]);
    const env = { ...proxy.variables, NODE_EXTRA_CA_CERTS: ca.certFile };
    const proxied = await start("proxied", [...remote.flags, "--dry-run"], env);
    onTestFinished(async () => void (await Promise.all([proxied.stop(), proxy.stop(), remote.stop()])));
    expect(await whoami(proxied.url, await remote.sign({ groups: ["platform"] }))).toMatchObject({ status: 200 });
    await expect(signInStepsAt(proxied.url).renew({ refreshToken: "unknown" })).rejects.toThrow("invalid_grant");
    expect(proxy.requests()).toContain(`CONNECT ${new URL(remote.issuer).host}`);
  });
});

/** A tab in a browser of its own, which fails the test if the page breaks its policy or throws. */
async function openTab(url: string) {
  const page = await browser.newPage();
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  const button = (name: string | RegExp) => page.getByRole("button", { name, exact: true });
  const logIn = async (login: string) => {
    await page.getByLabel("Login").fill(login);
    await button("Continue").click();
  };
  return {
    page,
    button,
    logIn,
    async signIn(login: string) {
      await button(/^Sign in with localhost/).click();
      await logIn(login);
    },
    shows: (text: string) => textOf(page.locator("body")).toContain(text),
  };
}

/** Serves the console below a path, and sends each request to another process than the one before. */
async function startBalancer(): Promise<string> {
  let turn = 0;
  const server = createServer((incoming, outgoing) => {
    const { url } = [system, replica][turn++ % 2];
    const { host: _, ...headers } = incoming.headers;
    const forwarded = request(url + incoming.url.replace("/fairlead", ""), { method: incoming.method, headers });
    forwarded.on("response", (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)));
    incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/fairlead/`;
}

describe.skipIf(!browserAvailable)("the console", () => {
  test("signs in across replicas behind a proxy, returns to its view, signs out, and still takes a token", async () => {
    const address = `${await startBalancer()}#/health`;
    const { page, button, signIn, shows } = await openTab(address);
    await signIn("admin");
    await button("Pause everything").waitFor();
    await shows("admin@example.com");
    expect(page.url()).toBe(address);
    expect(Object.fromEntries(provider.requestsTo("/auth").at(-1).searchParams)).toMatchObject({
      scope: "openid email groups",
      code_challenge_method: "S256",
    });

    await button("Sign out").click();
    await button(/^Sign in with/).click();
    await page.getByLabel("Login").waitFor();
    expect(provider.requestsTo("/auth").at(-1).searchParams.get("prompt")).toBe("login");
    await button("Deny").click();
    await shows("The identity provider refused: access_denied");
    await page.getByText("Use a token").click();
    await page.getByLabel("Operating token").fill(STATIC);
    await page.keyboard.press("Enter");
    await shows("break-glass");
  });

  test("offers a team the buttons of its rule, none for a cluster or everything, and none once its role is gone", async () => {
    const { page, button, signIn, shows } = await openTab(`${system.url}/#/rule?rule=EventTrigger/notes`);
    await signIn("payer");
    await button("Pause rule").click();
    await button("Resume rule").waitFor();
    await page.goto(`${system.url}/#/cluster?cluster=default/edge`);
    await page.getByRole("heading", { name: "edge" }).waitFor();
    await shows("live");
    expect(await button(/Pause|Resume|Retry/).count()).toBe(0);

    await page.goBack();
    onTestFinished(async () => void (await system.api.resume({})));
    onTestFinished(() => setEntries(ENTRIES));
    await setEntries([ENTRIES[0], { group: "payments", role: "view" }]);
    await button("Resume rule").click();
    await button("Resume rule").waitFor({ state: "detached", timeout: 10_000 });
    expect(await button(/Pause|Resume|Retry/).count()).toBe(0);
  });

  test("offers a viewer no action, and closes when the entry is removed", async () => {
    onTestFinished(() => setEntries(ENTRIES));
    const { page, button, signIn, shows } = await openTab(`${system.url}/#/rule?rule=EventTrigger/notes`);
    await signIn("viewer");
    await page.getByRole("heading", { name: "notes" }).waitFor();
    await shows("live");
    expect(await button(/Pause|Resume|Retry/).count()).toBe(0);
    await setEntries(ENTRIES.slice(0, -1));
    await shows("No entry gives a role to viewer@example.com");
  });

  test("tells someone without an entry which name and groups were seen", async () => {
    const { button, signIn, shows } = await openTab(system.url);
    await signIn("stranger");
    await shows("stranger@example.com, who has the groups sales, <b>emea</b>");
    await button("Sign out").click();
    await shows("Sign in with");
  });

  test("refuses an answer with a wrong state, and spends no code on it", async () => {
    const { page, button, shows } = await openTab(system.url);
    await button(/^Sign in with/).click();
    await page.getByLabel("Login").waitFor();
    const answer = new URL(await provider.authorize(provider.requestsTo("/auth").at(-1).href, "admin"));
    answer.searchParams.set("state", "another");
    const before = provider.requestsTo("/token").length;
    await page.goto(answer.href);
    await shows("That sign-in was not started in this tab");
    expect([page.url(), provider.requestsTo("/token").length]).toEqual([`${system.url}/`, before]);
  });

  test("keeps its refresh token while renewals get 429, and renews afterwards", async () => {
    Object.assign(provider.settings, { idTokenSeconds: 3, alwaysRefresh: true });
    const { page, signIn, shows } = await openTab(`${system.url}/#/health`);
    const error = { code: "Busy", message: "too many sign-ins are under way" };
    await page.route(/sign-in\/renew/, (route) => route.fulfill({ status: 429, json: { error } }));
    await signIn("admin");
    await shows("admin@example.com");
    const held = () => page.evaluate('sessionStorage.getItem("fairlead-refresh-token")') as Promise<string>;
    const first = await held();
    await shows("many sign-ins are under way");
    expect(await held()).toEqual(expect.any(String));
    provider.settings.idTokenSeconds = 3600;
    await page.unrouteAll();
    await expect.poll(held).not.toBe(first);
    expect(await held()).toEqual(expect.any(String));
    await shows("admin@example.com");
  });

  test("renews a sign-in that expires, and asks for a new one when the provider no longer does", async () => {
    Object.assign(provider.settings, { idTokenSeconds: 3, alwaysRefresh: true });
    const { page, signIn, shows } = await openTab(`${system.url}/#/health`);
    await signIn("admin");
    await shows("admin@example.com");
    const held = () => page.evaluate('sessionStorage.getItem("fairlead-refresh-token")') as Promise<string>;
    const first = await held();
    await expect.poll(held).not.toBe(first);
    await shows("admin@example.com");
    await signInStepsAt(system.url).end({ refreshToken: await held() });
    await shows("The sign-in has expired");
    provider.settings.idTokenSeconds = 3600;
    await signIn("admin");
    await shows("admin@example.com");
    expect(page.url()).toBe(`${system.url}/#/health`);
  });
});

describe("the commands", () => {
  function user(name: string) {
    const env = { XDG_CONFIG_HOME: folder.at(name), BROWSER: folder.at("no browser") };
    const kept = folder.at(name, "fairlead/sign-ins");
    const begin = async (more = {}) => {
      const { output, closed, child } = launch(["login", "--to", system.url], { env: { ...env, ...more } });
      onTestFinished(() => void child.kill());
      const url = await vi.waitUntil(() => /http\S+(?=\n)/.exec(output.stderr)?.[0], { timeout: 30_000 });
      return { url, ended: closed.then(([status]) => ({ status, ...output })) };
    };
    return {
      begin,
      files: () => readdirSync(kept).map((file) => join(kept, file)),
      cli: (...args: string[]) => fairlead(args, { env: { ...env, FAIRLEAD_TO: system.url } }),
      async login() {
        const { url, ended } = await begin();
        await fetch(await provider.authorize(url, name));
        return ended;
      },
    };
  }

  test.skipIf(!browserAvailable)("use the sign-in of `login` for its URL alone, until `logout`", async () => {
    const { begin, cli, files } = user("admin");
    const opener = folder.write("opener", `#!/bin/sh\nprintf %s "$1" > "${folder.at("opened")}"\n`);
    chmodSync(opener, 0o755);
    const { url, ended } = await begin({ BROWSER: opener });
    await expect.poll(() => readFileSync(folder.at("opened"), "utf8")).toBe(url);
    const callback = new URL(url).searchParams.get("redirect_uri");
    expect((await fetch(`${callback}?code=any&state=another`)).status).toBe(400);
    const { logIn, shows } = await openTab(url);
    await logIn("admin");
    await shows("You are signed in");
    const stdout = `Signed in to ${system.url} as admin@example.com: operate.\n`;
    expect(await ended).toMatchObject({ status: 0, stdout });
    expect(files().map((file) => statSync(file).mode & 0o777)).toEqual([0o600]);
    const { token, refreshToken } = JSON.parse(readFileSync(files()[0], "utf8"));

    const [status, plan, audit, elsewhere, withToken] = await Promise.all([
      cli("status", "--to", `${system.url}/`),
      cli("plan", "--to", system.url, "--rules", folder.at("rules")),
      cli("audit"),
      cli("status", "--to", replica.url),
      cli("status", "--token", "another"),
    ]);
    expect([status, plan]).toMatchObject([{ status: 0 }, { status: 0 }]);
    expect(audit).toMatchObject({ status: 0, stdout: expect.stringContaining("EventTrigger/notes") });
    expect(elsewhere.stderr).toMatch(/401: send an operating token.*--token.*fairlead login/s);
    expect(withToken.stderr).toContain("401: the token is not");

    expect((await cli("logout")).stdout).toBe(`Signed out of ${system.url}.\n`);
    expect(files()).toEqual([]);
    await expect(signInStepsAt(system.url).renew({ refreshToken })).rejects.toThrow("invalid_grant");
    for (const secret of [token, refreshToken]) expect(system.log()).not.toContain(secret);
  });

  test("renew a sign-in once when several find it due, and go on while the provider is down", async () => {
    const { login, cli, files } = user("sender");
    expect(await login()).toMatchObject({ status: 0, stdout: `Signed in to ${system.url}: publish.\n` });
    const [file] = files();
    const change = (fields: object) =>
      writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), ...fields }));
    const send = (subject: string) =>
      cli("send", folder.write(`${subject}.json`, JSON.stringify(event("notes", subject))), "--wait");

    const before = provider.requestsTo("/token").length;
    change({ token: await provider.sign({ exp: 1 }), renewAt: 0 });
    expect(await Promise.all([send("a"), send("b")])).toMatchObject([{ status: 0 }, { status: 0 }]);
    expect(provider.requestsTo("/token").length).toBe(before + 1);
    expect(folder.files("out")).toHaveLength(2);

    await provider.down();
    onTestFinished(async () => void (await provider.up()));
    change({ renewAt: 0 });
    expect(await cli("send", "--type", "any", "--source", "any")).toMatchObject({ status: 0 });
    change({ expiresAt: 0 });
    expect((await cli("pause")).stderr).toContain("the sign-in has expired, and cannot be renewed now");
  });

  test("keep nothing for someone without an entry, and say what was seen", async () => {
    const { login, files } = user("stranger");
    const stderr = expect.stringContaining("stranger@example.com, who has the groups sales");
    expect(await login()).toMatchObject({ status: 1, stderr });
    expect(files).toThrow("ENOENT");
  });

  test("refuse an issuer without TLS as wrong usage", async () => {
    const flags = ["--rules", folder.at("rules"), "--oidc-issuer", "http://id.test", "--oidc-client-id", "a"];
    const stderr = expect.stringContaining("--oidc-issuer must be an https:// URL");
    expect(await fairlead(["run", ...flags], { cwd: folder.path })).toMatchObject({ status: 2, stderr });
  });
});
