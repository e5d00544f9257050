import { groupBy } from "../../../api/collections.ts";
import type { ClusterInfo } from "../../../api/delivery.ts";
import { asStored } from "../../../api/json.ts";
import { apiVersionOf, type Resource } from "../../../api/object.ts";
import { messageOf, Problem } from "../../../api/problem.ts";
import type { Cluster } from "../../../kube/cluster.ts";

/** What a chart may ask about its target. Where something is missing, Helm's own default holds. */
export interface Capabilities {
  readonly kubeVersion?: string;
  /** Both `apps/v1` and `apps/v1/Deployment`, sorted. */
  readonly apiVersions: readonly string[];
  /** The API versions that are registered and do not answer, so that their kinds are unknown. Absent if none. */
  readonly unreadable?: readonly string[];
}

interface Groups {
  items?: {
    metadata?: { name?: string };
    versions?: {
      version: string;
      freshness?: string;
      resources?: { responseKind?: { kind: string }; scope?: string }[];
    }[];
  }[];
}

const accept = ["v2", "v2beta1"]
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat("application/json")
  .join(",");

export type ServedKind = Pick<Resource, "group" | "version" | "kind" | "namespaced">;

interface Discovered {
  readonly kubeVersion: string;
  readonly kinds: ServedKind[];
  readonly unreadable: string[] | undefined;
}

/** Aggregated discovery takes two requests. A server that lacks it is asked about each API version. */
export async function readServedKinds(cluster: Cluster): Promise<Discovered> {
  const { connection } = cluster.client;
  const [{ gitVersion }, core, named] = await Promise.all([
    connection.json<{ gitVersion: string }>({ method: "GET", path: "/version" }),
    connection.json<Groups>({ method: "GET", path: "/api", headers: { accept } }),
    connection.json<Groups>({ method: "GET", path: "/apis", headers: { accept } }),
  ]);
  const groups = core.items && named.items && [...core.items, ...named.items];
  const { kinds, unreadable } = groups
    ? { kinds: kindsIn(groups), unreadable: unreadableIn(groups) }
    : await cluster.discovery.survey();
  return { kubeVersion: gitVersion, kinds, unreadable: unreadable.length > 0 ? unreadable.sort() : undefined };
}

export function apiVersionsOf(kinds: readonly ServedKind[]): string[] {
  return [...new Set(kinds.flatMap((each) => [apiVersionOf(each), `${apiVersionOf(each)}/${each.kind}`]))].sort();
}

/** As a ClusterInfo lists them. */
export function byApiVersion(kinds: readonly ServedKind[]): ClusterInfo["spec"]["kinds"] {
  const namesIn = (served: readonly ServedKind[], namespaced: boolean): string[] | undefined => {
    const names = new Set(served.filter((each) => each.namespaced === namespaced).map(({ kind }) => kind));
    return names.size > 0 ? [...names].sort() : undefined;
  };
  const entries = Array.from(groupBy(kinds, apiVersionOf), ([apiVersion, served]) => [
    apiVersion,
    { namespaced: namesIn(served, true), cluster: namesIn(served, false) },
  ]);
  return asStored(Object.fromEntries(entries));
}

export async function readCapabilities(cluster: Cluster): Promise<Capabilities> {
  try {
    const { kubeVersion, kinds, unreadable } = await readServedKinds(cluster);
    return { kubeVersion, apiVersions: apiVersionsOf(kinds), unreadable };
  } catch (error) {
    const message = `cannot learn the cluster's version and kinds, which a chart needs: ${messageOf(error)}`;
    throw new Problem("FetchFailed", message, { cause: error });
  }
}

/** The server goes on listing the kinds of an API that is down only if it has read them since it started. */
function unreadableIn(groups: NonNullable<Groups["items"]>): string[] {
  return groups.flatMap(({ metadata, versions = [] }) =>
    versions
      .filter(({ freshness, resources }) => freshness === "Stale" && !resources?.length)
      .map(({ version }) => apiVersionOf({ group: metadata?.name ?? "", version })),
  );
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
