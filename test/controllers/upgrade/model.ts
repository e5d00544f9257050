import { timestamp } from "../../../src/api/conditions.ts";
import { fullName, refOf } from "../../../src/api/object.ts";
import { summarizeUpgrade } from "../../../src/api/upgrade/managed-clusters-upgrade.ts";
import { decide } from "../../../src/controllers/upgrade/decide.ts";
import { writeListing } from "../../../src/controllers/upgrade/operators/listing.ts";
import { settingsOf } from "../../../src/controllers/upgrade/settings.ts";
import { statusOf } from "../../../src/controllers/upgrade/status.ts";
import { settingsFor } from "../../../src/controllers/work/configs.ts";
import { statusOf as workStatusOf } from "../../../src/controllers/work/status.ts";
import { nextOlmWrites, serviceVersionOf, versionsOf } from "../../../src/sandbox/openshift/olm-steps.ts";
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
  #served = new Map();

  constructor(name, { labels, operators = [], outcome } = {}) {
    this.managed = { kind: "ManagedCluster", metadata: { name, labels: { name, ...labels } } };
    this.version = this.put({
      apiVersion: "config.openshift.io/v1",
      kind: "ClusterVersion",
      metadata: { name: "version", annotations: { [fateAnnotation]: outcome } },
      spec: { clusterID: `id-${name}`, channel: "stable-4.9" },
    });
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

  step(now) {
    this.version.status = nextVersionStatus(this.version, "4.9.21", now);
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
        Object.assign(object.spec, manifest.spec);
      }
      if (ref.kind === "ClusterRole") object = manifest;
      if (ref.kind === "ConfigMap") {
        const names = this.all("Subscription").map(({ metadata }) => fullName(metadata));
        object = { ...manifest, data: this.listsOperators ? writeListing(names) : undefined };
      }
      return {
        item: { manifest: { object: manifest }, settings, meta: { ordinal, ...ref } },
        observed: { exists: Boolean(object), object },
      };
    });
    work.status = workStatusOf(work, reports, undefined, now);
  }
}

export class Model {
  now = Date.parse("2030-01-01T00:00:00Z");
  works = new Map();
  /** Drops the status fields that the original CRD lacks. */
  prunes = false;
  /** Clusters in the order in which they first got a work. */
  started = [];
  mostAtOnce = 0;

  constructor(spec, clusters, metadata) {
    this.upgrade = upgradeOf(spec, { uid: "uid", generation: 1, annotations: {}, ...metadata });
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
    return new Set(this.#own().map(({ metadata }) => metadata.namespace));
  }
  entry = (name) => this.entries.find((entry) => entry.name === name);
  condition = (type) => this.upgrade.status.conditions.find((condition) => condition.type === type);

  edit(change) {
    this.upgrade.spec = { ...this.upgrade.spec, ...change };
    this.upgrade.metadata.generation++;
  }

  /** One pass of the hub. With `writes` of 1 or 2 it is killed after the record, or after the status. */
  reconcile(writes = 3) {
    if (this.hasEnded) return this.#deliver([]);
    const { upgrade, now } = this;
    const clusters = [...this.clusters.values()].map(({ managed }) => managed);
    const snapshot = {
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
      delete entry.operatorsStatus.message;
    }
    if (writes > 2) this.#deliver(this.decision.works);
  }

  /** Lets a second pass on the clusters. `only` spares a large fleet's idle ones, and more `steps` hurry the rest. */
  passTime(only = this.clusters.keys(), steps = 1) {
    this.now += 1000;
    for (const name of only)
      for (let left = steps; left > 0; left--) this.clusters.get(name)?.step(timestamp(this.now));
    for (const work of this.#own()) {
      const cluster = this.clusters.get(work.metadata.namespace);
      if (cluster?.isReachable) cluster.serve(work, this.now);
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
      const annotations = { "fleetsync.io/owner": "ManagedClustersUpgrade:default/run" };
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
