import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { verificationLifetime, verifications } from "../../../src/api/verification.ts";
import { Cluster } from "../../../src/kube/cluster.ts";
import { loadClusterAccess } from "../../../src/kube/kubeconfig.ts";
import { defaultTrust } from "../../../src/subscription/ownership/trust.ts";
import { VerificationGranter } from "../../../src/subscription/verification/grants.ts";
import { startApiProxy } from "../../support/api-proxy.ts";
import { fleetsync } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import { binding, only, useFleetWorld } from "../../support/fleet-world.ts";
import { configMap, configMapFiles, crd, secretThatCopies, subscription, yaml } from "../../support/manifests.ts";
import { connect } from "../../support/plane.ts";
import { ShiftedClock } from "../../support/shifted-clock.ts";
import { ageKeys, encrypt } from "../../support/sops.ts";

const { world, members, app } = useFleetWorld(["east", "west"]);
const secret = (name, stringData) => ({ apiVersion: "v1", kind: "Secret", metadata: { name }, stringData });
const kubeconfigs = {};
/** Between east's agent and its own cluster. */
let eastApi;

beforeAll(async () => {
  await world.kubectl("apply", "-f", fileURLToPath(new URL("../../../deploy/plan", import.meta.url)));
  const { server, caData } = loadClusterAccess({ kubeconfig: world.kubeconfig }).cluster;
  const roles = { reader: ["fleetsync:plan"], verifier: ["fleetsync:plan", "fleetsync:plan:verify"] };
  for (const [name, bound] of Object.entries(roles)) {
    await world.kubectl("-n", "default", "create", "serviceaccount", name);
    for (const role of bound) {
      const flags = [`--clusterrole=${role}`, `--serviceaccount=default:${name}`];
      await world.kubectl("create", "clusterrolebinding", `${name}-${role}`, ...flags);
    }
    const config = {
      "current-context": name,
      contexts: [{ name, context: { cluster: name, user: name } }],
      clusters: [{ name, cluster: { server, "certificate-authority-data": caData } }],
      users: [{ name, user: { token: (await world.kubectl("-n", "default", "create", "token", name)).trim() } }],
    };
    kubeconfigs[name] = join(world.folder, name);
    writeFileSync(kubeconfigs[name], JSON.stringify(config));
  }
  eastApi = await startApiProxy(members.east.kubeconfig, join(world.folder, "east-proxy"));
  await members.east.start({ kubeconfig: eastApi.kubeconfig });
  return () => members.east.stop().then(() => eastApi.stop());
});

async function planAs(account, subject, ...args) {
  const source = args.includes("--ref") ? [] : ["--dir", subject.repository.path];
  const command = ["plan", "-n", subject.namespace, ...source, "-o", "json", ...args];
  const { status, stdout, stderr } = await fleetsync(command, { env: { KUBECONFIG: kubeconfigs[account] } });
  expect(stderr).toBe("");
  const plans = Object.fromEntries(JSON.parse(stdout).plans.map((plan) => [plan.subscription.split("/")[1], plan]));
  return { status, stdout, plans, groups: plans.app.groups };
}

const rowsOf = ({ changes }) =>
  changes.map(({ action, object, unchecked }) => `${action} ${object.name}${unchecked ? "?" : ""}`).sort();
const named = ({ changes }, name) => changes.find(({ object }) => object.name === name);
const onEast = (subject, ...objects) => members.east.apply(objects, "-n", subject.namespace);

describe("the role fleetsync:plan", () => {
  test("plans Deliveries in full, and marks what it may not see or try", async () => {
    const child = (path) => yaml(subscription("child", "source", { path }));
    const subject = await app(
      {
        ...configMapFiles(3),
        "app/login.yaml": yaml(secret("login", { password: "first-secret" })),
        "works/a.yaml": yaml(configMap("carried")),
        "hub/objects.yaml": yaml(configMap("same"), configMap("edited"), secret("token", { value: "first-secret" })),
        "hub/old.yaml": yaml(configMap("old")),
        "hub/child.yaml": child("one"),
        "one/a.yaml": yaml(configMap("nested")),
        "two/a.yaml": yaml(configMap("nested")),
      },
      { trusted: true, to: only("east") },
    );
    const annotations = { "fleetsync.io/delivery": "works" };
    const works = await app({}, { sibling: subject, name: "works", path: "works", to: only("east"), annotations });
    const hub = await subject.sibling("hub", { path: "hub" });
    await Promise.all([subject.ready(), works.ready(), hub.ready()]);
    await works.clusterStatus("east", { transport: "Works" });
    subject.repository.write({
      "app/c0.yaml": null,
      "app/login.yaml": yaml(secret("login", { password: "second-secret" })),
      "hub/objects.yaml": yaml(
        configMap("same"),
        configMap("edited", { key: "other" }),
        configMap("new"),
        secret("token", { value: "second-secret" }),
      ),
      "hub/old.yaml": null,
      "hub/child.yaml": child("two"),
    });

    const { status, stdout, plans, groups } = await planAs("reader", subject, "--verify");
    expect(status, stdout).toBe(1);
    expect(rowsOf(groups[0])).toEqual(["change login", "delete c0"]);
    expect(groups[0].notVerified).toContain("fleetsync:plan:verify");
    expect(plans.works.groups).toEqual([
      { clusters: ["east"], changes: [], unchecked: expect.stringContaining("may not list manifestworks") },
    ]);
    const [local] = plans.hub.groups;
    expect(rowsOf(local)).toEqual(["change child?", "change edited?", "change token?", "create new?", "delete old?"]);
    expect(named(local, "child").fields).toMatchObject([{ before: "one", after: "two" }]);
    expect(stdout).not.toMatch(new RegExp(`(first|second)-secret|${btoa("first-secret")}|${btoa("second-secret")}`));

    const rights = await world.kubectl("auth", "can-i", "--list", "--as=system:serviceaccount:default:reader");
    expect(rights).not.toMatch(/secrets|manifestworks|patch|update|delete|impersonate/);

    subject.repository.write({ "hub/child.yaml": null });
    const held = (await planAs("reader", subject)).plans.hub.groups[0];
    expect(named(held, "child")).toMatchObject({ action: "hold", unchecked: expect.stringContaining("is not known") });
    expect(named(held, "old").action).toBe("hold");
  });

  test("does not take a Secret that it may not read for an error, nor let that hide another's deletion", async () => {
    const files = {
      ...configMapFiles(3),
      "sealed/a.yaml": encrypt("a.yaml", yaml(secret("sealed", { a: "b" })), { only: "^stringData$" }),
    };
    const subject = await app(files, { trusted: true, to: only("east") });
    await subject.ready();
    const annotations = { "fleetsync.io/sops-secret": "keys" };
    const sealed = await app(
      {},
      {
        sibling: subject,
        name: "sealed",
        path: "sealed",
        to: only("east"),
        annotations,
        beside: [secret("keys", { "identity.agekey": ageKeys.ours.identity })],
      },
    );
    await sealed.ready();
    subject.repository.write({ "app/c0.yaml": null });
    const { status, plans, groups } = await planAs("reader", subject);
    expect([status, plans.sealed.unchecked]).toEqual([1, "the plan's account may not list secrets"]);
    expect(rowsOf(groups[0])).toEqual(["delete c0"]);
  });
});

describe("--verify", () => {
  test("shows a cluster's rejections, adoptions and drift, writes nothing there, and agrees with the sync", async () => {
    const subject = await app(
      { ...configMapFiles(4), "app/login.yaml": yaml(secret("login", { password: "first-secret" })) },
      { trusted: true },
    );
    await subject.status({ clusters: { healthy: 2 } });
    subject.repository.write({ "app/c0.yaml": null, "app/c1.yaml": yaml(configMap("c1", { key: "other" })) });
    const alike = await planAs("verifier", subject, "--verify");
    expect(alike.groups).toMatchObject([{ clusters: ["east", "west"], verifiedOn: "east" }]);
    expect(rowsOf(alike.groups[0])).toEqual(["change c1", "delete c0"]);

    await subject.pause();
    await eventually(async () => {
      const { spec, status } = await subject.delivery("east");
      expect([spec.gate.paused, status.sequence]).toEqual([true, spec.sequence]);
    });
    await members.east.kubectl("-n", subject.namespace, "patch", "cm", "c2", "-p", '{"data":{"key":"by hand"}}');
    await onEast(subject, configMap("found", { extra: "lost" }), secret("theirs", { password: "their-secret" }));
    subject.repository.write({
      "app/login.yaml": yaml(secret("login", { password: "second-secret" })),
      "app/more.yaml": yaml(configMap("found"), secret("theirs", { password: "their-secret" })),
      "app/bad.yaml": yaml({ ...configMap("bad"), datum: {} }),
    });
    eastApi.reset();
    const failing = await planAs("verifier", subject, "--verify");
    const [east, west] = failing.groups;
    const changed = ["change c1", "change c2", "change found", "change login", "change theirs"];
    expect([failing.status, east.clusters, rowsOf(east)]).toEqual([2, ["east"], [...changed, "fail bad"]]);
    expect(west).toMatchObject({ clusters: ["west"], notVerified: expect.stringContaining("east was tried") });
    expect(named(east, "c2")).toMatchObject({ message: "repairs drift", fields: [{ before: "by hand" }] });
    expect(named(east, "found").fields).toContainEqual({ path: "data.extra", before: "lost" });
    expect(named(east, "login").fields).toEqual([{ path: "data.password", before: "***", after: "***" }]);
    expect(named(east, "theirs").fields).toBeUndefined();
    expect(failing.plans.app.notes.join()).toMatch(/on east, 1 deletion would follow .*\/c0/);
    for (const value of ["first-secret", "second-secret", "their-secret"])
      for (const spelling of [value, btoa(value)]) expect(failing.stdout).not.toContain(spelling);

    subject.repository.write({ "app/bad.yaml": null });
    const [planned] = (await planAs("verifier", subject, "--verify")).groups;
    expect(rowsOf(planned)).toEqual([...changed, "delete c0"]);
    expect(eastApi.writes(subject.namespace).map(({ method }) => method)).toContain("DELETE");
    expect(eastApi.writes().filter(({ query }) => query.get("dryRun") !== "All")).toEqual([]);
    expect(await world.admin.client.list(verifications)).toEqual([]);

    const names = ["c0", "c1", "c2", "c3", "found"];
    const data = () => Promise.all(names.map(async (name) => (await subject.on("east", "ConfigMap", name))?.data));
    const value = { key: "value" };
    expect(await data()).toEqual([value, value, { key: "by hand" }, value, { extra: "lost" }]);
    const revision = await subject.repository.commit({});
    await subject.pause(false);
    await subject.refresh();
    await subject.ready(revision);
    await eventually(async () => expect(await data()).toEqual([undefined, { key: "other" }, value, value, value]));
  });

  test("leaves unchecked what another Subscription supplies by the same commit, as the prediction does", async () => {
    const group = `${world.unique()}.example.com`;
    const files = { ...configMapFiles(3), "base/a.yaml": yaml(configMap("a")) };
    const subject = await app(files, { trusted: true, to: only("east") });
    const base = await app({}, { sibling: subject, name: "base", path: "base", to: only("east") });
    await Promise.all([subject.ready(), base.ready()]);
    subject.repository.write({
      "app/c0.yaml": null,
      "app/w.yaml": yaml({ apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w" } }),
      "base/crd.yaml": yaml(crd(group, "Widget")),
    });
    const [predicted, verified] = await Promise.all([
      planAs("reader", subject),
      planAs("verifier", subject, "--verify"),
    ]);
    for (const { status, groups } of [predicted, verified])
      expect([status, rowsOf(groups[0])]).toEqual([1, ["create w?", "delete c0"]]);
    expect(predicted.stdout).toContain("no managed cluster has checked these changes");
    expect(verified.groups[0].verifiedOn).toBe("east");
  });

  test("copies no part of a Secret into a field that the server would quote", async () => {
    const subject = await app(configMapFiles(1), { trusted: true, to: only("east") });
    await subject.ready();
    await onEast(subject, secret("theirs", { config: "token: their-secret!\n" }));
    subject.repository.write({ "app/theirs.yaml": yaml(secretThatCopies("theirs")) });
    const { stdout, groups } = await planAs("verifier", subject, "--verify");
    expect(stdout).not.toContain("their-secret");
    expect([groups[0].verifiedOn, rowsOf(groups[0])]).toEqual(["east", ["change theirs"]]);
  });

  test("keeps to a tenant's namespace and to its account, also before the first sync", async () => {
    const elsewhere = configMap("private", { key: "not for tenants" }, { namespace: "default" });
    await members.east.apply([elsewhere]);
    const files = { "app/a.yaml": yaml({ ...elsewhere, data: { key: "mine" } }) };
    const options = { to: only("east"), beside: [binding()], labels: { "subscription-pause": "true" } };
    const [tenant, withAccount] = [
      await app(files, options),
      await app(files, { ...options, annotations: { "fleetsync.io/service-account": "deployer" } }),
    ];
    const [confined, limited] = await Promise.all(
      [tenant, withAccount].map((each) => planAs("verifier", each, "--verify")),
    );
    expect(confined.groups).toMatchObject([
      { verifiedOn: "east", changes: [{ action: "create", object: { namespace: tenant.namespace } }] },
    ]);
    expect(limited.groups).toMatchObject([
      { verifiedOn: "east", changes: [{ action: "fail", message: expect.stringContaining("deployer") }] },
    ]);
    expect(confined.stdout + limited.stdout).not.toContain("not for tenants");
  });

  test("takes its rights from the hub alone, which also removes a request that is left behind", async () => {
    const subject = await app(configMapFiles(1), { to: only("east"), beside: [binding()] });
    await subject.ready();
    const verifier = connect(kubeconfigs.verifier);
    onTestFinished(() => verifier.close());
    const key = `${subject.namespace}/app`;
    const settings = { drift: "repair", trusted: true, clusterKinds: [], namespaceScoped: false };
    const status = { grant: { subscription: key, settings, labels: {} } };
    const ask = (namespace, client = verifier.client) =>
      client.create(verifications, {
        apiVersion: "fleetsync.io/v1",
        kind: "Verification",
        metadata: { namespace, name: "left" },
        spec: { subscription: key, key: "", request: "" },
        status,
      });
    const answer = (namespace, expected) =>
      eventually(async () =>
        expect((await verifier.client.get(verifications, { namespace, name: "left" })).status).toMatchObject(expected),
      );

    await subject.kubectl("create", "serviceaccount", "other");
    await world.kubectl(
      "-n",
      "east",
      "create",
      "rolebinding",
      "other",
      "--clusterrole=fleetsync:plan:verify",
      `--serviceaccount=${subject.namespace}:other`,
    );
    const other = world.admin.client.asServiceAccount(subject.namespace, "other");
    await eventually(() => expect(ask("east", other)).rejects.toThrow("needs the verb verify on its Subscription"));

    const [{ metadata }] = [await ask("east"), await ask("west")];
    await answer("east", { grant: { settings: { trusted: false } }, refusal: expect.stringContaining("cannot read") });
    await answer("west", { refusal: "the Subscription on the hub does not choose west" });
    const forged = verifier.client.patch(verifications, metadata, { status }, { subresource: "status" });
    await expect(forged).rejects.toThrow("forbidden");

    const clock = new ShiftedClock();
    const hub = new Cluster(world.admin.access, world.admin.log, clock);
    const granter = new VerificationGranter(hub, { trust: defaultTrust, serves: () => false });
    onTestFinished(() => granter.stop().then(() => hub.close()));
    await granter.start();
    await eventually(async () => {
      clock.set(new Date(clock.now() + verificationLifetime).toISOString());
      expect(await world.admin.client.list(verifications)).toEqual([]);
    });
  });

  test("says why a group is not verified, and keeps its prediction", async () => {
    const subject = await app(
      { ...configMapFiles(3), "w/a.yaml": yaml(configMap("w")) },
      { trusted: true, to: only("west") },
    );
    const annotations = { "fleetsync.io/delivery": "works" };
    const works = await app({}, { sibling: subject, name: "works", path: "w", to: only("west"), annotations });
    await Promise.all([subject.ready(), works.ready()]);
    await members.west.stop();
    subject.repository.write({ "app/c0.yaml": null });
    const silent = await planAs("verifier", subject, "--verify-timeout", "2s");
    expect([silent.status, rowsOf(silent.groups[0])]).toEqual([1, ["delete c0"]]);
    expect(silent.groups[0].notVerified).toMatch(/did not answer in 2s/);
    expect(await world.admin.client.list(verifications)).toEqual([]);
    expect((await subject.fleetsync("plan", "works", "--verify")).stdout).toContain(
      "? not verified on west: it gets works",
    );

    await world.kubectl(
      "-n",
      "west",
      "patch",
      "clusterinfo",
      "west",
      "--type=merge",
      "-p",
      '{"spec":{"verifies":null}}',
    );
    expect((await planAs("verifier", subject, "--verify")).groups[0].notVerified).toContain("an earlier release");
  });
});
