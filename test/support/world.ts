import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, inject } from "vitest";
import { namespaces } from "../../src/api/builtin.ts";
import { typeMeta } from "../../src/api/object.ts";
import { subscriptions } from "../../src/api/subscription.ts";
import { createLogger } from "../../src/kube/log.ts";
import { startHub } from "../../src/runtime/hub.ts";
import { kubectlFor } from "../../src/sandbox/kubectl.ts";
import { Daemon, scratchFolder } from "../../src/sandbox/process.ts";
import { Repository } from "../../src/sandbox/repository.ts";
import { startApiProxy } from "./api-proxy.ts";
import { executable, fleetsync } from "./cli.ts";
import { eventually } from "./eventually.ts";
import { startGitHost } from "./git-host.ts";
import { channel, ocm, subscription, yaml } from "./manifests.ts";
import { connect, resourceOf } from "./plane.ts";

/**
 * One test file's corner of the shared control plane: namespaces with a prefix of their own, a Git server, and a hub
 * that serves only those namespaces and talks to the API server through a recording proxy.
 * Tests apply manifests with kubectl, as a user would. Each run of it costs a fifth of a second, so a client makes
 * namespaces, edits metadata and polls.
 */
export function useWorld(hubOptions = {}, getPlane = () => inject("plane")) {
  const world = new World(hubOptions);
  beforeAll(async () => world.start(await getPlane()));
  afterEach(() => world.tidy());
  afterAll(() => world.stop());
  return world;
}

class World {
  prefix = `t${randomBytes(3).toString("hex")}`;
  /** Named in advance, since the hub learns them from its flags. */
  #trusted = Array.from({ length: 40 }, (_, index) => `${this.prefix}-admin${index}`);
  #counter = 0;
  #trustedInUse = 0;
  #namespaces = [];
  #stopHub;

  constructor(hubOptions) {
    this.hubOptions = hubOptions;
  }

  async start({ kubeconfig, tools }) {
    this.scratch = scratchFolder();
    this.folder = this.scratch.path;
    this.kubeconfig = kubeconfig;
    this.tools = tools;
    this.admin = connect(kubeconfig);
    this.api = await startApiProxy(kubeconfig, join(this.folder, "proxy-kubeconfig"));
    this.git = await startGitHost(join(this.folder, "repos"));
    await this.startHub();
  }

  /** Runs the hub in this process, or with `asProcess` as `fleetsync run`, which `stopHub("KILL")` can kill. */
  async startHub({ asProcess = false, ...overrides } = {}) {
    const options = {
      controllers: ["subscription"],
      watchNamespace: [`${this.prefix}-*`],
      trustedNamespace: this.#trusted,
      cacheDir: join(this.folder, "cache"),
      ...(typeof this.hubOptions === "function" ? this.hubOptions(this) : this.hubOptions),
      ...overrides,
    };
    const logFile = join(this.folder, "hub.log");
    if (asProcess) {
      const flags = Object.entries(options).flatMap(([key, value]) => [
        `--${key.replace(/[A-Z]/g, "-$&").toLowerCase()}`,
        ...(value === true ? [] : [String(value)]),
      ]);
      const daemon = new Daemon(
        process.execPath,
        [executable, "run", "--kubeconfig", this.api.kubeconfig, ...flags],
        logFile,
      );
      this.#stopHub = (signal = "TERM") => daemon.stop(signal);
      return;
    }
    const cluster = connect(this.api.kubeconfig, createLogger("debug", logFile));
    this.hub = await startHub(cluster, options);
    this.#stopHub = () => this.hub.stop().then(() => cluster.close());
  }

  async stopHub(signal) {
    const stop = this.#stopHub;
    this.#stopHub = undefined;
    return stop?.(signal);
  }

  async restartHub(options) {
    await this.stopHub();
    await this.startHub(options);
  }

  hubLog() {
    return readFileSync(join(this.folder, "hub.log"), "utf8");
  }

  /** A name that no other test uses, for cluster-scoped objects and API groups. */
  unique(word = "x") {
    return `${this.prefix}-${word}${this.#counter++}`;
  }

  async namespace({ trusted = false } = {}) {
    const name = trusted ? this.#trusted[this.#trustedInUse++] : this.unique("n");
    await this.admin.client.create(namespaces, { ...typeMeta(namespaces), metadata: { name } });
    this.#namespaces.push(name);
    return name;
  }

  /** A served repository, whose `url` a Channel can name and whose `name` the Git host's records use. */
  async repository(files = {}, options = {}) {
    const name = this.unique("repo");
    const repository = await Repository.create(join(this.git.root, name), options);
    if (Object.keys(files).length > 0) await repository.commit(files);
    return Object.assign(repository, { name, url: `${this.git.url}/${name}` });
  }

  /** A namespace with a Channel `source` and a Subscription `app` to the folder `app`. It does not wait for a sync. */
  async app(files, { trusted, namespace, repository, channel: channelOptions, name = "app", ...options } = {}) {
    const app = new App(
      this,
      namespace ?? (await this.namespace({ trusted })),
      name,
      repository ?? (await this.repository(files)),
    );
    await app.apply(
      channel("source", app.repository.url, channelOptions),
      subscription(name, "source", { path: "app", ...options }),
    );
    return app;
  }

  kubectl(...args) {
    return kubectlFor(this.tools.kubectl, this.kubeconfig)(args);
  }

  apply(objects, ...flags) {
    return kubectlFor(this.tools.kubectl, this.kubeconfig)(["apply", ...flags, "-f", "-"], yaml(...objects));
  }

  fleetsync(...args) {
    return fleetsync(args, { env: { KUBECONFIG: this.kubeconfig } });
  }

  async get(type, name, namespace) {
    return this.admin.client.get(await resourceOf(this.admin, type), { namespace, name });
  }

  async list(type, selection) {
    return this.admin.client.list(await resourceOf(this.admin, type), selection);
  }

  /** Ends a test's faults and its Subscriptions, so that the next test's request counts are its own. */
  async tidy() {
    this.api.intercept = undefined;
    this.git.intercept = undefined;
    const { client } = this.admin;
    for (const namespace of this.#namespaces.splice(0)) {
      for (const { metadata } of await client.list(subscriptions, { namespace })) {
        const patch = { metadata: { labels: { "subscription-pause": "true" } } };
        await client.patch(subscriptions, metadata, patch).catch(() => {});
        if (this.#stopHub) await eventually(async () => expect(await this.#isQuiet(metadata)).toBe(true));
      }
    }
    if (!this.#stopHub) await this.startHub();
  }

  async #isQuiet(target) {
    const current = await this.admin.client.get(subscriptions, target);
    return !current || current.status?.message === "Paused" || Boolean(current.metadata.deletionTimestamp);
  }

  async stop() {
    await this.stopHub();
    await this.admin.close();
    this.api.stop();
    await this.git.stop();
    await this.scratch.remove();
  }
}

/** One Subscription, and shorthand for working in its namespace. */
export class App {
  #refreshes = 0;

  constructor(world, namespace, name, repository) {
    Object.assign(this, { world, namespace, name, repository });
  }

  kubectl = (...args) => this.world.kubectl("-n", this.namespace, ...args);
  apply = (...objects) => this.world.apply(objects, "-n", this.namespace);
  get = (type, name) => this.world.get(type, name, this.namespace);
  names = async (type = "ConfigMap") =>
    (await this.world.list(type, { namespace: this.namespace })).map(({ metadata }) => metadata.name).sort();
  subscription = () => this.get(`${ocm}/v1 Subscription`, this.name);
  details = () => this.get(`${ocm}/v1alpha1 SubscriptionStatus`, this.name);
  pause = (paused = true) => this.#edit({ labels: { "subscription-pause": String(paused) } }, "kubectl-label");

  /** As in `kubectl annotate`, `key=value` sets one and `key-` removes it. */
  annotate(...pairs) {
    const entries = pairs.map((pair) => (pair.includes("=") ? pair.split(/=(.*)/s, 2) : [pair.slice(0, -1), null]));
    return this.#edit({ annotations: Object.fromEntries(entries) }, "kubectl-annotate");
  }

  #edit(metadata, manager) {
    const { namespace, name } = this;
    return this.world.admin.client.patch(subscriptions, { namespace, name }, { metadata }, { manager });
  }

  /** Another Subscription to the same Channel. */
  async sibling(name, options) {
    await this.apply(subscription(name, "source", options));
    return new App(this.world, this.namespace, name, this.repository);
  }

  /** Asks for a sync and waits for the status that answers it, whatever that says. */
  async refresh() {
    const token = `refresh-${++this.#refreshes}`;
    await this.annotate(`${ocm}/manual-refresh-time=${token}`);
    return this.status({ observedRefresh: token });
  }

  /** Commits, then refreshes. */
  async push(changes) {
    await this.repository.commit(changes);
    return this.refresh();
  }

  /** Waits for a status that matches, and returns it. */
  status(expected = {}) {
    return eventually(async () => {
      const { status } = await this.subscription();
      expect(status, status?.reason).toMatchObject(expected);
      return status;
    });
  }

  /** Waits for a condition that matches, and returns it. */
  condition(type, expected) {
    return eventually(async () => {
      const found = (await this.subscription()).status?.conditions?.find((condition) => condition.type === type);
      expect(found, found?.message).toMatchObject(expected);
      return found;
    });
  }

  /** Waits until Ready, at the given revision if there is one. */
  async ready(revision) {
    if (revision) await this.status({ revision });
    return this.condition("Ready", { status: "True" });
  }

  /** Waits until not Ready for this reason, and returns the message. */
  async notReady(reason) {
    return (await this.condition("Ready", { status: "False", reason })).message;
  }
}
