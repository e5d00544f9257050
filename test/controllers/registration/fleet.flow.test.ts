import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { fileURLToPath } from "node:url";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { parse, stringify } from "yaml";
import {
  clusterRoles,
  isPending,
  leases,
  namespaces,
  roleBindings,
  secrets,
  signingRequests,
} from "../../../src/api/builtin.ts";
import { clusterInfos } from "../../../src/api/delivery.ts";
import { inventories } from "../../../src/api/inventory.ts";
import { typeMeta } from "../../../src/api/object.ts";
import { managedClusterAddOns } from "../../../src/api/placement/managed-cluster-add-on.ts";
import { clusterClaims } from "../../../src/api/registration/cluster-claim.ts";
import { agentSubject, reservedClusterNames } from "../../../src/api/registration/identity.ts";
import { requestSelector } from "../../../src/api/registration/join-request.ts";
import {
  clusterAnnotations,
  clusterLabels,
  clusterTaints,
  hubFieldManager,
} from "../../../src/api/registration/keys.ts";
import { clusterCondition, managedClusters } from "../../../src/api/registration/managed-cluster.ts";
import { manifestWorks } from "../../../src/api/work/manifest-work.ts";
import { storedCertificate } from "../../../src/controllers/registration/agent/stored-certificate.ts";
import { systemClock } from "../../../src/kube/clock.ts";
import { approveRequest } from "../../../src/kube/signing-requests.ts";
import { addOnAgentControllers, workAgentControllers } from "../../../src/runtime/agent-controllers.ts";
import { kubectlFor } from "../../../src/sandbox/kubectl.ts";
import { listenOnLoopback } from "../../../src/sandbox/network.ts";
import { Daemon } from "../../../src/sandbox/process.ts";
import { Repository } from "../../../src/sandbox/repository.ts";
import { refuse, startApiProxy } from "../../support/api-proxy.ts";
import { executable, fleetsync } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { startGitHost } from "../../support/git-host.ts";
import { channel, configMap, subscription, yaml } from "../../support/manifests.ts";
import { agedCertificate, signingRequest } from "./requests.ts";

let fleet = null;
let client = null;
beforeAll(async () => {
  fleet = await startFleet();
  client = fleet.admin.client;
});
afterEach(() => fleet.stopAgents());
afterAll(() => fleet.stop());

const role = "open-cluster-management:managedcluster";
const cli = (...args) => fleetsync(args, { env: { KUBECONFIG: fleet.kubeconfig } });
const cluster = (name, spec, labels) => ({ ...typeMeta(managedClusters), metadata: { name, labels }, spec });
const patch = (name, body, ...flags) =>
  fleet.kubectl("patch", "mcl", name, "--type=merge", "-p", JSON.stringify(body), ...flags);
const requests = (name, addOn) => client.list(signingRequests, { labelSelector: requestSelector(name, addOn) });
const bindings = async (namespace) =>
  (await client.list(roleBindings, { namespace })).map(({ metadata }) => metadata.name);
const leaseOf = (namespace) => client.get(leases, { namespace, name: "managed-cluster-lease" });
const matches = (read, expected) => eventually(async () => expect(await read()).toMatchObject(expected));
const isGone = (read) => eventually(async () => expect(await read()).toBeUndefined());
const says = (member, text) => eventually(() => expect(member.agent.readiness().message).toContain(text));
const tainted = (name, ...keys) =>
  matches(async () => ((await fleet.cluster(name)).spec.taints ?? []).map(({ key }) => key), keys);
const asAgent = (name) => {
  const { user, groups } = agentSubject(name, "a1");
  return [`--as=${user}`, ...groups.map((group) => `--as-group=${group}`)];
};
const work = (namespace, name, metadata) => ({
  ...typeMeta(manifestWorks),
  metadata: { namespace, name, ...metadata },
  spec: { workload: { manifests: [configMap(`${namespace}-${name}`, {}, { namespace: "default" })] } },
});

async function declare(name, spec) {
  await fleet.apply([cluster(name, { hubAcceptsClient: true, ...spec })]);
  await fleet.condition(name, "accepted");
}

function pendingRequest(name, addOn) {
  return eventually(async () => {
    const pending = (await requests(name, addOn)).filter(isPending);
    expect(pending).toHaveLength(1);
    return pending[0];
  });
}

function bootstrapFile(name, edit) {
  const config = parse(readFileSync(fleet.bootstrapKubeconfig, "utf8"));
  edit?.(config.clusters[0].cluster, config.users[0].user);
  writeFileSync(join(fleet.folder, name), stringify(config));
  return join(fleet.folder, name);
}

/** Adds a controller to the agent's, and gives the wirings of those now running. */
function probe(controllers) {
  const running = [];
  controllers.probe = (wiring) => ({
    start: async () => void running.push(wiring),
    stop: async () => void running.splice(running.indexOf(wiring), 1),
  });
  onTestFinished(() => delete controllers.probe);
  return running;
}

async function proxied(name) {
  const api = await startApiProxy(fleet.kubeconfig, join(fleet.folder, name));
  onTestFinished(() => api.stop());
  return api;
}

/** An HTTP proxy that leads to the hub and nowhere else. */
async function hubProxy() {
  const { hostname, port } = new URL(client.connection.server);
  const sockets = [];
  const server = createServer().on("connect", (_request, socket) => {
    sockets.push(socket);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, connect(Number(port), hostname), socket, () => {});
  });
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  const close = async () => {
    for (const socket of sockets) socket.destroy();
    if (server.listening) await once(server.close(), "close");
  };
  onTestFinished(close);
  return { url, sockets, close };
}

describe("joining", () => {
  test("the commands issue a token for, list and accept a cluster, whose agent then uses its own certificate", async () => {
    const invitation = join(fleet.folder, "invitation");
    writeFileSync(invitation, (await cli("clusters", "token", "--ttl", "10m")).stdout);
    const log = join(fleet.folder, "agent.log");
    const flags = [
      ...["--kubeconfig", fleet.kubeconfig, "--cluster-name", "first", "--bootstrap-kubeconfig", invitation],
      ...["--listen", "127.0.0.1:0", "--cluster-url", "https://first.example:6443", "--certificate-lifetime", "2h"],
      ...["--cluster-annotation", "agent.open-cluster-management.io/site=oslo"],
    ];
    const agent = new Daemon(process.execPath, [executable, "agent", ...flags], log);
    onTestFinished(() => agent.stop());

    const request = await pendingRequest("first");
    expect(request.metadata.generateName).toBe("first-");
    expect(request.spec).toMatchObject({
      usages: ["digital signature", "key encipherment", "client auth"],
      expirationSeconds: 7200,
    });
    expect(await fleet.cluster("first")).toMatchObject({
      metadata: { annotations: { "agent.open-cluster-management.io/site": "oslo" } },
      spec: { hubAcceptsClient: false, managedClusterClientConfigs: [{ url: "https://first.example:6443" }] },
    });
    const readiness = `${/"listening":"(.*?)"/.exec(readFileSync(log, "utf8"))[1]}/readyz`;
    expect((await fetch(readiness)).status).toBe(503);
    expect((await cli("clusters", "list")).stdout).toMatch(
      /first +Pending +default +waiting \(WaitingForAcceptance\) +1 request pending/,
    );
    expect(await client.get(namespaces, { name: "first" })).toBeUndefined();

    const { stdout } = await cli("clusters", "accept", "first");
    expect(stdout).toContain(
      `${request.metadata.name}   system:serviceaccount:fleetsync-system:agent-registration-bootstrap`,
    );
    await fleet.condition("first", "joined");
    await fleet.condition("first", "available", { status: "True", reason: "ManagedClusterAvailable" });
    await fleet.condition("first", "clockSynced");
    expect(clusterCondition(await fleet.cluster("first"), "certificateRotated")).toBeUndefined();
    expect((await fetch(readiness)).status).toBe(200);
    expect((await cli("clusters", "list")).stdout).toMatch(/first +Available +default +v1\./);

    // Mounted as files, the Secret is a working kubeconfig.
    const { data } = await client.get(secrets, {
      namespace: "open-cluster-management-agent",
      name: "hub-kubeconfig-secret",
    });
    expect(Object.keys(data)).toEqual(["agent-name", "cluster-name", "kubeconfig", "tls.crt", "tls.key"]);
    const mount = join(fleet.folder, "mount");
    mkdirSync(mount);
    for (const [key, value] of Object.entries(data)) writeFileSync(join(mount, key), atob(value));
    const whoami = await kubectlFor(fleet.plane.tools.kubectl, join(mount, "kubeconfig"))(["auth", "whoami", "-ojson"]);
    const { user, groups } = agentSubject("first", atob(data["agent-name"]));
    expect(JSON.parse(whoami).status.userInfo).toMatchObject({
      username: user,
      groups: [...groups, "system:authenticated"],
    });
    expect(await agent.stop("TERM")).toBe(0);
    expect(readFileSync(log, "utf8")).not.toMatch(/PRIVATE KEY|eyJhbGci/);
  });

  test("approval alone gives a certificate and no more; acceptance completes it, through a proxy", async () => {
    const proxy = await hubProxy();
    const bootstrapKubeconfig = bootstrapFile("proxied", (entry) => Object.assign(entry, { "proxy-url": proxy.url }));
    const member = await fleet.agent("proxied", { bootstrapKubeconfig });
    await approveRequest(client, await pendingRequest("proxied"), "Test", "");
    await says(member, "has not accepted");
    expect((await fleet.cluster("proxied")).status).toBeUndefined();
    await patch("proxied", { spec: { hubAcceptsClient: true, leaseDurationSeconds: 1 } });
    await fleet.condition("proxied", "available");
    expect(storedCertificate(await member.secret()).endpoint.proxyUrl).toBe(proxy.url);
    expect(proxy.sockets.length).toBeGreaterThan(0);

    await matches(() => member.agent.readiness(), { ready: true });
    await proxy.close();
    await matches(() => member.agent.readiness(), { ready: false, message: expect.stringContaining("lease") });

    // With the hub out of reach, a restarted agent still starts its controllers.
    await member.stop();
    const running = probe(workAgentControllers);
    await member.start({ evictionGrace: 5 });
    await matches(() => running, [{ clusterName: "proxied", evictionGrace: 5 }]);
    expect(member.agent.readiness().ready).toBe(false);
  });

  test("a corrected bootstrap kubeconfig leads to a join", async () => {
    const member = await fleet.agent("corrected", { bootstrapKubeconfig: join(fleet.folder, "corrected") });
    await says(member, "cannot read the kubeconfig");
    bootstrapFile("corrected", (_, user) => Object.assign(user, { token: "expired" }));
    await says(member, "fleetsync clusters token");
    bootstrapFile("corrected");
    await fleet.accept("corrected");
    await fleet.condition("corrected", "joined");
  });

  test("a restart keeps the identity, and a new name bootstraps afresh", async () => {
    const member = await fleet.join("before");
    const { data } = await member.secret();
    await member.start({ bootstrapKubeconfig: join(fleet.folder, "absent") });
    await says(member, "ok");
    expect(await requests("before")).toHaveLength(1);

    await member.start({ clusterName: "after" });
    await pendingRequest("after");
    expect((await member.secret()).data).toEqual(data);
    await fleet.accept("after");
    await fleet.condition("after", "joined");
    expect(atob((await member.secret()).data["cluster-name"])).toBe("after");
  });

  test("a deleted cluster asks to join again when its agent restarts", async () => {
    const member = await fleet.join("returning");
    const info = () => client.get(clusterInfos, { namespace: "returning", name: "returning" });
    await matches(info, { spec: { protocol: 1 } });
    await fleet.kubectl("delete", "mcl", "returning");
    expect(await info()).toBeUndefined();
    await says(member, "has not accepted");
    expect(await fleet.cluster("returning")).toBeUndefined();

    await member.start();
    await says(member, "waiting for approval");
    expect((await fleet.cluster("returning")).spec.hubAcceptsClient).toBe(false);
    await fleet.accept("returning");
    await fleet.condition("returning", "available");
    await matches(() => member.agent.readiness(), { ready: true });
  });

  test("a denied request is reported and not repeated; finished ones do not count towards the ten", async () => {
    const subject = agentSubject("crowded", "old");
    const names = Array.from({ length: 10 }, (_, index) => `crowded-${index}`);
    for (const name of names) await client.create(signingRequests, await signingRequest(name, "crowded", subject));
    const member = await fleet.agent("crowded");
    await says(member, "10 signing requests are pending");
    const { stderr, status } = await cli("clusters", "accept", "crowded");
    expect([status, stderr]).toEqual([1, expect.stringContaining("--request")]);

    await fleet.kubectl("certificate", "deny", ...names);
    await member.start();
    await fleet.kubectl("certificate", "deny", (await pendingRequest("crowded")).metadata.name);
    await says(member, "was denied");
    expect(await requests("crowded")).toHaveLength(11);
  });

  test("a cluster committed to Git is accepted ahead of its agent, and keeps the hub's labels and taints", async () => {
    const git = await startGitHost(join(fleet.folder, "repos"));
    onTestFinished(() => git.stop());
    const declared = cluster(
      "committed",
      { hubAcceptsClient: true, taints: [{ key: "gpu", effect: "NoSelect" }] },
      { tier: "edge" },
    );
    await (await Repository.create(join(git.root, "fleet"))).commit({ "clusters/committed.yaml": yaml(declared) });
    await fleet.startHub({ controllers: ["registration", "subscription"] });
    onTestFinished(() => fleet.startHub());
    await fleet.apply(
      [channel("fleet", `${git.url}/fleet`), subscription("fleet", "fleet", { path: "clusters" })],
      "-n",
      "fleetsync-system",
    );
    await fleet.condition("committed", "accepted");
    await tainted("committed", "gpu", clusterTaints.unreachable);

    await fleet.join("committed");
    await tainted("committed", "gpu");
    const { metadata } = await fleet.cluster("committed");
    expect(metadata.labels).toMatchObject({ tier: "edge", name: "committed" });
    // Created, tainted by the hub, and untainted: nothing was undone in between.
    expect(metadata.generation).toBe(3);
  });

  test("listed users are approved, and their clusters accepted once", async () => {
    const account = "system:serviceaccount:fleetsync-system:agent-registration-bootstrap";
    await fleet.startHub({ clusterAutoApprovalUsers: [account] });
    onTestFinished(() => fleet.startHub());
    await fleet.agent("automatic");
    await fleet.condition("automatic", "available");
    expect((await fleet.cluster("automatic")).metadata.annotations).toHaveProperty([
      clusterAnnotations.automaticallyAccepted,
    ]);
    await patch("automatic", { spec: { hubAcceptsClient: false } });
    await fleet.condition("automatic", "accepted", { reason: "HubClusterAdminDenied" });
  });

  test("deploy/agent is valid, and its account is enough for an agent", async () => {
    await fleet.kubectl(
      "apply",
      "--server-side",
      "-k",
      fileURLToPath(new URL("../../../deploy/agent", import.meta.url)),
    );
    const token = await fleet.kubectl("create", "token", "fleetsync-agent", "-n", "open-cluster-management-agent");
    await fleet.join("deployed", {
      kubeconfig: bootstrapFile("deployed", (_, user) => Object.assign(user, { token })),
    });
    expect((await fleet.cluster("deployed")).status.version.kubernetes).toMatch(/^v1\./);
  });
});

describe("certificates", () => {
  test("one near expiry is renewed unaided, and an expired one bootstraps again; neither stops the work", async () => {
    const running = probe(workAgentControllers);
    const proxy = await hubProxy();
    const bootstrapKubeconfig = bootstrapFile("aging", (entry) => Object.assign(entry, { "proxy-url": proxy.url }));
    const member = await fleet.join("aging", { bootstrapKubeconfig });
    const [wiring] = running;
    const age = async (from, to) => {
      const secret = await member.secret();
      const data = { "tls.crt": await agedCertificate(fleet.plane, secret, from, to) };
      await client.patch(secrets, secret.metadata, { data });
      return secret.data["tls.key"];
    };

    const oldKey = await age(-9, 1);
    await fleet.condition("aging", "certificateRotated", { status: "True", reason: "ClientCertificateUpdated" });
    expect((await member.secret()).data["tls.key"]).not.toBe(oldKey);
    const renewal = (await requests("aging")).find(
      ({ spec }) => spec.username === agentSubject("aging", wiring.agentId).user,
    );
    expect(renewal.status.conditions).toMatchObject([{ reason: "AutoApprovedByHubCSRApprovingController" }]);

    await age(-9, -1);
    expect((await pendingRequest("aging")).spec.username).toContain("agent-registration-bootstrap");
    await fleet.accept("aging");
    await says(member, "ok");
    expect(running).toHaveLength(1);
    expect(running[0]).toBe(wiring);

    // A connection keeps its credentials for ten seconds, which are skipped here.
    await eventually(async () => {
      const later = performance.now() + 10_001;
      const skipped = vi.spyOn(performance, "now").mockReturnValue(later);
      const body = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
      const review = await wiring.hub.client.connection
        .json({ method: "POST", path: `/apis/${body.apiVersion}/selfsubjectreviews`, body })
        .finally(() => skipped.mockRestore());
      const { fingerprint256 } = new X509Certificate(atob((await member.secret()).data["tls.crt"]));
      expect(JSON.stringify(review.status)).toContain(fingerprint256.replaceAll(":", "").toLowerCase());
    });
  });

  test("the hub renews only a cluster's own identity", async () => {
    await declare("own");
    const own = agentSubject("own", "a1");
    const ask = async (name, label, subject) =>
      fleet.apply([await signingRequest(name, label, subject)], ...asAgent("own"));
    await ask("own-longer", "own", { ...own, groups: [`${own.groups[0]}-2`] });
    await ask("own-other", "other", agentSubject("other", "a1"));
    await ask("own-mislabelled", "other", own);
    await ask("own-good", "own", own);
    await matches(() => client.get(signingRequests, { name: "own-good" }), {
      status: { certificate: expect.any(String) },
    });
    for (const name of ["own-longer", "own-other", "own-mislabelled"]) {
      expect(isPending(await client.get(signingRequests, { name })), name).toBe(true);
    }
    expect((await cli("clusters", "accept", "own", "--request", "own-longer")).stderr).toContain("cannot be approved");
  });

  test("an add-on gets its Secret though its namespace comes late, and loses it with its registration", async () => {
    await fleet.join("extended", { featureGates: { AddonManagement: true } });
    const target = { namespace: "extended", name: "logs" };
    await fleet.apply([{ ...typeMeta(managedClusterAddOns), metadata: target, spec: { installNamespace: "late" } }]);
    const register = (registrations) =>
      client.patch(managedClusterAddOns, target, { status: { registrations } }, { subresource: "status" });
    await register([{ signerName: "kubernetes.io/kube-apiserver-client" }]);
    const request = await pendingRequest("extended", "logs");
    expect(request.metadata.generateName).toBe("addon-extended-logs-");
    expect((await client.get(managedClusterAddOns, target)).status.kubeClientDriver).toBe("csr");
    await fleet.kubectl("certificate", "approve", request.metadata.name);
    await eventually(async () =>
      expect(JSON.stringify(await client.get(managedClusterAddOns, target))).toContain("waits for the namespace late"),
    );

    await fleet.kubectl("create", "namespace", "late");
    const secret = () => client.get(secrets, { namespace: "late", name: "logs-hub-kubeconfig" });
    const group = "system:open-cluster-management:cluster:extended:addon:logs";
    await matches(async () => storedCertificate(await secret()), {
      subject: { user: `${group}:agent:logs`, groups: [group] },
      endpoint: { server: client.connection.server },
    });
    expect(await requests("extended", "logs")).toHaveLength(1);
    await register(null);
    await isGone(secret);
  });

  test("the add-on controllers start only with the AddonManagement gate", async () => {
    const running = probe(addOnAgentControllers);
    const member = await fleet.join("gated");
    expect(running).toEqual([]);
    await member.start({ featureGates: { AddonManagement: true } });
    await matches(() => running, [{ clusterName: "gated" }]);
  });
});

describe("status", () => {
  test("availability and taints follow the agent and its API server; a steady cluster costs the hub no write", async () => {
    await declare("beating", { leaseDurationSeconds: 1 });
    await tainted("beating", clusterTaints.unreachable);
    const api = await proxied("spoke");
    const member = await fleet.join("beating", { kubeconfig: api.kubeconfig });
    await tainted("beating");
    await fleet.condition("beating", "clockSynced");

    const hubApi = await proxied("hub");
    await fleet.startHub({ kubeconfig: hubApi.kubeconfig });
    onTestFinished(() => fleet.startHub());
    const renewals = new Set();
    await eventually(async () =>
      expect(renewals.add((await leaseOf("beating")).spec.renewTime).size).toBeGreaterThan(2),
    );
    expect(hubApi.matching("managedcluster-beating").length).toBeGreaterThan(0);
    expect(hubApi.writes("beating")).toEqual([]);

    // The agent is patient for twenty seconds, which its clock skips here.
    api.reset();
    api.intercept = ({ path }, response) => path === "/livez" && refuse(response, 500, "etcd failed");
    await eventually(() => expect(api.requests.filter(({ path }) => path === "/livez").length).toBeGreaterThan(1));
    expect(clusterCondition(await fleet.cluster("beating"), "available").status).toBe("True");
    const skipped = vi.spyOn(systemClock, "now").mockImplementation(() => Date.now() + 20_000);
    onTestFinished(() => skipped.mockRestore());
    const message = "The kube-apiserver is not ok, status code: 500, etcd failed";
    await fleet.condition("beating", "available", { status: "False", message });
    skipped.mockRestore();
    await tainted("beating", clusterTaints.unavailable);

    await member.stop();
    await fleet.startHub();
    await fleet.condition("beating", "available", { status: "Unknown", reason: "ManagedClusterLeaseUpdateStopped" });
    await tainted("beating", clusterTaints.unreachable);
    api.intercept = ({ path }, response) => path === "/livez" && refuse(response, 403);
    await member.start();
    await fleet.condition("beating", "available");
    await tainted("beating");
  });

  test("a renewal from a wrong clock is reported", async () => {
    await declare("skewed");
    await client.patch(leases, (await leaseOf("skewed")).metadata, {
      spec: { renewTime: "2020-01-01T00:00:00.000000Z" },
    });
    await fleet.condition("skewed", "clockSynced", { status: "False", reason: "ManagedClusterClockOutOfSync" });
    expect(clusterCondition(await fleet.cluster("skewed"), "available")).toBeUndefined();
  });

  test("claims and nodes reach the hub: custom claims are capped, and reserved ones are not", async () => {
    await fleet.join("claiming", { maxCustomClaims: 2, reservedClaimSuffixes: [".example.com"] });
    const claim = (name, labels) => ({ ...typeMeta(clusterClaims), metadata: { name, labels }, spec: { value: "v1" } });
    const node = (name, spec) => ({
      apiVersion: "v1",
      kind: "Node",
      metadata: { name },
      spec,
      status: { capacity: { cpu: "1500m" } },
    });
    await fleet.apply([
      ...["d", "c", "b", "z.example.com", "id.k8s.io"].map((name) => claim(name)),
      claim("a", { [clusterLabels.spokeOnly]: "" }),
      node("open", {}),
      node("cordoned", { unschedulable: true }),
    ]);
    await matches(() => fleet.cluster("claiming"), {
      metadata: { labels: { name: "claiming", clusterID: "v1", [clusterLabels.clusterSet]: "default" } },
      status: {
        clusterClaims: [
          ...["id.k8s.io", "z.example.com", "b", "c"].map((name) => ({ name, value: "v1" })),
          { name: "delivery.fleetsync.io", value: "1" },
        ],
        capacity: { cpu: "3" },
        allocatable: { cpu: "1500m" },
      },
    });
    await fleet.kubectl("delete", "clusterclaims,nodes", "--all");
    await matches(() => fleet.cluster("claiming"), { status: { clusterClaims: [{ name: "delivery.fleetsync.io" }] } });
  });
});

describe("the hub's objects", () => {
  test("heal", async () => {
    await declare("healing");
    const own = { name: `${role}:healing` };
    const { rules } = await client.get(clusterRoles, own);
    await client.patch(clusterRoles, own, { rules: [] });
    const uids = async () => {
      const objects = [await leaseOf("healing"), await client.get(clusterRoles, { name: `${role}:work` })];
      return [...objects, ...(await client.list(roleBindings, { namespace: "healing" }))].flatMap(
        (object) => object?.metadata.uid ?? [],
      );
    };
    const before = await uids();
    await fleet.kubectl("delete", "-n", "healing", "rolebindings,leases", "--all", "--wait=false");
    await client.delete(clusterRoles, { name: `${role}:work` });
    await eventually(async () => expect((await uids()).filter((uid) => !before.includes(uid))).toHaveLength(4));
    await matches(() => client.get(clusterRoles, own), { rules });
  });

  test("wait out a terminating namespace, whose works keep their binding", async () => {
    await declare("ending");
    await fleet.apply([work("ending", "held", { finalizers: ["example.com/hold"] })]);
    await client.delete(namespaces, { name: "ending" });
    await fleet.condition("ending", "accepted", {
      status: "False",
      reason: "Error",
      message: expect.stringContaining("terminating"),
    });
    await matches(() => bindings("ending"), [`${role}:ending:work`]);
    await client.patch(manifestWorks, { namespace: "ending", name: "held" }, { metadata: { finalizers: null } });
    await fleet.condition("ending", "accepted");
    expect(await bindings("ending")).toHaveLength(2);
  });

  test("shrink on denial, works or not, and the agent lets go of its watches", async () => {
    const running = probe(workAgentControllers);
    const member = await fleet.join("denied");
    const [wiring] = running;
    await fleet.apply([work("denied", "app")]);
    await patch("denied", { spec: { hubAcceptsClient: false } });
    await fleet.condition("denied", "accepted", {
      status: "False",
      reason: "HubClusterAdminDenied",
      message: "Denied by hub cluster admin",
    });
    expect(await bindings("denied")).toEqual([]);
    expect((await client.get(clusterRoles, { name: `${role}:denied` })).rules).toMatchObject([
      { verbs: ["get", "list", "watch"] },
    ]);
    await eventually(() => expect(running.map(({ hub }) => hub === wiring.hub)).toEqual([false]));
    await expect(running[0].hub.client.list(manifestWorks, { namespace: "denied" })).rejects.toThrow("forbidden");

    await patch("denied", { spec: { hubAcceptsClient: true } });
    await says(member, "ok");
    expect(await bindings("denied")).toHaveLength(2);
  });

  /** Refuses the hub's writes to one cluster unless `expression` holds. The taint `probe` shows when that is in force. */
  async function refuseHubUnless(name, expression) {
    const apiVersion = "admissionregistration.k8s.io/v1";
    const rule = { apiGroups: [managedClusters.group], apiVersions: ["*"], operations: ["UPDATE"] };
    const spec = {
      matchConstraints: { resourceRules: [{ ...rule, resources: ["managedclusters"], resourceNames: [name] }] },
      validations: [
        { expression: `request.options.?fieldManager.orValue("") != "${hubFieldManager}" || ${expression}` },
      ],
    };
    await fleet.apply([
      { apiVersion, kind: "ValidatingAdmissionPolicy", metadata: { name }, spec },
      {
        apiVersion,
        kind: "ValidatingAdmissionPolicyBinding",
        metadata: { name },
        spec: { policyName: name, validationActions: ["Deny"] },
      },
    ]);
    const taints = [{ key: "probe", effect: "NoSelect", timeAdded: "2020-01-01T00:00:00Z" }];
    const flags = ["--dry-run=server", `--field-manager=${hubFieldManager}`];
    await eventually(() => expect(patch(name, { spec: { taints } }, ...flags)).rejects.toThrow(`Policy '${name}'`));
  }

  test("are revoked although the hub's own patch is refused", async () => {
    await fleet.apply([cluster("stuck", { hubAcceptsClient: true })]);
    await fleet.condition("stuck", "accepted");
    expect(await bindings("stuck")).toHaveLength(2);
    await refuseHubUnless("stuck", "false");
    await patch("stuck", { metadata: { labels: { [clusterLabels.name]: null } }, spec: { hubAcceptsClient: false } });
    await fleet.condition("stuck", "accepted", { reason: "HubClusterAdminDenied" });
    expect(await bindings("stuck")).toEqual([]);
    expect((await fleet.cluster("stuck")).metadata.labels).not.toHaveProperty([clusterLabels.name]);
  });

  test("are granted, and the cluster tainted, where a new taint may not state timeAdded, as with OCM's webhook", async () => {
    await fleet.stopHub();
    onTestFinished(() => fleet.startHub());
    await fleet.apply([cluster("webhook", { hubAcceptsClient: true })]);
    const isKnown = "oldObject.spec.?taints.orValue([]).exists(old, old.key == taint.key)";
    await refuseHubUnless("webhook", `object.spec.?taints.orValue([]).all(taint, !has(taint.timeAdded) || ${isKnown})`);
    await fleet.startHub();
    await fleet.condition("webhook", "accepted");
    await tainted("webhook", clusterTaints.unreachable);
  });

  test("go with the cluster: add-ons, then works by priority; the namespace stays", async () => {
    await declare("leaving");
    const hold = { finalizers: ["example.com/hold"] };
    const late = { ...hold, annotations: { [clusterAnnotations.cleanupPriority]: "100" } };
    const addOn = {
      ...typeMeta(managedClusterAddOns),
      metadata: { namespace: "leaving", name: "logs", ...hold },
      spec: {},
    };
    await fleet.apply([addOn, work("leaving", "early", hold), work("leaving", "late", late)]);
    const deleting = async () =>
      (await client.list(manifestWorks, { namespace: "leaving" })).flatMap(({ metadata }) =>
        metadata.deletionTimestamp ? [metadata.name] : [],
      );
    const release = (kind, name) =>
      client.patch(kind, { namespace: "leaving", name }, { metadata: { finalizers: null } });
    const remaining = (kind, amount) =>
      fleet.condition("leaving", "deleting", {
        reason: "ResourceRemaining",
        message: `The resource ${kind} is remaning, the remaining count is ${amount}, the finalizer pending count is ${amount}`,
      });

    await fleet.kubectl("delete", "mcl", "leaving", "--wait=false");
    await remaining("managedclusteraddons", 1);
    expect(await deleting()).toEqual([]);
    expect(await bindings("leaving")).toEqual([`${role}:leaving:work`]);
    expect(await client.get(clusterRoles, { name: `${role}:leaving` })).toBeUndefined();
    await release(managedClusterAddOns, "logs");
    await remaining("manifestworks", 2);
    expect(await deleting()).toEqual(["early"]);
    await release(manifestWorks, "early");
    await remaining("manifestworks", 1);
    await release(manifestWorks, "late");

    await isGone(() => fleet.cluster("leaving"));
    expect(await bindings("leaving")).toEqual([]);
    expect((await client.list(inventories)).map(({ spec }) => spec.owner.name)).not.toContain("leaving");
    expect(await client.get(namespaces, { name: "leaving" })).toMatchObject({ status: { phase: "Active" } });
  });

  test("are revoked for a cluster that vanished while no hub ran", async () => {
    await declare("vanished");
    await fleet.stopHub();
    await patch("vanished", { metadata: { finalizers: null } });
    await client.delete(managedClusters, { name: "vanished" });
    await fleet.startHub();
    await isGone(() => client.get(clusterRoles, { name: `${role}:vanished` }));
    expect(await bindings("vanished")).toEqual([]);
  });
});

describe("admission", () => {
  test.each([
    [cluster("a.b"), "valid as a namespace"],
    ...reservedClusterNames.map((name) => [cluster(name), "reserved"]),
    [cluster("plain", { managedClusterClientConfigs: [{ url: "http://plain.example" }] }), "https://"],
  ])("refuses $metadata.name", async (object, why) => {
    await expect(fleet.apply([object])).rejects.toThrow(why);
  });

  test("an agent can change its addresses and nothing else, and cannot see another cluster", async () => {
    await declare("confined");
    await declare("neighbour");
    const as = asAgent("confined");
    const path = "/apis/cluster.open-cluster-management.io/v1/managedclusters/confined";
    const replace = async (edit, subresource = "") => {
      const object = await fleet.cluster("confined");
      edit(object);
      const file = join(fleet.folder, "edited.json");
      writeFileSync(file, JSON.stringify(object));
      return fleet.kubectl("replace", "--raw", path + subresource, "-f", file, ...as);
    };
    for (const edit of [
      ({ metadata }) => Object.assign(metadata.labels, { tier: "production" }),
      ({ metadata }) => Object.assign(metadata, { annotations: { note: "mine" } }),
      ({ metadata }) => metadata.finalizers.pop(),
      ({ spec }) => spec.taints.pop(),
      ({ spec }) => Object.assign(spec, { leaseDurationSeconds: 86_400 }),
    ]) {
      await expect(replace(edit), `${edit}`).rejects.toThrow("an agent may change only");
    }
    await replace(({ spec }) =>
      Object.assign(spec, { managedClusterClientConfigs: [{ url: "https://confined.example" }] }),
    );
    await replace(({ metadata }) => Object.assign(metadata.labels, { tier: "production" }), "/status");
    expect((await fleet.cluster("confined")).metadata.labels.tier).toBeUndefined();
    await fleet.kubectl("get", "manifestworks", "-n", "confined", ...as);
    await expect(fleet.kubectl("get", "manifestworks", "-n", "neighbour", ...as)).rejects.toThrow("Forbidden");
    await expect(fleet.kubectl("get", "mcl", "neighbour", ...as)).rejects.toThrow("Forbidden");
  });

  test("accepting, and moving between sets, need rights of their own", async () => {
    const as = "--as=operator";
    const allow = async (name, group, resource, verbs, resourceNames) => {
      const rbac = { apiVersion: "rbac.authorization.k8s.io/v1", metadata: { name } };
      await fleet.apply([
        {
          ...rbac,
          kind: "ClusterRole",
          rules: [{ apiGroups: [`${group}.open-cluster-management.io`], resources: [resource], verbs, resourceNames }],
        },
        {
          ...rbac,
          kind: "ClusterRoleBinding",
          roleRef: { kind: "ClusterRole", name },
          subjects: [{ kind: "User", name: "operator" }],
        },
      ]);
    };
    await allow("edit-clusters", "cluster", "managedclusters", ["get", "patch"]);
    await fleet.apply([cluster("guarded")]);
    const accept = (hubAcceptsClient) => patch("guarded", { spec: { hubAcceptsClient } }, as);
    await expect(accept(true)).rejects.toThrow("managedclusters/accept");
    await allow("accept-guarded", "register", "managedclusters/accept", ["update"], ["guarded"]);
    await eventually(() => accept(true));

    const move = () => patch("guarded", { metadata: { labels: { [clusterLabels.clusterSet]: "blue" } } }, as);
    await allow("join-blue", "cluster", "managedclustersets/join", ["create"], ["blue"]);
    await expect(move()).rejects.toThrow("for the set default and the set blue");
    await allow("join-default", "cluster", "managedclustersets/join", ["create"], ["default"]);
    await eventually(move);

    const bootstrap = ["--as=newcomer", "--as-group=system:bootstrappers:managedcluster"];
    await expect(fleet.apply([cluster("eager", { hubAcceptsClient: true })], ...bootstrap)).rejects.toThrow(
      "managedclusters/accept",
    );
  });

  test("the hub alone times taints, and applied ones live beside its own", async () => {
    const taint = { key: "gpu", effect: "NoSelect" };
    const apply = (stated) => fleet.apply([cluster("marked", { taints: [stated] })], "--server-side");
    await apply(taint);
    await tainted("marked", "gpu", clusterTaints.unreachable);
    const { spec } = await fleet.cluster("marked");
    expect(spec.taints[0].timeAdded).toMatch(/Z$/);
    await apply(taint);
    expect((await fleet.cluster("marked")).spec).toEqual(spec);
    const backdated = { spec: { taints: [{ ...taint, timeAdded: "2020-01-01T00:00:00Z" }] } };
    await expect(patch("marked", backdated)).rejects.toThrow("the hub sets timeAdded");
  });
});
