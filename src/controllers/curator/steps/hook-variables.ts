import { parse } from "yaml";
import { secrets } from "../../../api/builtin.ts";
import { isRecord } from "../../../api/object.ts";
import { type ClusterDeployment, clusterDeployments } from "../../../api/provisioning/hive.ts";
import { hostedClusters, nodePools } from "../../../api/provisioning/hypershift.ts";
import { claimsOf, type ManagedCluster, managedClusters } from "../../../api/registration/managed-cluster.ts";
import { openShiftClaims } from "../../../api/upgrade/cluster-version.ts";
import { clusterIdOf } from "../../../clusterversion/installations.ts";
import { decodeText } from "../../../manifest/decode.ts";
import { poolsOf } from "../cluster-objects.ts";
import { listMachinePools } from "./scale.ts";
import { type StepContext, stepFailure } from "./step.ts";

/** What every hook is told about its cluster. A source that does not exist is left out. */
export async function gatherVariables(step: StepContext): Promise<Record<string, unknown>> {
  const { client, target } = step;
  const type = await step.clusterType();
  const deployment = type === "hive" ? await client.get(clusterDeployments, target) : undefined;
  const hosted = type === "hosted" ? await client.get(hostedClusters, target) : undefined;
  const pools = hosted
    ? poolsOf(await client.list(nodePools, { namespace: target.namespace }), target.name)
    : deployment
      ? await listMachinePools(step)
      : [];
  const workers = pools.find(({ metadata }) => metadata.name === `${target.name}-worker`) ?? pools[0];
  const name = installConfigName(target.name, deployment);
  const encoded = (await client.get(secrets, { namespace: target.namespace, name }))?.data?.["install-config.yaml"];
  const managed = step.curation === "upgrade" ? await client.get(managedClusters, target) : undefined;

  const variables = {
    cluster_deployment: (deployment ?? hosted)?.spec,
    machine_pool: workers?.spec,
    install_config: encoded && readInstallConfig(Buffer.from(encoded, "base64"), name),
    cluster_info: managed && clusterInfo(managed),
  };
  return Object.fromEntries(
    Object.entries(variables).flatMap(([key, value]) => (value ? [[key, withoutCredentials(value)]] : [])),
  );
}

export function installConfigName(cluster: string, deployment: ClusterDeployment | undefined): string {
  return deployment?.spec?.provisioning?.installConfigSecretRef?.name || `${cluster}-install-config`;
}

/** Scalars stay strings, which is how existing playbooks get them. */
export function readInstallConfig(bytes: Uint8Array, secret: string): Record<string, unknown> {
  const config = parseSecretMap(bytes, `install-config.yaml in the Secret ${secret}`);
  const shared = ["networking", "compute", "controlPlane", "platform"];
  return Object.fromEntries(Object.entries(config).filter(([key]) => shared.includes(key)));
}

/** A parser's message quotes the text, so only the line is passed on. */
export function parseSecretMap(bytes: Uint8Array, where: string): Record<string, unknown> {
  let value: unknown;
  try {
    value = parse(decodeText(bytes), { schema: "failsafe", merge: true, uniqueKeys: false, logLevel: "error" });
  } catch (error) {
    const line = (error as { linePos?: Array<{ line: number }> }).linePos?.[0]?.line;
    throw stepFailure(`${where} is not valid YAML${line ? `, at line ${line}` : ""}`);
  }
  if (isRecord(value)) return value;
  throw stepFailure(`${where} must be a YAML map`);
}

const credential =
  /(user(name)?|pass|pwd|psk|auths?|authorization)$|pass(word|wd|phrase)|secret|token|credential|(private|api|access|ssh|account|client|shared)[-_]?key/i;

/** The user and password, and the parameters that sign a link to an image. */
function withoutUrlCredentials(text: string): string {
  if (!text.includes("://")) return text;
  return text
    .replace(/(:\/\/)[^/\s]*@/g, "$1")
    .replace(/([?&][\w.-]+)=[^&#\s]*/g, (whole, name: string) =>
      credential.test(name) || /sig(nature)?$/i.test(name) ? `${name}=` : whole,
    );
}

/** Drops every field that is named like a credential, and those in URLs. References to Secrets stay. */
export function withoutCredentials(value: unknown): unknown {
  if (typeof value === "string") return withoutUrlCredentials(value);
  if (Array.isArray(value)) return value.map(withoutCredentials);
  if (!isRecord(value)) return value;
  // An environment variable, as in Hive's installerEnv.
  if (typeof value.name === "string" && "value" in value && credential.test(value.name)) return { name: value.name };
  const isReference = (child: unknown): boolean => isRecord(child) && Object.keys(child).join() === "name";
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key, child]) => !credential.test(key) || isReference(child))
      .map(([key, child]) => [key, withoutCredentials(child)]),
  );
}

function clusterInfo(managed: ManagedCluster): Record<string, unknown> {
  const { metadata, spec, status } = managed;
  const claims = claimsOf(managed);
  const version = claims[openShiftClaims.version];
  return {
    clusterName: metadata.name,
    apiServer: spec?.managedClusterClientConfigs?.[0]?.url,
    kubeVendor: metadata.labels?.vendor ?? claims["product.open-cluster-management.io"],
    cloudVendor: metadata.labels?.cloud ?? claims["platform.open-cluster-management.io"],
    kubeVersion: status?.version?.kubernetes,
    clusterID: clusterIdOf(managed),
    distributionInfo: version && { version },
  };
}
