import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { fleetsync } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";
import { useOwnWorld } from "../support/own-plane.ts";
import { sharedData } from "../support/shared-data.ts";

const folder = mkdtempSync(join(tmpdir(), "fleetsync-test-"));
afterAll(() => rmSync(folder, { recursive: true }));

const env = {
  CLUSTER_NAME: "capa",
  CNI_RESOURCES: "cni",
  CONTROL_PLANE_MACHINE_COUNT: "1",
  KUBERNETES_VERSION: "1.22.10",
  WORKER_MACHINE_COUNT: "1",
  AWS_REGION: "eu-west-2",
  AWS_SSH_KEY_NAME: "default",
  AWS_CONTROL_PLANE_MACHINE_TYPE: "t3.large",
  AWS_NODE_MACHINE_TYPE: "t3.small",
  NAMESPACE: "default",
};
const generate = async (path) =>
  (await fleetsync(["generate", "yaml", "--from", sharedData(`capi/${path}`)], { env })).stdout;
const awsTemplate = "aws/v1.5.0/cluster-template-simple-clusterclass.yaml";

async function plan(args, input) {
  const out = mkdtempSync(join(folder, "out-"));
  const result = await fleetsync(["topology", "plan", "-o", out, ...args], { input });
  const rows = [...result.stdout.matchAll(/^ +default +(\w+) +(\S+) +(created|modified|deleted)$/gm)];
  return {
    ...result,
    names: rows.map(([, , name]) => name),
    rows: rows.map(([, kind, name, action]) => `${kind} ${name.replace(/-[b-z2-9]{5}$/, "-*")} ${action}`),
    affected: [...result.stdout.matchAll(/＊ default\/(.*)/g)].map(([, name]) => name),
    planned: [...result.stdout.matchAll(/^Changes for Cluster "default\/(.*)"/gm)].map(([, name]) => name),
    created(kind, prefix = "") {
      const file = readdirSync(join(out, "created")).find((name) => name.startsWith(`${kind}_default_${prefix}`));
      return parse(readFileSync(join(out, "created", file), "utf8"));
    },
  };
}

test.each([awsTemplate, "aws/head/cluster-template-simple-clusterclass.yaml"])(
  "%s plans to eight rows",
  async (path) => {
    const result = await plan(["--offline", "-f", "-"], await generate(path));
    expect(result.rows).toEqual([
      "AWSCluster capa-* created",
      "AWSMachineTemplate capa-control-plane-* created",
      "AWSMachineTemplate capa-md-0-infra-* created",
      "KubeadmConfigTemplate capa-md-0-bootstrap-* created",
      "KubeadmControlPlane capa-* created",
      "MachineDeployment capa-md-0-* created",
      "Secret capa-shim created",
      "Cluster capa modified",
    ]);
    expect(result.created("AWSCluster").spec.region).toBe("eu-west-2");
    expect(result.created("AWSMachineTemplate", "capa-md-0").spec.template.spec.instanceType).toBe("t3.small");
    expect(result.created("KubeadmControlPlane").spec).toMatchObject({
      version: "v1.22.10",
      kubeadmConfigSpec: { initConfiguration: { nodeRegistration: { name: "{{ ds.meta_data.local_hostname }}" } } },
    });
  },
);

describe.each(["v1beta1", "v1beta2"])("Docker's class in %s", (version) => {
  const planFor = async (template) =>
    plan(
      ["--offline", "-f", sharedData(`capi/docker/${version}/clusterclass-quick-start.yaml`), "-f", "-"],
      await generate(`docker/${version}/${template}.yaml`),
    );

  test("with a MachineDeployment", async () => {
    const { created, rows } = await planFor("cluster-template-development");
    expect(rows.filter((row) => row.startsWith("MachineHealthCheck"))).toHaveLength(2);
    expect(created("DockerMachineTemplate", "capa-md-0").spec.template.spec.customImage).toBe("kindest/node:v1.22.10");
    const { kubeadmConfigSpec, machineTemplate } = created("KubeadmControlPlane").spec;
    expect(parse(kubeadmConfigSpec.files[0].content).plugins[0].configuration).toMatchObject({
      apiVersion: "pod-security.admission.config.k8s.io/v1beta1",
      defaults: { enforce: "baseline" },
    });
    expect(kubeadmConfigSpec.clusterConfiguration).not.toHaveProperty("imageRepository");
    const { spec: check } = created("MachineHealthCheck", "capa-md-0");
    if (version === "v1beta2") {
      expect(Object.keys(machineTemplate.spec.infrastructureRef)).toEqual(["apiGroup", "kind", "name"]);
      expect(check.checks.unhealthyNodeConditions[0].timeoutSeconds).toBe(300);
    } else {
      expect(Object.keys(machineTemplate.infrastructureRef)).toEqual(["apiVersion", "kind", "name", "namespace"]);
      expect(check.unhealthyConditions[0].timeout).toBe("5m0s");
    }
  });

  test("with a MachinePool", async () => {
    const { created } = await planFor("cluster-template-development-mp");
    expect(created("DockerMachinePool").spec.template.customImage).toBe("kindest/node:v1.22.10");
    expect(created("MachinePool").spec.template.spec.bootstrap.configRef.name).toBe(
      created("KubeadmConfig").metadata.name,
    );
  });
});

describe.each(["v1.2.0", "v1.10.10"])("the inputs of clusterctl's own plan tests, at %s", (tag) => {
  const file = (name) => sharedData(`capi/plan/${tag}/${name}.yaml`);
  const live = (...names) =>
    ["mock-CRDs", "my-cluster-class", "existing-my-cluster", ...names].flatMap((name) => ["--live", file(name)]);
  const [base, two] = [() => live(), () => live("existing-my-second-cluster")];
  const hasPools = tag === "v1.10.10";
  const poolRows = (...pools) =>
    (hasPools ? pools : []).flatMap((n) => [
      `DockerMachinePool my-cluster-mp-${n}-infra-* created`,
      `KubeadmConfig my-cluster-mp-${n}-bootstrap-* created`,
      `MachinePool my-cluster-mp-${n}-* created`,
    ]);
  const expectRows = (result, rows) =>
    expect(result.rows.toSorted()).toEqual([...rows, "Cluster my-cluster modified"].sort());
  const rotation = [
    "DockerMachineTemplate my-cluster-control-plane-* created",
    "KubeadmControlPlane my-cluster-* modified",
    "DockerMachineTemplate my-cluster-control-plane-* deleted",
    ...poolRows(0),
  ];
  const all = ["my-cluster-class", "my-cluster", "my-second-cluster"];

  test("a new class and Cluster", async () => {
    const result = await plan(["--offline", "-f", file("new-clusterclass-and-cluster")]);
    expect(result.affected).toEqual(["my-cluster-class", "my-cluster"]);
    expectRows(result, [
      "DockerCluster my-cluster-* created",
      "KubeadmControlPlane my-cluster-* created",
      "DockerMachineTemplate my-cluster-control-plane-* created",
      "Secret my-cluster-shim created",
      ...[0, 1].flatMap((n) => [
        `DockerMachineTemplate my-cluster-md-${n}-infra-* created`,
        `KubeadmConfigTemplate my-cluster-md-${n}-bootstrap-* created`,
        `MachineDeployment my-cluster-md-${n}-* created`,
      ]),
      ...poolRows(0, 1),
    ]);
  });

  test("more replicas", async () => {
    const result = await plan([...base(), "-f", file("modified-my-cluster")]);
    expect(result.affected).toEqual(["my-cluster"]);
    expectRows(result, ["KubeadmControlPlane my-cluster-* modified", ...poolRows(0)]);
  });

  test("an edited template, for one Cluster, for both, and for one of two", async () => {
    const input = ["-f", file("modified-CP-dockermachinetemplate")];
    const single = await plan([...base(), ...input]);
    expect(single.affected).toEqual(["my-cluster-class", "my-cluster"]);
    expectRows(single, rotation);
    expect(await plan([...two(), ...input])).toMatchObject({ status: 0, affected: all, planned: all.slice(1) });
    expect(await plan([...two(), ...input, "-c", "my-cluster"])).toMatchObject({ affected: all, rows: single.rows });
  });

  test.runIf(hasPools)("an edited pool template", async () => {
    const input = [...two(), "-f", file("modified-CP-dockermachinepooltemplate")];
    expect(await plan(input)).toMatchObject({ status: 0, affected: all });
    expectRows(await plan([...input, "-c", "my-cluster"]), poolRows(0));
  });

  test("namespaces that disagree", async () => {
    expect(await plan(["--offline", "-f", file("objects-in-different-namespaces")])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("several namespaces"),
    });
    expect(
      await plan(["--offline", "-f", file("new-clusterclass-and-cluster"), "-n", "different-namespace"]),
    ).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('--namespace is "different-namespace"'),
    });
  });
});

describe("on Cluster API's and the AWS provider's own CRDs", () => {
  const crds = () => readdirSync(sharedData("crds/capi")).map((name) => sharedData(`crds/capi/${name}`));
  const world = useOwnWorld(() => ({ crds: crds() }), { controllers: ["topology"] });
  const kinds =
    "awsclusters,awsmachinetemplates,kubeadmconfigtemplates,kubeadmcontrolplanes,machinedeployments,machinehealthchecks";

  test("the controller makes what was planned, strict validation accepts it, and then all is quiet", async () => {
    const objects = (await generate(awsTemplate))
      .split(/^---\n/m)
      .map((text) => parse(text))
      .filter(({ kind }) => kind !== "ConfigMap");
    const { controlPlane, workers } = objects.find(({ kind }) => kind === "ClusterClass").spec;
    const machineHealthCheck = { unhealthyConditions: [{ type: "Ready", status: "False", timeout: "300s" }] };
    for (const part of [controlPlane, workers.machineDeployments[0]]) Object.assign(part, { machineHealthCheck });
    const planLive = () =>
      plan(
        ["--kubeconfig", world.kubeconfig, "-f", "-"],
        JSON.stringify({ apiVersion: "v1", kind: "List", items: objects }),
      );
    const planned = await planLive();

    await world.apply(objects, "--validate=strict");
    await world.kubectl("wait", "cluster/capa", "--for=condition=TopologyReconciled", "--timeout=60s");
    const { items } = JSON.parse(
      await world.kubectl("get", kinds, "-l", "topology.cluster.x-k8s.io/owned", "-o", "json"),
    );
    expect(items.map(({ metadata }) => metadata.name)).toEqual(planned.names.slice(0, -2));
    const declared = items.map(({ kind, metadata: { name } }) => {
      const object = planned.created(kind, name);
      return { ...object, metadata: { ...object.metadata, name: `${name}-copy`, ownerReferences: undefined } };
    });
    await world.apply(declared, "--validate=strict", "--dry-run=server");
    expect(items).toMatchObject(declared.map(({ spec }) => ({ spec })));

    world.api.reset();
    expect((await planLive()).stdout).toContain('No changes detected for Cluster "default/capa".');
    expect(world.api.writes("/clusters/")).toEqual([]);

    objects.find(({ kind }) => kind === "AWSClusterTemplate").spec.template.spec.bastion = { enabled: "very" };
    expect(await planLive()).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("would refuse AWSClusterTemplate default/quick-start"),
    });
  });

  test("a template that the server refuses is reported, and its holder keeps the old one", async () => {
    const ref = () => world.kubectl("get", "machinedeployments", "-o", "jsonpath={..infrastructureRef.name}");
    const before = await ref();
    const patch = [
      {
        op: "replace",
        path: "/spec/patches/3/definitions/0/jsonPatches/0",
        value: { op: "add", path: "/spec/template/spec/noSuchField", value: 1 },
      },
    ];
    await world.kubectl("patch", "clusterclass", "quick-start", "--type=json", "-p", JSON.stringify(patch));
    await eventually(async () =>
      expect(await world.kubectl("get", "cluster", "capa", "-o", "jsonpath={..message}")).toContain("noSuchField"),
    );
    expect(await ref()).toBe(before);
    expect(await world.kubectl("get", "awsmachinetemplates", "-o", "name")).toContain(before);
  });
});
