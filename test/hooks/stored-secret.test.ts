import { expect, onTestFinished, test } from "vitest";
import { storedSecret } from "../stored-secret/support.ts";
import { scenario } from "../support/scenario.ts";
import { ROOT_TOKEN, startVault, vaultAvailable } from "../testbed/vault.ts";
import { LEAK, post, SECRET, SIGNERS, secret, webhook } from "./support.ts";

test.skipIf(!vaultAvailable)("a Webhook waits for a secret in Vault, and follows its rotation", async () => {
  const vault = await startVault();
  onTestFinished(() => vault.stop());
  const auth = { token: { secretRef: { name: "login" } } };
  const stored = storedSecret("hooks", { vault: { address: vault.address, path: "secret/data/hooks", auth } });
  const run = await scenario(
    [webhook("saas"), stored, secret("login", { token: ROOT_TOKEN })],
    ["--max-backoff", "500ms"],
  );
  const statusWith = async (key: string) =>
    (await post(run.url, "saas", { type: "made", name: "a" }, (body) => SIGNERS.hmac(body, key))).status;

  expect(await statusWith(SECRET)).toBe(503);
  expect(await run.api.status()).toMatchObject({
    catalog: { warnings: [] },
    webhooks: [{ reason: { message: expect.stringContaining("waiting for StoredSecret/default/hooks") } }],
  });
  await vault.call("secret/data/hooks", { data: { secret: SECRET } });
  await expect.poll(() => statusWith(SECRET)).toBe(202);
  await vault.call("secret/data/hooks", { data: { secret: "next" } });
  await expect.poll(() => statusWith("next")).toBe(202);
  expect(await statusWith(SECRET)).toBe(401);
  expect(run.log()).not.toMatch(LEAK);
});
