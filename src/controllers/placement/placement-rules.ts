import { digestOf } from "../../api/json.ts";
import { fullName } from "../../api/object.ts";
import { decisionLabels } from "../../api/placement/placement-decision.ts";
import { type PlacementRule, placementRules } from "../../api/placement/placement-rule.ts";
import { Problem } from "../../api/problem.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { earliest, LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { paginate } from "./decisions/pages.ts";
import { DecisionPublisher } from "./decisions/publisher.ts";
import { identityOf, UserRights } from "./rule-access.ts";
import { pick, planOfRule, type RulePlan, standingInRule } from "./scheduler/rule.ts";
import { catchUpDelay, configuration, orProblem, pauseFor } from "./scheduling.ts";

/** Lasts until the rule changes, or its author's rights are due to be asked for again. */
interface Memory {
  readonly inputs: string;
  readonly plan: RulePlan;
  readonly rights: UserRights | undefined;
  readonly validUntil: number;
  notBefore: number;
  /** Picks from the cached clusters have been accepted for these inputs. */
  isSettled: boolean;
}

const ownSchedulers = ["", "default", "mcm"];
const rightsLifetime = 600_000;

/** Schedules PlacementRules into their own status, and mirrors that to PlacementDecisions. */
export class PlacementRuleController extends LoopController {
  readonly #memories = new Map<string, Memory>();
  readonly #faults = new Map<string, string | undefined>();
  readonly #rules: Informer<PlacementRule>;
  readonly #clusters: Informer<ManagedCluster>;
  readonly #decisions: DecisionPublisher;

  constructor(cluster: Cluster, pipeline: Pipeline) {
    super(cluster, "placement-rules");
    this.#decisions = new DecisionPublisher(cluster, pipeline, this.loop, {
      kind: placementRules.kind,
      label: decisionLabels.placementRule,
    });
    this.#rules = this.loop.watchPrimary(placementRules);
    this.#clusters = this.loop.watch(managedClusters, (before, after) =>
      [...this.#memories].flatMap(([key, { plan }]) =>
        standingInRule(plan, before) === standingInRule(plan, after) ? [] : [key],
      ),
    );
  }

  protected override started(): Promise<void> {
    return this.#decisions.objects.wakeRecorded();
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    const rule = this.#rules.get(key);
    if (!rule || rule.metadata.deletionTimestamp) {
      this.#memories.delete(key);
      this.#faults.delete(key);
      return rule ? void this.#decisions.objects.release(key) : this.#decisions.objects.forget(key);
    }

    const isOurs = ownSchedulers.includes(rule.spec.schedulerName ?? "");
    const checked = isOurs ? orProblem(() => this.#memoryOf(rule)) : undefined;
    const [problem, memory] = checked instanceof Problem ? [checked] : [undefined, checked];
    let picks = rule.status?.decisions && picksOf(rule);
    if (memory) {
      if (this.cluster.clock.now() < memory.notBefore) return memory.notBefore;
      picks = await this.#pick(rule, memory);
      if (!picks) return this.cluster.clock.now() + catchUpDelay;
    } else {
      this.#memories.delete(key);
    }

    const pages = picks && paginate(rule.metadata.name, picks);
    const { refusal, retryAt } = pages ? await this.#decisions.publish(rule, pages, signal) : {};
    const fault = problem ?? (refusal ? new Problem("Misconfigured", refusal) : undefined);
    // An event too, since the original CRD has no room for conditions.
    if (fault && fault.message !== this.#faults.get(key))
      this.cluster.events.record(rule, "Warning", "Misconfigured", fault.message);
    this.#faults.set(key, fault?.message);
    if (isOurs) await this.#report(rule, memory && picks, fault);
    return earliest(retryAt, memory?.validUntil);
  }

  /** Undefined when a watch is behind the server and, going by it, a cluster would leave that should stay. */
  async #pick(rule: PlacementRule, memory: Memory): Promise<string[] | undefined> {
    const { client, clock } = this.cluster;
    const { plan, rights } = memory;
    const chosen = new Set(picksOf(rule));
    const pickFrom = async (clusters: ManagedCluster[]): Promise<string[]> =>
      pick(plan, (await rights?.readable(clusters.filter(plan.fits))) ?? clusters, chosen);

    const clusters = this.#clusters.items();
    const picks = await pickFrom(clusters);
    const staying = new Set(picks);
    const leaving = new Set([...chosen].filter((name) => !staying.has(name)));
    if (leaving.size > 0) {
      const fresh = await client.get(placementRules, rule.metadata);
      if (fresh?.metadata.resourceVersion !== rule.metadata.resourceVersion) return undefined;
      const confirmed = memory.isSettled ? picks : await pickFrom(await client.list(managedClusters));
      if (confirmed.some((name) => leaving.has(name))) return undefined;
    }
    memory.isSettled = true;
    memory.notBefore = clock.now() + pauseFor(clusters.length);
    return picks;
  }

  /** The condition appears with the first fault, so a sound rule has the status that OCM gives it. */
  async #report(rule: PlacementRule, picks: string[] | undefined, fault: Problem | undefined): Promise<void> {
    await updateStatus(this.cluster, { resource: placementRules, cache: this.#rules }, rule, {
      fields: { decisions: picks?.map((name) => ({ clusterName: name, clusterNamespace: name })) },
      conditions: fault || rule.status?.conditions ? [configuration(fault)] : undefined,
    });
  }

  #memoryOf(rule: PlacementRule): Memory {
    const { client, clock } = this.cluster;
    const identity = identityOf(rule);
    const inputs = digestOf([rule.metadata.uid, rule.spec, identity]);
    const known = this.#memories.get(fullName(rule.metadata));
    if (known?.inputs === inputs && known.validUntil > clock.now()) return known;
    const memory = {
      inputs,
      plan: planOfRule(rule.spec),
      rights: identity && new UserRights(client, identity),
      validUntil: identity ? clock.now() + rightsLifetime : Infinity,
      notBefore: 0,
      isSettled: false,
    };
    this.#memories.set(fullName(rule.metadata), memory);
    return memory;
  }
}

function picksOf({ status }: PlacementRule): string[] {
  return [...new Set(status?.decisions?.flatMap(({ clusterName }) => clusterName || []))];
}
