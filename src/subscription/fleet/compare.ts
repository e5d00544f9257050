import { cached } from "../../api/collections.ts";
import type { Delivery, DeliverySettings } from "../../api/delivery.ts";
import { deliveryProtocol, hasEnded, isEnding, isStale, withState } from "../../api/delivery.ts";
import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { upstreamOf } from "../../api/promotion.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { manifestsFor } from "../../apply/hooks/plan.ts";
import type { DesiredObjects } from "../../apply/works/desired-objects.ts";
import type { Work } from "../../apply/works/work.ts";
import { manifestsOf, newestProgress } from "../../apply/works/work.ts";
import type { WorkDiff } from "../../apply/works/work-diff.ts";
import { diffWorks } from "../../apply/works/work-diff.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { describeApproval } from "../approval.ts";
import type { Rights } from "../ownership/trust.ts";
import { labelsPassedOn } from "../render/transform.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import { gateSpecOf } from "../schedule/gate.ts";
import type { SyncSettings } from "../settings.ts";
import { worksAlwaysRepair } from "../settings.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import { DeliveryBuilder, deliverySettingsOf } from "./agent/builder.ts";
import type { AgentInfo } from "./agent/cluster-infos.ts";
import type { DeliveryInput } from "./agent/compare.ts";
import { compareDelivery, readReport, saysDesired } from "./agent/compare.ts";
import type { PredictionInput } from "./agent/predict.ts";
import { deliveredObjects, placeManifests, withPrediction } from "./agent/predict.ts";
import { updateDelivery } from "./agent/write.ts";
import { redact } from "./bundle/chunk.ts";
import type { ClusterUpdate, Comparison, Sent } from "./cluster-state.ts";
import type { Fleet } from "./fleet.ts";
import { withValues } from "./targets/substitute.ts";
import type { Target } from "./targets/targets.ts";
import { TargetBuilder } from "./targets/targets.ts";
import { chooseTransport, claimsDeliveries, renderTargetOf } from "./transport.ts";
import { logLeftWorks } from "./withdraw.ts";
import { WorksBuilder } from "./works/builder.ts";
import { compareWorks } from "./works/compare.ts";
import { updateWorks, type WorksPlan } from "./works/write.ts";

export interface CompareInput {
  readonly cluster: ManagedCluster;
  readonly sent: Sent;
  readonly rendered: RenderedRevision;
  readonly target: Target;
  /** The id of a staged rollout that has neither completed nor been rolled back. */
  readonly stagedRollout: string | undefined;
  /** For a plan, which cannot wait for an agent to find out what a revision removes. */
  readonly predicts: boolean;
}

export interface ClusterComparison {
  readonly comparison?: Comparison;
  readonly problem?: Problem;
  readonly waitsFor?: string;
}

/** Compares clusters with a revision under one state of a Subscription's settings, each by its own transport. */
export class ClusterComparer {
  readonly rights: Rights;
  readonly targets: TargetBuilder;
  readonly works: WorksBuilder;
  readonly #hub: Cluster;
  readonly #fleet: Fleet;
  readonly #runtime: SubscriptionRuntime;
  readonly #builder: DeliveryBuilder;
  readonly #usesWorks: boolean;
  readonly #settings: DeliverySettings;
  /** In a large fleet, most clusters are as they were in the last reconcile. */
  readonly #workDiffs = new WeakMap<readonly Work[], { desired: DesiredObjects; diff: WorkDiff }>();
  readonly #reports = new WeakMap<Delivery, { report: ReturnType<typeof readReport> }>();

  constructor(
    hub: Cluster,
    fleet: Fleet,
    runtime: SubscriptionRuntime,
    { usesWorks, drift }: SyncSettings,
    salt: string,
  ) {
    const { subscription, rights } = runtime;
    this.#hub = hub;
    this.#fleet = fleet;
    this.#runtime = runtime;
    this.#usesWorks = usesWorks;
    this.#settings = deliverySettingsOf(subscription, rights, drift);
    this.#builder = new DeliveryBuilder(salt);
    this.rights = rights;
    this.targets = new TargetBuilder(subscription, rights);
    this.works = new WorksBuilder(hub, subscription, rights);
  }

  async compare(input: CompareInput): Promise<ClusterComparison> {
    const { cluster, sent } = input;
    const info = this.#fleet.deliveries.infoOf(cluster.metadata.name);
    const problem = findUnreadable(sent);
    if (problem) return { problem };
    const transport = chooseTransport({ ...input, info, usesWorks: this.#usesWorks });
    const isRead = info !== undefined && claimsDeliveries(cluster);
    if (transport === "agent" && info)
      return { comparison: await this.#byAgent(input, info), waitsFor: this.#lostPromotion(input) };
    // Works know nothing of the objects that the agent has yet to prune, so it finishes that first.
    if (isRead && sent.delivery && !isEnding(sent.delivery) && !this.#isFinished(input, info))
      return { comparison: withNotice(await this.#byAgent(input, info), moveWaits) };
    if (transport === "works" && this.#settings.drift === "report") return { problem: worksAlwaysRepair };
    const comparison = await this.#byWorks(input, isRead);
    return { comparison, waitsFor: transport === "unknown" ? "its agent has not yet reported to the hub" : undefined };
  }

  /**
   * A restore takes the promoted revision back too, and no source can correct that. Sent again, the backup's Delivery
   * would undo later promotions and prune what they added.
   */
  #lostPromotion({ sent: { delivery }, target }: CompareInput): string | undefined {
    const { key, subscription } = this.#runtime;
    if (!upstreamOf(subscription) || delivery?.spec.state !== "Active" || !isStale(delivery)) return undefined;
    if (delivery.spec.digest !== this.#builder.build(target, this.#settings).digest) return undefined;
    const fact = "it may have a later revision than the restored hub knows, and keeps it until the next promotion";
    return `${fact}; to send this one instead: fleetsync sync ${key}`;
  }

  async #byWorks({ cluster, sent: { works, delivery }, target }: CompareInput, isRead: boolean): Promise<Comparison> {
    const { clock } = this.#hub;
    const served = isRead ? this.#fleet.deliveries.infoOf(cluster.metadata.name)?.kinds : undefined;
    const former = delivery?.spec.state === "Withdrawn" ? undefined : delivery?.status;
    const { desired, limits } = await this.works.build(target, { served, works, former });
    const known = this.#workDiffs.get(works);
    const diff = known?.desired === desired ? known.diff : diffWorks(works, desired);
    this.#workDiffs.set(works, { desired, diff });
    const write = async (plan: WorksPlan, update: ClusterUpdate): Promise<void> => {
      if (delivery && !isEnding(delivery)) {
        // Until works can carry every object, the Delivery stays.
        if (desired.refusals.length > 0) return;
        await this.#fleet.deliveries.write(
          cluster.metadata.name,
          delivery,
          withState(delivery, "Released", clock.now()),
        );
      }
      // An agent that reads the Delivery first hands its fields to the works, and must not be deleting the objects.
      if (delivery && isRead && !hasEnded(delivery)) return;
      const { key: subscription } = this.#runtime;
      const { revision } = update;
      const deleted = await updateWorks(this.#fleet.works, subscription, plan, update, clock.now());
      const order = update.diff.prune.usesOrder ? { source: describeApproval(revision), names: [] } : undefined;
      logLeftWorks(this.#hub.log, deleted, { subscription, cluster: cluster.metadata.name, revision }, order);
    };
    return compareWorks(works, desired, diff, write, clock.now(), { isOurs: isRead, limits });
  }

  async #byAgent(input: CompareInput, info: AgentInfo): Promise<Comparison> {
    const { cluster, rendered } = input;
    const compared = this.#deliveryInput(input, info);
    const comparison = compareDelivery(compared, (plan, update, signal) => {
      const { key: owner, subscription, variants } = this.#runtime;
      const regenerate = (until: AbortSignal): Promise<Manifest[]> =>
        variants.regenerate(rendered, renderTargetOf(cluster, info), until);
      const gate = gateSpecOf(subscription);
      const options = {
        owner,
        fleet: this.#fleet,
        clock: this.#hub.clock,
        builder: this.#builder,
        gate,
        labels: labelsPassedOn(subscription.metadata.labels),
        info,
        regenerate,
      };
      return updateDelivery(options, plan, update, signal);
    });
    if (!input.predicts) return comparison;
    const content = { manifests: input.target.manifests, settings: this.#settings };
    return withPrediction(
      comparison,
      await this.#predict(input, info),
      input.sent.works.length > 0 ? undefined : content,
    );
  }

  #deliveryInput({ sent, target }: CompareInput, { reads }: AgentInfo): DeliveryInput {
    const { delivery } = sent;
    const desired = this.#builder.build(target, this.#settings);
    const isSent =
      delivery !== undefined && saysDesired(delivery, desired, reads, (name) => this.#fleet.bundles.has(name));
    const isActive = isSent && delivery.spec.state === "Active";
    const report = isActive
      ? cached(this.#reports, delivery, () => ({ report: readReport(delivery) })).report
      : undefined;
    return { sent, desired, isSent, report };
  }

  #isFinished(input: CompareInput, info: AgentInfo): boolean {
    const { report } = this.#deliveryInput(input, info);
    return report !== undefined && !report.status.failure && report.undeclared.length === 0;
  }

  async #predict({ sent: { works, delivery }, target }: CompareInput, { kinds }: AgentInfo): Promise<PredictionInput> {
    const spec = { subscription: this.#runtime.key, settings: this.#settings };
    const hide = (manifest: Manifest): Manifest => redact(manifest, this.#builder.salt);
    if (!delivery || isEnding(delivery) || works.length > 0) {
      const carried = manifestsOf(works).filter(({ isImplied }) => !isImplied);
      const current = placeManifests(
        carried.map(({ body }) => hide({ object: body, origin: { file: "" } })),
        spec,
        kinds,
      );
      const desired = placeManifests(
        manifestsFor(carried.length > 0 ? "upgrade" : "install", target.manifests.map(hide)),
        spec,
        kinds,
      );
      return { current: current.objects, undeclared: [], sizeBefore: newestProgress(works)?.size, desired };
    }
    // A Secret is redacted before its references are filled in, as it is in a Bundle.
    const desired = placeManifests(
      asUpgrade(withValues(target.rendering.manifests.map(hide), target.values)),
      spec,
      kinds,
    );
    const { status, undeclared = [] } = readReport(delivery) ?? {};
    const current = await deliveredObjects(this.#fleet, delivery, asUpgrade);
    return { current, undeclared, sizeBefore: status?.undeclared?.sizeBefore, desired };
  }
}

const asUpgrade = (manifests: readonly Manifest[]): readonly Manifest[] => manifestsFor("upgrade", manifests);

const moveWaits = "the move to works waits until the agent has applied and pruned everything in its Delivery";

function withNotice(comparison: Comparison, notice: string): Comparison {
  const finish: Comparison["finish"] = (others, limit) => {
    const diff = comparison.finish(others, limit);
    return { ...diff, notices: [...diff.notices, notice] };
  };
  return { ...comparison, finish };
}

function findUnreadable({ works, delivery }: Sent): Problem | undefined {
  if (delivery && delivery.spec.format > deliveryProtocol) {
    const message = `Delivery ${delivery.metadata.name} has format ${delivery.spec.format}; upgrade fleetsync to read it`;
    return new Problem("InventoryUnreadable", message);
  }
  const work = works.find(({ progress }) => !progress);
  const remedy = `upgrade fleetsync, or restore its annotation ${annotations.shipment}`;
  return work && new Problem("InventoryUnreadable", `ManifestWork ${work.name} cannot be read; ${remedy}`);
}
