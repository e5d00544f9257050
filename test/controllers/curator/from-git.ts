import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { configMaps, namespaces, secrets } from "../../../src/api/builtin.ts";
import { clusterCurators } from "../../../src/api/curator/cluster-curator.ts";
import { curatorAnnotations } from "../../../src/api/curator/keys.ts";
import { runOf } from "../../../src/api/curator/run.ts";
import { clusterDeployments, machinePools } from "../../../src/api/provisioning/hive.ts";
import { hostedClusters, nodePools } from "../../../src/api/provisioning/hypershift.ts";
import { managedClusters } from "../../../src/api/registration/managed-cluster.ts";
import { clusterVersions } from "../../../src/api/upgrade/cluster-version.ts";
import { manifestWorks } from "../../../src/api/work/manifest-work.ts";
import { fixturePath } from "../../../src/sandbox/repository.ts";
import { eventually } from "../../support/eventually.ts";
import { channel, configMap, subscription, yaml } from "../../support/manifests.ts";
import { clusterDeployment, fateAnnotation, managedCluster } from "../../support/provisioning.ts";
import { App } from "../../support/world.ts";
import { curator, hooks, paused } from "./harness.ts";

/** The sample clusters, from the commit that adds them to the one that removes them. Each test builds on the last. */
export function gitScenarios(world, { installWith }) {
  describe("clusters in Git", () => {
    let [fleet, east, west, edits] = [undefined, undefined, undefined, 0];
    const spoke = (name) => world.cloud.find(name).simulated.client;
    const read = (file) => readFileSync(join(fleet.repository.path, file), "utf8");
    const curate = (name, spec, more = {}) => {
      const file = `fleet/${name}/curator.yaml`;
      const [object, ...others] = read(file)
        .split("---\n")
        .map((text) => parse(text))
        .reverse();
      return fleet.repository.commit({
        [file]: yaml(...others, { ...object, spec: { ...object.spec, ...spec } }),
        ...more,
      });
    };
    const synced = async (commit) => fleet.status({ revision: await commit });
    /** A new label on the Subscription is inherited, so every object is applied again. */
    async function applyEverythingAgain() {
      await fleet.kubectl("label", "--overwrite", "appsub", fleet.name, `app=edit${++edits}`);
      await synced(
        fleet.repository.commit({ "fleet/unrelated.yaml": yaml(configMap("unrelated", { edits: `${edits}` })) }),
      );
      await eventually(async () => expect((await east.get()).metadata.labels.app).toBe(`edit${edits}`));
      await fleet.ready();
    }

    beforeAll(async () => {
      const repository = await world.repository({}, { from: fixturePath("clusters") });
      const polled = { annotations: { "fleetsync.io/schedule": "1s" } };
      fleet = new App(world, "fleetsync-system", "fleet", repository);
      await fleet.apply(
        channel("clusters", repository.url, polled),
        subscription("fleet", "clusters", { path: "fleet" }),
      );
      await fleet.ready();
      [east, west] = [world.curation("east"), world.curation("west", "clusters")];
    });

    test("one commit installs and imports each once, across another commit and a restart", async () => {
      await world.runJobs(installWith);
      const finishInstalls = world.holdInstalls();
      cpSync(join(fleet.repository.path, "examples"), join(fleet.repository.path, "fleet"), { recursive: true });
      await fleet.repository.commit({}, "Add east and west");
      await east.shows("hive-provisioning-job", {});
      await west.shows("hypershift-provisioning-job", {});
      await world.restartHub();
      await applyEverythingAgain();
      finishInstalls();
      for (const each of [east, west]) await each.shows("monitor-import", {});
      for (const name of ["east", "west"]) {
        const imported = async () => (await east.get(managedClusters, name)).status.conditions;
        await eventually(
          async () =>
            expect(await imported()).toContainEqual(expect.objectContaining({ type: "Imported", status: "True" })),
          200_000,
        );
      }

      const steps = ["prehook-ansiblejob", "activate-and-monitor", "monitor-import", "posthook-ansiblejob"];
      for (const each of [east, west])
        expect((await each.ends("Succeeded")).steps).toEqual(steps.map((step) => `${step} Succeeded`));
      await world.runJobs("in-process");
      await world.restartHub();
      await applyEverythingAgain();

      expect(await east.templates()).toEqual([
        "Open a change ticket",
        "Register in the inventory",
        "Reserve addresses",
      ]);
      expect(await west.templates()).toEqual(["Register in the inventory", "Reserve addresses", "Reserve addresses"]);
      expect((await west.hooks())[0].spec.extra_vars).toMatchObject({
        cluster_deployment: { platform: { type: "KubeVirt" } },
        machine_pool: { replicas: 2 },
      });
      for (const each of [east, west]) {
        expect(await each.jobs()).toHaveLength(1);
        expect((await each.get()).spec.desiredCuration).toBeUndefined();
      }
      const deployment = await east.get(clusterDeployments);
      expect(deployment.metadata.annotations).not.toMatchObject(paused);
      expect(deployment.spec.installed).toBe(true);
      expect((await west.get(hostedClusters)).spec.pausedUntil).toBeUndefined();
      expect((await west.get(nodePools, "west-workers")).spec.pausedUntil).toBeUndefined();
    }, 300_000);

    test("the new clusters receive their Subscriptions", async () => {
      for (const name of ["east", "west"])
        await eventually(async () =>
          expect(await spoke(name).get(configMaps, { namespace: "default", name: "welcome" })).toBeDefined(),
        );
    });

    test("a failed prehook leaves its cluster paused, and Git does not try again", async () => {
      const spec = { desiredCuration: "install", install: { prehook: hooks("failing", "second") } };
      const objects = [clusterDeployment("north", { annotations: paused }), curator("north", spec)];
      await synced(fleet.repository.commit({ "fleet/north.yaml": yaml(...objects) }));
      const north = world.curation("north");
      await north.ends("Failed", 'the prehook "failing" failed');
      await fleet.condition("Healthy", { status: "False", message: expect.stringContaining("exited with an error") });
      await applyEverythingAgain();

      const { metadata, status } = await north.get(clusterDeployments);
      expect([metadata.annotations, status]).toMatchObject([paused, undefined]);
      expect(await north.templates()).toEqual(["failing"]);
      expect((await north.get()).spec.desiredCuration).toBeUndefined();
      const { stdout } = await world.fleetsync("curations", "north");
      expect(stdout).toMatch(
        /north\/north +install +Failed.*\n +prehook-ansiblejob +Failed.*exited with an error\n +activate-and-monitor +Skipped/,
      );
    });

    test("a curator holds no later wave, which may be what it waits for", async () => {
      const spec = { desiredCuration: "install", install: { prehook: hooks("failing") } };
      const inWave = (wave) => ({ annotations: { "fleetsync.io/wave": wave } });
      const cluster = clusterDeployment("south", inWave("-1"));
      const objects = [curator("south", spec, inWave("-2")), cluster];
      await synced(fleet.repository.commit({ "fleet/south.yaml": yaml(...objects) }));
      await world.curation("south").ends("Failed", "exited with an error");
      await applyEverythingAgain();
    });

    test("a scale and a retried posthook each run once", async () => {
      const scaled = (name, from, to) => ({
        [`fleet/${name}/cluster.yaml`]: read(`fleet/${name}/cluster.yaml`).replace(
          `replicas: ${from}`,
          `replicas: ${to}`,
        ),
      });
      const spec = { desiredCuration: "scale", scale: { posthook: hooks("scaled") } };
      await curate("east", spec, scaled("east", 3, 5));
      await curate("west", spec, scaled("west", 2, 4));
      await Promise.all([east.ends("Succeeded", "scale"), west.ends("Succeeded", "scale")]);
      expect((await east.get(machinePools, "east-worker")).status.replicas).toBe(5);
      expect((await west.get(nodePools, "west-workers")).status.replicas).toBe(4);

      const file = "fleet/east/curator.yaml";
      await fleet.repository.commit({ [file]: `${read(file)}operation: {retryPosthook: installPosthook}\n` });
      await east.ends("Succeeded", "install");
      await applyEverythingAgain();
      expect((await east.get()).operation).toBeUndefined();
      expect([(await east.jobs()).length, (await west.jobs()).length]).toEqual([3, 2]);
    });

    test("Git does not revert a hosted upgrade", async () => {
      await curate("west", { desiredCuration: "upgrade", upgrade: { desiredUpdate: "4.19.11", channel: "fast-4.19" } });
      await west.ends("Succeeded", "Version (4.19.11;fast-4.19;;;)");
      await applyEverythingAgain();
      const release = { image: "registry.example/openshift/release:4.19.11-multi" };
      expect((await west.get(hostedClusters)).spec).toMatchObject({ release, channel: "fast-4.19" });
      expect(await west.get(nodePools, "west-workers")).toMatchObject({
        spec: { release },
        status: { version: "4.19.11" },
      });
      expect(await west.jobs()).toHaveLength(3);
    });

    test("a commit that brings back the install runs none of its hooks", async () => {
      await curate("west", { desiredCuration: "install" });
      await west.ends("Succeeded", "Skipped - the cluster is already installed");
      expect(await west.jobs()).toHaveLength(3);
    });

    test("an imported cluster is upgraded, here by force to a version that it does not list", async () => {
      // The namespace west holds no installer's object, so a curator there knows the cluster only by its agent.
      const imported = world.curation("west");
      const annotations = {
        [curatorAnnotations.releaseImages]: "4.19.99=registry.example/release:4.19.99-x86_64",
        [curatorAnnotations.forceVersions]: "4.19.99",
      };
      const upgrade = { desiredUpdate: "4.19.99", posthook: hooks("uncordon") };
      await world.apply([curator("west", { desiredCuration: "upgrade", upgrade }, { annotations })]);
      expect(runOf(await imported.ends("Succeeded", "Version (4.19.99;;;;)")).clusterType).toBe("imported");
      expect(await spoke("west").get(clusterVersions, { name: "version" })).toMatchObject({
        spec: { desiredUpdate: { force: true } },
        status: { history: [{ version: "4.19.99", state: "Completed" }, { version: "4.19.10" }] },
      });
      expect(await imported.templates()).toEqual(["uncordon"]);
      await imported.client.delete(clusterCurators, { namespace: "west", name: "west" });
    });

    const version = () => spoke("east").get(clusterVersions, { name: "version" });
    const setFate = (fate) =>
      spoke("east").patch(
        clusterVersions,
        { name: "version" },
        { metadata: { annotations: { [fateAnnotation]: fate } } },
      );

    test("a Hive cluster is upgraded to a version on offer, and shows its failures meanwhile", async () => {
      await curate("east", { desiredCuration: "upgrade", upgrade: { desiredUpdate: "4.10.99" } });
      await east.ends("Failed", "Provided version is not valid");

      // As after a migration, whose leftover the server refuses beside an image.
      const migration = { spec: { desiredUpdate: { version: "4.10.8", architecture: "Multi" } } };
      await spoke("east").patch(clusterVersions, { name: "version" }, migration, { manager: "oc" });
      await eventually(async () =>
        expect((await version()).status).toMatchObject({
          desired: { architecture: "Multi" },
          history: [{ state: "Completed" }, {}],
        }),
      );
      await setFate("refused");
      await curate("east", { upgrade: { desiredUpdate: "4.10.20" } });
      const refused = await east.shows("monitor-upgrade", {
        message: expect.stringContaining("could not be retrieved"),
      });
      world.runner.skipAhead(refused.spec.curatorJob, 121);
      await east.ends("Failed", "Timed out waiting for the upgrade");
      const ours = { namespace: "east", labelSelector: "fleetsync.io/upgrade-work" };
      await eventually(async () => expect(await east.client.list(manifestWorks, ours)).toEqual([]));
      // Either starts nothing. A cluster calls an empty field invalid.
      const withdrawn = [undefined, { version: "4.10.8", image: "", force: false }];
      expect(withdrawn).toContainEqual((await version()).spec.desiredUpdate);

      await setFate("failing");
      const upgrade = { desiredUpdate: "4.11.5", channel: "stable-4.11", prehook: hooks("drain") };
      await curate("east", { upgrade });
      await east.shows("monitor-upgrade", {
        status: "False",
        message: expect.stringContaining("etcd is not available"),
      });
      await world.restartHub();
      await setFate(null);
      await east.ends("Succeeded", "Version (4.11.5;stable-4.11;;;)");
      await applyEverythingAgain();

      expect(await version()).toMatchObject({
        spec: { channel: "stable-4.11", desiredUpdate: { version: "4.11.5" } },
        status: { history: [{ version: "4.11.5", state: "Completed", verified: true }, { version: "4.10.8" }, {}] },
      });
      const drains = (await east.hooks()).filter(({ spec }) => spec.job_template_name === "drain");
      expect(drains.map(({ spec }) => spec.extra_vars.cluster_info)).toMatchObject([
        { clusterName: "east", distributionInfo: { version: "4.10.8" } },
      ]);
      await eventually(async () => expect(await east.client.list(manifestWorks, ours)).toEqual([]));
    });

    test("it goes two minor versions in two hops, each inside its Subscription's window", async () => {
      const setWindow = (timewindow) =>
        fleet.kubectl("patch", "appsub", fleet.name, "--type=merge", "-p", JSON.stringify({ spec: { timewindow } }));
      const gates = { namespace: "openshift-config-managed", name: "admin-gates" };
      await spoke("east").patch(
        configMaps,
        gates,
        { data: { "ack-4.12-widgets": "Widgets go." } },
        { manager: "test" },
      );
      await setFate("slow");
      await synced(curate("east", { desiredCuration: undefined, upgrade: undefined }));
      await curate("east", {
        desiredCuration: "upgrade",
        upgrade: { intermediateUpdate: "4.12.3", desiredUpdate: "4.13.9" },
      });
      await east.shows("intermediate-monitor-upgrade", { message: expect.stringContaining("machine-config") });
      await setWindow({
        windowtype: "blocked",
        daysofweek: "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split(" "),
      });
      await setFate(null);
      await east.shows("clustercurator-job", {
        reason: "Job_waiting",
        message: expect.stringContaining("time window"),
      });
      expect((await version()).spec.desiredUpdate.version).toBe("4.12.3");
      await setWindow(null);
      await east.patch({ metadata: { annotations: { "example.com/look": "now" } } });
      await east.ends("Succeeded");
      const { spec, status } = await version();
      expect(spec.channel).toBe("stable-4.13");
      expect(status.history.slice(0, 2)).toMatchObject(
        ["4.13.9", "4.12.3"].map((each) => ({ version: each, state: "Completed", verified: true })),
      );
      expect((await spoke("east").get(configMaps, { namespace: "openshift-config", name: "admin-acks" })).data).toEqual(
        {
          "ack-4.11-kube-1.25-api-removals-in-4.12": "true",
          "ack-4.12-kube-1.26-api-removals-in-4.13": "true",
          "ack-4.12-widgets": "true",
        },
      );
    });

    test("Git does not wake a cluster that an operator has hibernated", async () => {
      const file = "fleet/east/cluster.yaml";
      await synced(
        fleet.repository.commit({ [file]: read(file).replace("  installed: false", "$&\n  powerState: Running") }),
      );
      const power = async (powerState) => {
        await east.patch({ spec: { powerState } }, clusterDeployments);
        await eventually(
          async () => expect((await east.get(clusterDeployments)).status).toMatchObject({ powerState }),
          90_000,
        );
      };
      await power("Hibernating");
      await expect(version()).rejects.toThrow();
      await applyEverythingAgain();
      expect((await east.get(clusterDeployments)).spec.powerState).toBe("Hibernating");
      await curate("east", { desiredCuration: "scale" });
      await east.ends("Failed", "the cluster is hibernating");

      await power("Running");
      expect((await version()).status.desired.version).toBe("4.13.9");
    });

    test("removing a cluster's folder is held for approval", async () => {
      await fleet.push({ "fleet/east": null });
      const { stdout } = await world.fleetsync("approve", "fleetsync-system/fleet", "--dry-run");
      for (const kind of [clusterDeployments, managedClusters, clusterCurators]) {
        expect(stdout).toContain(kind.kind);
        expect((await east.get(kind)).metadata.deletionTimestamp).toBeUndefined();
      }
      await fleet.repository.git("revert", "--no-edit", "HEAD");
      await fleet.refresh();
    });

    test("Git does not rebuild a destroyed cluster, even when its manifest is edited", async () => {
      const spec = { desiredCuration: "destroy", destroy: { posthook: hooks("released") } };
      // One at a time, since a revision that destroys several clusters waits for approval.
      await curate("east", spec);
      await east.ends("Succeeded", "destroy");
      await curate("west", spec);
      await west.ends("Succeeded", "destroy");
      await world.restartHub();
      const edited = ["fleet/east/cluster.yaml", "fleet/west/cluster.yaml"].map((file) => [
        file,
        read(file)
          .replace("example.com", "example.org")
          .replace("4.19.10", "4.19.9")
          .replace("replicas: 4", "replicas: 6"),
      ]);
      await fleet.repository.commit(Object.fromEntries(edited));
      await applyEverythingAgain();
      const remains = [
        east.get(clusterDeployments),
        west.get(hostedClusters),
        west.get(nodePools, "west-workers"),
        west.get(managedClusters),
      ];
      expect(await Promise.all(remains)).toEqual([undefined, undefined, undefined, undefined]);
      expect(await east.get(managedClusters)).toBeDefined();
    });

    test("an approved removal detaches a cluster, runs its hooks, destroys it, and deletes its credentials last", async () => {
      const destroy = { prehook: hooks("never-ready"), posthook: hooks("never-ready too") };
      const managed = managedCluster("old", { accepted: false });
      const credentials = { apiVersion: "v1", kind: "Secret", metadata: { name: "creds", namespace: "old" } };
      const objects = [credentials, managed, clusterDeployment("old"), curator("old", { destroy })];
      await synced(fleet.repository.commit({ "fleet/old.yaml": yaml(...objects) }));
      const old = world.curation("old");
      await eventually(async () => expect((await old.get(clusterDeployments)).spec.installed).toBe(true));
      const hold = (kind, metadata) => old.patch({ metadata }, kind);
      await hold(managedClusters, { finalizers: ["example.com/held"] });
      await hold(clusterDeployments, { annotations: { [fateAnnotation]: "never-ready" } });
      const waitsWith = async (message) => {
        await fleet.condition("Ready", { status: "False", message: expect.stringContaining(message) });
        expect(await old.get(secrets, "creds")).toBeDefined();
      };

      await fleet.push({ "fleet/old.yaml": null });
      await eventually(async () =>
        expect((await world.fleetsync("approve", "fleetsync-system/fleet")).stdout).toContain("ClusterDeployment"),
      );
      await waitsWith("it is being detached");
      expect(await old.hooks()).toEqual([]);
      await hold(managedClusters, { finalizers: null });
      await (await old.hook("never-ready"))("failing");
      await waitsWith("fleetsync curations retry old/old");
      expect((await old.get(clusterDeployments)).metadata.deletionTimestamp).toBeUndefined();

      await old.retry();
      await (await old.hook("never-ready"))("ready");
      await old.shows("monitor-destroy", { status: "False" });
      await world.restartHub();
      await waitsWith("it is running its destroy");
      await hold(clusterDeployments, { annotations: { [fateAnnotation]: null } });
      const endPosthook = await old.hook("never-ready too");
      expect(await old.get(secrets, "creds")).toBeDefined();
      await endPosthook("ready");
      await eventually(async () =>
        expect([await old.get(), await old.get(secrets, "creds")]).toEqual([undefined, undefined]),
      );
    });

    test("a cluster with no curator keeps its credentials until its installer has destroyed it", async () => {
      const credentials = { apiVersion: "v1", kind: "Secret", metadata: { name: "creds", namespace: "plain" } };
      await synced(fleet.repository.commit({ "fleet/plain.yaml": yaml(credentials, clusterDeployment("plain")) }));
      const plain = world.curation("plain");
      await eventually(async () => expect((await plain.get(clusterDeployments)).spec.installed).toBe(true));
      const setFate = (fate) =>
        plain.patch({ metadata: { annotations: { [fateAnnotation]: fate } } }, clusterDeployments);
      await setFate("never-ready");
      await fleet.push({ "fleet/plain.yaml": null });
      await eventually(async () =>
        expect((await world.fleetsync("approve", "fleetsync-system/fleet")).stdout).toContain("ClusterDeployment"),
      );
      await fleet.condition("Ready", {
        reason: "Terminating",
        message: expect.stringContaining("it is being destroyed"),
      });
      await world.restartHub();
      await fleet.push({ "fleet/unrelated.yaml": yaml(configMap("unrelated", { edits: "more" })) });
      expect(await plain.get(secrets, "creds")).toBeDefined();
      await setFate(null);
      await eventually(async () => expect(await plain.get(secrets, "creds")).toBeUndefined());
    });

    test("Git does not refill a deleted namespace with a cluster", async () => {
      const north = world.curation("north");
      await north.patch({ spec: { desiredCuration: "destroy" } });
      await eventually(async () => expect((await north.get()).spec.desiredCuration).toBeUndefined());
      const objects = read("fleet/north.yaml").replace(
        "desiredCuration: install",
        "desiredCuration: delete-cluster-namespace",
      );
      await fleet.repository.commit({ "fleet/north.yaml": objects });
      await eventually(async () => expect(await north.get(namespaces)).toBeUndefined());
      await applyEverythingAgain();
      expect(await north.get(namespaces)).toBeUndefined();
    });
  });
}
