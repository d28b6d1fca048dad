import { setMaxListeners } from "node:events";
import type { ClientRequest, IncomingHttpHeaders, IncomingMessage } from "node:http";
import { Semaphore } from "../../helpers/semaphore.ts";
import { type Json, stringifyJson, tryJson, withUnicodeEscapes } from "../../model/json.ts";
import { PLATFORM_FAULT } from "../../model/platform-fault.ts";
import { messageOf } from "../../model/problem.ts";
import { Refusal } from "../../model/refusal.ts";
import { currentTrace } from "../../model/trace.ts";
import { faultBehind, MOST_CLUSTER_REQUESTS } from "../network/open-files.ts";
import { Throttle } from "../network/throttle.ts";
import { type Bounds, Budget, type Hold, TooLarge, UNBOUNDED } from "./bounds.ts";
import type { EndpointSource, Headers } from "./endpoint.ts";
import { Session } from "./session.ts";

export interface Call {
  method: "GET" | "PATCH" | "POST" | "DELETE";
  path: string;
  signal: AbortSignal;
  body?: Json;
  contentType?: string;
  accept?: string;
  /** A user to impersonate. */
  as?: string | undefined;
}

export interface Answer {
  status: number;
  /** Undefined where it was not JSON. */
  body: Json | undefined;
}

/** A request whose bodies are the caller's business. */
export interface RawCall {
  method: string;
  path: string;
  headers: Headers;
  body: Buffer;
  signal: AbortSignal;
  as: string | undefined;
}

type AnyCall = Pick<RawCall, "method" | "signal"> & Pick<Call, "as">;

/** With its size, and the URL of the server that gave it. */
export type SourcedAnswer = Answer & { bytes: number; server: string; headers: IncomingHttpHeaders };

/** An answer went beyond the cluster's bounds, and was cut off. */
export class CutOff extends Refusal {}

/** One call, from its start until its answer has been read. */
interface Exchange {
  session?: Promise<Session>;
  request?: ClientRequest;
  /** The request may have reached the server. */
  sent: boolean;
  /** Why it was ended from this side. */
  stopped?: Error;
  stop(reason: Error): void;
  /** Stops the call unless the call is over within `ms`. This limit replaces any earlier limit. */
  allow(ms: number): void;
  /** Lifts that limit. */
  rest(): void;
  /** Rejects when it is stopped. */
  halt: Promise<never>;
  finish(): void;
}

const FIRST_PAUSE_MS = 1000;
const INTERRUPTED = new Error("the request was stopped");
const UNAUTHORIZED = new Refusal("Unreachable", "it does not accept our credentials (401 Unauthorized)");
/** For all clusters together. A watch needs a permit only until it is open. */
const requests = new Semaphore(MOST_CLUSTER_REQUESTS);

/**
 * JSON over kept-alive connections. A request without an answer, or with a 401, is an `Unreachable` Refusal, and whatever
 * fails on our own side a `PlatformFault`. The server's time starts only when it is asked.
 */
export class Transport {
  readonly budget: Budget;
  readonly #source: EndpointSource;
  readonly #timeoutMs: number;
  readonly #exchanges = new Set<Exchange>();
  readonly #throttle = new Throttle<SourcedAnswer>(FIRST_PAUSE_MS);
  readonly #closing = new AbortController();
  #session: Promise<Session> | undefined;

  constructor(source: EndpointSource, timeoutMs: number, bounds: Bounds = UNBOUNDED) {
    this.budget = new Budget(bounds);
    this.#source = source;
    this.#timeoutMs = timeoutMs;
  }

  /** A 429 may be one webhook's, or one user's, so its pause is for that object or collection alone. */
  async send(call: Call): Promise<SourcedAnswer> {
    const scope = `${call.as ?? ""} ${call.path.replace(/\?.*/s, "")}`;
    return (await this.#throttle.send(scope, call.signal, () => this.#sendOnce(call))).answer;
  }

  async #sendOnce(call: Call): Promise<SourcedAnswer> {
    const exchange = this.#begin(call);
    try {
      return await this.#ask(call, exchange, async (response, { server }) => ({
        ...(await readAnswer(response, this.budget.hold())),
        server,
        headers: response.headers,
      }));
    } catch (error) {
      throw await this.#fault(call, exchange, error);
    } finally {
      exchange.finish();
    }
  }

  /**
   * The text of a 200 answer as it arrives, starting with an empty piece, or any other answer whole. It must end about
   * when `lastsMs` have passed.
   */
  async *stream(call: Call, lastsMs: number): AsyncIterable<string | Answer> {
    const exchange = this.#begin(call);
    try {
      const response = await this.#ask(call, exchange, async (opened) => opened);
      exchange.allow(lastsMs + Math.min(this.#timeoutMs, 5000));
      if (response.statusCode !== 200) return yield await readAnswer(response, this.budget.hold());
      try {
        yield "";
        yield* response.setEncoding("utf8");
      } finally {
        // The reader may leave before the first piece of text.
        if (!response.readableEnded) response.destroy();
      }
    } catch (error) {
      throw await this.#fault(call, exchange, error);
    } finally {
      exchange.finish();
    }
  }

  /** Has no time limit. `signal` ends it until the answer begins, which is then the caller's to end. */
  async forward(call: RawCall): Promise<IncomingMessage> {
    const { method, path, headers, body } = call;
    const exchange = this.#begin(call);
    try {
      return await this.#signedIn(call, exchange, async (session, own) => {
        exchange.request = session.request(method, path, { ...headers, ...own });
        return this.#accepted(await responseTo(exchange.request, body));
      });
    } catch (error) {
      throw await this.#fault(call, exchange, error);
    } finally {
      exchange.finish();
    }
  }

  close(): void {
    this.#closing.abort();
    for (const exchange of this.#exchanges) exchange.stop(INTERRUPTED);
    this.#retire(this.#session);
  }

  #begin({ signal }: AnyCall): Exchange {
    if (signal.aborted || this.#closing.signal.aborted) throw new Refusal("Interrupted", INTERRUPTED.message);
    let reject: (reason: Error) => void;
    let timer: NodeJS.Timeout | undefined;
    const exchange: Exchange = {
      sent: false,
      halt: new Promise((_resolve, rejectHalt) => {
        reject = rejectHalt;
      }),
      stop(reason) {
        exchange.stopped ??= reason;
        exchange.request?.destroy(reason);
        reject(reason);
      },
      allow(ms) {
        clearTimeout(timer);
        timer = setTimeout(() => exchange.stop(new Error(`no complete answer in ${ms} ms`)), ms);
      },
      rest: () => clearTimeout(timer),
      finish: () => {
        clearTimeout(timer);
        signal.removeEventListener("abort", interrupt);
        this.#exchanges.delete(exchange);
      },
    };
    const interrupt = (): void => exchange.stop(INTERRUPTED);
    // One signal covers a whole batch of requests, which is no leak.
    setMaxListeners(0, signal);
    signal.addEventListener("abort", interrupt);
    this.#exchanges.add(exchange);
    return exchange;
  }

  /** Gives `ask` the session and the headers that say who asks, and after a 401 does so again with new credentials. */
  async #signedIn<Read>(
    { as }: AnyCall,
    exchange: Exchange,
    ask: (session: Session, own: Headers) => Promise<Read>,
  ): Promise<Read> {
    for (let renewed = false; ; renewed = true) {
      let session = await this.#join(exchange);
      if (await Promise.race([session.wasEdited(), exchange.halt])) {
        this.#retire(exchange.session);
        session = await this.#join(exchange);
      }
      const signed = await Promise.race([session.headers(), exchange.halt]);
      const own = { ...signed, ...currentTrace(), "user-agent": "fairlead", ...(as && { "impersonate-user": as }) };
      try {
        return await Promise.race([ask(session, own), exchange.halt]);
      } catch (error) {
        if (error !== UNAUTHORIZED || renewed) throw error;
        exchange.rest();
        exchange.sent = false;
        session.refused(signed);
        this.#retire(exchange.session);
      }
    }
  }

  #join(exchange: Exchange): Promise<Session> {
    if (exchange.stopped) return exchange.halt;
    const user = { timeoutMs: this.#timeoutMs, closed: this.#closing.signal };
    this.#session ??= this.#source(user).then((endpoint) => new Session(endpoint));
    exchange.session = this.#session;
    return Promise.race([exchange.session, exchange.halt]);
  }

  #ask<Read>(
    call: Call,
    exchange: Exchange,
    read: (response: IncomingMessage, session: Session) => Promise<Read>,
  ): Promise<Read> {
    return this.#signedIn(call, exchange, (session, own) =>
      requests.run(async () => {
        if (exchange.stopped) throw exchange.stopped;
        exchange.allow(this.#timeoutMs);
        const response = await Promise.race([this.#open(call, exchange, session, own), exchange.halt]);
        return read(this.#accepted(response), session);
      }),
    );
  }

  async #open(call: Call, exchange: Exchange, session: Session, own: Headers): Promise<IncomingMessage> {
    const payload = call.body === undefined ? undefined : Buffer.from(jsonThatIsYaml(call.body));
    const headers = {
      ...own,
      accept: call.accept ?? "application/json",
      ...(payload && { "content-type": call.contentType ?? "application/json", "content-length": `${payload.length}` }),
    };
    for (let retried = false; ; retried = true) {
      if (exchange.stopped) throw exchange.stopped;
      const request = session.request(call.method, call.path, headers);
      exchange.request = request;
      if (request.reusedSocket) exchange.sent = true;
      else {
        request.once("socket", (socket) => {
          const sending = (): void => {
            exchange.sent = true;
          };
          if (socket.connecting) socket.once("encrypted" in socket ? "secureConnect" : "connect", sending);
          else sending();
        });
      }
      try {
        return await responseTo(request, payload);
      } catch (error) {
        // The far end may have closed an idle connection. Every write has a precondition, so repeating one is safe.
        if (retried || !request.reusedSocket || exchange.stopped) throw error;
        session.dropIdle();
      }
    }
  }

  #accepted(response: IncomingMessage): IncomingMessage {
    const objection = this.budget.bounds.objectionTo(response);
    if (objection === undefined && response.statusCode !== 401) return response;
    response.destroy();
    throw objection === undefined ? UNAUTHORIZED : new Error(objection);
  }

  async #fault(call: AnyCall, exchange: Exchange, error: unknown): Promise<Refusal> {
    const unanswered = call.method !== "GET" && exchange.sent && !(error instanceof Refusal);
    if (exchange.stopped === INTERRUPTED) return new Refusal("Interrupted", INTERRUPTED.message, { unanswered });
    if (error instanceof TooLarge) return new CutOff("Unreachable", error.message, { unanswered });
    const fault = faultBehind(exchange.stopped ?? error);
    const first = exchange.session === this.#session;
    this.#retire(exchange.session);
    if (fault) return new Refusal(PLATFORM_FAULT, fault.reason.message, { unanswered });
    // Doubt the session before the caller sees the error, so that the caller's next request does not use that session.
    if (first) await exchange.session?.then((session) => session.doubt(), ignore);
    if (error instanceof Refusal) return error;
    // Failing on every address of a host gives no message, and a reset gives one that leaves out its code.
    const { code = "" } = (exchange.stopped ?? error) as NodeJS.ErrnoException;
    const said = messageOf(exchange.stopped ?? error) || code;
    const cause = code === "ECONNRESET" && !said.includes(code) ? `${said} (${code})` : said;
    return new Refusal("Unreachable", cause, { unanswered });
  }

  /** The next call reads the credentials again, so a rotation heals by itself. */
  #retire(session: Promise<Session> | undefined): void {
    if (session !== this.#session) return;
    this.#session = undefined;
    session?.then((retired) => retired.retire(), ignore);
  }
}

function ignore(): void {}

function responseTo(request: ClientRequest, body: Buffer | undefined): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    // Node closes a request without an error when the answer is an upgrade that nobody asked for.
    const closed = (): void => reject(new Error("the connection was closed"));
    request.on("response", (response) => {
      request.off("close", closed);
      resolve(response);
    });
    request.on("error", reject).on("close", closed).end(body);
  });
}

async function readAnswer(response: IncomingMessage, hold: Hold): Promise<Answer & { bytes: number }> {
  const chunks: Buffer[] = [];
  const take = (chunk: Buffer): void => {
    try {
      hold.add(chunk.length);
      chunks.push(chunk);
    } catch (error) {
      response.off("data", take).destroy(error as TooLarge);
    }
  };
  await new Promise((resolve, reject) => response.on("data", take).on("end", resolve).on("error", reject)).finally(
    hold.release,
  );
  const { statusCode: status = 0, statusMessage = "", headers } = response;
  const whole = Buffer.concat(chunks);
  const body = tryJson(whole.toString());
  // The API server answers in plain text for an APIService that is down. A load balancer's answer has no Audit-Id.
  const isOwnFailure = body === undefined && status >= 500 && headers["audit-id"] !== undefined;
  return {
    status,
    bytes: whole.length,
    body: isOwnFailure ? { kind: "Status", reason: statusMessage.replaceAll(" ", "") } : body,
  };
}

/** The server reads an apply as YAML, which refuses these characters or takes them for line breaks. JSON lets them be. */
const UNSAFE_IN_YAML = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

function jsonThatIsYaml(body: Json): string {
  return withUnicodeEscapes(stringifyJson(body), UNSAFE_IN_YAML);
}
