import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { clusterCondition, managedClusters } from "../../src/api/registration/managed-cluster.ts";
import { endpointOf } from "../../src/controllers/registration/agent/hub-kubeconfig.ts";
import { loadClusterAccess } from "../../src/kube/kubeconfig.ts";
import { bootstrapKubeconfig } from "../../src/runtime/bootstrap-kubeconfig.ts";
import { simulateAnsible } from "../../src/sandbox/ansible.ts";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { simulateOpenShift } from "../../src/sandbox/openshift/index.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { simulateProvisioning } from "../../src/sandbox/provisioning/index.ts";
import { Repository } from "../../src/sandbox/repository.ts";
import { runOwnWorkloads } from "../../src/sandbox/runner/runner.ts";
import { eventually } from "../support/eventually.ts";
import { startGitHost } from "../support/git-host.ts";
import { channel, subscription } from "../support/manifests.ts";
import { connect, startPlane } from "../support/plane.ts";
import { sandboxImage } from "../support/provisioning.ts";
import { EtcdWatcher } from "./etcd-watcher.ts";
import { accept, Program } from "./program.ts";
import { startUnreliableProxy } from "./unreliable-proxy.ts";

export const home = "fleetsync-system";

/** The API server's cache would hide a compaction. It cannot be turned off for custom resources. */
const apiServerFlags = { "watch-cache-sizes": "configmaps#0,deployments.apps#0,jobs.batch#0" };

/** Its clusters have no API server. */
const emptyCloud = { provide: async () => {}, destroy: async () => {}, find: () => {}, stop: async () => {} };

/** Waits out any fault. */
export const despiteFaults = (check) => eventually(check, 360_000, 200);

/**
 * Two replicas of the hub, and the clusters `east` and `west` with an agent each. The hub lives on `west`.
 * The product reaches API servers only through proxies; the test and the simulators go around them.
 */
export class Rig {
  #cleanups = new Cleanups();
  #plainHubs = 0;
  stop = this.#cleanups.run;

  async start() {
    const scratch = scratchFolder();
    this.folder = scratch.path;
    this.git = await startGitHost(join(this.folder, "repos"));
    this.#cleanups.add(scratch.remove, this.git.stop);
    this.clusters = await Promise.all([this.#startCluster("east", true), this.#startCluster("west", false)]);
    this.hub = this.clusters[1];
    const { admin, proxy } = this.hub;

    const access = loadClusterAccess(proxy);
    const podsByProxy = Object.create(admin, { access: { value: access } });
    this.#cleanups.add(...(await Promise.all([simulateAnsible(admin), simulateProvisioning(admin, emptyCloud)])));
    this.#cleanups.add(runOwnWorkloads(podsByProxy, join(this.folder, "logs", "pods")));

    const bootstrap = join(this.folder, "bootstrap");
    writeFileSync(bootstrap, (await bootstrapKubeconfig(admin, endpointOf(access))).text);
    this.caches = [0, 1].map((index) => join(this.folder, `cache${index}`));
    const run = ["run", "--leader-elect", "--curator-image", sandboxImage];
    this.replicas = this.caches.map((cache, index) =>
      this.#program(`hub${index}`, proxy, ...run, "--cache-dir", cache),
    );
    this.agents = this.clusters.map(({ name, proxy }) =>
      this.#program(name, proxy, "agent", "--cluster-name", name, "--bootstrap-kubeconfig", bootstrap),
    );
    this.programs = [...this.replicas, ...this.agents];
    await Promise.all(this.programs.map((program) => program.start()));
    await Promise.all(this.clusters.map((cluster) => this.#join(cluster)));
  }

  /** Applies objects to the hub, as a user who tries until the API server answers. */
  async apply(...objects) {
    const { client, discovery } = this.hub.admin;
    for (const object of objects) {
      await despiteFaults(async () =>
        client.apply(await discovery.find(object.apiVersion, object.kind), object, { manager: "user" }),
      );
    }
  }

  /** A repository, and a Subscription of the same name to its folder `app`. */
  async subscribe(name, files, options = {}) {
    const repository = await Repository.create(join(this.git.root, name));
    await repository.commit(files);
    await this.apply(
      channel(name, `${this.git.url}/${name}`, { namespace: home, annotations: { "fleetsync.io/schedule": "1s" } }),
      subscription(name, name, { namespace: home, path: "app", ...options }),
    );
    return repository;
  }

  /** A hub as an operator might start one by mistake: with no election, and a cache of its own. */
  plainHub() {
    const name = `plain${++this.#plainHubs}`;
    return this.#program(name, this.hub.proxy, "run", "--cache-dir", join(this.folder, name));
  }

  leader(among = this.replicas) {
    return despiteFaults(async () => {
      for (const replica of among) if ((await replica.metric("fleetsync_leader")) === 1) return replica;
      throw new Error("no replica leads");
    });
  }

  keepLogs(folder) {
    cpSync(join(this.folder, "logs"), folder, { recursive: true });
  }

  async #startCluster(name, bare) {
    const plane = await startPlane({ name, bare, apiServerFlags });
    const admin = connect(plane.kubeconfig);
    this.#cleanups.add(plane.stop, () => admin.close());
    const proxy = await startUnreliableProxy({ ...plane, admin });
    this.#cleanups.add(proxy.stop, await simulateOpenShift(admin, { stepInterval: 100, operators: [] }));
    return { ...plane, name, admin, proxy, etcdWatcher: new EtcdWatcher(plane.etcd) };
  }

  #program(name, { kubeconfig }, ...args) {
    mkdirSync(join(this.folder, "logs"), { recursive: true });
    const program = new Program(name, join(this.folder, "logs"), [...args, "--kubeconfig", kubeconfig]);
    this.#cleanups.add(program.stop);
    return program;
  }

  async #join({ name, etcdWatcher }) {
    const { admin } = this.hub;
    await accept(admin, name);
    await admin.client.patch(managedClusters, { name }, { metadata: { labels: { site: name } } });
    await despiteFaults(async () => {
      const cluster = await admin.client.get(managedClusters, { name });
      expect(clusterCondition(cluster, "available")?.status).toBe("True");
    });
    await etcdWatcher.start();
    this.#cleanups.add(etcdWatcher.stop);
  }
}
