// The hub's Kubernetes client against answers that no API server would give.
import type { RequestListener, ServerResponse } from "node:http";
import { connect } from "node:net";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { AGENT_BOUNDS } from "../../shared/adapters/agents/hub/bounds.ts";
import { agentEndpoint } from "../../shared/adapters/agents/hub/endpoint.ts";
import { Tunnels } from "../../shared/adapters/agents/hub/tunnels.ts";
import { clusterApi } from "../../shared/adapters/kubernetes/api.ts";
import { Client } from "../../shared/adapters/kubernetes/client.ts";
import { Transport } from "../../shared/adapters/kubernetes/transport.ts";
import { serve } from "../network/support.ts";

const MIB = 2 ** 20;
const QUERY = { apiVersion: "v1", kind: "ConfigMap" };
const SERVED = JSON.stringify({ resources: [{ name: "configmaps", kind: "ConfigMap", namespaced: true }] });
const { signal } = new AbortController();

/** A tunnel whose streams lead to `handler`. */
async function answering(handler: RequestListener, timeoutMs = 20_000) {
  const port = await serve((request, response) =>
    request.url === "/api/v1" ? response.end(SERVED) : handler(request, response),
  );
  const tunnels = new Tunnels();
  tunnels.add({ cluster: "a", keyId: "k", open: () => connect(port, "127.0.0.1"), close() {} });
  const ways = { tunnels, registry: { keyOf: async () => ({ keyId: "k" }) } } as never;
  const transport = new Transport(() => agentEndpoint("a", ways), timeoutMs, AGENT_BOUNDS);
  onTestFinished(() => transport.close());
  return {
    api: clusterApi(new Client(transport)),
    get: () => transport.send({ method: "GET", path: "/a", signal }),
    asHelm: () =>
      transport.forward({ method: "GET", path: "/a", headers: {}, body: Buffer.alloc(0), as: undefined, signal }),
  };
}

function endless(response: ServerResponse, piece = " ".repeat(2 ** 16)) {
  const more = (error?: Error) => error || response.write(piece, more);
  more();
}

async function drain(items: AsyncIterable<unknown[]>) {
  let count = 0;
  for await (const { length } of items) count += length;
  return count;
}

test("an endless answer is cut off, whoever reads it", async () => {
  const { api, get, asHelm } = await answering((_request, response) => endless(response));
  await expect(get()).rejects.toThrow("an answer is larger than 16 MiB");
  await expect(drain(api.watch(QUERY, "1", 20_000, signal))).rejects.toThrow("an answer is larger than 16 MiB");
  await expect(asHelm().then(buffer)).rejects.toThrow("aborted");
});

test("an answer that never ends is cut off by the time-out", async () => {
  const { get } = await answering((_request, response) => response.write("{"), 200);
  await expect(get()).rejects.toThrow("no complete answer in 200 ms");
});

test("many unfinished answers are bounded together, and give their share back", async () => {
  const most = Buffer.alloc(15 * MIB, " ");
  const open: ServerResponse[] = [];
  const { get } = await answering((_request, response) =>
    open.push(response) <= 9 ? response.write(most) : response.end(most),
  );
  const answers = Array.from({ length: 9 }, get);
  await expect(Promise.race(answers)).rejects.toThrow("the sum of its unfinished answers is larger than 128 MiB");
  for (const response of open) response.end();
  await Promise.allSettled(answers);
  expect(await get()).toMatchObject({ status: 200, bytes: most.length });
});

test.each([
  { pages: "empty", padding: 0, most: 2000 },
  { pages: "large", padding: 15 * MIB, most: 9 },
])("a listing of ever more $pages pages fails", async ({ padding, most }) => {
  let asked = 0;
  const page = JSON.stringify({ items: [], metadata: { continue: "more" } }) + " ".repeat(padding);
  const { api } = await answering((_request, response) => ++asked && response.end(page));
  await expect(drain(api.list(QUERY, signal))).rejects.toThrow(
    "the listing of ConfigMap goes on beyond 2000 pages or 128 MiB",
  );
  expect(asked).toBe(most);
});

test("a listing whose page is too large goes on in smaller pages", async () => {
  const { api } = await answering(({ url }, response) =>
    /limit=5$/.test(url) ? response.end(JSON.stringify({ items: [{}, {}] })) : endless(response),
  );
  expect(await drain(api.list(QUERY, signal))).toBe(2);
});

test("ever more kinds are refused", async () => {
  const groups = Array.from({ length: 100 }, (_, index) => ({ versions: [{ groupVersion: `g${index}/v1` }] }));
  const { api } = await answering(({ url }, response) =>
    response.end(url === "/apis" ? JSON.stringify({ groups }) : SERVED + " ".repeat(MIB)),
  );
  await expect(api.kinds(signal)).rejects.toThrow("the lists of its kinds are larger than 8 MiB");
});

test("a flood of watch events is taken at 200 a second, after the first 2,000", async () => {
  const line = `${JSON.stringify({ type: "MODIFIED", object: { metadata: { name: "a" } } })}\n`;
  const { api } = await answering((_request, response) => endless(response, line.repeat(20)));
  const since = performance.now();
  let count = 0;
  for await (const { length } of api.watch(QUERY, "1", 20_000, signal)) {
    count += length;
    if (count > 2100) break;
  }
  expect(performance.now() - since).toBeGreaterThan(((count - 2000) / 200) * 1000 - 10);
});

test.each([
  { status: 302, headers: { location: "/elsewhere" }, says: "its agent answered with a redirect" },
  { status: 200, headers: { "content-encoding": "gzip" }, says: "its agent answered with compressed content" },
  { status: 101, headers: { connection: "upgrade", upgrade: "other" }, says: /closed|hang up/ },
  { status: 502, headers: { "fairlead-agent-fault": `a%0Ab%zz${"c".repeat(999)}` }, says: /says: a b%zzc{294}$/ },
])("Helm never gets a $status with $headers", async ({ status, headers, says }) => {
  const { asHelm } = await answering((_request, response) => response.writeHead(status, headers).end());
  await expect(asHelm()).rejects.toThrow(says);
});
