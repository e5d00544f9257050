import type { DeliveryStatus } from "../../api/delivery.ts";
import type { ReleaseRecord } from "../../api/inventory.ts";
import { groupKind, type KubeObject, refOf } from "../../api/object.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { type HookRun, planReleases, type ReleasePlan } from "../hooks/plan.ts";
import { finishedRecord, firstRecord, nextRecord, type Release, type ReleaseRecords } from "../hooks/release.ts";
import type { DesiredObjects } from "./desired-objects.ts";
import { manifestsOf, newestProgress, type Work } from "./work.ts";
import type { WorkManifest } from "./work-manifest.ts";

/** Install or upgrade, for a cluster that gets works. The hub cannot see the cluster, so it goes by what it has sent. */

/** What a cluster's works say of its releases. Clusters for which this is equal get the same objects. */
export interface SentReleases {
  readonly records: ReleaseRecords;
  /** The hooks that the works carry, by `nameOf`. */
  readonly carried: readonly string[];
}

/** Without the namespace, which a policy may change. */
function nameOf(object: KubeObject): string {
  return `${groupKind(refOf(object))}/${object.metadata.name}`;
}

/** `former` is the status of the Delivery from which the cluster is moving to works, if it is. */
export function sentReleases(
  releases: readonly Release[],
  works: readonly Work[],
  former: Pick<DeliveryStatus, "charts"> | undefined,
): SentReleases {
  if (releases.length === 0) return { records: {}, carried: [] };
  const sent = new Set(manifestsOf(works).map(({ body }) => nameOf(body)));
  const isCarried = ({ object }: Manifest): boolean => sent.has(nameOf(object));
  const recordOf = (release: Release): ReleaseRecord => {
    const last = newestProgress(works)?.releases?.[release.key];
    if (last) return nextRecord(release, last);
    const delivered = former?.charts?.find((chart) => chart.release === release.key);
    if (delivered) return finishedRecord(release, delivered.isUpgrade);
    if (release.members.some((each) => !each.origin.chart?.isEarly && !each.origin.chart?.hook && isCarried(each)))
      return firstRecord(release, "inherited");
    return firstRecord(release, release.chart ? "install" : "upgrade");
  };
  const hooks = releases.flatMap(({ members }) => members.filter(({ origin: { chart } }) => !chart || chart.hook));
  return {
    records: Object.fromEntries(releases.map((release) => [release.key, recordOf(release)])),
    carried: hooks.filter(isCarried).map(({ object }) => nameOf(object)),
  };
}

/** An agent deletes what leaves a work, so a hook that is not due stays in the works that have it. */
export function planForWorks(all: readonly Manifest[], { records, carried }: SentReleases): ReleasePlan {
  // The next run of an upgrade's Job has another name, and takes its place.
  const isReplaced = ({ runsOnce, hook }: HookRun): boolean => runsOnce && hook.upgrade.length > 0;
  return planReleases(all, records, (run) => carried.includes(nameOf(run.manifest.object)) && !isReplaced(run));
}

/** The records to write with works that will carry `after`. */
export function releasesAfter(
  desired: DesiredObjects,
  works: readonly Work[],
  after: readonly WorkManifest[],
): ReleaseRecords | undefined {
  const sent = new Set(after.map(({ digest }) => digest));
  const records = Object.entries(desired.releases).map(([key, record]): [string, ReleaseRecord] => {
    const own = [...desired.manifests.values()].filter((each) => desired.turnOf(each.key)?.release === key);
    const isSent = ({ digest }: WorkManifest): boolean => sent.has(digest);
    const hasObjects = own.some((each) => desired.turnOf(each.key)?.step === 0 && isSent(each));
    // The agent is left to finish what it has been sent.
    const stage = own.every(isSent) && (hasObjects || own.length === 0) ? "done" : hasObjects ? "applied" : "started";
    return [key, { ...record, stage: record.stage === "done" || stage === "started" ? record.stage : stage }];
  });
  // A chart that comes back while its deletion is held is not installed anew.
  const isPruning = after.some((each) => !each.isImplied && !desired.counterpartOf(each));
  const all = { ...(isPruning && newestProgress(works)?.releases), ...Object.fromEntries(records) };
  return Object.keys(all).length > 0 ? all : undefined;
}
