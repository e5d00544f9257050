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
import { type CompiledRule, compileRule, isScheduledByUs, pick, picksOf, rankInRule } from "./scheduler/rule.ts";
import { misconfiguredCondition, orProblem, scheduleInterval, staleCacheRetry } from "./scheduling.ts";

/** What is cached for one rule, until the rule changes or its author's rights are due for another review. */
interface SchedulingState {
  readonly inputs: string;
  readonly plan: CompiledRule;
  readonly rights: UserRights | undefined;
  readonly validUntil: number;
  notBefore: number;
  /** Picks from the cached clusters have been accepted for these inputs. */
  isConfirmed: boolean;
}

const rightsLifetime = 600_000;

/** Schedules PlacementRules into their own status, and mirrors that to PlacementDecisions. */
export class PlacementRuleController extends LoopController {
  readonly #states = new Map<string, SchedulingState>();
  readonly #lastErrors = new Map<string, string | undefined>();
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
      [...this.#states].flatMap(([key, { plan }]) =>
        rankInRule(plan, before) === rankInRule(plan, after) ? [] : [key],
      ),
    );
  }

  protected override started(): Promise<void> {
    return this.#decisions.objects.wakeRecorded();
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    const rule = this.#rules.get(key);
    if (!rule || rule.metadata.deletionTimestamp) {
      this.#states.delete(key);
      this.#lastErrors.delete(key);
      return rule ? void this.#decisions.objects.release(key) : this.#decisions.objects.forget(key);
    }

    const isOurs = isScheduledByUs(rule);
    const checked = isOurs ? orProblem(() => this.#stateOf(rule)) : undefined;
    const [problem, state] = checked instanceof Problem ? [checked] : [undefined, checked];
    let picks = rule.status?.decisions && picksOf(rule);
    if (state) {
      if (this.cluster.clock.now() < state.notBefore) return state.notBefore;
      picks = await this.#pick(rule, state);
      if (!picks) return this.cluster.clock.now() + staleCacheRetry;
    } else {
      this.#states.delete(key);
    }

    const pages = picks && paginate(rule.metadata.name, picks);
    const { refusal, retryAt } = pages ? await this.#decisions.publish(rule, pages, signal) : {};
    const fault = problem ?? (refusal ? new Problem("Misconfigured", refusal) : undefined);
    // Also an Event, since OCM's CRD has no conditions.
    if (fault && fault.message !== this.#lastErrors.get(key))
      this.cluster.events.record(rule, "Warning", "Misconfigured", fault.message);
    this.#lastErrors.set(key, fault?.message);
    if (isOurs) await this.#report(rule, state && picks, fault);
    return earliest(retryAt, state?.validUntil);
  }

  /** Undefined when a stale cache would deselect a cluster that should stay. */
  async #pick(rule: PlacementRule, state: SchedulingState): Promise<string[] | undefined> {
    const { client, clock } = this.cluster;
    const { plan, rights } = state;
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
      const confirmed = state.isConfirmed ? picks : await pickFrom(await client.list(managedClusters));
      if (confirmed.some((name) => leaving.has(name))) return undefined;
    }
    state.isConfirmed = true;
    state.notBefore = clock.now() + scheduleInterval(clusters.length);
    return picks;
  }

  /** The condition is added at the first error, so a valid rule has the same status as under OCM. */
  async #report(rule: PlacementRule, picks: string[] | undefined, fault: Problem | undefined): Promise<void> {
    await updateStatus(this.cluster, { resource: placementRules, cache: this.#rules }, rule, {
      fields: { decisions: picks?.map((name) => ({ clusterName: name, clusterNamespace: name })) },
      conditions: fault || rule.status?.conditions ? [misconfiguredCondition(fault)] : undefined,
    });
  }

  #stateOf(rule: PlacementRule): SchedulingState {
    const { client, clock } = this.cluster;
    const identity = identityOf(rule);
    const inputs = digestOf([rule.metadata.uid, rule.spec, identity]);
    const known = this.#states.get(fullName(rule.metadata));
    if (known?.inputs === inputs && known.validUntil > clock.now()) return known;
    const state = {
      inputs,
      plan: compileRule(rule.spec),
      rights: identity && new UserRights(client, identity),
      validUntil: identity ? clock.now() + rightsLifetime : Infinity,
      notBefore: 0,
      isConfirmed: false,
    };
    this.#states.set(fullName(rule.metadata), state);
    return state;
  }
}
