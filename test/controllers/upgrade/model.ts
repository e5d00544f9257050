import { timestamp } from "../../../src/api/conditions.ts";
import { fullName, refOf } from "../../../src/api/object.ts";
import { machineConfigPools, poolPauseRequest } from "../../../src/api/upgrade/machine-config-pool.ts";
import { summarizeUpgrade } from "../../../src/api/upgrade/managed-clusters-upgrade.ts";
import { adminAcks, openGates, publishedGates } from "../../../src/clusterversion/admin-gates.ts";
import { factsOf } from "../../../src/clusterversion/facts.ts";
import { noInstallationObjects } from "../../../src/clusterversion/installations.ts";
import { poolPatch } from "../../../src/controllers/upgrade/agent.ts";
import { decide } from "../../../src/controllers/upgrade/decide.ts";
import { writeListing } from "../../../src/controllers/upgrade/operators/listing.ts";
import { withWithdrawals } from "../../../src/controllers/upgrade/platform/work.ts";
import { isIdle } from "../../../src/controllers/upgrade/record.ts";
import { settingsOf } from "../../../src/controllers/upgrade/settings.ts";
import { statusOf } from "../../../src/controllers/upgrade/status.ts";
import { settingsFor } from "../../../src/controllers/work/configs.ts";
import { statusOf as workStatusOf } from "../../../src/controllers/work/status.ts";
import { nextOlmWrites, serviceVersionOf, versionsOf } from "../../../src/sandbox/openshift/olm-steps.ts";
import { nextPool } from "../../../src/sandbox/openshift/pool-simulator.ts";
import { nextVersionStatus } from "../../../src/sandbox/openshift/version-steps.ts";
import { fateAnnotation } from "../../../src/sandbox/outcome.ts";

/** A fleet without servers: the controller's decision, the agent's status and the simulators' steps, a second at a time. */

export const upgradeOf = (spec, metadata = {}) => ({
  apiVersion: "cluster.open-cluster-management-extension.io/v1beta1",
  kind: "ManagedClustersUpgrade",
  metadata: { name: "run", namespace: "default", ...metadata },
  spec,
});

export const to = (version, channel = `stable-${version.split(".", 2).join(".")}`) => ({ version, channel });
export const named = (...names) => names.map((name) => ({ name }));
export const operators = (...keys) => keys.map((key) => ({ namespace: key.split("/")[0], name: key.split("/")[1] }));

const keyOf = ({ kind, metadata }) => `${kind} ${fullName(metadata)}`;
const plural = (kind) => `${kind.toLowerCase()}s`;

export class ModelCluster {
  objects = new Map();
  isReachable = true;
  /** False is OCM's own agent. */
  listsOperators = true;
  approvals = [];
  pools = [];
  acknowledgements = {};
  isPauseRequested = false;
  #served = new Map();
  /** The field manager that last set `desiredUpdate`. */
  #requester;

  /** Given a `version`, the cluster has our agent, which reports its facts and pauses its pools. */
  constructor(name, { labels, operators = [], outcome, version, channel } = {}) {
    this.installedVersion = version ?? "4.9.21";
    this.hasOurAgent = version !== undefined;
    this.managed = { kind: "ManagedCluster", metadata: { name, labels: { name, ...labels } } };
    this.version = this.put({
      apiVersion: "config.openshift.io/v1",
      kind: "ClusterVersion",
      metadata: { name: "version", annotations: { [fateAnnotation]: outcome } },
      spec: { clusterID: `id-${name}`, channel: channel ?? to(this.installedVersion).channel },
    });
    if (this.hasOurAgent) {
      this.managed.status = { clusterClaims: [{ name: "delivery.fleetsync.io", value: "1" }] };
      this.pools = ["master", "worker"].map((pool) => ({
        kind: machineConfigPools.kind,
        metadata: { name: pool },
        spec: {},
      }));
      for (let left = 2; left > 0; left--) this.step("2030-01-01T00:00:00Z");
    }
    for (const key of operators) {
      const [namespace, name] = key.split("/");
      this.put(serviceVersionOf(namespace, versionsOf(name)[0], "Succeeded"));
      const spec = { name, installPlanApproval: "Manual" };
      this.put({
        apiVersion: "operators.coreos.com/v1alpha1",
        kind: "Subscription",
        metadata: { namespace, name },
        spec,
      });
    }
  }

  put(object) {
    this.objects.set(keyOf(object), object);
    return object;
  }

  all = (kind) => [...this.objects.values()].filter((object) => object.kind === kind);
  installed = (key) => this.objects.get(`Subscription ${key}`).status.installedCSV.split(".v")[1];
  get isAsked() {
    return this.version.spec.desiredUpdate !== undefined;
  }

  setOutcome(outcome, operator) {
    const object = operator ? this.objects.get(`Subscription ${operator}`) : this.version;
    object.metadata.annotations = { [fateAnnotation]: outcome };
  }

  /** The versions that it has taken, oldest first. */
  get path() {
    return this.version.status.history.map(({ version }) => version).reverse();
  }
  get worker() {
    return this.pools.find(({ metadata }) => metadata.name === "worker");
  }

  step(now) {
    const gatesAt = (version) =>
      Object.fromEntries((this.hasOurAgent ? publishedGates(version) : []).map((gate) => [gate, ""]));
    const openAt = (version) => openGates(version, gatesAt(version), this.acknowledgements);
    this.version.status = nextVersionStatus(this.version, this.installedVersion, now, openAt);
    const latest = this.version.status.history[0].version;
    this.pools = this.pools.map((pool) => {
      const { metadata, spec } = poolPatch(pool, this.isPauseRequested) ?? {};
      const annotations = Object.fromEntries(Object.entries(metadata?.annotations ?? {}).filter(([, value]) => value));
      const patched = spec
        ? { ...pool, metadata: { ...pool.metadata, annotations }, spec: { ...pool.spec, ...spec } }
        : pool;
      return nextPool(patched, latest) ?? patched;
    });
    if (this.hasOurAgent && this.isReachable) {
      const { version, acknowledgements, pools } = this;
      const openshift = factsOf({ version, gates: gatesAt(latest), acknowledgements, pools });
      this.info = { metadata: { namespace: this.managed.metadata.name }, spec: { openshift } };
    }
    for (const namespace of new Set(this.all("Subscription").map(({ metadata }) => metadata.namespace))) {
      const here = (kind) => this.all(kind).filter(({ metadata }) => metadata.namespace === namespace);
      const state = {
        subscriptions: here("Subscription"),
        plans: here("InstallPlan"),
        serviceVersions: here("ClusterServiceVersion"),
      };
      for (const { verb, object } of nextOlmWrites(state, now)) {
        if (verb === "delete") this.objects.delete(keyOf(object));
        else this.put(object);
      }
    }
  }

  serve(work, now) {
    const situation = JSON.stringify([work.spec, [...this.objects.values()]]);
    if (work.status && this.#served.get(work.metadata.name) === situation) return;
    this.#served.set(work.metadata.name, situation);
    const reports = work.spec.workload.manifests.map((manifest, ordinal) => {
      const ref = refOf(manifest);
      const settings = settingsFor(work.spec, ref, { ...ref, plural: plural(ref.kind) });
      let object = this.objects.get(keyOf(manifest));
      if (object && settings.updateStrategy?.type === "ServerSideApply") {
        if (ref.kind === "InstallPlan" && !object.spec.approved)
          this.approvals.push(...object.spec.clusterServiceVersionNames);
        const { fieldManager } = settings.updateStrategy.serverSideApply;
        const before = JSON.stringify(object.spec);
        if (ref.kind === "ClusterVersion" && fieldManager === this.#requester) delete object.spec.desiredUpdate;
        if (manifest.spec.desiredUpdate) this.#requester = fieldManager;
        Object.assign(object.spec, manifest.spec);
        if (JSON.stringify(object.spec) !== before) object.metadata.generation = (object.metadata.generation ?? 0) + 1;
      }
      if (ref.name === adminAcks.name) Object.assign(this.acknowledgements, manifest.data);
      if (ref.kind === "ClusterRole" || [adminAcks.name, poolPauseRequest.name].includes(ref.name)) object = manifest;
      else if (ref.kind === "ConfigMap") {
        const names = this.all("Subscription").map(({ metadata }) => fullName(metadata));
        object = { ...manifest, data: this.listsOperators ? writeListing(names) : undefined };
      }
      return {
        item: { manifest: { object: manifest }, settings, meta: { ordinal, ...ref } },
        observed: { exists: Boolean(object), object },
      };
    });
    work.status = workStatusOf(work, { reports }, now);
  }
}

/** Maps names to a version or to a ModelCluster's options. */
export const fleetAt = (fleet) =>
  Object.entries(fleet).map(
    ([name, options]) => new ModelCluster(name, typeof options === "string" ? { version: options } : options),
  );

/** Metadata with annotations under `fleetsync.io/upgrade-`. */
export const annotated = (values) => ({
  annotations: Object.fromEntries(Object.entries(values).map(([key, value]) => [`fleetsync.io/upgrade-${key}`, value])),
});

export class Model {
  now = Date.parse("2030-01-01T00:00:00Z");
  works = new Map();
  /** Drops the status fields that the original CRD lacks. */
  prunes = false;
  /** Clusters in the order in which they first got a work. */
  started = [];
  mostAtOnce = 0;
  /** Whatever else the hub holds, in the form of a snapshot's fields. */
  surroundings = { topologyParts: new Map(), imageSets: [] };
  installations = noInstallationObjects;
  /** Milliseconds that one step takes. */
  tick = 1000;
  isDeleted = false;

  constructor(spec, clusters, metadata) {
    this.upgrade = upgradeOf(spec, {
      uid: "uid",
      generation: 1,
      ...metadata,
      annotations: { ...metadata?.annotations },
    });
    this.clusters = new Map(clusters.map((cluster) => [cluster.managed.metadata.name, cluster]));
  }

  get phase() {
    return summarizeUpgrade(this.upgrade).phase;
  }
  get hasEnded() {
    return ["Complete", "Failed"].includes(this.phase);
  }
  get entries() {
    return [...(this.upgrade.status.canaryClusters ?? []), ...(this.upgrade.status.clusters ?? [])];
  }
  /** `platform/operators`, by cluster. */
  get states() {
    const state = (entry) => `${entry.clusterUpgradeStatus.state}/${entry.operatorsStatus.upgradeApproveState}`;
    return Object.fromEntries(this.entries.map((entry) => [entry.name, state(entry)]));
  }
  get busy() {
    const isWithdrawal = ({ metadata }) => metadata.annotations?.["fleetsync.io/withdrawn-version"];
    return new Set(this.#own().flatMap((work) => (isWithdrawal(work) ? [] : [work.metadata.namespace])));
  }
  entry = (name) => this.entries.find((entry) => entry.name === name);
  condition = (type) => this.upgrade.status.conditions.find((condition) => condition.type === type);

  /** Syncs a ClusterImageSet. */
  release(version, { channel = "stable", owner = "releases/stable" } = {}) {
    const annotations = { "apps.open-cluster-management.io/hosting-subscription": owner };
    const metadata = {
      name: `img${version}`,
      labels: { channel },
      annotations,
      creationTimestamp: timestamp(this.now),
    };
    this.surroundings.imageSets.push({
      apiVersion: "hive.openshift.io/v1",
      kind: "ClusterImageSet",
      metadata,
      spec: { releaseImage: `r.example/release:${version}-multi` },
    });
    return this;
  }

  /** Gives the upgrade's Placement these decision groups. */
  place(groups) {
    const prefix = "cluster.open-cluster-management.io/decision-group";
    const decisions = Object.entries(groups).map(([name, clusters], index) => ({
      metadata: { labels: { [`${prefix}-index`]: `${index}`, [`${prefix}-name`]: name } },
      status: { decisions: clusters.map((clusterName) => ({ clusterName })) },
    }));
    const decisionGroups = Object.keys(groups).map((groupName) => ({
      groupName,
      groupClusterSelector: { labelSelector: { matchLabels: { ring: groupName } } },
    }));
    const status = {
      numberOfSelectedClusters: Object.values(groups).flat().length,
      conditions: [{ type: "PlacementSatisfied" }],
    };
    const placement = { metadata: {}, spec: { decisionStrategy: { groupStrategy: { decisionGroups } } }, status };
    this.surroundings.placement = { key: "default/rings", placement, decisions };
    return this;
  }

  edit(change) {
    this.upgrade.spec = { ...this.upgrade.spec, ...change };
    this.upgrade.metadata.generation++;
  }

  /** One pass of the hub. With `writes` of 1 or 2 it is killed after the record, or after the status. */
  reconcile(writes = 3) {
    if (this.isDeleted || isIdle(this.upgrade)) {
      this.decision = withWithdrawals({ works: [], edits: [] }, this.#own(), this.installations.hosted);
      return this.#deliver(this.decision.works);
    }
    const { upgrade, now } = this;
    const clusters = [...this.clusters.values()].map(({ managed }) => managed);
    const infos = [...this.clusters.values()].flatMap(({ info }) => info ?? []);
    const snapshot = {
      ...this.surroundings,
      installations: { ...this.installations, infos },
      upgrade,
      settings: settingsOf(upgrade),
      clusters,
      works: [...this.works.values()],
      claims: new Map(),
      undelivered: new Map(),
      now,
    };
    this.decision = decide(snapshot);
    const status = statusOf(snapshot, this.decision, new Map());
    upgrade.metadata.annotations["fleetsync.io/upgrade-record"] = JSON.stringify(this.decision.record);
    if (writes < 2) return;
    upgrade.status = status;
    for (const entry of this.prunes ? this.entries : []) {
      delete entry.deadline;
      delete entry.stage;
      delete entry.operatorsStatus.message;
    }
    if (writes > 2) this.#deliver(this.decision.works);
  }

  /** Lets a second pass on the clusters. `only` spares a large fleet's idle ones, and more `steps` hurry the rest. */
  passTime(only = this.clusters.keys(), steps = 1) {
    this.now += this.tick;
    for (const name of only)
      for (let left = steps; left > 0; left--) this.clusters.get(name)?.step(timestamp(this.now));
    for (const work of this.#own()) {
      const cluster = this.clusters.get(work.metadata.namespace);
      if (cluster?.isReachable) cluster.serve(work, this.now);
    }
    for (const [name, cluster] of this.clusters) {
      const manifests = this.works.get(`${name}/${name}-cluster-upgrade`)?.spec.workload.manifests ?? [];
      if (cluster.isReachable)
        cluster.isPauseRequested = manifests.some(({ metadata }) => metadata.name === poolPauseRequest.name);
    }
  }

  run(seconds) {
    for (let left = seconds; left > 0; left--) {
      this.passTime();
      this.reconcile();
    }
    return this;
  }

  until(holds) {
    for (let left = 400; left > 0; left--) if (holds(this.run(1))) return this;
    throw new Error(`it never came to that: ${JSON.stringify(this.upgrade.status)}`);
  }

  finish() {
    return this.until(() => this.hasEnded);
  }

  #own = () => [...this.works.values()].filter(({ isOwn }) => isOwn);

  #deliver(wanted) {
    const before = new Map(this.works);
    for (const { metadata } of this.#own()) this.works.delete(fullName(metadata));
    for (const work of wanted) {
      const key = fullName(work.metadata);
      const old = before.get(key);
      const generation =
        (old?.metadata.generation ?? 0) + Number(JSON.stringify(old?.spec) !== JSON.stringify(work.spec));
      const annotations = { ...work.metadata.annotations, "fleetsync.io/owner": "ManagedClustersUpgrade:default/run" };
      this.works.set(key, {
        ...work,
        metadata: { ...work.metadata, generation, annotations },
        status: old?.status,
        isOwn: true,
      });
      if (!this.started.includes(work.metadata.namespace)) this.started.push(work.metadata.namespace);
    }
    this.mostAtOnce = Math.max(this.mostAtOnce, this.busy.size);
  }
}
