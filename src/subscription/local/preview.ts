import { valueAt } from "../../api/field-path.ts";
import { type KubeObject, type ObjectRef, refKey, refOf, splitApiVersion } from "../../api/object.ts";
import { DryRunClient, type DryRunWrite } from "../../apply/dry-run.ts";
import type { Inventory } from "../../apply/inventory/inventory.ts";
import type { Policy } from "../../apply/policy.ts";
import { isFailure, type Outcome, type PruneResult } from "../../apply/result.ts";
import { definesKind, isCrd } from "../../apply/rules/kinds.ts";
import { describeOrigin, type Manifest } from "../../manifest/manifest.ts";
import type { Context } from "../context.ts";
import { fieldDiffs } from "../plan/field-diffs.ts";
import { identityOf, type LocalWrites, type PlannedChange } from "../plan/plan.ts";
import { inventoryOwner, type Member } from "../runtime.ts";
import { syncSettingsOf } from "../settings.ts";
import { policyOf, pruneOrderOf } from "./policy.ts";

/** Runs the real sync on this cluster, with a client that turns each write into a dry run. */
export async function rehearse(
  context: Pick<Context, "cluster" | "pipeline" | "peers">,
  member: Member,
  inventory: Inventory,
  { manifests, revision }: { manifests: readonly Manifest[]; revision: string },
): Promise<{ changes: PlannedChange[]; writes: LocalWrites }> {
  const { cluster, pipeline, peers } = context;
  const settings = syncSettingsOf(member.subscription);
  const client = new DryRunClient(cluster.client.connection);
  const policy = policyOf(member, peers, client, settings.drift);
  const untried = await awaitingCrds(context, manifests, policy);
  const assumed = Array.from(
    untried,
    ([{ origin }, ref]): PlannedChange => ({
      action: inventory.get(refKey(ref)) ? "change" : "create",
      object: ref,
      file: describeOrigin(origin),
      message: "not checked, as its CRD comes with it",
    }),
  );
  for (const ref of untried.values()) inventory.delete(refKey(ref));

  const request = {
    manifests: manifests.filter((manifest) => !untried.has(manifest)),
    policy,
    prune: pruneOrderOf(context, member, policy, settings, revision),
    skipsWaves: true,
  };
  const set = pipeline.attach(inventoryOwner(member.subscription), inventory, () => {});
  const { outcomes, pruned } = await set.sync(request, new AbortController().signal);
  const effects = client.effects;
  const applied = outcomes.flatMap((outcome) => changeIn(outcome, effects.get(refKey(outcome.ref)), inventory));
  return {
    changes: [...applied, ...assumed, ...removalsIn(pruned, effects)],
    writes: { changed: Array.from(effects.values(), ({ after }) => after), removed: pruned?.deleted ?? [] },
  };
}

/** The server cannot try an object whose kind, or version, arrives in the same revision. */
async function awaitingCrds(
  { cluster }: Pick<Context, "cluster">,
  manifests: readonly Manifest[],
  policy: Policy,
): Promise<Map<Manifest, ObjectRef>> {
  const crds = manifests.map(({ object }) => object).filter((object) => isCrd(refOf(object)));
  const found = new Map<Manifest, ObjectRef>();
  for (const manifest of crds.length > 0 ? manifests : []) {
    const { object } = manifest;
    const crd = crds.find((each) => defines(each, object));
    if (!crd || (await cluster.discovery.find(object.apiVersion, object.kind))) continue;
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
  effect: DryRunWrite | undefined,
  inventory: Inventory,
): PlannedChange[] {
  const change = {
    object: identityOf(ref),
    file: describeOrigin(origin),
    wave: inventory.get(refKey(ref))?.wave || undefined,
  };
  if (isFailure(verdict))
    return [{ ...change, action: verdict.state === "failed" ? "fail" : "keep", message: verdict.message }];
  if (!effect) return [];
  const message = { adopted: "taken over in place", repaired: "repairs drift" }[verdict.state as string];
  if (!effect.before) return [{ ...change, action: "create", message }];
  const fields = fieldDiffs(effect.before, effect.after);
  return fields.length > 0 ? [{ ...change, action: "change", fields, message }] : [];
}

function removalsIn(pruned: PruneResult | undefined, effects: ReadonlyMap<string, DryRunWrite>): PlannedChange[] {
  const as = (action: PlannedChange["action"], ref: ObjectRef, message?: string): PlannedChange => ({
    action,
    object: identityOf(ref),
    message,
  });
  const { deleted = [], held, kept = [], failed = [] } = pruned ?? {};
  return [
    ...deleted.map((ref) => as("delete", ref)),
    ...(held?.refs ?? []).map((ref) => as("hold", ref, held?.why)),
    ...kept.map(({ ref, why }) => {
      const { before, after } = effects.get(refKey(ref)) ?? {};
      return before && after ? { ...as("change", ref, why), fields: fieldDiffs(before, after) } : as("keep", ref, why);
    }),
    ...failed.map(({ ref, message }) => as("fail", ref, message)),
  ];
}
