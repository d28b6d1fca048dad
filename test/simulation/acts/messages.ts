import type { CloudEvent } from "../../../shared/model/event.ts";
import { timed } from "../automation/acts.ts";
import { isAutomation } from "../automation/facts.ts";
import { REFUSED } from "../cluster.ts";
import type { RuleFacts, Sent } from "../facts.ts";
import type { Stage } from "../stage.ts";
import { MINUTE, START } from "../timeline.ts";

export function emit(stage: Stage, rule: RuleFacts, subject: string): void {
  const { random, facts, world } = stage;
  const { time } = world;
  const { order } = facts;
  const refusable = !rule.grouped && rule.existing !== "Patch";
  const odd = random.pick([
    rule.automation ? "bad" : "skip",
    "unmatched",
    "bad",
    refusable ? "refused" : "bad",
  ] as const);
  const meaning: Sent["meaning"] = random.chance(facts.calm || rule.automation ? 0.25 : 0.12)
    ? odd
    : random.chance(0.35)
      ? "delete"
      : "create";
  const value = stage.newValue(rule, (serial) => `${meaning === "refused" ? REFUSED : "v"}${serial}`);
  const { serial } = facts;
  const plain: CloudEvent = {
    specversion: "1.0",
    id: `e${serial}`,
    source: meaning === "unmatched" ? "elsewhere" : rule.name,
    type: meaning,
    subject,
    ...(order === "sequence" && { sequence: `${serial + 5}` }),
    ...(order === "time" && { time: new Date(START + serial).toISOString() }),
    // A record over 16 KiB is stored in chunks.
    data: meaning === "bad" ? {} : { value, ...(random.chance(0.02) && { padding: "p".repeat(17_000) }) },
  };
  const untimed: Sent = { event: plain, rule: rule.name, subject, meaning, value, at: time.now };
  const sent = isAutomation(rule) ? timed(stage, rule, untimed) : untimed;
  const { event } = sent;
  facts.sent.push(sent);
  if (rule.cut || rule.mending) rule.unheard.add(subject);
  stage.did(
    `event ${event.id}: ${meaning} ${rule.name}/${subject} ${value}${sent.lastsMs ? ` for ${sent.lastsMs} ms` : ""}`,
  );
  if (order === "arrival") {
    stage.inLine("events", () => stage.send(event));
    return;
  }
  stage.sendSoon(event);
  if (random.chance(0.1)) time.after(random.span(10, 3 * MINUTE), () => void stage.send(event));
}
