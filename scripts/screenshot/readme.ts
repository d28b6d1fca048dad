// The README's picture: the console of a real `fairlead run`, after an event has missed by one letter.
import { join } from "node:path";
import type { Browser } from "playwright-core";
import type { Fairlead } from "../../test/support/fairlead.ts";
import { ROOT } from "../../test/support/folders.ts";
import { directory } from "../../test/support/objects.ts";
import { EVENTS } from "./scene.ts";

/** The rule that the README shows. */
export const HELLO = join(ROOT, "examples/hello/rules.yaml");

export const README_RULES = [
  directory("sandbox", { role: "sandbox" }),
  {
    apiVersion: "fairlead.dev/v1alpha1",
    kind: "Automation",
    metadata: { name: "quotas" },
    spec: {
      when: { event: { type: "example.plan.changed" } },
      clusters: { all: true },
      apply: [
        {
          apiVersion: "v1",
          kind: "ResourceQuota",
          metadata: { name: "quota", namespace: `\${{ event.subject }}` },
          spec: { hard: { cpu: `\${{ string(event.data.cpu) }}` } },
        },
      ],
    },
  },
];

export async function takeReadmePicture(browser: Browser, run: Fairlead): Promise<void> {
  await run.send(EVENTS);
  const page = await browser.newPage({ viewport: { width: 1180, height: 600 }, locale: "en-GB" });
  await page.goto(run.url);
  await page
    .locator(".arrival")
    .nth(EVENTS.length - 1)
    .waitFor();
  await page.getByRole("link", { name: "example.session.logn" }).click();
  await page.locator("mark").waitFor();
  await page.getByText("live", { exact: true }).waitFor();
  await page.locator(".arrival", { hasText: "pending" }).first().waitFor({ state: "detached" });
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(ROOT, "docs/console.png") });
}
