// The sign-ins that `fairlead login` keeps: one file for each URL, which only the user can read.
import { hash } from "node:crypto";
import { mkdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { RequestError, request } from "../shared/adapters/http/client.ts";
import { repeatWhileBusy } from "../shared/helpers/while-busy.ts";
import { at, textAt, tryJson } from "../shared/model/json.ts";
import { remoteSignInSteps, type SignedIn, type SignInSteps } from "../shared/model/sign-in.ts";

/** A token is renewed this long before it expires, so that it does not expire on its way. */
const MARGIN_MS = 30_000;
/** A renewal is given up before its lock counts as abandoned. */
const STEP_MS = 30_000;
const ABANDONED_MS = STEP_MS + 5000;

interface Kept {
  token: string;
  refreshToken: string;
  renewAt: number;
  expiresAt: number;
}

export function signInStepsAt(url: string): SignInSteps {
  const headers = { "content-type": "application/json" };
  return remoteSignInSteps((path, body) => {
    const init = { method: "POST", headers, body, signal: AbortSignal.timeout(STEP_MS) };
    return repeatWhileBusy(() => request({ url }, `/api/v1/${path}`, init));
  });
}

/** Spellings of one address share a sign-in. Another scheme, host, port or path does not. */
function addressOf(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname.replace(/\/+$/, "");
}

function fileOf(url: string): string {
  const config = process.env.XDG_CONFIG_HOME || join(homedir(), ".config");
  return join(config, "fairlead", "sign-ins", `${hash("sha256", addressOf(url)).slice(0, 32)}.json`);
}

export async function readSignIn(url: string): Promise<Kept | undefined> {
  const file = fileOf(url);
  const text = await readFile(file, "utf8").catch((error: NodeJS.ErrnoException) => {
    // A container's user often has a home that it cannot enter, and has never signed in.
    if (!["ENOENT", "ENOTDIR", "EACCES"].includes(error.code ?? "")) throw error;
  });
  if (text === undefined) return undefined;
  const kept = tryJson(text.trim());
  const token = textAt(kept, "token");
  if (!token) throw new Error(`${file} is damaged: sign in again with "fairlead login --to ${url}"`);
  const [renewAt, expiresAt] = [Number(at(kept, "renewAt")), Number(at(kept, "expiresAt"))];
  return { token, refreshToken: textAt(kept, "refreshToken"), renewAt, expiresAt };
}

export async function keepSignIn(url: string, { token, refreshToken, expiresInMs }: SignedIn): Promise<void> {
  const [file, expiresAt] = [fileOf(url), Date.now() + expiresInMs];
  const renewAt = expiresAt - Math.min(MARGIN_MS, expiresInMs / 2);
  const text = `${JSON.stringify({ url: addressOf(url), token, refreshToken, renewAt, expiresAt }, null, 2)}\n`;
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  await writeFile(`${file}.${process.pid}`, text, { mode: 0o600 });
  await rename(`${file}.${process.pid}`, file);
}

/** Waits for a renewal that is under way, which would otherwise write the file again. */
export function forgetSignIn(url: string): Promise<void> {
  return alone(url, () => rm(fileOf(url), { force: true }));
}

/** The token of the sign-in at this URL, if there is one. One that cannot be renewed is left for the server to refuse. */
export async function signedInToken(url: string): Promise<string | undefined> {
  const isDue = ({ refreshToken, renewAt }: Kept): boolean => refreshToken !== "" && Date.now() >= renewAt;
  const first = await readSignIn(url);
  if (!first || !isDue(first)) return first?.token;
  return alone(url, async () => {
    const kept = await readSignIn(url);
    return kept && isDue(kept) ? renew(url, kept) : kept?.token;
  });
}

async function renew(url: string, { token, refreshToken, expiresAt }: Kept): Promise<string> {
  try {
    const renewed = await signInStepsAt(url).renew({ refreshToken });
    await keepSignIn(url, renewed);
    return renewed.token;
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    const isRefused = error.status !== undefined && error.status < 500 && error.status !== 429;
    if (isRefused || Date.now() < expiresAt) return token;
    // Not a RequestError, which could say that the command itself may have been carried out.
    throw new Error(`the sign-in has expired, and cannot be renewed now: ${error.message}`, { cause: error });
  }
}

/** One command at a time. A provider takes a refresh token that is used twice for stolen, and ends the sign-in. */
async function alone<Result>(url: string, work: () => Promise<Result>): Promise<Result> {
  const lock = `${fileOf(url)}.lock`;
  const release = (): Promise<void> => rm(lock, { force: true });
  await mkdir(dirname(lock), { recursive: true, mode: 0o700 });
  for (;;) {
    try {
      await writeFile(lock, "", { flag: "wx", mode: 0o600 });
      break;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
    const held = await stat(lock).catch(() => undefined);
    await (held && Date.now() - held.mtimeMs > ABANDONED_MS ? release() : setTimeout(50));
  }
  return work().finally(release);
}
