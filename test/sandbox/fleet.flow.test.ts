import { expect, onTestFinished, test } from "vitest";
import { startLocalHub } from "../../src/cli/sandbox/local-hub.ts";
import { kubectlFor } from "../../src/sandbox/kubectl.ts";

test("a sandbox with a cluster has it joined, with a context and simulated workloads of its own", async () => {
  const sandbox = await startLocalHub((_title, work) => work(), 1);
  onTestFinished(sandbox.stop);
  const kubectl = (line) => kubectlFor(sandbox.tools.kubectl, sandbox.kubeconfig)(line.split(" "));

  expect(await kubectl("config get-contexts -o name")).toBe("cluster1\nhub");
  expect(await kubectl("get mcl --no-headers")).toMatch(/^cluster1 +true +True +True/);
  expect(await kubectl("get mcl cluster1 -o jsonpath={.status.capacity.memory}")).toBe("16Gi");
  await kubectl("--context cluster1 create deployment web --image example/web");
  await kubectl("--context cluster1 wait deployment/web --for condition=Available");
  expect(await kubectl("get deployments -o name")).toBe("");
});
