// What a Notification on every instance costs in throughput, and what the kind costs where none hears of the rule.
import { equal } from "node:assert";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { address, notification } from "../test/notifications/documents.ts";
import { event, rule } from "../test/support/objects.ts";
import { median } from "./median.ts";
import { drained, processorMs, until, verdict, withRig } from "./rig.ts";

const BATCH = 100;
const OBJECTS = 2000;
const WARM_UP = 2;
const ROUNDS = 7;
const SIDES = ["without", "unheard", "heard"] as const;

type Side = (typeof SIDES)[number];

export async function benchNotifications(): Promise<void> {
  const told = new Set<string>();
  const receiver = createServer(async (request, response) => {
    const { type, subject } = (await json(request)) as Record<string, string>;
    told.add(`${type} ${subject}`);
    response.writeHead(204).end();
  }).listen(0, "127.0.0.1");
  await once(receiver, "listening");
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  const secret = address("tell", { url, signingSecret: `whsec_${btoa("a key for the benchmark")}` });

  await withRig({}, async ({ server, start }) => {
    const systems = {
      without: await start(rule("without")),
      unheard: await start([...rule("unheard"), notification({ rules: { matchLabels: { team: "other" } } }), secret]),
      heard: await start([...rule("heard"), notification(), secret]),
    };
    /** From the first request until every object is there, and every notice has arrived. */
    async function measure(side: Side, round: number) {
      const subjects = Array.from({ length: OBJECTS }, (_, index) => `o-${round + WARM_UP}-${index}`);
      const [begun, before, toldBefore] = [performance.now(), processorMs(systems[side]), told.size];
      for (let from = 0; from < OBJECTS; from += BATCH)
        await systems[side].send(subjects.slice(from, from + BATCH).map((subject) => event(side, subject)));
      await drained(systems[side]);
      if (side === "heard") await until(async () => told.size >= toldBefore + OBJECTS);
      const perSecond = (OBJECTS * 1000) / (performance.now() - begun);
      const cost = (processorMs(systems[side]) - before) / OBJECTS;
      equal((await server.get("v1", "ConfigMap", side, `${subjects.at(-1)}`)).data.value, "one");
      const ready = subjects.filter((subject) => told.has(`dev.fairlead.instance.ready ${subject}`));
      equal(told.size - toldBefore, side === "heard" ? ready.length : 0, "the receiver was told something else");
      return { perSecond, cost };
    }

    const rounds: Record<Side, { perSecond: number; cost: number }>[] = [];
    for (let round = -WARM_UP; round < ROUNDS; round++) {
      const results = {} as (typeof rounds)[number];
      const first = (round + WARM_UP) % SIDES.length;
      for (const side of [...SIDES.slice(first), ...SIDES.slice(0, first)]) results[side] = await measure(side, round);
      if (round >= 0) rounds.push(results);
    }
    const labels = { without: "no Notification", unheard: "one for other rules", heard: "one on every instance" };
    const shareOf = (side: Side): number => median(rounds.map((each) => each[side].perSecond / each.without.perSecond));
    for (const side of SIDES) {
      const [perSecond, cost] = (["perSecond", "cost"] as const).map((key) =>
        median(rounds.map((each) => each[side][key])),
      );
      console.log(
        `${labels[side]}: ${perSecond?.toFixed(0)} objects a second, ${(100 * shareOf(side)).toFixed(0)}%, ${cost?.toFixed(2)} ms of processor time each`,
      );
    }
    console.log(`  on every instance (aim: 70% or more): ${verdict(shareOf("heard") >= 0.7)}`);
    console.log(
      `  for other rules (aim: no loss beyond the 3% by which rounds differ): ${verdict(shareOf("unheard") >= 0.97)}`,
    );
  }).finally(() => receiver.close());
}
