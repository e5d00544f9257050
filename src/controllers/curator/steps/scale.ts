import { type MachinePool, machinePools } from "../../../api/provisioning/hive.ts";
import { type NodePool, nodePools } from "../../../api/provisioning/hypershift.ts";
import { firstFew } from "../../../api/text.ts";
import { ignoreNotFound } from "../../../kube/errors.ts";
import { poolsOf } from "../cluster-objects.ts";
import type { Timeout } from "../timeouts.ts";
import { byType, done, type StepCheck, type StepContext, waitingFor } from "./step.ts";

export interface PoolSize {
  readonly name: string;
  readonly least: number;
  readonly most: number;
  readonly present: number;
  readonly ready: number;
}

export function machinePoolSize({ metadata, spec, status }: MachinePool): PoolSize {
  const present = status?.replicas ?? 0;
  return {
    name: metadata.name,
    least: spec?.autoscaling?.minReplicas ?? spec?.replicas ?? 0,
    most: spec?.autoscaling?.maxReplicas ?? spec?.replicas ?? Infinity,
    present,
    ready: status?.machineSets?.reduce((sum, set) => sum + (set.readyReplicas ?? 0), 0) ?? present,
  };
}

export function nodePoolSize({ metadata, spec, status }: NodePool): PoolSize {
  const present = status?.replicas ?? 0;
  return {
    name: metadata.name,
    least: spec?.autoScaling?.min ?? spec?.replicas ?? 0,
    most: spec?.autoScaling?.max ?? spec?.replicas ?? 0,
    present,
    ready: present,
  };
}

export function checkScale(pools: readonly PoolSize[], timeout: Timeout): StepCheck {
  const wait = (why: string): StepCheck => waitingFor(why, timeout, "Scaling");
  if (pools.length === 0) return wait("the cluster has no pools");
  const short = pools.flatMap(({ name, least, most, present, ready }) => {
    if (present > most) return [`${name} has ${present} replicas, and should have ${most}`];
    return ready < least ? [`${name} has ${ready} of ${least} replicas ready`] : [];
  });
  return short.length > 0 ? wait(firstFew(short)) : done;
}

function machinePoolsOf(pools: readonly MachinePool[], cluster: string): MachinePool[] {
  return pools.filter(({ spec }) => spec?.clusterDeploymentRef?.name === cluster);
}

export async function listMachinePools({ client, target }: StepContext): Promise<MachinePool[]> {
  const all = await client.list(machinePools, { namespace: target.namespace }).catch(ignoreNotFound);
  return machinePoolsOf(all ?? [], target.name);
}

const timedOut = "Timed out waiting for the pools";

export const monitorScale = byType({
  async hive(step) {
    const { name, namespace } = step.target;
    const pools = await step.watch(machinePools, { namespace });
    await step.until(timedOut, () =>
      checkScale(machinePoolsOf(pools.items(), name).map(machinePoolSize), step.timeouts.machinePools),
    );
  },
  async hosted(step) {
    const { name, namespace } = step.target;
    const pools = await step.watch(nodePools, { namespace });
    await step.until(timedOut, () =>
      checkScale(poolsOf(pools.items(), name).map(nodePoolSize), step.timeouts.jobMonitor),
    );
  },
});
