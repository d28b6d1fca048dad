// The page of dead letters, in Chromium.
import type { Route } from "playwright-core";
import { beforeEach, describe, expect, test } from "vitest";
import { automation } from "../automation/support.ts";
import { notification } from "../notifications/documents.ts";
import { startReceiver } from "../notifications/receiver.ts";
import { configMapIn, directory, event, rule } from "../support/objects.ts";
import { browserAvailable } from "../testbed/browser.ts";
import { clickerFor, commandsOf, overflowOf, SCREENS, stopTime, useSharedRun } from "./shared-run.ts";
import { textOf } from "./support.ts";

const LONG = "invoices-for-the-customers-of-the-northern-region";
const fussy = (name: string) =>
  configMapIn(name, '{{ if eq .CloudEvent.data.value "bad" }}{{ fail "no good" }}{{ end }}');
const bad = (subject: string, from = "shop") => event(from, subject, { data: { value: "bad" } });
const many = (count: number) => Array.from({ length: count }, (_, n) => bad(`o-${n}`));

describe.skipIf(!browserAvailable)("dead letters", () => {
  const far = { sourceClusterSelector: { matchLabels: { env: "far" } } };
  const { run, handle, open, publish } = useSharedRun([
    directory("far", { env: "far" }),
    ...rule("shop", {}, fussy("shop")),
    ...rule(LONG, far, fussy(LONG)),
  ]);
  beforeEach(async () => {
    for (
      let page = await run.api.letterPage(undefined);
      page.items.length > 0;
      page = await run.api.letterPage(undefined)
    )
      await run.api.dropLetters(page.items.map(({ id }) => id));
  });
  const subjects = async () => (await run.api.deadLetters()).map(({ subject }) => subject).sort();

  describe.each(SCREENS)("on a $screen", ({ screen, viewport }) => {
    test("300 of one cause are counted, have the newest on top, and go with one click that shows its progress", async () => {
      await handle([bad("other", LONG)]);
      await handle(many(299));
      await handle([bad("newest")]);
      const { page, main, button, confirm, dialog, answer } = await open("#/letters", viewport);
      await main().toMatch(
        /301 letters of 2 causes.* 300 letters rule failed EventTrigger\/shop .*no good.* 1 letter /,
      );
      await textOf(page.locator(".letter").first()).toMatch(/^newest /);
      expect(await overflowOf(page)).toBe(0);

      const steps: Route[] = [];
      await page.route("**/dead-letters/drop*", (route) => void steps.push(route));
      await button("Drop all 300").click();
      await dialog().toContain("This gives up on 300 letters of EventTrigger/shop.");
      await confirm("Drop all 300");
      for (const step of [0, 1, 2]) {
        await textOf(page.getByRole("status")).toContain(`Dropping: ${step * 100} of 300`);
        await expect.poll(() => steps.length).toBe(step + 1);
        await steps[step].continue();
      }
      await answer().toBe("good: 300 dead letters: 300 dropped.");
      await main().toContain("1 letter of 1 cause");
      expect(await subjects()).toEqual(["other"]);
    });

    test("filters narrow the list, and a selection is acted on without what they hide", async () => {
      await handle([bad("ann"), bad("bob"), bad("cy", LONG), event("shop", `Bad ${screen}`)]);
      const { page, main, button, confirm, answer } = await open("#/letters", viewport);
      const listed = () => expect.poll(async () => (await page.locator(".letter a.mono").allInnerTexts()).sort());
      await page.getByLabel("Select all 4 letters").check();
      await button("Replay selected").click();
      await answer().toBe("info: 4 dead letters: 1 being tried again; 3 failed again.");

      await page.getByLabel("Filter by cluster").selectOption("far");
      await listed().toEqual(["cy"]);
      await page.getByLabel("Filter by rule").selectOption("EventTrigger/shop");
      await main().toContain("No letter passes these filters");
      await page.getByLabel("Filter by cluster").selectOption("Every cluster");
      await page.getByLabel("Filter by step").selectOption("rule failed");
      await listed().toEqual(["ann", "bob"]);
      await page.getByLabel("Filter by text").fill("AN");
      await listed().toEqual(["ann"]);
      expect(page.url()).toContain("text=AN");
      expect(await overflowOf(page)).toBe(0);

      await button("Drop selected").click();
      await confirm("Drop selected");
      await answer().toMatch(/^good: Dropped the letter of EventTrigger\/shop for "ann" in edge\./);
      expect(await subjects()).toEqual([`Bad ${screen}`, "bob", "cy"]);
    });

    test("an emptied last page gives way to the one before, and no dialog or answer names a hash", async () => {
      await handle([bad("oldest")]);
      await handle(many(50));
      const { page, main, button, confirm, dialog, answer } = await open("#/letters", viewport);
      await page.getByRole("link", { name: "Older" }).click();
      await main().toContain("51 to 51 of 51");
      await button("Drop").click();
      await dialog().toContain('This gives up on the letter of EventTrigger/shop for "oldest" in edge.');
      await confirm("Drop");
      await answer().toMatch(/^good: Dropped the letter of EventTrigger\/shop for "oldest" in edge\. [A-Za-z ,]+\.$/);
      await main().toContain("50 letters of 1 cause");
      expect(await page.locator(".letter").count()).toBe(50);
    });

    test("a second click on Replay does not take the next letter, which gets the focus", async () => {
      // A newer event has overtaken each of them, so a replay removes its letter.
      for (const subject of ["one", "two", "three"]) await handle([bad(subject), event("shop", subject)]);
      const { page, main, button, answer } = await open("#/letters", viewport);
      await stopTime(page);
      const sent = commandsOf(page);
      const click = await clickerFor(button("Replay").first());
      await click();
      await answer().toMatch(/^plain: Nothing to replay of EventTrigger\/shop for "three" in edge: a newer event/);
      await main().toContain("2 letters of 1 cause");
      await textOf(page.locator(":focus")).toMatch(/^two /);
      await page.clock.runFor(300);
      await click();
      await page.clock.runFor(1000);
      expect([sent.length, await subjects()]).toEqual([1, ["one", "two"]]);

      await click();
      await expect.poll(subjects).toEqual(["one"]);
    });

    test("a replay that fails again says so, and keeps its letter and the focus", async () => {
      await handle([bad("stubborn")]);
      const { page, button, answer } = await open("#/letters", viewport);
      await button("Replay").press("Enter");
      await answer().toMatch(
        /^plain: Replayed EventTrigger\/shop for "stubborn" in edge, and it failed again.*no good/,
      );
      const [{ at }] = await run.api.deadLetters();
      await page.locator(`time[datetime="${new Date(at).toISOString()}"]`).waitFor();
      await textOf(page.locator(":focus")).toBe("Replay");
    });
  });

  test("a Notification shows a receiver that is down, and then the letter of a notice that it refuses", async () => {
    const receiver = await startReceiver();
    const answerWith = (status: number) => {
      receiver.intercept = (_request, response) => Boolean(response.writeHead(status).end());
    };
    answerWith(503);
    await publish("told", [
      automation({}, "told", { labels: { told: "yes" } }),
      notification({ rules: { matchLabels: { told: "yes" } } }),
      receiver.secret(),
    ]);
    await handle([event("told", "ann")]);
    const { page, main, tab, button, received } = await open("#/health", SCREENS[0].viewport);
    await main().toMatch(/waiting Notification\/default\/tell in message:default\/tell .*The webhook answered 503/);
    answerWith(400);
    await button("Retry").last().click();
    await expect.poll(subjects).toEqual(["ann"]);
    await tab("Dead letters");
    await main().toContain("1 letter notice not sent Notification/default/tell The webhook answered 400 ann");
    receiver.intercept = () => false;
    await page.locator(".letter").getByRole("button", { name: "Replay" }).click();
    await expect.poll(receiver.told).toEqual(["instance.ready ann"]);
    expect(await received()).not.toContain(receiver.url);
  });
});
