import { ansibleJobs } from "../../api/ansible-job.ts";
import { clusterRoles, rbacGroup, secrets, serviceAccounts } from "../../api/builtin.ts";
import { groupBy } from "../../api/collections.ts";
import { type ClusterCurator, clusterCurators } from "../../api/curator/cluster-curator.ts";
import type { Run } from "../../api/curator/run.ts";
import type { StepName } from "../../api/curator/steps.ts";
import { type KubeObject, type Named, type Resource, typeMeta } from "../../api/object.ts";
import { clusterDeployments, machinePools } from "../../api/provisioning/hive.ts";
import { hostedClusters, nodePools } from "../../api/provisioning/hypershift.ts";
import { managedClusters } from "../../api/registration/managed-cluster.ts";
import { manifestWorks } from "../../api/work/manifest-work.ts";
import { versionWorkName } from "../../clusterversion/request.ts";
import { acknowledgementName, hopKinds, probeName } from "./hops.ts";
import { providerOutputs } from "./steps/providers.ts";

/** The Secrets that a run's Job may read, as checked by the controller before it grants any right. */
export interface AuthorizedSecrets {
  readonly installConfig: string;
  /** Absent unless a step reads it, and its owner allows that. */
  readonly provider?: Named | undefined;
}

interface Grant {
  readonly resource: Resource;
  readonly verbs: readonly string[];
  /** Absent for the whole namespace. */
  readonly names?: readonly string[] | undefined;
  readonly namespace?: string | undefined;
}

export function accountOf({ metadata }: ClusterCurator): string {
  return `fleetsync-curator-${metadata.name}`;
}

export function readsProvider(action: StepName | undefined): boolean {
  return action?.startsWith("applycloudprovider-") === true;
}

export function detaches(action: StepName | undefined, { clusterType }: Pick<Run, "clusterType">): boolean {
  return action === "detach-nowait" || (action === "destroy-cluster" && clusterType === "hosted");
}

const read = ["get", "list", "watch"];

function grantsFor(action: StepName, name: string, run: Run, { installConfig, provider }: AuthorizedSecrets): Grant[] {
  const isHosted = run.clusterType === "hosted";
  const cluster = (...more: string[]): Grant[] =>
    run.clusterType === "imported"
      ? []
      : [{ resource: isHosted ? hostedClusters : clusterDeployments, verbs: [...read, ...more], names: [name] }];
  const pools = (...more: string[]): Grant =>
    isHosted ? { resource: nodePools, verbs: [...read, ...more] } : { resource: machinePools, verbs: read };
  const hostedPools = (...more: string[]): Grant[] => (isHosted ? [pools(...more)] : []);
  const managed = (...more: string[]): Grant => ({
    resource: managedClusters,
    verbs: [...read, ...more],
    names: [name],
  });

  if (readsProvider(action)) {
    const output: Grant = { resource: secrets, verbs: ["create", "patch"], names: providerOutputs(name) };
    return provider
      ? [output, { resource: secrets, verbs: ["get"], names: [provider.name], namespace: provider.namespace }]
      : [];
  }
  if (action.includes("upgrade")) {
    const more = action === "upgrade-cluster" ? ["patch"] : [];
    const probes = hopKinds
      .map((kind) => ({ cluster: name, runId: run.id, kind }))
      .flatMap((hop) => [probeName(hop), acknowledgementName(hop)]);
    return isHosted
      ? [...cluster(...more), action === "monitor-upgrade" ? pools("patch") : pools()]
      : [{ resource: manifestWorks, verbs: read, names: [versionWorkName(name), ...probes] }];
  }
  switch (action) {
    case "prehook-ansiblejob":
    case "posthook-ansiblejob":
      return [
        { resource: ansibleJobs, verbs: [...read, "create"] },
        { resource: secrets, verbs: ["get"], names: [installConfig] },
        ...cluster(),
        pools(),
        ...(run.curation === "upgrade" ? [managed()] : []),
      ];
    case "activate-and-monitor":
      return [...cluster("patch"), ...hostedPools("patch")];
    case "monitor":
    case "monitor-destroy":
      return cluster();
    case "monitor-import":
      return [managed()];
    case "monitor-scale":
      return [pools()];
    case "destroy-cluster":
      return [
        ...cluster("patch", "delete"),
        ...hostedPools("patch", "delete"),
        ...(isHosted ? [managed("delete")] : []),
      ];
    case "detach-nowait":
      return [managed("delete")];
    default:
      return [];
  }
}

/** An account for one run of one curator, with the rights that its steps use and no others. */
export function accessFor(curator: ClusterCurator, run: Run, authorized: AuthorizedSecrets): KubeObject[] {
  const { name, namespace = "" } = curator.metadata;
  const grants: Grant[] = [
    { resource: clusterCurators, verbs: [...read, "patch"], names: [name] },
    ...run.steps.flatMap(({ action }) => (action ? grantsFor(action, name, run, authorized) : [])),
  ];
  const account = { name: accountOf(curator), namespace };
  const roleName = `fleetsync:curator:${namespace}:${name}`;
  const byNamespace = groupBy(grants, (grant) =>
    grant.resource.namespaced ? (grant.namespace ?? namespace) : undefined,
  );
  const roles = [...byNamespace].flatMap(([where, granted]): KubeObject[] => {
    const { apiVersion } = typeMeta(clusterRoles);
    const kind = where ? "Role" : "ClusterRole";
    const metadata = { name: roleName, namespace: where };
    const rules = granted.map(({ resource, verbs, names }) => ({
      apiGroups: [resource.group],
      resources: [resource.plural],
      resourceNames: names,
      verbs,
    }));
    const roleRef = { apiGroup: rbacGroup, kind, name: roleName };
    return [
      { apiVersion, kind, metadata, rules: [...new Map(rules.map((rule) => [JSON.stringify(rule), rule])).values()] },
      { apiVersion, kind: `${kind}Binding`, metadata, roleRef, subjects: [{ kind: "ServiceAccount", ...account }] },
    ];
  });
  return [{ ...typeMeta(serviceAccounts), metadata: account }, ...roles];
}
