// What each of a chart's strings may be. They end up on Helm's command line, so none may pass for a flag or a path.
export const FLUX_CHART = /^(gitrepository|ocirepository|bucket):\/\/([^/]+)\/([^/]+)(?:\/(.*))?$/i;

const LABEL = "[a-z0-9](?:[a-z0-9-]*[a-z0-9])?";
const SEGMENT = "\\w[\\w.+-]*";

const RULES = {
  releaseName: [
    new RegExp(`^(?=.{1,53}$)${LABEL}(?:\\.${LABEL})*$`),
    'at most 53 lower-case letters, digits, "-" and "."',
  ],
  releaseNamespace: [new RegExp(`^(?=.{1,63}$)${LABEL}$`), 'at most 63 lower-case letters, digits and "-"'],
  repositoryURL: [
    /^(?:https?|oci):\/\/[^\s/]\S*$|^(?:gitrepository|ocirepository|bucket):\/\/[^/]+\/[^/]+(?:\/.*)?$/i,
    "an http://, https:// or oci:// URL, or gitrepository://, ocirepository:// or bucket:// and NAMESPACE/NAME/PATH",
  ],
  chartName: [
    new RegExp(`^(?=.{1,253}$)${SEGMENT}(?:/${SEGMENT})*$`),
    'the name of a chart, in letters, digits, "-", "_", "." and "/"',
  ],
  chartVersion: [/^[\w .,+*^~<>=!|-]{0,128}$/, "a version or a range of versions"],
} as const;

export type ChartField = keyof typeof RULES;

/** The fault does not quote the text, which may have come from a Secret. */
export function chartFieldFault(field: ChartField, text: string): string | undefined {
  const [pattern, wanted] = RULES[field];
  if (pattern.test(text) && (field !== "repositoryURL" || URL.canParse(text))) return undefined;
  return text === "" ? "is required" : `must be ${wanted}`;
}

/** The fields that an entry uses. */
export function chartFields(uninstall: boolean, repositoryUrl: string): ChartField[] {
  if (uninstall) return ["releaseName", "releaseNamespace"];
  const remote: ChartField[] = FLUX_CHART.test(repositoryUrl) ? [] : ["chartName", "chartVersion"];
  return ["releaseName", "releaseNamespace", "repositoryURL", ...remote];
}
