import semver from "semver";
import { configMaps, namespaces } from "../../api/builtin.ts";
import { findCondition } from "../../api/conditions.ts";
import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import type { Run } from "../../api/curator/run.ts";
import { conditionTypeOf, type StepName } from "../../api/curator/steps.ts";
import { withValueAt } from "../../api/field-path.ts";
import { typeMeta } from "../../api/object.ts";
import { mirrored } from "../../api/upgrade/mirror.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import { acknowledgementOf, adminAcks, gateApplies, publishedGates } from "../../clusterversion/admin-gates.ts";
import { type ReportedVersion, reportedVersionIn } from "../../clusterversion/feedback.ts";
import {
  probeWork,
  requestIn,
  type VersionRequest,
  versionWork,
  versionWorkName,
} from "../../clusterversion/request.ts";
import { identify, isAnswered, upgradeWork } from "../../clusterversion/works.ts";
import { hasCondition } from "./cluster-objects.ts";
import {
  acknowledgementName,
  type Hop,
  type HopKind,
  hopAnnotation,
  hopOf,
  planHop,
  probeName,
  stageOf,
} from "./hops.ts";

const askingSteps: Partial<Record<StepName, HopKind>> = {
  "upgrade-cluster": "only",
  "intermediate-upgrade-cluster": "intermediate",
  "final-upgrade-cluster": "final",
};

export function isAskingStep(action: StepName | undefined): boolean {
  return action !== undefined && action in askingSteps;
}

/**
 * The works that a running upgrade needs now. `find` looks in the cluster's namespace. `openGates` are those that its
 * agent reports, if it reports any.
 */
export function worksFor(
  curator: ClusterCurator,
  run: Run,
  find: (name: string) => ManifestWork | undefined,
  openGates: readonly string[] | undefined,
  mirror?: string,
): ManifestWork[] {
  const started = run.steps.filter(({ name }) => findCondition(curator.status?.conditions, conditionTypeOf(name)));
  const kind = started.flatMap(({ action }) => (action && askingSteps[action]) || []).at(-1);
  if (!kind || !run.upgrade) return [];
  const cluster = curator.metadata.name;
  const hop = hopOf(kind, cluster, run.id, run.upgrade);
  const probe = probeWork(cluster, probeName(hop), hop.wanted);
  const reportedVersion = reportedVersionIn(find(probeName(hop)));
  const answer = find(acknowledgementName(hop));
  const acknowledgement = acknowledgementWork(hop, gatesOf(hop, reportedVersion, openGates, answer));
  const isAcknowledged = !acknowledgement || (isAnswered(answer) && hasCondition(answer, "Applied"));

  const work = find(versionWorkName(cluster));
  const marked = (request: VersionRequest, mark: string): ManifestWork =>
    withValueAt(
      versionWork(cluster, { ...request, image: request.image && mirrored(request.image, mirror) }),
      ["metadata", "annotations", hopAnnotation],
      mark,
    );
  // A request is not planned again, since a cluster stops offering the version that it is going to.
  const plan =
    reportedVersion && isAcknowledged && stageOf(hop, work) !== "version"
      ? planHop(curator, hop, reportedVersion, work)
      : undefined;
  const mark = work?.metadata.annotations?.[hopAnnotation];
  const existing = work && mark?.includes(run.id) ? marked(requestIn(work), mark) : undefined;
  const requested = plan && "request" in plan ? marked(plan.request, `${probeName(hop)}/${plan.stage}`) : existing;
  return [probe, acknowledgement, requested].filter((each) => each !== undefined);
}

/** An upgrade in two hops acknowledges the gates of each minor version that it leaves, once the cluster is there. */
function gatesOf(
  { kind, wanted }: Hop,
  reportedVersion: ReportedVersion | undefined,
  openGates: readonly string[] | undefined,
  acknowledgement: ManifestWork | undefined,
): string[] {
  const [from, to] = [semver.parse(reportedVersion?.completedVersion), semver.parse(wanted.version)];
  const isLeaving = kind !== "only" && from && to && to.minor === from.minor + 1;
  const asked = isLeaving
    ? (openGates ?? publishedGates(from.version)).filter((gate) => gateApplies(gate, from.version))
    : [];
  // A gate is no longer reported once it is acknowledged, and leaving it out would open it again.
  const given = acknowledgement?.spec?.workload?.manifests?.find(({ kind }) => kind === configMaps.kind)?.data ?? {};
  return [...new Set([...Object.keys(given), ...asked])].sort();
}

function acknowledgementWork(hop: Hop, gates: readonly string[]): ManifestWork | undefined {
  if (gates.length === 0) return undefined;
  const { manifest, config } = acknowledgementOf(gates, `${hop.runId}-${hop.kind}`);
  const { namespace: name } = adminAcks;
  return upgradeWork(hop.cluster, acknowledgementName(hop), "platform", {
    workload: { manifests: [{ ...typeMeta(namespaces), metadata: { name } }, manifest] },
    manifestConfigs: [
      { resourceIdentifier: identify(namespaces, name), updateStrategy: { type: "CreateOnly" } },
      config,
    ],
    deleteOption: { propagationPolicy: "Orphan" },
  });
}
