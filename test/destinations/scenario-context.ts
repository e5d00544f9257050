import { expect } from "vitest";
import { createSource, SubscriptionClient, waitFor } from "../support/black-box.ts";
import { fleetsync } from "../support/cli.ts";
import { binding } from "../support/fleet-world.ts";

/** What a scenario is given. Nothing in it tells one destination from another. */
export class ScenarioContext {
  outcomes = 0;
  #destination;
  #difference;
  #hub;
  #gitHost;
  #repository;

  /** `hub` and `cluster` are clients for the scenario's namespace, on the hub and where the objects arrive. */
  constructor({ destination, difference, hub, cluster, gitHost }) {
    this.#destination = destination;
    this.#difference = difference;
    this.#hub = hub;
    this.#gitHost = gitHost;
    this.cluster = cluster;
    /** No other scenario has this name, so it also serves for cluster-scoped objects and API groups. */
    this.namespace = hub.namespace;
  }

  async createNamespace() {
    await this.#hub.createNamespace();
    await this.#hub.create(binding());
    if (this.cluster.client !== this.#hub.client) await this.cluster.createNamespace();
  }

  /** Commits the files, and subscribes `app` to the folder of that name. */
  subscribe = async (files, options) => {
    this.#repository = await createSource(this.#hub, this.#gitHost, files);
    return this.subscribeAlso("app", options);
  };

  /** Another Subscription to the same repository and destination. */
  subscribeAlso = (name, { annotations, labels, spec } = {}) =>
    new SubscriptionClient(this.#hub, this.#repository, name).create({
      labels,
      annotations: { ...this.#destination.annotations, ...annotations },
      spec: { ...spec, placement: this.#destination.placement },
    });

  /** Runs the command against the hub, and returns its output. */
  fleetsync = async (...args) => {
    const env = { KUBECONFIG: this.#hub.cluster.kubeconfig };
    const { status, stdout, stderr } = await fleetsync(["-n", this.namespace, ...args], { env });
    expect(status, stderr).toBe(0);
    return stdout;
  };

  /** What `fleetsync plan` prints for a Subscription that has changes to make. */
  planOf = async (name) => {
    const env = { KUBECONFIG: this.#hub.cluster.kubeconfig };
    const { status, stdout, stderr } = await fleetsync(["-n", this.namespace, "plan", name], { env });
    expect(status, stdout + stderr).toBe(1);
    return stdout;
  };

  /**
   * The scenario's main assertion: waits until `observe` gives `right`. Where a difference is listed, it waits for the
   * listed observation instead, so a difference that is fixed fails until it leaves the list.
   */
  expectOutcome = async (observe, right) => {
    this.outcomes++;
    const difference = this.#difference;
    if (!difference) return waitFor(async () => expect(await observe()).toEqual(right));
    const hint = `differences.ts says "${difference.instead}" If that is fixed, remove the entry`;
    await waitFor(async () => {
      const observed = await observe();
      expect(observed, hint).toEqual(difference.observed);
      expect(observed, hint).not.toEqual(right);
    });
  };
}
