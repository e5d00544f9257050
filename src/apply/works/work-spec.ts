import { formatFieldPath, jsonPointerOf } from "../../api/field-path.ts";
import { groupKind } from "../../api/object.ts";
import type { ManifestConfig, ResourceIdentifier, WorkSpec } from "../../api/work/manifest-work.ts";
import { indexedPathsAt } from "../fields/list-paths.ts";
import { HealthRules } from "../rules/custom-health.ts";
import { ignoredPaths } from "../rules/hand-off.ts";
import { isCrd } from "../rules/kinds.ts";
import { fieldManagerOf, keepsGenerated } from "./fallbacks.ts";
import { feedbackPathsFor, uidFeedback } from "./feedback.ts";
import { needsRule, type Orphaning } from "./orphaning.ts";
import type { WorkExecutor } from "./work.ts";
import type { WorkManifest } from "./work-manifest.ts";

type Strategy = NonNullable<ManifestConfig["updateStrategy"]>;

const readOnly: Strategy = { type: "ReadOnly" };
const serverSide: Strategy = { type: "ServerSideApply", serverSideApply: { force: true } };

/** Says in plain ManifestWork what our annotations say, so that an agent that knows none of them does the same. */
export function specOf(
  manifests: readonly WorkManifest[],
  executor: WorkExecutor | undefined,
  orphaning: Orphaning = {},
  rules = HealthRules.none,
): WorkSpec {
  const oneOfEachKind = new Map(manifests.map((manifest) => [groupKind(manifest.ref), manifest]));
  const needUids = new Set(manifests.filter(({ body }) => fieldManagerOf(body)).map(({ ref }) => groupKind(ref)));
  const orphaningRules = manifests.filter((manifest) => needsRule(manifest, orphaning)).flatMap(identifiersOf);
  return {
    workload: { manifests: manifests.map(({ body }) => body) },
    // The first entry that matches wins, so single objects come before whole kinds.
    manifestConfigs: [
      ...manifests.flatMap(ownConfigs),
      ...[...oneOfEachKind].flatMap(([kind, manifest]) =>
        kindConfigs(manifest, rules, {
          reportsUid: needUids.has(kind),
          runsOnce: manifests.length === 1 && manifest.runsOnce,
        }),
      ),
    ],
    deleteOption:
      orphaningRules.length > 0
        ? { propagationPolicy: "SelectivelyOrphan", selectivelyOrphans: { orphaningRules } }
        : undefined,
    executor: executor && { subject: { type: "ServiceAccount", serviceAccount: executor } },
  };
}

function ownConfigs(manifest: WorkManifest): ManifestConfig[] {
  const strategies = [keepsGenerated(manifest.body) ? readOnly : undefined, ownStrategy(manifest)];
  return strategies.flatMap((updateStrategy) =>
    updateStrategy ? identifiersOf(manifest).map((resourceIdentifier) => ({ resourceIdentifier, updateStrategy })) : [],
  );
}

function ownStrategy({ isImplied, ref, body }: WorkManifest): Strategy | undefined {
  if (isImplied) return { type: "CreateOnly" };
  const paths = ignoredPaths(body.metadata.annotations);
  if (paths.length === 0 || isCrd(ref)) return undefined;
  const fieldManager = fieldManagerOf(body);
  // OCM's agent splits a JSONPath at escaped dots too. But what an earlier release sent keeps its JSONPaths until it
  // changes: with other paths that agent would apply it again, under the manager that created it.
  const fields = fieldManager
    ? { jsonPointers: paths.flatMap((path) => indexedPathsAt(body, path)).map(jsonPointerOf) }
    : { jsonPaths: paths.map((path) => `.${formatFieldPath(path)}`) };
  return {
    ...serverSide,
    serverSideApply: { force: true, fieldManager, ignoreFields: [{ condition: "OnSpokePresent", ...fields }] },
  };
}

function kindConfigs(
  manifest: WorkManifest,
  rules: HealthRules,
  { reportsUid, runsOnce }: { reportsUid: boolean; runsOnce: boolean },
): ManifestConfig[] {
  const jsonPaths = [...feedbackPathsFor(manifest, rules), ...(reportsUid ? [uidFeedback] : [])];
  return manifest.kind.plurals.map((resource) => ({
    resourceIdentifier: { group: manifest.ref.group, resource, namespace: "*", name: "*" },
    // OCM's agent is not allowed to patch CRDs.
    updateStrategy: isCrd(manifest.ref) ? { type: "Update" } : serverSide,
    feedbackRules: jsonPaths.length > 0 ? [{ type: "JSONPaths", jsonPaths }] : undefined,
    feedbackScrapeType: jsonPaths.length > 0 ? "Watch" : undefined,
    conditionRules: runsOnce ? [{ condition: "Complete", type: "WellKnownConditions" }] : undefined,
  }));
}

function identifiersOf({ ref: { group, namespace, name }, kind }: WorkManifest): ResourceIdentifier[] {
  const namespaces = kind.namespaced === undefined ? [namespace, ""] : [namespace];
  return kind.plurals.flatMap((resource) => namespaces.map((each) => ({ group, resource, namespace: each, name })));
}
