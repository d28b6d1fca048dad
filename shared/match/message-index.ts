import type { Attributes } from "../model/event.ts";
import { ATTRIBUTES, type Criteria } from "./criteria.ts";
import { CriteriaTable } from "./criteria-table.ts";
import { LiteralFinder } from "./literal-finder.ts";
import { type Branch, type Node, PackedTree } from "./packed-tree.ts";

interface Entry<T> {
  criteria: Criteria;
  value: T;
}

/** Numbered literals, of which an event must contain one. */
type Choice = readonly number[];

interface Pending {
  entry: number;
  /** The choices that the path to this entry's node has not checked yet. */
  choices: Choice[];
}

/** An entry is filed under every literal of a choice, so that each further level multiplies its places. */
const MAX_PLACES = 256;
const MAX_DEPTH = 8;

/**
 * Finds the entries that match an event without trying them all.
 *
 * One pass over each attribute finds the literals in it. Entries hang in a tree under their rarest literal, and
 * those that share it under their next rarest, so that a grid of 100 sources by 100 types costs no more than
 * 10,000 distinct names. The patterns themselves have the last word on each entry that the literals lead to.
 */
export class MessageIndex<T> {
  readonly #criteria: CriteriaTable;
  readonly #values: T[];
  readonly #finders: { attribute: keyof Attributes; first: number; finder: LiteralFinder }[] = [];
  readonly #tree: PackedTree;

  constructor(entries: Entry<T>[]) {
    this.#criteria = new CriteriaTable(entries.map(({ criteria }) => criteria));
    this.#values = entries.map(({ value }) => value);
    const pending = entries.map((_, entry): Pending => ({ entry, choices: [] }));
    const lengths: number[] = [];
    for (const attribute of ATTRIBUTES) {
      const first = lengths.length;
      const numbers = new Map<string, number>();
      const numberOf = (literal: string): number => {
        if (!numbers.has(literal)) numbers.set(literal, lengths.push(literal.length) - 1);
        return numbers.get(literal) as number;
      };
      for (const { entry, choices } of pending) {
        const required = entries[entry]?.criteria[attribute]?.required ?? [];
        for (const clause of required) choices.push([...new Set(clause.map(numberOf))]);
      }
      if (numbers.size > 0) this.#finders.push({ attribute, first, finder: new LiteralFinder([...numbers.keys()]) });
    }
    this.#tree = new PackedTree(buildTree(pending, lengths), lengths.length);
  }

  /** The distinct values of the matching entries, in the order of the entries. */
  match(attributes: Attributes): T[] {
    const literals: number[] = [];
    for (const { attribute, first, finder } of this.#finders) {
      for (const literal of finder.find(attributes[attribute])) literals.push(first + literal);
    }
    const candidates = this.#tree.entriesUnder(literals);
    if (candidates.length > 1) candidates.sort((a, b) => a - b);
    const values: T[] = [];
    for (const [place, candidate] of candidates.entries()) {
      if (place > 0 && candidate === candidates[place - 1]) continue;
      if (this.#criteria.matches(candidate, attributes)) values.push(this.#values[candidate] as T);
    }
    return values.length > 1 ? [...new Set(values)] : values;
  }
}

function buildTree(all: Pending[], lengths: readonly number[]): Branch {
  const places = new Array<number>(all.length).fill(1);

  function build(group: Pending[], depth: number): Branch {
    if (depth >= MAX_DEPTH) return { entries: group.map(({ entry }) => entry), children: new Map() };
    const costOf = costsWithin(group, lengths);
    const entries: number[] = [];
    const filed = new Map<number, Pending[]>();
    for (const { entry, choices } of group) {
      const room = depth === 0 ? Number.POSITIVE_INFINITY : MAX_PLACES - (places[entry] as number);
      const [best, ...rest] = choices.filter(({ length }) => length <= room).sort((a, b) => costOf(a) - costOf(b));
      if (!best) {
        entries.push(entry);
        continue;
      }
      places[entry] = (places[entry] as number) + best.length - 1;
      for (const literal of best) {
        const siblings = filed.get(literal) ?? [];
        siblings.push({ entry, choices: rest });
        filed.set(literal, siblings);
      }
    }
    const nodeOf = (siblings: Pending[]): Node =>
      siblings.length === 1 ? (siblings[0] as Pending).entry : build(siblings, depth + 1);
    return { entries, children: new Map([...filed].map(([literal, siblings]) => [literal, nodeOf(siblings)])) };
  }

  return build(all, 0);
}

/** How often a choice is likely to be met: by how many entries share its literals, and how short these are. */
function costsWithin(group: Pending[], lengths: readonly number[]): (choice: Choice) => number {
  const shares = new Map<number, number>();
  for (const { choices } of group) {
    for (const choice of choices) for (const literal of choice) shares.set(literal, (shares.get(literal) ?? 0) + 1);
  }
  const byChance = (literal: number): number => group.length / 8 ** (lengths[literal] as number);
  return (choice) => choice.reduce((sum, literal) => sum + (shares.get(literal) as number) + byChance(literal), 0);
}
