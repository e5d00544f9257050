import { expect, test } from "vitest";
import { formatJobMessage } from "../../src/api/curator/job-message.ts";
import { refKey } from "../../src/api/object.ts";
import { MemoryInventory } from "../../src/apply/inventory/store.ts";
import { summarize } from "../../src/apply/live/live-object.ts";
import { prune } from "../../src/apply/sync/prune.ts";
import { Retries } from "../../src/apply/sync/retries.ts";
import { systemClock } from "../../src/kube/clock.ts";
import { createLogger } from "../../src/kube/log.ts";

/** The order of the steps, at moments that real controllers pass too quickly. curator/from-git.ts has the whole flow. */

const groups = {
  Secret: "",
  ManagedCluster: "cluster.open-cluster-management.io",
  ClusterCurator: "cluster.open-cluster-management.io",
  ClusterDeployment: "hive.openshift.io",
  Cluster: "cluster.x-k8s.io",
};
const [owner, earlier, later] = ["fleet/clusters", "2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z"];
const refOf = (kind) => ({
  group: groups[kind],
  kind,
  namespace: kind === "ManagedCluster" ? "" : "east",
  name: "east",
});

/** One object of each kind. Finalizers hold the kinds in `held`. */
function hub(...held) {
  const inventory = new MemoryInventory();
  const objects = {};
  for (const kind of Object.keys(groups)) {
    objects[kind] = { apiVersion: "v1", kind, metadata: { name: "east", uid: kind, creationTimestamp: earlier } };
    inventory.set({ ...refOf(kind), version: "v1", uid: kind });
  }
  objects.ClusterCurator.spec = { destroy: { prehook: [{ name: "drain" }] } };
  const client = {
    get: async ({ kind }) => objects[kind],
    patch: async ({ kind }, _, { spec }) => Object.assign(objects[kind].spec, spec),
    async delete({ kind }) {
      if (held.includes(kind)) objects[kind].metadata.deletionTimestamp = later;
      else delete objects[kind];
    },
  };
  const discovery = { findAnyVersion: async (group, kind) => ({ group, kind }) };
  const pass = {
    cluster: { discovery, clock: systemClock, log: createLogger("silent") },
    policy: { client, owner, refuseDeletion() {} },
    inventory,
    retries: new Retries(),
    signal: new AbortController().signal,
    view: async () => ({ get() {}, summarize: (object) => ({ ...summarize(object, false), owner }) }),
    follow() {},
  };
  return {
    objects,
    /** An approved sync of a revision that lacks these kinds. Returns what it waits for. */
    async without(...removed) {
      const kept = Object.keys(groups).filter((kind) => !removed.includes(kind));
      const declared = new Map(kept.map((kind) => [refKey(refOf(kind)), {}]));
      const order = { source: "a test", names: [], scope: "Revision" };
      const { failed } = await prune(pass, declared, { order, findNextOwners: async () => new Map() });
      return failed.map(({ message }) => message).join();
    },
    reportDestroy(status, reason) {
      const message = formatJobMessage("curator-job-1", "destroy");
      const conditions = [{ type: "clustercurator-job", status, reason, message, lastTransitionTime: later }];
      objects.ClusterCurator.status = { conditions };
      objects.ClusterCurator.spec.desiredCuration = undefined;
    },
  };
}

test("a removal detaches, then waits for a running destroy, even one that is no longer asked for", async () => {
  const { objects, without, reportDestroy } = hub("ManagedCluster");
  const sync = () => without("Secret", "ManagedCluster", "ClusterDeployment", "ClusterCurator");
  for (const _ of [1, 2]) expect(await sync()).toContain("it is being detached");
  expect(objects.ClusterCurator.spec.desiredCuration).toBeUndefined();
  delete objects.ManagedCluster;
  expect(await sync()).toBe("it is running its destroy");
  expect(objects.ClusterCurator.spec.desiredCuration).toBe("destroy");

  reportDestroy("False", "Job_has_finished");
  expect(await sync()).toBe("it is running its destroy");
  expect(objects).toHaveProperty("ClusterDeployment");
  delete objects.ClusterDeployment;
  expect(await sync()).toBe("it is running its destroy");
  reportDestroy("True", "Job_failed");
  expect(await sync()).toContain("fleetsync curations retry east/east");
  expect(objects).toHaveProperty("Secret");

  reportDestroy("True", "Job_has_finished");
  expect(await sync()).toBe("");
  expect(Object.keys(objects)).toEqual(["Cluster"]);
});

test("credentials that a later revision removes wait for their cluster too", async () => {
  const { objects, without } = hub("ClusterDeployment");
  await without("ClusterDeployment");
  await without("ClusterDeployment");
  expect(await without("ClusterDeployment", "Secret")).toBe("it is being destroyed");
  expect(objects).toHaveProperty("Secret");
  delete objects.ClusterDeployment;
  expect(await without("ClusterDeployment", "Secret")).toBe("");
  expect(objects).not.toHaveProperty("Secret");
});

test.each([[[]], [["Cluster"]]])(
  "a curator that leaves with %j does not destroy a cluster that stays",
  async (more) => {
    const { objects, without } = hub();
    const { spec } = objects.ClusterCurator;
    expect(await without("ClusterCurator", ...more)).toBe("");
    expect(spec.desiredCuration).toBeUndefined();
    expect(objects).not.toHaveProperty("ClusterCurator");
  },
);
