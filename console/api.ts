import { repeatWhileBusy } from "../shared/helpers/while-busy.ts";
import type { WhoAmI } from "../shared/model/access.ts";
import type { ReadAudit } from "../shared/model/audit.ts";
import type { Done } from "../shared/model/done.ts";
import type { Approval, DeadLetterReport, LetterOutcome, Scope } from "../shared/model/operations.ts";
import { messageOf } from "../shared/model/problem.ts";
import type { Replayed, ReplayQuery } from "../shared/model/replay.ts";
import { remoteSignInSteps, type SignInOffer, type SignInSteps } from "../shared/model/sign-in.ts";
import { BROKEN_OFF_HEADER, leavesOpen } from "../shared/model/unanswered.ts";
import { type ReadViews, VIEW_ROUTES, type Views } from "../shared/model/views.ts";
import { keepCredentials, refreshToken, token } from "./credentials.ts";

const TIMEOUT_MS = 30_000;

/** Says `unauthorized` with the server's words, `forbidden` after a 403, and `changed` after each command. */
export const signals = new EventTarget();

/** fairlead answered, and did not carry out the request. */
class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** Whole numbers beyond 2^53 keep their digits, in browsers that show a reviver the source. */
export function parse(text: string): unknown {
  return JSON.parse(text, (_key, value: unknown, { source = "" }: { source?: string } = {}) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );
}

/** An error after which nobody knows whether the request was carried out. */
function unanswered(message: string, cause?: unknown): Error {
  return Object.assign(new Error(message, { cause }), { unanswered: true });
}

/** A browser does not tell whether a request that failed was ever sent. */
function silence(cause: unknown): never {
  throw unanswered("fairlead does not answer", cause);
}

async function send<Answer>(
  bearer: string | null,
  method: string,
  path: string,
  query: object = {},
  body?: string,
): Promise<Answer> {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const headers = {
    ...(bearer && { authorization: `Bearer ${bearer}` }),
    ...(body && { "content-type": "application/json" }),
  };
  const init = { method, headers, body: body ?? null, signal: AbortSignal.timeout(TIMEOUT_MS) };
  // The path is relative, for a proxy that serves fairlead below a path of its own.
  const response = await fetch(`api/v1/${path}?${new URLSearchParams(given)}`, init).catch(silence);
  const isJson = response.headers.get("content-type")?.includes("json");
  const answer = isJson ? parse(await response.text().catch(silence)) : undefined;
  if (response.ok && answer) return answer as Answer;
  const own = (answer as { error?: { message?: string } } | undefined)?.error?.message;
  const message = own ?? `the server answered ${response.status}`;
  const isOpen = leavesOpen(response.status, own !== undefined, response.headers.has(BROKEN_OFF_HEADER));
  throw isOpen ? unanswered(message) : new Refusal(response.status, message);
}

export const signInOffer = (): Promise<SignInOffer> => send(null, "GET", "sign-in");
export const signInSteps: SignInSteps = remoteSignInSteps((path, body) =>
  repeatWhileBusy(() => send(null, "POST", path, {}, body)),
);

export function isRefusal(error: unknown, status: number): boolean {
  return error instanceof Refusal && error.status === status;
}

/** All calls wait for one renewal, since a provider may take each refresh token only once. */
let renewal: Promise<void> | undefined;

function renew(held: string): Promise<void> {
  renewal ??= signInSteps
    .renew({ refreshToken: held })
    .then(
      (renewed) => {
        // The tab may have signed out meanwhile.
        if (refreshToken.get() === held) keepCredentials(renewed);
      },
      (error: unknown) => {
        // The call that waits was refused, so its outcome is not in doubt. After a 429 the refresh token is still good.
        if (!(error instanceof Refusal) || error.status === 429) throw new Error(messageOf(error), { cause: error });
        // Also if the provider is only down, since the page that follows takes a static token too.
        refreshToken.set(undefined);
      },
    )
    .finally(() => {
      renewal = undefined;
    });
  return renewal;
}

/** A request that gets 401 was not carried out, so it is sent once more if the sign-in can be renewed. */
async function call<Answer>(method: string, path: string, query?: object, body?: string): Promise<Answer> {
  for (let isRepeat = false; ; isRepeat = true) {
    const bearer = token.get();
    try {
      return await send(bearer, method, path, query, body);
    } catch (error) {
      if (isRefusal(error, 403)) signals.dispatchEvent(new Event("forbidden"));
      if (!isRefusal(error, 401)) throw error;
      const held = refreshToken.get();
      if (held && !isRepeat && bearer === token.get()) await renew(held);
      // The refusal of an earlier token may come late, and says nothing about the present one.
      if (bearer === token.get()) signals.dispatchEvent(new CustomEvent("unauthorized", { detail: messageOf(error) }));
      if (isRepeat || !refreshToken.get()) throw error;
    }
  }
}

export const whoAmI = (): Promise<WhoAmI> => call("GET", "whoami");

async function command<Answer>(method: string, path: string, query?: object, body?: string): Promise<Answer> {
  return call<Answer>(method, path, query, body).finally(() => signals.dispatchEvent(new Event("changed")));
}

const readers = Object.entries(VIEW_ROUTES).map(([name, { path }]) => [
  name,
  (query?: object) => call("GET", `console/${path}`, query),
]);

export const views: ReadViews & { trial(json: string): ReturnType<Views["trial"]> } = {
  ...Object.fromEntries(readers),
  trial: (json) => call("POST", "console/try", {}, json),
};

export const readAudit: ReadAudit = (query) => call("GET", "audit", query);

const onLetters =
  (remedy: string) =>
  (ids: string[], listedAt?: number): Promise<LetterOutcome[]> =>
    command("POST", `dead-letters/${remedy}`, {}, JSON.stringify({ ids, listedAt }));

export const commands = {
  deadLetter: (id: string): Promise<DeadLetterReport> => call("GET", `dead-letters/${encodeURIComponent(id)}`),
  replayLetters: onLetters("replay"),
  dropLetters: onLetters("drop"),
  pause: (scope: Scope): Promise<Done> => command("POST", "pause", scope),
  resume: (scope: Scope): Promise<Done> => command("POST", "resume", scope),
  retry: (scope: Scope): Promise<Done> => command("POST", "retry", scope),
  replayEvents: (query: ReplayQuery): Promise<Replayed> => command("POST", "replay", query),
  approve: (approval: Approval): Promise<Done> => command("POST", "approve", approval),
};
