// Compiles the fields of one document, each with the names of its place, and keeps track of where secrets can go.

import { hasMarker } from "../../content/expressions/markers.ts";
import { compileTree, type Hole, holesOf, referencesOf, type Tree } from "../../content/expressions/tree.ts";
import type { Document, Report } from "../../model/document.ts";
import { at, type Json, type Path } from "../../model/json.ts";
import type { Location } from "../../model/problem.ts";
import { formatPath } from "../../schema/check.ts";
import { DOLLAR_ADVICE } from "../../schema/marker-slips.ts";
import type { Reference } from "../../script/cel/expression.ts";
import { positionAt } from "../../template/position.ts";
import type { Automation } from "./automation.ts";
import { checkNames, isSecretReference } from "./names.ts";
import type { Spec } from "./schema.ts";

export class Fields {
  readonly document: Document;
  readonly spec: Spec;
  readonly report: Report;
  /** `event`, `resource` or neither. */
  readonly trigger: string[];
  /** The names that an instance has wherever it goes. */
  readonly common: string[];
  readonly secretHoles = new Set<Hole>();
  readonly vars: Automation["vars"] = [];
  maybeSlow = false;
  hasErrors = false;
  readonly #secretVars = new Set<string>();

  constructor(document: Document, spec: Spec, report: Report) {
    this.document = document;
    this.spec = spec;
    this.report = {
      warn: report.warn,
      error: (...problem) => {
        this.hasErrors = true;
        report.error(...problem);
      },
    };
    this.trigger = spec.when?.event ? ["event"] : spec.when?.resource ? ["resource"] : [];
    this.common = [...this.trigger, "key", "vars", "generated", "read"];
    this.#compileVars();
  }

  /** `path` starts at the document's root. */
  refuse(path: Path, fault: string, location: Location = this.document.locate(path)): void {
    this.report.error("InvalidField", location, `${formatPath(path)}: ${fault}`);
  }

  written(path: Path): Json | undefined {
    return at(this.document.object, ...path) ?? undefined;
  }

  /** `secretNames` can hold a secret at this place, though not at every other. */
  tree(path: Path, names: string[], secretNames: string[] = []): Tree {
    const tree = this.#compile(path, names);
    this.#noteSecrets(tree, secretNames);
    return tree;
  }

  /** For a field whose value people get to see. Undefined where it is absent. */
  openTree(path: Path, names: string[]): Tree | undefined {
    if (this.written(path) === undefined) return undefined;
    const tree = this.tree(path, names);
    for (const hole of holesOf(tree).filter((each) => this.secretHoles.has(each))) {
      this.refuse(hole.path, "this value is shown in output, so it cannot be made from a secret", hole.locate());
    }
    return tree;
  }

  condition(path: Path, names: string[], secretNames: string[] = []): Tree | undefined {
    const written = this.written(path);
    if (written === undefined) return undefined;
    if (typeof written === "boolean") return { is: "literal", value: written };
    if (typeof written !== "string" || !hasMarker(written)) {
      const example = typeof written === "string" ? written.replace(/^\s*\{\{|\}\}\s*$/g, "").trim() : "...";
      this.refuse(path, `a condition is written as \${{ ${example} }}`);
      return undefined;
    }
    const tree = this.tree(path, names, secretNames);
    if (tree.is === "text") this.refuse(path, `the whole condition must stand within one \${{ }}`);
    return tree;
  }

  /** In a name, `{{` is no other tool's template. */
  refuseBareBraces(path: Path): void {
    const written = this.written(path);
    if (typeof written !== "string" || !/(?<!\$)\{\{/.test(written.replace(/\$\{\{.*?\}\}/gs, ""))) return;
    this.refuse(
      path,
      `"{{" is only text here; ${DOLLAR_ADVICE}`,
      this.document.locate(path, positionAt(written, written.search(/(?<!\$)\{\{/))),
    );
  }

  refuseMarker(path: Path, why: string): void {
    const written = this.written(path);
    if (typeof written === "string" && written.includes("{{"))
      this.refuse(path, `it cannot hold an expression; ${why}`);
  }

  /** The vars that these trees read, and those that these read in turn. */
  varsOf(...trees: (Tree | undefined)[]): Automation["vars"] {
    const needed = new Set(trees.flatMap((tree) => this.#varsReadBy(tree)));
    for (const [name, tree] of this.vars.toReversed()) {
      if (needed.has(name)) for (const other of this.#varsReadBy(tree)) needed.add(other);
    }
    return this.vars.filter(([name]) => needed.has(name));
  }

  #varsReadBy(tree: Tree | undefined): string[] {
    const all = Object.keys(this.spec.vars ?? {});
    return referencesOf(...holesOf(tree)).flatMap(([name, field]) =>
      name !== "vars" ? [] : field === undefined ? all : [field],
    );
  }

  #compile(path: Path, names: string[]): Tree {
    const tree = compileTree(
      { document: this.document, report: this.report, check: checkNames(this.spec, names) },
      path,
    );
    this.maybeSlow ||= holesOf(tree).some(({ expression }) => expression.maybeSlow);
    return tree;
  }

  #noteSecrets(tree: Tree, secretNames: string[]): void {
    const isSecretPath = (path: Reference["path"]): boolean =>
      secretNames.includes(path[0]) || isSecretReference(this.spec, this.#secretVars, path);
    for (const hole of holesOf(tree)) if (referencesOf(hole).some(isSecretPath)) this.secretHoles.add(hole);
  }

  /** Puts each var after those that it reads. */
  #compileVars(): void {
    const pathOf = (name: string): Path => ["spec", "vars", name];
    const pending = new Map(
      Object.keys(this.spec.vars ?? {}).map((name) => [name, this.#compile(pathOf(name), this.common)]),
    );
    const place = (name: string, trail: string[]): void => {
      const tree = pending.get(name);
      if (!tree) return;
      if (trail.includes(name)) {
        const circle = [...trail.slice(trail.indexOf(name)), name].join(" needs ");
        this.refuse(pathOf(name), `these vars go round in a circle: ${circle}`);
        return;
      }
      for (const other of new Set(this.#varsReadBy(tree))) place(other, [...trail, name]);
      pending.delete(name);
      this.#noteSecrets(tree, []);
      if (holesOf(tree).some((hole) => this.secretHoles.has(hole))) this.#secretVars.add(name);
      this.vars.push([name, tree]);
    };
    for (const name of [...pending.keys()]) {
      if (hasMarker(name))
        this.refuse(pathOf(name), "the name of a var cannot hold an expression", this.document.locateKey(pathOf(name)));
      place(name, []);
    }
  }
}
