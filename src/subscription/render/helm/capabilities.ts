import type { Resource } from "../../../api/object.ts";
import { apiVersionOf } from "../../../api/object.ts";
import { messageOf, Problem } from "../../../api/problem.ts";
import type { Cluster } from "../../../kube/cluster.ts";

/** What a chart may ask about its target. Where something is missing, Helm's own default holds. */
export interface Capabilities {
  readonly kubeVersion?: string;
  /** Both `apps/v1` and `apps/v1/Deployment`, sorted. */
  readonly apiVersions: readonly string[];
}

interface Groups {
  items?: {
    metadata?: { name?: string };
    versions?: { version: string; resources?: { responseKind?: { kind: string }; scope?: string }[] }[];
  }[];
}

const accept = ["v2", "v2beta1"]
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat("application/json")
  .join(",");

export type ServedKind = Pick<Resource, "group" | "version" | "kind" | "namespaced">;

/** Aggregated discovery takes two requests, and goes on listing an add-on API while its server is down. */
export async function readServedKinds(cluster: Cluster): Promise<{ kubeVersion: string; kinds: ServedKind[] }> {
  const { connection } = cluster.client;
  const [{ gitVersion }, core, named] = await Promise.all([
    connection.json<{ gitVersion: string }>({ method: "GET", path: "/version" }),
    connection.json<Groups>({ method: "GET", path: "/api", headers: { accept } }),
    connection.json<Groups>({ method: "GET", path: "/apis", headers: { accept } }),
  ]);
  const isAggregated = core.items && named.items;
  const kinds = isAggregated
    ? kindsIn([core, named].flatMap(({ items = [] }) => items))
    : await cluster.discovery.everything();
  return { kubeVersion: gitVersion, kinds };
}

export function apiVersionsOf(kinds: readonly ServedKind[]): string[] {
  return [...new Set(kinds.flatMap((each) => [apiVersionOf(each), `${apiVersionOf(each)}/${each.kind}`]))].sort();
}

export async function readCapabilities(cluster: Cluster): Promise<Capabilities> {
  try {
    const { kubeVersion, kinds } = await readServedKinds(cluster);
    return { kubeVersion, apiVersions: apiVersionsOf(kinds) };
  } catch (error) {
    const message = `cannot learn the cluster's version and kinds, which a chart needs: ${messageOf(error)}`;
    throw new Problem("FetchFailed", message, { cause: error });
  }
}

function kindsIn(groups: NonNullable<Groups["items"]>): ServedKind[] {
  return groups.flatMap(({ metadata, versions = [] }) =>
    versions.flatMap(({ version, resources = [] }) =>
      resources.flatMap(({ responseKind, scope }) =>
        responseKind
          ? [{ group: metadata?.name ?? "", version, kind: responseKind.kind, namespaced: scope !== "Cluster" }]
          : [],
      ),
    ),
  );
}
