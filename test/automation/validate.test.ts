// Each mistake that a newcomer makes is reported at its place, with its fix.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compileRevision } from "../../shared/engine/catalog/revision.ts";
import { DEFAULT_LIMITS } from "../../shared/model/limits.ts";
import { KINDS } from "../../shared/system/kinds.ts";
import { ROOT } from "../support/folders.ts";
import { directory } from "../support/objects.ts";
import { x } from "./support.ts";

const HELLO = readFileSync(join(ROOT, "examples/hello/rules.yaml"), "utf8");
const NAME = `user-${x("event.subject")}`;
const WHEN = "  when: { event: { type: example.session.login } }\n";
const UNTIL = "  until: { event: { type: example.session.logout } }\n";
const CLUSTERS = "  clusters: { matchLabels: { role: sandbox } }\n";
const WATCHING = "  when: { resource: { apiVersion: v1, kind: Namespace } }\n";

const named = (name: string) => HELLO.replace(NAME, () => name);
const swapped = (old: string, text: string) => HELLO.replace(old, () => text);
const added = (text: string) => HELLO + text;
const watching = (when: string) => swapped(WHEN + UNTIL, when).replace(NAME, "fixed");
const step = (text: string) => added(text.replace(/^(?=.)/gm, "    "));
const MANIFEST = "{ apiVersion: v1, kind: ConfigMap, metadata: { name: a } }";

async function problemsOf(text: string) {
  const clusters = JSON.stringify(directory("a", { role: "sandbox" }));
  const files = [
    { path: "/rules.yaml", text },
    { path: "/clusters.yaml", text: clusters },
  ];
  return (await compileRevision({ files, versions: {} }, KINDS, DEFAULT_LIMITS)).problems;
}

test("hello is one document of at most 13 lines, and valid", async () => {
  expect(HELLO.trimEnd().split("\n").length).toBeLessThanOrEqual(13);
  expect(await problemsOf(HELLO)).toEqual([]);
});

// A caret marks the place that the error must name.
test.each([
  ["no dollar in a name", named("user-^{{ event.subject }}"), "starts with a dollar sign"],
  ["no dollar in a whole name", named("{^{ event.subject }}"), "starts with a dollar sign"],
  ["no dollar in the key", added('  key: "^{{ event.id }}"\n'), "starts with a dollar sign"],
  ["a misspelt name", named(`user-${x("^evnt.subject")}`), 'did you mean "event"?'],
  ["a text without quotes", named(x("^payments")), "a text needs quotes"],
  ["an attribute in capitals", named(x("^event.Subject")), 'did you mean "subject"?'],
  ["a misspelt var", `${named(x("^vars.tean"))}  vars: { team: a }\n`, 'did you mean "team"?'],
  ["a var without its prefix", `${named(x("^team"))}  vars: { team: a }\n`, 'did you mean "vars.team"?'],
  ["a value that is not generated", named(x("^generated.db")), 'spec.generate has no "db"'],
  ["a misspelt function", named(x("^dnsname(key)")), 'did you mean "dnsName"?'],
  ["a misspelt function of a family", named(x("base64^.encod(key)")), 'did you mean "base64.encode"?'],
  ["too few arguments", named(x('^get(event.data, "a")')), "cannot be called with these arguments"],
  ["a Go template's dot", named(x("^.CloudEvent.subject")), "no dot before it"],
  ["a pipe", named(x("event.subject ^| lower")), "CEL has no pipes"],
  ["one equals sign", named(x('key ^= "a"')), 'compares with "=="'],
  ["an empty expression", named(`^${x("")}`), "is empty"],
  ["a comment within an expression", named(`^${x('key + " #1"')}`), "needs single quotes"],
  ["a colon within an expression", named(`^${x('key == "" ? "a" : key')}`), "needs single quotes"],
  ["an expression in flow style", swapped("role: sandbox", "role: $^{{ key }}"), "needs single quotes"],
  [
    "an item that YAML reads as a map",
    added(`        finalizers:\n          - ^${x("true ? key : key")}\n`),
    "needs single quotes",
  ],
  ["live outside a patch", named(x("^live.metadata.name")), 'it is known in "patch" and "ready"'],
  ["item without forEach", named(x("^item")), "a step that has forEach"],
  ["resource in a rule for events", named(x("^resource.kind")), "in a rule with when.resource"],
  ["cluster in a var", added(`  vars:\n    a: ${x("^cluster.kind")}\n`), "in apply and outputs"],
  ["a var in the key", added(`  vars: { a: b }\n  key: ${x("^vars.a")}\n`), '"vars" is not known here'],
  ["a circle of vars", added(`  vars:\n    a: ^${x("vars.b")}\n    b: ${x("vars.a")}\n`), "a needs b needs a"],
  ["a misspelt until", swapped("until:", "^untill:"), 'did you mean "until"?'],
  ["after beside until", added("  ^after: 1h\n"), "it belongs under until"],
  ["an until that lost its indentation", swapped(UNTIL, "  ^until:\n"), "indent its fields"],
  [
    "a when without anything",
    swapped(WHEN + UNTIL, "  ^when: {}\n").replace(NAME, "a"),
    "exactly one of event and resource",
  ],
  ["an event without criteria", swapped(WHEN, "  when: { event: ^{} }\n"), "would match every event"],
  ["an expression in a type", swapped("example.session.login", `^'${x("key")}'`), 'test it with "if"'],
  [
    "a condition without its marker",
    swapped("login }", "login, if: ^event.subject == 'a' }"),
    x("event.subject == 'a'"),
  ],
  [
    "two expressions as one condition",
    swapped("login }", `login, if: ^'${x("true")} && ${x("true")}' }`),
    "within one",
  ],
  ["a bad duration", swapped(UNTIL, "  until: { after: ^7 days }\n"), "such as 30s, 90m or 7d"],
  ["another way to pick", swapped("sandbox } }", "sandbox }, pick: ^emptiest }"), 'pick must be "one"'],
  ["a number as a duration", swapped(UNTIL, "  until: { grace: ^30 }\n"), "must be a duration, such as 30s"],
  [
    "the ttl annotation",
    swapped("namespace }", "namespace, annotations: { ^fairlead.dev/ttl: 1h } }"),
    "spec.until.after",
  ],
  ["a bad schedule", added('  during: { start: ^"0 25 * * *", end: "0 7 * * *" }\n'), "is not a cron schedule"],
  [
    "a bad time zone",
    added('  during: { start: "0 2 * * *", end: "0 7 * * *", timeZone: ^Berlin }\n'),
    "Europe/Berlin",
  ],
  ["no clusters", swapped(CLUSTERS, "").replace("  when", "  ^when"), "spec.clusters is required"],
  [
    "empty clusters",
    swapped(CLUSTERS, "  clusters: ^{}\n"),
    'write matchLabels, matchExpressions, name or "all: true"',
  ],
  ["empty labels", swapped(CLUSTERS, "  clusters: ^{ matchLabels: {} }\n"), "it is empty"],
  ["a label without a value", swapped("role: sandbox", "role: sandbox, zone: ^null"), "expected string"],
  ["two ways to select", swapped(CLUSTERS, "  clusters: ^{ name: a, all: true }\n"), "only one of these"],
  ["another namespace's cluster", swapped(CLUSTERS, "  clusters: { name: ^other/a }\n"), "its own namespace"],
  ["an expression as a kind", swapped("kind: Namespace", `kind: ^${x("key")}`), "cannot hold an expression"],
  ["an expression as a step", step(`- ^${x("event.data")}\n`), "a whole step or manifest cannot be an expression"],
  ["an expression as a manifest", step(`- object: ^${x("event.data")}\n`), "a whole step or manifest"],
  ["an if within a manifest", added("      ^if: true\n"), 'put the manifest under "object:"'],
  [
    "an if that is indented too far",
    step("- object: { apiVersion: v1, kind: Pod, metadata: { name: a }, ^if: true }\n"),
    "indent it less",
  ],
  ["a selector left empty", watching(WATCHING.replace("Namespace }", "Pod, ^namespaceSelector: }")), "it is empty"],
  [
    "a selector without labels",
    watching(WATCHING.replace("Namespace }", "Pod, ^selector: { matchLabels: {} } }")),
    "would select everything",
  ],
  [
    "a label left empty",
    watching(WATCHING.replace("Namespace }", "Pod, selector: { matchLabels: { ^env: } } }")),
    "it is empty",
  ],
  ["a subject left empty", swapped("login }", "login, ^subject: }"), "it is empty"],
  ["an if left empty", step(`- object: ${MANIFEST}\n  ^if:\n`), "it is empty"],
  [
    "an until that is the when",
    swapped(UNTIL, "  until: { ^event: { type: example.session.login } }\n"),
    "nothing would ever start",
  ],
  ["a shell's variable in a name", named(`^user-\${event.subject}`), "an expression is written as"],
  ["a List", step("- { apiVersion: v1, kind: ^List, metadata: { name: a } }\n"), "a step of its own"],
  ["a misspelt step", step(`- ^objekt: ${MANIFEST}\n`), 'did you mean "object"?'],
  ["two steps in one", step(`- object: ${MANIFEST}\n  ^patch: ${MANIFEST}\n`), "only one of"],
  [
    "a manifest without a name",
    step("- { apiVersion: v1, kind: Pod, metadata: ^{} }\n"),
    "metadata.name: it is required",
  ],
  ["a text as forEach", step(`- object: ${MANIFEST}\n  forEach: ^event.data.items\n`), "must be a list"],
  [
    "a name from live",
    step(`- patch: { apiVersion: v1, kind: Pod, metadata: { name: '${x("^live.a")}' } }\n`),
    "found by its name",
  ],
  [
    "an expression as a chart",
    step(`- helm: { repository: "https://a.example", chart: ^'${x("key")}' }\n`),
    "no event may choose",
  ],
  [
    "values as text",
    step('- helm: { repository: "https://a.example", chart: a, values: ^"a: b" }\n'),
    "it must be a map",
  ],
  [
    "a generated output",
    added(`  generate: { db: {} }\n  vars:\n    a: ${x("generated.db")}\n  outputs:\n    b: ${x("^vars.a")}\n`),
    "cannot be made from a secret",
  ],
  [
    "a Secret's data as an output",
    added(`  read: { s: { apiVersion: v1, kind: Secret, name: s } }\n  outputs:\n    b: ${x("^read.s.data.a")}\n`),
    "cannot be made from a secret",
  ],
  ["reading a Namespace", added("  read: { a: { apiVersion: v1, kind: ^Namespace, name: a } }\n"), "has no namespace"],
  ["an expiry of a resource", watching(`${WATCHING}  until: { ^after: 1h }\n`), "lasts while its object matches"],
  [
    "pick without sources",
    watching(WATCHING).replace(CLUSTERS, "  clusters: ^{ all: true, pick: one }\n"),
    "when.resource.clusters",
  ],
  ["a key without when", watching("  ^key: a\n"), "needs no key"],
])("%s", async (_, marked, fix) => {
  const lines = marked.slice(0, marked.indexOf("^")).split("\n");
  const location = { file: "/rules.yaml", line: lines.length, column: lines.at(-1).length + 1 };
  const errors = (await problemsOf(marked.replace("^", ""))).filter(({ severity }) => severity === "error");
  expect(errors).toMatchObject([{ location, message: expect.stringContaining(fix) }]);
});

test.each([
  ["an attribute that looks like a slip", named(x("event.subjct")), 'did you mean "subject"?'],
  [
    "a kept object in a Namespace that goes",
    step(`- keep: true\n  object: { apiVersion: v1, kind: Pod, metadata: { name: a, namespace: '${NAME}' } }\n`),
    "keep that too",
  ],
  [
    "a generated value where base64 belongs",
    `${step(`- { apiVersion: v1, kind: Secret, metadata: { name: a }, data: { db: '${x("generated.db")}' } }\n`)}  generate: { db: {} }\n`,
    "put it under stringData",
  ],
  ["a selector that finds nothing", swapped("sandbox", "lab"), "kind: FairleadCluster"],
  [
    "a rule in another namespace",
    swapped("namespace }", "namespace, namespace: team }"),
    "if the rule were in that namespace",
  ],
  [
    "an object to read that is nowhere",
    added("  read: { a: { apiVersion: v1, kind: ConfigMap, name: a } }\n"),
    "there is no ConfigMap/default/a",
  ],
])("%s gets a warning", async (_, text, advice) => {
  expect(await problemsOf(text)).toMatchObject([{ severity: "warning", message: expect.stringContaining(advice) }]);
});

test("another tool's template, and a shell's variable, are text", async () => {
  const text = step(
    `- { apiVersion: v1, kind: ConfigMap, metadata: { name: a }, data: { a: "{{ .Values.x }} \${HOME}" } }\n`,
  );
  expect(await problemsOf(text)).toEqual([]);
});
