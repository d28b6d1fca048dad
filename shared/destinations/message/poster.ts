import { setTimeout as sleep } from "node:timers/promises";
import { type HttpAnswer, HttpError, send } from "../../adapters/network/http.ts";
import { Throttle } from "../../adapters/network/throttle.ts";
import type { Post } from "../../destinations/message/effect.ts";
import type { Outcome } from "../../model/destination.ts";
import { platformFaultIn } from "../../model/platform-fault.ts";

const TIMEOUT_MS = 5000;
/** The least that Standard Webhooks recommends. A notice can wait this long, since it holds no worker of `deliver`. */
const NOTICE_TIMEOUT_MS = 15_000;
/** To one URL. A request keeps a worker from other deliveries, so a webhook that hangs must not get them all. */
const MOST_AT_ONCE = 4;
/** Further requests wait their turn, unless one has gone unanswered for this long. */
const PATIENCE_MS = 1000;
/** After a 429 that names no time. Whoever tries again has pauses of its own that grow. */
const PAUSE_MS = 250;
const MOST_SKIPPED_BYTES = 64 * 1024;

type Result = Pick<Outcome, "status" | "reason" | "notBefore">;

/** The requests to one URL, the oldest first. */
interface Line {
  underWay: Set<{ startedAt: number }>;
  waiting: symbol[];
}

const BUSY: Result = {
  status: "waiting",
  reason: { code: "Busy", message: "the webhook has not answered earlier requests yet" },
};

/** Sends one request, and says what went wrong without naming the URL. */
export type Poster = (post: Post, signal: AbortSignal) => Promise<Result>;

/** Alerts and notices to one URL count towards one limit. */
export function createPosters(): { postAlert: Poster; postNotice: Poster } {
  const lines = new Map<string, Line>();
  const throttle = newThrottle();
  return {
    // Many deliveries may share a URL, so a pause that one is asked for holds for all.
    postAlert: limitedByUrl(lines, (url, post, signal) => deliver(url, post, TIMEOUT_MS, throttle, signal)),
    // A Notification stores its receiver's pause itself, where `retry` can end that pause.
    postNotice: limitedByUrl(lines, (url, post, signal) =>
      deliver(url, post, NOTICE_TIMEOUT_MS, newThrottle(), signal),
    ),
  };
}

function newThrottle(): Throttle<HttpAnswer> {
  return new Throttle(PAUSE_MS, Date.now, PAUSE_MS);
}

function limitedByUrl(
  lines: Map<string, Line>,
  postTo: (url: URL, post: Post, signal: AbortSignal) => Promise<Result>,
): Poster {
  return async (post, signal) => {
    const url = URL.parse(post.url);
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      return refused("the webhook's URL must start with https:// or http://, and hold no user name or password");
    }
    const line = lines.get(url.href) ?? { underWay: new Set(), waiting: [] };
    lines.set(url.href, line);
    const leave = await enter(line);
    return leave ? postTo(url, post, signal).finally(leave) : BUSY;
  };
}

/** Waits for a place, in order of arrival, and gives the function that frees it. Undefined means that the webhook hangs. */
async function enter({ underWay, waiting }: Line): Promise<(() => void) | undefined> {
  const turn = Symbol();
  waiting.push(turn);
  try {
    while (underWay.size + waiting.indexOf(turn) >= MOST_AT_ONCE) {
      const [oldest] = underWay;
      const isFull = underWay.size >= MOST_AT_ONCE;
      if (isFull && oldest && performance.now() - oldest.startedAt > PATIENCE_MS) return undefined;
      await sleep(20);
    }
    const request = { startedAt: performance.now() };
    underWay.add(request);
    return () => underWay.delete(request);
  } finally {
    waiting.splice(waiting.indexOf(turn), 1);
  }
}

/** The answer's body is not passed on, since it may quote the URL. */
async function deliver(
  url: URL,
  { contentType, body, headers }: Post,
  timeoutMs: number,
  throttle: Throttle<HttpAnswer>,
  signal: AbortSignal,
): Promise<Result> {
  const post = (): Promise<HttpAnswer> =>
    send(url, {
      method: "POST",
      headers: { ...headers, "content-type": contentType },
      body,
      redirects: "return",
      read: skipBody,
      timeoutMs,
      signal,
    });
  try {
    const { answer, pausedUntil } = await throttle.send(url.href, signal, post);
    const { status } = answer;
    if (status < 300) return { status: "done" };
    const message = `the webhook answered ${status}`;
    if (status >= 500 || status === 408 || pausedUntil !== undefined)
      return { ...down(message), notBefore: pausedUntil };
    if (status === 401 || status === 403)
      return { status: "waiting", reason: { code: "WebhookDenied", message: `${message}; check its Secret` } };
    return refused(status < 400 ? `${message}, and redirects are not followed` : message);
  } catch (error) {
    const fault = platformFaultIn(error);
    if (fault) return { status: "waiting", reason: fault.reason };
    if (!(error instanceof HttpError)) throw error;
    return down(`the webhook did not answer (${error.code === "TimedOut" ? "it timed out" : error.message})`);
  }
}

/** A connection can serve the next request only once its answer has been read to the end. */
async function skipBody(body: AsyncIterable<Buffer>): Promise<Buffer> {
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > MOST_SKIPPED_BYTES) break;
  }
  return Buffer.alloc(0);
}

function down(message: string): Result {
  return { status: "waiting", reason: { code: "WebhookDown", message } };
}

function refused(message: string): Result {
  return { status: "failed", reason: { code: "WebhookRefused", message } };
}
