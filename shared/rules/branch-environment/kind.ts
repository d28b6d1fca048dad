import { checkSecret, ruleForEach } from "../../content/fleet.ts";
import { reportNoCluster } from "../../content/no-cluster.ts";
import { selectFrom } from "../../match/labels.ts";
import type { Program } from "../../model/artifact.ts";
import type { Document } from "../../model/document.ts";
import type { CloudEvent } from "../../model/event.ts";
import { parseRemote } from "../../model/git.ts";
import { hashOf } from "../../model/hash.ts";
import type { Identity } from "../../model/identity.ts";
import type { Path } from "../../model/json.ts";
import type { NamedRole } from "../../model/role.ts";
import type { Describe, Rule } from "../../model/rule.ts";
import type { CompileInput, DocumentKind, RuleKind } from "../../model/rule-kind.ts";
import { clusterAt } from "../../model/target.ts";
import { type Blueprint, compileBlueprint } from "./blueprint.ts";
import { decideEnvironment } from "./environment.ts";
import { decideListing } from "./listing.ts";
import { renderEnvironment } from "./render.ts";
import { decideReport, renderReport } from "./report.ts";
import { environmentSchema, TEMPLATED } from "./schema.ts";
import { ENVIRONMENT, environmentIdentity, LISTING, listingIdentity, REPORT } from "./state.ts";
import { sourceOf, webhookIn } from "./webhook.ts";

const BRANCH_ENVIRONMENT: DocumentKind = {
  apiVersion: "fairlead.dev/v1alpha1",
  kind: "BranchEnvironment",
  namespaced: false,
  spec: environmentSchema,
  templates: { rendered: TEMPLATED },
};

/** An environment for each matching branch or pull request of a repository. */
export const branchEnvironmentKind: RuleKind = ruleForEach(BRANCH_ENVIRONMENT, compile);

async function compile(document: Document, input: CompileInput): Promise<Rule | undefined> {
  const blueprint = await compileBlueprint(document, input);
  if (!blueprint) return undefined;
  const { key, spec, selector, syntax } = blueprint;
  if (selectFrom(input.clusters, selector).length === 0)
    reportNoCluster(document, "destinationClusterSelector", selector, input.report);
  for (const field of ["repository", "helm"] as const) {
    const { name, namespace } = spec[field]?.secretRef ?? {};
    if (name) checkSecret(document, ["spec", field, "secretRef"], name, input, namespace);
  }
  return {
    key,
    revision: hashOf([spec, syntax]),
    roles: rolesOf(blueprint),
    prunePolicy: { withdrawal: "delete" },
    describe: {
      refers: spec.policyRefs.map((reference) => ({ apiVersion: "v1", ...reference })),
      programs: programsOf(blueprint),
    },
  };
}

function rolesOf(blueprint: Blueprint): NamedRole[] {
  const listing = listingIdentity(blueprint);
  const route = (event: CloudEvent): Identity =>
    environmentIdentity(webhookIn(event)?.head ?? { id: "", ref: String(event.subject ?? ""), commit: "" });
  return [
    LISTING.implement({
      triggers: [{ on: "poll", identities: [listing] }],
      decide: (input, read) => decideListing(blueprint, input, read),
    }),
    ENVIRONMENT.implement({
      triggers: [{ on: "outside event", source: sourceOf(blueprint), route, parent: listing }],
      decide: (input, read) => decideEnvironment(blueprint, input, read),
      restsOnInput: true,
      render: ({ state, target }, read) => renderEnvironment(blueprint, state, clusterAt(target), read),
    }),
    REPORT.implement({
      triggers: [],
      decide: (input) => decideReport(blueprint, input),
      render: ({ state }, read) => renderReport(blueprint, state, read),
      onlyReports: true,
    }),
  ];
}

function programsOf({ spec, document }: Blueprint): NonNullable<Describe["programs"]> {
  const needs: [Program, Path, unknown][] = [
    ["ssh", ["repository", "url"], parseRemote(spec.repository.url)?.protocol === "ssh:"],
    ["helm", ["helm"], spec.helm],
    ["kustomize", ["kustomize"], spec.kustomize],
  ];
  return needs.flatMap(([name, path, needed]) =>
    needed ? [{ name, location: document.locate(["spec", ...path]) }] : [],
  );
}
