import type { DeletionOrder } from "../../api/deletion-order.ts";
import { refKey } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import type { PruneLimit } from "../../apply/rules/prune-guard.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { hasStatus, missingRightIn } from "../../kube/errors.ts";
import type { DeliveryRequest, Preview } from "../destination.ts";
import type { AgentInfo } from "../fleet/agent/cluster-infos.ts";
import type { ClusterState } from "../fleet/cluster-state.ts";
import { type ClusterGroup, identityOf, type PlannedChange } from "../plan/plan.ts";
import type { VerificationClient } from "./verifier.ts";

export interface GroupsInput extends Pick<DeliveryRequest, "suppliersOn"> {
  readonly verifier: VerificationClient;
  readonly subscription: string;
  readonly clusters: readonly ClusterState[];
  readonly limit: PruneLimit | undefined;
  readonly order: DeletionOrder | undefined;
  infoOf(cluster: string): AgentInfo | undefined;
}

/** Has one agent of each group try the revision. A group for which that fails keeps the hub's prediction. */
export async function verifyGroups(preview: Preview, input: GroupsInput): Promise<Preview> {
  const states = new Map(input.clusters.map((state) => [state.name, state]));
  const verified = new Map<ClusterGroup, Pick<Preview, "groups" | "notes">>();
  await forEachConcurrently(preview.groups, 8, async (group) => {
    const members = group.clusters.flatMap((name) => states.get(name) ?? []);
    if (group.error || group.unchecked || members.length + group.changes.length === 0) return;
    const failed = (error: unknown): Pick<Preview, "groups" | "notes"> => ({
      groups: [{ ...group, notVerified: explain(error) }],
      notes: [],
    });
    verified.set(group, await verifyGroup(group, members, input).catch(failed));
  });
  return {
    ...preview,
    groups: preview.groups.flatMap((group) => verified.get(group)?.groups ?? group),
    notes: [...preview.notes, ...preview.groups.flatMap((group) => verified.get(group)?.notes ?? [])],
  };
}

async function verifyGroup(
  group: ClusterGroup,
  members: readonly ClusterState[],
  { verifier, subscription, limit, order, infoOf, suppliersOn }: GroupsInput,
): Promise<Pick<Preview, "groups" | "notes">> {
  const obstacleOf = ({ name, diff, isUnreachable }: ClusterState): string | undefined => {
    if (isUnreachable) return "it is unreachable";
    if (!infoOf(name)?.verifies) return "its agent is OCM's, or an earlier release of fleetsync's";
    return diff?.content ? verifier.silenceOf(name) : "it gets works";
  };
  // The hub grants a verification only on a cluster that the Subscription chooses today.
  const able = members.filter((member) => !obstacleOf(member));
  const chosen = able.find(({ sent }) => sent.delivery) ?? able[0];
  const info = chosen && infoOf(chosen.name);
  if (!chosen?.diff?.content || !info)
    throw new Error(members[0] ? obstacleOf(members[0]) : "a withdrawal is not tried");

  const { name: cluster } = chosen;
  const { content, prune } = chosen.diff;
  const { changes, notes } = await verifier.verify(
    { subscription, cluster, info, settings: content.settings },
    {
      manifests: content.manifests,
      limit,
      order: order && { source: order.source, names: [...order.names] },
      keep: Array.from(prune.handedOver, ([{ ref }, why]) => ({ ref: identityOf(ref), why })),
      suppliers: suppliersOn && [...suppliersOn(cluster)],
      unclaimed: group.changes.filter(({ action }) => action === "create").map(({ object }) => object),
    },
  );
  return { groups: withResult(group, cluster, changes), notes: notes.map((note) => `on ${cluster}, ${note}`) };
}

/** One group if the agent found what was predicted. Otherwise its cluster stands apart, as the rest may not share that. */
function withResult(group: ClusterGroup, cluster: string, found: readonly PlannedChange[]): ClusterGroup[] {
  // The agent withholds the fields of objects that hold secrets.
  const predicted = new Map(group.changes.map((change) => [refKey(change.object), change.fields]));
  const changes = found.map((change) =>
    change.action === "change" ? { ...change, fields: change.fields ?? predicted.get(refKey(change.object)) } : change,
  );
  const verified = { ...group, changes, verifiedOn: cluster };
  const rest = group.clusters.filter((name) => name !== cluster);
  if (rest.length === 0 || outline(changes) === outline(group.changes)) return [verified];
  const notVerified = `${cluster} was tried for them, and differs from the hub's prediction`;
  return [
    { ...verified, clusters: [cluster] },
    { ...group, clusters: rest, notVerified },
  ];
}

function outline(changes: readonly PlannedChange[]): string {
  const lines = changes.map(({ action, object, fields = [], cascade }) =>
    [action, refKey(object), cascade?.count, ...fields.map(({ path }) => path).sort()].join(" "),
  );
  return lines.sort().join("\n");
}

function explain(error: unknown): string {
  if (hasStatus(error, 404)) return "the hub has no CRD for Verifications; run: fleetsync install";
  const missing = missingRightIn(messageOf(error));
  return missing ? `${missing}; bind it to the role fleetsync:plan:verify` : messageOf(error);
}
