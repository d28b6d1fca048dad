import { Command } from "commander";
import { afterEach, expect, test, vi } from "vitest";
import { settingsOf as settingsOfCommand, withSettings } from "../../cli/settings.ts";
import { isAllowed, parseAllowances } from "../../shared/model/allowance.ts";
import { settingsOf, variablesOf } from "../../shared/system/lambda/settings.ts";

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["https://*.example.com/*", "https://a.b.example.com/in?id=1", true],
  ["https://*.example.com/*", "https://A.Example.com:443", true],
  ["https://*.example.com/*", "https://evil.test/.example.com/", false],
  ["https://*.example.com/*", "https://evil.test?.example.com/", false],
  ["https://*.example.com/*", "https://evil.test#.example.com/", false],
  ["https://*.example.com/*", "https://evil.test\\.example.com/", false],
  ["https://*.example.com/*", "https://a.example.com@evil.test/", false],
  ["https://*.example.com/*", "https://user@a.example.com/", false],
  ["https://*.example.com/*", "https://a.example.com.evil.test/", false],
  ["https://*.example.com/*", "https://a.example.com:8443/", false],
  ["https://*.example.com/*", "http://a.example.com/", false],
  ["https://example.com/shop/*", "https://example.com/shop/../bank", false],
  ["https://example.com/shop/*", "https://example.com/shop/%2E%2e/bank", false],
  ["https://example.com/shop/*", "https://example.com/shop/..%2fbank", false],
  ["https://example.com/shop/*", "https://example.com/shop/%252e%252e/bank", false],
  ["https://example.com/shop/*", "https://example.com/shop/..;/bank", false],
  ["https://example.com/shop/*", "https://example.com/shop/a..b/.well-known", true],
  ["https://example.com/*/in", "https://example.com/admin?/in", false],
  ["https://example.com/in?team=*", "https://example.com/in?team=shop", true],
  ["https://example.com", "https://example.com/", true],
  ["https://example.com", "https://example.com/v1", false],
  ["https://example.com", "https://example.com/?a", false],
  ["http://127.0.0.1:*/*", "http://127.0.0.1:8200/a", true],
  ["http://[::1]:8200", "http://[::1]:8200", true],
  ["*", "prod/shop", true],
  ["*", "https://example.com/", false],
  ["*", " https:example.com", false],
  ["prod/shop/*", "prod/shop/db/password", true],
  ["prod/shop/*", "prod/shop/../bank", false],
  ["prod/shop/*", "prod/shopping", false],
  ["prod.shop", "prod-shop", false],
  ["ab*ba", "aba", false],
  ["a*b*c", "a-c-b-c", true],
  ["a=b", "a=b", true],
])("the pattern %s and %s: %s", (pattern, text, expected) => {
  expect(isAllowed(parseAllowances(`shop=${pattern}`), "shop", text)).toBe(expected);
});

test("an allowance holds for its own namespace, or with * for all", () => {
  const allowances = parseAllowances("shop=a\n*=b");
  const allowed = (namespace: string): string[] => ["a", "b"].filter((name) => isAllowed(allowances, namespace, name));
  expect([allowed("shop"), allowed("bank")]).toEqual([["a", "b"], ["b"]]);
});

test.each([
  ["prod/*", "NAMESPACE=PATTERN"],
  ["shop=", "NAMESPACE=PATTERN"],
  ["Shop=a", "NAMESPACE=PATTERN"],
  ["shop=a,bank=b", "not by commas"],
  ["shop=ftp://example.com", "HOST[:PORT]"],
  ["shop=https://user@example.com", "without a user"],
])("%s is refused", (text, says) => {
  expect(() => parseAllowances(text)).toThrow(says);
});

test("flags add up and replace the variable, and the functions are given the same", () => {
  vi.stubEnv("FAIRLEAD_ALLOW_NOTIFY", "shop=https://a.test/* bank=https://b.test/*");
  vi.stubEnv("FAIRLEAD_ALLOW_STORED_SECRET", "shop=old");
  const flags = ["--allow-stored-secret", "shop=a/*", "--allow-stored-secret", "bank=b"];
  const settings = settingsOfCommand(withSettings(new Command()).parse(flags, { from: "user" }));
  expect(settings.allowNotify.map(({ namespace }) => namespace)).toEqual(["shop", "bank"]);
  expect(settings.allowStoredSecret).toEqual([
    { namespace: "shop", pattern: "a/*" },
    { namespace: "bank", pattern: "b" },
  ]);
  const { allowNotify, allowStoredSecret } = settings;
  expect(settingsOf(variablesOf(settings))).toMatchObject({ allowNotify, allowStoredSecret });
});
