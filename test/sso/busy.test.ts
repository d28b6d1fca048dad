// The limit on steps that ask the identity provider, and how the commands take its 429.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { keepSignIn, readSignIn, signedInToken, signInStepsAt } from "../../cli/sign-ins.ts";
import { signInRoutes } from "../../shared/adapters/http/sign-in.ts";
import { testFolder } from "../support/scenario.ts";

const RETURNED = { url: "http://127.0.0.1/callback", checks: { state: "a", nonce: "b", verifier: "c" } };
const BODIES = {
  start: { redirectUri: "http://127.0.0.1/callback", mode: "usual" },
  finish: RETURNED,
  renew: { refreshToken: "held" },
  end: { refreshToken: "held" },
};
const RENEWED = { token: "new", refreshToken: "next", expiresInMs: 3_600_000 };

test.each(["resolve", "reject"])(
  "eight steps may wait for the provider, and free their places as they %s",
  async (end) => {
    const waiting = [];
    const ask = () => new Promise((resolve, reject) => waiting.push({ resolve, reject }));
    const steps = { start: async () => ({}), finish: ask, renew: ask, end: ask };
    const app = signInRoutes({ client: async () => ({ steps }) }).onError(() => new Response(null, { status: 503 }));
    const post = (name: string) =>
      app.request(`/api/v1/sign-in/${name}`, { method: "POST", body: JSON.stringify(BODIES[name]) });
    const limited = ["finish", "renew", "end"];

    for (let round = 0; round < 2; round++) {
      const underWay = Array.from({ length: 8 }, (_, index) => post(limited[index % 3]));
      await expect.poll(() => waiting).toHaveLength(8);
      for (const name of limited) {
        const answer = await post(name);
        expect([answer.status, answer.headers.get("retry-after")]).toEqual([429, "1"]);
        expect(await answer.json()).toMatchObject({ error: { code: "Busy" } });
      }
      expect((await post("start")).status).toBe(200);
      expect(waiting).toHaveLength(8);
      for (const step of waiting.splice(0)) step[end](new Error("down"));
      await Promise.all(underWay);
    }
  },
);

/** A server that answers 429 so many times, and then signs in. */
async function busyFor(times: number): Promise<string> {
  let asked = 0;
  const server = createServer((_, response) => {
    const [status, body] = ++asked > times ? [200, RENEWED] : [429, { error: { code: "Busy", message: "busy" } }];
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  vi.stubEnv("XDG_CONFIG_HOME", testFolder().at("config"));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close().closeAllConnections();
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test("`login` sends its code again after a 429", async () => {
  expect(await signInStepsAt(await busyFor(1)).finish(RETURNED)).toEqual(RENEWED);
});

test("a command that gets only 429 keeps its refresh token, and the next command renews with it", async () => {
  const url = await busyFor(4);
  await keepSignIn(url, { token: "old", refreshToken: "held", expiresInMs: 0 });
  await expect(signedInToken(url)).rejects.toThrow("cannot be renewed now");
  expect(await readSignIn(url)).toMatchObject({ refreshToken: "held" });
  expect(await signedInToken(url)).toBe("new");
});
