import { execFile } from "node:child_process";
import { delimiter, dirname } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { mergeKubeconfigs } from "../../src/sandbox/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { startFleet } from "../support/fleet.ts";
import { configMap } from "../support/manifests.ts";
import { startPlane } from "../support/plane.ts";
import { originalCrds } from "../support/shared-data.ts";

const group = "cluster.open-cluster-management.io";
const workGroup = "work.open-cluster-management.io";

describe.each([
  ["our CRDs", () => []],
  ["the original CRDs", () => originalCrds(/^0000_/)],
])("OCM's registration walk-through on %s", (_, crds) => {
  test.each([
    ["one cluster", false],
    ["two clusters", true],
  ])("gives its outputs on %s", async (_, isSeparate) => {
    const fleet = await startFleet({ crds: crds(), controllers: ["*"] });
    const spoke = isSeparate ? await startPlane({ crds: crds(), bare: true, name: "spoke" }) : fleet.plane;
    onTestFinished(async () => {
      await fleet.stop();
      if (isSeparate) await spoke.stop();
    });
    const env = {
      ...process.env,
      PATH: [dirname(spoke.tools.kubectl), process.env.PATH].join(delimiter),
      KUBECONFIG: mergeKubeconfigs([...new Set([fleet.kubeconfig, spoke.kubeconfig])], fleet.folder),
      KUBECACHEDIR: fleet.folder,
    };
    const sh = async (command) => (await promisify(execFile)("sh", ["-c", command], { env })).stdout.trim();
    const apply = (object) => sh(`echo '${JSON.stringify(object)}' | kubectl apply -f -`);
    const member = await fleet.agent("cluster1", { plane: spoke });
    await eventually(() => expect(member.agent.readiness().message).toContain("waiting for approval"));

    await sh("kubectl config use-context hub");
    await sh(`kubectl patch managedcluster cluster1 -p='{"spec":{"hubAcceptsClient":true}}' --type=merge`);
    await sh(
      "kubectl get csr -l open-cluster-management.io/cluster-name=cluster1 | grep Pending | awk '{print $1}' | xargs kubectl certificate approve",
    );
    await fleet.condition("cluster1", "available");
    expect((await sh("kubectl get managedcluster")).split("\n")).toEqual([
      expect.stringMatching(/^NAME +HUB ACCEPTED {3}MANAGED CLUSTER URLS {3}JOINED {3}AVAILABLE {3}AGE$/),
      expect.stringMatching(/^cluster1 +true {34}True {5}True {8}\d+s$/),
    ]);

    await apply({ apiVersion: `${group}/v1beta2`, kind: "ManagedClusterSet", metadata: { name: "clusterset1" } });
    await sh(`kubectl label managedclusters cluster1 "${group}/clusterset=clusterset1" --overwrite`);
    await eventually(async () =>
      expect(
        await sh(
          `kubectl get managedclustersets clusterset1 -o jsonpath='{.status.conditions[?(@.type=="ClusterSetEmpty")]}'`,
        ),
      ).toMatch(
        /^{"lastTransitionTime":"[\dTZ:-]+","message":"1 ManagedClusters selected","reason":"ClustersSelected","status":"False","type":"ClusterSetEmpty"}$/,
      ),
    );

    await sh(`kubectl config use-context ${isSeparate ? "spoke" : "hub"}`);
    await apply({
      apiVersion: `${group}/v1alpha1`,
      kind: "ClusterClaim",
      metadata: { name: "id.k8s.io" },
      spec: { value: "cluster1" },
    });
    await sh("kubectl config use-context hub");
    await eventually(async () =>
      expect(await sh("kubectl get managedcluster cluster1 -o jsonpath='{.status.clusterClaims}'")).toBe(
        '[{"name":"id.k8s.io","value":"cluster1"},{"name":"delivery.fleetsync.io","value":"1"}]',
      ),
    );

    // The agent has only the rights that the hub gave its certificate.
    const onSpoke = `kubectl --context ${isSeparate ? "spoke" : "hub"}`;
    await apply({
      apiVersion: `${workGroup}/v1`,
      kind: "ManifestWork",
      metadata: { namespace: "cluster1", name: "hello" },
      spec: { workload: { manifests: [configMap("hello", { greeting: "hi" }, { namespace: "default" })] } },
    });
    for (const condition of ["Applied", "Available"])
      await sh(`kubectl -n cluster1 wait manifestwork/hello --for=condition=${condition} --timeout=30s`);
    expect(await sh(`${onSpoke} -n default get configmap hello -o jsonpath='{.data.greeting}'`)).toBe("hi");
    expect(await sh(`${onSpoke} get appliedmanifestworks -o name`)).toMatch(/-hello$/);
    await sh("kubectl -n cluster1 delete manifestwork hello --timeout=30s");
    expect(await sh(`${onSpoke} -n default get configmap hello --ignore-not-found`)).toBe("");
    expect(await sh(`${onSpoke} get appliedmanifestworks -o name`)).toBe("");

    for (const command of [
      `${onSpoke} get crd clusterclaims.${group}`,
      `${onSpoke} get crd appliedmanifestworks.${workGroup}`,
      `kubectl get crd manifestworks.${workGroup}`,
    ]) {
      expect((await sh(`${command} -o json`)).includes("comes from fleetsync"), command).toBe(crds().length === 0);
    }
  });
});
