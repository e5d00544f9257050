/**
 * Takes a running installation of the first release to the current build, and its agents back and forth. The tests are
 * steps of one history. Each lists every object that it expects to be written, so any other write fails it.
 */
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { waitFor } from "../support/black-box.ts";
import { executable as current } from "../support/cli.ts";
import { ChangeTracker } from "./changes.ts";
import { buildRelease } from "./earlier-release.ts";
import { Installation, workType } from "./installation.ts";
import { handWrittenWork, loginChart, settingsData, settingsFile } from "./repositories.ts";
import { editSettings, namespacesOf, placements, setUps, startSoak } from "./subscriptions.ts";

const firstRelease = "00b2bf0";
const logFolder = "build/upgrade-logs";

const installation = new Installation();
const changes = new ChangeTracker(installation);
const { expectChanges } = changes;
const apps = {};
let earlier;
let credentials;
let hasFailed = false;

const forBoth = (name, act) => Promise.all(namespacesOf(name).map((namespace) => act(apps[namespace])));
const clustersOf = (namespace) => (namespace.startsWith("local-") ? ["west"] : ["east", "west"]);
const clientsOf = ({ namespace }) => clustersOf(namespace).map((cluster) => installation.on(cluster, namespace));
const fleetNamespaces = Object.keys(setUps).filter((namespace) => namespace.startsWith("fleet-"));

/** The keys of `Installation.objects` for these objects of a pair of Subscriptions, on every cluster. */
const objects = (name, ...names) =>
  namespacesOf(name).flatMap((namespace) =>
    clustersOf(namespace).flatMap((cluster) => names.map((each) => `${cluster} ${namespace}/${each}`)),
  );
/** The keys of `Installation.works` under the new hub, which moves a Job to a work of its own. */
const works = (name, clusters = ["east", "west"]) =>
  clusters.flatMap((cluster) =>
    (name === "job" ? [0, 1] : [0]).map((index) => `${cluster} fleet-${name} work ${index}`),
  );
const everyWork = fleetNamespaces.flatMap((namespace) => works(namespace.replace("fleet-", ""))).sort();

const worksWithoutJob = everyWork.filter((key) => !works("job").includes(key));

/** The fleet Subscriptions' works and objects, and so not the work that was written by hand, nor its object. */
const ofTheFleet = /^\w+ fleet-(?!plain\/by-hand)/;

/** What a restart must not lose from the Subscriptions' statuses. */
async function progress(namespaces = Object.keys(apps)) {
  const entries = namespaces.map(async (namespace) => {
    const { revision, rollout, history, heldDeletions, conditions } = await apps[namespace].status();
    const ready = conditions.find(({ type }) => type === "Ready");
    const drifted = conditions.find(({ type }) => type === "Drifted")?.message;
    // The first release lists the same objects, without the names that an approval now quotes.
    const held = heldDeletions && { ...heldDeletions, names: undefined };
    return [namespace, { revision, rollout, history, held, drifted, ready: [ready.status, ready.reason] }];
  });
  return Object.fromEntries(await Promise.all(entries));
}

const untilProgress = (expected) =>
  waitFor(async () => expect(await progress(Object.keys(expected))).toEqual(expected));

/** Waits until the running hub has reconciled the Subscription, without asking for a sync, which would retry things. */
async function untilReconciled(app) {
  // A change of the spec that changes no object, since a status shows the generation that it is about.
  const { metadata } = await app.patch({ spec: { hooksecretref: { name: "unused" } } });
  await app.status({ observedGeneration: metadata.generation });
}

const untilSettings = (client, version) =>
  waitFor(async () => expect(await client.data("settings")).toEqual(settingsData(version)));

/** Waits until every work has been applied as it is now. */
const untilWorksApplied = () =>
  waitFor(async () => {
    for (const { metadata, status } of await installation.hub.list(workType)) {
      const applied = { type: "Applied", status: "True", observedGeneration: metadata.generation };
      expect(status?.conditions, metadata.name).toContainEqual(expect.objectContaining(applied));
    }
  });

/** Waits until exactly these Subscriptions' works are left, and an agent has reported on a Delivery for every other. */
const untilMoved = (remaining = [], all = everyWork) =>
  waitFor(async () => {
    expect(Object.keys(await installation.works()).sort()).toEqual(["east by-hand", ...remaining].sort());
    const reported = Object.entries(await installation.deliveries()).flatMap(([key, { spec, status }]) =>
      spec.state === "Active" && status?.sequence === spec.sequence && status.health ? key : [],
    );
    expect(reported.sort()).toEqual(
      all.flatMap((key) => (remaining.includes(key) ? [] : (/(.*) work 0/.exec(key)?.[1] ?? []))),
    );
  });

/** Commits an update and a deletion to the plain Subscriptions, and an update beside the generated password. */
async function expectCommitsToArrive(version, transport) {
  const logins = () =>
    Promise.all(namespacesOf("chart").flatMap((each) => clientsOf(apps[each]).map((on) => on.data("login", "Secret"))));
  const before = await logins();
  await Promise.all([
    forBoth("plain", (app) => app.sync({ ...settingsFile(version), [`app/c${version}.yaml`]: null })),
    forBoth("chart", (app) => app.sync(loginChart(version)).then(app.healthy)),
  ]);
  await forBoth("plain", (app) => Promise.all(clientsOf(app).map((client) => untilSettings(client, version))));
  expect(await logins()).toEqual(before.map(({ password }) => ({ user: btoa(version), password })));
  await expectChanges({
    updated: [
      ...objects("plain", "settings"),
      ...objects("chart", "login", "web"),
      ...(transport === "works" ? [...works("plain"), ...works("chart")] : []),
    ],
    deleted: objects("plain", `c${version}`),
  });
}

async function finishRollout(version) {
  const app = apps["fleet-rollout"];
  await app.annotate({ "fleetsync.io/rollout-soak": "0s" });
  await app.status({ rollout: { phase: "Complete" } });
  await untilSettings(installation.on("west", app.namespace), version);
}

/** Replaces the agents, and waits until the new ones have repaired what was edited meanwhile. */
async function replaceAgents(version, start) {
  await installation.stopAgents();
  const clients = clientsOf(apps["fleet-plain"]);
  await Promise.all(clients.map(editSettings));
  await start();
  await Promise.all(clients.map((client) => untilSettings(client, version)));
}
const repaired = ["east fleet-plain/settings", "west fleet-plain/settings"];

beforeAll(async () => {
  earlier = await buildRelease(firstRelease);
  await installation.start(earlier, Object.keys(setUps));
  await Promise.all(
    Object.entries(setUps).map(([namespace, setUp]) =>
      setUp(async (files, annotations) => {
        const placement = placements[namespace.split("-")[0]];
        apps[namespace] = await installation.subscribe(namespace, files, placement, annotations);
        return apps[namespace];
      }),
    ),
  );
  await installation.hub.in("east").create(handWrittenWork);
  await untilWorksApplied();
  expect(await changes.reset()).toHaveProperty(["east fleet-plain/by-hand"]);
  credentials = await installation.credentials();
  expect(await installation.takeDeletions()).toEqual(["west jobs/local-job/once"]);
}, 600_000);

afterAll(installation.stop);

beforeEach(({ skip, onTestFailed }) => {
  skip(hasFailed, "an earlier step failed");
  onTestFailed(() => {
    hasFailed = true;
    installation.keepLogs(logFolder);
    console.error(`The logs are in ${logFolder}`);
  });
});

test("new agents on the first release's hub repair, update and prune by works, and can be rolled back", async () => {
  await replaceAgents("0", () => installation.startAgents(current));
  await expectChanges({ updated: repaired });
  await expectCommitsToArrive("1", "works");
  await replaceAgents("1", () => installation.startAgents(earlier));
  await expectChanges({ updated: repaired });
});

test("a new hub keeps all progress, and changes only the repair and the approved deletion that waited for it", async () => {
  const untouched = Object.keys(apps).filter((namespace) => !namespace.endsWith("-approved"));
  await installation.stopHub();
  const before = await progress(untouched);
  await forBoth("approved", ({ namespace }) => installation.command(earlier, "approve", "app", "-n", namespace));
  await editSettings(apps["local-plain"].hub);

  await installation.startHub(current);
  await forBoth("approved", (app) => app.ready());
  await untilSettings(apps["local-plain"].hub, "1");
  await Promise.all(untouched.map((namespace) => untilReconciled(apps[namespace])));
  await waitFor(async () =>
    expect(Object.keys(await installation.works()).sort()).toEqual(["east by-hand", ...everyWork]),
  );
  await untilWorksApplied();
  await untilProgress(before);
  await expectChanges({
    created: ["east fleet-job work 1", "west fleet-job work 1"],
    updated: ["west local-plain/settings", ...works("approved")],
    deleted: objects("approved", "c1"),
    // Works now say more about Jobs, ignored fields and generated values.
    rewritten: /fleet-(job|chart)|fleet-plain( work|\/ignoring|\/handed-off|\/seed)/,
  });
});

test("the new hub finishes the rollout from where it was", async () => {
  await finishRollout("1");
  await expectChanges({ updated: ["west fleet-rollout/settings", ...works("rollout", ["west"])] });
});

test("the new hub updates and prunes through the old agents, by works", async () => {
  await expectCommitsToArrive("2", "works");
  expect(await installation.deliveries()).toEqual({});
});

/** Starts a cluster's new agent, and kills `victim` at a write to the hub, in the middle of the move to Deliveries. */
async function interruptMove(cluster, victim, isTrigger) {
  // The finalizer keeps one move from finishing, however late the signal arrives.
  const onHub = installation.hub.in(cluster);
  const name = (await onHub.names(workType)).find((each) => each.startsWith("fleet-chart-"));
  const finalizer = "example.com/hold";
  await onHub.patch(workType, name, [{ op: "add", path: "/metadata/finalizers/-", value: finalizer }]);
  await Promise.all([installation.killOnWrite(victim, isTrigger), installation.startAgent(cluster, current)]);
  await waitFor(async () => {
    const { resourceVersion, finalizers } = (await onHub.get(workType, name)).metadata;
    const metadata = { resourceVersion, finalizers: finalizers.filter((each) => each !== finalizer) };
    await onHub.patch(workType, name, { metadata });
  });
}

test("new agents take the works' objects in place, although the hub and an agent are killed half way", async () => {
  await startSoak(apps["fleet-rollout"], "2");
  await expectChanges({ updated: ["east fleet-rollout/settings", ...works("rollout", ["east"])] });
  const before = await progress();
  const seenBefore = Object.values(installation.clusters).map(({ etcdWatcher }) => [
    etcdWatcher,
    etcdWatcher.writes.length,
  ]);

  await replaceAgents("2", async () => {
    const ordersOrphaning = (cluster) => (write) =>
      write.key.includes(`/manifestworks/${cluster}/`) &&
      JSON.parse(write.text).spec.deleteOption?.propagationPolicy === "Orphan";
    await interruptMove("east", "hub", ordersOrphaning("east"));
    await installation.startHub(current);
    await interruptMove(
      "west",
      "west",
      (write) => ordersOrphaning("west")(write) && write.text.includes('"deletionTimestamp"'),
    );
    await installation.startAgent("west", current);
  });
  // A rollout's clusters move when it has passed them.
  await untilMoved(works("rollout"));
  await untilProgress(before);
  await expectChanges({
    updated: repaired,
    deleted: everyWork.filter((key) => !works("rollout").includes(key)),
    rewritten: ofTheFleet,
  });

  // Nor was the password or the pod template different for a moment.
  for (const [cluster, { etcdWatcher }] of Object.entries(installation.clusters)) {
    const since = etcdWatcher.writes.slice(new Map(seenBefore).get(etcdWatcher));
    const { password } = changes.last[`${cluster} fleet-chart/login`].content.data;
    const { annotations } = changes.last[`${cluster} fleet-chart/web`].content.spec.template.metadata;
    for (const [key, value] of [
      ["secrets/fleet-chart/login", atob(password)],
      ["deployments/fleet-chart/web", annotations["checksum/login"]],
    ]) {
      const kept = since.filter((write) => write.key === key).map(({ text }) => text.includes(value));
      expect(new Set(kept), `${cluster} ${key}`).toEqual(new Set([true]));
    }
  }
});

test("the rollout goes on from where it was, and then its works go too", async () => {
  await finishRollout("2");
  await untilMoved();
  await expectChanges({
    updated: ["west fleet-rollout/settings"],
    deleted: works("rollout"),
    rewritten: /^east fleet-rollout/,
  });
  const appliedWorks = (cluster) =>
    installation.on(cluster).list("work.open-cluster-management.io/v1 AppliedManifestWork");
  expect(await appliedWorks("east")).toMatchObject([{ spec: { manifestWorkName: "by-hand" } }]);
  expect(await appliedWorks("west")).toEqual([]);
});

test("a Job that ran under a work may delete itself, and commits update, remove fields and prune by Deliveries", async () => {
  for (const client of clientsOf(apps["fleet-job"])) await client.delete("batch/v1 Job", "once");
  await expectChanges({ deleted: ["east fleet-job/once", "west fleet-job/once"] });
  await expectCommitsToArrive("3", "deliveries");
});

test("a wave that waited through both upgrades goes on once the one before is healthy", async () => {
  await forBoth("waves", async (app) => {
    const patch = { metadata: { annotations: { "sandbox.fleetsync.io/fate": "ready" } } };
    // Not as kubectl, whose fields the next move would adopt and remove.
    for (const client of clientsOf(app)) await client.patch("apps/v1 Deployment", "web", patch, { manager: "test" });
    await app.ready();
  });
  await expectChanges({ created: objects("waves", "late"), updated: objects("waves", "web") });
});

test("a deletion that was held through both upgrades can be approved", async () => {
  await forBoth("held", async (app) => {
    await app.notReady("DeletionsHeld");
    await installation.command(current, "approve", "app", "-n", app.namespace);
    await app.ready();
  });
  await expectChanges({ deleted: objects("held", "c1") });
});

const allButTheChart = () => Object.keys(apps).filter((namespace) => namespace !== "fleet-chart");

test("agents that are rolled back get works again, which take the objects in place", async () => {
  // The first release runs a Job again whenever it is gone.
  await apps["fleet-job"].delete();
  await waitFor(async () => expect(Object.keys(await installation.deliveries())).toHaveLength(worksWithoutJob.length));
  // Its own inventory goes with it.
  await installation.takeDeletions();
  delete apps["fleet-job"];
  const before = await progress(allButTheChart());

  await replaceAgents("3", () => installation.startAgents(earlier));
  await waitFor(async () =>
    expect(Object.keys(await installation.works())).toEqual(expect.arrayContaining(worksWithoutJob)),
  );
  await untilWorksApplied();
  await untilProgress(before);
  // That agent would replace the password, which the hub no longer knows, so the chart's objects are left as they are.
  await apps["fleet-chart"].notReady("GeneratedValueLost");
  await expectChanges({ created: worksWithoutJob, updated: repaired, rewritten: ofTheFleet });

  await forBoth("plain", (app) => app.sync({ ...settingsFile("4"), "app/c4.yaml": null }));
  for (const client of clientsOf(apps["fleet-plain"])) {
    // A known limit: no agent has handed the Delivery's fields to the works, so one that leaves Git stays.
    expect(await client.data("settings")).toEqual({ ...settingsData("3"), ...settingsData("4") });
    await client.patch("ConfigMap", "settings", { data: { "only-in-3": null } });
  }
  await expectChanges({
    updated: [...objects("plain", "settings"), ...works("plain")],
    deleted: objects("plain", "c4"),
  });
});

test("agents that are upgraded again take the objects back, and never apply the revision that they had stored", async () => {
  const before = await progress(allButTheChart());
  await installation.stopHub();
  // With no hub to write a newer Delivery, each agent has only its own copy, which is a commit behind.
  await replaceAgents("4", () => installation.startAgents(current));
  await installation.startHub(current);
  await untilMoved([], worksWithoutJob);
  await apps["fleet-chart"].ready();
  await untilProgress(before);
  await expectChanges({ updated: repaired, deleted: worksWithoutJob, rewritten: ofTheFleet });
  await expectCommitsToArrive("5", "deliveries");
});

test("no agent needed new credentials", async () => {
  expect(Object.keys(credentials.east)).toContain("tls.crt");
  expect(await installation.credentials()).toEqual(credentials);
});
