// What goes wrong when YAML reads `${{ }}` before CEL does.

export const QUOTE_ADVICE =
  'an expression that holds ": " or " #", or stands within { } or [ ], needs single quotes around the whole value';

export const DOLLAR_ADVICE = `an expression starts with a dollar sign, as in \${{ event.subject }}`;

/** A clause for a syntax error in this line, or "". */
export function markerAdvice(text: string, line: number): string {
  const unquoted = (text.split(/\r\n?|\n/)[line - 1] ?? "").replace(/(?<=^|[\s[{,])'[^']*'/g, "");
  if (unquoted.includes("${{")) return `; ${QUOTE_ADVICE}`;
  return unquoted.includes("{{") && /\bkind: *(?:Automation|Webhook)\b/.test(text) ? `; ${DOLLAR_ADVICE}` : "";
}
