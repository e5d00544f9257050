/**
 * Upgrades a running installation of the first release to the current build: the hub, and then the agents. The tests are
 * steps of one history. Each lists every object that it expects to be written, so any other write fails it.
 */
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { waitFor } from "../support/black-box.ts";
import { executable as current } from "../support/cli.ts";
import { configMapFiles } from "../support/manifests.ts";
import { buildRelease } from "./earlier-release.ts";
import { Installation } from "./installation.ts";
import { jobFile, loginChart, plainFiles, settingsFile, waitingWaveFiles, webFile } from "./repositories.ts";

const firstRelease = "00b2bf0";

const placements = { local: { local: true }, fleet: { clusterSelector: {} } };
const holdsDeletions = { "fleetsync.io/prune-limit": "0" };
const canaryFirst = { "fleetsync.io/rollout-canary": "name=east" };

/** How the first release leaves each Subscription. Those in `both` exist once for each placement. */
const both = {
  async plain(subscribe) {
    await (await subscribe(plainFiles)).healthy();
  },
  async chart(subscribe) {
    await (await subscribe(loginChart("0"))).healthy();
  },
  async waves(subscribe) {
    const app = await subscribe(waitingWaveFiles);
    await app.condition("Healthy", { message: expect.stringContaining("0 of 1 replicas") });
  },
  held: holdDeletion,
  approved: holdDeletion,
};
const setUps = {
  ...Object.fromEntries(Object.keys(both).flatMap((name) => namespacesOf(name).map((each) => [each, both[name]]))),
  async "local-job"(subscribe) {
    const app = await subscribe(jobFile);
    await app.healthy();
    // The test's control planes have no TTL controller.
    await app.hub.delete("batch/v1 Job", "once");
  },
  // Applying an unchanged object again writes nothing, so only here does a changed hash in the inventory show.
  async "local-report"(subscribe) {
    const app = await subscribe({ ...configMapFiles(1), ...settingsFile("0") }, { "fleetsync.io/drift": "report" });
    await app.ready();
    await editSettings(app.hub);
    await app.condition("Drifted", { status: "True" });
  },
  async "fleet-rollout"(subscribe) {
    const app = await subscribe(settingsFile("0"), canaryFirst);
    await app.status({ rollout: { phase: "Complete" } });
    await startSoak(app, "1");
  },
  async "fleet-rollback"(subscribe) {
    const app = await subscribe(webFile("example/app:1"), {
      ...canaryFirst,
      "fleetsync.io/rollout-on-failure": "rollback",
    });
    await app.status({ rollout: { phase: "Complete" } });
    await app.push(webFile("example/failing"));
    await app.status({ rollout: { phase: "RolledBack" }, clusters: { healthy: 2 } });
  },
};

async function holdDeletion(subscribe) {
  const app = await subscribe(configMapFiles(2), holdsDeletions);
  await app.ready();
  await app.push({ "app/c1.yaml": null });
  await app.notReady("DeletionsHeld");
}

async function startSoak(app, version) {
  await app.annotate({ "fleetsync.io/rollout-soak": "1h" });
  await app.status({ rollout: { phase: "Soaking", revision: await app.push(settingsFile(version)) } });
}

function namespacesOf(name) {
  return Object.keys(placements).map((placement) => `${placement}-${name}`);
}

const installation = new Installation();
const apps = {};
let earlier;
let versions;
let credentials;
let hasFailed = false;

const forBoth = (name, act) => Promise.all(namespacesOf(name).map((namespace) => act(apps[namespace])));
const clustersOf = (namespace) => (namespace.startsWith("local-") ? ["west"] : ["east", "west"]);
const clientsOf = ({ namespace }) => clustersOf(namespace).map((cluster) => installation.on(cluster, namespace));

/** The keys of `Installation.versions` for these objects of a pair of Subscriptions, on every cluster. */
const objects = (name, ...names) =>
  namespacesOf(name).flatMap((namespace) =>
    clustersOf(namespace).flatMap((cluster) => names.map((each) => `${cluster} ${namespace}/${each}`)),
  );
const works = (name, clusters = ["east", "west"]) => clusters.map((cluster) => `${cluster} fleet-${name} work 0`);

/** Asserts that exactly this has happened since the last call. Only ConfigMaps are expected to be deleted. */
async function expectChanges({ created = [], updated = [], deleted = [] }) {
  const before = versions;
  versions = await installation.versions();
  const seen = { created: [], updated: [], deleted: [], recreated: [] };
  for (const key of Object.keys({ ...before, ...versions }).sort()) {
    if (!before[key]) seen.created.push(key);
    else if (!versions[key]) seen.deleted.push(key);
    else if (before[key][0] !== versions[key][0]) seen.recreated.push(key);
    else if (before[key][1] !== versions[key][1]) seen.updated.push(key);
  }
  expect(seen).toEqual({
    created: created.toSorted(),
    updated: updated.toSorted(),
    deleted: deleted.toSorted(),
    recreated: [],
  });
  expect(await installation.takeDeletions()).toEqual(deleted.map((key) => key.replace(" ", " configmaps/")).sort());
}

/** What a restart must not lose from the Subscriptions' statuses. */
async function progress(namespaces) {
  const entries = namespaces.map(async (namespace) => {
    const { revision, rollout, history, heldDeletions, conditions } = await apps[namespace].status();
    const ready = conditions.find(({ type }) => type === "Ready");
    const drifted = conditions.find(({ type }) => type === "Drifted")?.message;
    return [namespace, { revision, rollout, history, heldDeletions, drifted, ready: [ready.status, ready.reason] }];
  });
  return Object.fromEntries(await Promise.all(entries));
}

/** Waits until the running hub has reconciled the Subscription, without asking for a sync, which would retry things. */
async function untilReconciled(app) {
  // A change of the spec that changes no object, since a status shows the generation that it is about.
  const { metadata } = await app.patch({ spec: { hooksecretref: { name: "unused" } } });
  await app.status({ observedGeneration: metadata.generation });
}

const editSettings = (client) => client.patch("ConfigMap", "settings", { data: { version: "edited" } });
const untilSettings = (client, version) =>
  waitFor(async () => expect(await client.data("settings")).toEqual({ version }));

/** Commits an update and a deletion to the plain Subscriptions, and an update beside the generated password. */
async function expectCommitsToArrive(version) {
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
      ...works("plain"),
      ...works("chart"),
    ],
    deleted: objects("plain", `c${version}`),
  });
}

async function expectRolloutToFinish(version) {
  const app = apps["fleet-rollout"];
  await app.annotate({ "fleetsync.io/rollout-soak": "0s" });
  await app.status({ rollout: { phase: "Complete" } });
  await untilSettings(installation.on("west", app.namespace), version);
  await expectChanges({ updated: ["west fleet-rollout/settings", ...works("rollout", ["west"])] });
}

beforeAll(async () => {
  earlier = await buildRelease(firstRelease);
  await installation.start(earlier, Object.keys(setUps));
  await Promise.all(
    Object.entries(setUps).map(([namespace, setUp]) =>
      setUp(async (files, annotations) => {
        apps[namespace] = await installation.subscribe(
          namespace,
          files,
          placements[namespace.split("-")[0]],
          annotations,
        );
        return apps[namespace];
      }),
    ),
  );
  versions = await installation.versions();
  credentials = await installation.credentials();
  expect(await installation.takeDeletions()).toEqual(["west jobs/local-job/once"]);
}, 600_000);

afterAll(installation.stop);

beforeEach(({ skip, onTestFailed }) => {
  skip(hasFailed, "an earlier step failed");
  onTestFailed(() => {
    hasFailed = true;
  });
});

test("the first release updates and prunes", () => expectCommitsToArrive("1"));

test("a new hub keeps all progress, and writes only the repair and the approved deletion that waited for it", async () => {
  const untouched = Object.keys(apps).filter((namespace) => !namespace.endsWith("-approved"));
  await installation.stopHub();
  const before = await progress(untouched);
  await forBoth("approved", ({ namespace }) => installation.command(earlier, "approve", "app", "-n", namespace));
  await editSettings(apps["local-plain"].hub);

  await installation.startHub(current);
  await forBoth("approved", (app) => app.ready());
  await untilSettings(apps["local-plain"].hub, "1");
  await Promise.all(untouched.map((namespace) => untilReconciled(apps[namespace])));
  await expectChanges({
    updated: ["west local-plain/settings", ...works("approved")],
    deleted: objects("approved", "c1"),
  });
  expect(await progress(untouched)).toEqual(before);
});

test("the new hub finishes the rollout from where it was", () => expectRolloutToFinish("1"));

test("the new hub updates and prunes through the old agents", () => expectCommitsToArrive("2"));

test("new agents keep their credentials, and write only the repairs that waited for them", async () => {
  await startSoak(apps["fleet-rollout"], "2");
  await expectChanges({ updated: ["east fleet-rollout/settings", ...works("rollout", ["east"])] });
  await installation.stopAgents();
  const before = await progress(Object.keys(apps));
  const clients = clientsOf(apps["fleet-plain"]);
  await Promise.all(clients.map(editSettings));

  await installation.startAgents(current);
  await Promise.all(clients.map((client) => untilSettings(client, "2")));
  await expectChanges({ updated: ["east fleet-plain/settings", "west fleet-plain/settings"] });
  expect(await progress(Object.keys(apps))).toEqual(before);
});

test("the new agents finish the next rollout from where it was", () => expectRolloutToFinish("2"));

test("the new hub and agents update and prune", () => expectCommitsToArrive("3"));

test("a wave that waited through both upgrades goes on once the one before is healthy", async () => {
  await forBoth("waves", async (app) => {
    const annotations = { "sandbox.fleetsync.io/fate": "ready" };
    for (const client of clientsOf(app)) await client.patch("apps/v1 Deployment", "web", { metadata: { annotations } });
    await app.ready();
  });
  await expectChanges({ created: objects("waves", "late"), updated: [...objects("waves", "web"), ...works("waves")] });
});

test("a deletion that was held through both upgrades can be approved", async () => {
  await forBoth("held", async (app) => {
    await app.notReady("DeletionsHeld");
    await installation.command(current, "approve", "app", "-n", app.namespace);
    await app.ready();
  });
  await expectChanges({ updated: works("held"), deleted: objects("held", "c1") });
});

test("no agent needed new credentials", async () => {
  expect(Object.keys(credentials.east)).toContain("tls.crt");
  expect(await installation.credentials()).toEqual(credentials);
});
