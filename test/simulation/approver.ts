import type { CatalogHead, StoredApproval } from "../../shared/engine/store/records.ts";
import { KEYS } from "../../shared/engine/store/tables.ts";
import { OperationError } from "../../shared/model/operations.ts";
import { showingOf } from "../../shared/operations/approve.ts";
import { feed } from "./acts/feed.ts";
import type { RuleFacts } from "./facts.ts";
import { clusterBehind, placeAt, ruleKey } from "./model.ts";
import type { Stage } from "./stage.ts";
import { SECOND } from "./timeline.ts";

/** The operator who looks at each hold, thinks for a while, and approves what was shown. No cut file is ever approved. */
export class Approver {
  readonly #stage: Stage;
  #busy = false;
  #again = false;

  constructor(stage: Stage) {
    this.#stage = stage;
  }

  wake(): void {
    this.#again = true;
    // An edit waits for approval from the moment that it is published, also while the operator thinks about another.
    const work = this.#busy ? this.#noteWaiting() : this.#work();
    work.catch((error: Error) => this.#stage.world.time.fail(`error: ${error.stack}`));
  }

  async #work(): Promise<void> {
    const { facts } = this.#stage;
    this.#busy = true;
    while (this.#again) {
      this.#again = false;
      const head = await this.#noteWaiting();
      for (const rule of facts.rules.filter(({ cut, mending }) => !cut && !mending)) {
        const hold = head?.holds.find((each) => each.rule === ruleKey(rule));
        if (head && hold) await this.#consider(rule, hold, showingOf(head, hold));
      }
    }
    this.#busy = false;
  }

  async #noteWaiting(): Promise<CatalogHead | undefined> {
    const { facts, world } = this.#stage;
    const head = await this.#head();
    facts.held = new Set(head?.holds.map(({ rule }) => rule));
    world.causes.update();
    world.delays?.update();
    return head;
  }

  async #consider(rule: RuleFacts, hold: StoredApproval, showing: string): Promise<void> {
    const stage = this.#stage;
    const { world, random, facts } = stage;
    const { time } = world;
    const listed = (await world.observer.tables.shown.get(KEYS.shown(hold.shown ?? "")))?.value.objects ?? [];
    const shown = listed
      .map((text) => text.split(" in "))
      .map(([key = "", at = ""]) => placeAt(clusterBehind(at), key));
    time.note("user", () => `is shown that the change to ${rule.name} costs [${shown}]`);
    time.count(`hold: ${hold.cause}`);
    // The rule goes on meanwhile. One that is to be removed hears of nothing more once the storm is over.
    if (facts.busy && ["messages", "resources", "automation"].includes(rule.kind) && random.chance(0.6))
      feed(stage, rule);
    await time.sleep(random.span(100, 20 * SECOND));

    const head = await this.#head();
    this.#again = true;
    if (rule.cut || rule.mending || !head?.holds.some((each) => showingOf(head, each) === showing)) return;
    stage.did(`approves the change to ${rule.name}`);
    world.causes.approve(rule, shown, hold.cause === "removed");
    await stage.retry(() =>
      stage.api.approve({ rule: hold.rule, revision: showing }).catch((error: unknown) => {
        if (!(error instanceof OperationError)) throw error;
        time.count(error.message.includes("not all of which were shown") ? "stale approval" : "refused approval");
      }),
    );
  }

  async #head(): Promise<CatalogHead | undefined> {
    return (await this.#stage.world.observer.tables.head.get(KEYS.head))?.value;
  }
}
