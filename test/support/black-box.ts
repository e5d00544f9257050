/** Drives fleetsync through the Kubernetes API and Git alone, for tests that must outlast any change to its insides. */

import { join } from "node:path";
import { expect } from "vitest";
import { kubectlFor } from "../../src/sandbox/kubectl.ts";
import { Repository } from "../../src/sandbox/repository.ts";
import { eventually } from "./eventually.ts";
import { channel, ocm, subscription, yaml } from "./manifests.ts";
import { resourceOf } from "./plane.ts";

/** Polls more slowly than `eventually`, and for longer, since several tests wait at once, and their builds queue. */
export const waitFor = (check) => eventually(check, 120_000, 150);

/** One namespace of one cluster. A `type` is a kind, after its API version unless that is v1: "apps/v1 Deployment". */
export class NamespaceClient {
  /** `cluster` is `{ admin, kubeconfig, tools }`. */
  constructor(cluster, namespace) {
    Object.assign(this, { cluster, namespace, client: cluster.admin.client });
  }

  in = (namespace) => new NamespaceClient(this.cluster, namespace);

  get = async (type, name) => this.client.get(await this.#resource(type), this.#target(name));
  list = async (type) => this.client.list(await this.#resource(type), { namespace: this.namespace });
  names = async (type = "ConfigMap") => (await this.list(type)).map(({ metadata }) => metadata.name).sort();
  uid = async (type, name) => (await this.get(type, name)).metadata.uid;
  data = async (name, type = "ConfigMap") => (await this.get(type, name))?.data;
  exists = async (type, name) => {
    const object = await this.get(type, name);
    return object !== undefined && !object.metadata.deletionTimestamp;
  };

  /** A merge patch, by default under the field manager of `kubectl edit`. */
  patch = async (type, name, patch, options) =>
    this.client.patch(await this.#resource(type), this.#target(name), patch, { manager: "kubectl-edit", ...options });
  delete = async (type, name, propagationPolicy) =>
    this.client.delete(await this.#resource(type), this.#target(name), {}, propagationPolicy);

  /** Creates the objects in order, and waits until the kind of each CRD among them is served. */
  async create(...objects) {
    for (const object of objects) {
      const resource = await this.#resource(`${object.apiVersion} ${object.kind}`);
      const metadata = { ...object.metadata, namespace: resource.namespaced ? this.namespace : undefined };
      await this.client.create(resource, { ...object, metadata }, { manager: "test" });
      if (object.kind !== "CustomResourceDefinition") continue;
      const { group, versions, names } = object.spec;
      await waitFor(() => this.list(`${group}/${versions[0].name} ${names.kind}`));
    }
  }

  createNamespace = () => this.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: this.namespace } });

  kubectl = (args, input) =>
    kubectlFor(this.cluster.tools.kubectl, this.cluster.kubeconfig)(["-n", this.namespace, ...args], input);
  kubectlApply = (...objects) => this.kubectl(["apply", "-f", "-"], yaml(...objects));

  #target = (name) => ({ namespace: this.namespace, name });

  #resource = (type) => resourceOf(this.cluster.admin, type);
}

/** Serves the files as a repository that is named after the namespace of `hub`, and creates the Channel `source`. */
export async function createSource(hub, gitHost, files) {
  const repository = await Repository.create(join(gitHost.root, hub.namespace));
  await repository.commit(files);
  await hub.create(channel("source", `${gitHost.url}/${hub.namespace}`));
  return repository;
}

const subscriptionType = `${ocm}/v1 Subscription`;

/** A Subscription to the Channel `source`, by default to the folder with its own name. */
export class SubscriptionClient {
  constructor(hub, repository, name) {
    Object.assign(this, { hub, repository, name, namespace: hub.namespace });
  }

  async create(options) {
    await this.hub.create(subscription(this.name, "source", { path: this.name, ...options }));
    return this;
  }

  get = () => this.hub.get(subscriptionType, this.name);
  patch = (patch) => this.hub.patch(subscriptionType, this.name, patch);
  annotate = (annotations) => this.patch({ metadata: { annotations } });
  resume = () => this.patch({ metadata: { labels: { "subscription-pause": null } } });

  async pause() {
    await this.patch({ metadata: { labels: { "subscription-pause": "true" } } });
    await this.status({ message: "Paused" });
  }

  async delete(propagationPolicy) {
    await this.hub.delete(subscriptionType, this.name, propagationPolicy);
    await waitFor(async () => expect(await this.get()).toBeUndefined());
  }

  /** Commits, and edits the Channel so that it is fetched. A manual sync would also repair and recreate objects. */
  async push(changes) {
    const revision = await this.repository.commit(changes);
    const annotations = { "example.com/pushed": revision };
    await this.hub.patch(`${ocm}/v1 Channel`, "source", { metadata: { annotations } });
    return revision;
  }

  /** Pushes, and waits until that commit is Ready. */
  async sync(changes) {
    await this.push(changes);
    await this.ready();
  }

  /** Waits for a status that matches, and returns it. */
  status(expected = {}) {
    return waitFor(async () => {
      const { status } = await this.get();
      expect(status, JSON.stringify(status?.conditions)).toMatchObject(expected);
      return status;
    });
  }

  /** Waits for a condition that matches, in a status about the newest commit, and returns it. */
  async condition(type, expected) {
    const attemptedRevision = await this.repository.git("rev-parse", "HEAD");
    const conditions = expect.arrayContaining([expect.objectContaining({ type, ...expected })]);
    return (await this.status({ attemptedRevision, conditions })).conditions.find((each) => each.type === type);
  }

  ready = () => this.condition("Ready", { status: "True" });
  healthy = () => this.condition("Healthy", { status: "True" });

  /** Waits until not Ready for this reason, and returns the message. */
  notReady = async (reason) => (await this.condition("Ready", { status: "False", reason })).message;

  /** The Ready condition as it is now: "Ready", or else its reason and message. */
  async readiness() {
    const ready = (await this.get()).status?.conditions?.find(({ type }) => type === "Ready");
    return ready?.status === "True" ? "Ready" : `${ready?.reason}: ${ready?.message}`;
  }
}

/** The files of a chart named `shop`. */
export const chartFiles = (templates, folder = "app") => ({
  [`${folder}/Chart.yaml`]: yaml({ apiVersion: "v2", name: "shop", version: "1.0.0" }),
  ...Object.fromEntries(Object.entries(templates).map(([name, text]) => [`${folder}/templates/${name}`, text])),
});
