import { expect } from "vitest";
import { typeMeta } from "../../src/api/object.ts";
import { managedClusterSetBindings, managedClusterSets } from "../../src/api/placement/cluster-set.ts";
import { placements } from "../../src/api/placement/placement.ts";
import { managedClusters } from "../../src/api/registration/managed-cluster.ts";
import { eventually } from "./eventually.ts";
import { useOwnWorld } from "./own-plane.ts";

export const setLabel = "cluster.open-cluster-management.io/clusterset";

/** A world on a control plane of its own, since these controllers serve every namespace. */
export function useOwnHub(controllers, planeOptions = () => ({})) {
  return useOwnWorld(planeOptions, { controllers });
}

export const managedCluster = (name, labels = {}, { status, metadata, ...spec } = {}) => ({
  ...typeMeta(managedClusters),
  metadata: { name, labels, ...metadata },
  spec: { hubAcceptsClient: false, ...spec },
  status,
});

export const clusterSet = (name, clusterSelector) => ({
  ...typeMeta(managedClusterSets),
  metadata: { name },
  spec: clusterSelector && { clusterSelector },
});

export const binding = (namespace, name, set = name) => ({
  ...typeMeta(managedClusterSetBindings),
  metadata: { namespace, name },
  spec: { clusterSet: set },
});

export const placement = (namespace, name, spec = {}) => ({
  ...typeMeta(placements),
  metadata: { namespace, name },
  spec,
});

export const withLabels = (matchLabels) => ({
  predicates: [{ requiredClusterSelector: { labelSelector: { matchLabels } } }],
});

/** Waits for a condition that matches, and returns it. */
export const conditionOf = (world, resource, target, type, expected) =>
  eventually(async () => {
    const found = (await world.admin.client.get(resource, target))?.status?.conditions?.find((c) => c.type === type);
    expect(found, found?.message).toMatchObject(expected);
    return found;
  });

export const setStatus = (world, resource, target, status, options = {}) =>
  world.admin.client.patch(resource, target, { status }, { subresource: "status", manager: "test", ...options });
