import { expect, test } from "vitest";
import { refKey, refOf } from "../../src/api/object.ts";
import { findRelease } from "../../src/apply/hooks/find-release.ts";
import { planReleases } from "../../src/apply/hooks/plan.ts";
import { releasesIn } from "../../src/apply/hooks/release.ts";
import { MemoryInventory } from "../../src/apply/inventory/store.ts";
import { nameUpgradeTasks, translateHooks } from "../../src/subscription/render/helm/hooks.ts";
import { hook, job, settings } from "./charts.ts";

const objects = [settings(), job("seed", hook("post-install")), job("check", hook("pre-upgrade"))];
const loaded = objects.map((object) => ({ object, origin: { file: "app.yaml" } }));
const manifests = nameUpgradeTasks(translateHooks(loaded, { release: "shop" }, () => false));
const [release] = releasesIn(manifests).releases;
const check = manifests[2].object.metadata.name;
const marked = { "apps.open-cluster-management.io/hosting-subscription": "team/other" };

/** The Jobs that are due on a cluster with these inventory entries, annotations on `settings`, and Helm revisions. */
async function jobsDue({ entries = [], live, revisions = [] }) {
  const inventory = new MemoryInventory();
  for (const name of entries) {
    const type = name === "settings" ? { group: "", kind: "ConfigMap" } : { group: "batch", kind: "Job" };
    inventory.set({ ...type, namespace: "", name, uid: "1" });
  }
  const records = revisions.map((status, index) => ({ metadata: { labels: { status, version: String(index + 9) } } }));
  const context = {
    inventory,
    cluster: { client: { list: async () => records } },
    policy: {
      place: () => ({ namespace: "" }),
      client: { get: async () => live && { metadata: { annotations: live } } },
    },
    declare: async (some) =>
      some.map(({ object }) => ({ key: refKey(refOf(object)), ref: refOf(object), body: object })),
  };
  const { hooks } = planReleases(manifests, { [release.key]: await findRelease(context, release) });
  return hooks.flatMap(({ state, manifest }) => (state === "due" ? manifest.object.metadata.name : []));
}

test.each([
  ["an empty cluster is an install", {}, ["seed"]],
  ["objects that Helm has no record of are an install", { live: {} }, ["seed"]],
  ["Helm's release is an upgrade", { live: {}, revisions: ["deployed"] }, [check]],
  ["so is one whose last upgrade failed", { live: {}, revisions: ["deployed", "failed"] }, [check]],
  ["an uninstalled one is an install", { live: {}, revisions: ["superseded", "uninstalled"] }, ["seed"]],
  ["a record without objects is an install", { revisions: ["deployed"] }, ["seed"]],
  ["another Subscription's objects are an upgrade", { live: marked }, [check]],
  [
    "an inventory without a record keeps the hooks that it has",
    { entries: ["settings", "seed", check] },
    ["seed", check],
  ],
  ["and starts none that it lacks", { entries: ["settings"] }, []],
  ["unless that is the next run of one", { entries: ["settings", "check-0123abcd"] }, [check]],
  ["an install that was stuck on an upgrade hook is an install", { entries: [check] }, ["seed"]],
])("%s", async (_, cluster, due) => {
  expect(await jobsDue(cluster)).toEqual(due);
});

test("a Job has the name that the first release gave it, and a release keeps its hash, or hooks would run again", () => {
  const object = { apiVersion: "batch/v1", kind: "Job", metadata: { name: "check", annotations: hook("pre-upgrade") } };
  const named = nameUpgradeTasks(
    translateHooks([{ object, origin: { file: "app.yaml" } }], { release: "shop" }, () => false),
  );
  expect(named[0].object.metadata.name).toBe("check-2c67f9ef");
  expect(releasesIn(named).releases[0].content).toBe("a361400a3911919eefa0");
});
