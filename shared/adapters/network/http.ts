// The HTTP client for all but clusters and AWS. It loads undici at the first request.
import { basicAuthorization } from "../../model/artifact.ts";
import { messageOf } from "../../model/problem.ts";
import type { Connection } from "./connections.ts";
import { faultBehind } from "./open-files.ts";
import { proxyFor } from "./proxy.ts";

const MOST_REDIRECTS = 5;

let connections: Promise<typeof import("./connections.ts")> | undefined;

export interface HttpRequest {
  method?: string;
  /** `authorization` goes only to the first URL's origin. */
  headers?: Record<string, string>;
  body?: Buffer | string | undefined;
  /** PEM text, trusted beside the usual roots. */
  ca?: string | undefined;
  insecure?: boolean | undefined;
  redirects: "follow" | "return";
  /** What it leaves unread is dropped. */
  read(body: AsyncIterable<Buffer>): Promise<Buffer>;
  /** For the whole answer, with its redirects. */
  timeoutMs: number;
  signal: AbortSignal;
}

export interface HttpAnswer {
  status: number;
  /** By their names in lower case. */
  headers: Record<string, string | undefined>;
  body: Buffer;
  /** Where the redirects ended. */
  url: URL;
}

/** There is no answer. The message quotes neither the URL nor a header, which may hold credentials. */
export class HttpError extends Error {
  override readonly name = "HttpError";
  readonly code: "Failed" | "TimedOut" | "TooLarge";

  constructor(code: HttpError["code"], message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Gives an answer of any status. Throws an HttpError or a PlatformFault. */
export async function send(first: URL, request: HttpRequest): Promise<HttpAnswer> {
  connections ??= import("./connections.ts");
  const { Connection } = await connections;
  const { ca, insecure = false, timeoutMs } = request;
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), timeoutMs);
  const signal = AbortSignal.any([request.signal, timeout.signal]);
  let proxy: URL | undefined;
  try {
    for (let url = first, hops = 0; hops <= MOST_REDIRECTS; hops++) {
      signal.throwIfAborted();
      proxy = proxyFor(url);
      const connection = Connection.take({ origin: url.origin, proxy, ca, insecure });
      const answer = await exchange(connection, url, { ...request, headers: headersFor(url, first, request), signal });
      const location = redirectIn(answer, request);
      if (!location) return answer;
      const next = new URL(location, url);
      if (url.protocol === "https:" && next.protocol !== "https:")
        throw new HttpError("Failed", "it redirects to an address without TLS");
      url = next;
    }
    throw new HttpError("Failed", "it redirects too often");
  } catch (error) {
    if (error instanceof HttpError) throw error;
    const through = proxy ? `, through the proxy ${proxy.host}` : "";
    if (timeout.signal.aborted)
      throw new HttpError("TimedOut", `no complete answer in ${timeoutMs / 1000} s${through}`);
    const cause = signal.aborted ? "the request was stopped" : causeOf(error);
    throw faultBehind(error) ?? new HttpError("Failed", cause + through, { cause: error });
  } finally {
    clearTimeout(timer);
  }
}

/** A `read` for the whole body. */
export function upTo(maxBytes: number): HttpRequest["read"] {
  return async (body) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of body) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw new HttpError("TooLarge", `it is larger than ${maxBytes / 2 ** 20} MiB`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  };
}

/** A `read` for when only the status and the headers count. */
export async function ignoreBody(): Promise<Buffer> {
  return Buffer.alloc(0);
}

async function exchange(connection: Connection, url: URL, request: HttpRequest): Promise<HttpAnswer> {
  const { method = "GET", headers, body, signal } = request;
  const abort = (): void => connection.destroy();
  signal.addEventListener("abort", abort);
  let reusable = false;
  try {
    const path = url.pathname + url.search;
    const response = await connection.dispatcher.request({ origin: url.origin, path, method, headers, body });
    // Dropping a body counts as an error of its stream.
    response.body.on("error", () => {});
    const joined = Object.entries(response.headers).map(([name, value]) => [
      name,
      Array.isArray(value) ? value.join(", ") : value,
    ]);
    const head = { status: response.statusCode, headers: Object.fromEntries(joined), url };
    const read = redirectIn(head, request) ? ignoreBody : request.read;
    const answer = { ...head, body: await read(response.body) };
    reusable = response.body.readableEnded && !signal.aborted;
    return answer;
  } finally {
    signal.removeEventListener("abort", abort);
    if (reusable) connection.putBack();
    else connection.destroy();
  }
}

function headersFor(url: URL, first: URL, { headers = {} }: HttpRequest): Record<string, string> {
  const { authorization: given, ...others } = headers;
  const inUrl =
    (url.username || url.password) &&
    basicAuthorization(decodeURIComponent(url.username), decodeURIComponent(url.password));
  const authorization = (url.origin === first.origin && given) || inUrl;
  return { accept: "*/*", "user-agent": "fairlead", ...others, ...(authorization && { authorization }) };
}

function redirectIn({ status, headers }: Omit<HttpAnswer, "body">, { redirects }: HttpRequest): string | undefined {
  return redirects === "follow" && status >= 300 && status < 400 ? headers.location : undefined;
}

function causeOf(error: unknown): string {
  // undici gives the status of a proxy's refusal only in its message.
  const refusal = /^Proxy [\w ]+ \((\d+)\)/.exec(messageOf(error))?.[1];
  if (refusal) return `refused with ${refusal}`;
  const { code } = error as NodeJS.ErrnoException;
  return code === "UND_ERR_SOCKET" ? "the connection was closed" : (code ?? messageOf(error));
}
