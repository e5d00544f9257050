import { configMaps } from "../../../api/builtin.ts";
import { valueAt, withValueAt } from "../../../api/field-path.ts";
import { digestOf } from "../../../api/json.ts";
import { fullName, typeMeta } from "../../../api/object.ts";
import type { HostedCluster } from "../../../api/provisioning/hypershift.ts";
import { poolPauseRequest } from "../../../api/upgrade/machine-config-pool.ts";
import type { ManifestConfig, ManifestWork } from "../../../api/work/manifest-work.ts";
import { acknowledgementOf, adminAcksIdentifier } from "../../../clusterversion/admin-gates.ts";
import { imageToRestore } from "../../../clusterversion/hosted.ts";
import { clusterVersionIdentifier, requestIn, versionWork, versionWorkName } from "../../../clusterversion/request.ts";
import { withdrawalOf } from "../../../clusterversion/withdrawal.ts";
import { agentRole, upgradeWork } from "../../../clusterversion/works.ts";
import type { ObjectEdit, PlatformOrders } from "./driver.ts";

/** On the work of a hosted cluster: its HostedCluster and the image that it was given, separated by a space. */
const hostedRequest = "fleetsync.io/hosted-request";

/** The one work of a cluster's platform. Its name is also the lock on the cluster, so it exists even with nothing to carry. */
export function platformWork(
  cluster: string,
  { request, gates = [], pausesPools, hosted }: PlatformOrders,
): ManifestWork {
  const hasRequest = request && (request.version || request.channel || request.upstream);
  const base = hasRequest
    ? versionWork(cluster, request)
    : upgradeWork(cluster, versionWorkName(cluster), "platform", {
        workload: { manifests: [agentRole("fleetsync:cluster-upgrade", [])] },
      });
  const { workload, manifestConfigs = [], deleteOption } = base.spec ?? {};
  const manifests = [...(workload?.manifests ?? [])];
  const configs: ManifestConfig[] = [...manifestConfigs];
  if (pausesPools) manifests.push({ ...typeMeta(configMaps), metadata: poolPauseRequest });
  if (gates.length > 0) {
    const { manifest, config } = acknowledgementOf(gates, digestOf(gates).slice(0, 8));
    manifests.push(manifest);
    configs.push(config);
  }
  // A rule must still be there when its manifest leaves the work, or OCM's agent deletes the object.
  const orphaningRules = [clusterVersionIdentifier, adminAcksIdentifier];
  const work: ManifestWork = {
    ...base,
    spec: {
      workload: { manifests },
      manifestConfigs: configs,
      deleteOption: { ...deleteOption, propagationPolicy: "SelectivelyOrphan", selectivelyOrphans: { orphaningRules } },
    },
  };
  return hosted
    ? withValueAt(work, ["metadata", "annotations", hostedRequest], `${hosted.cluster} ${hosted.image}`)
    : work;
}

/** The orders that keep a live work's request as it is. */
export function ordersIn(work: ManifestWork): PlatformOrders {
  const [cluster, image] = work.metadata.annotations?.[hostedRequest]?.split(" ") ?? [];
  return { request: requestIn(work), hosted: cluster && image ? { cluster, image } : undefined };
}

export interface Writes {
  readonly works: readonly ManifestWork[];
  readonly edits: readonly ObjectEdit[];
}

/**
 * Adds what takes back each request of `live` that is no longer wanted and was never accepted. It needs nothing but the
 * works, so it also serves an upgrade that has been deleted.
 */
export function withWithdrawals(
  wanted: Writes,
  live: readonly ManifestWork[],
  hosted: readonly HostedCluster[],
): Writes {
  const works = new Map(wanted.works.map((work) => [fullName(work.metadata), work]));
  const edits = [...wanted.edits];
  for (const work of live.filter(({ metadata }) => metadata.name === versionWorkName(metadata.namespace ?? ""))) {
    const next = works.get(fullName(work.metadata));
    if (next && (requestIn(next).version || ordersIn(next).hosted)) continue;
    const withdrawal = withdrawalOf(hasPause(next) ? work : withoutPause(work));
    if (withdrawal) works.set(fullName(work.metadata), withdrawal);

    const asked = ordersIn(work).hosted;
    const object = asked && hosted.find(({ metadata }) => fullName(metadata) === asked.cluster);
    const image = object && imageToRestore(object, asked.image);
    if (image) edits.push({ object, spec: { release: { image } } });
  }
  return { works: [...works.values()], edits };
}

const isPause = (manifest: unknown): boolean => valueAt(manifest, ["metadata", "name"]) === poolPauseRequest.name;

function hasPause(work: ManifestWork | undefined): boolean {
  return work?.spec?.workload?.manifests?.some(isPause) ?? false;
}

function withoutPause(work: ManifestWork): ManifestWork {
  return withValueAt(
    work,
    ["spec", "workload", "manifests"],
    work.spec?.workload?.manifests?.filter((each) => !isPause(each)),
  );
}
