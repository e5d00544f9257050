import { expect, test } from "vitest";
import { chartRepositoryFiles, serve } from "../../channel/support/servers.ts";
import { eventually } from "../../support/eventually.ts";
import { channel, configMap, ocm, subscription, yaml } from "../../support/manifests.ts";
import { App, useWorld } from "../../support/world.ts";
import { from, own, promotion, proven, succeeds } from "./support.ts";

const world = useWorld();

test("gaining an upstream that lags, and losing it, moves nothing and prunes nothing", async () => {
  const files = (...names) =>
    Object.fromEntries(names.map((name) => [`${name}.yaml`, yaml(configMap(name.replace("/", "-")))]));
  const dev = await world.app(files("dev/a", "prod/a"), { name: "dev", path: "dev" });
  const { revision: old } = await dev.status({ objects: 1 });
  await dev.annotate(`${ocm}/git-desired-commit=${old}`);
  const present = await dev.repository.commit(files("prod/b"));
  const prod = await dev.sibling("prod", { path: "prod" });
  await prod.ready(present);
  await prod.annotate("fleetsync.io/promote-from=dev");
  await promotion(prod, { phase: "Ahead", revision: present, candidate: old });

  await dev.repository.commit({ "prod/b.yaml": null, ...files("prod/c") });
  await dev.pause();
  await promotion(prod, { phase: "Waiting", message: expect.stringContaining("is paused") });
  await dev.pause(false);
  await dev.annotate("fleetsync.io/promote-from=prod");
  expect(await prod.notReady("PromotionCycle")).toMatch(/prod -> .*dev -> .*prod/);
  await dev.kubectl("delete", "appsub", "dev");
  await prod.notReady("UpstreamNotFound");

  // Even with its annotation lost, it enforces what it had.
  await world.stopHub();
  await prod.annotate("fleetsync.io/promoted-revision-");
  await prod.kubectl("delete", "configmap", "prod-a");
  await world.startHub();
  expect(await prod.refresh()).toMatchObject({ revision: present, attemptedRevision: present });
  expect(await prod.names()).toEqual(expect.arrayContaining(["prod-a", "prod-b"]));
  expect(await prod.names()).not.toContain("prod-c");

  await prod.annotate("fleetsync.io/promote-from-");
  await eventually(async () => expect(await prod.names()).toContain("prod-c"));
  expect((await prod.subscription()).metadata.annotations).not.toHaveProperty(["fleetsync.io/promoted-revision"]);
});

test("a file that moves to a Subscription that has yet to get the commit keeps its object", async () => {
  const file = (name) => yaml(configMap(name));
  const files = {
    "dev/a.yaml": file("a"),
    "one/b.yaml": file("b"),
    "one/moved.yaml": file("moved"),
    "two/c.yaml": file("c"),
  };
  const dev = await world.app(files, { name: "dev", path: "dev" });
  const [one, two] = await Promise.all(["one", "two"].map((name) => dev.sibling(name, from("dev", name))));
  await Promise.all([one.ready(), two.ready()]);
  // A pin for another type of source must not make it follow the branch.
  await two.annotate("fleetsync.io/oci-digest=sha256:0");
  const { uid } = (await dev.get("ConfigMap", "moved")).metadata;
  const commit = await dev.repository.commit({ "one/moved.yaml": null, "two/moved.yaml": file("moved") });
  await dev.refresh();
  await one.ready(commit);
  await promotion(two, { phase: "Held", candidate: commit });
  expect((await two.refresh()).attemptedRevision).not.toBe(commit);
  await two.annotate("fleetsync.io/oci-digest-");
  await two.ready(commit);
  const annotations = { [`${ocm}/hosting-subscription`]: `${dev.namespace}/two` };
  expect((await dev.get("ConfigMap", "moved")).metadata).toMatchObject({ uid, annotations });
});

test("another namespace's Subscription must allow it, or the account must have the right", async () => {
  const dev = await world.app({ "app/a.yaml": yaml(configMap("a")) });
  const prod = await world.app({}, { repository: dev.repository, ...from(`${dev.namespace}/app`, "app") });
  await prod.notReady("PromotionForbidden");
  await dev.annotate(`fleetsync.io/allowed-namespaces=${prod.namespace}`);
  await prod.ready();
  await dev.annotate("fleetsync.io/allowed-namespaces-");
  await prod.annotate("fleetsync.io/service-account=stranger");
  await promotion(prod, { phase: "Refused", message: expect.stringContaining('"stranger"') });
  await dev.kubectl("create", "role", "see", "--verb=get", `--resource=subscriptions.${ocm}`);
  await dev.kubectl("create", "rolebinding", "see", "--role=see", `--serviceaccount=${prod.namespace}:reader`);
  await prod.annotate("fleetsync.io/service-account=reader");
  await promotion(prod, { phase: "Current" });
});

test("charts are promoted with their own values, and a parent undoes no rollback, sync, pause or promotion", async () => {
  const charts = chartRepositoryFiles();
  const template = yaml(configMap("{{ .Values.name }}", { version: "v{{ .Chart.Version }}" }));
  for (const version of ["1.0.0", "2.0.0", "3.0.0"]) charts.publish("tick", version, { "templates/a.yaml": template });
  const { url } = await serve(charts.handler);
  const child = (name, version, annotations) => {
    const packageOverrides = [{ packageName: "tick", packageOverrides: [{ path: "spec", value: { name } }] }];
    return subscription(name, "charts", {
      annotations,
      spec: { name: "tick", packageFilter: { version }, packageOverrides },
    });
  };
  const hub = (version, note = "") => ({
    "app/hub.yaml": yaml(
      channel("charts", url, { type: "HelmRepo" }),
      child("dev", version, { [`${ocm}/manual-refresh-time`]: "from Git", note }),
      child("prod", undefined, { ...own({ "promote-from": "dev" }), note }),
    ),
  });
  const parent = await world.app(hub("1.0.0"), { annotations: { [`${ocm}/reconcile-option`]: "replace" } });
  const [dev, prod] = ["dev", "prod"].map((name) => new App(world, parent.namespace, name));
  const runs = (app, version) =>
    eventually(async () => expect((await app.get("ConfigMap", app.name)).data.version).toBe(`v${version}`));
  await proven(prod, "tick:1.0.0");
  await parent.push(hub("2.0.0"));
  await proven(prod, "tick:2.0.0");

  expect(await succeeds(dev, "rollback")).toContain("is pinned to tick:1.0.0");
  await promotion(prod, { phase: "Ahead" });
  await dev.refresh();
  await prod.pause();
  await parent.push(hub("2.0.0", "edited"));
  await parent.refresh();
  expect((await dev.subscription()).metadata.annotations).toMatchObject({
    note: "edited",
    [`${ocm}/manual-refresh-time`]: "refresh-1",
    "fleetsync.io/pinned-revision": expect.stringContaining("tick:1.0.0"),
  });
  expect((await prod.subscription()).metadata).toMatchObject({
    labels: { "subscription-pause": "true" },
    annotations: { note: "edited", "fleetsync.io/promoted-revision": expect.stringContaining("tick:2.0.0") },
  });
  await Promise.all([runs(dev, "1.0.0"), runs(prod, "2.0.0")]);

  await prod.pause(false);
  await promotion(prod, { phase: "Ahead" });
  expect(await succeeds(prod, "promote", "--revision", "tick:1.0.0")).toMatch(/goes back.*v2.0.0.*v1.0.0/s);
  await runs(prod, "1.0.0");
  await succeeds(dev, "rollback", "--unpin");
  await Promise.all([runs(dev, "2.0.0"), runs(prod, "2.0.0")]);
});
