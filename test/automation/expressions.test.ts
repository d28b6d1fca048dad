import fc from "fast-check";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../shared/model/limits.ts";
import { dnsName } from "../../shared/script/cel/functions.ts";
import { planOffline } from "../../shared/system/offline.ts";
import { compiled, HOSTILE, planned } from "../rules/support.ts";
import { directory, event } from "../support/objects.ts";
import { automation, configMap, x } from "./support.ts";

const DATA = { replicas: 3, ratio: 0.5, list: ["a", "b"], map: { b: 1, a: "x" }, nothing: null, big: 2n ** 60n };
const thing = (spec: unknown) => ({ apiVersion: "example.com/v1", kind: "Thing", metadata: { name: "t" }, spec });
const plan = (spec: object, data: unknown = DATA, more: object[] = []) =>
  planned([automation(spec), directory("a"), ...more], [event("shop", "s", { data, team: "blue" })]);

test.each([
  [x("event.data.replicas * 2"), 6],
  [` ${x("event.data.list")}\n`, ["a", "b"]],
  [x("event.data.map"), { b: 1, a: "x" }],
  [x("event.data.big + 1"), 2n ** 60n + 1n],
  [`${x("event.data.replicas")}/${x("event.data.ratio")}/${x("true")}`, "3/0.5/true"],
  [x(`"\${{"`), "$".concat("{{")],
  [x('{"a": {"b": "}}"}}'), { a: { b: "}}" } }],
  [x("event.team + key + cluster.metadata.name"), "bluesa"],
  [x('get(event.data, "team", "none")'), "none"],
  [x('get(event.data, "nothing", 1) + get(event.data.nothing, "a", 1)'), 2],
  [x("get(event.data.list, 5, 0)"), 0],
  [x("[min(3, 2.5), max(1, 2, 3), min([4, 5])]"), [2.5, 3, 4]],
  [x('min(duration("9h"), duration("90m"))'), "1h30m0s"],
  [x('timestamp("2026-01-01T00:00:00Z") + duration("1h")'), "2026-01-01T01:00:00Z"],
  [x('base64.encode("é") + base64.decode("w6k=")'), "w6k=é"],
  [x('sha256("")'), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],
  [x("toJson(event.data.map)"), '{"a":"x","b":1}'],
  [x("toYaml(event.data.map)"), "a: x\nb: 1\n"],
  [x('"A-b".lowerAscii().replace("-", " ").split(" ").join("+") + "%d".format([7])'), "a+b7"],
  [x('event.data.list.filter(each, each.matches("^a")).map(each, each + "!")'), ["a!"]],
  [
    { a: x("null"), b: [x("null"), 1], c: null },
    { b: [1], c: null },
  ],
  [
    { [`team-${x("event.team")}`]: 1, [x("7")]: 2 },
    { "team-blue": 1, 7: 2 },
  ],
  ["{{ .Values.a }}", "{{ .Values.a }}"],
])("%j gives %o", async (written, value) => {
  const { objects, said } = await plan({ apply: [thing({ value: written })] });
  expect([said, objects[0]?.spec.value]).toEqual(["", value]);
});

test.each([
  [x("event.data.team"), 'there is no key "team"; get(map, key, default) gives a default'],
  [`a${x("event.data.list")}`, "must give a string, a number or a boolean here"],
  [`a${x("null")}`, "and gives null"],
  [x('min(1, "a")'), "cannot compare a number with a string"],
  [x('base64.decode("?")'), "not base64"],
  [x("1.0 / 0.0"), "not finite"],
  [{ blue: 1, [x("event.team")]: 2 }, "a key that the map has already"],
])("%j fails the event", async (written, message) => {
  const { decisions, objects, said } = await plan({ apply: [thing({ value: written })] });
  expect([decisions[0].action, objects]).toEqual(["Fail", []]);
  expect(said).toMatch(/^\/rules\/all.yaml:1:\d+: spec.apply\[0\].spec.value/);
  expect(said).toContain(message);
});

test("vars read each other in any order, and keep their types", async () => {
  const vars = {
    both: { sum: x("vars.long + vars.short") },
    long: x('duration("1h")'),
    short: x("vars.long"),
    two: x("2.0"),
  };
  const { objects } = await plan({ vars, apply: [thing({ sum: x("vars.both.sum"), half: x("vars.two / 4.0") })] });
  expect(objects[0].spec).toEqual({ sum: "2h0m0s", half: 0.5 });
});

test("if is asked for each item of forEach", async () => {
  const apply = [
    { forEach: x("event.data.list"), if: x('item != "a"'), object: configMap(x("item")) },
    { forEach: [{ name: "c" }, { name: x("key") }], object: configMap(x("item.name")) },
    { if: x('cluster.metadata.name == "b"'), object: configMap("never") },
  ];
  expect((await plan({ apply })).objects.map(({ metadata }) => metadata.name)).toEqual(["b", "c", "s"]);
});

test.each([
  [[configMap("a"), { patch: configMap("a") }], "it gives the same object as spec.apply[0]"],
  [[{ forEach: [1, 2], object: configMap("a") }], 'use "item" in the name'],
  [[configMap(x('"A B"'))], "dnsName() makes a valid name"],
  [[configMap(x("7"))], "is a number; string() makes a string"],
  [[configMap(x("event.data.map"))], "metadata.name: it must be a string, and is a map; read one part of it"],
  [[configMap("a", { port: x("80") })], "apply[0].data: each value must be a string, and one is a number"],
  [[configMap("a", { on: true })], "one is true or false"],
  [[configMap("a", {}, x('""'))], "metadata.namespace: it is empty"],
  [[{ forEach: x("event.data.map"), object: configMap("a") }], "must give a list, and gives a map"],
  [[{ if: x("1"), object: configMap("a") }], "must give true or false"],
  [[{ helm: { repository: "https://a.example", chart: "a", name: x('"--debug"') } }], "helm.name: it must be"],
])("%j fails the event", async (apply, message) => {
  expect((await plan({ apply })).said).toContain(message);
});

test("a Namespace is written before the first object in it, wherever it stands", async () => {
  const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } };
  const { objects } = await plan({ apply: [configMap("a", {}, "other"), configMap("b"), namespace] });
  expect(objects.map(({ metadata }) => metadata.name)).toEqual(["a", "shop", "b"]);
});

const doubling = Object.fromEntries(
  Array.from({ length: 60 }, (_, n) => [`v${n}`, n ? x(`[vars.v${n - 1}, vars.v${n - 1}]`) : "a"]),
);

test.each([
  [
    "scriptMs",
    { vars: { a: x("event.data.all(a, event.data.all(b, event.data.all(c, true)))") } },
    Array(3000).fill(1),
  ],
  ["scriptBytes", { vars: { a: x('event.data.replace("a", event.data)') } }, "a".repeat(100_000)],
  ["renderedBytes", { vars: doubling }, {}],
  [
    "renderedBytes",
    { apply: [{ forEach: x("event.data"), object: configMap(`a${x("item")}`, { a: "a".repeat(10_000) }) }] },
    [...Array(1000).keys()],
  ],
])("work past %s is refused by name", async (limit, spec, data) => {
  const revision = await compiled([automation({ apply: [configMap("a")], ...spec }), directory("a")]);
  const limits = { ...DEFAULT_LIMITS };
  const { errors } = await planOffline(revision, [event("shop", "s", { data })], { limits, reveal: false });
  expect(errors).toMatchObject([{ message: expect.stringContaining(limit) }]);
});

test("what comes of a secret is masked, in values, names, keys and errors, and the rest is shown", async () => {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData: { key: "planted-8c1f" } };
  const common = {
    read: { s: { apiVersion: "v1", kind: "Secret", name: "s" } },
    generate: { db: {} },
    vars: { key: x("base64.decode(read.s.data.key)") },
  };
  const masked = async (spec: object) => {
    const revision = await compiled([automation({ ...common, ...spec }), directory("a"), secret]);
    const options = { limits: DEFAULT_LIMITS, reveal: false, pinned: { db: "planted-77aa" } };
    return planOffline(revision, [event("shop", "s")], options);
  };
  const apply = [
    configMap("a", { open: x("read.s.metadata.name"), url: `db://${x("generated.db")}`, [x("vars.key")]: "a" }),
    { forEach: [x("vars.key")], object: configMap(`b-${x("item")}`) },
  ];
  const shown = await masked({ apply });
  expect(shown.objects.map(({ object }) => object)).toMatchObject([
    { data: { open: "s", url: "***" } },
    { metadata: { name: "b-***" } },
  ]);
  const failed = await masked({ apply: [configMap("a", { a: x("int(vars.key)") })] });
  expect(failed.errors[0].message).toContain("details hidden");
  expect(JSON.stringify([shown, failed])).not.toMatch(/planted|cGxhbnRl/);
});

const SEED = { seed: 22, numRuns: 300 };
const anyText = fc.oneof(
  fc.string({ unit: "binary" }),
  fc
    .array(
      fc.constantFrom(
        HOSTILE,
        x("key"),
        "}}",
        "\n---\n",
        ": ",
        " #",
        "'",
        '"',
        "null",
        "__proto__",
        "- ",
        "&a",
        "*a",
        "<<",
      ),
    )
    .map((parts) => parts.join("")),
);

test("no event text changes the structure of an object, but where the author placed a whole expression or a key", async () => {
  const written = (text: string, whole: unknown, key: string) =>
    thing({
      inText: `a ${text} b`,
      list: [`${text}.`, "fixed"],
      nested: { deep: `${text}${text}!` },
      whole,
      keys: { [`k${key}`]: { fixed: true } },
    });
  const apply = [written(x("event.data.text"), x("event.data.whole"), x("event.data.text"))];
  const revision = await compiled([automation({ apply }), directory("a")]);
  const values = fc.oneof(
    anyText,
    fc.jsonValue({ maxDepth: 3 }).map((value) => JSON.parse(JSON.stringify(value ?? 0))),
  );
  await fc.assert(
    fc.asyncProperty(anyText, values, async (text, whole) => {
      const events = [event("shop", "s", { data: { text, whole } })];
      const { objects, errors } = await planOffline(revision, events, { limits: DEFAULT_LIMITS, reveal: true });
      expect(errors).toEqual([]);
      expect(objects.map(({ object }) => object)).toEqual([written(text, whole, text)]);
    }),
    SEED,
  );
});

test("dnsName keeps a valid label, makes one of any other text, and keeps different texts apart", () => {
  expect([dnsName("shop-1"), dnsName("Ana@Example.com")]).toEqual([
    "shop-1",
    expect.stringMatching(/^ana-example-com-[0-9a-f]{10}$/),
  ]);
  fc.assert(
    fc.property(anyText, anyText, (one, other) => {
      expect(dnsName(one)).toMatch(/^[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?$/);
      expect(dnsName(one) === dnsName(other)).toBe(one === other);
      expect(dnsName(`${one}A`)).not.toBe(dnsName(`${one}a`));
    }),
    SEED,
  );
});

test("get gives its default for an event without data", async () => {
  const { data: _, ...bare } = event("shop", "s");
  const rule = automation({ apply: [thing({ team: x('get(event.data, "team", "none")') })] });
  expect((await planned([rule, directory("a")], [bare])).objects[0].spec).toEqual({ team: "none" });
});
