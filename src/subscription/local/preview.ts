import { valueAt } from "../../api/field-path.ts";
import { type KubeObject, type ObjectRef, refKey, refOf, splitApiVersion } from "../../api/object.ts";
import type { AppliedSet, SyncRequest } from "../../apply/applied-set.ts";
import type { DryRunClient, DryRunWrite } from "../../apply/dry-run.ts";
import type { Inventory } from "../../apply/inventory/inventory.ts";
import { isFailure, type Outcome, type PruneResult } from "../../apply/result.ts";
import { definesKind, isCrd } from "../../apply/rules/kinds.ts";
import type { Discovery } from "../../kube/discovery.ts";
import { describeOrigin, type Manifest } from "../../manifest/manifest.ts";
import type { Preview } from "../destination.ts";
import { describeCascade } from "../held.ts";
import { fieldDiffs } from "../plan/field-diffs.ts";
import { identityOf, type PlannedChange, thisCluster } from "../plan/plan.ts";

/** Runs the real sync on this cluster. The request's policy must use `client`, which turns each write into a dry run. */
export async function dryRun(
  set: AppliedSet,
  request: SyncRequest,
  client: DryRunClient,
  discovery: Discovery,
): Promise<Preview> {
  const { inventory } = set;
  const untried = await awaitingCrds(discovery, request);
  const assumed = Array.from(
    untried,
    ([{ origin }, ref]): PlannedChange => ({
      action: inventory.get(refKey(ref)) ? "change" : "create",
      object: ref,
      file: describeOrigin(origin),
      unchecked: "its CRD comes with it",
    }),
  );
  for (const ref of untried.values()) inventory.delete(refKey(ref));

  const manifests = request.manifests.filter((manifest) => !untried.has(manifest));
  const { outcomes, pruned } = await set.sync(
    { ...request, manifests, skipsWaves: true },
    new AbortController().signal,
  );
  const { writes } = client;
  const applied = outcomes.flatMap((outcome) => changeIn(outcome, writes.get(refKey(outcome.ref)), inventory));
  return {
    groups: [{ clusters: [thisCluster], changes: [...applied, ...assumed, ...removalsIn(pruned, writes)] }],
    notes: [],
    writes: { changed: Array.from(writes.values(), ({ after }) => after), removed: pruned?.deleted ?? [] },
  };
}

/** The server cannot try an object whose kind, or version, arrives in the same revision. */
async function awaitingCrds(
  discovery: Discovery,
  { manifests, policy }: SyncRequest,
): Promise<Map<Manifest, ObjectRef>> {
  const crds = manifests.map(({ object }) => object).filter((object) => isCrd(refOf(object)));
  const found = new Map<Manifest, ObjectRef>();
  for (const manifest of crds.length > 0 ? manifests : []) {
    const { object } = manifest;
    const crd = crds.find((each) => defines(each, object));
    if (!crd || (await discovery.find(object.apiVersion, object.kind))) continue;
    const namespaced = valueAt(crd, ["spec", "scope"]) !== "Cluster";
    const placed = policy.place(object, {
      ...splitApiVersion(object.apiVersion),
      kind: object.kind,
      plural: "",
      namespaced,
    });
    if ("namespace" in placed) found.set(manifest, { ...refOf(object), namespace: placed.namespace });
  }
  return found;
}

function defines(crd: KubeObject, object: KubeObject): boolean {
  const { group, version } = splitApiVersion(object.apiVersion);
  const versions = valueAt(crd, ["spec", "versions"]);
  const hasVersion = Array.isArray(versions) && versions.some((each) => each?.name === version);
  return definesKind(crd, { group, kind: object.kind }) && hasVersion;
}

function changeIn(
  { ref, origin, verdict }: Outcome,
  write: DryRunWrite | undefined,
  inventory: Inventory,
): PlannedChange[] {
  const change = {
    object: identityOf(ref),
    file: describeOrigin(origin),
    wave: inventory.get(refKey(ref))?.wave || undefined,
  };
  if (isFailure(verdict))
    return [{ ...change, action: verdict.state === "failed" ? "fail" : "keep", message: verdict.message }];
  if (verdict.state === "recreated") return [{ ...change, action: "change", message: verdict.message }];
  if (!write) return [];
  const message = { adopted: "taken over in place", repaired: "repairs drift" }[verdict.state as string];
  if (!write.before) return [{ ...change, action: "create", message }];
  const fields = fieldDiffs(write.before, write.after);
  return fields.length > 0 ? [{ ...change, action: "change", fields, message }] : [];
}

function removalsIn(pruned: PruneResult | undefined, writes: ReadonlyMap<string, DryRunWrite>): PlannedChange[] {
  const as = (action: PlannedChange["action"], ref: ObjectRef, message?: string): PlannedChange => ({
    action,
    object: identityOf(ref),
    message,
  });
  const { deleted = [], held, kept = [], failed = [], candidates = [] } = pruned ?? {};
  const cascades = new Map(candidates.map((each) => [refKey(each.ref), describeCascade(each)]));
  return [
    ...deleted.map((ref) => ({ ...as("delete", ref), cascade: cascades.get(refKey(ref)) })),
    ...(held?.deletions ?? []).map(({ ref }) => ({
      ...as("hold", ref, held?.why),
      cascade: cascades.get(refKey(ref)),
    })),
    ...kept.map(({ ref, why }) => {
      const { before, after } = writes.get(refKey(ref)) ?? {};
      return before && after ? { ...as("change", ref, why), fields: fieldDiffs(before, after) } : as("keep", ref, why);
    }),
    ...failed.map(({ ref, message }) => as("fail", ref, message)),
  ];
}
