import { isDeepStrictEqual } from "node:util";
import type { DeletionOrder } from "../../../api/deletion-order.ts";
import type { Delivery, DeliverySpec, SealedChunks } from "../../../api/delivery.ts";
import { currentStatus, deliveryProtocol, hasEnded, isEnding, isStale, nextSequence } from "../../../api/delivery.ts";
import { refKey, refOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import type { RuleTexts } from "../../../apply/rules/custom-health.ts";
import { isGuarded, namesOf } from "../../../apply/rules/deletion-order.ts";
import { statusIn } from "../../../apply/works/work.ts";
import type { Clock } from "../../../kube/clock.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import { describeApproval } from "../../approval.ts";
import type { GateSpec } from "../../schedule/gate.ts";
import type { Chunk } from "../bundle/chunk.ts";
import { packObjects, unpackObjects } from "../bundle/object-list.ts";
import type { ClusterUpdate, Sent, SentObject } from "../cluster-state.ts";
import { removableIn, startOf } from "../cluster-state.ts";
import type { Fleet } from "../fleet.ts";
import type { DeliveryBuilder, DesiredDelivery } from "./builder.ts";
import type { AgentInfo } from "./cluster-infos.ts";
import type { DeliveryPlan } from "./compare.ts";

export interface DeliveryWriterOptions {
  readonly owner: string;
  readonly fleet: Fleet;
  readonly clock: Clock;
  readonly builder: DeliveryBuilder;
  readonly gate: GateSpec;
  readonly labels: Record<string, string>;
  readonly info: AgentInfo;
  /** Renders the objects that hold generated values once more, for this cluster alone. */
  regenerate(signal: AbortSignal): Promise<readonly Manifest[]>;
}

/**
 * Takes one cluster's Delivery a step further. Where works deliver the objects so far, that takes three steps, each of
 * which follows from what the hub holds, so either side may stop at any point:
 *
 * 1. The Delivery is Adopting, and lists the works' objects. The agent records them, and writes to none.
 * 2. The works are deleted with the Orphan option, which leaves their objects.
 * 3. The Delivery is Active. The agent takes the objects' fields over from the works' field manager.
 */
export async function updateDelivery(
  options: DeliveryWriterOptions,
  plan: DeliveryPlan,
  update: ClusterUpdate,
  signal: AbortSignal,
): Promise<void> {
  const { owner, fleet, clock, gate, info } = options;
  const { name, sent } = update.cluster;
  const { works, delivery } = sent;
  const { desired, isSent } = plan;
  const state = works.length > 0 ? "Adopting" : "Active";
  const isSame = isSent && delivery?.spec.state === state;
  if (isSame && state === "Adopting" && currentStatus(delivery)?.isDone) {
    for (const work of works) if (!work.isDeleting) await fleet.works.orphan(work);
    if (!update.isStarting) return;
  }

  const deletions = [...plan.deleting, ...deletionsDue(update)];
  const sequence = nextSequence(delivery, clock.now());
  const spec: DeliverySpec = {
    format: deliveryProtocol,
    subscription: owner,
    sequence,
    state,
    revision: update.revision,
    digest: desired.digest,
    since: isSame ? delivery.spec.since : sequence,
    recipient: info.recipient,
    ...(isSent && delivery
      ? { objects: delivery.spec.objects, generated: delivery.spec.generated }
      : await storeContent(options, desired, delivery, signal)),
    values: desired.values,
    settings: desired.settings,
    labels: Object.keys(options.labels).length > 0 ? options.labels : undefined,
    gate,
    healthRules: fleet.healthRules.texts,
    progress: { rollout: update.rollout, ...startOf(update, clock.now()) },
    prune: packObjects(deletions.map(({ ref }) => ref)),
    order: orderFor(deletions, update),
    takeOver: packObjects(plan.takeOver),
    adopt: adoptionList(sent),
  };
  const says = ({ prune, order, takeOver }: DeliverySpec): string => `${prune} ${order?.names} ${takeOver}`;
  if (isSame && !update.isStarting && says(spec) === says(delivery.spec)) return;
  if (!update.cluster.isUnreachable) fleet.wakes.awaitReport(owner, name, sequence);
  await fleet.deliveries.write(name, delivery, spec);
}

function deletionsDue({ diff, mayPrune, removeWhen }: ClusterUpdate): SentObject[] {
  const isFarEnough = removeWhen === "applied" || diff.health === "Healthy";
  return mayPrune && isFarEnough ? removableIn(diff) : [];
}

/** The approval that the deletions passed the guard by, for the agent to check against what it then finds. */
function orderFor(
  deletions: readonly SentObject[],
  { diff, revision, cluster }: ClusterUpdate,
): DeletionOrder | undefined {
  const source = diff.prune.usesOrder ? describeApproval(revision) : cluster.sent.delivery?.spec.order?.source;
  const isApproved = diff.prune.usesOrder || deletions.some(isGuarded);
  return source && isApproved && deletions.length > 0 ? { source, names: namesOf(deletions).sort() } : undefined;
}

/** The objects of the works, each with its apiVersion. It is kept until the agent has reported on an Active Delivery. */
function adoptionList({ works, delivery }: Sent): string | undefined {
  const isOver = works.length === 0 && delivery?.spec.state === "Active" && currentStatus(delivery);
  if (isOver || (delivery && isEnding(delivery) && works.length === 0)) return undefined;
  const carried = works.flatMap((work) =>
    [...work.manifests.values()]
      .filter(({ isImplied }) => !isImplied)
      .map(({ key, ref, body }) => ({ ...ref, note: `${body.apiVersion}${statusIn(work, key) ? "" : " healthy"}` })),
  );
  return packObjects([...unpackObjects(delivery?.spec.adopt), ...carried]);
}

/** Stores the chunks that the hub lacks, and encrypts their keys for the cluster's agent. */
async function storeContent(
  { owner, fleet, builder, info, regenerate }: DeliveryWriterOptions,
  { chunks, generated }: DesiredDelivery,
  delivery: Delivery | undefined,
  signal: AbortSignal,
): Promise<Pick<DeliverySpec, "objects" | "generated">> {
  const wrapKeys = await info.keyWrapper().catch(() => {
    throw new Problem("PropagationFailed", "its ClusterInfo holds no valid public key; restart its agent");
  });
  const seal = async (list: readonly Chunk[]): Promise<SealedChunks> => {
    await fleet.bundles.store(list, owner, builder.salt);
    const keys = list.map(({ key }) => key);
    return { bundles: list.map(({ name }) => name), keys: await wrapKeys(keys) };
  };
  const objects = await seal(chunks);
  if (!generated) return { objects };

  const last = delivery && info.reads.includes(delivery.spec.recipient) ? delivery.spec.generated : undefined;
  if (last?.digest === generated.digest && last.bundles.every((name) => fleet.bundles.has(name)))
    return { objects, generated: last };
  const keyOf = ({ object, origin }: Manifest): string => `${refKey(refOf(object))} ${origin.chart?.only}`;
  const fresh = new Map((await regenerate(signal)).map((manifest) => [keyOf(manifest), manifest]));
  const own = generated.manifests.map((manifest) => fresh.get(keyOf(manifest)) ?? manifest);
  return { objects, generated: { ...(await seal(builder.cut(own))), digest: generated.digest } };
}

/**
 * Whether a Delivery must be rewritten for its gate or the health rules alone. A stale one is left until its content has been worked out
 * again: with a new sequence, the agent would take its old content and its old permissions for new.
 */
export function needsGate(delivery: Delivery, gate: GateSpec, healthRules?: RuleTexts): boolean {
  const { spec } = delivery;
  const isOver = spec.state === "Released" || hasEnded(delivery);
  const isSent =
    isDeepStrictEqual(spec.gate, gate) && (isEnding(delivery) || isDeepStrictEqual(spec.healthRules, healthRules));
  return spec.format <= deliveryProtocol && !isOver && !isStale(delivery) && !isSent;
}
