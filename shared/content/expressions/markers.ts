// Finds the expressions in a string.
import { SourceError } from "../../model/problem.ts";
import { QUOTE_ADVICE } from "../../schema/marker-slips.ts";
import { positionAt } from "../../template/position.ts";

const OPEN = "${{";
/** CEL's strings, in which a brace means nothing, and braces. */
const TOKEN =
  /(?<!\w)[bB]?[rR][bB]?(?:"""[\s\S]*?"""|'''[\s\S]*?'''|"[^"\n]*"|'[^'\n]*')|"""(?:\\[\s\S]|[^\\])*?"""|'''(?:\\[\s\S]|[^\\])*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[{}]/g;

/** An expression's text, and its offset in the string. */
export interface Marked {
  source: string;
  offset: number;
}

export function hasMarker(text: string): boolean {
  return text.includes(OPEN);
}

/** The plain texts and the expressions, in their order. Throws a SourceError. */
export function splitAtMarkers(text: string): (string | Marked)[] {
  const parts: (string | Marked)[] = [];
  let from = 0;
  for (let open = text.indexOf(OPEN); open >= 0; open = text.indexOf(OPEN, from)) {
    const offset = open + OPEN.length;
    const close = closingOf(text, offset);
    const position = positionAt(text, open);
    if (close < 0) throw new SourceError("Syntax", `this "${OPEN}" has no "}}"; ${QUOTE_ADVICE}`, { position });
    const source = text.slice(offset, close);
    if (source.trim() === "") throw new SourceError("Syntax", "the expression is empty", { position });
    parts.push(text.slice(from, open), { source, offset });
    from = close + 2;
  }
  return [...parts, text.slice(from)].filter((part) => part !== "");
}

/** The offset of the `}}` that no `{` of the expression has opened. Failing that it is the first, and CEL names the fault. */
function closingOf(text: string, from: number): number {
  let depth = 0;
  TOKEN.lastIndex = from;
  for (let token = TOKEN.exec(text); token; token = TOKEN.exec(text)) {
    if (token[0] === "{") depth++;
    if (token[0] !== "}") continue;
    if (depth === 0 && text[token.index + 1] === "}") return token.index;
    depth = Math.max(0, depth - 1);
  }
  return text.indexOf("}}", from);
}
