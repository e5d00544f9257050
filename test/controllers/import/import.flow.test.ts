import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { clientSigner, isPending, secrets, serviceAccounts, signingRequests } from "../../../src/api/builtin.ts";
import { findCondition } from "../../../src/api/conditions.ts";
import { inventories } from "../../../src/api/inventory.ts";
import { typeMeta } from "../../../src/api/object.ts";
import { agentSubject } from "../../../src/api/registration/identity.ts";
import { agentNamespace, clusterLabels } from "../../../src/api/registration/keys.ts";
import { managedClusters } from "../../../src/api/registration/managed-cluster.ts";
import { createRequest } from "../../../src/api/x509.ts";
import { listenOnLoopback, loopback } from "../../../src/sandbox/network.ts";
import { Repository } from "../../../src/sandbox/repository.ts";
import { installerScenarios } from "../../sandbox/installer-scenarios.ts";
import { runnerScenarios } from "../../sandbox/runner-scenarios.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { channel, crd, subscription, yaml } from "../../support/manifests.ts";
import { connect } from "../../support/plane.ts";
import {
  clusterDeployment,
  hostedCluster,
  managedCluster,
  namespace,
  sandboxImage,
  startProvisioning,
} from "../../support/provisioning.ts";

const controllers = ["registration", "import", "subscription"];
let fleet = null;
let provisioning = null;
const restart = (options) =>
  fleet.startHub({ controllers, agentImage: sandboxImage, localRoot: [fleet.folder], ...options });

beforeAll(async () => {
  fleet = await startFleet();
  // The hub starts before Hive's and HyperShift's kinds exist.
  await restart();
  await fleet.apply([managedCluster("early"), namespace("clusters"), namespace("tenant")]);
  provisioning = await startProvisioning(fleet.plane, { apiServers: ["east"] });
  await fleet.apply([crd("cluster.x-k8s.io", "Cluster", { versions: ["v1beta2"] })]);
  await fleet.kubectl("wait", "--for=condition=Established", "crd/clusters.cluster.x-k8s.io");
});
afterAll(async () => {
  await fleet?.stopHub();
  await provisioning?.stop();
  await fleet?.stop();
});

const importOf = async (name) => findCondition((await fleet.cluster(name))?.status?.conditions, "Imported");
const reaches = (name, reason, message = "") =>
  eventually(async () => {
    expect(await importOf(name)).toMatchObject({ reason, message: expect.stringContaining(message) });
  }, 100_000);
const requestsOf = (name) =>
  fleet.admin.client.list(signingRequests, { labelSelector: `${clusterLabels.clusterName}=${name}` });
const accountOf = (name) =>
  fleet.admin.client.get(serviceAccounts, { namespace: "fleetsync-system", name: `import-${name}` });
const bootstrapOn = ({ client }) =>
  client.get(secrets, { namespace: agentNamespace, name: "bootstrap-hub-kubeconfig" });

const capiCluster = (name, where, kubeconfig) => [
  { apiVersion: "cluster.x-k8s.io/v1beta2", kind: "Cluster", metadata: { name, namespace: where } },
  {
    ...typeMeta(secrets),
    metadata: { name: `${name}-kubeconfig`, namespace: where },
    stringData: { value: kubeconfig },
  },
];
const hubKubeconfig = () => readFileSync(fleet.kubeconfig, "utf8");

async function subscribe(name, where, objects) {
  const repository = await Repository.create(join(fleet.folder, name));
  await repository.commit({ "all.yaml": yaml(...objects) });
  await fleet.apply([
    channel(name, repository.path, { namespace: where }),
    subscription(name, `${where}/${name}`, { namespace: where }),
  ]);
}

test("a Hive cluster joins by itself once accepted, and leaves nothing open", async () => {
  await fleet.apply([namespace("east"), clusterDeployment("east"), managedCluster("east", { accepted: false })]);
  await reaches("east", "WaitingForAcceptance");
  await fleet.apply([managedCluster("east")]);
  await reaches("east", "Imported", "ClusterDeployment east/east");

  await fleet.condition("east", "available");
  expect((await fleet.cluster("east")).status.capacity.memory).toBe("16Gi");
  expect(await requestsOf("east")).toMatchObject([
    {
      spec: { username: "system:serviceaccount:fleetsync-system:import-east" },
      status: { conditions: [{ type: "Approved" }] },
    },
  ]);
  expect(await accountOf("east")).toBeUndefined();
  expect(await bootstrapOn(provisioning.cluster("east").simulated)).toBeUndefined();
  const owners = (await fleet.admin.client.list(inventories)).map(({ spec }) => spec.owner.kind);
  expect(owners.filter((kind) => kind === "Import" || kind === "Agent")).toEqual([]);
  expect(provisioning.logs(agentNamespace, { on: "east" })).toContain("certificate stored");
});

test("a cluster that has an agent is not taken under another name", async () => {
  const kubeconfig = readFileSync(provisioning.cluster("east").kubeconfig, "utf8");
  await fleet.apply([namespace("twin"), ...capiCluster("twin", "twin", kubeconfig), managedCluster("twin")]);
  await reaches("twin", "AlreadyManaged", 'as "east"');
  expect(await accountOf("twin")).toBeUndefined();
  await fleet.kubectl("delete", "managedcluster", "twin");
});

test("a cluster that is destroyed and built again, here as a hosted one, is imported again across a restart", async () => {
  await fleet.kubectl("delete", "clusterdeployment", "east", "-n", "east");
  expect(provisioning.cluster("east")).toBeUndefined();
  await fleet.apply([managedCluster("east", { importFrom: "clusters" }), hostedCluster("east")]);
  await eventually(async () => expect(await accountOf("east")).toBeDefined(), 100_000);
  await restart();
  await reaches("east", "Imported", "HostedCluster clusters/east");
  expect((await requestsOf("east")).filter(({ status }) => status.certificate)).toHaveLength(2);
  await fleet.kubectl("delete", "hostedcluster", "east", "-n", "clusters");
});

test("an object of another namespace counts only if the ManagedCluster's Subscription declares it", async () => {
  const paused = { pausedUntil: "true" };
  await subscribe("fleet", "fleetsync-system", [
    managedCluster("south"),
    hostedCluster("south", paused),
    managedCluster("north"),
  ]);
  await reaches("south", "WaitingForProvisioning", "HostedCluster clusters/south");

  const annotations = { "apps.open-cluster-management.io/hosting-subscription": "fleetsync-system/fleet" };
  await fleet.apply([hostedCluster("north", { namespace: "tenant", annotations, ...paused })]);
  await reaches("north", "NotAllowed", "HostedCluster tenant/north");
  await fleet.kubectl("annotate", "managedcluster", "north", "fleetsync.io/import-from=tenant");
  await reaches("north", "WaitingForProvisioning");
});

test("a tenant whose namespace has a cluster's name supplies neither its object nor its Secret", async () => {
  const [shop, shopSecret] = capiCluster("shop", "shop", hubKubeconfig());
  await fleet.apply([namespace("shop"), namespace("depot"), managedCluster("shop"), managedCluster("depot")]);
  await subscribe("both", "shop", [shop, shopSecret]);
  await reaches("shop", "NotAllowed", "Cluster shop/shop");

  const [depot, depotSecret] = capiCluster("depot", "depot", hubKubeconfig());
  await subscribe("secret", "depot", [depotSecret]);
  await eventually(() => fleet.kubectl("get", "secret", "depot-kubeconfig", "-n", "depot"));
  await fleet.apply([depot]);
  await reaches("depot", "NotAllowed", "Secret depot/depot-kubeconfig");
  expect([await accountOf("shop"), await accountOf("depot")]).toEqual([undefined, undefined]);
  await fleet.kubectl("delete", "managedcluster", "shop", "depot");
});

test("a kubeconfig that runs a command, a cluster that is down and a missing flag each show", async () => {
  const users = [{ name: "admin", user: { exec: { command: "absent-helper" } } }];
  await fleet.apply([
    namespace("unsafe"),
    ...capiCluster("unsafe", "unsafe", JSON.stringify({ users })),
    managedCluster("unsafe"),
  ]);
  await reaches("unsafe", "UnsafeKubeconfig", "users[0].user.exec would run a command");

  const down = createServer((socket) => socket.destroy());
  onTestFinished(() => void down.close());
  const server = `https://${loopback}:${await listenOnLoopback(down)}`;
  const config = {
    clusters: [{ name: "down", cluster: { server } }],
    contexts: [{ name: "down", context: { cluster: "down" } }],
  };
  await fleet.apply(capiCluster("unsafe", "unsafe", JSON.stringify(config)));
  await reaches("unsafe", "Unreachable", server);
  await restart({ agentImage: undefined });
  await reaches("unsafe", "NotConfigured", "--agent-image");
  await fleet.kubectl("delete", "managedcluster", "unsafe");
});

test("a token is good for one request of its own cluster's agent, and ends with the import", async () => {
  // The hub's own API server stands in for the cluster, and this test for an agent whose image never starts.
  await restart({ agentImage: "example/never-ready" });
  await fleet.apply([namespace("slow"), ...capiCluster("slow", "slow", hubKubeconfig()), managedCluster("slow")]);
  await reaches("slow", "Importing", "Waiting for the agent to start; Deployment");
  const first = (await bootstrapOn(fleet.admin)).data.kubeconfig;
  const file = join(fleet.folder, "slow-bootstrap");
  writeFileSync(file, atob(first));
  const { client } = connect(file);
  onTestFinished(() => client.connection.close());
  const ask = async (cluster, id) =>
    client.create(signingRequests, {
      ...typeMeta(signingRequests),
      metadata: { generateName: `${cluster}-`, labels: { [clusterLabels.clusterName]: cluster } },
      spec: {
        request: btoa((await createRequest(agentSubject(cluster, id))).request),
        signerName: clientSigner,
        usages: ["client auth"],
      },
    });

  const { iat, exp } = JSON.parse(Buffer.from(/token: \S+?\.(\S+?)\./.exec(atob(first))[1], "base64url"));
  expect(exp - iat).toBe(3600);
  expect(await client.get(managedClusters, { name: "slow" })).toBeDefined();
  await expect(client.get(managedClusters, { name: "early" })).rejects.toThrow("forbidden");
  await expect(ask("early", "one")).rejects.toThrow("its own cluster's agent");

  await ask("slow", "one");
  const metadata = { namespace: agentNamespace, name: "hub-kubeconfig-secret" };
  await fleet.apply([{ ...typeMeta(secrets), metadata, stringData: { "agent-name": "one" } }]);
  await eventually(async () => expect((await requestsOf("slow")).map(isPending)).toEqual([false]));

  const { uid } = (await accountOf("slow")).metadata;
  await ask("slow", "one");
  await eventually(async () => {
    expect((await accountOf("slow")).metadata.uid).not.toBe(uid);
    expect((await bootstrapOn(fleet.admin)).data.kubeconfig).not.toBe(first);
    expect((await requestsOf("slow")).map(isPending)).toEqual([false]);
  });

  await fleet.stopHub();
  await fleet.apply([managedCluster("slow", { accepted: false })]);
  await restart();
  await eventually(async () => expect(await accountOf("slow")).toBeUndefined());
  expect(await importOf("early")).toBeUndefined();
});

// These share this file's control plane, and need no hub.
describe("the sandbox", () => {
  beforeAll(() => fleet.stopHub());
  installerScenarios(() => fleet);
  describe("runner", () =>
    runnerScenarios(
      () => fleet,
      () => provisioning,
    ));
});
