// Runs the built command line as users do.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { remoteOperations } from "../../shared/adapters/http/client.ts";
import { ROOT } from "./folders.ts";

export const CLI = join(ROOT, "dist/cli/main.js");

interface Options {
  cwd?: string;
  env?: Record<string, string>;
  input?: string;
  /** Another program than the built one, with its first arguments. */
  program?: string[];
}

export function launch(args: string[], { cwd, env, input, program = [process.execPath, CLI] }: Options) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("FAIRLEAD_"));
  const child = spawn(program[0], [...program.slice(1), ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), ...env },
  });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text: string) => {
      output[stream] += text;
    });
  }
  child.stdin.end(input);
  const kill = () => child.kill("SIGKILL");
  process.on("exit", kill);
  const closed = once(child, "close").finally(() => process.off("exit", kill));
  return { child, output, closed };
}

export async function fairlead(args: string[], options: Options = {}) {
  const { output, closed } = launch(args, options);
  const [status] = await closed;
  return { status, ...output, json: () => JSON.parse(output.stdout) };
}

/** Starts `fairlead run` on a free port and waits until it is ready. */
export async function startFairlead(args: string[], options: Options & { token?: string; startMs?: number } = {}) {
  const { child, output, closed } = launch(["run", "--listen", "127.0.0.1:0", ...args], options);
  let url: string | undefined;
  for (
    const deadline = Date.now() + (options.startMs ?? 90_000);
    !url || (await fetch(`${url}/readyz`)).status !== 200;
  ) {
    if (child.exitCode !== null || Date.now() > deadline) throw new Error(`fairlead did not start:\n${output.stderr}`);
    await setTimeout(25);
    url = /"url":"([^"]+)"/.exec(output.stderr)?.[1];
  }
  return {
    url,
    pid: Number(child.pid),
    log: () => output.stderr,
    api: remoteOperations({ url, token: options.token }),
    cli: (...command: string[]) => fairlead([...command, "--to", url], { program: options.program }),
    metrics: async () => (await fetch(`${url}/metrics`)).text(),
    /** Posts one event or a batch, and insists on 202. */
    async send(events: object | object[], channel = "") {
      const type = Array.isArray(events) ? "application/cloudevents-batch+json" : "application/cloudevents+json";
      const init = { method: "POST", headers: { "content-type": type }, body: JSON.stringify(events) };
      const response = await fetch(`${url}/events${channel && `/${channel}`}`, init);
      const text = await response.text();
      if (response.status !== 202) throw new Error(`${response.status}: ${text}`);
    },
    /** Gives the exit status. */
    async stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      return (await closed)[0];
    },
  };
}

export type Fairlead = Awaited<ReturnType<typeof startFairlead>>;
