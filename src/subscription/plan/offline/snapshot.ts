import { readFileSync, realpathSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { z } from "zod";
import { groupBy } from "../../../api/collections.ts";
import { type ClusterInfo, clusterInfos, deliveryClaim } from "../../../api/delivery.ts";
import { hubFlags } from "../../../api/hub-scope.ts";
import { asStored, digestOf } from "../../../api/json.ts";
import { managedClusterSetBindings, managedClusterSets } from "../../../api/placement/cluster-set.ts";
import { isKeptByHub } from "../../../api/placement/membership.ts";
import { messageOf, Problem } from "../../../api/problem.ts";
import { clusterTaints } from "../../../api/registration/keys.ts";
import { claimsOf, managedClusters } from "../../../api/registration/managed-cluster.ts";
import { labelSelector, stringMap } from "../../../api/schema.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { decodeText } from "../../../manifest/decode.ts";
import { parseDocuments } from "../../../manifest/documents.ts";
import { SyntaxProblem } from "../../../manifest/manifest.ts";
import { byApiVersion, readServedKinds } from "../../render/helm/capabilities.ts";
import { readHubFlags } from "../hub-flags.ts";
import { listIn } from "../proposed-hub.ts";

/** What `fleetsync clusters export` writes, and `plan --offline --clusters` reads. */

const snapshotFormat = 1;
const kindNames = z.array(z.string()).optional();
const server = { kubeVersion: z.string().optional(), kinds: z.string().optional() };
const taint = z.strictObject({
  key: z.string(),
  value: z.string().optional(),
  effect: z.enum(["NoSelect", "PreferNoSelect", "NoSelectIfNew"]),
  timeAdded: z.string().nullish(),
});

const clusterFacts = z.strictObject({
  name: z.string().min(1),
  labels: stringMap.optional(),
  claims: stringMap.optional(),
  taints: z.array(taint).optional(),
  allocatable: z.record(z.string(), z.union([z.int(), z.string()])).optional(),
  ...server,
});

const setSelector = z.object({
  selectorType: z.enum(["ExclusiveClusterSetLabel", "LabelSelector"]).optional(),
  labelSelector: labelSelector.optional(),
});

const schema = z.strictObject({
  format: z.literal(snapshotFormat),
  hub: z.strictObject({ ...server, flags: hubFlags.optional() }).optional(),
  clusters: z.array(clusterFacts),
  clusterSets: z
    .array(z.strictObject({ name: z.string(), selector: setSelector.optional(), isEdited: z.boolean().optional() }))
    .optional(),
  bindings: z.array(z.strictObject({ namespace: z.string(), name: z.string(), clusterSet: z.string() })).optional(),
  /** Each distinct set of served kinds once, under the name that `kinds` above gives. */
  kinds: z.record(z.string(), z.record(z.string(), z.object({ namespaced: kindNames, cluster: kindNames }))).optional(),
});

export type FleetSnapshot = z.infer<typeof schema>;
export type ClusterFacts = z.infer<typeof clusterFacts>;
export type Kinds = ClusterInfo["spec"]["kinds"];

/** It names each field that it takes, so no annotation, address, certificate or key gets in. */
export async function takeSnapshot(hub: Cluster): Promise<FleetSnapshot> {
  const list = listIn(hub);
  const [clusters, infos, sets, bindings, own, findFlags] = await Promise.all([
    hub.client.list(managedClusters),
    list(clusterInfos),
    list(managedClusterSets),
    list(managedClusterSetBindings),
    readServedKinds(hub),
    readHubFlags(hub.client),
  ]);
  const kinds: Record<string, Kinds> = {};
  const nameOf = (served: Kinds): string => {
    const sorted = Object.fromEntries(Object.entries(served).sort(([a], [b]) => (a < b ? -1 : 1)));
    const ordered = Object.entries(sorted).map(([apiVersion, each]) => [apiVersion, each.namespaced, each.cluster]);
    const name = `kinds-${digestOf(ordered).slice(0, 8)}`;
    kinds[name] ??= sorted;
    return name;
  };
  const infoOf = new Map(
    infos.flatMap(({ metadata, spec }) => (metadata.name === metadata.namespace ? [[metadata.name, spec]] : [])),
  );
  const isPassing = ({ key }: { key: string }): boolean => Object.values<string>(clusterTaints).includes(key);

  const facts = clusters
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .map((cluster): ClusterFacts => {
      const { metadata, spec, status } = cluster;
      const info = infoOf.get(metadata.name);
      const { [deliveryClaim]: _protocol, ...claims } = claimsOf(cluster);
      const taints = spec?.taints?.filter((each) => !isPassing(each));
      const { cpu, memory } = status?.allocatable ?? {};
      return {
        name: metadata.name,
        labels: metadata.labels,
        claims,
        taints: taints?.length ? taints : undefined,
        allocatable: cpu && memory ? { cpu, memory } : undefined,
        kubeVersion: info?.kubeVersion ?? status?.version?.kubernetes,
        kinds: info && nameOf(info.kinds),
      };
    });
  return asStored({
    format: snapshotFormat,
    hub: { kubeVersion: own.kubeVersion, kinds: nameOf(byApiVersion(own.kinds)), flags: findFlags() },
    clusters: facts,
    clusterSets: sets.map((set) => ({
      name: set.metadata.name,
      selector: set.spec?.clusterSelector,
      isEdited: isKeptByHub(set) ? undefined : true,
    })),
    bindings: bindings.map(({ metadata: { namespace = "", name }, spec }) => ({
      namespace,
      name,
      clusterSet: spec?.clusterSet ?? "",
    })),
    kinds,
  });
}

/** `dir` is the working copy, whose links are not to be trusted. */
export function readSnapshot(file: string, dir: string): FleetSnapshot {
  const fail = (place: string, fault: string): Problem =>
    new Problem("InvalidFlag", `--clusters ${file}${place}: ${fault}; write it with: fleetsync clusters export`);
  let documents: { value: unknown }[];
  try {
    if (leadsOutOf(dir, file)) throw new Error("this symlink leads out of the repository");
    documents = parseDocuments(decodeText(readFileSync(resolve(file)))).values;
  } catch (error) {
    throw fail(error instanceof SyntaxProblem && error.line ? `:${error.line}` : "", messageOf(error));
  }
  if (documents.length !== 1) throw fail("", "it must hold one document");
  const parsed = schema.safeParse(documents[0]?.value);
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    throw fail("", `${issue?.path.join(".") || "its content"} is invalid (${issue?.message})`);
  }
  const { hub, clusters, kinds = {} } = parsed.data;
  const unknown = [hub, ...clusters].find((each) => each?.kinds && !Object.hasOwn(kinds, each.kinds));
  if (unknown) throw fail("", `kinds has no entry "${unknown.kinds}"`);
  const twice = [...groupBy(clusters, ({ name }) => name)].find(([, same]) => same.length > 1);
  if (twice) throw fail("", `clusters has "${twice[0]}" twice`);
  return parsed.data;
}

/** Whether the way to a file passes through a folder and ends outside it. */
function leadsOutOf(folder: string, file: string): boolean {
  const root = realpathSync(folder);
  const isInside = (path: string): boolean => relative(root, realpathSync(path)).split(sep)[0] !== "..";
  const passesThrough = (path: string): boolean =>
    isInside(path) || (path !== dirname(path) && passesThrough(dirname(path)));
  // In this order, as a pipe such as /dev/fd/63 has no real path.
  return passesThrough(dirname(resolve(file))) && !isInside(resolve(file));
}
