import { secrets } from "../../api/builtin.ts";
import type { ReleaseRecord } from "../../api/inventory.ts";
import { annotations } from "../../api/keys.ts";
import { type KubeObject, typeMeta } from "../../api/object.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { isProtected } from "../live/live-object.ts";
import type { Declared } from "../rules/declaration.ts";
import { rulesFor } from "../rules/kinds.ts";
import { markOn } from "../rules/ownership.ts";
import type { Pass } from "../sync/pass.ts";
import { hookOf, withoutSuffix } from "./hook.ts";
import { firstRecord, idOf, type Release, tasksOf } from "./release.ts";

/** Finds out whether a cluster already has a release that the inventory has no record of. */

export interface ReleaseContext extends Pick<Pass, "cluster" | "policy" | "inventory" | "requested"> {
  /** Leaves out the manifests that have no place in this cluster. */
  declare(manifests: readonly Manifest[]): Promise<Declared[]>;
}

/** Throws if the cluster cannot be read: what is unknown is never taken for an install. */
export async function findRelease(context: ReleaseContext, release: Release): Promise<ReleaseRecord> {
  const { inventory } = context;
  const wasApplied = ({ key }: Declared): boolean => Boolean(inventory.get(key)?.uid ?? inventory.get(key)?.digest);
  if (!release.chart) {
    const ranAsPlainObject = (await context.declare(release.members)).some(wasApplied);
    return firstRecord(release, ranAsPlainObject ? "inherited" : "upgrade");
  }

  const declared = await context.declare(ordinaryOf(release));
  if (declared.some(wasApplied)) return inheritedRecord(context, release);
  const tellsEventsApart = release.members.some(({ origin: { chart } }) => chart?.hook || chart?.only);
  return firstRecord(
    release,
    tellsEventsApart && (await isInstalled(context, release, declared)) ? "upgrade" : "install",
  );
}

/** True only if the release has objects that would show it, and the cluster has none of them. */
export async function isAbsent(context: ReleaseContext, release: Release): Promise<boolean> {
  const evidence = (await context.declare(ordinaryOf(release))).filter(showsInstallation);
  return evidence.length > 0 && !(await firstLive(context, evidence));
}

function ordinaryOf({ members }: Release): Manifest[] {
  return members.filter(({ origin: { chart } }) => !chart?.hook && !chart?.isEarly && chart?.only !== "upgrade");
}

/** An object that outlasts its release, such as a claim, does not show that the release is installed. */
function showsInstallation({ ref, body }: Declared): boolean {
  return !isProtected(body) && !rulesFor(ref).guarded;
}

async function firstLive(context: ReleaseContext, evidence: readonly Declared[]): Promise<KubeObject | undefined> {
  for (const declared of evidence) {
    const live = await readLive(context, declared);
    if (live && !live.metadata.deletionTimestamp && !isProtected(live)) return live;
  }
  return undefined;
}

/** An earlier release of fleetsync, or works, applied it. The hooks that they had in hand go on, and no other runs. */
async function inheritedRecord(context: ReleaseContext, release: Release): Promise<ReleaseRecord> {
  const stems = new Set(
    Array.from(context.inventory.entries(), ([, { kind, name }]) => `${kind} ${withoutSuffix(name)}`),
  );
  const isLeftOut = (task: Manifest): boolean => {
    const { install = [], upgrade = [] } = hookOf(task) ?? {};
    const isKnown = stems.has(`${task.object.kind} ${withoutSuffix(task.object.metadata.name)}`);
    return !isKnown && (install.length === 0 || upgrade.length === 0);
  };
  const record = { ...firstRecord(release, "inherited"), passed: tasksOf(release).filter(isLeftOut).map(idOf) };

  const forUpgrade = release.members.filter(({ origin }) => origin.chart?.only === "upgrade");
  for (const declared of await context.declare(forUpgrade)) {
    if (!(await readLive(context, declared))?.metadata.annotations?.[annotations.forUpgrade]) continue;
    const passed = release.members.filter((each) => hookOf(each)?.upgrade.length === 0).map(idOf);
    return { ...record, passed, isUpgrade: true };
  }
  return record;
}

/** Helm's record alone is not enough, since it stays behind when a Subscription deletes the release's objects. */
async function isInstalled(context: ReleaseContext, release: Release, declared: readonly Declared[]): Promise<boolean> {
  const evidence = declared.filter(showsInstallation);
  const live = await firstLive(context, evidence);
  // Another Subscription is handing it over, or the inventory was lost.
  if (live && markOn(live)) return true;
  return (live !== undefined || evidence.length === 0) && hasHelmRecord(context, release);
}

/** As `helm upgrade --install` decides: by the newest revision. Only the labels of its Secrets are read. */
async function hasHelmRecord({ cluster, policy }: ReleaseContext, { chart }: Release): Promise<boolean> {
  const stub = { ...typeMeta(secrets), metadata: { name: chart?.release ?? "", namespace: chart?.namespace } };
  const placed = policy.place(stub, secrets);
  const namespace = "namespace" in placed ? placed.namespace : chart?.namespace;
  const labelSelector = `owner=helm,name=${chart?.release}`;
  const revisions = await cluster.client.list(secrets, { namespace, labelSelector, metadataOnly: true });
  const [newest] = revisions
    .map(({ metadata }) => metadata.labels ?? {})
    .sort((a, b) => Number(b.version) - Number(a.version));
  return newest !== undefined && newest.status !== "uninstalled";
}

/** An object that the owner may not read is one that it cannot apply either, which is reported then. */
export function readLive({ policy }: ReleaseContext, { resource, ref }: Declared): Promise<KubeObject | undefined> {
  return policy.client.get<KubeObject>(resource, ref).catch((error: unknown) => {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  });
}
