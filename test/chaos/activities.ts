import { expect } from "vitest";
import { configMaps } from "../../src/api/builtin.ts";
import { clusterCurators } from "../../src/api/curator/cluster-curator.ts";
import { runOf } from "../../src/api/curator/run.ts";
import { clusterDeployments } from "../../src/api/provisioning/hive.ts";
import { managedClusters } from "../../src/api/registration/managed-cluster.ts";
import { subscriptions } from "../../src/api/subscription.ts";
import { clusterVersions } from "../../src/api/upgrade/cluster-version.ts";
import { managedClustersUpgrades, summarizeUpgrade } from "../../src/api/upgrade/managed-clusters-upgrade.ts";
import { releaseOf } from "../../src/sandbox/openshift/releases.ts";
import { curator, hooks, paused } from "../controllers/curator/harness.ts";
import { named, upgradeOf } from "../controllers/upgrade/model.ts";
import { configMap, deployment, yaml } from "../support/manifests.ts";
import { clusterDeployment, managedCluster, namespace } from "../support/provisioning.ts";
import { deliveryKey } from "./bundles.ts";
import { despiteFaults, home } from "./rig.ts";

/**
 * An activity is an endless generator. Each turn asks for one thing through Git, tells the audit what that may delete
 * and which hooks it must run, and yields once the clusters show the result. One that needs nothing but Git yields a
 * way to wait for that result again.
 */

const works = "work.open-cluster-management.io/manifestworks";

/** The first call subscribes, and later ones commit. Each returns the commit. */
function publisher(rig, name, options) {
  let repository;
  return async (files) => {
    if (repository) return repository.commit(files);
    repository = await rig.subscribe(name, files, options);
    return repository.git("rev-parse", "HEAD");
  };
}

/** ConfigMaps that stay and change, others that last for one turn, and a later wave that waits for a Deployment. */
function application(name, turn, size) {
  const series = (word) => Array.from({ length: size }, (_, index) => `${name}-${word}-${index}`);
  const data = { turn: `${name}-turn-${turn}.` };
  const names = [...series("kept"), ...series(`t${turn}`), `${name}-last`];
  const wave = (each) => (each.endsWith("last") ? { annotations: { "fleetsync.io/wave": "1" } } : {});
  const files = Object.fromEntries([
    ...series(`t${turn - 1}`).map((each) => [`app/${each}.yaml`, null]),
    ...names.map((each) => [`app/${each}.yaml`, yaml(configMap(each, data, wave(each)))]),
    ["app/deployment.yaml", yaml(deployment(name, { image: `example/app:${turn}` }))],
  ]);
  return { name, names, data, files, removed: `configmaps/${home}/${name}-t${turn - 1}-\\d+` };
}

function delivered(rig, clusters, { name, names, data }, revision, more = {}) {
  return despiteFaults(async () => {
    const { status } = await rig.hub.admin.client.get(subscriptions, { namespace: home, name });
    const conditions = Object.fromEntries(status.conditions.map(({ type, status }) => [type, status]));
    const expected = { revision, Ready: "True", Healthy: "True", ...more };
    expect({ ...status, ...conditions }, JSON.stringify(status)).toMatchObject(expected);
    for (const { admin } of clusters) {
      const live = await admin.client.list(configMaps, { namespace: home });
      const current = live.filter((each) => each.data?.turn === data.turn).map(({ metadata }) => metadata.name);
      expect(current.sort()).toEqual(names.toSorted());
    }
  });
}

async function* sync(rig, audit) {
  const publish = publisher(rig, "sync");
  for (let turn = 1; ; turn++) {
    const app = application("sync", turn, 8);
    audit.expectGone([rig.hub], app.removed);
    const revision = await publish(app.files);
    const isDelivered = () => delivered(rig, [rig.hub], app, revision);
    await isDelivered();
    yield isDelivered;
  }
}

const hookFile = (name, template) =>
  yaml({
    apiVersion: "tower.ansible.com/v1alpha1",
    kind: "AnsibleJob",
    metadata: { name },
    spec: { job_template_name: template },
  });

/** A Delivery whose agent has applied what it says now, and found it healthy. */
const isHealthy = ({ spec, status }) =>
  status?.digest === spec.digest && !status.failure && status.health?.reason === "Healthy";

async function* rollout(rig, audit) {
  const publish = publisher(rig, "rollout", {
    annotations: { "fleetsync.io/rollout-canary": "site=east" },
    spec: { placement: { clusterSelector: { matchExpressions: [{ key: "site", operator: "Exists" }] } } },
  });
  for (let turn = 1; ; turn++) {
    const app = application("rollout", turn, 3);
    const [before, after] = [`before-rollout-${turn}.`, `after-rollout-${turn}.`];
    audit.expectGone(rig.clusters, app.removed);
    audit.expectHooks(before, after);
    const hookFiles = { "app/prehook/a.yaml": hookFile("pre", before), "app/posthook/a.yaml": hookFile("post", after) };
    const revision = await publish({ ...app.files, ...hookFiles });
    audit.expectOrder(
      ["tower.ansible.com/", before, '"successful"'],
      [`${deliveryKey}east/`, revision],
      [`${deliveryKey}east/`, revision, isHealthy],
      [`${deliveryKey}west/`, revision],
      [`deployments/${home}/rollout`, `example/app:${turn}`],
      [`configmaps/${home}/rollout-last`, app.data.turn],
      [`${deliveryKey}west/`, revision, isHealthy],
      ["tower.ansible.com/", after],
    );
    const isDelivered = () => delivered(rig, rig.clusters, app, revision, { rollout: { phase: "Complete" } });
    await isDelivered();
    yield isDelivered;
  }
}

/** Installs a cluster from Git, then destroys it by hand. Git goes on declaring it, and it must stay gone. */
async function* curation(rig, audit) {
  const { client } = rig.hub.admin;
  const publish = publisher(rig, "curation");
  const account = "(serviceaccounts|roles|rolebindings|clusterroles|clusterrolebindings)/.*fleetsync.curator.*guest.*";
  audit.expectGone([rig.hub], account, "fleetsync.io/inventories/clustercurator-guest.*");
  for (let turn = 1; ; turn++) {
    const name = `guest${turn}`;
    const target = { namespace: name, name };
    const section = (verb) => ({ prehook: hooks(`before-${verb}-${name}`), posthook: hooks(`after-${verb}-${name}`) });
    const ends = async (verb) => {
      audit.expectHooks(`before-${verb}-${name}`, `after-${verb}-${name}`);
      const ended = await despiteFaults(async () => {
        const found = await client.get(clusterCurators, target);
        const expected = { curation: verb, state: expect.stringMatching(/Succeeded|Failed/) };
        expect(runOf(found), JSON.stringify(found.status)).toMatchObject(expected);
        return found;
      });
      expect(runOf(ended).state, JSON.stringify(ended.status)).toBe("Succeeded");
    };

    // The cluster has no API server, so its import is pretended.
    await rig.apply(managedCluster(name, { accepted: false }));
    const available = { type: "ManagedClusterConditionAvailable", status: "True", reason: "Test", message: "" };
    const status = { conditions: [{ ...available, lastTransitionTime: "2026-01-01T00:00:00Z" }] };
    await despiteFaults(() => client.patch(managedClusters, { name }, { status }, { subresource: "status" }));
    const spec = { desiredCuration: "install", install: section("install"), destroy: section("destroy") };
    const objects = [namespace(name), clusterDeployment(name, { annotations: paused }), curator(name, spec)];
    await publish({ [`app/${name}.yaml`]: yaml(...objects) });
    await ends("install");
    await despiteFaults(async () => expect((await client.get(clusterDeployments, target)).spec.installed).toBe(true));
    yield;

    audit.expectGone([rig.hub], `hive.openshift.io/clusterdeployments/${name}/${name}`);
    await despiteFaults(async () => {
      // A patch whose answer was lost must not ask for a second curation.
      const found = await client.get(clusterCurators, target);
      if (runOf(found).curation === "destroy") return;
      const { resourceVersion } = found.metadata;
      const patch = { metadata: { resourceVersion }, spec: { desiredCuration: "destroy" } };
      await client.patch(clusterCurators, target, patch, { manager: "user" });
    });
    await ends("destroy");
    yield;
  }
}

async function* upgrade(rig, audit) {
  const publish = publisher(rig, "upgrade");
  audit.expectGone(
    rig.clusters,
    "work.open-cluster-management.io/.*-cluster-upgrade",
    "clusterroles/fleetsync:cluster-upgrade",
  );
  for (let turn = 1; ; turn++) {
    const version = `4.9.${100 + turn}`;
    const spec = {
      clusters: named("west"),
      clusterVersion: { version, channel: "stable-4.9", image: releaseOf(version).image },
      upgradeStrategy: { canaryClusters: { clusters: named("east") } },
    };
    audit.expectOrder([`${works}/east/`, version, "Completed"], [`${works}/west/`, version]);
    await publish({ "app/upgrade.yaml": yaml(upgradeOf(spec)) });
    await despiteFaults(async () => {
      for (const { admin } of rig.clusters) {
        const { status } = await admin.client.get(clusterVersions, { name: "version" });
        expect(status.history[0]).toMatchObject({ version, state: "Completed" });
      }
      const run = await rig.hub.admin.client.get(managedClustersUpgrades, { namespace: "default", name: "run" });
      expect(summarizeUpgrade(run).phase, JSON.stringify(run.status)).toBe("Complete");
    });
    yield;
  }
}

export const activities = { sync, rollout, curation, upgrade };
