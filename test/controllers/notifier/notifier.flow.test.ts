import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { notifiers } from "../../../src/api/notifier.ts";
import { managedClusters } from "../../../src/api/registration/managed-cluster.ts";
import { subscriptions } from "../../../src/api/subscription.ts";
import { hubRoles, install } from "../../../src/cli/install/manifests.ts";
import { startHub } from "../../../src/runtime/hub.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { startGitea } from "../../support/gitea.ts";
import { channel, configMap, deployment, ocm, subscription, yaml } from "../../support/manifests.ts";
import { connect } from "../../support/plane.ts";
import { notifierFor, notifierStatus, startReceiver } from "../../support/receivers.ts";
import { useWorld } from "../../support/world.ts";
import { accountWith } from "../upgrade/support.ts";

/** A hub with one joined cluster, and real Gitea. The notifier runs as two replicas, with only its own role. */

const namespace = "fleetsync-system";
const replicas = [];
let fleet;
let gitea;
let hook;
let east;

async function startReplica(kubeconfig) {
  const cluster = connect(kubeconfig);
  const hub = await startHub(cluster, { controllers: ["notifier"], leaderElect: true, listen: "127.0.0.1:0" });
  return {
    readiness: async () => (await fetch(`${hub.url}/readyz`)).text(),
    url: hub.url,
    stop: () => hub.stop().then(() => cluster.close()),
  };
}

beforeAll(async () => {
  fleet = await startFleet({
    controllers: ["registration", "subscription", "placement", "upgrade", "curator"],
    curatorImage: "example/fleetsync:1",
  });
  [gitea, hook, east] = await Promise.all([startGitea(), startReceiver(), fleet.join("east")]);
  await fleet.apply(hubRoles().filter(({ kind }) => kind !== "ClusterRoleBinding"));
  await fleet.kubectl(
    "-n",
    namespace,
    ..."create rolebinding notifier --role=fleetsync:replicas --serviceaccount=default:notifier".split(" "),
  );
}, 300_000);

afterAll(async () => {
  await Promise.all([...replicas.map((each) => each.stop()), gitea?.stop()]);
  hook?.stop();
  await fleet?.stop();
});

const status = (name, expected) => notifierStatus(fleet.admin.client, namespace, expected, name);

/** Adds a file to `acme/REPOSITORY`, and has the Subscriptions read it. */
async function commit(repository, path, text) {
  const content = Buffer.from(text).toString("base64");
  const { commit } = await gitea.api(`/repos/acme/${repository}/contents/${path}`, { content, message: `Add ${path}` });
  await refresh(commit.sha);
  return commit.sha;
}

async function refresh(value) {
  const { client } = fleet.admin;
  for (const { metadata } of await client.list(subscriptions))
    await client.patch(subscriptions, metadata, {
      metadata: { annotations: { [`${ocm}/manual-refresh-time`]: value } },
    });
}

const statusesOf = async (repository, sha) =>
  (await gitea.api(`/repos/acme/${repository}/commits/${sha}/status`)).statuses ?? [];
const shows = (sha, ...expected) =>
  eventually(async () => expect(await statusesOf("shop", sha)).toMatchObject(expected));

test("a hub without the CRDs is ready, and starts to notify when they come", async () => {
  const account = await accountWith(fleet, "notifier", "fleetsync:hub:common", "fleetsync:hub:notifier");
  await fleet.kubectl("delete", "crd", "notifiers.fleetsync.io", "notifierrecords.fleetsync.io");
  replicas.push(await startReplica(account));
  await eventually(async () => expect(await replicas[0].readiness()).toContain("ok; notifier: no CRDs yet"));
  replicas.push(await startReplica(account));
  await install(fleet.admin, true);
  await fleet.apply(notifierFor(hook, namespace));
  await status("alerts");
});

test("Gitea shows how each commit went, in the repository that is read and no other", async () => {
  for (const name of ["shop", "other"]) await gitea.api("/user/repos", { name, auto_init: true });
  const host = { type: "Gitea", secret: { url: `${gitea.url}/acme/shop`, token: "wrong" } };
  await fleet.apply(notifierFor(host, namespace, { name: "gitea" }));
  await status("gitea");
  const first = await commit("shop", "app/a.yaml", yaml(configMap("a")));
  const elsewhere = await commit("other", "app/b.yaml", yaml(configMap("b")));
  await fleet.apply(
    ["other", "shop"].flatMap((name) => [
      channel(name, `${gitea.url}/acme/${name}.git`, { namespace }),
      subscription(name, name, { namespace, path: "app" }),
    ]),
  );
  expect((await status("gitea", { reason: "SendFailed", pending: 1 })).message).toContain("(HTTP 401)");
  await fleet.apply(
    notifierFor({ ...host, secret: { ...host.secret, token: gitea.token } }, namespace, { name: "gitea" }),
  );
  await shows(first, { context: `fleetsync/${namespace}/shop`, status: "success" });

  const slow = await commit("shop", "app/web.yaml", yaml(deployment("web", { image: "example/never-ready:1" })));
  await shows(slow, { status: "pending" });
  const bad = await commit("shop", "app/bad.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: [");
  await shows(bad, { status: "failure", description: expect.stringContaining("app/bad.yaml") });
  await shows(slow, { status: "warning", description: `not finished: superseded by ${bad.slice(0, 10)}` });
  await hook.hears("shop", "Failed");

  // The other replica takes over, and repeats the status once, when it is asked to.
  await replicas.shift().stop();
  await refresh("again");
  await fleet.kubectl("-n", namespace, "annotate", "notifier/gitea", "fleetsync.io/send-test=1");
  const history = () => gitea.api(`/repos/acme/shop/statuses/${bad}`);
  await eventually(async () => expect(await history()).toHaveLength(2));
  await fleet.kubectl("-n", namespace, "delete", "appsub", "shop");
  await hook.hears("shop", "Failed", "Removed");
  await status("gitea");
  expect(await history()).toHaveLength(2);
  expect(await statusesOf("other", elsewhere)).toEqual([]);
});

test("a rollout waits for approval, completes and halts, and a promotion waits", async () => {
  await gitea.api("/user/repos", { name: "fleet", auto_init: true });
  const first = await commit("fleet", "app/a.yaml", yaml(configMap("staged")));
  const annotations = { "fleetsync.io/rollout-canary": "name=east", "fleetsync.io/rollout-approval": "canary" };
  const promoted = { "fleetsync.io/promote-from": "staged", "fleetsync.io/promotion": "manual" };
  const spec = { placement: { clusters: [{ name: "east" }] } };
  await fleet.apply([
    channel("fleet", `${gitea.url}/acme/fleet.git`, { namespace }),
    subscription("staged", "fleet", { namespace, path: "app", annotations, spec }),
    subscription("next", "fleet", { namespace, path: "next", annotations: promoted }),
  ]);
  expect((await hook.hears("staged", "RolloutWaiting")).message).toContain(`fleetsync promote ${namespace}/staged`);
  await fleet.kubectl("-n", namespace, "annotate", "appsub/staged", "fleetsync.io/rollout-approval-");
  await hook.hears("staged", "RolloutWaiting", "RolloutComplete");
  expect(await hook.hears("next", "PromotionWaiting")).toMatchObject({ revision: first });
  await fleet.kubectl("-n", namespace, "delete", "appsub/next");
  await commit("fleet", "notes.md", "no object changes");
  const revision = await commit("fleet", "app/web.yaml", yaml(deployment("staged", { image: "example/failing:1" })));
  expect(await hook.hears("staged", "RolloutWaiting", "RolloutComplete", "RolloutHalted")).toMatchObject({ revision });
});

test("an upgrade and a curation report their results", async () => {
  await fleet.apply([
    {
      apiVersion: "cluster.open-cluster-management-extension.io/v1beta1",
      kind: "ManagedClustersUpgrade",
      metadata: { namespace, name: "typo" },
      spec: { clusters: [{ name: "east" }], clusterVersion: { version: "four" } },
    },
    {
      apiVersion: "cluster.open-cluster-management.io/v1beta1",
      kind: "ClusterCurator",
      metadata: { namespace: "east", name: "absent", annotations: { "fleetsync.io/hook-timeout": "soon" } },
      spec: { desiredCuration: "install" },
    },
  ]);
  expect(await hook.hears("typo", "UpgradeFailed")).toMatchObject({ reason: "UpgradeRefused" });
  expect((await hook.hears("absent", "CurationFailed")).message).toMatch(/^install: .*hook-timeout must be/);
});

test("a cluster that goes silent is one message, and so is its return", async () => {
  await fleet.admin.client.patch(managedClusters, { name: "east" }, { spec: { leaseDurationSeconds: 1 } });
  await east.stop();
  expect(await hook.hears("east", "ClusterFailed")).toMatchObject({ kind: "ManagedCluster", reason: "Unreachable" });
  await fleet.admin.client.patch(managedClusters, { name: "east" }, { spec: { leaseDurationSeconds: 60 } });
  await east.start();
  await hook.hears("east", "ClusterFailed", "ClusterRecovered");
  const metrics = await (await fetch(`${replicas[0].url}/metrics`)).text();
  expect(metrics).toMatch(/^fleetsync_notifications_total\{type="Webhook",result="sent"\} \d/m);
  expect(metrics).not.toContain('code="403"');
});

describe("with tenants, on a hub that can be restarted", () => {
  /** Tenants may reach this and `hook`. */
  let slow;
  beforeAll(async () => {
    await Promise.all([fleet.stopHub(), ...replicas.splice(0).map((each) => each.stop())]);
    slow = await startReceiver();
  });
  afterAll(() => slow?.stop());
  const world = useWorld(
    () => ({ controllers: ["subscription", "notifier"], notifierHost: [hook.host, slow.host] }),
    () => fleet.plane,
  );

  const good = { "app/a.yaml": yaml(configMap("a")) };
  const broken = { "app/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: [" };
  const statusIn = (namespace, expected, name) => notifierStatus(world.admin.client, namespace, expected, name);

  async function notify(receiver, namespace, spec = {}, expected = undefined) {
    await world.apply(notifierFor(receiver, namespace, spec));
    onTestFinished(() => world.admin.client.delete(notifiers, { namespace, name: spec.name ?? "alerts" }));
    return statusIn(namespace, expected, spec.name);
  }

  test("a receiver that hangs and then fails delays nothing else, shows in the status, and gets all in order", async () => {
    const app = await world.app(good, { name: "late" });
    await app.ready();
    await notify(hook, app.namespace);
    await notify(slow, app.namespace, { name: "slow" });
    const hanging = [];
    slow.intercept = (response) => hanging.push(response);
    await app.push(broken);
    await hook.hears("late", "Failed");
    await app.push(good);
    await hook.hears("late", "Failed", "Recovered");
    expect(hanging.map(({ destroyed }) => destroyed)).toEqual([false]);

    slow.intercept = (response, { path }) => response.writeHead(503).end(`private words about ${path}`);
    hanging[0].writeHead(503).end();
    const failing = await statusIn(app.namespace, { status: "False", reason: "SendFailed", pending: 2 }, "slow");
    expect(failing.message).toBe(`${slow.host}: the server failed (HTTP 503); it will be tried again`);
    const findings = JSON.parse((await world.fleetsync("doctor", "-o", "json")).stdout);
    expect(findings).toContainEqual(
      expect.objectContaining({ state: "problem", message: `Notifier ${app.namespace}/slow: ${failing.message}` }),
    );

    await world.stopHub();
    slow.intercept = undefined;
    await world.startHub();
    await slow.hears("late", "Failed", "Recovered");
    expect((await statusIn(app.namespace, undefined, "slow")).lastSentTime).toBeDefined();
    expect(new Set(slow.requests.map(({ headers }) => headers["webhook-id"])).size).toBe(2);
    expect(world.hubLog()).not.toMatch(/s3cr3t|private words/);
  });

  test("a tenant hears of its own namespace, at allowed hosts; a trusted namespace of others, anywhere", async () => {
    const unlisted = await startReceiver();
    onTestFinished(unlisted.stop);
    const [mine, theirs] = [await world.app(good, { name: "mine" }), await world.app(good, { name: "theirs" })];
    await Promise.all([mine.ready(), theirs.ready()]);
    await notify(unlisted, await world.namespace({ trusted: true }), { namespaces: [theirs.namespace] });
    await notify(hook, mine.namespace, { name: "greedy", namespaces: ["*"] }, { reason: "InvalidNotifier" });
    const refusal = await notify(unlisted, mine.namespace, {}, { reason: "HostNotAllowed" });
    expect(refusal.message).toContain(`may not reach ${unlisted.host}; ask an administrator`);

    await theirs.push(broken);
    await mine.push(broken);
    await unlisted.hears("theirs", "Failed");
    await statusIn(mine.namespace, { reason: "HostNotAllowed", pending: 1 });
    // Correcting the Secret is enough.
    await world.apply(notifierFor(hook, mine.namespace));
    await hook.hears("mine", "Failed");
    expect([hook.events("theirs"), unlisted.events("mine")]).toEqual([[], []]);
  });
});
