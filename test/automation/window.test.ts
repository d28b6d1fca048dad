import fc from "fast-check";
import { expect, test } from "vitest";
import { compileSchedule } from "../../shared/rules/automation/schedule.ts";
import { windowOf } from "../../shared/rules/automation/window.ts";
import { DAY, HOUR, MINUTE } from "../support/engine.ts";
import { event } from "../support/objects.ts";
import { automation, configMap, running, x } from "./support.ts";

const YEAR_START = Date.parse("2026-01-01T00:00:00Z");
const QUARTER = 15 * MINUTE;
const EVERY_DAY = [0, 1, 2, 3, 4, 5, 6];

type Edge = { minute: number; hour: number; days: number[] };
const cronOf = ({ minute, hour, days }: Edge) => `${minute} ${hour} * * ${days.join(",")}`;

const wallClocks = new Map<string, number[]>();

/** What a clock on the wall says in each quarter of an hour, from eight days before the year to its end. */
function wallClockOf(timeZone: string) {
  const format = new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "short" });
  const read = (_, step: number) =>
    Date.parse(`${format.format(YEAR_START - 8 * DAY + step * QUARTER).replace(" ", "T")}Z`);
  if (!wallClocks.has(timeZone)) wallClocks.set(timeZone, Array.from({ length: 373 * 96 }, read));
  return wallClocks.get(timeZone);
}

/** Lives through the year beside that clock, as someone would who flips a switch whenever it first reaches or passes an edge. */
function livedThrough(timeZone: string, start: Edge, end: Edge): boolean[] {
  const isAt = (wall: Date, { minute, hour, days }: Edge) =>
    wall.getUTCMinutes() === minute && wall.getUTCHours() === hour && days.includes(wall.getUTCDay());
  const walls = wallClockOf(timeZone);
  let [isOpen, reached] = [false, walls[0]];
  return walls
    .map((wall) => {
      while (reached < wall) {
        reached += QUARTER;
        isOpen = isAt(new Date(reached), start) || (isOpen && !isAt(new Date(reached), end));
      }
      return isOpen;
    })
    .slice(8 * 96);
}

const windowFor = async (start: string, end: string, timeZone: string) => {
  const schedules = [await compileSchedule(start, timeZone), await compileSchedule(end, timeZone)] as const;
  return () => windowOf(...schedules);
};

const edge = fc.record({
  minute: fc.constantFrom(0, 15, 30, 45),
  // The hours in which clocks change come up most.
  hour: fc.oneof(fc.integer({ min: 0, max: 3 }), fc.integer({ min: 0, max: 23 })),
  days: fc.oneof(fc.constant(EVERY_DAY), fc.subarray(EVERY_DAY, { minLength: 1 })),
});
// Santiago changes at midnight, and Lord Howe by half an hour.
const zone = fc.constantFrom("Europe/Berlin", "America/Santiago", "Australia/Lord_Howe");
const daily = (hour: number, minute = 0) => ({ minute, hour, days: EVERY_DAY });

test("a window is right in every hour of a year with summer time, whenever the process was down", async () => {
  await fc.assert(
    fc.asyncProperty(
      zone,
      edge,
      edge,
      fc.array(fc.nat(365 * 96 - 1), { maxLength: 8 }),
      async (timeZone, start, end, restarts) => {
        const expected = livedThrough(timeZone, start, end);
        const fresh = await windowFor(cronOf(start), cronOf(end), timeZone);
        // A process that runs all year is woken only at the times that it has asked for.
        const window = fresh();
        let span = window(YEAR_START);
        const wrong = expected.flatMap((isOpen, step) => {
          const time = YEAR_START + step * QUARTER;
          if (time >= span.until) span = window(time);
          return span.isOpen === isOpen ? [] : [new Date(time).toISOString()];
        });
        expect(wrong).toEqual([]);
        // A process that starts knows nothing of what came before, least of all around a change of the clocks.
        const walls = wallClockOf(timeZone).slice(8 * 96);
        const changes = walls.flatMap((wall, step) => (step > 0 && wall - walls[step - 1] !== QUARTER ? [step] : []));
        expect(changes).toHaveLength(2);
        for (const step of [
          ...restarts,
          ...changes.flatMap((change) => [-5, -1, 0, 1, 2, 3, 4, 5].map((by) => change + by)),
        ])
          expect(fresh()(YEAR_START + step * QUARTER + 1234).isOpen, `step ${step}`).toBe(expected[step]);
      },
    ),
    {
      seed: 22,
      numRuns: 12,
      examples: [
        ["Europe/Berlin", daily(20), daily(7), []],
        ["Europe/Berlin", daily(2, 15), daily(2, 45), []],
        ["Europe/Berlin", daily(2, 30), daily(2, 15), []],
      ],
    },
  );
});

test.each([
  [
    "an hourly window also opens in the hour that comes twice",
    "10 * * * *",
    "20 * * * *",
    "2026-10-25T01:15:00Z",
    true,
  ],
  ["and closes in it", "10 * * * *", "20 * * * *", "2026-10-25T01:05:00Z", false],
  ["six fields have seconds", "*/20 * * * * *", "10,30,50 * * * * *", "2026-06-01T00:00:49Z", true],
  ["an end is not part of the window", "*/20 * * * * *", "10-59/20 * * * * *", "2026-06-01T00:00:50Z", false],
  ["a start that was years ago counts", "0 0 29 2 *", "0 0 1 1 *", "2028-12-31T12:00:00Z", true],
  ["and so does its end", "0 0 29 2 *", "0 0 1 1 *", "2031-06-01T00:00:00Z", false],
])("%s", async (_, start, end, time, isOpen) => {
  expect((await windowFor(start, end, "Europe/Berlin"))()(Date.parse(time)).isOpen).toBe(isOpen);
});

const NIGHTS = { start: "0 20 * * *", end: "0 7 * * *", timeZone: "UTC" };

test("objects exist only within the window, and the instance and its generated values outlast the gaps", async () => {
  const apply = [configMap(x("key"), { password: x("generated.db") })];
  const { handle, pass, data, result, instance } = await running([
    automation({ during: NIGHTS, generate: { db: {} }, apply }),
  ]);
  await pass(12 * HOUR);
  const atNoon = event("shop", "a");
  await handle(atNoon);
  expect([data("a"), await result(atNoon)]).toEqual([undefined, "waiting"]);
  expect(await instance("a")).toMatchObject({
    status: "active",
    phase: "dormant",
    reason: { message: expect.stringContaining("opens at 2026-06-01T20:00:00Z") },
  });
  await pass(8 * HOUR);
  expect((await instance("a")).phase).toBeUndefined();
  const first = data("a");
  expect([first.password, await result(atNoon)]).toEqual([expect.stringMatching(/^[A-Za-z0-9]{24}$/), "delivered"]);
  await pass(11 * HOUR);
  expect(data("a")).toBeUndefined();
  // Nothing runs for ten nights.
  await pass(10 * DAY + 14 * HOUR);
  expect(data("a")).toEqual(first);
});

test("the window goes on opening and closing while the newest event fails", async () => {
  const { handle, pass, data, letters } = await running([automation({ during: NIGHTS })]);
  await handle(event("shop", "a"));
  await handle(event("shop", "a", { data: {} }));
  await pass(7 * HOUR);
  expect(data("a")).toBeUndefined();
  await pass(13 * HOUR);
  expect([data("a"), await letters()]).toEqual([{ value: "one" }, [expect.stringContaining('no key "value"')]]);
});

test("a rule without when has one instance, which follows its window", async () => {
  const { pass, data } = await running([
    automation({ when: undefined, until: undefined, during: NIGHTS, apply: [configMap(x("key"))] }),
  ]);
  expect(data("shop")).toEqual({});
  await pass(7 * HOUR);
  expect(data("shop")).toBeUndefined();
});
