import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { deliveryNameOf } from "../../src/api/delivery.ts";
import { Pipeline } from "../../src/apply/pipeline.ts";
import { deployedFiles, hubRoles } from "../../src/cli/install/manifests.ts";
import { BootstrapAccounts } from "../../src/controllers/import/bootstrap-accounts.ts";
import { loadClusterAccess } from "../../src/kube/kubeconfig.ts";
import { startHub } from "../../src/runtime/hub.ts";
import { hubControllers } from "../../src/runtime/hub-controllers.ts";
import { kubectlFor } from "../../src/sandbox/kubectl.ts";
import { freePorts } from "../../src/sandbox/network.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { Repository } from "../../src/sandbox/repository.ts";
import { executable, fleetsync } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";
import { startGitHost } from "../support/git-host.ts";
import { channel, configMap, deployment, ocm, subscription, yaml } from "../support/manifests.ts";
import { connect, startPlane } from "../support/plane.ts";
import { grant, joinedStatus, workForAll } from "./manifests.ts";
import { probe, scrape, startProcess, untilTheEnd } from "./support.ts";

// One story on one control plane, which is both the hub and its managed cluster: deploy, use, examine, uninstall.

const deploy = fileURLToPath(new URL("../../deploy", import.meta.url));
const scratch = scratchFolder();
const system = "fleetsync-system";
const agentSpace = "open-cluster-management-agent";
const image = "registry.example.com/fleetsync:1.2.3";
const running = untilTheEnd();
let plane, git, run, hub, agent, repository;

const kubectl = (line) => run(line.split(" "));
const apply = (...objects) => run(["apply", "-f", "-"], yaml(...objects));
const get = async (what) => JSON.parse(await kubectl(`get ${what} -o json`));
const cli = (line) => fleetsync(line.split(" "), { env: { KUBECONFIG: plane.kubeconfig } });
const doctor = async () => JSON.parse((await cli("doctor -o json")).stdout);

function write(path, text) {
  mkdirSync(dirname(join(scratch.path, path)), { recursive: true });
  writeFileSync(join(scratch.path, path), text);
  return join(scratch.path, path);
}

async function applyOverlay(base, extra = {}) {
  const [newName, newTag] = image.split(":");
  const resources = [relative(join(scratch.path, base), join(deploy, base))];
  const file = write(
    `${base}/kustomization.yaml`,
    JSON.stringify({ resources, images: [{ name: "fleetsync", newName, newTag }], ...extra }),
  );
  await run(["apply", "--warnings-as-errors", "-k", dirname(file)]);
}

async function kubeconfigOf(namespace, account) {
  const { server, caData } = loadClusterAccess(plane).cluster;
  const config = {
    "current-context": "pod",
    contexts: [{ name: "pod", context: { cluster: "pod", user: "pod" } }],
    clusters: [{ name: "pod", cluster: { server, "certificate-authority-data": caData } }],
    users: [{ name: "pod", user: { token: await kubectl(`-n ${namespace} create token ${account}`) } }],
  };
  return write(`accounts/${account}`, JSON.stringify(config));
}

/** Does a kubelet's part: the stored command line under the account's token. Only the address and the mounts move. */
async function startPod(namespace, name, replica = name) {
  const { spec } = (await get(`-n ${namespace} deployment ${name}`)).spec.template;
  const [container] = spec.containers;
  const env = { KUBECONFIG: await kubeconfigOf(namespace, spec.serviceAccountName) };
  for (const { name, value, valueFrom } of container.env) {
    const from = valueFrom?.configMapKeyRef;
    env[name] = from ? (await get(`-n ${namespace} configmap ${from.name}`)).data[from.key] : value;
  }
  for (const { name, mountPath } of container.volumeMounts) {
    const { secret } = spec.volumes.find((volume) => volume.name === name);
    const data = secret ? (await get(`-n ${namespace} secret ${secret.secretName}`)).data : { ".keep": "" };
    for (const [key, value] of Object.entries(data)) write(join(replica, mountPath, key), atob(value));
  }
  const [port] = await freePorts(1);
  const args = container.args.map((arg) =>
    arg
      .replace(/\$\((\w+)\)/g, (_, variable) => env[variable])
      .replace(`0.0.0.0:${container.ports[0].containerPort}`, `127.0.0.1:${port}`)
      .replace("=/", `=${join(scratch.path, replica)}/`),
  );
  const pod = await startProcess(args, join(scratch.path, `${replica}.log`), { env, until: running });
  const passes = (which) =>
    eventually(async () => expect(await probe(pod.url, container[which].httpGet.path)).toMatchObject({ status: 200 }));
  await passes("startupProbe");
  await passes("livenessProbe");
  return { ...pod, container, ready: () => passes("readinessProbe") };
}

// A hub loads these on first use. Here that means compiling them, which on a busy machine outlasts a test's wait.
import.meta.glob(
  [
    "../../src/controllers/{import,subscription-set,curator,notifier,topology}/controller.ts",
    "../../src/controllers/{placement,addon,upgrade,resource-set}/index.ts",
    "../../src/subscription/fleet/{fleet,destination}.ts",
  ],
  { eager: true },
);

beforeAll(async () => {
  plane = await startPlane({ bare: true });
  run = kubectlFor(plane.tools.kubectl, plane.kubeconfig);
  git = await startGitHost(join(scratch.path, "repos"));
  repository = await Repository.create(join(git.root, "shop"));
  await repository.commit({ "app/settings.yaml": yaml(configMap("settings")) });
});

afterAll(async () => {
  await running.end();
  await git?.stop();
  await plane?.stop();
  await scratch.remove();
});

test("the bases list every file beside them, and every controller has a role", () => {
  const listed = (path) => parse(readFileSync(join(deploy, path, "kustomization.yaml"), "utf8")).resources;
  expect(listed("install"), "run: npm run generate").toEqual(deployedFiles("install"));
  const roleFiles = deployedFiles("hub/controllers/roles").map((file) => `roles/${file}`);
  expect(listed("hub/controllers")).toEqual(expect.arrayContaining(roleFiles));
  const roles = Object.keys(hubControllers).map((name) => `fleetsync:hub:${name}`);
  expect(hubRoles().map(({ metadata }) => metadata.name)).toEqual(expect.arrayContaining(roles));
});

test("with nothing installed, commands say so in a line", async () => {
  expect(await cli("status")).toMatchObject({
    status: 1,
    stderr: "fleetsync: the cluster lacks fleetsync's CRDs; run: fleetsync install\n",
  });
  const { status, stdout } = await cli("doctor");
  expect([status, stdout]).toEqual([
    1,
    expect.stringMatching(/^problem +CRDs +missing: .*\n +fix: fleetsync install\n/),
  ]);
});

test("deploy/hub applies, and passes the restricted pod standard", async () => {
  for (const namespace of [system, agentSpace]) {
    await kubectl(`create namespace ${namespace} --save-config`);
    await kubectl(`label namespace ${namespace} pod-security.kubernetes.io/warn=restricted`);
  }
  await applyOverlay("hub");
  await kubectl("wait --for=condition=Established crd --all");
});

test("each controller works on its own role alone", async () => {
  const names = Object.keys(hubControllers);
  await apply(...names.flatMap((name) => [grant(name, name), grant(name, "common")]));
  const admin = parse(readFileSync(plane.kubeconfig, "utf8"));
  const hubs = await Promise.all(
    names.map(async (name) => {
      const users = [{ ...admin.users[0], user: { ...admin.users[0].user, as: `only-${name}` } }];
      const cluster = connect(write(`accounts/only-${name}`, JSON.stringify({ ...admin, users })));
      const controllers = [name, ...names.filter((other) => other !== name).map((other) => `-${other}`)];
      const options = { listen: "127.0.0.1:0", cacheDir: join(scratch.path, "cache"), curatorImage: image };
      const { url, stop } = await startHub(cluster, { ...options, controllers });
      onTestFinished(() => stop().then(() => cluster.close()));
      await eventually(async () => {
        const { status, text } = await probe(url, "/readyz");
        expect(status, `${name}: ${text}`).toBe(200);
      });
      return { name, url, cluster };
    }),
  );

  const { objects, results } = workForAll(`${git.url}/shop`);
  await apply(...objects.slice(0, 1));
  await eventually(() => kubectl("-n lone get lease managed-cluster-lease"));
  await kubectl(`patch mcl lone --subresource=status --type=merge -p ${JSON.stringify(joinedStatus("True"))}`);
  await apply(...objects.slice(1));
  await eventually(async () => {
    const made = await kubectl("-n lone get managedclusteraddons,manifestworks -o name");
    const curated = await kubectl("-n lone get clustercurator lone -o jsonpath={..message}");
    for (const pattern of results) expect(`${made}\n${curated}`).toMatch(pattern);
  });
  const identity = 'subscription_namespace="default",subscription_name="remote"';
  await eventually(async () =>
    expect(await scrape(hubs.find(({ name }) => name === "subscription").url)).toMatchObject({
      [`fleetsync_rollout{${identity},phase="Progressing"}`]: 1,
      [`propagation_successful_time_count{${identity}}`]: expect.any(Number),
      'fleetsync_deliveries{state="updating"}': 1,
    }),
  );
  // A whole import would need a second cluster. This is its part on the hub.
  const { cluster } = hubs.find(({ name }) => name === "import");
  const accounts = new BootstrapAccounts(cluster, new Pipeline(cluster), () => {});
  // Tried again, as the controller would: without the verb bind, a binding that overtakes its role is refused.
  await eventually(async () =>
    expect(await accounts.issue("lone", AbortSignal.timeout(45_000))).toHaveProperty("token"),
  );
  await accounts.revoke("lone", AbortSignal.timeout(45_000));
  await run(["delete", "--timeout=45s", "-f", "-"], yaml(...objects.toReversed()));

  for (const { name, url } of hubs)
    expect(
      Object.keys(await scrape(url)).filter((series) => series.includes('code="403"')),
      name,
    ).toEqual([]);
});

test("deploy/hub's command line serves, even without the broad grant", async () => {
  await kubectl("delete clusterrolebinding fleetsync:controller");
  await kubectl("create clusterrole applies-config --verb=* --resource=configmaps");
  await kubectl("label clusterrole applies-config fleetsync.io/aggregate-to-hub=true");
  const asHub = `--as=system:serviceaccount:${system}:fleetsync`;
  await eventually(() => kubectl(`auth can-i delete configmaps ${asHub}`));

  hub = await startPod(system, "fleetsync");
  expect([hub.container.image, hub.container.env[0].value]).toEqual([image, image]);
  await hub.ready();
  await apply(channel("source", `${git.url}/shop`), subscription("shop", "source", { path: "app" }));
  await kubectl("wait appsub/shop --for=condition=Ready --timeout=45s");
});

test("deploy/agent's command line joins that hub, and applies a work and a Delivery", async () => {
  write("agent/bootstrap", (await cli("clusters token")).stdout);
  await applyOverlay("agent", {
    namespace: agentSpace,
    configMapGenerator: [{ name: "fleetsync-agent", literals: ["cluster-name=east"] }],
    secretGenerator: [{ name: "bootstrap-hub-kubeconfig", files: ["kubeconfig=bootstrap"] }],
  });
  agent = await startPod(agentSpace, "fleetsync-agent");
  expect((await probe(agent.url, "/readyz")).status).toBe(503);
  expect(await cli("clusters accept east --wait 45s")).toMatchObject({ status: 0 });
  await agent.ready();
  await apply({
    apiVersion: "work.open-cluster-management.io/v1",
    kind: "ManifestWork",
    metadata: { name: "sent", namespace: "east" },
    spec: { workload: { manifests: [configMap("sent", {}, { namespace: "default" })] } },
  });
  await kubectl("-n east wait manifestwork/sent --for=condition=Applied --timeout=45s");
  await repository.commit({ "fleet/delivered.yaml": yaml(configMap("delivered", {}, { namespace: "default" })) });
  const spec = { placement: { clusters: [{ name: "east" }] } };
  await apply(
    channel("fleet", `${git.url}/shop`, { namespace: system }),
    subscription("fleet", "fleet", { path: "fleet", namespace: system, spec }),
  );
  await kubectl(`-n ${system} annotate appsub fleet ${ocm}/manual-refresh-time=1`);
  await kubectl(`-n ${system} wait appsub/fleet --for=condition=Ready --timeout=45s`);
  await eventually(async () =>
    expect((await cli(`status ${system}/fleet`)).stdout).toMatch(/^Sent in: +Deliveries to 1 cluster$/m),
  );
  expect((await cli("clusters list")).stdout).toMatch(/^east +Available .* Delivery\b/m);

  const [ofHub, ofAgent] = await Promise.all([scrape(hub.url), scrape(agent.url)]);
  const exported = (await probe(hub.url, "/metrics")).text + (await probe(agent.url, "/metrics")).text;
  const alerted = readFileSync(join(deploy, "monitoring/alerts.yaml"), "utf8").match(/\bfleetsync_\w+/g);
  expect(alerted.filter((name) => !exported.includes(`# TYPE ${name.replace(/_count$/, "")} `))).toEqual([]);
  expect(ofHub['fleetsync_clusters{accepted="True",available="True"}']).toBe(1);
  expect(ofAgent).toMatchObject({
    fleetsync_agent_connected: 1,
    'fleetsync_queue_depth{queue="work",state="retrying"}': 0,
  });
  expect(Object.keys(ofHub).filter((series) => series.includes('code="403"'))).toEqual([]);
});

test("plan reads what a Delivery holds, and has the deployed agent verify it, with the roles for that", async () => {
  await kubectl(`apply -f ${join(deploy, "plan")}`);
  await kubectl(`-n ${system} create serviceaccount planner`);
  for (const [name, role] of Object.entries({ plans: "fleetsync:plan", verifies: "fleetsync:plan:verify" }))
    await kubectl(`create clusterrolebinding ${name} --clusterrole=${role} --serviceaccount=${system}:planner`);
  write("working/fleet/delivered.yaml", yaml(configMap("delivered", { added: "yes" }, { namespace: "default" })));
  const env = { KUBECONFIG: await kubeconfigOf(system, "planner") };
  expect(
    await fleetsync(["plan", `${system}/fleet`, "--dir", join(scratch.path, "working"), "--verify"], { env }),
  ).toMatchObject({
    status: 1,
    stderr: "",
    stdout: expect.stringMatching(/On east \(verified\):\n +~ change ConfigMap default\/delivered/),
  });
  await kubectl(`-n ${system} delete serviceaccount planner`);
  await kubectl(`delete -f ${join(deploy, "plan")}`);
});

test("status shows the drift that an agent reports", async () => {
  const annotate = (drift) => kubectl(`-n ${system} annotate appsub fleet --overwrite fleetsync.io/drift=${drift}`);
  await annotate("report");
  await eventually(async () => {
    const { spec, status } = await get(`-n east delivery ${deliveryNameOf(`${system}/fleet`)}`);
    expect([spec.settings.drift, status.sequence]).toEqual(["report", spec.sequence]);
  });
  await kubectl("delete configmap delivered");
  await eventually(async () =>
    expect((await cli(`status ${system}/fleet`)).stdout).toMatch(/^Drifted: +True .* east: .*delivered.*^east /ms),
  );
  await annotate("repair");
  await eventually(() => kubectl("get configmap delivered"));
});

test("of the kinds that carry Deliveries, an agent may write only their status and its one ClusterInfo", async () => {
  const asAgent = "--as=agent --as-group=system:open-cluster-management:east";
  const may = (request) =>
    kubectl(`auth can-i ${request} ${asAgent}`).then(
      () => true,
      () => false,
    );
  const allowed = ["patch deliveries --subresource=status -n east", "update clusterinfos -n east", "get bundles"];
  const refused = [
    ...["create", "patch", "update", "delete"].flatMap((verb) => [`${verb} deliveries -n east`, `${verb} bundles`]),
    ...["list bundles", "get inventories", "get deliveries -n default", "create clusterinfos -n default"],
  ];
  for (const request of [...allowed, ...refused]) expect(await may(request), request).toBe(allowed.includes(request));

  const second = { ...(await get("-n east clusterinfo east")), metadata: { namespace: "east", name: "second" } };
  await expect(run(["create", "-f", "-", ...asAgent.split(" ")], yaml(second))).rejects.toThrow(
    "must have the name of its cluster",
  );
});

test("on a managed cluster too, a file that moves between shards keeps its object", async () => {
  const cluster = connect(await kubeconfigOf(system, "fleetsync"));
  const blue = await startHub(cluster, { shard: "blue", cacheDir: join(scratch.path, "cache") });
  onTestFinished(() => blue.stop().then(() => cluster.close()));
  const file = (name) => yaml(configMap(name));
  await repository.commit({ "from/a.yaml": file("a"), "from/moved.yaml": file("moved"), "to/b.yaml": file("b") });
  const spec = { placement: { clusters: [{ name: "east" }] } };
  const pair = [
    subscription("from", "default/source", { path: "from", namespace: system, spec }),
    subscription("to", "default/source", {
      path: "to",
      namespace: system,
      spec,
      labels: { "fleetsync.io/shard": "blue" },
    }),
  ];
  const moved = () => kubectl(`-n ${system} get configmap moved -o jsonpath={.metadata.uid}`);
  const refresh = (name) => kubectl(`-n ${system} annotate appsub ${name} ${ocm}/manual-refresh-time=1`);
  await apply(...pair);
  await kubectl(`-n ${system} wait appsub/from appsub/to --for=condition=Ready --timeout=45s`);
  const uid = await moved();

  const commit = await repository.commit({ "from/moved.yaml": null, "to/moved.yaml": file("moved") });
  await refresh("from");
  await kubectl(`-n ${system} wait appsub/from --for=jsonpath={.status.attemptedRevision}=${commit} --timeout=45s`);
  await refresh("to");
  await eventually(async () => {
    const carriers = (await get("inventories")).items.filter(({ spec }) => JSON.stringify(spec).includes('"moved"'));
    expect(carriers.map(({ spec }) => spec.owner)).toEqual([
      { kind: "Delivery", namespace: "east", name: deliveryNameOf(`${system}/to`) },
    ]);
  });
  await kubectl(`-n ${system} wait appsub/from appsub/to --for=condition=Ready --timeout=45s`);
  expect(await moved()).toBe(uid);
  await kubectl(`-n ${system} delete appsub from to --timeout=45s`);
});

test("doctor passes a healthy hub, in colour only on a terminal without NO_COLOR", async () => {
  const found = await doctor();
  expect(found.filter(({ state }) => state !== "ok")).toMatchObject([
    { check: "Rights", state: "warning", message: expect.stringContaining("lacks the broad grant") },
  ]);
  expect(found).toContainEqual({ check: "Delivery", state: "ok", message: "east gets Deliveries" });
  await applyOverlay("hub");
  const onTerminal = async (NO_COLOR) => {
    const env = {
      ...process.env,
      NO_COLOR,
      TERM: "xterm",
      KUBECONFIG: plane.kubeconfig,
      NODE: process.execPath,
      executable,
    };
    return (await promisify(execFile)("script", ["-qec", '"$NODE" "$executable" doctor', "/dev/null"], { env })).stdout;
  };
  const [plain, coloured] = await Promise.all([onTerminal("1"), onTerminal("")]);
  expect(plain).toMatch(/^(ok .*\r\n){10}$/);
  expect(coloured).toContain("\x1b[32mok ");
});

test("doctor names each fault and its fix", async () => {
  const metadata = { namespace: "default" };
  const stale = {
    apiVersion: "cluster.open-cluster-management.io/v1",
    kind: "ManagedCluster",
    metadata: { name: "west" },
  };
  await apply(
    channel("keyless", `${git.url}/shop`, { secretRef: { name: "absent" } }),
    channel("gone", `${git.url}/gone`),
    subscription("of-gone", "gone"),
    subscription("of-nothing", "nothing"),
    subscription("unserved", "source", { labels: { "fleetsync.io/shard": "blue" } }),
    deployment("multicluster-operators-hub-subscription", { metadata }),
    { ...stale, spec: { hubAcceptsClient: true } },
  );
  await kubectl(`patch mcl west --subresource=status --type=merge -p ${JSON.stringify(joinedStatus("Unknown"))}`);
  await kubectl("wait appsub/of-gone --for=condition=Ready=False --timeout=45s");
  const dropField =
    '[{"op":"remove","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/gates"}]';
  await kubectl(`patch crd channels.apps.open-cluster-management.io --type=json -p ${dropField}`);
  await kubectl("delete clusterrolebinding/fleetsync:controller clusterrole/fleetsync:hub:placement");

  const expected = [
    /^CRDs: from another release: channels\.\S+ -> fleetsync install/,
    /^Rights: system:serviceaccount:\S+ lacks rights of fleetsync:hub:placement: .* -> apply deploy\/hub/,
    /^Hub: nothing runs shard blue, so nothing serves default\/unserved -> .*--shard blue/,
    /^Channels: default\/gone: the hub cannot read .* -> .*fleetsync sync --wait default\/of-gone/,
    /^Channels: default\/keyless: spec.secretRef .*"absent".* -> kubectl -n default edit/,
    /^Channels: there is no Channel default\/nothing, .* -> create it/,
    /^Agents: the agent of west has been silent.* -> .*logs deployment\/fleetsync-agent/,
    /^OCM: .*multicluster-operators-hub-subscription .* -> .*--controllers='\*,-subscription'/,
  ];
  await eventually(async () => {
    const problems = (await doctor()).filter(({ state }) => state === "problem");
    expect(problems.map(({ check, message, fix }) => `${check}: ${message} -> ${fix}`)).toEqual(
      expected.map((pattern) => expect.stringMatching(pattern)),
    );
  });
});

test("uninstall refuses a running hub, and then leaves the workloads and no finalizer", async () => {
  const workloads = () => kubectl("get configmap settings sent delivered -o jsonpath={.items[*].metadata.uid}");
  const before = await workloads();
  expect((await cli("uninstall --crds --dry-run")).stdout).toContain(`Delete Deployment ${system}/fleetsync\n`);
  await get(`-n ${system} deployment fleetsync`);
  expect(await cli("uninstall")).toMatchObject({ status: 1, stderr: expect.stringContaining("still runs a hub") });
  expect((await get("appsub shop")).metadata.finalizers).toEqual(["fleetsync.io/prune"]);

  expect(await Promise.all([hub.stop("TERM"), agent.stop("TERM")])).toEqual([0, 0]);
  // Here the hub and the agent share the Inventory CRD. Each takes only its own objects, and the last takes the CRD.
  const owners = async () => new Set((await get("inventories")).items.map(({ spec }) => spec.owner.kind));
  const stored = () => kubectl(`-n ${agentSpace} get secrets -l fleetsync.io/agent-store -o name`);
  const keptFor = (role) => `Keep CRD inventories.fleetsync.io, which this cluster's ${role} also uses`;
  expect((await cli("uninstall --crds --dry-run")).stdout).toContain(keptFor("agent"));
  expect(await stored()).toMatch(/agent-key.*fleetsync-bundle-.*fleetsync-delivery-/s);
  expect(await cli("uninstall --agent")).toMatchObject({ status: 0 });
  expect(await stored()).toBe("");
  const ownersBefore = await owners();
  expect([...ownersBefore]).toEqual(expect.arrayContaining(["Delivery", "Subscription"]));
  expect((await cli("uninstall --crds --dry-run")).stdout).toContain(keptFor("agent"));
  expect(await cli("uninstall --agent --crds")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(keptFor("hub")),
  });
  ownersBefore.delete("Delivery");
  expect(await owners()).toEqual(ownersBefore);
  const { status, stdout } = await cli("uninstall --crds");
  expect([status, stdout]).toEqual([
    0,
    expect.stringContaining("Keep CRD manifestworks.work.open-cluster-management.io, which has 1 object"),
  ]);

  // These would wait for ever on a finalizer.
  await kubectl("delete --timeout=45s manifestworks,managedclusters --all -A");
  await kubectl("delete --timeout=45s -n east rolebindings --all");
  expect(await cli("uninstall --crds")).toMatchObject({ status: 0 });
  await eventually(async () => expect(await kubectl("get crds,validatingadmissionpolicies -o name")).toBe(""));
  expect(await kubectl("get clusterroles,serviceaccounts,deployments,services,leases -A -o name")).not.toContain(
    "fleetsync",
  );
  expect((await cli("uninstall --crds")).stdout).toBe("Nothing to remove.\n");
  expect(await workloads()).toBe(before);
  expect((await get("configmap sent")).metadata.ownerReferences).toBeUndefined();
});
