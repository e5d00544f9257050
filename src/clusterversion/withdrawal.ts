import { withValueAt } from "../api/field-path.ts";
import { clusterVersions } from "../api/upgrade/cluster-version.ts";
import type { ManifestWork } from "../api/work/manifest-work.ts";
import { clusterVersionStatusIn, reportedVersionIn } from "./feedback.ts";
import { requestIn, versionWork } from "./request.ts";
import { isAnswered, refusalOf, upgradeWork } from "./works.ts";

/** On a version work that takes a request back: the version that was asked for. */
const withdrawnAnnotation = "fleetsync.io/withdrawn-version";

/**
 * A cluster acts on `spec.desiredUpdate` whenever it becomes able to, so a request that it has not accepted must not
 * outlive its run. Given the live version work of a run that has ended, this returns the work to declare in its place.
 * Call it again on each change of the work, until it returns undefined: then the work may go.
 */
export function withdrawalOf(work: ManifestWork | undefined): ManifestWork | undefined {
  if (!work || work.metadata.deletionTimestamp) return undefined;
  const { version } = requestIn(work);
  const withdrawn = work.metadata.annotations?.[withdrawnAnnotation];
  const reported = reportedVersionIn(work);
  // No agent has ever taken the work, or the cluster has no ClusterVersion.
  if (!clusterVersionStatusIn(work) || (isAnswered(work) && !reported)) return undefined;
  if (withdrawn === undefined)
    return version && reported?.latest.version !== version ? marked(withoutUpdate(work), version) : undefined;

  if (!reported) return marked(work, withdrawn);
  if (refusalOf(clusterVersionStatusIn(work)) && reported.desiredVersion !== withdrawn) return undefined;
  const current = reported.latest.version;
  // Another field manager may share some of the fields, which then stay. A request for the cluster's own version
  // replaces them, and starts nothing. It is not the first choice, since until the agent has answered, the version
  // that it last reported may be old, and 4.9 would go back to it.
  const isLeft = reported.hasDesiredUpdate && (reported.desiredVersion ?? withdrawn) === withdrawn;
  if (!isLeft || !current || current === withdrawn) return undefined;
  return marked(version ? work : versionWork(work.metadata.namespace ?? "", { version: current }), withdrawn);
}

/** The field manager stays the same, so server-side apply removes what it had set. */
function withoutUpdate(work: ManifestWork): ManifestWork {
  const { channel, upstream } = requestIn(work);
  const spec = { ...(channel && { channel }), ...(upstream && { upstream }) };
  const manifests = work.spec?.workload?.manifests?.map((manifest) =>
    manifest.kind === clusterVersions.kind ? { ...manifest, spec } : manifest,
  );
  return { ...work, spec: { ...work.spec, workload: { manifests } } };
}

function marked({ metadata, spec = {} }: ManifestWork, version: string): ManifestWork {
  const declared = upgradeWork(metadata.namespace ?? "", metadata.name, "platform", spec);
  return withValueAt(declared, ["metadata", "annotations", withdrawnAnnotation], version);
}
