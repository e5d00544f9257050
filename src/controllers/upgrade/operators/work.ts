import { configMaps } from "../../../api/builtin.ts";
import { conditionPath } from "../../../api/conditions.ts";
import { type KubeObject, parseFullName, type Resource, typeMeta } from "../../../api/object.ts";
import { clusterServiceVersions, installPlans, operatorSubscriptions } from "../../../api/upgrade/olm.ts";
import type { ManifestConfig, ManifestWork, ResourceIdentifier } from "../../../api/work/manifest-work.ts";
import { agentRole, feedbackRule, identify, upgradeWork } from "../../../clusterversion/works.ts";
import { listing, listingPaths } from "./listing.ts";

/** The hub decides each approval. The work reads the objects that it needs for that, and patches the plans that it names. */

/** Objects are given as `namespace/name`. */
export interface RequiredObjects {
  listing: boolean;
  readonly subscriptions: Set<string>;
  readonly plans: Set<string>;
  readonly serviceVersions: Set<string>;
  /** Those of `plans` to approve. */
  readonly approvals: Set<string>;
}

/** Feedback has no lists, so a list is read item by item. One more is read, to know if that was all. */
export const longestList = 24;

const itemPaths = (name: string, path: (index: number) => string): Record<string, string> =>
  Object.fromEntries(Array.from({ length: longestList + 1 }, (_, index) => [`${name}${index}`, path(index)]));

const subscriptionPaths = {
  package: ".spec.name",
  state: ".status.state",
  current: ".status.currentCSV",
  installed: ".status.installedCSV",
  plan: ".status.installPlanRef.name",
  unpacking: conditionPath("BundleUnpacking", "status"),
  unresolved: conditionPath("ResolutionFailed", "status"),
  whyUnresolved: conditionPath("ResolutionFailed", "message"),
};
const planPaths = {
  approved: ".spec.approved",
  phase: ".status.phase",
  message: conditionPath("Installed", "message"),
  ...itemPaths("csv", (index) => `.spec.clusterServiceVersionNames[${index}]`),
  ...itemPaths("owner", (index) => `.metadata.ownerReferences[${index}].name`),
};
const serviceVersionPaths = { phase: ".status.phase", message: ".status.message" };

const approving = {
  type: "ServerSideApply",
  serverSideApply: { force: true, fieldManager: "work-agent-approval" },
} as const;

export function operatorsWorkName(cluster: string): string {
  return `${cluster}-operators-upgrade`;
}

export function operatorsWork(cluster: string, needs: RequiredObjects): ManifestWork {
  const manifests: KubeObject[] = [roleFor(needs.approvals)];
  const manifestConfigs: ManifestConfig[] = [];
  const orphaningRules: ResourceIdentifier[] = [];

  if (needs.listing) {
    manifests.push({ ...typeMeta(configMaps), metadata: listing });
    manifestConfigs.push({
      resourceIdentifier: identify(configMaps, listing.name, listing.namespace),
      updateStrategy: { type: "CreateOnly" },
      feedbackRules: [feedbackRule(listingPaths)],
    });
  }
  const read = (resource: Resource, keys: ReadonlySet<string>, paths: Record<string, string>): void => {
    for (const key of [...keys].sort()) {
      const metadata = parseFullName(key);
      const resourceIdentifier = identify(resource, metadata.name, metadata.namespace);
      const isApproved = resource === installPlans && needs.approvals.has(key);
      // An approval lacks fields that a plan requires, so it cannot bring back one that is gone.
      manifests.push({ ...typeMeta(resource), metadata, ...(isApproved && { spec: { approved: true } }) });
      manifestConfigs.push({ resourceIdentifier, updateStrategy: isApproved ? approving : { type: "ReadOnly" } });
      orphaningRules.push(resourceIdentifier);
    }
    manifestConfigs.push({ resourceIdentifier: identify(resource, "*", "*"), feedbackRules: [feedbackRule(paths)] });
  };
  read(operatorSubscriptions, needs.subscriptions, subscriptionPaths);
  read(installPlans, needs.plans, planPaths);
  read(clusterServiceVersions, needs.serviceVersions, serviceVersionPaths);

  return upgradeWork(cluster, operatorsWorkName(cluster), "operators", {
    workload: { manifests },
    manifestConfigs,
    deleteOption: { propagationPolicy: "SelectivelyOrphan", selectivelyOrphans: { orphaningRules } },
  });
}

function roleFor(approvals: ReadonlySet<string>): KubeObject {
  const apiGroups = [installPlans.group];
  const resources = [operatorSubscriptions, installPlans, clusterServiceVersions].map(({ plural }) => plural);
  const resourceNames = [...approvals].map((key) => parseFullName(key).name).sort();
  return agentRole("fleetsync:operators-upgrade", [
    { apiGroups, resources, verbs: ["get", "list", "watch"] },
    ...(resourceNames.length > 0
      ? [{ apiGroups, resources: [installPlans.plural], resourceNames, verbs: ["patch"] }]
      : []),
  ]);
}
