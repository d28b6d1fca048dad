import { Option } from "commander";
import { withShortTexts } from "../shared/helpers/shorten.ts";
import { stringifyJson } from "../shared/model/json.ts";

export interface OutputOptions {
  output: "text" | "json" | "markdown";
}

/** `more` are the formats that only this command has. */
export function outputOption(...more: string[]): Option {
  return new Option("-o, --output <format>", "how to print the result")
    .choices(["text", "json", ...more])
    .default("text")
    .env("FAIRLEAD_OUTPUT");
}

/** Events can hold anything, and none of it may steer the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** `lines` is given the result with its overlong texts shortened. JSON has them whole. */
export function print<Result>({ output }: OutputOptions, result: Result, lines: (result: Result) => string[]): void {
  const text = output === "json" ? stringifyJson(result, 2) : printable(lines(withShortTexts(result)).join("\n"));
  process.stdout.write(`${text}\n`);
}
