import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { deliveries, isStale } from "../../../src/api/delivery.ts";
import { startHub } from "../../../src/runtime/hub.ts";
import { eventually } from "../../support/eventually.ts";
import { binding, only, useFleetWorld } from "../../support/fleet-world.ts";
import { channel, configMap, deployment, subscription, yaml } from "../../support/manifests.ts";
import { connect } from "../../support/plane.ts";
import { condaProgram } from "../../support/programs.ts";
import { startRegistry, writeFiles } from "../../support/registry.ts";
import { App } from "../../support/world.ts";
import { from, own, promotion, proven, run, succeeds } from "./support.ts";

const { world, app } = useFleetWorld(["east", "west"]);
const release = (version) =>
  Object.fromEntries(["dev", "prod"].map((name) => [`${name}/a.yaml`, yaml(configMap(name, { version }))]));
const versionOn = async (subject, cluster) => (await subject.on(cluster, "ConfigMap", subject.name))?.data.version;

const deployments = (image) =>
  Object.fromEntries(
    ["dev", "staging", "prod"].map((name) => [
      `${name}/web.yaml`,
      yaml(deployment(name, { image: `example/${image}` })),
    ]),
  );
const imageOf = async (app) =>
  (await app.get("apps/v1 Deployment", app.name))?.spec.template.spec.containers[0].image.split("/")[1];

test("a commit goes down a chain, waits for its approval, and can be rolled back; a bad one stays behind", async () => {
  const dev = await world.app(deployments("v1"), { name: "dev", path: "dev" });
  const [staging, prod] = await Promise.all([
    dev.sibling("staging", from("dev", "staging")),
    dev.sibling("prod", from(`${dev.namespace}/staging`, "prod", { promotion: "manual" })),
  ]);
  expect(await prod.notReady("AwaitingApproval")).toContain(`fleetsync promote ${dev.namespace}/prod`);
  expect(await imageOf(prod)).toBeUndefined();
  await succeeds(prod, "promote", "--wait");
  const { revision: first } = await prod.status();
  await proven(prod, first);

  await dev.repository.commit({ "README.md": "notes" }, "Write notes");
  const second = await dev.repository.commit(deployments("v2"), "Release v2");
  await dev.refresh();
  await promotion(prod, { phase: "AwaitingApproval", revision: first, candidate: second });
  const { revision: bad } = await dev.push(deployments("failing"));
  await dev.condition("Healthy", { reason: "Failed" });
  await promotion(staging, { phase: "Waiting", revision: second });
  await Promise.all([staging.refresh(), prod.refresh()]);
  expect([await imageOf(staging), await imageOf(prod)]).toEqual(["v2", "v1"]);
  expect((await run(prod, "promote", "--revision", bad)).stderr).toContain(`is ${second.slice(0, 10)}, not ${bad}`);

  const shown = await succeeds(prod, "promote", "--wait");
  expect(shown).toMatch(/Commits:\n {2}\w{10} Release v2 .*\n {2}\w{10} Write notes .*\n\n/);
  expect(shown).toMatch(/change Deployment .*\/prod .*example\/v1.*example\/v2/s);
  await proven(prod, second);
  await succeeds(prod, "rollback");
  await prod.ready(first);

  const { revision: third } = await dev.push(deployments("v3"));
  await promotion(prod, { candidate: third });
  expect(await imageOf(prod)).toBe("v1");
  expect(await succeeds(prod, "promote", "--wait")).toContain("ends the rollback");
  expect(await imageOf(prod)).toBe("v3");
}, 300_000);

test("on managed clusters, a revision soaks across shards and a restart, and then waits before a stage", async () => {
  const dev = await app(release("1"), {
    name: "dev",
    path: "dev",
    beside: [binding()],
    to: { clusterSelector: { matchLabels: { name: "none" } } },
  });
  const cluster = connect(world.kubeconfig);
  const shard = await startHub(cluster, {
    controllers: ["subscription"],
    shard: "blue",
    watchNamespace: [dev.namespace],
    cacheDir: join(world.folder, "blue"),
  });
  onTestFinished(() => shard.stop().then(() => cluster.close()));
  const settings = { "promote-after": "1h", "rollout-canary": "name=east", "rollout-approval": "rest" };
  const labels = { "fleetsync.io/shard": "blue" };
  const prod = await app({}, { sibling: dev, name: "prod", labels, ...from("dev", "prod", settings) });
  await dev.notReady("NoClusters");
  await prod.notReady("AwaitingPromotion");
  await promotion(prod, { phase: "Waiting" });

  const placement = { ...only("east"), clusterSelector: null };
  await dev.kubectl("patch", "appsub", "dev", "--type=merge", "-p", JSON.stringify({ spec: { placement } }));
  const { candidate: first } = await promotion(prod, { phase: "Soaking" });
  const [{ since }] = (await dev.status()).healthyRevisions;
  const second = await dev.repository.commit({ "README.md": "no object changes" });
  await dev.refresh();
  await dev.status({ healthyRevisions: [{ revision: second }, { revision: first }] });

  // Nobody watches the upstream's clusters, so the time that passes ends no soak.
  await world.stopHub();
  await prod.annotate("fleetsync.io/promote-after=1ms");
  expect((await prod.refresh()).promotion).toMatchObject({ phase: "Soaking", candidate: first });
  await world.startHub();
  await prod.status({ rollout: { phase: "AwaitingApproval", stage: "rest", revision: second } });
  expect((await dev.status()).healthyRevisions.at(-1)).toMatchObject({ revision: first, since });
  expect([await versionOn(prod, "east"), await versionOn(prod, "west")]).toEqual(["1", undefined]);
  expect((await run(prod, "promote", "--stage", "canary")).stderr).toContain("is stage rest of");
  expect(await succeeds(prod, "promote", "--stage", "rest", "--wait")).toMatch(/On west:.*create ConfigMap/s);
  expect(await versionOn(prod, "west")).toBe("1");

  await prod.annotate("fleetsync.io/promote-after=1s");
  await dev.push(release("2"));
  await prod.notReady("AwaitingApproval");
  expect([await versionOn(prod, "east"), await versionOn(prod, "west")]).toEqual(["2", "1"]);
});

test("a hub that has lost a promotion in a restore neither goes back nor prunes, until it is asked to", async () => {
  const dev = await app(release("1"), { name: "dev", path: "dev", beside: [binding()], to: { local: true } });
  const manual = from("dev", "prod", { promotion: "manual" });
  const prod = await app({}, { sibling: dev, name: "prod", to: only("east"), ...manual });
  await prod.notReady("AwaitingApproval");
  await succeeds(prod, "promote", "--wait");
  const { revision: first } = await prod.status();
  const backup = await prod.delivery("east");
  const { revision: second } = await dev.push({ ...release("2"), "prod/b.yaml": yaml(configMap("added")) });
  await promotion(prod, { candidate: second });
  await succeeds(prod, "promote", "--wait");

  await world.stopHub();
  await prod.annotate(`fleetsync.io/promoted-revision=${first}`);
  await world.admin.client.patch(deliveries, backup.metadata, { spec: backup.spec });
  await eventually(async () => expect(isStale(await prod.delivery("east"))).toBe(true));
  await world.startHub();
  await prod.clusterStatus("east", { sync: "Waiting", message: expect.stringContaining("restored hub") });
  await promotion(prod, { phase: "AwaitingApproval", candidate: second });
  expect(isStale(await prod.delivery("east"))).toBe(true);
  expect(await versionOn(prod, "east")).toBe("2");
  expect(await prod.on("east", "ConfigMap", "added")).toBeDefined();

  await succeeds(prod, "sync");
  await prod.gone("east", "ConfigMap", "added");
  expect(await versionOn(prod, "east")).toBe("1");
}, 300_000);

test("an artifact and a chart are promoted by digest, although their tags have moved on", async () => {
  const registry = await startRegistry(join(world.folder, "registry"));
  onTestFinished(registry.stop);
  const oras = await condaProgram("oras");
  const pushArtifact = async (version) => {
    const cwd = writeFiles(world.folder, release(version));
    const args = ["push", "--plain-http", `${registry.host}/shop:latest`, "."];
    return /Digest: (\S+)/.exec((await promisify(execFile)(oras, args, { cwd, env: { HOME: cwd } })).stdout)[1];
  };
  const pushChart = (version) =>
    registry.pushChart(
      writeFiles(world.folder, {
        "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        "templates/a.yaml": yaml(configMap("{{ .Release.Name }}", { version })),
      }),
    );
  const chart = (name) => ({ name: "web", packageOverrides: [{ packageName: "web", packageAlias: name }] });

  const check = async (push, type, path, specOf) => {
    const namespace = await world.namespace();
    const [dev, prod] = ["dev", "prod"].map((name) => new App(world, namespace, name));
    const version = async () => (await prod.get("ConfigMap", "prod")).data.version;
    const first = await push("1");
    await dev.apply(
      channel("source", `oci://${registry.host}/${path}`, { type, annotations: own({ "plain-http": "true" }) }),
      subscription("dev", "source", { path: "dev", spec: specOf("dev") }),
      subscription("prod", "source", { ...from("dev", "prod"), spec: specOf("prod") }),
    );
    await proven(prod, first);
    await prod.annotate("fleetsync.io/promotion=manual");
    const second = await push("2");
    await dev.refresh();
    await promotion(prod, { phase: "AwaitingApproval", candidate: expect.stringContaining(second) });
    await push("3");
    expect(await succeeds(prod, "promote", "--wait")).toMatch(/change ConfigMap.*1.*2/s);
    expect(await version()).toBe("2");
    await proven(prod, second);
    await succeeds(prod, "rollback");
    await eventually(async () => expect(await version()).toBe("1"));
  };
  await Promise.all([check(pushArtifact, "OCI", "shop", () => ({})), check(pushChart, "HelmRepo", "charts", chart)]);
}, 600_000);
