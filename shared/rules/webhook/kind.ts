import { documentsOf } from "../../content/fleet.ts";
import { HOOKS } from "../../model/hook.ts";
import type { DocumentKind, RuleKind } from "../../model/rule-kind.ts";
import { webhookSchema } from "./schema.ts";

const WEBHOOK: DocumentKind = {
  apiVersion: "fairlead.dev/v1alpha1",
  kind: "Webhook",
  namespaced: true,
  spec: webhookSchema,
  // Without its misspelt `if`, it would let every event in.
  keepsUnknownFields: true,
  templates: {
    expressions: ["each", "event.**"],
    instead: { "**": "write the value itself; expressions work in each and event" },
  },
};

/** A Webhook makes events and has no instances, so it is no rule. CEL is loaded with the first of them. */
export const webhookKind: RuleKind = {
  reads: [WEBHOOK],
  async compile(input) {
    const compiled = documentsOf(input, WEBHOOK).map(async (document) =>
      (await import("./compile.ts")).compileWebhook(document, input),
    );
    const offers = (await Promise.all(compiled)).flatMap((hook) => (hook ? [HOOKS.offer(hook)] : []));
    return { rules: [], sources: [], offers };
  },
};
