import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { get, request } from "../../shared/adapters/artifacts/http.ts";
import { layersOf } from "../../shared/adapters/artifacts/oci.ts";
import { getJson } from "../../shared/adapters/http/get-json.ts";
import { Throttle } from "../../shared/adapters/network/throttle.ts";
import { Workspace } from "../../shared/adapters/programs/workspace.ts";
import { Charts } from "../../shared/destinations/helm/charts.ts";
import { createPosters } from "../../shared/destinations/message/poster.ts";
import { createPublisher } from "../../shared/system/publisher.ts";
import { archive } from "../content/support.ts";
import { temporaryFolder } from "../support/folders.ts";
import { buildersAvailable } from "../testbed/builders.ts";
import { issue, issueByIntermediate } from "../testbed/certificates.ts";
import { startTinyproxy, type Tinyproxy, tinyproxyAvailable } from "../testbed/tinyproxy.ts";
import { listen, serve, startSocks, withTls } from "./support.ts";

const { signal } = new AbortController();
const folder = temporaryFolder();
const { ca, server } = issueByIntermediate(folder.path, ["web.corp.test"]);
afterAll(folder.remove);
afterEach(() => vi.unstubAllEnvs());

const hello = (_request, response) => response.end("hello");
const text = async (url: string, login = {}) => String(await get(url, login, signal));

test("an intermediate CA is trusted only where it is given, and only for the names in the certificate", async () => {
  const port = await serve(hello, server);
  expect(await text(`https://127.0.0.1:${port}`, { ca: ca.cert })).toBe("hello");
  await expect(text(`https://127.0.0.1:${port}`)).rejects.toThrow("UNABLE_TO_");
  await expect(text(`https://localhost:${port}`, { ca: ca.cert })).rejects.toThrow("ERR_TLS_CERT_ALTNAME_INVALID");
});

test("HTTPS_PROXY may be a SOCKS5 proxy, which resolves the name", async () => {
  const port = await serve(hello, server);
  const socks = await startSocks(port);
  for (const [name, value] of Object.entries({ HTTPS_PROXY: socks.url, NO_PROXY: "", no_proxy: "" }))
    vi.stubEnv(name, value);
  expect(await text(`https://web.corp.test:${port}`, { ca: ca.cert })).toBe("hello");
  expect([...socks.targets]).toEqual(["web.corp.test"]);
});

test("a file of CAs that cannot be read is named", async () => {
  vi.stubEnv("SSL_CERT_FILE", folder.path);
  const url = `https://127.0.0.1:${await serve(hello, server)}`;
  await expect(text(url, { ca: `${ca.cert}\n` })).rejects.toThrow(`cannot read ${folder.path}, which`);
});

test.each(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])("a server's own CA is added to those of %s", async (variable) => {
  const own = issue(folder.path, `${variable}-ca`);
  vi.stubEnv(variable, ca.certFile);
  const store = await serve(hello, server);
  const redirect = (_request, response) => response.writeHead(307, { location: `https://127.0.0.1:${store}` }).end();
  const registry = await serve(redirect, issue(folder.path, "registry", own));
  expect(await text(`https://127.0.0.1:${registry}`, { ca: own.cert })).toBe("hello");
});

test.skipIf(!buildersAvailable)("so is that of a chart's repository, which helm reads", async () => {
  const own = issue(folder.path, "charts-ca");
  vi.stubEnv("SSL_CERT_FILE", ca.certFile);
  const packed = archive({ "app/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n" }, ["app"]);
  const store = await serve((_request, response) => response.end(packed), server);
  const entries = { app: [{ apiVersion: "v2", name: "app", version: "1.0.0", urls: ["app-1.0.0.tgz"] }] };
  const port = await serve(
    ({ url }, response) => {
      if (url === "/index.yaml") response.end(JSON.stringify({ apiVersion: "v1", entries }));
      else response.writeHead(307, { location: `https://127.0.0.1:${store}${url}` }).end();
    },
    issue(folder.path, "charts", own),
  );
  const chart = { repository: `https://127.0.0.1:${port}`, name: "app", version: "1.0.0", login: { ca: own.cert } };
  const place = await new Charts(1).fetch({ ...chart, passCredentials: false, cacheMs: 0 }, signal);
  expect(readFileSync(await place(new Workspace(folder.path)))).toEqual(packed);
});

test.each([
  ["/again", "it redirects too often"],
  ["http://127.0.0.1:1/", "it redirects to an address without TLS"],
])("a redirect to %s is refused", async (location, message) => {
  const port = await serve((_request, response) => response.writeHead(302, { location }).end("moved"), server);
  await expect(text(`https://127.0.0.1:${port}`, { ca: ca.cert })).rejects.toThrow(message);
});

test("requests share a connection, and a password in the URL is sent", async () => {
  const port = await serve(({ socket, headers }, response) =>
    response.end(`${socket.remotePort} ${headers.authorization}`),
  );
  const first = await text(`http://me:p%40ss@127.0.0.1:${port}`);
  expect(first).toContain(` Basic ${btoa("me:p@ss")}`);
  expect(await text(`http://me:p%40ss@127.0.0.1:${port}`)).toBe(first);
});

test("a request ends at its time limit, in the handshake as in the body, and leaves no socket", async () => {
  const open = new Set();
  const track = (socket) => open.add(socket.resume().on("close", () => open.delete(socket)));
  const silent = await listen(createServer(track));
  const endless = await serve(({ socket }, response) => track(socket) && response.write("so far"));
  for (const url of [`https://127.0.0.1:${silent}`, `http://127.0.0.1:${endless}`])
    await expect(request(url, {}, signal, { timeoutMs: 300 })).rejects.toThrow("no complete answer in 0.3 s");
  await expect.poll(() => open.size).toBe(0);
});

// GitHub's answers are those of "Rate limits for the REST API" on docs.github.com.
describe("a pause", () => {
  const NOW = 1_000_000;
  const answer = (status: number, headers = {}, body = "") => ({ status, headers, body: Buffer.from(body) });

  test.each([
    ["Retry-After in seconds", answer(429, { "retry-after": "30" }), 30, 30],
    ["Retry-After as a date", answer(503, { "retry-after": new Date(NOW + 90_000).toUTCString() }), 90, 90],
    ["a quota that is used up", answer(403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1600" }), 600, 600],
    ["a secondary limit", answer(403, { "x-ratelimit-remaining": "7" }, "exceeded a secondary rate limit"), 60, 90],
    ["a bare 429", answer(429), 60, 90],
  ])("follows %s, in its own scope alone", async (_, refusal, least, most) => {
    let now = NOW;
    const throttle = new Throttle(60_000, () => now);
    const status = async (scope: string) => (await throttle.send(scope, signal, async () => answer(200))).answer.status;
    await throttle.send("one", signal, async () => refusal);
    now = NOW + least * 1000 - 1;
    expect([await status("one"), await status("other")]).toEqual([refusal.status, 200]);
    now = NOW + most * 1000;
    expect(await status("one")).toBe(200);
  });

  test("grows while the server goes on refusing, and differs between those who were refused together", async () => {
    let now = NOW;
    const throttle = new Throttle(1000, () => now);
    const refuse = async (scope: string) => (await throttle.send(scope, signal, async () => answer(429))).pausedUntil;
    expect(new Set(await Promise.all([..."abcdefgh"].map(refuse))).size).toBeGreaterThan(1);
    for (let refusals = 0; refusals < 15; refusals++) now = await refuse("a");
    expect((await refuse("a")) - now).toBeGreaterThan(60_000);
  });

  test.each([answer(403), answer(503), answer(500, { "retry-after": "30" })])(
    "is not begun by $status",
    async (given) => {
      expect((await new Throttle(1000).send("one", signal, async () => given)).pausedUntil).toBeUndefined();
    },
  );

  test("holds for a URL, an OCI artifact under any token, and a webhook", async () => {
    const asked: string[] = [];
    const port = await serve(({ url, headers }, response) => {
      const challenge = { "www-authenticate": `Bearer realm="http://${headers.host}/token"` };
      if (url.startsWith("/token")) return response.end(JSON.stringify({ token: `token-${asked.length}` }));
      if (url.startsWith("/v2") && !headers.authorization?.startsWith("Bearer"))
        return response.writeHead(401, challenge).end();
      asked.push(url);
      response.writeHead(429, { "retry-after": "600" }).end();
    });
    const post = createPosters().postAlert;
    for (let round = 0; round < 2; round++) {
      await expect(text(`http://127.0.0.1:${port}/file`)).rejects.toThrow("its rate limit is used up until");
      const login = { plainHttp: true, username: "me" };
      await expect(layersOf(`oci://127.0.0.1:${port}/shop`, login, signal)).rejects.toThrow("answered 429");
      const message = { url: `http://127.0.0.1:${port}/hook`, contentType: "text/plain", body: "" };
      expect((await post(message, signal)).status).toBe("waiting");
    }
    expect(asked).toEqual(["/file", "/v2/shop/manifests/latest", "/hook"]);
  });
});

describe.skipIf(!tinyproxyAvailable)("through tinyproxy", () => {
  let proxy: Tinyproxy;
  beforeAll(async () => {
    proxy = await startTinyproxy(["web.corp.test"]);
  });
  afterAll(() => proxy?.stop());
  const useProxy = (url = proxy.url) => {
    for (const [name, value] of Object.entries(proxy.variables)) vi.stubEnv(name, value && url);
  };

  test("go messages, metrics queries and published events, and plain HTTP needs no tunnel", async () => {
    useProxy();
    const port = await serve((_request, response) =>
      response.setHeader("content-type", "application/json").end('{"accepted":[]}'),
    );
    const url = `http://web.corp.test:${port}`;
    const message = { url: `${url}/hook`, contentType: "text/plain", body: "hello" };
    expect(await createPosters().postAlert(message, signal)).toEqual({ status: "done" });
    expect(await getJson(new URL(`${url}/query`), undefined, signal)).toEqual({ accepted: [] });
    await createPublisher({ url }).publish({ source: "shop", type: "login" });
    await expect
      .poll(proxy.requests)
      .toEqual(expect.arrayContaining([`POST ${url}/hook`, `GET ${url}/query`, `POST ${url}/events`]));
  });

  test("the server's certificate is checked, and so is that of a proxy with TLS", async () => {
    useProxy();
    const url = `https://web.corp.test:${await serve(hello, server)}`;
    expect(await text(url, { ca: ca.cert })).toBe("hello");
    await expect(text(url, { ca: issue(folder.path, "other-ca").cert })).rejects.toThrow("UNABLE_TO_");
    const front = await withTls(proxy.url, issue(folder.path, "proxy", undefined, ["localhost"]));
    useProxy(proxy.url.replace("http:", "https:").replace(/127.*/, `localhost:${front}`));
    await expect(text(url, { insecure: true })).rejects.toThrow("SELF_SIGNED_CERT, through the proxy localhost");
  });

  test.each([
    ["https://other.corp.test", "proxy-pass", /: refused with 403, through the proxy 127\.0\.0\.1:\d+$/],
    ["https://web.corp.test:1", "wrong", /: refused with 40[17], through the proxy 127\.0\.0\.1:\d+$/],
    ["http://web.corp.test:1", "", /: refused with 407, through the proxy 127\.0\.0\.1:\d+$/],
  ])("a refusal of %s names the proxy, and not its password", async (url, password, message) => {
    useProxy(password ? proxy.url.replace("proxy-pass", password) : `http://${new URL(proxy.url).host}`);
    await expect(text(url)).rejects.toThrow(message);
  });
});
