import { eventually } from "../support/eventually.ts";
import { bundleKey, bundlesNamedAt, storedBundleKey, unusedBundles } from "./bundles.ts";

const tracked = ["v1 ConfigMap", "apps/v1 Deployment", "v1 Namespace", "v1 Secret"];
const housekeeping = ["events/.*", "masterleases/.*", "leases/kube-system/.*", "certificatesigningrequests/.*"];

/** What must hold whatever the fault, judged from what the watchers of etcd saw. */
export class Audit {
  #rig;
  #gone = new Map();
  #uids = new Map();
  #hooks = new Set();
  #orders = [];
  #auditedUpTo = 0;

  constructor(rig) {
    this.#rig = rig;
    for (const cluster of rig.clusters) {
      cluster.etcdWatcher.permit(...housekeeping, `${bundleKey}.*`, `${storedBundleKey}.*`);
      this.#gone.set(cluster, []);
    }
  }

  /** Keys that match may be deleted from now on, and are orphans if they remain. No other deletion is right. */
  expectGone(clusters, ...patterns) {
    for (const cluster of clusters) {
      cluster.etcdWatcher.permit(...patterns);
      this.#gone.get(cluster).push(...patterns.map((pattern) => new RegExp(`^${pattern}$`)));
    }
  }

  expectHooks(...templates) {
    for (const template of templates) this.#hooks.add(template);
  }

  /**
   * Each step is the start of a key on the hub, and then words in the value or predicates of the object. Their first
   * sightings must come in this order.
   */
  expectOrder(...steps) {
    this.#orders.push(steps);
  }

  /** Call it after an audit. Returns what makes the audit forget all that has happened on the hub since. */
  markHub() {
    const { name, etcdWatcher } = this.#rig.hub;
    const [uids, auditedUpTo, revision] = [new Map(this.#uids), this.#auditedUpTo, etcdWatcher.revision];
    return () => {
      etcdWatcher.rewind(revision);
      this.#auditedUpTo = auditedUpTo;
      for (const key of this.#uids.keys()) if (key.startsWith(`${name}:`) && !uids.has(key)) this.#uids.delete(key);
    };
  }

  /** Call it at rest. Clearing up may take `timeout` milliseconds more. */
  async violations(timeout) {
    let orphans = [];
    await eventually(
      async () => {
        orphans = await this.#orphans();
        if (orphans.length > 0) throw new Error("not yet");
      },
      timeout,
      250,
    ).catch((error) => orphans.length > 0 || Promise.reject(error));
    const { clusters, programs } = this.#rig;
    await Promise.all(clusters.map(({ etcdWatcher }) => etcdWatcher.catchUp()));
    return [
      ...orphans,
      ...clusters.flatMap(({ name, etcdWatcher }) =>
        etcdWatcher.takeWrongDeletions().map((key) => `deleted on ${name}: ${key}`),
      ),
      ...this.#deliveryViolations(),
      ...(await this.#replacements()),
      ...this.#miscountedHooks(),
      ...this.#disorders(),
      ...programs.filter(({ running }) => !running).map(({ name }) => `${name} has exited`),
    ];
  }

  async #orphans() {
    const orphans = [];
    for (const [{ name, etcdWatcher }, patterns] of this.#gone) {
      const keys = await etcdWatcher.keys();
      const left = [
        ...keys.filter((key) => patterns.some((pattern) => pattern.test(key))),
        ...unusedBundles(keys, storedBundleKey, bundlesNamedAt(this.#rig.hub.etcdWatcher, { cluster: name })),
      ];
      orphans.push(...left.map((key) => `orphan on ${name}: ${key}`));
    }
    return orphans;
  }

  /** Since the last audit: Bundles that were deleted while a Delivery named them, and works in place of Deliveries. */
  #deliveryViolations() {
    const { etcdWatcher } = this.#rig.hub;
    const isRecent = ({ revision }) => revision > this.#auditedUpTo;
    const [deletions, writes] = [etcdWatcher.deletions.filter(isRecent), etcdWatcher.writes.filter(isRecent)];
    this.#auditedUpTo = Math.max(this.#auditedUpTo, deletions.at(-1)?.revision ?? 0, writes.at(-1)?.revision ?? 0);
    const wasInUse = ({ key, revision }) =>
      key.startsWith(bundleKey) &&
      unusedBundles([key], bundleKey, bundlesNamedAt(etcdWatcher, { revision })).length === 0;
    const isSubscriptionWork = ({ key, isNew, text }) =>
      isNew && key.includes("/manifestworks/") && JSON.parse(text).metadata.labels?.["fleetsync.io/shipment"];
    return [
      ...deletions.filter(wasInUse).map(({ key }) => `deleted while in use: ${key}`),
      ...writes.filter(isSubscriptionWork).map(({ key }) => `sent as a work: ${key}`),
    ];
  }

  async #replacements() {
    const replaced = [];
    for (const { name, admin } of this.#rig.clusters) {
      for (const [apiVersion, kind] of tracked.map((type) => type.split(" "))) {
        for (const { metadata } of await admin.client.list(await admin.discovery.find(apiVersion, kind))) {
          // An agent drops its copy of a Bundle with the Delivery, and may fetch it again.
          if (`secrets/${metadata.namespace}/${metadata.name}`.startsWith(storedBundleKey)) continue;
          const key = `${name}: ${kind} ${metadata.name} in ${metadata.namespace}`;
          if ((this.#uids.get(key) ?? metadata.uid) !== metadata.uid) replaced.push(`new UID on ${key}`);
          this.#uids.set(key, metadata.uid);
        }
      }
    }
    return replaced;
  }

  #miscountedHooks() {
    const launched = this.#rig.hub.etcdWatcher.writes
      .filter(({ key, isNew }) => isNew && key.startsWith("tower.ansible.com/"))
      .map(({ text }) => JSON.parse(text).spec.job_template_name);
    return [...new Set([...this.#hooks, ...launched])].flatMap((template) => {
      const runs = launched.filter((each) => each === template).length;
      return runs === Number(this.#hooks.has(template)) ? [] : [`the hook ${template} ran ${runs} times`];
    });
  }

  #disorders() {
    const { writes } = this.#rig.hub.etcdWatcher;
    const matches = (text, word) => (typeof word === "string" ? text.includes(word) : word(JSON.parse(text)));
    const firstRevisionOf = ([start, ...words]) =>
      writes.find(({ key, text }) => key.startsWith(start) && words.every((word) => matches(text, word)))?.revision;
    return this.#orders.splice(0).flatMap((steps) => {
      const revisions = steps.map(firstRevisionOf);
      const misplaced = steps.filter((_, index) => !(revisions[index] >= (revisions[index - 1] ?? 0)));
      return misplaced.map((step) => `early or missing: ${step.map((word) => word.name ?? word).join(" ")}`);
    });
  }
}
