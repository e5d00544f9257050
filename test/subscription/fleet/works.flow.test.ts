import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cleanups } from "../../../src/sandbox/cleanups.ts";
import { chartFiles, createSource, NamespaceClient, SubscriptionClient, waitFor } from "../../support/black-box.ts";
import { startFleet } from "../../support/fleet.ts";
import { binding } from "../../support/fleet-world.ts";
import { startGitHost } from "../../support/git-host.ts";
import { configMap, crd, yaml } from "../../support/manifests.ts";
import { connect, startPlane } from "../../support/plane.ts";
import { ageKeys, encrypt } from "../../support/sops.ts";
import { ImitatedOcmAgent, registerImitatedCluster } from "./ocm-agent.ts";

/** Plain works on `east`, which has an imitation of OCM's agent, and on `west`, which has ours. */

const trustedNamespace = [
  "scope",
  "ignored",
  "deleted",
  "forbidden",
  "job",
  "created",
  "existing",
  "moved",
  "paused",
  "both",
  "encrypted",
];
const placement = { clusters: [{ name: "east" }] };
const cleanups = new Cleanups();
let fleet, spoke, agent, gitHost;

beforeAll(async () => {
  fleet = await startFleet({ controllers: ["subscription", "registration", "placement"], trustedNamespace });
  cleanups.add(fleet.stop);
  gitHost = await startGitHost(join(fleet.folder, "repos"));
  const plane = await startPlane({ bare: true, name: "east" });
  spoke = { admin: connect(plane.kubeconfig) };
  cleanups.add(gitHost.stop, plane.stop, () => spoke.admin.close());

  await registerImitatedCluster(fleet, "east");
  agent = new ImitatedOcmAgent(fleet.admin, spoke.admin, "east");
  cleanups.add(agent.stop);
}, 300_000);

afterAll(cleanups.run);

/** `prepare` is given the managed cluster before the Subscription exists. */
async function subscribe(namespace, files, prepare) {
  const [hub, cluster] = [new NamespaceClient(fleet, namespace), new NamespaceClient(spoke, namespace)];
  await Promise.all([hub.createNamespace(), cluster.createNamespace()]);
  await hub.create(binding());
  await prepare?.(cluster);
  const repository = await createSource(hub, gitHost, files);
  const subscribeTo = (name) => new SubscriptionClient(hub, repository, name).create({ spec: { placement } });
  return { app: await subscribeTo("app"), cluster, subscribeTo };
}

const loginChart = (user, folder) =>
  chartFiles(
    {
      "login.yaml": `
apiVersion: v1
kind: Secret
metadata:
  name: login
data:
  user: ${btoa(user)}
  password: {{ randAlphaNum 20 | b64enc }}
`,
    },
    folder,
  );

test("a cluster-scoped kind that the hub does not serve is applied once the agent has shown its scope", async () => {
  const zone = (size) => ({
    "app/zone.yaml": yaml({
      apiVersion: "scope.example.com/v1",
      kind: "Zone",
      metadata: { name: "z" },
      spec: { size },
    }),
  });
  const { app, cluster } = await subscribe("scope", zone(1), (east) =>
    east.create(crd("scope.example.com", "Zone", { scope: "Cluster" })),
  );
  await app.ready();
  const uid = await cluster.uid("scope.example.com/v1 Zone", "z");
  await app.sync(zone(2));
  expect(await cluster.get("scope.example.com/v1 Zone", "z")).toMatchObject({ metadata: { uid }, spec: { size: 2 } });
});

test("ignored Secret keys, dotted or not, outlast every change, also after the agent has created the Secret again", async () => {
  const metadata = { name: "s", annotations: { "fleetsync.io/ignore-fields": "data.token,data.ca\\.crt" } };
  const data = (version, more) => ({ token: btoa("git"), "ca.crt": btoa("git"), version: btoa(version), ...more });
  const file = (...args) => ({
    "app/s.yaml": yaml({ apiVersion: "v1", kind: "Secret", metadata, data: data(...args) }),
  });
  const { app, cluster } = await subscribe("ignored", file("1"));
  await app.ready();
  const rotated = { "ca.crt": btoa("rotated") };
  await cluster.patch("Secret", "s", { data: rotated });
  await app.sync(file("2", { extra: btoa("x") }));
  await app.sync(file("3"));
  expect(await cluster.data("s", "Secret")).toEqual(data("3", rotated));

  await cluster.delete("Secret", "s");
  await agent.resync();
  await app.sync(file("4"));
  expect(await cluster.data("s", "Secret")).toEqual(data("4"));
  expect((await app.status()).notices).toContainEqual(expect.stringContaining("may keep a field that Git drops"));
});

test("a deleted object is not healthy until the agent has created it again", async () => {
  const { app, cluster } = await subscribe("deleted", { "app/c.yaml": yaml(configMap("c")) });
  await app.healthy();
  await cluster.delete("ConfigMap", "c");
  await app.condition("Healthy", { reason: "Progressing", message: expect.stringMatching(/missing.*6 minutes/) });
  await agent.resync();
  await app.healthy();
});

test("a custom kind that the agent may not write names the ClusterRole label", async () => {
  agent.forbiddenKinds.add("Gadget");
  const files = {
    "app/g.yaml": yaml({ apiVersion: "rights.example.com/v1", kind: "Gadget", metadata: { name: "g" } }),
  };
  const { app } = await subscribe("forbidden", files, (east) => east.create(crd("rights.example.com", "Gadget")));
  expect(await app.notReady("ApplyFailed")).toMatch(/gadgets is forbidden.*aggregate-to-work/);
});

test("a Job that deletes itself runs once for each declaration, and holds up no other object", async () => {
  const type = "batch/v1 Job";
  const job = (image, labels) => {
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image }] } };
    const spec = { ttlSecondsAfterFinished: 60, template };
    return { "app/job.yaml": yaml({ apiVersion: "batch/v1", kind: "Job", metadata: { name: "once", labels }, spec }) };
  };
  const settings = (version) => ({ "app/c.yaml": yaml(configMap("c", { version })) });
  const { app, cluster } = await subscribe("job", { ...job("example/job:1"), ...settings("1") });
  await app.ready();
  await app.healthy();
  // The test's control planes have no TTL controller.
  await cluster.delete(type, "once");
  await agent.resync();
  await app.sync({ ...job("example/job:1", { team: "a" }), ...settings("2") });
  await app.healthy();
  expect([await cluster.names(type), await cluster.data("c")]).toEqual([[], { version: "2" }]);

  await app.sync(job("example/job:2"));
  await app.healthy();
  expect((await cluster.get(type, "once")).spec.template.spec.containers[0].image).toBe("example/job:2");
});

test("a generated value is created, and kept when the chart changes", async () => {
  const { app, cluster } = await subscribe("created", loginChart("first"));
  await app.ready();
  const { password } = await cluster.data("login", "Secret");
  await app.sync(loginChart("second"));
  expect(await cluster.data("login", "Secret")).toEqual({ user: btoa("second"), password });
});

test("an object that already has generated values is refused by name, and left as it is", async () => {
  const data = { user: btoa("first"), password: btoa("in use") };
  const { app, cluster } = await subscribe("existing", loginChart("second"), (east) =>
    east.create({ apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, data }),
  );
  expect(await app.notReady("GeneratedValueLost")).toMatch(/Secret existing\/login.*chart's values/);
  await app.push(loginChart("third"));
  await app.notReady("GeneratedValueLost");
  await agent.resync();
  expect(await cluster.data("login", "Secret")).toEqual(data);
});

test("a generated value moves with its object to another Subscription", async () => {
  const kept = { "app/c.yaml": yaml(configMap("a")), "next/c.yaml": yaml(configMap("b")) };
  const { app, cluster, subscribeTo } = await subscribe("moved", { ...kept, ...loginChart("first", "app/shop") });
  const next = await subscribeTo("next");
  await Promise.all([app.ready(), next.ready()]);
  const { password } = await cluster.data("login", "Secret");
  const removed = Object.fromEntries(Object.keys(loginChart("first", "app/shop")).map((path) => [path, null]));
  await next.sync({ ...removed, ...loginChart("second", "next/shop") });
  await waitFor(async () => expect(await cluster.data("login", "Secret")).toEqual({ user: btoa("second"), password }));
});

test("a decrypted Secret goes into a work only when asked, and a wrong key prunes nothing", async () => {
  const login = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "login" },
    stringData: { password: "hunter-22" },
  };
  const { app, cluster } = await subscribe("encrypted", { "app/login.yaml": encrypt("login.yaml", yaml(login)) });
  const hub = (...args) => fleet.kubectl("-n", "encrypted", ...args);
  const says = (text) => waitFor(async () => expect(await hub("get", "appsub", "app", "-o=json")).toContain(text));
  await says("fleetsync.io/sops-secret");
  await hub("create", "secret", "generic", "keys", `--from-literal=a.agekey=${ageKeys.ours.identity}`);
  await hub("annotate", "appsub", "app", "fleetsync.io/sops-secret=keys");
  await says("would store unencrypted");
  expect(await fleet.kubectl("get", "manifestworks", "-A", "-o=json")).not.toMatch(/hunter-22|aHVudGVyLTIy/);

  await hub("annotate", "appsub", "app", "fleetsync.io/secrets-in-works=true");
  await app.ready();
  expect(await cluster.data("login", "Secret")).toEqual({ password: btoa("hunter-22") });
  await hub("patch", "secret", "keys", "-p", JSON.stringify({ stringData: { "a.agekey": ageKeys.theirs.identity } }));
  await says("no age or PGP key");
  expect(await cluster.data("login", "Secret")).toEqual({ password: btoa("hunter-22") });
});

test("a pause says that agents go on repairing", async () => {
  const { app } = await subscribe("paused", { "app/c.yaml": yaml(configMap("c")) });
  await app.ready();
  expect((await app.status()).notices).toBeUndefined();
  await app.pause();
  await app.status({ notices: [expect.stringContaining("during a pause")] });
});

test("with our agent, a password outlasts moves between a Delivery and works, and a Job that ran in a work is not run again", async () => {
  await fleet.join("west");
  const hub = new NamespaceClient(fleet, "both");
  await hub.createNamespace();
  await hub.create(binding());
  const repository = await createSource(hub, gitHost, loginChart("first", "app/shop"));
  const app = await new SubscriptionClient(hub, repository, "app").create({
    spec: { placement: { clusters: [{ name: "west" }] } },
  });
  await app.ready();
  const { password } = await hub.data("login", "Secret");
  const workCount = async () => (await hub.in("west").list("work.open-cluster-management.io/v1 ManifestWork")).length;

  await app.annotate({ "fleetsync.io/delivery": "works" });
  await waitFor(async () => expect(await workCount()).toBe(1));
  // A suspended Job never finishes, so the agent has only its absence to go by, as with a time to live of 0.
  const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "example/job:1" }] } };
  const spec = { suspend: true, ttlSecondsAfterFinished: 0, template };
  const job = { apiVersion: "batch/v1", kind: "Job", metadata: { name: "once" }, spec };
  await app.sync({ ...loginChart("second", "app/shop"), "app/job.yaml": yaml(job) });
  expect(await hub.data("login", "Secret")).toEqual({ user: btoa("second"), password });
  await hub.delete("batch/v1 Job", "once", "Background");
  await app.sync(loginChart("third", "app/shop"));
  await app.healthy();
  expect(await hub.names("batch/v1 Job")).toEqual([]);

  await app.annotate({ "fleetsync.io/delivery": null });
  await waitFor(async () => expect(await workCount()).toBe(0));
  await app.sync(loginChart("fourth", "app/shop"));
  expect(await hub.data("login", "Secret")).toEqual({ user: btoa("fourth"), password });
  expect(await hub.names("batch/v1 Job")).toEqual([]);
});
