import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll } from "vitest";
import { otherControllers } from "../../src/library/other-controllers.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { Repository } from "../../src/sandbox/repository.ts";
import { planOffline } from "../../src/subscription/plan/offline/offline.ts";
import { binding, placement } from "../support/fleet-world.ts";
import { channel, configMapFiles, subscription, yaml } from "../support/manifests.ts";
import { byPlacement, cluster, inNamespace, selecting, withLabels } from "./support.ts";

export const system = "fleetsync-system";
export const file = (...objects) =>
  yaml(...objects.map((each) => inNamespace(each.metadata.namespace ?? system, each)));
export const app = (name, to, { spec, ...options } = {}) =>
  file(subscription(name, `${system}/source`, { path: name, ...options, spec: { placement: to, ...spec } }));
export const everywhere = { clusterSelector: {} };
export const local = { local: true };
export const clusters = (east, west) => yaml(cluster("east", east), cluster("west", west));
export const selfManaged = { "hub/self.yaml": app("self", local, { path: "hub" }) };

export const web = { ...configMapFiles(3, "web"), "hub/web.yaml": app("web", everywhere) };
export const canaries = { ...web, "hub/web.yaml": app("web", withLabels({ tier: "canary" })) };
export const placed = {
  ...web,
  "hub/web.yaml": app("web", byPlacement("some")),
  "hub/placement.yaml": file(binding(), placement("some", selecting({ tier: "canary" }))),
};
export const onBoth = (text) => ["east", "west"].map((name) => text.replace("*", name));
export const allOf = (text) => ["c0", "c1", "c2"].map((name) => `${text} ${name}`);

/** One test file's repositories, and plans of them with no cluster. */
export function useRepositories() {
  const scratch = scratchFolder();
  afterAll(() => scratch.remove());
  let count = 0;
  async function repositoryWith(files) {
    const repository = await Repository.create(join(scratch.path, `repo${count++}`));
    await repository.commit({
      "hub/channel.yaml": file(channel("source", "https://git.invalid/platform.git", { secretRef: { name: "login" } })),
      "hub/clusters.yaml": clusters({ tier: "canary" }, { tier: "main" }),
      ...files,
    });
    return repository;
  }

  /** Commits `before`, writes `after` into the working copy, and plans. */
  async function plan(before, after, options = {}) {
    const repository = await repositoryWith(before);
    repository.write(after);
    const scope = { dir: repository.path, against: "main", hubPath: ["hub"] };
    return planOffline({ ...scope, controllers: otherControllers, ...options });
  }

  function snapshotFile(snapshot) {
    const path = join(scratch.path, `clusters${count++}.yaml`);
    writeFileSync(path, typeof snapshot === "string" ? snapshot : yaml({ format: 1, ...snapshot }));
    return path;
  }

  return { scratch, repositoryWith, plan, snapshotFile };
}
