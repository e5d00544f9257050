import { DesiredObjects } from "../../../src/apply/works/desired-objects.ts";
import { manifestsOf, newestProgress } from "../../../src/apply/works/work.ts";
import { diffWorks } from "../../../src/apply/works/work-diff.ts";
import { healthOfSent, progressOfSent } from "../../../src/subscription/fleet/cluster-state.ts";
import { decideFleet } from "../../../src/subscription/fleet/decide.ts";
import { DepartureTimer } from "../../../src/subscription/fleet/departures.ts";
import { rolloutSettingsOf } from "../../../src/subscription/fleet/rollout/settings.ts";
import { compareWorks } from "../../../src/subscription/fleet/works/compare.ts";
import { updateWorks } from "../../../src/subscription/fleet/works/write.ts";
import { subscription } from "../../support/manifests.ts";

const kind = (plural) => ({ plurals: [plural], namespaced: true, hasStatus: false, expectsConditions: false });
const policy = {
  owner: "team/app",
  // With an executor no Namespace is implied, so the works hold the declared objects alone.
  executor: { namespace: "team", name: "deployer" },
  kinds: new Map([
    ["ConfigMap", kind("configmaps")],
    ["PersistentVolumeClaim", kind("persistentvolumeclaims")],
  ]),
  place: () => ({ namespace: "team" }),
};
const noOthers = {
  isInOtherWork: () => false,
  conflictOver: () => undefined,
  removalFacts: ({ isOrphaned }) => ({ isOurs: true, isProtected: isOrphaned }),
};

/** The fleet's real decision and writer, over works that are kept in memory and agents that the test plays. */
export class FleetModel {
  now = Date.parse("2026-01-01T12:00:00Z");
  record = {};
  works = new Map();
  unreachable = new Set();
  hooks = [];
  values;
  #revisions = new Map();
  #timer = new DepartureTimer();

  /** A cluster whose name starts with `canary` has the label `tier=canary`. */
  constructor(chosen, rollout = {}) {
    this.chosen = chosen;
    const annotations = Object.fromEntries(
      Object.entries(rollout).map(([key, value]) => [`fleetsync.io/rollout-${key}`, value]),
    );
    this.settings = rolloutSettingsOf(
      subscription("app", "source", { annotations, spec: { placement: { clusterSelector: {} } } }),
    );
  }

  commit(revision, ...objects) {
    const manifests = objects.map((object) => ({ object, origin: { file: `${object.metadata.name}.yaml` } }));
    this.#revisions.set(revision, new DesiredObjects(manifests, policy, new WeakMap()));
    this.revision = revision;
    return this;
  }

  observe(overrides = {}) {
    const labelsOf = (name) => (name.startsWith("canary") ? { tier: "canary" } : {});
    const leaving = [...this.works.keys()].filter((name) => !this.chosen.includes(name));
    const selected = this.chosen.map((name) => ({ metadata: { name, labels: labelsOf(name) } }));
    const leavingObjects = new Map(leaving.map((name) => [name, manifestsOf(this.works.get(name))]));
    return {
      record: this.record,
      selection: { selected, kept: [], leaving, refused: [], unknown: [], groups: [], isComplete: true },
      sent: new Map(Array.from(this.works, ([name, works]) => [name, { works }])),
      leavingObjects,
      leavingDeletions: leavingObjects,
      newest: this.#diff(this.revision),
      lastGood: this.record.rollout?.phase === "RolledBack" ? this.#diff(this.record.good) : undefined,
      settings: this.settings,
      mayPrune: true,
      handovers: new Map(),
      leavingSince: this.#timer.since(leaving, this.now),
      writeErrors: new Map(),
      activeSince: 0,
      now: this.now,
      ...overrides,
    };
  }

  async reconcile(overrides) {
    const decision = decideFleet(this.observe(overrides));
    this.record = decision.record ?? {};
    for (const update of decision.rollout?.updates ?? []) await update.diff.write(update);
    for (const cluster of decision.departures.due) this.works.delete(cluster);
    return decision;
  }

  /** The agent applies the cluster's works, and reports every object in `state`. */
  report(cluster, state = "Healthy") {
    const statusesOf = ({ manifests }) =>
      new Map(state === "Healthy" ? [] : [...manifests.keys()].map((key) => [key, { state, message: "it crashed" }]));
    const works = this.works.get(cluster).map((work) => ({ ...work, unready: statusesOf(work) }));
    this.works.set(cluster, works);
  }

  /** Reconciles, with every agent reporting Healthy, until nothing more is written. */
  async settle(overrides) {
    for (;;) {
      const decision = await this.reconcile(overrides);
      if (decision.rollout.updates.length === 0) return decision;
      for (const { cluster } of decision.rollout.updates) this.report(cluster.name);
    }
  }

  revisions() {
    return Object.fromEntries([...this.works].map(([name, works]) => [name, newestProgress(works).revision]));
  }

  namesOn(cluster) {
    return manifestsOf(this.works.get(cluster) ?? []).map(({ ref }) => ref.name);
  }

  #diff(revision) {
    const desired = this.#revisions.get(revision);
    const clusters = this.chosen.map((name) => {
      const works = this.works.get(name) ?? [];
      const sent = { works };
      const write = (plan, update) => updateWorks(this.#cache(), policy.owner, plan, update, this.now);
      const diff = compareWorks(works, desired, diffWorks(works, desired), write, this.now).finish(noOthers, undefined);
      const isUnreachable = this.unreachable.has(name);
      return { name, isUnreachable, sent, progress: progressOfSent(sent), health: healthOfSent(sent), diff };
    });
    const { hooks, values } = this;
    return { revision, source: revision, origin: revision, content: desired.digest, values, clusters, hooks };
  }

  #cache() {
    return {
      withClusterLock: (_cluster, write) => write(),
      conflictingWork: () => undefined,
      write: async ({ cluster }, _works, contents, { executor }, progress) => {
        const works = Array.from(contents, ([index, content]) => {
          const manifests = new Map(content.map((manifest) => [manifest.key, manifest]));
          return { cluster, index, progress, manifests, executor, hasAgent: true };
        });
        this.works.set(cluster, works);
      },
    };
  }
}
