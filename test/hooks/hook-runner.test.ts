import { expect, test } from "vitest";
import { refKey, refOf } from "../../src/api/object.ts";
import { HookRunner } from "../../src/apply/hooks/hook-runner.ts";
import { MemoryInventory } from "../../src/apply/inventory/store.ts";
import { translateHooks } from "../../src/subscription/render/helm/hooks.ts";
import { hook, job, settings } from "./charts.ts";

const loaded = (...objects) => objects.map((object) => ({ object, origin: { file: "app.yaml" } }));
const chart = (...objects) => translateHooks(loaded(...objects), { release: "shop" }, () => false);

/** A runner on a cluster that has the objects `live`, and no record of any release. */
async function open(manifests, live = [], rules = {}) {
  const deleted = [];
  const client = {
    get: async (_, { name }) => live.find(({ metadata }) => metadata.name === name),
    list: async () => [],
    delete: async (_, { name }) => deleted.push(name),
  };
  const context = {
    inventory: new MemoryInventory(),
    cluster: { client, log: { info() {} }, clock: { now: () => 0 } },
    policy: { client, place: () => ({ namespace: "" }), refuseDeletion() {}, refuseTakeover() {}, ...rules },
    declare: async (some) =>
      some.map(({ object, origin }) => {
        const ref = refOf(object);
        return { key: refKey(ref), ref, body: object, origin, resource: {} };
      }),
  };
  const runner = await HookRunner.open(context, manifests, true);
  await runner.start();
  expect([...runner.holds]).toEqual([]);
  return { runner, deleted, inventory: context.inventory };
}

const seed = (type, annotations = hook("post-install")) => ({
  ...job("seed", annotations),
  status: { conditions: [{ type, status: "True" }] },
});
const marked = (key, value) => seed("Complete", hook("post-install", { [key]: value }));

test.each([
  ["a finished hook that Helm left", [seed("Complete")], {}, ["seed"]],
  ["a failed one", [seed("Failed")], {}, ["seed"]],
  ["none that is running", [seed("SuccessCriteriaMet")], {}, []],
  ["none beside the chart's objects", [seed("Complete"), settings()], {}, []],
  ["no Job that is not a hook", [seed("Complete", {})], {}, []],
  ["none of another Subscription", [marked("apps.open-cluster-management.io/hosting-subscription", "a/b")], {}, []],
  ["none that is guarded", [marked("fleetsync.io/guard", "true")], {}, []],
  ["none that is to be kept", [marked("helm.sh/resource-policy", "keep")], {}, []],
  ["none of a guarded kind", [seed("Complete")], { guardedKinds: ["Job"] }, []],
  ["none that it may not delete", [seed("Complete")], { refuseDeletion: () => "no" }, []],
  ["none that it may not adopt", [seed("Complete")], { refuseTakeover: () => "no" }, []],
])("an install deletes %s", async (_, live, rules, deleted) => {
  expect((await open(chart(settings(), job("seed", hook("post-install"))), live, rules)).deleted).toEqual(deleted);
});

const argo = (phase) => loaded(job("backup", { "argocd.argoproj.io/hook": phase }));

test.each([
  ["a pre hook that is running", chart(job("backup", hook("pre-install"))), "Progressing", true],
  ["one that has failed", chart(job("backup", hook("pre-install"))), "Failed", true],
  ["a PreSync hook", argo("PreSync"), "Progressing", true],
  ["no hook that has succeeded", chart(job("backup", hook("pre-install"))), "Healthy", false],
  ["no post hook", chart(job("backup", hook("post-install"))), "Progressing", false],
  ["no PostSync hook", argo("PostSync"), "Progressing", false],
])("pruning waits for %s", async (_, manifests, state, waits) => {
  const { runner, inventory } = await open(manifests);
  const [{ object, origin }] = runner.plan.manifests;
  const outcomes = [{ ref: refOf(object), origin, verdict: { state: "unchanged", health: { state } } }];
  expect(runner.postponePrune(outcomes, new Map())).toBeUndefined();
  inventory.set({ group: "", kind: "ConfigMap", namespace: "", name: "old" });
  expect(runner.postponePrune(outcomes, new Map())?.awaitedHook).toEqual(waits ? refOf(object) : undefined);
});
