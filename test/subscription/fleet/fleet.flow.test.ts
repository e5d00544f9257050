// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are references for fleetsync to fill in.
import { beforeAll, describe, expect, test } from "vitest";
import { simulateAnsible } from "../../../src/sandbox/ansible.ts";
import { eventually } from "../../support/eventually.ts";
import { binding, only, placement, useFleetWorld } from "../../support/fleet-world.ts";
import { configMap, configMapFiles, crd, deployment, ocm, subscription, yaml } from "../../support/manifests.ts";

const names = ["east", "north", "west"];
const { world, members, app, fleet } = useFleetWorld(names);
const own = (settings) =>
  Object.fromEntries(Object.entries(settings).map(([key, value]) => [`fleetsync.io/${key}`, value]));
const byWorks = own({ delivery: "works" });
const web = (image, metadata) => ({ "app/web.yaml": yaml(deployment("web", { image, metadata })) });
const imageOn = async (subject, cluster) =>
  (await subject.on(cluster, "apps/v1 Deployment", "web"))?.spec.template.spec.containers[0].image;
const label = (cluster, pair) => world.kubectl("label", "--overwrite", "managedcluster", cluster, pair);

beforeAll(() => label("east", "tier=canary"));

/** What is in the Subscription's namespace on each cluster, as far as these tests change it. */
async function snapshot(subject) {
  const found = {};
  for (const cluster of names) {
    const text = await members[cluster].kubectl("get", "configmaps,deployments", "-n", subject.namespace, "-o", "json");
    for (const { kind, metadata, data, spec } of JSON.parse(text).items)
      found[`${cluster} ${kind} ${metadata.name}`] = JSON.stringify([metadata.uid, data, spec]);
  }
  return found;
}

/** Plans the working files, commits them, and gives a check that the clusters have since changed exactly as planned. */
async function planAndPush(subject, files) {
  const before = await snapshot(subject);
  subject.repository.write(files);
  const { status, stdout, stderr } = await subject.fleetsync(
    "plan",
    "app",
    "--dir",
    subject.repository.path,
    "-o",
    "json",
  );
  expect(status, stderr).toBe(1);
  const [plan] = JSON.parse(stdout).plans;
  const predicted = (wanted) =>
    plan.groups.flatMap(({ clusters, changes }) =>
      clusters
        .filter(wanted)
        .flatMap((cluster) =>
          changes.map(({ action, object }) => `${action} ${cluster} ${object.kind} ${object.name}`),
        ),
    );
  const revision = await subject.repository.commit({});
  await subject.refresh();
  const matches = async (wanted = () => true) => {
    const after = await snapshot(subject);
    const made = Object.keys({ ...before, ...after }).flatMap((key) =>
      before[key] === after[key] ? [] : [`${before[key] ? (after[key] ? "change" : "delete") : "create"} ${key}`],
    );
    expect(made.sort()).toEqual(predicted(wanted).sort());
  };
  return { plan, revision, matches };
}

describe("a rollout", () => {
  test("goes to the canary first, stops and rolls back there, and each time does what the plan said", async () => {
    const subject = await app(
      { ...web("example/app:1"), ...configMapFiles(2) },
      {
        beside: [binding(), placement("all")],
        to: { placementRef: { kind: "Placement", name: "all" } },
        annotations: own({ "rollout-canary": "tier=canary", "rollout-soak": "1h", "rollout-on-failure": "rollback" }),
      },
    );
    const soak = (time) => subject.annotate(`fleetsync.io/rollout-soak=${time}`);
    await subject.status({ rollout: { phase: "Soaking" } });
    await soak("0s");
    await subject.ready();

    await soak("1h");
    const good = await planAndPush(subject, {
      ...web("example/app:2"),
      "app/c0.yaml": null,
      "app/new.yaml": yaml(configMap("new")),
    });
    expect(good.plan.groups).toHaveLength(1);
    expect(good.plan.stages).toEqual([
      { name: "canary", clusters: ["east"] },
      { name: "rest", clusters: ["north", "west"] },
    ]);
    const soaking = await subject.status({ rollout: { phase: "Soaking", revision: good.revision } });
    await good.matches((cluster) => cluster === "east");
    world.api.reset();
    await world.restartHub();
    await subject.annotate("note=restarted");
    await eventually(() => expect(world.api.matching("subscriptionreports")).not.toEqual([]));
    expect((await subject.subscription()).status.rollout).toEqual(soaking.rollout);
    expect(world.api.writes("/deliveries")).toEqual([]);
    await soak("0s");
    await subject.ready(good.revision);
    await good.matches();

    const untouched = (await subject.delivery("north")).spec.objects.bundles;
    const bad = await planAndPush(subject, { ...web("example/never-ready"), "app/c1.yaml": null });
    await subject.clusterStatus("east", {
      revision: bad.revision,
      message: expect.stringContaining("0 of 1 replicas"),
    });
    await subject.annotate("fleetsync.io/rollout-deadline=1s");
    expect(await subject.notReady("RolledBack")).toMatch(/stage canary: east: app\/web.yaml:1: Deployment/);
    await subject.status({ revision: good.revision, clusters: { healthy: 3 } });
    await bad.matches(() => false);
    expect((await subject.delivery("north")).spec.objects.bundles).toEqual(untouched);

    await subject.annotate("fleetsync.io/rollout-deadline-");
    const fixed = await planAndPush(subject, web("example/app:3"));
    const { history } = await subject.status({ revision: fixed.revision, rollout: { phase: "Complete" } });
    await fixed.matches();
    expect(history.map(({ revision }) => revision).slice(0, 2)).toEqual([fixed.revision, good.revision]);
    expect((await subject.fleetsync("status", "app")).stdout).toMatch(/north +[0-9a-f]{10} +Synced +Healthy +rest/);

    const setLeaseDuration = (leaseDurationSeconds) => {
      const patch = JSON.stringify({ spec: { leaseDurationSeconds } });
      return fleet().kubectl("patch", "managedcluster", "north", "--type=merge", "-p", patch);
    };
    await setLeaseDuration(1);
    await members.north.stop();
    await fleet().condition("north", "available", { status: "Unknown" });
    await eventually(async () =>
      expect(await subject.kubectl("get", "placementdecisions", "-o", "yaml")).not.toContain("north"),
    );
    const late = await planAndPush(subject, web("example/app:4"));
    await subject.status({ revision: late.revision, clusters: { synced: 2, unreachable: 1, leaving: 0 } });
    await late.matches((cluster) => cluster !== "north");
    const { metadata } = await subject.on("north", "apps/v1 Deployment", "web");
    await setLeaseDuration(60);
    await members.north.start();
    await subject.status({ clusters: { healthy: 3 } });
    await late.matches();
    expect((await subject.on("north", "apps/v1 Deployment", "web")).metadata.uid).toBe(metadata.uid);
  }, 300_000);

  test("does not count against its deadline the time in which a broken commit keeps it from deleting", async () => {
    const subject = await app(
      { ...web("example/app:1"), ...configMapFiles(2) },
      {
        trusted: true,
        annotations: own({ "rollout-canary": "tier=canary" }),
        channel: { annotations: own({ schedule: "1s" }) },
      },
    );
    await subject.ready();
    const revision = await subject.repository.commit({ ...web("example/never-ready"), "app/c1.yaml": null });
    await subject.clusterStatus("east", { revision, message: expect.stringContaining("0 of 1 replicas") });
    await subject.repository.commit({ "app/bad.yaml": "kind: [" });
    await subject.notReady("RenderFailed");
    await subject.kubectl("annotate", "--overwrite", "channel", "source", "fleetsync.io/schedule=1h");
    await subject.annotate("fleetsync.io/rollout-deadline=4s");
    const overdueAt = Date.now() + 4000;
    await eventually(() => expect(Date.now()).toBeGreaterThan(overdueAt));

    await subject.repository.commit({ "app/bad.yaml": null });
    const repairedAt = Date.now();
    await subject.kubectl("annotate", "--overwrite", "channel", "source", "fleetsync.io/schedule=1s");
    await subject.notReady("RolloutHalted");
    expect(Date.now() - repairedAt).toBeGreaterThanOrEqual(4000);
  });

  test("follows decision groups one cluster at a time, halts at a failure, and gives way to a newer commit", async () => {
    const decisionGroups = [
      { groupName: "first", groupClusterSelector: { labelSelector: { matchLabels: { name: "west" } } } },
    ];
    const subject = await app(web("example/${cluster.labels.tier:-app}"), {
      beside: [binding(), placement("all", { decisionStrategy: { groupStrategy: { decisionGroups } } })],
      to: { placementRef: { kind: "Placement", name: "all" } },
      annotations: own({ "rollout-stages": "groups", "rollout-concurrency": "1", substitute: "true" }),
    });
    await subject.ready();
    const first = (await subject.status()).revision;
    await label("east", "variant=failing");
    await subject.push(web("example/${cluster.labels.variant:-fine}"));
    expect(await subject.notReady("RolloutHalted")).toContain("stage group-1: east");
    expect(await Promise.all(names.map((name) => imageOn(subject, name)))).toEqual([
      "example/failing",
      "example/app",
      "example/fine",
    ]);

    const revision = await subject.repository.commit(web("example/mended"));
    await subject.refresh();
    await subject.ready(revision);
    const override = (clusterName) => ({ clusterName, clusterOverrides: [{ path: "spec.replicas", value: 2 }] });
    const setOverrides = (...clusters) =>
      subject.kubectl(
        "patch",
        "appsub",
        "app",
        "--type=merge",
        "-p",
        JSON.stringify({ spec: { overrides: clusters.map(override) } }),
      );
    await setOverrides("north");
    await subject.status({ observedGeneration: 2, rollout: { phase: "Complete" }, clusters: { healthy: 3 } });
    await subject.annotate("fleetsync.io/rollout-soak=1h");
    await setOverrides("north", "east");
    await subject.status({ observedGeneration: 3, rollout: { phase: "Soaking", stage: "first" } });
    await subject.annotate("fleetsync.io/rollout-soak-");
    await subject.status({ rollout: { phase: "Complete" } });
    expect((await subject.fleetsync("rollback", "app", "--to", first)).stdout).toContain("is pinned");
    await eventually(async () => expect(await imageOn(subject, "north")).toBe("example/app"));
  });
});

describe("delivery", () => {
  test("renders per cluster, keeps values as text, and fails only the cluster that lacks one", async () => {
    const claim = {
      apiVersion: "cluster.open-cluster-management.io/v1alpha1",
      kind: "ClusterClaim",
      metadata: { name: "motto" },
    };
    const motto = '"}\nkind: ${cluster.name} $&';
    await Promise.all(["east", "north"].map((name) => members[name].apply([{ ...claim, spec: { value: motto } }])));
    const data = { name: "${cluster.name}", motto: "${cluster.claims.motto}", script: "echo ${HOME} $${cluster.name}" };
    const subject = await app(
      { "app/c.yaml": yaml(configMap("c", data)) },
      {
        trusted: true,
        annotations: own({ substitute: "true" }),
        spec: { overrides: [{ clusterName: "north", clusterOverrides: [{ path: "data.name", value: "overridden" }] }] },
      },
    );
    await subject.status({ phase: "PropagationFailed", clusters: { synced: 2, failed: 1 } });
    expect(await subject.notReady("SubstitutionFailed")).toContain(
      'west: app/c.yaml:1: the cluster has no claim "motto"',
    );
    expect((await subject.on("east", "ConfigMap", "c")).data).toEqual({
      name: "east",
      motto,
      script: "echo ${HOME} ${cluster.name}",
    });
    expect((await subject.on("north", "ConfigMap", "c")).data.name).toBe("overridden");
    expect(await subject.report()).toMatchObject({
      summary: { clusters: "3", deployed: "2", propagationFailed: "1", failed: "0", inProgress: "0" },
      resources: [{ kind: "ConfigMap", name: "c" }],
    });
    expect(world.git.seen(subject.repository.name, "fetch")).toHaveLength(1);
  });

  test("writes only the works that a commit changes, and restores one that is edited", async () => {
    const subject = await app(configMapFiles(2), { trusted: true, to: only("east"), annotations: byWorks });
    await subject.ready();
    world.api.reset();
    const revision = await subject.repository.commit({ "README.md": "elsewhere" });
    await subject.refresh();
    await subject.ready(revision);
    expect(world.api.writes("manifestworks")).toEqual([]);

    const [{ metadata }] = await subject.works("east");
    const edit = [{ op: "replace", path: "/spec/workload/manifests/1/data/key", value: "edited" }];
    await world.kubectl(
      "patch",
      "manifestwork",
      "-n",
      "east",
      metadata.name,
      "--type=json",
      "-p",
      JSON.stringify(edit),
    );
    await eventually(async () => {
      const [work] = await subject.works("east");
      expect(work.metadata.generation).toBe(metadata.generation + 2);
      expect(JSON.stringify(work.spec)).not.toContain("edited");
    });
  });

  test("splits what one work cannot hold, and keeps an object that moves between works or Subscriptions", async () => {
    const big = (name, kilobytes) => ({
      [`app/${name}.yaml`]: yaml(configMap(name, { text: "x".repeat(kilobytes * 1000) })),
    });
    const subject = await app(
      { ...big("a", 100), ...big("b", 100), ...big("c", 200), "other/d.yaml": yaml(configMap("d")) },
      { trusted: true, to: only("east"), annotations: byWorks },
    );
    const other = await app(
      {},
      { sibling: subject, name: "other", path: "other", to: only("east"), annotations: byWorks },
    );
    await Promise.all([subject.ready(), other.ready()]);
    const uids = () =>
      Promise.all(["a", "b", "c"].map(async (name) => (await subject.on("east", "ConfigMap", name)).metadata.uid));
    const before = await uids();
    expect(await subject.works("east")).toHaveLength(2);

    const grown = await subject.repository.commit(big("a", 450));
    await subject.refresh();
    await subject.ready(grown);
    expect(await subject.works("east")).toHaveLength(3);
    expect((await subject.on("east", "ConfigMap", "a")).data.text).toHaveLength(450_000);

    await subject.push({ "app/b.yaml": null, "other/b.yaml": big("b", 100)["app/b.yaml"] });
    await subject.status({ notices: [expect.stringContaining("left for Subscription")] });
    await other.refresh();
    await eventually(async () => expect(JSON.stringify(await subject.works("east"))).not.toContain('"name":"b"'));
    await Promise.all([subject.ready(), other.ready()]);
    expect(await uids()).toEqual(before);

    await other.push({ "other/c.yaml": yaml(configMap("c")) });
    expect(await other.notReady("Conflict")).toContain(`belongs to Subscription ${subject.namespace}/app`);
  });

  test("keeps waves, CRDs, pauses and windows", async () => {
    const group = `${world.unique()}.example.com`;
    const late = { annotations: own({ wave: "1" }) };
    const rest = yaml(
      crd(group, "Widget"),
      { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w" } },
      configMap("late", undefined, late),
    );
    const subject = await app(
      { ...web("example/never-ready"), "app/rest.yaml": rest },
      { trusted: true, to: only("east") },
    );
    await eventually(async () => expect(await subject.on("east", `${group}/v1 Widget`, "w")).toBeDefined());
    await subject.clusterStatus("east", { sync: "Updating", message: expect.stringContaining("0 of 1 replicas") });
    expect(await subject.on("east", "ConfigMap", "late")).toBeUndefined();

    await subject.pause();
    const before = (await subject.delivery("east")).spec.objects;
    await subject.push(web("example/app"));
    const week = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
    const setWindow = (timewindow) =>
      subject.kubectl("patch", "appsub", "app", "--type=merge", "-p", JSON.stringify({ spec: { timewindow } }));
    await setWindow({ windowtype: "blocked", daysofweek: week });
    await subject.pause(false);
    expect(await subject.notReady("Blocked")).toContain("waits with changes for 1 cluster");
    expect((await subject.delivery("east")).spec.objects).toEqual(before);
    await setWindow(null);
    await subject.ready();
    expect(await subject.on("east", "ConfigMap", "late")).toBeDefined();
  });

  test("deletes nothing for a typo, holds a large deletion, and spares what is marked", async () => {
    const marked = configMap("marked", undefined, { annotations: { [`${ocm}/do-not-delete`]: "true" } });
    const subject = await app(
      { ...configMapFiles(4), "app/marked.yaml": yaml(marked) },
      { trusted: true, to: only("east", "north"), annotations: own({ "prune-limit": "1" }) },
    );
    await subject.ready();
    await subject.push({ "app/c0.yaml": "kind: [" });
    await subject.notReady("RenderFailed");
    await subject.push({ "app/c0.yaml": null, "app/c1.yaml": null, "app/marked.yaml": null });
    await subject.status({
      heldDeletions: { objects: expect.arrayContaining([expect.stringContaining("on east, north")]) },
    });
    expect(await subject.on("east", "ConfigMap", "c0")).toBeDefined();
    expect((await subject.fleetsync("approve", "app")).stdout).toContain(
      `ConfigMap ${subject.namespace}/c1 on east, north`,
    );
    await subject.gone("north", "ConfigMap", "c1");
    await subject.ready();

    await subject.kubectl("delete", "appsub", "app");
    await subject.gone("east", "ConfigMap", "c2");
    await eventually(async () => expect(await subject.delivery("east")).toBeUndefined());
    expect(await subject.on("east", "ConfigMap", "marked")).toBeDefined();
    expect((await subject.on("east", "Namespace", subject.namespace)).status.phase).toBe("Active");
  });

  test("takes the objects off a deselected cluster, and holds when most go", async () => {
    const key = world.unique("member");
    await world.kubectl("label", "managedclusters", "--all", `${key}=yes`);
    const rule = {
      apiVersion: `${ocm}/v1`,
      kind: "PlacementRule",
      metadata: { name: "rule" },
      spec: { clusterSelector: { matchLabels: { [key]: "yes" } } },
    };
    const subject = await app(configMapFiles(1), {
      trusted: true,
      beside: [rule],
      to: { placementRef: { name: "rule" } },
    });
    await subject.status({ clusters: { healthy: 3 } });
    await subject.kubectl("delete", "placementrule", "rule");
    expect(await subject.notReady("InvalidPlacement")).toContain("does not exist");
    await subject.apply(rule);
    await subject.ready();

    await label("east", `${key}-`);
    await subject.gone("east", "ConfigMap", "c0");
    await label("north", `${key}-`);
    expect(await subject.notReady("DeletionsHeld")).toContain("2 of 3 clusters is more than half");
    await world.restartHub();
    expect((await subject.refresh()).heldDeletions.count).toBe(1);
    expect(await subject.on("north", "ConfigMap", "c0")).toBeDefined();
    await subject.fleetsync("approve", "app");
    await subject.gone("north", "ConfigMap", "c0");
    await subject.ready();
    expect(await subject.on("west", "ConfigMap", "c0")).toBeDefined();
  });

  test("keeps the objects of a cluster that passes from one Subscription to another, and plans for each alone", async () => {
    const key = world.unique("stage");
    await Promise.all([label("east", `${key}=test`), label("north", `${key}=test`), label("west", `${key}=live`)]);
    const at = (stage) => ({ clusterSelector: { matchLabels: { [key]: stage } } });
    const subject = await app(
      { ...configMapFiles(2), ...configMapFiles(2, "live") },
      { trusted: true, to: at("test") },
    );
    const live = await app({}, { sibling: subject, name: "live", path: "live", to: at("live") });
    await Promise.all([subject.ready(), live.ready()]);
    subject.repository.write({ "app/c1.yaml": null });
    expect((await subject.fleetsync("plan", "app", "--dir", subject.repository.path)).stdout).toContain("2 to delete");

    const { uid } = (await subject.on("east", "ConfigMap", "c0")).metadata;
    await live.pause();
    await label("east", `${key}=live`);
    await subject.status({ notices: [expect.stringContaining("east keeps its objects for now")] });
    await live.pause(false);
    await eventually(async () => expect(await subject.delivery("east")).toBeUndefined());
    await live.status({ clusters: { healthy: 2 } });
    expect((await subject.on("east", "ConfigMap", "c0")).metadata.uid).toBe(uid);
  });

  test("confines a tenant's works to bound clusters, its namespace and its account's rights", async () => {
    const role = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: world.unique() },
    };
    const unknown = { apiVersion: "unknown.example.com/v1", kind: "Thing", metadata: { name: "thing" } };
    const files = {
      "app/c.yaml": yaml(configMap("c", undefined, { namespace: "kube-system" })),
      "app/more.yaml": yaml(role, unknown),
    };
    const subject = await app(files, { to: only("east"), annotations: byWorks });
    expect(await subject.notReady("ClusterRefused")).toContain("ManagedClusterSetBinding");
    expect(await subject.works("east")).toEqual([]);

    await subject.apply(binding());
    expect(await subject.notReady("Refused")).toContain("app/more.yaml:1: ClusterRole");
    await eventually(async () => expect(await subject.on("east", "ConfigMap", "c")).toBeDefined());
    const [work] = await subject.works("east");
    expect(work.spec.workload.manifests.map(({ kind }) => kind)).toEqual(["Namespace", "ConfigMap"]);

    await subject.annotate("fleetsync.io/service-account=deployer");
    await subject.push({ "app/more.yaml": null });
    expect(await subject.notReady("ApplyFailed")).toContain(`${subject.namespace}:deployer may not`);
    await subject.annotate("fleetsync.io/service-account-");
    await subject.push({ "app/c.yaml": yaml(configMap("c", { key: "confined again" })) });
    await eventually(async () => expect(JSON.stringify(await subject.works("east"))).toContain("confined again"));
    expect((await subject.works("east"))[0].spec.executor.subject.serviceAccount.name).toBe("deployer");
    expect(await subject.on("east", "ConfigMap", "c", "kube-system")).toBeUndefined();
  });

  test("runs each hook once around a delivery, and sends nothing after a failed prehook", async ({
    onTestFinished,
  }) => {
    onTestFinished(await simulateAnsible(world.admin));
    const hook = (name, template, annotations) =>
      yaml({
        apiVersion: "tower.ansible.com/v1alpha1",
        kind: "AnsibleJob",
        metadata: { name, annotations },
        spec: { job_template_name: template },
      });
    const files = {
      ...configMapFiles(1),
      "app/prehook/open.yaml": hook("open", "failing"),
      "app/posthook/close.yaml": hook("close", "close"),
    };
    const subject = await app(files, {
      trusted: true,
      to: only("east", "north"),
      spec: { hooksecretref: { name: "tower" } },
    });
    expect(await subject.notReady("PrehookFailed")).toContain("app/prehook/open.yaml:1");
    expect(await subject.delivery("east")).toBeUndefined();

    await subject.push({
      "app/prehook/open.yaml": hook("open", "never-ready", { "fleetsync.io/hook-timeout": "0.02" }),
    });
    await subject.condition("Ready", { reason: "PrehookFailed", message: expect.stringContaining("has run past") });

    const revision = await subject.repository.commit({ "app/prehook/open.yaml": hook("open", "open") });
    await subject.refresh();
    await subject.ready(revision);
    const suffix = `1-${revision.slice(0, 6)}`;
    await subject.status({ ansiblejobs: { lastprehookjob: `open-${suffix}`, lastposthookjob: `close-${suffix}` } });
    const type = "tower.ansible.com/v1alpha1 AnsibleJob";
    expect((await subject.get(type, `close-${suffix}`)).spec).toMatchObject({
      tower_auth_secret: "tower",
      extra_vars: { target_clusters: ["east", "north"] },
    });

    await subject.kubectl("delete", "ansiblejobs", "--all");
    const unrelated = await subject.repository.commit({ "README.md": "elsewhere" });
    await world.restartHub();
    await subject.ready(unrelated);
    expect(await subject.names(type)).toEqual([]);
  });

  test.each(["agent", "works"])("is Healthy when it includes itself, by %s to the hub's own cluster", async (way) => {
    const annotations = way === "works" ? byWorks : {};
    const itself = subscription("app", "source", { path: "app", annotations, spec: { placement: only("west") } });
    const late = configMap("late", undefined, { annotations: own({ wave: "1" }) });
    const subject = await app({ "app/all.yaml": yaml(itself, late) }, { trusted: true, to: only("west"), annotations });
    await subject.condition("Healthy", { status: "True" });
    expect(await subject.on("west", "ConfigMap", "late")).toBeDefined();
  });

  test("moves from this cluster to a managed one, and holds what that leaves behind", async () => {
    const subject = await app(configMapFiles(1), { trusted: true, to: { local: true } });
    await subject.ready();
    const place = (to) =>
      subject.kubectl(
        "patch",
        "appsub",
        "app",
        "--type=json",
        "-p",
        JSON.stringify([{ op: "add", path: "/spec/placement", value: to }]),
      );
    await place({ local: true, ...only("east") });
    await subject.notReady("InvalidPlacement");
    await place(only("east"));
    await subject.notReady("DeletionsHeld");
    expect(await subject.on("east", "ConfigMap", "c0")).toBeDefined();
    await place({ local: true });
    await subject.status({ phase: "Subscribed", heldDeletions: { objects: [expect.stringContaining("on east")] } });
    await subject.fleetsync("approve", "app");
    await subject.gone("east", "ConfigMap", "c0");
    await subject.ready();
    expect(await subject.names()).toEqual(["c0"]);
    await eventually(async () => expect(await subject.report()).toBeUndefined());
  });
});
