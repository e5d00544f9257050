import { z } from "zod";
import { customResourceDefinitions } from "../../api/builtin.ts";
import { valueAt } from "../../api/field-path.ts";
import { groupKind, type KubeObject, refOf, splitApiVersion } from "../../api/object.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { expectsConditions } from "../rules/health.ts";
import { definesKind, isCrd } from "../rules/kinds.ts";

/** What the hub knows of a kind on a managed cluster, whose API server it cannot ask. */
export const remoteKind = z.object({
  /** Several where the name is a guess. */
  plurals: z.array(z.string()),
  namespaced: z.boolean().optional(),
  hasStatus: z.boolean(),
  expectsConditions: z.boolean(),
});

export type RemoteKind = z.infer<typeof remoteKind>;

/** By `groupKind`. */
export type RemoteKinds = ReadonlyMap<string, RemoteKind>;

/** A kind is known from the hub's own API, else from a CRD among the objects. Any other is guessed at. */
export async function learnKinds(
  hub: Pick<Cluster, "client" | "discovery">,
  objects: readonly KubeObject[],
  believesCrds: boolean,
): Promise<RemoteKinds> {
  const crds = believesCrds ? objects.filter((object) => isCrd(refOf(object))) : [];
  const kinds = new Map<string, RemoteKind>();
  for (const { apiVersion, kind } of objects) {
    const { group, version } = splitApiVersion(apiVersion);
    if (kinds.has(groupKind({ group, kind }))) continue;
    const own = crds.find((crd) => definesKind(crd, { group, kind }));
    const known = own ? fromCrd(own, version) : await fromHub(hub, group, version, kind);
    kinds.set(groupKind({ group, kind }), known ?? guessed(kind));
  }
  return kinds;
}

async function fromHub(
  { client, discovery }: Pick<Cluster, "client" | "discovery">,
  group: string,
  version: string,
  kind: string,
): Promise<RemoteKind | undefined> {
  const served = await discovery.findAnyVersion(group, kind, version);
  if (!served) return undefined;
  const { plural, namespaced, hasStatusSubresource: hasStatus } = served;
  const crd = group.includes(".") && (await client.get(customResourceDefinitions, { name: `${plural}.${group}` }));
  return crd ? fromCrd(crd, version) : { plurals: [plural], namespaced, hasStatus, expectsConditions: false };
}

function fromCrd(crd: KubeObject, version: string): RemoteKind {
  return {
    plurals: [String(valueAt(crd, ["spec", "names", "plural"]))],
    namespaced: valueAt(crd, ["spec", "scope"]) !== "Cluster",
    hasStatus: true,
    expectsConditions: expectsConditions(crd, version),
  };
}

/** A rule for a name that no kind has is never matched, so every likely spelling is given. */
function guessed(kind: string): RemoteKind {
  const word = kind.toLowerCase();
  const plurals = /(s|x|z|ch|sh)$/.test(word)
    ? [`${word}es`, `${word}s`, word]
    : [`${word}s`, ...(word.endsWith("y") ? [`${word.slice(0, -1)}ies`] : [])];
  return { plurals, hasStatus: true, expectsConditions: false };
}
