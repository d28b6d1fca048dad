import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import * as z from "zod";
import { EventError } from "../../model/event-check.ts";
import { OperationError } from "../../model/operations.ts";
import type { SignInOffer, SignInSteps } from "../../model/sign-in.ts";
import type { SingleSignOn } from "../oidc/index.ts";
import { parseBody } from "./bodies.ts";
import { busyResponse, json } from "./respond.ts";

const MAX_BODY_KIB = 64;
/** Anybody may ask for a step, so only this many that call the identity provider are under way at once. */
const MOST_AT_PROVIDER = 8;
const NO_STORE = { "cache-control": "no-store" };

const text = z.string().min(1);
const url = z.url({ protocol: /^https?$/ });
const startSchema = z.strictObject({ redirectUri: url, mode: z.enum(["usual", "offline", "afresh"]) });
const finishSchema = z.strictObject({ url, checks: z.strictObject({ state: text, nonce: text, verifier: text }) });
const refreshSchema = z.strictObject({ refreshToken: text });

/** Anybody may call these routes, so they read far less than the others. */
const limitBody = bodyLimit({
  maxSize: MAX_BODY_KIB * 1024,
  onError: () => {
    throw new EventError("TooLarge", `the request has more than ${MAX_BODY_KIB} KiB`);
  },
});

/** The steps of a sign-in. The page talks to the identity provider through them, and so needs no other origin. */
export function signInRoutes(sso: SingleSignOn | undefined): Hono {
  const app = new Hono().basePath("/api/v1/sign-in");
  const step = <Body>(
    name: keyof SignInSteps,
    schema: z.ZodType<Body>,
    run: (steps: SignInSteps, body: Body) => Promise<Response>,
  ): void => {
    app.post(name, limitBody, async ({ req }) => {
      if (!sso) throw new OperationError("NotFound", "this fairlead has no single sign-on: it lacks --oidc-issuer");
      const body = parseBody(await req.text(), schema);
      return run((await sso.client()).steps, body);
    });
  };
  let atProvider = 0;
  const limited = async (ask: () => Promise<unknown>): Promise<Response> => {
    if (atProvider >= MOST_AT_PROVIDER) return busyResponse("too many sign-ins are under way; try again in a moment");
    atProvider++;
    try {
      return json(await ask(), 200, NO_STORE);
    } finally {
      atProvider--;
    }
  };
  step("start", startSchema, async (steps, body) => json(await steps.start(body), 200, NO_STORE));
  step("finish", finishSchema, (steps, body) => limited(() => steps.finish(body)));
  step("renew", refreshSchema, (steps, body) => limited(() => steps.renew(body)));
  step("end", refreshSchema, (steps, body) => limited(() => steps.end(body)));
  return app.get("/", () => json({ issuer: sso?.issuer ?? null } satisfies SignInOffer, 200, NO_STORE));
}
