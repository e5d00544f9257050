import { describe, expect, test } from "vitest";
import { withoutSuffix } from "../../src/apply/hooks/hook.ts";
import { destinations } from "../destinations/destinations.ts";
import { waitFor } from "../support/black-box.ts";
import { configMap, yaml } from "../support/manifests.ts";
import { chartOf, charts, hook, job, settings, web } from "./charts.ts";
import { useHookRig } from "./rig.ts";

const rig = useHookRig();
const everywhere = destinations.map(({ name }) => name);
const besideTheCluster = ["local", "agent"];
const jobType = "batch/v1 Job";

const untilRuns = (place, runs) => waitFor(() => expect(place.runs()).toEqual(runs));
const untilSays = (app, text) => waitFor(async () => expect(await app.readiness()).toContain(text));

/** What the chart has left in the namespace, without what differs between any two installations. */
async function objectsIn({ client }) {
  const types = ["ConfigMap", "ServiceAccount", "PersistentVolumeClaim", "Pod", jobType, "apps/v1 Deployment"];
  const found = {};
  for (const type of types) {
    for (const { metadata, data, spec } of await client.list(type)) {
      if (metadata.ownerReferences?.some(({ controller }) => controller)) continue;
      const { containers, serviceAccountName } = spec?.template?.spec ?? spec ?? {};
      const images = containers?.map(({ image }) => image);
      const key = `${type.split(" ").at(-1)}/${withoutSuffix(metadata.name)}`;
      found[key in found ? `${key} again` : key] = { data, images, serviceAccountName };
    }
  }
  return found;
}

describe("as with Helm", () => {
  test.concurrent.for(charts)("$name", { timeout: 240_000 }, async (chart) => {
    const helm = await rig.place();
    const places = await Promise.all(everywhere.map((name) => rig.place(name)));
    const apps = [];
    for (const tag of chart.tags) {
      const files = chartOf(tag, ...chart.templates);
      const deliver = async (place, index) => {
        if (apps[index]) await apps[index].push(files);
        else apps[index] = await place.subscribe(files);
      };
      await Promise.all([helm.helm(files), ...places.map(deliver)]);

      for (const [index, place] of places.entries()) {
        const name = everywhere[index];
        await waitFor(async () => {
          expect(place.runs(), `${name}: ${await apps[index].readiness()}`).toEqual(helm.runs());
          const [actual, expected] = await Promise.all([place, helm].map(objectsIn));
          if (name !== "works") expect(actual, name).toEqual(expected);
          else if (chart.worksKeepHooks) expect(actual, name).toMatchObject(expected);
          else expect(actual, name).toEqual({ ...expected, ...(tag > 1 && chart.byWorks) });
        });
        await apps[index].ready();
      }
    }
    expect(helm.runs()).toHaveLength(chart.runs);
    if (chart.worksKeepHooks)
      await apps.at(-1).status({ notices: expect.arrayContaining([expect.stringContaining("a hook stays")]) });
  });

  test.concurrent.for(besideTheCluster)("%s: taking over Helm's release is an upgrade", async (name) => {
    const templates = [settings(), job("seed", hook("post-install")), job("migrate", hook("pre-install,pre-upgrade"))];
    templates[1].metadata.annotations["helm.sh/hook-delete-policy"] = "hook-succeeded";
    const place = await rig.place(name);
    await place.helm(chartOf(1, ...templates));
    const app = await place.subscribe(chartOf(2, ...templates));
    await app.healthy();
    const installed = ["migrate task:1 sees nothing", "seed task:1 sees 1"];
    expect(place.runs()).toEqual([...installed, "migrate task:2 sees 1"]);

    // Helm's record outlives the objects, and does not make the next install an upgrade.
    await app.delete();
    await waitFor(async () => expect(await place.client.names()).toEqual([]));
    await (await place.subscribeAlso("app")).healthy();
    expect(place.runs().slice(3)).toEqual(["migrate task:2 sees nothing", "seed task:2 sees 2"]);
  });

  test.concurrent.for(besideTheCluster)(
    "%s: a hook that Helm left behind does not pass for a new one",
    async (name) => {
      const files = chartOf(1, settings(), job("seed", hook("post-install")));
      const [uninstalled, unrecorded] = await Promise.all([rig.place(name), rig.place(name)]);
      await Promise.all([uninstalled.helm(files), unrecorded.helm(files)]);
      await uninstalled.helmUninstall();
      // As if Argo CD had applied the chart: the objects are there, and there is no record.
      await unrecorded.client.delete("Secret", "sh.helm.release.v1.shop.v1");
      await Promise.all([uninstalled, unrecorded].map(async (place) => (await place.subscribe(files)).healthy()));
      expect([uninstalled.runs().length, unrecorded.runs().length]).toEqual([2, 1]);
    },
  );

  test.concurrent.for(everywhere)(
    "%s: what an upgrade only removes stays until its pre hook succeeds",
    async (name) => {
      const backup = job("backup", hook("pre-upgrade"), { containers: [{ name: "main", image: "task" }] });
      const staying = [settings(), backup, ...["a", "b"].map((each) => configMap(each))];
      const place = await rig.place(name);
      const app = await place.subscribe(chartOf(1, ...staying, configMap("old")));
      await app.ready();
      place.held.add("backup");
      await app.push({ "app/templates/4.yaml": "" });
      await untilRuns(place, ["backup task sees 1"]);
      if (name !== "works") await untilSays(app, "deletions wait for the hook");
      expect(await place.client.names()).toContain("old");
      place.held.clear();
      await waitFor(async () => expect(await place.client.names()).not.toContain("old"));
      await app.healthy();
    },
  );

  test.concurrent.for(besideTheCluster)("%s: a failed install is still an install when it is fixed", async (name) => {
    const once = job("once", hook("pre-install", { "helm.sh/hook-weight": "-1" }));
    const templates = [settings(), once, job("prepare", hook("pre-install")), job("check", hook("pre-upgrade"))];
    once.spec.template.spec.containers[0].image = "once";
    const place = await rig.place(name);
    const app = await place.subscribe(chartOf("failing", ...templates));
    await app.condition("Healthy", { reason: "Failed" });
    const failure = "prepare task:failing sees nothing";
    await app.annotate({ "apps.open-cluster-management.io/manual-refresh-time": "again" });
    await untilRuns(place, ["once once sees nothing", failure, failure]);
    await app.condition("Healthy", { reason: "Failed" });

    await app.sync(chartOf(2, ...templates));
    expect(place.runs().slice(3)).toEqual(["prepare task:2 sees nothing"]);
  });

  test.concurrent.for(besideTheCluster)(
    "%s: a run waits for the one before, and deletes no guarded hook",
    async (name) => {
      const transient = hook("pre-install", {
        "helm.sh/hook-delete-policy": "hook-succeeded",
        "fleetsync.io/guard": "true",
      });
      const templates = [
        settings(),
        job("migrate", hook("pre-upgrade")),
        configMap("guarded", {}, { annotations: transient }),
      ];
      const place = await rig.place(name);
      const app = await place.subscribe(chartOf(1, ...templates));
      await app.ready();
      place.held.add("migrate");
      await app.push(chartOf(2, ...templates));
      await untilRuns(place, ["migrate task:2 sees 1"]);
      await app.push(chartOf(3, ...templates));
      await untilSays(app, "waits for the earlier hook");
      expect(await place.client.names(jobType)).toHaveLength(1);
      place.held.clear();
      await app.ready();
      expect(place.runs()).toEqual(["migrate task:2 sees 1", "migrate task:3 sees 1"]);
      expect(await place.client.names()).toContain("guarded");
    },
  );
});

describe("as with Argo CD", () => {
  const argo = (stated) => Object.fromEntries(Object.entries(stated).map(([k, v]) => [`argocd.argoproj.io/${k}`, v]));
  const task = (name, stated) => job(name, argo(stated), { containers: [{ name: "main", image: "task" }] });
  const files = (version, image) => {
    const { metadata, ...migrate } = task("", { hook: "PreSync", "hook-delete-policy": "HookSucceeded" });
    const objects = [
      task("smoke", { hook: "PostSync", "sync-options": "Force=true" }),
      task("early", { "sync-wave": "-1" }),
      task("never", { hook: "SyncFail" }),
      { ...migrate, metadata: { generateName: "migrate-", annotations: metadata.annotations } },
    ];
    return { "app/all.yaml": yaml(settings(version), web(image), ...objects) };
  };

  test.concurrent.for(everywhere)("%s: hooks and waves order each change", async (name) => {
    const place = await rig.place(name);
    const runs = () => place.runs().map((run) => run.replace(/-[0-9a-f]{5} /, " "));
    const app = await place.subscribe(files("1", "never-ready"));
    await waitFor(async () => expect(await place.client.names("apps/v1 Deployment")).toEqual(["web"]));
    await app.condition("Healthy", { message: expect.stringContaining("replicas are ready") });
    expect(runs()).toEqual(["migrate task sees nothing", "early task sees nothing"]);

    await app.push(files("2", "web"));
    await app.healthy();
    expect(runs().slice(2)).toEqual(["migrate task sees 1", "smoke task sees 2"]);
    const notices = ["sync-options has no effect", "only PreSync, Sync and PostSync"].map((text) =>
      expect.stringContaining(text),
    );
    await app.status({ notices: expect.arrayContaining(notices) });
    const left = ["early", ...(name === "works" ? ["migrate"] : []), "smoke"];
    await waitFor(async () =>
      expect((await place.client.names(jobType)).map((each) => each.split("-")[0])).toEqual(left),
    );
  });
});

test("a hook that fails unseen does not pass, and a restart or a move runs and rewrites nothing", async () => {
  const migrate = job("migrate", hook("pre-install,pre-upgrade"), {}, { ttlSecondsAfterFinished: 0 });
  const seed = job("seed", hook("post-install", { "helm.sh/hook-delete-policy": "hook-succeeded" }));
  const templates = [
    settings("{{ .Values.tag }} {{ .Release.IsUpgrade }}"),
    migrate,
    seed,
    job("check", hook("post-upgrade")),
  ];
  const start = async (name, tag) => {
    const place = await rig.place(name);
    if (tag === "failing") place.held.add("migrate");
    return { place, app: await place.subscribe(chartOf(tag, ...templates)) };
  };
  const [failing, installed] = await Promise.all(
    ["failing", 1].map((tag) => Promise.all(everywhere.map((name) => start(name, tag)))),
  );
  for (const { place } of failing) await untilRuns(place, ["migrate task:failing sees nothing"]);
  for (const { app } of installed) await app.healthy();

  await Promise.all([rig.fleet.stopHub(), rig.agent.stop()]);
  for (const { place } of failing) place.held.clear();
  for (const { place } of failing)
    await waitFor(async () => expect((await place.client.list(jobType))[0].status.failed).toBe(1));
  await Promise.all([rig.fleet.startHub(), rig.agent.start()]);
  for (const { place, app } of failing) {
    await app.condition("Healthy", { reason: "Failed" });
    expect([place.runs().length, await place.client.names()]).toEqual([1, []]);
  }

  const [, , moving] = installed;
  await moving.app.annotate({ "fleetsync.io/delivery": null });
  await waitFor(async () => expect(await moving.place.client.names(jobType)).toEqual([]));
  const [, leaving] = installed;
  await leaving.app.annotate({ "fleetsync.io/delivery": "works" });
  await waitFor(async () => {
    const { annotations } = (await leaving.place.client.get("ConfigMap", "settings")).metadata;
    expect(annotations).toHaveProperty(["fleetsync.io/digest"]);
  });
  for (const { place, app } of installed) {
    await app.sync({ "README.md": "no change to the chart" });
    expect(await place.client.data("settings")).toEqual({ version: "1 false" });
    expect(place.runs()).toEqual(["migrate task:1 sees nothing", "seed task:1 sees 1 false"]);
  }
}, 240_000);
