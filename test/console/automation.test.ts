// What the console shows of an Automation's instances, in Chromium.
import { describe, expect, test } from "vitest";
import { automation, until } from "../automation/support.ts";
import { directory, event } from "../support/objects.ts";
import { browserAvailable } from "../testbed/browser.ts";
import { SCREENS, useSharedRun } from "./shared-run.ts";

describe.skipIf(!browserAvailable)("an Automation in the console", () => {
  const { run, publish, handle, open } = useSharedRun([
    directory("next", { env: "next" }),
    automation({ until: until({ grace: "1h" }, "trial") }, "trial"),
  ]);
  const [{ viewport }] = SCREENS;
  const instance = async (subject: string) => (await run.api.explain({ subject })).instances[0];

  test("an instance in its grace is shown as ending", async () => {
    await handle([event("trial", "over")]);
    await handle([event("trial", "over", { type: "delete" })]);
    const { page, main } = await open("#/rule?rule=Automation/default/trial", viewport);
    await main().toContain("when until.grace ends");
    expect(await page.locator(".instances summary .badge").allInnerTexts()).toEqual(["ending"]);
  });

  test("a button approves the move of its own instance, and of no other", async () => {
    const picking = (name: string) => [automation({ clusters: { name, pick: "one" } })];
    await publish("shop", picking("edge"));
    await handle([event("shop", "x"), event("shop", "y")]);
    await publish("shop", picking("next"));
    const { page, button, dialog, confirm, answer } = await open("#/rule?rule=Automation/default/shop", viewport);
    await expect.poll(() => button("Approve the move").count()).toBe(2);
    const card = page.locator("article", { has: page.getByRole("link", { name: "x", exact: true }) });
    await card.getByRole("button", { name: "Approve the move" }).click();
    await dialog().toContain("No data is copied");
    await confirm("Approve the move");
    await answer().toBe('good: Approved what Automation/default/shop was waiting to do for "x".');
    await expect.poll(async () => (await instance("x")).reason.message).toContain("its cluster is default/next");
    await expect.poll(() => button("Approve the move").count()).toBe(1);
    expect((await instance("y")).reason.code).toBe("AwaitsApproval");
  });
});
