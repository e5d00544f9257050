import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { jobs, pods } from "../../src/sandbox/runner/workloads.ts";
import { eventually } from "../support/eventually.ts";
import { namespace, sandboxImage } from "../support/provisioning.ts";

/** What the sandbox's runner does with Jobs. `provisioning()` gives what `startProvisioning` returned. */
export function runnerScenarios(hub, provisioning) {
  const own = (name, ...args) => ({ name, image: sandboxImage, args });
  const agent = (cluster) => ({
    ...own("agent", "agent", `--cluster-name=${cluster}`, "--bootstrap-kubeconfig=/bootstrap/kubeconfig"),
    volumeMounts: [{ name: "bootstrap", mountPath: "/bootstrap" }],
  });
  const volumes = [{ name: "bootstrap", secret: { secretName: "bootstrap", optional: true } }];

  async function launch(name, pod, spec = {}, others = []) {
    const metadata = { namespace: name, name: "task" };
    const template = { spec: { serviceAccountName: "task", restartPolicy: "Never", volumes, ...pod } };
    const job = { apiVersion: "batch/v1", kind: "Job", metadata, spec: { backoffLimit: 0, template, ...spec } };
    await hub().apply([namespace(name), { apiVersion: "v1", kind: "ServiceAccount", metadata }, ...others, job]);
    return (type, reason, counts) =>
      eventually(async () => {
        const { status } = await hub().admin.client.get(jobs, metadata);
        expect(status, provisioning().logs(name)).toMatchObject({ conditions: [{}, { type, reason }], ...counts });
      });
  }

  test("runs init containers in order, and simulates those of other images", async () => {
    const initContainers = [own("first", "agent", "--help"), { name: "second", image: "example/tool" }];
    const ends = await launch("ordered", { initContainers, containers: [{ name: "third", image: "example/tool" }] });
    await ends("Complete", "CompletionsReached", { succeeded: 1 });
    expect(provisioning().logs("ordered")).toMatch(
      /first.log\nUsage: fleetsync agent.*second.log\nSimulated.*third.log/s,
    );
  });

  test("gives a container its account's rights, and retries up to backoffLimit", async () => {
    const pod = { initContainers: [agent("limited")], containers: [{ name: "never", image: "example/tool" }] };
    const ends = await launch("limited", pod, { backoffLimit: 1 });
    await ends("Failed", "BackoffLimitExceeded", { failed: 2 });
    const logs = provisioning().logs("limited");
    expect(logs.match(/User "system:serviceaccount:limited:task" cannot/g)).toHaveLength(2);
    expect(logs).not.toContain("never.log");
  });

  test("ends a Job at its deadline", async () => {
    const containers = [own("shell", "install"), { name: "slow", image: "never-ready" }];
    const ends = await launch("late", { containers }, { activeDeadlineSeconds: 2 });
    await ends("Failed", "DeadlineExceeded");
    expect(provisioning().logs("late")).toContain('it runs only "fleetsync curate" and "fleetsync agent"');
  });

  test("ends the process of a deleted pod, and of a deleted Job", async () => {
    const binding = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRoleBinding",
      metadata: { name: "lasting" },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "ServiceAccount", namespace: "lasting", name: "task" }],
    };
    const kubeconfig = JSON.stringify({ users: [{ name: "user", user: { exec: { command: "absent-helper" } } }] });
    const metadata = { namespace: "lasting", name: "bootstrap" };
    const secret = { apiVersion: "v1", kind: "Secret", metadata, stringData: { kubeconfig } };
    const processes = (pod = "") =>
      execFileSync("ps", ["-eww", "-o", "args"], { encoding: "utf8" })
        .split("\n")
        .filter((line) => line.includes(`${provisioning().folder}/pods/lasting/${pod}`));
    const running = () =>
      eventually(async () => {
        const [pod] = await hub().admin.client.list(pods, { namespace: "lasting" });
        expect(processes(pod.metadata.name)).not.toEqual([]);
        return pod.metadata;
      });

    await launch("lasting", { containers: [agent("lasting")] }, { backoffLimit: 1 }, [binding, secret]);
    const first = await running();
    expect(provisioning().logs("lasting")).toMatch(/does not mount the Secret lasting\/bootstrap.*would run a command/);
    await hub().admin.client.delete(pods, first);
    await running();
    expect(processes(first.name)).toEqual([]);
    await hub().kubectl("delete", "job", "task", "-n", "lasting");
    await eventually(() => expect(processes()).toEqual([]));
  });
}
