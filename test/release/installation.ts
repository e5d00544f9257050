import { execFile } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { bundleKey, deliveryKey, storedBundleKey } from "../chaos/bundles.ts";
import { EtcdWatcher } from "../chaos/etcd-watcher.ts";
import { Program } from "../chaos/program.ts";
import { createSource, NamespaceClient, SubscriptionClient, waitFor } from "../support/black-box.ts";
import { eventually } from "../support/eventually.ts";
import { startGitHost } from "../support/git-host.ts";
import { connect, startPlane } from "../support/plane.ts";

const managedClusterType = "cluster.open-cluster-management.io/v1 ManagedCluster";
export const workType = "work.open-cluster-management.io/v1 ManifestWork";
const objectTypes = ["ConfigMap", "Secret", "apps/v1 Deployment", "batch/v1 Job"];

/**
 * A hub and the managed clusters `east` and `west`, whose programs run as processes of any release. A `release` is the
 * path of its `fleetsync`. The hub lives on `west`.
 */
export class Installation {
  clusters = {};
  #cleanups = new Cleanups();
  #programs = {};
  #starts = 0;
  #namespaces;
  stop = this.#cleanups.run;

  /** `namespaces` are those that will have Subscriptions. */
  async start(release, namespaces) {
    this.#namespaces = namespaces;
    const scratch = scratchFolder();
    this.folder = scratch.path;
    this.gitHost = await startGitHost(join(this.folder, "repos"));
    this.#cleanups.add(scratch.remove, this.gitHost.stop);
    await Promise.all(["east", "west"].map((name) => this.#startCluster(name)));
    this.hub = this.on("west");

    await this.startHub(release);
    writeFileSync(join(this.folder, "bootstrap"), await this.command(release, "clusters", "token"));
    await this.startAgents(release);
    await Promise.all(["east", "west"].map((name) => this.#accept(release, name)));
  }

  on = (cluster, namespace) => new NamespaceClient(this.clusters[cluster], namespace);

  async command(release, ...args) {
    const env = { ...process.env, KUBECONFIG: this.clusters.west.kubeconfig };
    return (await promisify(execFile)(process.execPath, [release, ...args], { env })).stdout;
  }

  /** Installs the release's CRDs and runs its hub, with an empty cache, as a new Pod has. */
  async startHub(release) {
    await this.command(release, "install");
    const flags = ["--trusted-namespace", this.#namespaces.join(), "--cache-dir", join(this.folder, `${this.#starts}`)];
    await this.#startProgram("hub", "west", release, ["run", ...flags]);
  }

  startAgent(name, release) {
    const flags = ["--cluster-name", name, "--bootstrap-kubeconfig", join(this.folder, "bootstrap")];
    return this.#startProgram(name, name, release, ["agent", ...flags]);
  }

  startAgents = (release) => Promise.all(["east", "west"].map((name) => this.startAgent(name, release)));
  stopHub = () => this.#programs.hub.stop("TERM");
  stopAgents = () => Promise.all(["east", "west"].map((name) => this.#programs[name].stop("TERM")));

  /** Kills the hub, or a cluster's agent, as soon as a write to the hub's etcd from now on satisfies `isTrigger`. */
  async killOnWrite(program, isTrigger) {
    const { writes } = this.clusters.west.etcdWatcher;
    const first = writes.length;
    await eventually(() => expect(writes.slice(first).some(isTrigger), "no such write").toBe(true), 60_000, 5);
    await this.#programs[program].stop("KILL");
  }

  keepLogs(folder) {
    mkdirSync(folder, { recursive: true });
    for (const name of readdirSync(this.folder).filter((each) => each.endsWith(".log")))
      copyFileSync(join(this.folder, name), join(folder, name));
  }

  /** A Subscription `app` to the folder `app` of a new repository, in a new namespace. */
  async subscribe(namespace, files, placement, annotations) {
    const hub = this.hub.in(namespace);
    await hub.createNamespace();
    const repository = await createSource(hub, this.gitHost, files);
    return new SubscriptionClient(hub, repository, "app").create({ annotations, spec: { placement } });
  }

  /** The state of each object in the Subscriptions' namespaces, by "CLUSTER NAMESPACE/NAME". */
  async objects() {
    const objects = {};
    for (const cluster of ["east", "west"]) {
      for (const type of objectTypes) {
        for (const { metadata, data, spec } of await this.on(cluster).list(type)) {
          const { namespace, name, uid, resourceVersion: version, labels } = metadata;
          if (this.#namespaces.includes(namespace))
            objects[`${cluster} ${namespace}/${name}`] = { uid, version, content: { labels, data, spec } };
        }
      }
    }
    return objects;
  }

  /** The state of each work's spec, by "CLUSTER NAMESPACE work N", or by "CLUSTER NAME" if it was written by hand. */
  async works() {
    const entries = (await this.hub.list(workType)).map(({ metadata: { namespace, name, uid, generation } }) => [
      `${namespace} ${name.replace(/-app-\w+-/, " work ")}`,
      { uid, version: generation },
    ]);
    return Object.fromEntries(entries);
  }

  /** The Deliveries, by "CLUSTER NAMESPACE". */
  async deliveries() {
    const found = await this.hub.list("fleetsync.io/v1 Delivery");
    return Object.fromEntries(
      found.map((each) => [`${each.metadata.namespace} ${each.spec.subscription.split("/")[0]}`, each]),
    );
  }

  /** Everything else that was deleted from either cluster's etcd since the last call, as "CLUSTER KEY". */
  async takeDeletions() {
    const deletions = [];
    for (const [name, { etcdWatcher }] of Object.entries(this.clusters)) {
      await etcdWatcher.catchUp();
      deletions.push(...etcdWatcher.takeWrongDeletions().map((key) => `${name} ${key}`));
    }
    return deletions.sort();
  }

  /** The agents' stored credentials, and the requests for new ones. */
  async credentials() {
    const stored = (name) => this.on(name, "open-cluster-management-agent").data("hub-kubeconfig-secret", "Secret");
    const requests = await this.hub.names("certificates.k8s.io/v1 CertificateSigningRequest");
    return { east: await stored("east"), west: await stored("west"), requests };
  }

  async #startCluster(name) {
    const plane = await startPlane({ name, bare: true });
    const admin = connect(plane.kubeconfig);
    this.#cleanups.add(plane.stop, () => admin.close());
    const etcdWatcher = await new EtcdWatcher(plane.etcd).start();
    this.#cleanups.add(etcdWatcher.stop);
    // The API server expires its own lease.
    etcdWatcher.permit("masterleases/.*");
    // What carries the objects comes and goes. `works` and `deliveries` show it.
    etcdWatcher.permit(
      "work.open-cluster-management.io/.*",
      ...[deliveryKey, bundleKey, storedBundleKey].map((key) => `${key}.*`),
    );
    // So do an agent's records of a Delivery.
    etcdWatcher.permit("fleetsync.io/inventories/delivery-.*", "secrets/[^/]+/fleetsync-delivery-.*");
    this.clusters[name] = { ...plane, admin, etcdWatcher };
  }

  async #startProgram(name, cluster, release, args) {
    const { kubeconfig } = this.clusters[cluster];
    const program = new Program(
      `${name}-${this.#starts++}`,
      this.folder,
      [...args, "--kubeconfig", kubeconfig],
      [],
      release,
    );
    this.#programs[name] = program;
    this.#cleanups.add(program.stop);
    await program.start();
  }

  async #accept(release, name) {
    await this.command(release, "clusters", "accept", name, "--wait", "2m");
    const available = expect.objectContaining({ type: "ManagedClusterConditionAvailable", status: "True" });
    await waitFor(async () =>
      expect((await this.hub.get(managedClusterType, name)).status.conditions).toContainEqual(available),
    );
  }
}
