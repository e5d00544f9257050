import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect } from "vitest";
import { ansibleJobs } from "../../../src/api/ansible-job.ts";
import { findCondition } from "../../../src/api/conditions.ts";
import { clusterCurators } from "../../../src/api/curator/cluster-curator.ts";
import { progressOf } from "../../../src/api/curator/progress.ts";
import { retryTokenOf, runOf } from "../../../src/api/curator/run.ts";
import { managedClusters } from "../../../src/api/registration/managed-cluster.ts";
import { jobs } from "../../../src/controllers/curator/job.ts";
import { loadClusterAccess } from "../../../src/kube/kubeconfig.ts";
import { simulateAnsible } from "../../../src/sandbox/ansible.ts";
import { Cleanups } from "../../../src/sandbox/cleanups.ts";
import { simulateProvisioning } from "../../../src/sandbox/provisioning/index.ts";
import { runOwnWorkloads } from "../../../src/sandbox/runner/runner.ts";
import { eventually } from "../../support/eventually.ts";
import { useOwnWorld } from "../../support/own-plane.ts";
import { connect } from "../../support/plane.ts";
import { cloudOf, fateAnnotation, managedCluster, sandboxImage } from "../../support/provisioning.ts";
import { runJobsInProcess } from "./job-runner.ts";

export const paused = { "hive.openshift.io/reconcile-pause": "true" };

export const curator = (name, spec, { namespace = name, annotations, labels } = {}) => ({
  apiVersion: "cluster.open-cluster-management.io/v1beta1",
  kind: "ClusterCurator",
  metadata: { name, namespace, annotations, labels },
  spec,
});

export const hooks = (...names) => names.map((name) => ({ name }));

/** An overrideJob. A string stands for a built-in step. */
export const override = (...containers) => ({
  spec: {
    template: {
      spec: {
        initContainers: containers.map((each) =>
          typeof each === "string" ? { name: each, command: ["./curator", each] } : each,
        ),
      },
    },
  },
});

/** A hub with simulated Hive, HyperShift and Ansible. Only the clusters `east` and `west` get API servers. */
export function useCuratorWorld(crds = () => []) {
  const world = useOwnWorld(
    () => ({ crds: crds() }),
    (self) => ({
      controllers: ["*"],
      watchNamespace: ["*"],
      trustedNamespace: ["fleetsync-system"],
      curatorImage: sandboxImage,
      hubUrl: loadClusterAccess(self).cluster.server,
    }),
  );
  const cleanups = new Cleanups();
  let gate: Promise<void>;
  let stopRunner: () => Promise<void>;

  beforeAll(async () => {
    const cluster = connect(world.kubeconfig);
    world.cloud = cloudOf(world.tools, world.folder, ["east", "west"]);
    const provide = world.cloud.provide.bind(world.cloud);
    world.cloud.provide = async (order) => (await Promise.all([provide(order), gate]))[0];
    cleanups.add(() => cluster.close());
    cleanups.add(...(await Promise.all([simulateAnsible(cluster), simulateProvisioning(cluster, world.cloud)])));
    cleanups.add(() => stopRunner());
    await world.runJobs("in-process");

    // The hub goes through a proxy, and gives agents its own kubeconfig's authority.
    const authority = `"certificate-authority-data":"${cluster.access.cluster.caData}","server"`;
    writeFileSync(world.api.kubeconfig, readFileSync(world.api.kubeconfig, "utf8").replace('"server"', authority));
    await world.restartHub();
  });
  beforeEach(() => {
    world.api.intercept = ({ query }) => query.set("fieldValidation", "Strict");
  });
  afterAll(cleanups.run);

  return Object.assign(world, {
    async runJobs(how) {
      await stopRunner?.();
      world.runner = how === "in-process" ? runJobsInProcess(world.admin, world.kubeconfig) : undefined;
      stopRunner = world.runner?.stop ?? runOwnWorkloads(world.admin, join(world.folder, "pods"));
    },
    /** Keeps installs from finishing until the returned function is called. */
    holdInstalls() {
      let open: () => void;
      gate = new Promise((resolve) => {
        open = resolve;
      });
      cleanups.add(open);
      return open;
    },
    curation: (name, namespace = name) => new Curation(world, name, namespace),
    /** Stands in for an import, for a cluster with no API server. */
    async pretendImported(name) {
      await world.admin.client.apply(managedClusters, managedCluster(name, { accepted: false }));
      const available = {
        type: "ManagedClusterConditionAvailable",
        status: "True",
        reason: "Test",
        message: "",
        lastTransitionTime: "2026-01-01T00:00:00Z",
      };
      const patch = { status: { conditions: [available] } };
      await world.admin.client.patch(managedClusters, { name }, patch, { subresource: "status" });
    },
  });
}

/** One curator, and what belongs to it. */
class Curation {
  #lastEnded;

  constructor(world, name, namespace) {
    Object.assign(this, { world, name, namespace, client: world.admin.client });
  }

  get = (resource = clusterCurators, name = this.name) =>
    this.client.get(resource, { namespace: this.namespace, name });
  patch = (patch, resource = clusterCurators, name = this.name) =>
    this.client.patch(resource, { namespace: this.namespace, name }, patch, { manager: "user" });
  jobs = () => this.#owned(jobs);
  hooks = () => this.#owned(ansibleJobs);
  templates = async () =>
    (await this.hooks()).map(({ spec }) => spec.job_template_name ?? spec.workflow_template_name).sort();

  async #owned(resource) {
    const all = await this.client.list(resource, { namespace: this.namespace });
    return all.filter(({ metadata }) => metadata.ownerReferences?.[0].name === this.name);
  }

  /** Waits for a condition that matches, and returns the curator. */
  shows = (type, expected) =>
    eventually(async () => {
      const found = await this.get();
      const conditions = found?.status?.conditions;
      expect(findCondition(conditions, type), JSON.stringify(conditions)).toMatchObject(expected);
      return found;
    }, 90_000);

  /** Returns what the command says. */
  async retry() {
    const { status, stdout, stderr } = await this.world.fleetsync(
      "curations",
      "retry",
      `${this.namespace}/${this.name}`,
    );
    if (status !== 0) throw new Error(stderr);
    return stdout;
  }

  /** Waits for the end of a run that has not been waited for yet. */
  async ends(state, message = "") {
    const found = await eventually(async () => {
      const current = await this.get();
      expect(runOf(current)?.state, JSON.stringify(current.status)).toMatch(/Succeeded|Failed/);
      expect(retryTokenOf(runOf(current))).not.toBe(this.#lastEnded);
      return current;
    }, 90_000);
    this.#lastEnded = retryTokenOf(runOf(found));
    const progress = progressOf(found);
    expect(progress, progress.message).toMatchObject({ state, message: expect.stringContaining(message) });
    return { ...found, steps: progress.steps.map((step) => `${step.name} ${step.state}`) };
  }

  /** Waits until the hook of this template is running, and returns a way to choose its end. */
  async hook(template) {
    const { metadata } = await eventually(async () => {
      const found = (await this.hooks()).find(
        ({ spec, status }) => spec.job_template_name === template && !status?.isFinished,
      );
      expect(found).toBeDefined();
      return found;
    });
    await this.shows(metadata.name, { status: "False", message: expect.stringContaining("https://") });
    return (fate) => this.patch({ metadata: { annotations: { [fateAnnotation]: fate } } }, ansibleJobs, metadata.name);
  }
}
