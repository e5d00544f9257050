import { formatFieldPath } from "../../api/field-path.ts";
import { groupKind } from "../../api/object.ts";
import type { ManifestConfig, ResourceIdentifier, WorkSpec } from "../../api/work/manifest-work.ts";
import { ignoredPaths } from "../rules/hand-off.ts";
import { isCrd } from "../rules/kinds.ts";
import type { Executor } from "./desired-objects.ts";
import { feedbackPathsFor } from "./feedback.ts";
import type { WorkManifest } from "./work-manifest.ts";

type Strategy = NonNullable<ManifestConfig["updateStrategy"]>;

const serverSide: Strategy = { type: "ServerSideApply", serverSideApply: { force: true } };

/** Says in plain ManifestWork what our annotations say, so that an agent that knows none of them does the same. */
export function specOf(parcels: readonly WorkManifest[], executor: Executor | undefined): WorkSpec {
  const oneOfEachKind = new Map(parcels.map((parcel) => [groupKind(parcel.ref), parcel]));
  const orphaningRules = parcels.filter(({ isOrphaned }) => isOrphaned).flatMap(identifiersOf);
  return {
    workload: { manifests: parcels.map(({ body }) => body) },
    // The first entry that matches wins, so single objects come before whole kinds.
    manifestConfigs: [...parcels.flatMap(ownConfigs), ...[...oneOfEachKind.values()].flatMap(kindConfigs)],
    deleteOption:
      orphaningRules.length > 0
        ? { propagationPolicy: "SelectivelyOrphan", selectivelyOrphans: { orphaningRules } }
        : undefined,
    executor: executor && { subject: { type: "ServiceAccount", serviceAccount: executor } },
  };
}

function ownConfigs(parcel: WorkManifest): ManifestConfig[] {
  const updateStrategy = ownStrategy(parcel);
  if (!updateStrategy) return [];
  return identifiersOf(parcel).map((resourceIdentifier) => ({ resourceIdentifier, updateStrategy }));
}

function ownStrategy({ isImplied, ref, body }: WorkManifest): Strategy | undefined {
  if (isImplied) return { type: "CreateOnly" };
  const jsonPaths = ignoredPaths(body.metadata.annotations).map((path) => `.${formatFieldPath(path)}`);
  if (jsonPaths.length === 0 || isCrd(ref)) return undefined;
  return {
    ...serverSide,
    serverSideApply: { force: true, ignoreFields: [{ condition: "OnSpokePresent", jsonPaths }] },
  };
}

function kindConfigs(parcel: WorkManifest): ManifestConfig[] {
  const jsonPaths = feedbackPathsFor(parcel);
  return parcel.kind.plurals.map((resource) => ({
    resourceIdentifier: { group: parcel.ref.group, resource, namespace: "*", name: "*" },
    // OCM's agent is not allowed to patch CRDs.
    updateStrategy: isCrd(parcel.ref) ? { type: "Update" } : serverSide,
    feedbackRules: jsonPaths.length > 0 ? [{ type: "JSONPaths", jsonPaths }] : undefined,
    feedbackScrapeType: jsonPaths.length > 0 ? "Watch" : undefined,
  }));
}

function identifiersOf({ ref: { group, namespace, name }, kind }: WorkManifest): ResourceIdentifier[] {
  const homes = kind.namespaced === undefined ? [namespace, ""] : [namespace];
  return kind.plurals.flatMap((resource) => homes.map((home) => ({ group, resource, namespace: home, name })));
}
