import { describeRef } from "../../src/api/object.ts";
import { clusterApi } from "../support/fleet-world.ts";

export const cluster = (name, labels = {}) => ({
  apiVersion: `${clusterApi}/v1`,
  kind: "ManagedCluster",
  metadata: { name, labels },
  spec: { hubAcceptsClient: true },
});

export const inNamespace = (namespace, object) => ({ ...object, metadata: { ...object.metadata, namespace } });

export const withLabels = (matchLabels) => ({ clusterSelector: { matchLabels } });

export const byPlacement = (name) => ({ placementRef: { kind: "Placement", name } });

export const selecting = (matchLabels) => ({
  predicates: [{ requiredClusterSelector: { labelSelector: { matchLabels } } }],
});

export const subscriptionSet = (name, spec) => ({
  apiVersion: "fleetsync.io/v1",
  kind: "SubscriptionSet",
  metadata: { name },
  spec,
});

const nameOf = (key) => key.split("/").at(-1);

/** One line for each error, and for each object on each cluster: `web east create page`. */
export function rows(plans, describe = ({ name }) => name) {
  return plans
    .flatMap(({ subscription, error, groups }) => [
      ...(error ? [`${nameOf(subscription)} error`] : []),
      ...groups.flatMap(({ clusters, changes, error: own }) =>
        clusters.flatMap((each) => {
          const where = `${nameOf(subscription)} ${each === "this cluster" ? "hub" : each}`;
          return own ? `${where} error` : changes.map(({ action, object }) => `${where} ${action} ${describe(object)}`);
        }),
      ),
    ])
    .sort();
}

export const fullRows = (plans) => rows(plans, describeRef);

export const planOf = (plans, name) => plans.find(({ subscription }) => nameOf(subscription) === name);

export const changeTo = (plans, name, object) =>
  planOf(plans, name)
    .groups.flatMap(({ changes }) => changes)
    .find((change) => change.object.name === object);
