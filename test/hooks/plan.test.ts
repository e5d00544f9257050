import { describe, expect, test } from "vitest";
import { asStored } from "../../src/api/json.ts";
import { manifestsFor, planReleases } from "../../src/apply/hooks/plan.ts";
import { firstRecord, idOf, nextRecord, releasesIn } from "../../src/apply/hooks/release.ts";
import { healthOf } from "../../src/apply/rules/health.ts";
import { planForWorks, sentReleases } from "../../src/apply/works/releases.ts";
import { loadManifests } from "../../src/manifest/load.ts";
import { findArgoNotices } from "../../src/subscription/render/argo-cd.ts";
import { translateHooks } from "../../src/subscription/render/helm/hooks.ts";
import { configMap, yaml } from "../support/manifests.ts";
import { hook, job, settings } from "./charts.ts";

const loaded = (...objects) => loadManifests(Buffer.from(yaml(...objects)), "app.yaml");
const chart = (...objects) => translateHooks(loaded(...objects).manifests, { release: "shop" }, () => false);
const releaseOf = (manifests) => releasesIn(manifests).releases[0];
const weighing = (events, weight) => hook(events, { "helm.sh/hook-weight": weight });

/** The names of what is applied, in order. Those that go together are joined by a plus. */
function orderOf(manifests, event, more = {}) {
  const release = releaseOf(manifests);
  const plan = planReleases(manifests, { [release.key]: { ...firstRecord(release, event), ...more } });
  const groups = new Map();
  for (const { object, origin } of plan.manifests) {
    const { wave = Number(object.metadata.annotations?.["fleetsync.io/wave"] ?? 0), step = 0 } =
      plan.turns.get(origin) ?? {};
    const rank = wave * 100 + step;
    groups.set(rank, [...(groups.get(rank) ?? []), object.metadata.name.split("-")[0]]);
  }
  return [...groups]
    .sort(([a], [b]) => a - b)
    .map(([, names]) => names.join("+"))
    .join(" ");
}

describe("Helm's hooks", () => {
  const hooked = (name, annotations) => configMap(name, {}, { annotations });
  const everyEvent = chart(
    settings(),
    job("first", hook("pre-install")),
    job("seed", hook("post-install")),
    job("check", hook("pre-upgrade")),
    job("schema", weighing("post-install,pre-upgrade", "1")),
  );

  test.each([
    ["install", {}, "first settings seed schema"],
    ["upgrade", {}, "check schema settings"],
    ["upgrade", { owesInstall: true }, "check schema settings seed"],
    ["upgrade", { isSettled: true }, "settings"],
    ["inherited", {}, "check first schema settings seed"],
  ])("in %s %j", (event, more, order) => {
    expect(orderOf(everyEvent, event, more)).toBe(order);
  });

  test.each([
    [
      "a weight that is no whole number is 0",
      [job("b", weighing("pre-install", "-1.5")), job("a", hook("pre-install"))],
      "a b settings",
    ],
    [
      "a Job follows the other kinds of its weight",
      [job("a", hook("pre-install")), hooked("y", hook("pre-install")), hooked("z", hook("pre-install"))],
      "y+z a settings",
    ],
    ["a stated wave wins", [job("a", hook("pre-install", { "fleetsync.io/wave": "3" }))], "settings a"],
    [
      "post hooks follow the last wave",
      [job("a", hook("post-install")), hooked("late", { "fleetsync.io/wave": "2" })],
      "settings late a",
    ],
    [
      "two hooks of one name are one",
      [hooked("twin", hook("pre-upgrade")), hooked("twin", hook("pre-install"))],
      "twin settings",
    ],
    [
      "an object that a hook stands in for is early",
      [hooked("twin", hook("pre-install")), hooked("twin"), job("a", weighing("pre-install", "1"))],
      "twin a settings",
    ],
  ])("%s", (_, objects, order) => {
    expect(orderOf(chart(settings(), ...objects), "install")).toBe(order);
  });

  test.each([
    ["install", "started", { event: "install", passed: ["first"] }],
    ["install", "applied", { event: "upgrade", passed: ["first"], owesInstall: true }],
    ["install", "done", { event: "upgrade", passed: [] }],
    ["inherited", "done", { event: "upgrade", passed: [] }],
    ["upgrade", "started", { event: "upgrade", passed: [] }],
  ])("a change after an %s that is %s", (event, stage, { passed, ...expected }) => {
    const release = releaseOf(everyEvent);
    const ids = (names) => everyEvent.filter(({ object }) => names.includes(object.metadata.name)).map(idOf);
    const last = { content: "earlier", event, stage, passed: ids(["first", "schema"]) };
    expect(nextRecord(release, last)).toEqual({
      ...expected,
      content: release.content,
      stage: "started",
      passed: ids(passed),
    });
  });

  test("works that follow a Delivery run no hook, and keep its rendering", () => {
    const { releases } = releasesIn(everyEvent);
    const after = (former) => {
      const sent = sentReleases(releases, [], former);
      const names = planForWorks(everyEvent, sent).manifests.map(({ object }) => object.metadata.name);
      return [sent.records[releases[0].key].event, ...names];
    };
    const delivered = (isUpgrade) => ({ charts: [{ release: releases[0].key, isUpgrade }] });
    expect(after(delivered(false))).toEqual(["install", "settings"]);
    expect(after(delivered(true))).toEqual(["upgrade", "settings"]);
    expect(after({})).toEqual(["install", "settings", "first", "seed", "schema"]);
  });

  test("labels are no change to a release, and anything else is", () => {
    const contentOf = (data, labels) => releaseOf(chart(configMap("a", data, { labels }))).content;
    expect(contentOf({ a: "1" }, { team: "x" })).toBe(contentOf({ a: "1" }, { team: "y" }));
    expect(contentOf({ a: "1" })).not.toBe(contentOf({ a: "2" }));
  });

  test("a hook must finish: a ready Pod and a suspended Job have not", () => {
    const ready = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
    const states = (annotations) =>
      [
        { apiVersion: "v1", kind: "Pod", metadata: { name: "a", annotations }, status: ready },
        job("a", annotations, {}, { suspend: true }),
      ].map((object) => healthOf(object, false).state);
    expect(states({})).toEqual(["Healthy", "Healthy"]);
    expect(states(hook("pre-install"))).toEqual(["Progressing", "Progressing"]);
  });
});

describe("Argo CD's annotations", () => {
  const argo = (stated) => Object.fromEntries(Object.entries(stated).map(([k, v]) => [`argocd.argoproj.io/${k}`, v]));
  const generated = (annotations) => ({ ...job(""), metadata: { generateName: "task-", annotations } });

  test("order hooks by phase and then wave, and leave out those that never run", () => {
    const { manifests } = loaded(
      job("post", argo({ hook: "PostSync", "sync-wave": "-5" })),
      job("second", argo({ hook: "PreSync", "sync-wave": "7" })),
      job("both", argo({ hook: "PreSync,PostSync" })),
      job("during", argo({ hook: "Sync", "sync-wave": "1" })),
      job("skipped", argo({ hook: "Skip" })),
      configMap("ours", {}, { annotations: { ...argo({ "sync-wave": "9" }), "fleetsync.io/wave": "-1" } }),
      settings(),
    );
    expect(orderOf(manifests, "upgrade")).toBe("both second ours settings during post both");
  });

  test("only a hook may have generateName, and two may share one", () => {
    const { manifests, errors } = loaded(
      ...[{ hook: "PreSync" }, { hook: "PostSync" }, {}].map((each) => generated(argo(each))),
    );
    expect(new Set(manifests.map(idOf)).size).toBe(2);
    const applied = manifestsFor("install", manifests).map(({ object }) => Object.keys(asStored(object.metadata)));
    expect(applied.flat().filter((key) => /name/i.test(key))).toEqual(["name", "name"]);
    expect(errors).toMatchObject([{ message: expect.stringContaining("generateName cannot be synced") }]);
  });

  test("a Job that was applied as a plain object keeps its name and time to live until something changes", () => {
    const { manifests } = loaded(job("migrate", argo({ hook: "PreSync" }), {}, { ttlSecondsAfterFinished: 5 }));
    const release = releaseOf(manifests);
    const applied = (event) => planReleases(manifests, { [release.key]: firstRecord(release, event) }).manifests;
    expect(applied("inherited")).toEqual(manifests);
    expect(applied("upgrade")[0].object.metadata.name).toMatch(/^migrate-[0-9a-f]{8}$/);
    expect(applied("upgrade")[0].object.spec.ttlSecondsAfterFinished).toBeUndefined();
  });

  test("what has no effect gets one notice", () => {
    const objects = [
      { "tracking-id": "a" },
      { "tracking-id": "b" },
      { "sync-wave": "soon" },
      { "sync-options": "Prune=false" },
      { "sync-options": "Prune=false,Replace=true" },
      { "sync-wave": "1", hook: "Skip" },
    ];
    const plain = loaded(...objects.map((each, index) => job(`j${index}`, argo(each)))).manifests;
    expect(
      findArgoNotices([...plain, ...chart(job("c", argo({ "sync-wave": "1" })))]).map(({ message }) => message),
    ).toEqual([
      "argocd.argoproj.io/tracking-id has no effect (2 objects)",
      "argocd.argoproj.io/sync-wave must be a whole number, and counts as 0",
      "argocd.argoproj.io/sync-options has no effect, but for Prune=false and Delete=false",
      expect.stringContaining("sync-wave has no effect in a chart"),
    ]);
  });
});
