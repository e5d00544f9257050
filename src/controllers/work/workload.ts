import { toJson } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { isRecord, type KubeObject, type ObjectRef, refOf, splitApiVersion } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { ManifestStatus, WorkSpec } from "../../api/work/manifest-work.ts";
import { deletesItself } from "../../apply/rules/convergence.ts";
import type { Discovery, ServedResource } from "../../kube/discovery.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { type ManifestSettings, settingsFor } from "./configs.ts";

/** One manifest of a work, as this cluster would know it. */
export interface WorkItem {
  readonly manifest: Manifest;
  readonly ref: ObjectRef;
  /** Absent while the cluster does not serve the kind. */
  readonly resource: ServedResource | undefined;
  readonly settings: ManifestSettings;
  readonly meta: ManifestStatus["resourceMeta"];
  /** A Subscription's Job that deletes itself. Its absence means that it has run, even if nobody saw it finish. */
  readonly runsOnce?: boolean;
}

const largestWorkBytes = 512_000;

/** Throws a Problem for a work that no hub should have admitted. Such a work applies nothing and prunes nothing. */
export function manifestsOf(spec: WorkSpec): Manifest[] {
  const objects = spec.workload?.manifests ?? [];
  if (objects.length === 0)
    throw new Problem("InvalidWork", "spec.workload.manifests is empty; delete the work to remove its objects");
  const size = objects.reduce((sum, object) => sum + Buffer.byteLength(toJson(object)), 0);
  if (size > largestWorkBytes) {
    throw new Problem(
      "InvalidWork",
      `the manifests come to ${size} bytes, over the limit of ${largestWorkBytes}; divide them among works`,
    );
  }
  return objects.map((object, index) => {
    const file = `spec.workload.manifests[${index}]`;
    const { apiVersion, kind, metadata } = object;
    if (
      typeof apiVersion !== "string" ||
      typeof kind !== "string" ||
      !isRecord(metadata) ||
      !metadata.name ||
      metadata.generateName
    ) {
      throw new Problem(
        "InvalidWork",
        `${file} needs apiVersion, kind and metadata.name, and may not have generateName`,
      );
    }
    return { object: object as KubeObject, origin: { file } };
  });
}

export async function itemsOf(
  spec: WorkSpec,
  manifests: readonly Manifest[],
  discovery: Discovery,
): Promise<WorkItem[]> {
  const kinds = new Map<string, ServedResource | undefined>();
  const items: WorkItem[] = [];
  for (const [ordinal, manifest] of manifests.entries()) {
    const { apiVersion, kind } = manifest.object;
    // The pipeline asks again, and reports why a kind cannot be found.
    if (!kinds.has(`${apiVersion}/${kind}`))
      kinds.set(`${apiVersion}/${kind}`, await discovery.find(apiVersion, kind).catch(() => undefined));
    const resource = kinds.get(`${apiVersion}/${kind}`);
    const ref = { ...refOf(manifest.object), ...(resource?.namespaced === false && { namespace: "" }) };
    const meta = { ordinal, ...ref, version: splitApiVersion(apiVersion).version, resource: resource?.plural ?? "" };
    const settings = resource ? settingsFor(spec, ref, resource) : {};
    const body = manifest.object;
    const isFromSubscription = body.metadata.annotations?.[annotations.digest] !== undefined;
    const runsOnce = isFromSubscription && settings.conditionRules !== undefined && deletesItself({ ref, body });
    items.push({ manifest, ref, resource, meta, settings, runsOnce });
  }
  return items;
}

export function isReadOnly({ settings }: WorkItem): boolean {
  return settings.updateStrategy?.type === "ReadOnly";
}
