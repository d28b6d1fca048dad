// What the operator lets the authors of one namespace name: the addresses and secrets that fairlead uses on their behalf.

/** One `NAMESPACE=PATTERN` of an `--allow-…` setting. In a pattern `*` stands for any text, and as a namespace for all. */
export interface Allowance {
  namespace: string;
  pattern: string;
}

const NAMESPACE = /^(\*|[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)$/;
const URL_PATTERN = /^(https?):\/\/([a-z0-9*._-]+|\[[0-9a-f:]+\])(?::(\d+|\*))?(\/[^?#]*)?(\?[^#]*)?$/i;
const DEFAULT_PORTS: Record<string, string> = { http: "80", https: "443" };

/** Reads entries that are separated by white space. It throws an error that says what it takes. */
export function parseAllowances(text: string): Allowance[] {
  return (text.match(/\S+/g) ?? []).map((entry) => {
    const [, namespace = "", pattern = ""] = /^([^=]*)=(.+)$/.exec(entry) ?? [];
    if (!NAMESPACE.test(namespace))
      throw new Error("It must be NAMESPACE=PATTERN, such as shop=https://*.example.com/* or shop=prod/shop/*.");
    if (pattern.includes("://") && !URL_PATTERN.test(pattern))
      throw new Error("A pattern for URLs must be http[s]://HOST[:PORT][/PATH], without a user or a fragment.");
    if (/,[a-z0-9*-]+=/.test(pattern)) throw new Error("Entries must be separated by spaces or lines, not by commas.");
    return { namespace, pattern };
  });
}

/** The text from which `parseAllowances` reads these again. */
export function formatAllowances(allowances: Allowance[]): string {
  return allowances.map(({ namespace, pattern }) => `${namespace}=${pattern}`).join(" ");
}

/**
 * Whether a namespace may use this name or URL. A URL is allowed only by a pattern that is a URL, and part by part, so a `*`
 * never reaches from the host into the path. Nothing with a `.` or `..` between slashes is allowed, however it is spelled.
 */
export function isAllowed(allowances: Allowance[], namespace: string, text: string): boolean {
  if (hasDotSegment(text)) return false;
  const matches = /^https?:/i.test(text.trim()) || text.includes("://") ? matchesUrl : matchesName;
  return allowances.some((each) => [namespace, "*"].includes(each.namespace) && matches(each.pattern, text));
}

/** Servers differ in what they decode before they resolve a path, so every spelling counts. */
function hasDotSegment(text: string): boolean {
  const plain = text
    .replace(/[\t\n\r]/g, "")
    .replace(/%(25)*2e/gi, ".")
    .replace(/%(25)*(2f|5c)|\\/gi, "/");
  return /(^|\/)\.\.?($|[/;?#])/.test(plain);
}

function matchesName(pattern: string, name: string): boolean {
  return !URL_PATTERN.test(pattern) && matchesWildcards(pattern, name);
}

function matchesUrl(pattern: string, text: string): boolean {
  const [, written, host = "", port, path = "/", query] = URL_PATTERN.exec(pattern) ?? [];
  const scheme = written?.toLowerCase();
  if (!scheme || !URL.canParse(text)) return false;
  const url = new URL(text);
  return (
    url.protocol === `${scheme}:` &&
    url.username + url.password === "" &&
    matchesWildcards(host.toLowerCase(), url.hostname) &&
    (port === "*" || (port ?? DEFAULT_PORTS[scheme]) === (url.port || DEFAULT_PORTS[scheme])) &&
    matchesWildcards(path, url.pathname) &&
    matchesWildcards(query ?? (path.endsWith("*") ? "*" : ""), url.search)
  );
}

/** It never goes back, so no text can make it slow. */
function matchesWildcards(pattern: string, text: string): boolean {
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let end = first.length;
  for (const part of middle) {
    const start = text.indexOf(part, end);
    if (start < 0) return false;
    end = start + part.length;
  }
  return text.length - last.length >= end && text.endsWith(last);
}
