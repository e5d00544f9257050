import { describe, expect, test } from "vitest";
import { ansibleJobs } from "../../../src/api/ansible-job.ts";
import { clusterRoles, namespaces, secrets, serviceAccounts } from "../../../src/api/builtin.ts";
import { clusterCurators } from "../../../src/api/curator/cluster-curator.ts";
import { inventories } from "../../../src/api/inventory.ts";
import { clusterDeployments, machinePools } from "../../../src/api/provisioning/hive.ts";
import { hostedClusters, nodePools } from "../../../src/api/provisioning/hypershift.ts";
import { managedClusters } from "../../../src/api/registration/managed-cluster.ts";
import { jobs } from "../../../src/controllers/curator/job.ts";
import { isAllowed } from "../../../src/kube/access.ts";
import { refuse } from "../../support/api-proxy.ts";
import { eventually } from "../../support/eventually.ts";
import {
  clusterDeployment,
  fateAnnotation,
  hostedCluster,
  machinePool,
  managedCluster,
  namespace,
  nodePool,
  releaseImage,
} from "../../support/provisioning.ts";
import { curator, hooks, override, paused } from "./harness.ts";

const secret = (name, where, stringData, annotations) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, namespace: where, annotations },
  stringData,
});

/** Curations that are asked for with kubectl, on clusters that have no API server. */
export function lifeCycleScenarios(world) {
  /** A paused Hive cluster and its curator. */
  async function hive(name, spec, { deployment, more = [], ...metadata } = {}) {
    const cluster = clusterDeployment(name, { annotations: paused, ...deployment });
    await world.apply([namespace(name), cluster, ...more, curator(name, spec, metadata)]);
    return world.curation(name);
  }
  const install = (curationSpec) => ({ desiredCuration: "install", install: curationSpec });
  const goes = (read) => eventually(async () => expect(await read()).toBeUndefined());

  describe("an install", () => {
    test("waits for its cluster, tells its hooks about it, and holds rights only while it runs", async () => {
      const prehook = [
        { name: "never-ready", extra_vars: { size: 2, machine_pool: "mine" }, job_tags: "a,b", skip_tags: "c" },
        { name: "flow", type: "Workflow", job_tags: "ignored" },
      ];
      const spec = { ...install({ prehook, posthook: hooks("after") }), inventory: "lab" };
      await world.apply([namespace("one"), curator("one", spec, { labels: { team: "blue" } })]);
      const one = world.curation("one");
      await one.shows("clustercurator-job", {
        reason: "Job_waiting",
        message: expect.stringContaining("there is no ClusterDeployment"),
      });
      expect(await one.jobs()).toEqual([]);

      const config =
        "pullSecret: hush\ncompute: [{replicas: 3}]\nplatform: {vsphere: {user: hush, password: hush, folder: f}}";
      await world.apply([
        secret("one-install-config", "one", { "install-config.yaml": config }),
        machinePool("one"),
        clusterDeployment("one", { annotations: paused, installAttemptsLimit: 0 }),
      ]);
      const endHook = await one.hook("never-ready");
      const during = await one.shows("prehook-ansiblejob", {
        status: "False",
        reason: "Job_has_finished",
        message: "Executing init container prehook-ansiblejob",
      });
      const job = await one.get(jobs, during.spec.curatorJob);
      expect(job.spec).toMatchObject({ backoffLimit: 0, template: { metadata: { labels: { team: "blue" } } } });
      expect(job.spec.template.spec.initContainers.map(({ command }) => command.join(" "))).toEqual(
        ["prehook-ansiblejob", "activate-and-monitor", "monitor-import", "posthook-ansiblejob"].map(
          (step) => `fleetsync curate ${step} one`,
        ),
      );
      expect(await one.templates()).toEqual(["never-ready"]);
      expect((await one.get(clusterDeployments)).spec.installAttemptsLimit).toBe(0);

      const account = world.admin.client.asServiceAccount("one", job.spec.template.spec.serviceAccountName);
      const may = (verb, resource, name) => isAllowed(account, verb, resource, { namespace: "one", name });
      expect(await may("patch", clusterDeployments, "one")).toBe(true);
      expect(await may("delete", clusterDeployments, "one")).toBe(false);
      expect(await may("get", secrets, "toweraccess")).toBe(false);
      expect(await isAllowed(account, "get", managedClusters, { name: "another" })).toBe(false);

      await endHook("ready");
      await one.shows("monitor-import", { status: "False" });
      expect(await one.templates()).toEqual(["flow", "never-ready"]);
      await world.pretendImported("one");
      const { spec: after } = await one.ends("Succeeded", `${job.metadata.name} DesiredCuration: install`);
      expect(Object.keys(after).sort()).toEqual(["install", "inventory"]);

      const launched = (await one.hooks()).map((hook) => hook.spec);
      expect(launched.find((each) => each.job_template_name === "never-ready")).toMatchObject({
        tower_auth_secret: "toweraccess",
        inventory: "lab",
        job_tags: "a,b",
        skip_tags: "c",
        extra_vars: {
          size: 2,
          cluster_deployment: { baseDomain: "example.com" },
          machine_pool: { replicas: 3 },
          install_config: { compute: [{ replicas: "3" }], platform: { vsphere: { folder: "f" } } },
        },
      });
      expect(launched.find((each) => each.workflow_template_name === "flow").job_tags).toBeUndefined();
      expect(JSON.stringify(launched)).not.toContain("hush");

      await goes(() => one.get(serviceAccounts, "fleetsync-curator-one"));
      await goes(() => one.get(clusterRoles, "fleetsync:curator:one:one"));
      await goes(async () =>
        (await one.client.list(inventories)).find((each) => each.spec.owner.kind === "ClusterCurator"),
      );
      expect(await one.jobs()).toHaveLength(1);
    });

    test("resumes when its Job is killed or deleted, and launches no hook twice", async () => {
      world.runner.loseAnswerTo = ({ method }) => method === "POST";
      const two = await hive("two", install({ prehook: hooks("first", "never-ready") }));
      const endHook = await two.hook("never-ready");
      expect(world.runner.output).toContain("Trying again: the connection was reset");
      expect(await two.templates()).toEqual(["first", "never-ready"]);
      const first = (await two.hooks()).find(({ spec }) => spec.job_template_name === "first");
      await two.client.delete(ansibleJobs, first.metadata);

      const killed = (await two.get()).spec.curatorJob;
      world.runner.kill(killed);
      await two.shows("clustercurator-job", { message: expect.not.stringContaining(killed) });
      await endHook("ready");
      const { spec } = await two.shows("monitor-import", { status: "False" });
      await world.kubectl("-n", "two", "delete", "job", spec.curatorJob);
      await two.shows("clustercurator-job", { message: expect.not.stringContaining(spec.curatorJob) });
      const last = await eventually(async () => (await two.get(jobs, (await two.get()).spec.curatorJob)).spec);
      expect(last.template.spec.initContainers.map(({ name }) => name)).toEqual(["monitor-import"]);

      await world.pretendImported("two");
      await two.ends("Succeeded");
      expect(await two.templates()).toEqual(["never-ready"]);
    });

    test("fails with Hive's reason, and its posthook can be run by itself", async () => {
      const deployment = { annotations: { ...paused, [fateAnnotation]: "failing" } };
      const three = await hive("three", install({ posthook: hooks("after") }), { deployment });
      const { steps } = await three.ends("Failed", "The installer failed");
      expect(steps).toEqual(["activate-and-monitor Failed", "monitor-import Skipped", "posthook-ansiblejob Skipped"]);

      await three.patch({ operation: { retryPosthook: "installPosthook" }, spec: { curatorJob: "a-stale-lock" } });
      const retried = await three.ends("Succeeded");
      expect(retried.steps).toEqual(["posthook-ansiblejob Succeeded"]);
      expect([retried.operation, retried.spec.curatorJob]).toEqual([undefined, undefined]);
      expect(await three.templates()).toEqual(["after"]);
    });

    test("that Hive would never begin is refused before its prehooks", async () => {
      const deployment = { annotations: {}, installAttemptsLimit: 0 };
      const held = await hive("held", install({ prehook: hooks("before") }), { deployment });
      await held.ends("Failed", "Hive stops for good when it sees installAttemptsLimit: 0");
      expect(await held.jobs()).toEqual([]);
    });

    test("of a hosted cluster runs no hook until the cluster could be imported", async () => {
      const where = { namespace: "hosting" };
      const spec = install({ prehook: hooks("never-ready") });
      const objects = [hostedCluster("visitor", { ...where, pausedUntil: "true" }), curator("visitor", spec, where)];
      await world.apply([namespace("hosting"), ...objects]);
      const visitor = world.curation("visitor", "hosting");
      await visitor.shows("clustercurator-job", { message: expect.stringContaining("no ManagedCluster visitor") });
      await world.apply([managedCluster("visitor")]);
      await visitor.ends("Failed", "managedcluster visitor fleetsync.io/import-from=hosting");
      expect(await visitor.jobs()).toEqual([]);
      await eventually(async () =>
        expect((await world.fleetsync("clusters", "list")).stdout).toMatch(/visitor .*Nothing ties/),
      );

      await world.apply([managedCluster("visitor", { importFrom: "hosting" })]);
      await visitor.retry();
      await visitor.hook("never-ready");
      await visitor.client.delete(clusterCurators, { ...where, name: "visitor" });
    });

    test("is retried from the hook that failed, and waits again for one that only ran out of time", async () => {
      await world.pretendImported("again");
      const again = await hive("again", install({ prehook: hooks("first", "never-ready"), posthook: hooks("after") }));
      await (await again.hook("never-ready"))("backoff");
      await again.ends("Failed", "ended without a result");

      expect(await again.retry()).toContain("from prehook-ansiblejob");
      const endHook = await again.hook("never-ready");
      world.runner.skipAhead((await again.get()).spec.curatorJob, 61);
      await again.ends("Failed", "Timed out waiting for a prehook");
      await endHook("ready");
      await again.retry();
      await again.ends("Succeeded");
      expect(await again.templates()).toEqual(["after", "first", "never-ready", "never-ready"]);
      await expect(again.retry()).rejects.toThrow("has no failed curation to retry");
    });

    test("gives up on a cluster, a hook and an import at their deadlines", async () => {
      const annotations = { "fleetsync.io/provision-timeout": "0.01" };
      await world.apply([curator("nobody", install({}), { namespace: "default", annotations })]);
      await world.curation("nobody", "default").ends("Failed", "Timed out after 0.01 minutes");

      const four = await hive("four", install({ prehook: hooks("never-ready") }));
      await four.hook("never-ready");
      world.runner.skipAhead((await four.get()).spec.curatorJob, 61);
      await four.ends("Failed", "Timed out waiting for a prehook after 60 minutes");

      await four.patch({ spec: install({ prehook: null, jobMonitorTimeout: 2 }) });
      const { spec } = await four.shows("monitor-import", { status: "False" });
      world.runner.skipAhead(spec.curatorJob, 2.1);
      await four.ends("Failed", "after 2 minutes (spec.install.jobMonitorTimeout): there is no ManagedCluster four");
    });

    test("says why its Job cannot be created, and goes on once it can", async () => {
      world.api.intercept = ({ method, path }, response) =>
        method === "PATCH" && path.includes("/jobs/") && refuse(response, 403, "exceeded quota");
      const five = await hive("five", install({ overrideJob: override("activate-and-monitor") }));
      await five.shows("clustercurator-job", { status: "False", message: expect.stringContaining("exceeded quota") });
      world.api.intercept = undefined;
      await five.ends("Succeeded");
    });

    test("stops, and loses its rights, when its curator is deleted", async () => {
      const six = await hive("six", install({ prehook: hooks("never-ready") }));
      await six.hook("never-ready");
      await six.client.delete(clusterCurators, { namespace: "six", name: "six" });
      await goes(() => six.get(clusterRoles, "fleetsync:curator:six:six"));
      expect((await six.get(clusterDeployments)).metadata.annotations).toMatchObject(paused);
    });
  });

  test("an edited record does not get someone else's Job deleted", async () => {
    const where = { namespace: "default" };
    await world.apply([curator("editor", {}, where)]);
    await world.kubectl("-n", "default", "create", "job", "bystander", "--image=example/never-ready");
    const editor = world.curation("editor", "default");
    const run = {
      format: 1,
      uid: (await editor.get()).metadata.uid,
      id: "edited",
      curation: "install",
      state: "Running",
      since: "2026-01-01T00:00:00Z",
      steps: [{ name: "monitor", action: "monitor" }],
      job: { name: "bystander", attempt: 1, created: true },
    };
    await editor.patch({ metadata: { annotations: { "fleetsync.io/curation": JSON.stringify(run) } } });
    await editor.ends("Failed", "no longer asked for");
    // The next request is taken up only once the hub has finished with the last.
    await editor.patch({ spec: { desiredCuration: "destroy" } });
    await editor.ends("Succeeded", "Skipped");
    expect((await editor.get(jobs, "bystander")).metadata.deletionTimestamp).toBeUndefined();
  });

  describe("an overrideJob", () => {
    test("copies a provider's Secret only to a namespace that it allows", async () => {
      const metadata =
        "awsAccessKeyID: 0123\nawsSecretAccessKeyID: hush\npullSecret: '{}'\nansibleHost: h\nansibleToken: t";
      const spec = {
        ...install({ overrideJob: override("applycloudprovider-aws") }),
        providerCredentialPath: "vault/aws",
      };
      const more = [
        namespace("vault"),
        secret("aws", "vault", { metadata }, { "fleetsync.io/allowed-namespaces": "other" }),
      ];
      const seven = await hive("seven", spec, { more });
      await seven.ends("Failed", 'does not list "seven" in its annotation fleetsync.io/allowed-namespaces');
      expect(await seven.jobs()).toEqual([]);

      await world.kubectl(
        "-n",
        "vault",
        "annotate",
        "--overwrite",
        "secret/aws",
        "fleetsync.io/allowed-namespaces=other,seven",
      );
      for (const _again of [1, 2]) {
        await seven.patch({ spec: { desiredCuration: "install" } });
        await seven.ends("Succeeded");
      }
      expect((await seven.get(secrets, "seven-creds")).data).toEqual({
        aws_access_key_id: btoa("0123"),
        aws_secret_access_key: btoa("hush"),
      });
      expect((await seven.get(secrets, "toweraccess")).data).toEqual({ host: btoa("h"), token: btoa("t") });
      expect(world.runner.output.join() + world.hubLog()).not.toContain("hush");
      await eventually(async () =>
        expect(await world.list("rbac.authorization.k8s.io/v1 Role", { namespace: "vault" })).toEqual([]),
      );
    });

    test("runs a user's containers only with the administrator's flag", async () => {
      const own = (image) => ({ name: "mine", image, command: ["sh"] });
      const eight = await hive("eight", install({ overrideJob: override(own("tool"), "activate-and-monitor") }));
      await eight.ends("Failed", "--allow-curator-containers");

      await world.restartHub({ allowCuratorContainers: true });
      await eight.patch({ spec: install({ overrideJob: override(own("failing"), "activate-and-monitor") }) });
      expect((await eight.ends("Failed", "the container mine")).steps).toEqual([
        "mine Failed",
        "activate-and-monitor Skipped",
      ]);
      await eight.patch({ spec: install({ overrideJob: override({ name: "imageless" }) }) });
      await eight.ends("Failed", "image: Required value");
      await eight.patch({ spec: install({ overrideJob: override(own("tool"), "activate-and-monitor") }) });
      expect((await eight.ends("Succeeded")).steps).toEqual(["mine Succeeded", "activate-and-monitor Succeeded"]);
    });
  });

  test("a scale runs its posthook only once the pools have their replicas", async () => {
    const pool = machinePool("nine", { annotations: { [fateAnnotation]: "never-ready" } });
    const spec = { desiredCuration: "scale", scale: { prehook: hooks("before"), posthook: hooks("after") } };
    const nine = await hive("nine", spec, { deployment: { annotations: {} }, more: [pool] });
    const scaling = await nine.shows("monitor-scale", { message: "Scaling - nine-worker has 0 of 3 replicas ready" });
    // Hive's second look at the machines.
    world.runner.skipAhead(scaling.spec.curatorJob, 20);
    expect(await nine.templates()).toEqual(["before"]);
    await nine.patch({ metadata: { annotations: { [fateAnnotation]: null } } }, machinePools, "nine-worker");
    await nine.ends("Succeeded");
    expect(await nine.templates()).toEqual(["after", "before"]);
  });

  describe("a destroy", () => {
    test("waits for a failing uninstall, and only then deletes the namespace", async () => {
      const spec = { desiredCuration: "delete-cluster-namespace", install: { overrideJob: override("monitor") } };
      const ten = await hive("ten", spec, { deployment: { annotations: {} } });
      await ten.ends("Failed", "the namespace holds the ClusterDeployment ten");
      await world.pretendImported("ten");

      await eventually(async () => expect((await ten.get(clusterDeployments)).spec.installed).toBe(true));
      await ten.patch({ metadata: { annotations: { ...paused, [fateAnnotation]: "failing" } } }, clusterDeployments);
      const overrideJob = override("destroy-cluster", "monitor-destroy", "detach-nowait", "delete-cluster-namespace");
      await ten.patch({ spec: { desiredCuration: "destroy", destroy: { overrideJob } } });
      await ten.shows("monitor-destroy", {
        status: "False",
        message: expect.stringContaining("DeprovisionLaunchError"),
      });
      expect(await ten.get(managedClusters)).toBeDefined();

      await ten.patch({ metadata: { annotations: { [fateAnnotation]: null } } }, clusterDeployments);
      await eventually(async () => expect((await ten.get(namespaces))?.status.phase).not.toBe("Active"));
      expect(await ten.get(managedClusters)).toBeUndefined();
      await goes(() => ten.get(clusterRoles, "fleetsync:curator:ten:ten"));
    });

    test("keeps its rights when another curation in its namespace ends, and gives up on a cluster that does not detach", async () => {
      const where = { namespace: "pair" };
      const names = ["quick", "stuck"];
      const held = managedCluster("stuck", { importFrom: "pair", accepted: false });
      held.metadata.finalizers = ["example.com/held"];
      const spec = { desiredCuration: "destroy", destroy: { prehook: hooks("never-ready") } };
      const clusters = names.map((name) => hostedCluster(name, where));
      await world.apply([namespace("pair"), held, ...clusters, ...names.map((name) => curator(name, spec, where))]);
      const [quick, stuck] = names.map((name) => world.curation(name, "pair"));
      const [endQuick, endStuck] = [await quick.hook("never-ready"), await stuck.hook("never-ready")];
      await endQuick("ready");
      await quick.ends("Succeeded");
      await goes(() => quick.get(serviceAccounts, "fleetsync-curator-quick"));

      await endStuck("ready");
      await eventually(async () => expect((await stuck.get(managedClusters)).metadata.deletionTimestamp).toBeDefined());
      world.runner.skipAhead((await stuck.get()).spec.curatorJob, 5.1);
      await stuck.ends("Failed", "Timed out waiting for the cluster to detach after 5 minutes");
      expect((await stuck.get(hostedClusters)).metadata.deletionTimestamp).toBeUndefined();
    });

    test("spares a shared namespace, a cloud's cluster, and the ManagedCluster of another cluster of the same name", async () => {
      const where = { namespace: "shared" };
      const destroy = (name) => curator(name, { desiredCuration: "destroy" }, where);
      await world.pretendImported("twin");
      await world.apply([
        namespace("shared"),
        namespace("elsewhere"),
        hostedCluster("bare", { ...where, platform: { type: "None" } }),
        hostedCluster("twin", where),
        hostedCluster("twin", { namespace: "elsewhere" }),
        hostedCluster("unborn", { ...where, pausedUntil: "true" }),
        nodePool("unborn", { ...where, pausedUntil: "true" }),
        ...["bare", "twin", "absent", "unborn"].map(destroy),
        curator("guest", { desiredCuration: "delete-cluster-namespace" }, where),
      ]);
      const of = (name) => world.curation(name, "shared");
      await of("guest").ends("Failed", "the namespace shared is not guest's alone");
      await of("bare").ends("Failed", "only one on KubeVirt or Agent");
      await of("twin").ends("Failed", "may belong to the HostedCluster elsewhere/twin");
      await of("absent").ends("Succeeded", "Skipped - there is no HostedCluster shared/absent");
      await of("unborn").ends("Succeeded");
      expect((await of("bare").client.list(hostedClusters, where)).map(({ metadata }) => metadata.name)).toEqual([
        "bare",
        "twin",
      ]);
      expect(await of("bare").client.list(nodePools, where)).toEqual([]);
      expect(await of("twin").get(managedClusters)).toBeDefined();
    });
  });

  test("a hosted cluster's control plane and pools are upgraded one by one", async () => {
    const where = { namespace: "staged" };
    const pools = ["a", "b"].map((name) => nodePool("steps", { ...where, name }));
    const spec = install({ overrideJob: override("monitor", "monitor-scale") });
    await world.apply([namespace("staged"), hostedCluster("steps", where), ...pools, curator("steps", spec, where)]);
    const staged = world.curation("steps", "staged");
    await staged.ends("Succeeded");
    const upgrade = (values) => staged.patch({ spec: { desiredCuration: "upgrade", upgrade: values } });
    const versions = async () => (await staged.client.list(nodePools, where)).map(({ status }) => status.version);

    await upgrade({ desiredUpdate: "4.19.11", upgradeType: "NodePools" });
    await staged.ends("Failed", "ahead of their control plane, which is at 4.19.10");
    await upgrade({ upgradeType: "ControlPlane", channel: "stable-9.9" });
    await staged.ends("Failed", "Provided channel is not valid");
    await upgrade({ channel: "fast-4.19" });
    await staged.ends("Succeeded", "Version (4.19.11;fast-4.19;;ControlPlane;)");
    expect((await staged.get(hostedClusters)).status.version.history[0]).toMatchObject({
      version: "4.19.11",
      state: "Completed",
    });
    expect(await versions()).toEqual(["4.19.10", "4.19.10"]);

    await upgrade({ upgradeType: "NodePools", nodePoolNames: ["b"] });
    const { spec: after } = await staged.ends("Succeeded");
    expect(await versions()).toEqual(["4.19.10", "4.19.11"]);
    expect(after.desiredCuration).toBe("upgrade");

    await upgrade({ desiredUpdate: "4.21.0", upgradeType: null, nodePoolNames: null });
    await staged.ends("Failed", "more than one minor version after 4.19.11");

    const setFate = (fate) => staged.patch({ metadata: { annotations: { [fateAnnotation]: fate } } }, hostedClusters);
    const images = async () =>
      [await staged.get(hostedClusters), ...(await staged.client.list(nodePools, where))].map(
        ({ spec }) => spec.release.image,
      );
    const before = await images();
    await setFate("refused");
    await upgrade({ desiredUpdate: "4.20.1", channel: "fast-4.20" });
    const blocked = await staged.shows("monitor-upgrade", { message: expect.stringContaining("Blocked - ") });
    expect(await images()).toEqual(before.with(0, releaseImage("4.20.1")));
    world.runner.skipAhead(blocked.spec.curatorJob, 121);
    await staged.ends("Failed", "could not be looked up");
    await eventually(async () => expect(await images()).toEqual(before));

    await setFate(null);
    await staged.retry();
    await staged.ends("Succeeded");
    expect(await versions()).toEqual(["4.20.1", "4.20.1"]);
  });
}
