import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { planCommand } from "../../../src/cli/topology/action.ts";
import { topologyEffects } from "../../../src/cli/topology/effects.ts";
import { effectLines } from "../../../src/cli/topology/text.ts";
import { fleetsync } from "../../support/cli.ts";
import { configMap, yaml } from "../../support/manifests.ts";
import { one, planEdit, rowsOf, running, sample, sampleFolder } from "./support.ts";

const linuxSpec = (fixture) => fixture.template("SimulatedMachineTemplate", "linux").spec.template.spec;
const kubeadmSpec = (object) => (object.spec.template?.spec ?? object.spec).kubeadmConfigSpec;

/** As Cluster API's own controller leaves a cluster: no digests of ours, and the server's defaults everywhere. */
function madeByClusterApi() {
  const fixture = running();
  for (const { kind, metadata, spec } of fixture.live) {
    delete metadata.annotations?.["fleetsync.io/content-digest"];
    (kind.endsWith("Template") ? spec.template.spec : spec).serverDefault = {};
  }
  return fixture;
}

describe.each([
  ["our controller", running],
  ["Cluster API", madeByClusterApi],
])("against objects that %s made", (_maker, start) => {
  test("no edit is no change", async () => {
    expect(await planEdit(start(), () => {})).toMatchObject({ changes: [], replacements: [], notes: [] });
  });

  test("a field removed from a template rotates it, shows, and replaces machines", async () => {
    const effect = await planEdit(start(), (fixture) => delete linuxSpec(fixture).monitoring);
    expect(rowsOf(effect)).toEqual([
      "created SimulatedMachineTemplate cluster2-control-plane-*",
      "created SimulatedMachineTemplate cluster2-general-infra-*",
      "modified KubeadmControlPlane cluster2-*",
      "modified MachineDeployment cluster2-general-*",
      "deleted SimulatedMachineTemplate cluster2-control-plane-*",
      "deleted SimulatedMachineTemplate cluster2-general-infra-*",
    ]);
    expect(effect.changes[0].fields).toEqual([{ path: ["spec", "template", "spec", "monitoring"], before: true }]);
    expect(effect.replacements.map(({ machines }) => machines)).toEqual(["the control plane", "general"]);
  });

  test("a field removed from the control plane's template is removed in place", async () => {
    const effect = await planEdit(start(), (fixture) => {
      kubeadmSpec(fixture.template("KubeadmControlPlaneTemplate", "hybrid")).clusterConfiguration.apiServer = {};
    });
    expect(effectLines(effect).slice(-4)).toEqual([
      expect.stringMatching(/KubeadmControlPlane cluster2-\w+:$/),
      '    - spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs: {"audit-log-maxage":"30"}',
      "",
      "  Replaces the machines of the control plane: spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs changes.",
    ]);
  });

  test("replicas, labels and timeouts replace no machine", async () => {
    const effect = await planEdit(start(), (fixture) => {
      for (const part of [fixture.topology.controlPlane, fixture.workers[0]]) {
        Object.assign(part, { replicas: 5, metadata: { labels: { a: "b" } }, nodeDrainTimeout: "1m" });
      }
      fixture.template("KubeadmConfigTemplate", "windows").metadata.labels = { team: "b" };
    });
    expect(rowsOf(effect)).toEqual([
      "modified KubeadmConfigTemplate cluster2-dotnet-bootstrap-*",
      "modified KubeadmControlPlane cluster2-*",
      "modified MachineDeployment cluster2-general-*",
    ]);
    expect(effectLines(effect).at(-1)).toBe("  No machine is replaced.");
  });
});

test("a field that a topology controller owns and nothing declares shows as removed", async () => {
  const fixture = running();
  const controlPlane = one(fixture.live, "KubeadmControlPlane");
  Object.assign(kubeadmSpec(controlPlane), { stale: 1, others: 2 });
  const fieldsV1 = { "f:spec": { "f:kubeadmConfigSpec": { "f:stale": {} } } };
  controlPlane.metadata.managedFields = [{ manager: "capi-topology", operation: "Apply", fieldsV1 }];
  const { changes } = await planEdit(fixture, () => {});
  expect(changes).toMatchObject([{ fields: [{ path: ["spec", "kubeadmConfigSpec", "stale"], after: undefined }] }]);
});

test("an upgrade says whose machines go now and whose later", async () => {
  const effect = await planEdit(running("cluster3"), ({ topology }) => Object.assign(topology, { version: "1.33.0" }));
  expect(rowsOf(effect)).toEqual(["modified KubeadmControlPlane cluster3-*"]);
  expect(effect.replacements.map(({ machines, later }) => [machines, later])).toEqual([
    ["the control plane", false],
    ["general", true],
    ["batch", true],
  ]);
});

test("a new version is refused until the last one has been reached", async () => {
  const fixture = running();
  one(fixture.live, "KubeadmControlPlane").status.version = "v1.32.0";
  const { problem } = await planEdit(fixture, ({ topology }) => Object.assign(topology, { version: "v1.34.0" }));
  expect(problem).toContain("cannot change before the cluster has reached v1.33.4");
});

test("a dropped worker goes with its health check and its templates", async () => {
  const effect = await planEdit(running(), ({ workers }) => workers.shift());
  expect(rowsOf(effect)).toEqual([
    "deleted KubeadmConfigTemplate cluster2-general-bootstrap-*",
    "deleted MachineDeployment cluster2-general-*",
    "deleted MachineHealthCheck cluster2-general-*",
    "deleted SimulatedMachineTemplate cluster2-general-infra-*",
  ]);
  expect(effect.notes).toEqual(["general is no longer in the topology, and its machines go with it"]);
});

test("a mistyped field of a topology is named", async () => {
  const { notes } = await planEdit(running(), ({ topology, workers }) => {
    Object.assign(topology, { worker: {}, rolloutAfter: "2030-01-01T00:00:00Z" });
    workers[1].replica = 5;
  });
  expect(notes.map((note) => note.split(" ")[0])).toEqual([
    "spec.topology.workers.machineDeployments[1].replica",
    "spec.topology.worker",
  ]);
});

test("a commit that touches no class, template or Cluster never uses the connection", async () => {
  const pods = { apiVersion: "v1", kind: "PodTemplate", metadata: { name: "p" } };
  expect(await topologyEffects(undefined, [configMap("a"), pods])).toEqual([]);
});

describe("the command", () => {
  const folder = mkdtempSync(join(tmpdir(), "fleetsync-test-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  const env = { KUBECONFIG: join(folder, "none"), KUBERNETES_SERVICE_HOST: "", KUBECTL_EXTERNAL_DIFF: "" };
  const plan = (args, input) => fleetsync(["topology", "plan", ...args], { env, input, cwd: folder });

  test("with no cluster it plans every Cluster, and a later plan replaces the files of the last", async () => {
    const first = await plan(["-f", sampleFolder, "-o", "new/out"]);
    expect(first).toMatchObject({ status: 0, stderr: expect.stringContaining("nothing exists yet") });
    expect(first.stdout.match(/^Changes for .*/gm)).toEqual(
      [1, 2, 3].map((n) => `Changes for Cluster "default/cluster${n}":`),
    );
    const out = join(folder, "new/out");
    expect(readdirSync(join(out, "created"))).toHaveLength(30);

    writeFileSync(join(out, "created/notes.yaml"), "mine");
    const fixture = running();
    writeFileSync(join(folder, "live.yaml"), yaml(...fixture.all(), ...fixture.live));
    const infrastructure = fixture.template("SimulatedClusterTemplate", "hybrid");
    infrastructure.spec.template.spec = { bastion: true };
    expect((await plan(["-f", "-", "--live", "live.yaml", "-o", out], yaml(infrastructure))).status).toBe(0);
    expect(readdirSync(join(out, "created"))).toEqual(["notes.yaml"]);
    const stem = `SimulatedCluster_default_${one(fixture.live, "SimulatedCluster").metadata.name}`;
    expect(readdirSync(join(out, "modified"))).toEqual(
      ["diff", "jsonpatch", "modified.yaml", "original.yaml"].map((end) => `${stem}.${end}`),
    );
    const read = (end) => readFileSync(join(out, "modified", `${stem}.${end}`), "utf8");
    expect(JSON.parse(read("jsonpatch"))).toEqual({ spec: { loadBalancer: null, bastion: true } });
    expect(read("diff").match(/^[-+] .*/gm)).toEqual(["-  loadBalancer: internal", "+  bastion: true"]);
  });

  const patchOf = ({ apiVersion, kind }, jsonPatch) => ({
    name: "infrastructure",
    definitions: [
      { selector: { apiVersion, kind, matchResources: { infrastructureCluster: true } }, jsonPatches: [jsonPatch] },
    ],
  });

  test("as alpha topology plan, it fills a template that has no spec from a patch of /spec", async () => {
    const fixture = sample();
    const template = fixture.template("SimulatedClusterTemplate", "hybrid");
    delete template.spec;
    const value = { template: { spec: { zone: "north" } } };
    fixture.clusterClass.spec.patches = [patchOf(template, { op: "add", path: "/spec", value })];
    const args = ["alpha", "topology", "plan", "-f", "-", "--offline", "-o", "whole"];
    const result = await fleetsync(args, { env, input: yaml(...fixture.all()), cwd: folder });
    expect(result).toMatchObject({ status: 0, stdout: expect.not.stringContaining("no effect") });
    const file = readdirSync(join(folder, "whole/created")).find((name) => name.startsWith("SimulatedCluster_"));
    expect(readFileSync(join(folder, "whole/created", file), "utf8")).toContain("zone: north");
  });

  test("a class with external patches gets the rest planned, and no promise about machines", async () => {
    const effect = await planEdit(running(), (fixture) => {
      const template = fixture.template("SimulatedClusterTemplate", "hybrid");
      template.spec.template.spec.bastion = true;
      fixture.topology.variables.push({ name: "discovered", value: 1 });
      fixture.clusterClass.spec.patches.push(
        { name: "hook", external: { generateExtension: "gen.acme", discoverVariablesExtension: "vars.acme" } },
        patchOf(template, {
          op: "add",
          path: "/spec/template/spec/fromHook/size",
          valueFrom: { variable: "discovered" },
        }),
      );
    });
    const text = effectLines(effect).join("\n");
    expect(text).toContain("+ spec.bastion: true");
    expect(text).toContain('This plan is partial: it leaves out the external patches "hook" (gen.acme, vars.acme)');
    expect(text).not.toContain("No machine is replaced");
  });

  test("one invalid Cluster fails the run, and the others are still planned", async () => {
    const broken = sample("cluster1");
    broken.topology.variables = [];
    const { status, stdout, stderr } = await plan(["-f", "-", "--offline"], yaml(...broken.all(), sample().cluster));
    expect(status).toBe(1);
    expect(stdout).toContain('Changes for Cluster "default/cluster2"');
    expect(stderr).toMatch(/"default\/cluster1" cannot be planned: .*required variable "region"/);
  });

  test("bad input is named", async () => {
    mkdirSync(join(folder, "bad"));
    writeFileSync(join(folder, "bad/a.yaml"), "kind: Cluster\napiVersion: [\n");
    const { cluster } = sample();
    writeFileSync(join(folder, "twice.yaml"), yaml(cluster, cluster));
    for (const [path, message] of [
      ["absent.yaml", "absent.yaml: there is no such file"],
      ["bad", "bad/a.yaml:2"],
      ["twice.yaml", "declare the same Cluster default/cluster2"],
      [sampleFolder, 'the Cluster "other" is not affected'],
    ]) {
      await expect(planCommand({ file: [resolve(folder, path)], cluster: "other", offline: true })).rejects.toThrow(
        message,
      );
    }
  });
});
