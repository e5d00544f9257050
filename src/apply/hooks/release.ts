import { cached, groupBy } from "../../api/collections.ts";
import { withValueAt } from "../../api/field-path.ts";
import type { ReleaseRecord } from "../../api/inventory.ts";
import { digestOf } from "../../api/json.ts";
import { type KubeObject, refKey, refOf } from "../../api/object.ts";
import { argoHookTypesOf, syncWaveOf } from "../../manifest/argo-cd.ts";
import type { ChartOrigin, Manifest } from "../../manifest/manifest.ts";
import { withoutGenerated } from "../rules/generated-values.ts";
import { isTask } from "../rules/kinds.ts";
import { hookOf } from "./hook.ts";

/** Which objects form a release, and whether a cluster is to install or to upgrade it. */

/** A chart's objects, or the hooks among an owner's plain manifests. */
export interface Release {
  readonly key: string;
  /** Absent for plain manifests. */
  readonly chart: Pick<ChartOrigin, "release" | "namespace"> | undefined;
  readonly members: readonly Manifest[];
  /** When this changes, the hooks run again. */
  readonly content: string;
}

export type ReleaseRecords = Readonly<Record<string, ReleaseRecord>>;

export interface Releases {
  readonly releases: readonly Release[];
  /** The plain manifests that have a `sync-wave`. */
  readonly waved: readonly Manifest[];
}

const plainKey = "manifests";
const found = new WeakMap<readonly Manifest[], Releases>();
const digests = new WeakMap<Manifest, string>();

export function releasesIn(manifests: readonly Manifest[]): Releases {
  return cached(found, manifests, () => {
    const groups = groupBy(manifests, ({ object, origin: { chart } }) => {
      if (chart) return `${chart.namespace ?? ""}/${chart.release}`;
      return argoHookTypesOf(object).length > 0 ? plainKey : undefined;
    });
    const releases = [...groups].flatMap(([key, members]): Release[] => {
      const chart = members[0]?.origin.chart;
      return key ? [{ key, chart, members, content: contentOf(chart ? members : manifests) }] : [];
    });
    return { releases, waved: groups.get(undefined)?.filter(({ object }) => syncWaveOf(object) !== undefined) ?? [] };
  });
}

function contentOf(manifests: readonly Manifest[]): string {
  return digestOf(manifests.map((each) => cached(digests, each, ({ object }) => digestOf(essenceOf(object)))).sort());
}

/** What counts as a change to a release. Labels do not, as a Subscription passes its own on. */
export function essenceOf(object: KubeObject): KubeObject {
  return withValueAt(withoutGenerated(object), ["metadata", "labels"], undefined);
}

/** How a record names a hook. */
export function idOf({ object }: Manifest): string {
  return refKey(refOf(object));
}

export function tasksOf({ members }: Release): Manifest[] {
  return members.filter((member) => member.origin.chart?.only !== "upgrade" && hookOf(member) && isTask(member.object));
}

export function firstRecord({ content }: Release, event: ReleaseRecord["event"]): ReleaseRecord {
  return { content, event, stage: "started", passed: [] };
}

/** Whether the cluster has the chart as it is rendered for an upgrade. */
export function isUpgraded({ event, isUpgrade }: ReleaseRecord): boolean {
  return event === "upgrade" || isUpgrade === true;
}

export function hasPassed({ stage }: ReleaseRecord): boolean {
  return stage === "passed" || stage === "done";
}

/**
 * The record for the release as it is now. Changed content is an upgrade, unless the install never got as far as the
 * release's objects. Install hooks that have not succeeded are still owed, and those that have do not run again.
 */
export function nextRecord(release: Release, record: ReleaseRecord): ReleaseRecord {
  if (record.content === release.content) return record;
  const isInstalled = record.event !== "install" || record.stage !== "started";
  const next = firstRecord(release, isInstalled ? "upgrade" : "install");
  if (!release.chart || hasPassed(record) || (record.event === "upgrade" && !record.owesInstall)) return next;
  const installOnly = tasksOf(release).filter((task) => hookOf(task)?.upgrade.length === 0);
  const passed = record.passed.filter((id) => installOnly.some((task) => id.startsWith(idOf(task))));
  return { ...next, passed, ...(isInstalled && { owesInstall: true }) };
}

/** For a release that is on the cluster in full, and whose hooks something else has run. */
export function finishedRecord(release: Release, wasUpgraded: boolean): ReleaseRecord {
  return { ...firstRecord(release, wasUpgraded ? "upgrade" : "install"), stage: "done", isSettled: true };
}
