import { DescribeClusterCommand, EKSClient } from "@aws-sdk/client-eks";
import { AssumeRoleCommand, STSClient } from "@aws-sdk/client-sts";
import { jittered } from "../../helpers/back-off.ts";
import type { Answered } from "../../model/answers.ts";
import type { EksAccess } from "../../model/cluster.ts";
import { PlatformFault } from "../../model/platform-fault.ts";
import { dialled } from "../kubernetes/dialled.ts";
import { type Endpoint, keptForAMinute } from "../kubernetes/endpoint.ts";
import { proxyFor } from "../network/proxy.ts";
import { caller, clientConfig, lookUp, perRegion } from "./client.ts";
import { type AwsCredentials, eksToken } from "./eks-token.ts";
import { isSignedOut } from "./faults.ts";
import type { Lookups } from "./lookups.ts";

const MINUTE_MS = 60_000;
/** A token dies with the credentials that signed it, and is in use for a minute. */
const RENEW_BEFORE_MS = 5 * MINUTE_MS;
const LAST_USE_BEFORE_MS = 1.5 * MINUTE_MS;
/** A cluster keeps its address and certificate for life, and a cluster that fails is described again at once. */
const DESCRIPTION_FRESH_MS = 12 * 60 * MINUTE_MS;
const DESCRIPTION_USABLE_MS = 7 * 24 * 60 * MINUTE_MS;

interface Description {
  server: string;
  /** In base64. */
  ca: string;
}

export interface EksLookups {
  descriptions: Lookups<Description>;
  roles: Lookups<AwsCredentials>;
}

const stsIn = perRegion((region) => new STSClient({ ...clientConfig(), region }));
/** The SDK ties a client to one identity. Those of a region's identities share their sockets, and go with the credentials. */
const eksIn = perRegion((region) => ({
  config: { ...clientConfig(), region },
  clients: new WeakMap<AwsCredentials, EKSClient>(),
}));

/** Finds an EKS cluster and signs in to it, as this process's own AWS identity or as the role that it assumes. */
export async function eksEndpoint(access: EksAccess, { descriptions, roles }: EksLookups): Promise<Endpoint> {
  const { name, region, roleArn } = access;
  const sts = stsIn(region);
  const [role, cluster] = [`${region} ${roleArn ?? ""}`, `eks ${region} ${name} ${roleArn ?? ""}`];
  let signer: AwsCredentials | undefined;
  const credentials = async (): Promise<AwsCredentials> => {
    signer = await (roleArn
      ? roles.get(role, () => assume(sts, roleArn))
      : caller("cannot find this process's AWS credentials")(() => sts.config.credentials()));
    return signer;
  };
  // The role may have been made anew, which ends its sessions.
  const doubtRole = async (): Promise<void> => signer && roles.doubt(role, signer);
  const description = await descriptions.get(cluster, async () =>
    describe(access, await credentials()).catch(async (error: unknown) => {
      if (!(error instanceof PlatformFault) || isSignedOut(error)) await doubtRole();
      throw error;
    }),
  );
  return {
    ...dialled(
      description.server,
      { ca: Buffer.from(description.ca, "base64") },
      proxyFor(new URL(description.server)),
    ),
    headers: keptForAMinute(async () => ({
      authorization: `Bearer ${await eksToken(sts, name, await credentials())}`,
    })),
    refused: () => {},
    doubt: () => doubtRole().then(() => descriptions.doubt(cluster, description)),
    wasEdited: async () => false,
  };
}

async function describe({ name, region }: EksAccess, credentials: AwsCredentials): Promise<Answered<Description>> {
  const { config, clients } = eksIn(region);
  const eks = clients.get(credentials) ?? new EKSClient({ ...config, credentials: { ...credentials } });
  clients.set(credentials, eks);
  const { cluster } = await lookUp(`cannot describe the EKS cluster ${name} in ${region}`, (options) =>
    eks.send(new DescribeClusterCommand({ name }), options),
  );
  const ca = cluster?.certificateAuthority?.data;
  if (!cluster?.endpoint || !ca) throw new Error(`the EKS cluster ${name} is ${cluster?.status}, and has no endpoint`);
  const now = Date.now();
  return {
    value: { server: cluster.endpoint, ca },
    freshUntil: jittered(name, now, now + DESCRIPTION_FRESH_MS),
    usableUntil: now + DESCRIPTION_USABLE_MS,
  };
}

async function assume(sts: STSClient, RoleArn: string): Promise<Answered<AwsCredentials>> {
  const { Credentials } = await lookUp(`cannot assume the role ${RoleArn}`, (options) =>
    sts.send(new AssumeRoleCommand({ RoleArn, RoleSessionName: "fairlead" }), options),
  );
  const { AccessKeyId = "", SecretAccessKey = "", SessionToken, Expiration } = Credentials ?? {};
  const expiresAt = Expiration?.getTime() ?? 0;
  return {
    value: { accessKeyId: AccessKeyId, secretAccessKey: SecretAccessKey, sessionToken: SessionToken },
    freshUntil: expiresAt - RENEW_BEFORE_MS,
    usableUntil: expiresAt - LAST_USE_BEFORE_MS,
  };
}
