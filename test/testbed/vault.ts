import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort, startDaemon } from "./processes.ts";
import { findPrograms } from "./programs.ts";

const programs = findPrograms({ name: "vault", programs: ["vault"], packages: ["vault"] });

export const vaultAvailable: boolean = programs !== undefined;

export const ROOT_TOKEN = "planted-root-token";

export interface TestVault {
  address: string;
  /** Posts to a path below `/v1/` as root, unless another method is given. It throws if Vault refuses. */
  call(path: string, body?: object, method?: string): Promise<Record<string, Record<string, string>>>;
  seal(): Promise<unknown>;
  unseal(): Promise<unknown>;
  stop(): Promise<void>;
}

/** A real Vault in its development mode on loopback, with version 2 of the KV engine at `secret/`. */
export async function startVault(): Promise<TestVault> {
  if (!programs) throw new Error("vault is missing");
  const folder = mkdtempSync(join(tmpdir(), "fairlead-vault-"));
  const listen = `127.0.0.1:${await freePort()}`;
  const log = join(folder, "server.log");
  const flags = ["-dev", `-dev-root-token-id=${ROOT_TOKEN}`, "-dev-no-store-token", `-dev-listen-address=${listen}`];
  const daemon = startDaemon(programs.vault, ["server", ...flags], log);
  const call: TestVault["call"] = async (path, body, method = "POST") => {
    const headers = { "x-vault-token": ROOT_TOKEN };
    const response = await fetch(`http://${listen}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`Vault answered ${response.status} for ${path}: ${text}`);
    return JSON.parse(text || "{}");
  };
  const unsealKey = (): string | undefined => /Unseal Key: (\S+)/.exec(readFileSync(log, "utf8"))?.[1];
  await daemon.until(async () => Boolean(unsealKey() && (await call("secret/data/ready", { data: { ready: "" } }))));
  return {
    address: `http://${listen}`,
    call,
    seal: () => call("sys/seal"),
    unseal: () => call("sys/unseal", { key: unsealKey() }),
    async stop() {
      await daemon.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
