import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { configMaps } from "../../src/api/builtin.ts";
import { findCondition } from "../../src/api/conditions.ts";
import { clusterInfos, deliveries, isStale } from "../../src/api/delivery.ts";
import { manifestWorks } from "../../src/api/work/manifest-work.ts";
import { startHub } from "../../src/runtime/hub.ts";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { destinations } from "../destinations/destinations.ts";
import { ScenarioContext } from "../destinations/scenario-context.ts";
import { readWeb, webFile } from "../destinations/scenarios/objects.ts";
import { chartFiles, NamespaceClient, waitFor } from "../support/black-box.ts";
import { startFleet } from "../support/fleet.ts";
import { startGitHost } from "../support/git-host.ts";
import { configMap, configMapFiles, crd, yaml } from "../support/manifests.ts";
import { connect, startPlane } from "../support/plane.ts";

const cleanups = new Cleanups();
let fleet;
let east;
let gitHost;

beforeAll(async () => {
  fleet = await startFleet({ controllers: ["subscription", "registration", "placement"] });
  gitHost = await startGitHost(join(fleet.folder, "repos"));
  const plane = await startPlane({ bare: true, name: "east" });
  cleanups.add(plane.stop, gitHost.stop, fleet.stop);
  east = { ...(await fleet.join("east", { plane })), tools: plane.tools };
}, 300_000);
afterAll(cleanups.run);

/** The same Subscription for each destination, once all are Ready. */
function subscribeEverywhere(prefix, files) {
  const hub = { ...fleet, tools: fleet.plane.tools };
  const subscribe = async (destination) => {
    const namespace = `${prefix}-${destination.name}`;
    const cluster = new NamespaceClient({ hub, east }[destination.cluster], namespace);
    const context = new ScenarioContext({ destination, hub: new NamespaceClient(hub, namespace), cluster, gitHost });
    await context.createNamespace();
    const app = await context.subscribe(files);
    await app.ready();
    return { app, cluster, isManaged: destination.cluster !== "hub" };
  };
  return Promise.all(destinations.map(subscribe));
}

/** In a later wave, so that a restored hub first sends a work that lacks them. */
const metadata = { annotations: { "fleetsync.io/wave": "1" } };
const added = {
  "app/added.yaml": yaml(configMap("added", {}, metadata)),
  "app/claim.yaml": yaml({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { name: "data", ...metadata },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  }),
};
const uidsIn = (cluster) =>
  Promise.all([cluster.uid("ConfigMap", "added"), cluster.uid("PersistentVolumeClaim", "data")]);
const imageIn = async (cluster) => (await readWeb(cluster)).image;

let targets;
let snapshot;
const each = (check) => Promise.all(targets.map(check));

test("a hub restored to the commit before deletes nothing and converges on Git, with nothing restarted", async () => {
  targets = await subscribeEverywhere("restored", webFile({ image: "web:1" }));
  snapshot = await fleet.plane.snapshot();
  await each(({ app }) => app.sync({ ...webFile({ image: "web:2" }), ...added }));
  const uids = await each(({ cluster }) => uidsIn(cluster));

  await fleet.plane.restore(snapshot);
  await each(async ({ app, cluster, isManaged }, index) => {
    await app.ready();
    expect(await imageIn(cluster)).toBe("web:2");
    // On the hub's own cluster the restore itself took these away.
    expect(await uidsIn(cluster)).toEqual(isManaged ? uids[index] : [expect.any(String), expect.any(String)]);
  });

  // Every watch is live again, and so is pruning.
  await each(async ({ app, cluster }) => {
    await app.sync({ "app/added.yaml": null });
    await waitFor(async () => expect(await cluster.names()).toEqual([]));
    await app.push(webFile({ image: "failing:3" }));
    await app.condition("Healthy", { status: "False", reason: "Failed" });
  });
}, 240_000);

test("agents keep to the newer revision until a restored hub runs, even if Git then says what the snapshot does", async () => {
  await each(({ app }) => app.sync({ ...webFile({ image: "web:4" }), ...added }));
  const managed = targets.filter(({ isManaged }) => isManaged);
  const observe = () => Promise.all(managed.map(({ cluster }) => uidsIn(cluster)));
  const uids = await observe();
  await fleet.stopHub();
  await fleet.plane.restore(snapshot);

  const { client } = fleet.admin;
  await waitFor(async () => {
    expect((await client.list(deliveries)).map(isStale)).toEqual([true]);
    const works = await client.list(manifestWorks);
    expect(works.map(({ status }) => findCondition(status.conditions, "Applied").reason)).toEqual(["WorkOutdated"]);
  });
  for (const { cluster } of managed) expect(await imageIn(cluster)).toBe("web:4");
  expect(await observe()).toEqual(uids);

  const reverted = { ...webFile({ image: "web:1" }), "app/added.yaml": null, "app/claim.yaml": null };
  await each(({ app }) => app.repository.commit(reverted));
  await fleet.startHub();
  await each(({ cluster }) => waitFor(async () => expect(await imageIn(cluster)).toBe("web:1")));
  for (const { cluster } of managed) expect(await cluster.exists("PersistentVolumeClaim", "data")).toBe(true);
}, 240_000);

test("a chart that asks about an API which is down is unreadable, and other work goes on", async () => {
  const group = "monitor.example";
  const clusters = [fleet, east].map((each) => new NamespaceClient(each));
  const onBoth = (change) => Promise.all(clusters.map(change));
  const text = (name, value = "1") => yaml(configMap(name, { value }));
  const ifServed = (api, body) => `{{- if .Capabilities.APIVersions.Has "${api}" }}\n${body}{{- end }}\n`;
  await onBoth((cluster) => cluster.create(crd(group, "Widget")));
  const asking = await subscribeEverywhere(
    "asking",
    chartFiles({ "a.yaml": text("a"), "monitor.yaml": ifServed(`${group}/v1/Widget`, text("monitor")) }),
  );
  const unrelated = await subscribeEverywhere(
    "unrelated",
    chartFiles({ "a.yaml": text("a"), "names.yaml": ifServed("apps/v1", text("names", `${group}/v1`)) }),
  );
  const monitors = () => Promise.all(asking.map(({ cluster }) => cluster.uid("ConfigMap", "monitor")));
  const uids = await waitFor(monitors);

  // An add-on's own server takes the API over. It has no Service, so the API server dials nothing.
  const apiService = "apiregistration.k8s.io/v1 APIService";
  await onBoth(async (cluster) => {
    const labels = { "kube-aggregator.kubernetes.io/automanaged": null };
    const spec = { service: { namespace: "default", name: "absent" }, insecureSkipTLSVerify: true };
    await cluster.patch(apiService, `v1.${group}`, { metadata: { labels }, spec });
    await cluster.delete("apiextensions.k8s.io/v1 CustomResourceDefinition", `widgets.${group}`);
  });
  await waitFor(async () =>
    expect((await fleet.admin.client.list(clusterInfos))[0].spec.unreadable).toEqual([`${group}/v1`]),
  );
  const change = { "app/templates/a.yaml": text("a", "2") };
  await Promise.all([
    ...asking.map(async ({ app }) => {
      await app.push(change);
      await waitFor(async () => expect(await app.readiness()).toContain(`${group}/v1 does not answer`));
    }),
    ...unrelated.map(async ({ app, cluster }) => {
      await app.sync(change);
      expect(await cluster.data("a")).toEqual({ value: "2" });
    }),
  ]);
  expect(await monitors()).toEqual(uids);
  for (const { cluster } of asking) expect(await cluster.data("a")).toEqual({ value: "1" });

  // Once the API is known to be gone, the chart's answer counts.
  await onBoth(async (cluster) => {
    await cluster.delete(apiService, `v1.${group}`);
    await cluster.create(crd("other.example", "Gadget"));
  });
  for (const { cluster } of asking) await waitFor(async () => expect(await cluster.names()).toEqual(["a"]));
}, 240_000);

test("a hub that has not read the newest commit prunes nothing that another has recorded for it", async () => {
  const lagging = await subscribeEverywhere("lagging", configMapFiles(2));
  // Started from code, neither hub holds a Lease. The first is not told of the commit, and polls only after minutes.
  await Promise.all(lagging.map(({ app }) => app.repository.commit(configMapFiles(3))));
  const cluster = connect(fleet.kubeconfig);
  const options = {
    controllers: ["subscription"],
    watchNamespace: ["lagging-*"],
    cacheDir: join(fleet.folder, "second"),
  };
  const watchers = lagging.map(({ cluster: { cluster, namespace } }) => {
    const { informer } = cluster.admin.watches.open(configMaps, { namespace });
    const deleted = [];
    informer.listen((_before, after, key) => after || deleted.push(key));
    return { informer, deleted };
  });
  await Promise.all(watchers.map(({ informer }) => informer.ready()));
  const second = await startHub(cluster, options);
  await Promise.all(lagging.map(({ cluster }) => waitFor(() => cluster.uid("ConfigMap", "c2"))));
  await second.stop();
  await cluster.close();

  for (const { app, cluster } of lagging) {
    // Drift makes the first hub write, whatever it has noticed so far.
    await cluster.patch("ConfigMap", "c0", { data: { key: "edited" } });
    await waitFor(async () => expect(await cluster.data("c0")).toEqual({ key: "value" }));
    await app.ready();
  }
  expect(watchers.flatMap(({ deleted }) => deleted)).toEqual([]);
}, 240_000);
