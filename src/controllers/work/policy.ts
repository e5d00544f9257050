import type { InventoryOwner } from "../../api/inventory.ts";
import { type ObjectRef, refKey } from "../../api/object.ts";
import type { AppliedManifestWork } from "../../api/work/applied-manifest-work.ts";
import type { WorkSpec } from "../../api/work/manifest-work.ts";
import type { Policy } from "../../apply/policy.ts";
import { markOf } from "../../apply/rules/ownership.ts";
import { holderKind } from "../../apply/shared/holders.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isOrphaned, updateStrategyFor } from "./configs.ts";
import type { ExecutorAccount } from "./executor.ts";
import { isReadOnly, type WorkItem } from "./workload.ts";

const writeVerbs = ["create", "update", "patch", "get"];

export function ownerOf(appliedWorkName: string): InventoryOwner {
  return { kind: holderKind, namespace: "", name: appliedWorkName };
}

export interface WorkPolicyInput {
  readonly appliedWork: AppliedManifestWork;
  readonly spec: WorkSpec;
  /** What the work lists now. Empty when it is being removed. */
  readonly items: readonly WorkItem[];
  readonly deleteClient: KubeClient;
  readonly executor?: ExecutorAccount;
  /** Objects that the work no longer lists are released and not deleted, as after a restore of the hub. */
  readonly releasesUnlisted?: boolean;
}

/** How the pipeline is to treat one work's objects. */
export function policyOf(input: WorkPolicyInput): Policy {
  const { appliedWork, spec, items, deleteClient, executor, releasesUnlisted } = input;
  const { name, uid = "" } = appliedWork.metadata;
  // A listed manifest whose kind cannot be found may state a namespace that its object does not have.
  const listed = new Map(
    items.flatMap((item) => [item.ref, { ...item.ref, namespace: "" }].map((ref) => [refKey(ref), item])),
  );
  const listing = (ref: ObjectRef): WorkItem | undefined => listed.get(refKey(ref));
  return {
    owner: markOf(ownerOf(name)),
    client: executor?.client ?? deleteClient,
    drift: "repair",
    place({ kind, metadata }, { namespaced }) {
      if (!namespaced) return { namespace: "" };
      return metadata.namespace
        ? { namespace: metadata.namespace }
        : { refusal: `${kind} is namespaced; set metadata.namespace` };
    },
    refuseTakeover: async () => undefined,
    refuseDeletion: () => undefined,
    sharing: {
      holder: { name, uid },
      deleteClient,
      strategyOf: (ref, resource) => ({ ...updateStrategyFor(spec, ref, resource), runsOnce: listing(ref)?.runsOnce }),
      authorize: async ({ ref, resource, strategy }) =>
        executor?.require(strategy?.held ? [...writeVerbs, "delete"] : writeVerbs, ref, resource),
      deletionPolicyOf(ref, resource) {
        const item = listing(ref);
        if (isOrphaned(spec, ref, resource) || (item && isReadOnly(item))) return "release";
        if (item) return "retain";
        return releasesUnlisted ? "release" : "delete";
      },
    },
  };
}
