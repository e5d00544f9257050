import { type Secret, secrets } from "../../../api/builtin.ts";
import { type ClusterCurator, defaultTowerSecret } from "../../../api/curator/cluster-curator.ts";
import { allowsNamespace, annotations } from "../../../api/keys.ts";
import { fullName, type Named, parseFullName, typeMeta } from "../../../api/object.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { curatorManager } from "../patches.ts";
import { parseSecretMap } from "./hook-variables.ts";
import { type Action, stepFailure } from "./step.ts";

type Provider = "aws" | "gcp" | "azure" | "vmware" | "ansible";
type Inputs = Readonly<Record<string, string | undefined>>;

export function applyProvider(provider: Provider): Action {
  return async (step) => {
    const { client, curator, target } = step;
    const source = await readProviderSecret(client, curator);
    for (const secret of secretsFrom(provider, source, target)) {
      await client.apply(secrets, secret, { ...curatorManager, metadataOnly: true });
      step.log(`Wrote the Secret ${secret.metadata.name}`);
    }
  };
}

/** The controller asks this before it lets a Job read the Secret, and the Job asks again. */
export async function readProviderSecret(client: KubeClient, { metadata, spec }: ClusterCurator): Promise<Secret> {
  const { namespace = "" } = metadata;
  const path = spec?.providerCredentialPath ?? "";
  if (!/^([a-z0-9][-a-z0-9]*\/)?[a-z0-9][-.a-z0-9]*$/.test(path))
    throw stepFailure("spec.providerCredentialPath must name a Secret, as namespace/name");
  const where = parseFullName(path, namespace);
  const secret = await client.get(secrets, where);
  if (secret && (where.namespace === namespace || allowsNamespace(secret, namespace))) return secret;
  // One message for both, so that it tells nothing about another namespace.
  throw stepFailure(
    where.namespace === namespace
      ? `there is no Secret ${fullName(where)}`
      : `the Secret ${fullName(where)} does not exist, or does not list "${namespace}" in its annotation ${annotations.allowedNamespaces}`,
  );
}

/** Every Secret that these steps may write. */
export function providerOutputs(cluster: string): string[] {
  const own = ["creds", "pull-secret", "ssh-private-key", "vsphere-certs"].map((suffix) => `${cluster}-${suffix}`);
  return [...own, defaultTowerSecret];
}

const azureFields = ["clientId", "clientSecret", "tenantId", "subscriptionId"];

/** Each key of the cluster's credentials, and the inputs that it is made from. */
const credentialKeys: Record<Exclude<Provider, "ansible">, Record<string, string[]>> = {
  aws: { aws_access_key_id: ["awsAccessKeyID"], aws_secret_access_key: ["awsSecretAccessKeyID"] },
  gcp: { "osServiceAccount.json": ["gcServiceAccountKey"] },
  azure: { "osServicePrincipal.json": azureFields },
  vmware: { username: ["username"], password: ["password"] },
};

/** A Secret for which there is no input is not made, so that it cannot blank one that exists. */
export function secretsFrom(provider: Provider, source: Secret, { name: cluster, namespace }: Named): Secret[] {
  const inputs = inputsOf(source);
  const secret = (name: string, values: Inputs, type = "Opaque"): Secret => ({
    ...typeMeta(secrets),
    metadata: { name, namespace },
    type,
    data: Object.fromEntries(
      Object.entries(values).map(([key, text]) => [key, Buffer.from(text ?? "").toString("base64")]),
    ),
  });
  const lacking = (names: readonly string[]): Error =>
    stepFailure(
      `the Secret ${fullName(source.metadata)} lacks ${names.join(", ")}; are these ${provider} credentials?`,
    );

  const { ansibleHost: host, ansibleToken: token, pullSecret, sshPrivatekey, cacertificate } = inputs;
  const tower = host && token ? [secret(defaultTowerSecret, { host, token })] : [];
  if (provider === "ansible") {
    if (tower.length === 0) throw lacking(["ansibleHost", "ansibleToken"].filter((name) => !inputs[name]));
    return tower;
  }

  const keys = credentialKeys[provider];
  const needed = Object.values(keys).flat();
  if (!needed.some((name) => inputs[name])) throw lacking(needed);
  const textOf = (names: string[]): string | undefined =>
    names.length > 1
      ? JSON.stringify(Object.fromEntries(names.map((name) => [name, inputs[name] ?? ""])))
      : inputs[names[0] ?? ""];
  const credentials = Object.fromEntries(Object.entries(keys).map(([key, names]) => [key, textOf(names)]));
  return [
    secret(`${cluster}-creds`, credentials),
    pullSecret &&
      secret(`${cluster}-pull-secret`, { ".dockerconfigjson": pullSecret }, "kubernetes.io/dockerconfigjson"),
    sshPrivatekey && secret(`${cluster}-ssh-private-key`, { "ssh-privatekey": sshPrivatekey }),
    provider === "vmware" && cacertificate && secret(`${cluster}-vsphere-certs`, { ".cacert": cacertificate }),
    ...tower,
  ].filter((each) => typeof each === "object");
}

/** The YAML map under the key `metadata`, or else the Secret's own keys. */
function inputsOf({ metadata, data = {} }: Secret): Inputs {
  const bytes = (encoded: string): Buffer => Buffer.from(encoded, "base64");
  if (data.metadata === undefined)
    return Object.fromEntries(Object.entries(data).map(([key, encoded]) => [key, bytes(encoded).toString()]));
  const map = parseSecretMap(bytes(data.metadata), `the key metadata of the Secret ${fullName(metadata)}`);
  // JSON that was pasted in without quotes has been read as YAML.
  return Object.fromEntries(
    Object.entries(map).map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)]),
  );
}
