import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startHub } from "../../src/runtime/hub.ts";
import { kubectlFor } from "../../src/sandbox/kubectl.ts";
import { fleetsync } from "../support/cli.ts";
import { channel, configMap, configMapFiles, crd, subscription, yaml } from "../support/manifests.ts";
import { connect, startPlane } from "../support/plane.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();

test("install keeps someone else's CRD, can be repeated, and wakes a controller that was waiting under its own account", async () => {
  const plane = await startPlane({ bare: true });
  onTestFinished(() => plane.stop());
  const kubectl = kubectlFor(plane.tools.kubectl, plane.kubeconfig);
  const run = (...args) => fleetsync([...args, "--kubeconfig", plane.kubeconfig]);
  expect(await run("status")).toMatchObject({ status: 1, stderr: expect.stringContaining("fleetsync install") });

  const accountConfig = join(world.folder, "account-kubeconfig");
  const config = JSON.parse(await kubectl(["config", "view", "--raw", "-o", "json"]));
  config.users[0].user.as = "system:serviceaccount:fleetsync-system:fleetsync";
  writeFileSync(accountConfig, JSON.stringify(config));
  const cluster = connect(accountConfig);
  const hub = await startHub(cluster, { controllers: ["subscription"], cacheDir: join(world.folder, "other-cache") });
  onTestFinished(() => hub.stop().then(() => cluster.close()));

  await kubectl(["apply", "-f", "-"], yaml(crd("hive.openshift.io", "ClusterImageSet", { scope: "Cluster" })));
  const { stdout } = await run("install");
  expect(stdout).toContain("clusterimagesets.hive.openshift.io kept: someone else installed it");
  expect(stdout).toContain("subscriptions.apps.open-cluster-management.io created");
  expect((await run("install")).stdout).not.toMatch(/created|configured/);

  const { url } = await world.repository(configMapFiles(1));
  await kubectl(["apply", "-f", "-"], yaml(channel("source", url), subscription("app", "source")));
  await kubectl(["wait", "appsub/app", "--for=condition=Ready", "--timeout=60s"]);
});

test("install --print gives what kubectl accepts", async () => {
  const { stdout } = await fleetsync(["install", "--print"]);
  const kubectl = kubectlFor(world.tools.kubectl, world.kubeconfig);
  expect(
    await kubectl(["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-"], stdout),
  ).toContain("clusterrole.rbac.authorization.k8s.io/fleetsync:controller");
});

describe("status", () => {
  test("lists Subscriptions, shows one in detail, and prints objects", async () => {
    const app = await world.app({ ...configMapFiles(2), "bad/\u001b[31m.yaml": yaml(configMap("Not_Valid")) });
    const bad = await app.sibling("bad", { path: "bad" });
    const { revision } = await app.status({ phase: "Subscribed" });
    await bad.notReady("ApplyFailed");

    const { stdout: list } = await world.fleetsync("status", "-n", app.namespace);
    expect(list).toMatch(
      new RegExp(
        `^NAMESPACE +NAME +READY +HEALTHY +REVISION +OBJECTS +VERDICT +MESSAGE\n\\S+ +app +True +True +${revision.slice(0, 10)} +2 +healthy\n\\S+ +bad +False .* failed \\(ApplyFailed\\)`,
      ),
    );
    const { stdout: detail } = await world.fleetsync("status", `${app.namespace}/bad`);
    expect(detail).toMatch(/Ready: +False \(ApplyFailed\).*Not_Valid +Failed/s);
    expect(list + detail).not.toContain("\u001b");
    expect(JSON.parse((await world.fleetsync("status", "-n", app.namespace, "-o", "json")).stdout).items).toHaveLength(
      2,
    );
  });

  test.each([
    [["status", "absent"], /no Subscription "absent" in the namespace "default"/],
    [["status", "--context", "nowhere"], /no context "nowhere"/],
    [["run", "--controllers", "nope"], /"nope" is not one of/],
    [["run", "--listen", "everywhere"], /HOST:PORT/],
  ])("%j fails with one line", async (args, message) => {
    const { status, stdout, stderr } = await world.fleetsync(...args);
    expect([status, stdout, stderr.trim().split("\n")]).toEqual([1, "", [expect.stringMatching(message)]]);
  });
});
