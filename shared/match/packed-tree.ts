/** Holds the entries that require every literal on the way to it. The usual leaf is just its one entry. */
export type Node = number | Branch;

export interface Branch {
  entries: number[];
  /** By the number of a literal. */
  children: Map<number, Node>;
}

/** A link is the offset of a branch, or else `~entry` for a leaf. No link leads back to the root, which is at offset 0. */
const NO_LINK = 0;

/**
 * A tree of entries in one array of numbers. Made of objects and maps, a large tree costs several waits for memory at each
 * node. Here a small branch lies within one cache line, and its own branches follow it.
 */
export class PackedTree {
  /** A branch is: how many entries and children it has, its entries, and a literal and a link for each child, by literal. */
  readonly #cells: Int32Array;
  /** The root has the most children, so its links are indexed by literal. */
  readonly #rootLinks: Int32Array;

  constructor(root: Branch, literals: number) {
    const cells: number[] = [];
    pack({ entries: root.entries, children: new Map() }, cells);
    this.#rootLinks = new Int32Array(literals);
    for (const [literal, child] of root.children) this.#rootLinks[literal] = pack(child, cells);
    this.#cells = Int32Array.from(cells);
  }

  /** The entries of every node that these literals lead to. An entry may come more than once. */
  entriesUnder(literals: readonly number[]): number[] {
    const found: number[] = [];
    this.#collect(0, literals, found);
    for (const literal of literals) {
      const link = this.#rootLinks[literal] as number;
      if (link !== NO_LINK) this.#collect(link, literals, found);
    }
    return found;
  }

  #collect(link: number, literals: readonly number[], found: number[]): void {
    if (link < 0) {
      found.push(~link);
      return;
    }
    const cells = this.#cells;
    const firstChild = link + 2 + (cells[link] as number);
    for (let cell = link + 2; cell < firstChild; cell++) found.push(cells[cell] as number);
    const children = cells[link + 1] as number;
    if (children === 0) return;
    for (const literal of literals) {
      const child = this.#linkFor(literal, firstChild, children);
      if (child !== NO_LINK) this.#collect(child, literals, found);
    }
  }

  #linkFor(literal: number, firstChild: number, children: number): number {
    let low = 0;
    for (let high = children; low < high; ) {
      const middle = (low + high) >>> 1;
      const cell = firstChild + 2 * middle;
      const there = this.#cells[cell] as number;
      if (there === literal) return this.#cells[cell + 1] as number;
      if (there < literal) low = middle + 1;
      else high = middle;
    }
    return NO_LINK;
  }
}

/** Appends a node to the cells, and gives the link to it. */
function pack(node: Node, cells: number[]): number {
  if (typeof node === "number") return ~node;
  const link = cells.length;
  const children = [...node.children].sort(([a], [b]) => a - b);
  cells.push(node.entries.length, children.length);
  for (const entry of node.entries) cells.push(entry);
  const firstChild = cells.length;
  for (const [literal] of children) cells.push(literal, NO_LINK);
  for (const [place, [, child]] of children.entries()) cells[firstChild + 2 * place + 1] = pack(child, cells);
  return link;
}
