import { formatFieldPath } from "../../api/field-path.ts";
import { groupKind } from "../../api/object.ts";
import type { ManifestConfig, ResourceIdentifier, WorkSpec } from "../../api/work/manifest-work.ts";
import { ignoredPaths } from "../rules/hand-off.ts";
import { isCrd } from "../rules/kinds.ts";
import { feedbackPathsFor } from "./feedback.ts";
import type { WorkExecutor } from "./work.ts";
import type { WorkManifest } from "./work-manifest.ts";

type Strategy = NonNullable<ManifestConfig["updateStrategy"]>;

const serverSide: Strategy = { type: "ServerSideApply", serverSideApply: { force: true } };

/** Says in plain ManifestWork what our annotations say, so that an agent that knows none of them does the same. */
export function specOf(manifests: readonly WorkManifest[], executor: WorkExecutor | undefined): WorkSpec {
  const oneOfEachKind = new Map(manifests.map((manifest) => [groupKind(manifest.ref), manifest]));
  const orphaningRules = manifests.filter(({ isOrphaned }) => isOrphaned).flatMap(identifiersOf);
  return {
    workload: { manifests: manifests.map(({ body }) => body) },
    // The first entry that matches wins, so single objects come before whole kinds.
    manifestConfigs: [...manifests.flatMap(ownConfigs), ...[...oneOfEachKind.values()].flatMap(kindConfigs)],
    deleteOption:
      orphaningRules.length > 0
        ? { propagationPolicy: "SelectivelyOrphan", selectivelyOrphans: { orphaningRules } }
        : undefined,
    executor: executor && { subject: { type: "ServiceAccount", serviceAccount: executor } },
  };
}

function ownConfigs(manifest: WorkManifest): ManifestConfig[] {
  const updateStrategy = ownStrategy(manifest);
  if (!updateStrategy) return [];
  return identifiersOf(manifest).map((resourceIdentifier) => ({ resourceIdentifier, updateStrategy }));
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

function kindConfigs(manifest: WorkManifest): ManifestConfig[] {
  const jsonPaths = feedbackPathsFor(manifest);
  return manifest.kind.plurals.map((resource) => ({
    resourceIdentifier: { group: manifest.ref.group, resource, namespace: "*", name: "*" },
    // OCM's agent is not allowed to patch CRDs.
    updateStrategy: isCrd(manifest.ref) ? { type: "Update" } : serverSide,
    feedbackRules: jsonPaths.length > 0 ? [{ type: "JSONPaths", jsonPaths }] : undefined,
    feedbackScrapeType: jsonPaths.length > 0 ? "Watch" : undefined,
  }));
}

function identifiersOf({ ref: { group, namespace, name }, kind }: WorkManifest): ResourceIdentifier[] {
  const namespaces = kind.namespaced === undefined ? [namespace, ""] : [namespace];
  return kind.plurals.flatMap((resource) => namespaces.map((each) => ({ group, resource, namespace: each, name })));
}
