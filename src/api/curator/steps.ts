/** What `fleetsync curate` can do. */
export const stepSummaries = {
  "applycloudprovider-aws": "Makes the cluster's Secrets from AWS credentials",
  "applycloudprovider-gcp": "Makes the cluster's Secrets from GCP credentials",
  "applycloudprovider-azure": "Makes the cluster's Secrets from Azure credentials",
  "applycloudprovider-vmware": "Makes the cluster's Secrets from vSphere credentials",
  "applycloudprovider-ansible": "Makes the Secret for Ansible",
  "prehook-ansiblejob": "Runs the prehooks in order",
  "posthook-ansiblejob": "Runs the posthooks in order",
  "activate-and-monitor": "Unpauses the cluster and waits until it is installed",
  monitor: "Waits until the cluster is installed",
  "monitor-import": "Waits until the cluster has joined the hub",
  "upgrade-cluster": "Asks for the version and the channel",
  "monitor-upgrade": "Waits until the upgrade is complete",
  "intermediate-upgrade-cluster": "Asks for the first of two versions",
  "intermediate-monitor-upgrade": "Waits until the first hop is complete",
  "final-upgrade-cluster": "Asks for the second of two versions",
  "final-monitor-upgrade": "Waits until the second hop is complete",
  "monitor-scale": "Waits until every pool has its replicas",
  "destroy-cluster": "Deletes the cluster",
  "monitor-destroy": "Waits until the cluster is gone",
  "detach-nowait": "Deletes the ManagedCluster",
  "delete-cluster-namespace": "Asks for the cluster's namespace to be deleted after this Job",
  done: "Ends the Job",
} as const;

export type StepName = keyof typeof stepSummaries;

export const stepNames = Object.keys(stepSummaries) as StepName[];

export function isStepName(text: string): text is StepName {
  return Object.hasOwn(stepSummaries, text);
}

/** One container of a curator's Job. Without an action it is the user's own. */
export interface CurationStep {
  readonly name: string;
  readonly action?: StepName | undefined;
}

/** Consoles look for an upgrade's last wait under one name, however many hops there are. */
export function conditionTypeOf(container: string): string {
  return container === "final-monitor-upgrade" ? "monitor-upgrade" : container;
}
