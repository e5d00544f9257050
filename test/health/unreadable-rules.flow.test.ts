import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { startHub } from "../../src/runtime/hub.ts";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { kubectlFor } from "../../src/sandbox/kubectl.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { Repository } from "../../src/sandbox/repository.ts";
import { waitFor } from "../support/black-box.ts";
import { startGitHost } from "../support/git-host.ts";
import { channel, subscription, yaml } from "../support/manifests.ts";
import { connect, startPlane } from "../support/plane.ts";

const cleanups = new Cleanups();
afterAll(cleanups.run);

const rbac = { apiVersion: "rbac.authorization.k8s.io/v1" };
const grant = (name, rules) => [
  { ...rbac, kind: "ClusterRole", metadata: { name }, rules },
  {
    ...rbac,
    kind: "ClusterRoleBinding",
    metadata: { name },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name },
    subjects: [{ kind: "User", name: "narrow" }],
  },
];
const account = (name, wave) => ({
  apiVersion: "v1",
  kind: "ServiceAccount",
  metadata: { name, annotations: { "fleetsync.io/wave": String(wave) } },
});

test("a hub that may not read the rules calls nothing healthy, until it may or is told that there are none", async () => {
  const scratch = scratchFolder();
  const plane = await startPlane();
  const git = await startGitHost(join(scratch.path, "repos"));
  cleanups.add(scratch.remove, plane.stop, git.stop);
  const kubectl = kubectlFor(plane.tools.kubectl, plane.kubeconfig);
  const apply = (...objects) => kubectl(["apply", "-f", "-"], yaml(...objects));
  const repository = await Repository.create(join(scratch.path, "repos", "shop"));
  await repository.commit({ "app/all.yaml": yaml(account("first", 0), account("second", 1)) });
  const groups = ["apps.open-cluster-management.io", "fleetsync.io", "apiextensions.k8s.io", "coordination.k8s.io"];
  await apply(
    ...grant("all-but-config", [
      { apiGroups: groups, resources: ["*"], verbs: ["*"] },
      { apiGroups: [""], resources: ["serviceaccounts", "namespaces", "events", "secrets"], verbs: ["*"] },
    ]),
    channel("source", `${git.url}/shop`),
    subscription("shop", "source", { path: "app" }),
  );

  const admin = parse(readFileSync(plane.kubeconfig, "utf8"));
  const users = [{ ...admin.users[0], user: { ...admin.users[0].user, as: "narrow" } }];
  writeFileSync(join(scratch.path, "narrow"), JSON.stringify({ ...admin, users }));
  const withHub = async (healthRules, check) => {
    const cluster = connect(join(scratch.path, "narrow"));
    const options = { listen: "127.0.0.1:0", cacheDir: join(scratch.path, "cache"), controllers: ["subscription"] };
    const { stop } = await startHub(cluster, { ...options, healthRules });
    await check().finally(() => stop().then(() => cluster.close()));
  };
  const health = (status, text = "") =>
    waitFor(async () => {
      const { conditions } = JSON.parse(await kubectl(["get", "appsub/shop", "-o", "json"])).status;
      expect(conditions.find(({ type }) => type === "Healthy").status).toBe(status);
      expect(JSON.stringify(conditions)).toContain(text);
    });
  const remedy = "let the hub list and watch the ConfigMap fleetsync-system/fleetsync-health-rules";

  await withHub(undefined, () => health("Unknown", remedy));
  await expect(kubectl(["get", "serviceaccount", "second"])).rejects.toThrow("not found");
  await withHub("none", () => health("True"));
  await withHub(undefined, async () => {
    await health("Unknown", remedy);
    await apply(...grant("config", [{ apiGroups: [""], resources: ["configmaps"], verbs: ["list", "watch"] }]));
    await health("True");
  });
}, 240_000);
