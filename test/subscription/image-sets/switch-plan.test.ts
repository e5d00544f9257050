import { expect, test } from "vitest";
import { planSwitch } from "../../../src/subscription/image-sets/switch-plan.ts";
import { imageSet, ocm, subscription } from "../../support/manifests.ts";

const feed = (name, path, options) => {
  const made = subscription(name, "source", { path, namespace: "a", ...options });
  return { ...made, metadata: { ...made.metadata, uid: `${made.metadata.namespace}/${name}` } };
};
const heldBy = (owner) => {
  const set = imageSet("4.1.0", { channel: "fast" });
  return { ...set, metadata: { ...set.metadata, annotations: { [`${ocm}/hosting-subscription`]: owner } } };
};
const outline = ({ target, isNew, others }) =>
  `${isNew ? "create" : "use"} ${target.metadata.name} ${target.metadata.annotations[`${ocm}/git-path`]}, stop ${others.map(({ metadata }) => metadata.name)}`;

const fast = feed("sets-fast-0", "clusterImageSets/fast");
const elsewhere = feed("theirs", "clusterImageSets/fast", { namespace: "b" });

test.each([
  ["stable", [fast], "create sets-stable-0 clusterImageSets/stable, stop sets-fast-0"],
  ["candidate", [fast], "create sets-candidate-0 clusterImageSets/releases, stop sets-fast-0"],
  ["fast", [fast], "use sets-fast-0 clusterImageSets/fast, stop "],
  ["stable", [fast, feed("s", "/clusterImageSets/stable/")], "use s /clusterImageSets/stable/, stop sets-fast-0"],
  ["fast", [feed("top", "clusterImageSets")], "create top-fast clusterImageSets/fast, stop top"],
  [
    "stable",
    [feed("mine", "ocp/fast"), feed("web", "ocp/web"), feed("shop", "shop/stable")],
    "create mine-stable ocp/stable, stop mine",
  ],
])("to %s, case %#", (channel, all, expected) => {
  expect(outline(planSwitch(channel, all, [heldBy("a/mine")]))).toBe(expected);
});

test.each([
  ["../x", [fast], "not a channel's name"],
  ["stable", [feed("shop", "shop/fast")], "no Subscription"],
  ["stable", [fast, elsewhere], "a/sets-fast-0, b/theirs"],
  ["stable", [fast, feed("sets-stable-0", "web")], "reads something else"],
])("to %s is refused, case %#", (channel, all, text) => expect(() => planSwitch(channel, all, [])).toThrow(text));

test("--from settles which is meant", () => {
  expect(planSwitch("stable", [fast, elsewhere], [], elsewhere).others).toEqual([elsewhere]);
});

test("a new Subscription keeps the settings of the old one, and none of its one-off marks", () => {
  const settings = { [`${ocm}/git-branch`]: "release-2.5", "fleetsync.io/visible-newest": "3" };
  const annotations = {
    ...settings,
    [`${ocm}/github-path`]: "clusterImageSets/fast",
    "fleetsync.io/approve-prune": "abc",
  };
  const old = feed("x", undefined, {
    annotations,
    labels: { app: "sets" },
    spec: { packageFilter: { version: "4.x" } },
  });
  const { target } = planSwitch("stable", [old], []);
  expect(target.spec).toEqual(old.spec);
  expect(target.metadata).toEqual({
    name: "x-stable",
    namespace: "a",
    labels: { app: "sets" },
    annotations: { ...settings, [`${ocm}/git-path`]: "clusterImageSets/stable" },
  });
});
