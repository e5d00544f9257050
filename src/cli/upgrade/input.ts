import { readFile, stat } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { droppedFields } from "../../api/dropped-fields.ts";
import { formatFieldPath } from "../../api/field-path.ts";
import { parseFullName } from "../../api/object.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import { type ManagedClustersUpgrade, managedClustersUpgrades } from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { type ListServed, listServed } from "../../kube/served-objects.ts";
import { limits } from "../../manifest/limits.ts";
import { loadManifests, tooLarge } from "../../manifest/load.ts";
import { describeRemark, type Manifest } from "../../manifest/manifest.ts";

/** Reads a kind that the user may not list as empty, and says so. */
export function listAllowed(cluster: Cluster, warn: (message: string) => void): ListServed {
  const list = listServed(cluster);
  return (kind, selection) =>
    list(kind, selection).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      warn(`you may not list the kind ${kind.kind}, so this is incomplete`);
      return [];
    });
}

export async function findUpgrade(
  { client }: Cluster,
  name: string,
  namespace: string,
): Promise<ManagedClustersUpgrade> {
  const target = parseFullName(name, namespace);
  const upgrade = await client.get(managedClustersUpgrades, target);
  if (upgrade) return upgrade;
  throw new Problem(
    "NotFound",
    `there is no ManagedClustersUpgrade "${target.name}" in the namespace "${target.namespace}"; see: fleetsync upgrade status`,
  );
}

/** The upgrades in a file, each as a run that has not begun. */
export async function readUpgrades(file: string, namespace: string): Promise<ManagedClustersUpgrade[]> {
  const { manifests, errors } = await load(file).catch((error: unknown) => {
    throw new Problem("Unreadable", `cannot read ${file}: ${messageOf(error)}`);
  });
  if (errors[0]) throw new Problem("InvalidManifest", describeRemark(errors[0]));
  const upgrades = manifests.filter(({ object }) => object.kind === managedClustersUpgrades.kind);
  if (upgrades.length === 0) throw new Problem("NotFound", `${file} holds no ManagedClustersUpgrade`);
  return upgrades.map((manifest) => parseUpgrade(manifest, namespace));
}

async function load(file: string): Promise<ReturnType<typeof loadManifests>> {
  if (file === "-") return loadManifests(await buffer(process.stdin), "standard input");
  return (await stat(file)).size > limits.fileBytes ? tooLarge(file) : loadManifests(await readFile(file), file);
}

function parseUpgrade({ object, origin }: Manifest, namespace: string): ManagedClustersUpgrade {
  const refuse = (field: string, why: string): Problem =>
    new Problem("InvalidManifest", describeRemark({ origin, message: `${field}: ${why}` }));
  const { data, error } = managedClustersUpgrades.schema.safeParse({ spec: object.spec });
  if (error?.issues[0]) throw refuse(formatFieldPath(error.issues[0].path.map(String)), error.issues[0].message);
  // A mistyped `canaryClusters` must not pass for an upgrade without canaries.
  const [unknown] = droppedFields({ spec: object.spec }, data);
  if (unknown) throw refuse(unknown, "there is no such field");
  const { name, labels, annotations } = object.metadata;
  const metadata = { name, namespace: object.metadata.namespace ?? namespace, labels, annotations };
  return { apiVersion: object.apiVersion, kind: object.kind, metadata, spec: data?.spec };
}
