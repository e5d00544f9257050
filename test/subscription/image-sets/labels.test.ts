import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { releaseOf } from "../../../src/subscription/image-sets/release.ts";
import { channelOfFile } from "../../../src/subscription/image-sets/visibility.ts";
import { curateImageSets } from "../../../src/subscription/render/image-sets.ts";
import { configMap, imageSet, yaml } from "../../support/manifests.ts";
import { objects } from "../render/support.ts";

const set = (tag, folder = "fast", labels = {}) => ({
  object: imageSet(tag, labels),
  origin: { file: `clusterImageSets/${folder}/set.yaml` },
});
const curate = (manifests, { newest, version, cache, mirror } = {}) =>
  curateImageSets(
    { manifests, errors: [], warnings: [], skipped: [] },
    {
      path: "",
      subscription: { annotations: { "fleetsync.io/visible-newest": newest }, spec: { packageFilter: { version } } },
    },
    cache,
    mirror,
  );
const names = (manifests) => manifests.map(({ object }) => object.metadata.name);
const visible = ({ manifests }) => names(manifests.filter(({ object }) => object.metadata.labels.visible === "true"));

const digest = `r.example:5000/release@sha256:${"1".repeat(64)}`;
test.each([
  ["a tag", "r.example:5000/release:4.10.3-x86_64", "img9.9.9", {}, "", "4.10.3 x86_64"],
  ["a tag before a digest", digest.replace("@", ":4.12.0-rc.1-multi@"), "x", {}, "", "4.12.0-rc.1 multi"],
  ["one part of a multi image", "r/release:4.12.1-multi-x86_64", "x", {}, "", "4.12.1 x86_64"],
  ["a digest and a label", digest, "x", { releaseTag: "4.20.1-multi" }, "", "4.20.1 multi"],
  ["a digest and a name", digest, "img4.20.1-x86-64-appsub", {}, "", "4.20.1 x86_64"],
  ["a digest and a file", digest, "x", {}, "fast/4.20/img4.20.1-arm64.yaml", "4.20.1 aarch64"],
  ["a tag that is no version", "r/release:latest", "openshift-v4.9.0", {}, "", "4.9.0 undefined"],
  ["nothing", digest, "nightly", {}, "nightly.yaml", undefined],
])("a release is read from %s", (_name, releaseImage, name, labels, file, expected) => {
  const release = releaseOf({ ...imageSet(name, labels), spec: { releaseImage } }, file);
  expect(release && `${release.version} ${release.architecture}`).toBe(expected);
});

test.each([
  ["clusterImageSets/fast/4.10/a.yaml", "fast"],
  ["stable/4.10/arm/a.yaml", "stable"],
  ["clusterImageSets/releases/4.10/a.yaml", "candidate"],
  ["releases/approved/4.10/a.yaml", "approved"],
  ["clusterImageSets/4.10/a.yaml", undefined],
  ["no label value/a.yaml", undefined],
])("the channel of %s is %s", (file, channel) => expect(channelOfFile(file)).toBe(channel));

describe("visible", () => {
  const tags = ["4.9.9-x86_64", "4.9.10-x86_64", "4.9.8-x86_64", "4.9.11-rc.1-x86_64", "4.10.1-multi", "4.10.2-x86_64"];

  test.each([
    ["fast", undefined, ["4.9.10-x86_64", "4.10.1-multi"]],
    ["stable", undefined, ["4.9.9-x86_64", "4.9.10-x86_64", "4.10.1-multi"]],
    ["releases", undefined, []],
    ["releases", "1", ["4.9.10-x86_64", "4.10.1-multi"]],
    ["fast", "0", []],
  ])("in %s, with visible-newest %s", (folder, newest, expected) => {
    expect(
      visible(
        curate(
          tags.map((tag) => set(tag, folder)),
          { newest },
        ),
      ),
    ).toEqual(expected);
  });

  test("what Git says is kept, unless visible-newest is set", () => {
    const sets = [
      set("4.9.1", "fast", { visible: "true", channel: "mine" }),
      set("4.9.2", "fast", { visible: "false", channel: "mine" }),
    ];
    expect(curate(sets).manifests).toEqual(sets);
    expect(visible(curate(sets, { newest: "1" }))).toEqual(["4.9.2"]);
  });

  test("whatever the order, a shown set is finished and has fewer than N newer ones that could be shown", () => {
    const release = fc.tuple(
      fc.nat(2),
      fc.nat(12),
      fc.constantFrom("", "", "-rc.1"),
      fc.constantFrom("multi", "x86_64", "s390x"),
    );
    const tagOf = ([minor, patch, pre, arch]) => `4.${minor}.${patch}${pre}-${arch}`;
    const property = fc.property(
      fc.uniqueArray(release, { selector: tagOf, maxLength: 30, size: "max" }),
      fc.nat(3),
      (releases, shown) => {
        const competes = ([minor, , pre, arch]) =>
          !pre &&
          (arch === "multi" || !releases.some((other) => other[0] === minor && !other[2] && other[3] === "multi"));
        const newer = ([minor, patch]) =>
          new Set(
            releases
              .filter((other) => competes(other) && other[0] === minor && other[1] > patch)
              .map((other) => other[1]),
          );
        const expected = releases.filter((each) => competes(each) && newer(each).size < shown).map(tagOf);
        expect(
          visible(
            curate(
              releases.map((each) => set(tagOf(each))),
              { newest: String(shown) },
            ),
          ),
        ).toEqual(expected);
      },
    );
    fc.assert(property, { seed: 410, numRuns: 300 });
  });
});

test("a version range filters before ranking, and leaves other kinds and sets with no version", () => {
  const other = { object: configMap("c", {}, { labels: {} }), origin: { file: "c.yaml" } };
  const manifests = [set("4.9.1"), other, set("4.10.1"), set("4.10.2-rc.0"), set("4.10.5"), set("nightly")];
  const curated = curate(manifests, { version: ">=4.10, <4.10.5" });
  expect(names(curated.manifests)).toEqual(["c", "4.10.1", "4.10.2-rc.0", "nightly"]);
  expect(visible(curated)).toEqual(["4.10.1"]);
  expect(curated.warnings).toEqual([{ origin: manifests[5].origin, message: expect.stringContaining("no version") }]);
});

test("a chart's version range does not filter the sets that the chart makes", () => {
  expect(names(curate([set("4.9.1", "chart/templates")], { version: "1.x" }).manifests)).toEqual(["4.9.1"]);
});

test("a bad range or count is refused by name", () => {
  expect(() => curate([set("4.9.1")], { version: "newest" })).toThrow("spec.packageFilter.version");
  expect(() => curate([set("4.9.1")], { newest: "-1" })).toThrow("fleetsync.io/visible-newest");
});

test("a new release changes only the Manifest whose label it takes", () => {
  const sets = [set("4.9.1"), set("4.9.2"), set("4.10.0")];
  const cache = new WeakMap();
  const before = curate(sets, { cache }).manifests;
  const after = curate([...sets, set("4.9.3")], { cache }).manifests;
  expect(before.map((manifest, index) => manifest === after[index])).toEqual([true, false, true]);
  expect(sets[0].object.metadata.labels).toEqual({});
});

test("the mark of a hidden set cannot come from Git", () => {
  const labels = { channel: "fast", visible: "false" };
  const [{ object }] = curate([set("4.9.1", "fast", { ...labels, "fleetsync.io/hidden": "in-use" })]).manifests;
  expect(object.metadata.labels).toEqual(labels);
});

test("a range may leave versions out, and still takes pre-releases", () => {
  const manifests = ["4.10.1", "4.10.2", "4.10.3-rc.0", "4.11.0-rc.1"].map((tag) => set(tag));
  const curated = curate(manifests, { version: ">=4.10, !=4.10.2, != 4.11.x" });
  expect(names(curated.manifests)).toEqual(["4.10.1", "4.10.3-rc.0"]);
});

test("a set inherits neither channel nor visible from its Subscription, though other kinds do", async () => {
  const labels = { channel: "mine", visible: "false", team: "a" };
  const files = { "fast/a.yaml": yaml(imageSet("4.10.1", {})), "fast/b.yaml": yaml(configMap("b")) };
  const [made, other] = await objects(files, { path: "fast", labels });
  expect(made.metadata.labels).toMatchObject({ channel: "fast", visible: "true", team: "a" });
  expect(other.metadata.labels).toMatchObject(labels);
});

test("a mirror replaces the registry of OpenShift's own releases, and the same Manifest comes out again", () => {
  const [own, other] = [set("4.20.1-multi"), set("4.20.2-multi")];
  own.object.spec.releaseImage = "quay.io/openshift-release-dev/ocp-release:4.20.1-multi";
  const options = { mirror: "mirror.example/ocp", cache: new WeakMap() };
  const { manifests } = curate([own, other], options);
  expect(manifests.map(({ object }) => object.spec.releaseImage)).toEqual([
    "mirror.example/ocp:4.20.1-multi",
    other.object.spec.releaseImage,
  ]);
  expect(curate([own, other], options).manifests[0]).toBe(manifests[0]);
});
