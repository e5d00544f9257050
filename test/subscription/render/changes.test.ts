import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { differenceOf } from "../../../src/api/collections.ts";
import { limits } from "../../../src/manifest/limits.ts";
import { contentOf } from "../../../src/subscription/render/content.ts";
import { offlineEnvironment } from "../../../src/subscription/render/environment.ts";
import { Renderer } from "../../../src/subscription/render/renderer.ts";
import { Transform } from "../../../src/subscription/render/transform.ts";

const newRenderer = () => new Renderer({ path: "" }, offlineEnvironment({}));
const text = (name, more = "") => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${more}`;

/** Like a Git source, it gives the same entry for the same name and content. Content that starts with `->` is a symlink. */
function repository() {
  const entries = new Map();
  const reads = [];
  const entryOf = (name, content) => {
    if (typeof content !== "string") {
      const children = Object.entries(content).sort(([a], [b]) => a.localeCompare(b));
      return { name, type: "folder", id: "", children: children.map((each) => entryOf(...each)) };
    }
    const key = `${name} ${content}`;
    if (!entries.has(key)) entries.set(key, { name, type: content.startsWith("->") ? "symlink" : "file", id: content });
    return entries.get(key);
  };
  const treeOf = (files) => ({
    root: entryOf("", files),
    list: async ({ children }) => children,
    read: async ({ name, id }) => reads.push(name) && Buffer.from(id.replace(/^->/, "")),
  });
  return { treeOf, reads };
}

test("a commit reads only the files that it changed, and the others keep their Manifests", async () => {
  const { treeOf, reads } = repository();
  const renderer = newRenderer();
  const files = { "a.yaml": text("a"), "b.yaml": text("b"), "d.yaml": text("d") };
  const first = await renderer.render(treeOf(files));
  reads.length = 0;
  expect(await renderer.render(treeOf({ ...files, "README.md": "words" }))).toBe(first);

  const second = await renderer.render(treeOf({ ...files, "b.yaml": text("b", "data: {}"), "c.yaml": text("c") }));
  expect(reads).toEqual(["b.yaml", "c.yaml"]);
  expect(second.manifests.map((each) => first.manifests.indexOf(each))).toEqual([0, -1, -1, 2]);
});

test("after any series of commits, a renderer gives what a new one would", async () => {
  const content = fc.constantFrom(
    ...["a", "b", "c", "d", "e", "f"].map((name) => text(name)),
    `${text("g")}---\n${text("h")}`,
    text("i", "  annotations: {argocd.argoproj.io/unknown: x}\n"),
    text("j", "a: 1\na: 2\n"),
    "apiVersion: hive.openshift.io/v1\nkind: ClusterImageSet\nmetadata: {name: k}\nspec: {releaseImage: 'r:4.18.3'}\n",
    "apiVersion: [",
    "other: 1",
    "->b.yaml",
    "->../a.yaml",
  );
  const folder = fc.dictionary(fc.constantFrom("a.yaml", "b.yaml", "c.json", "d.cue"), content, { maxKeys: 3 });
  const extras = fc.record(
    { x: folder, y: folder, z: fc.constant("->x"), ".kubernetesignore": fc.constantFrom("a.yaml", "x/", "z/b.yaml") },
    { requiredKeys: [] },
  );
  const seen = ({ manifests, errors, warnings, skipped }) => [
    manifests,
    errors,
    warnings,
    skipped,
    contentOf(manifests),
  ];
  const property = fc.asyncProperty(fc.array(fc.tuple(folder, extras), { minLength: 2 }), async (commits) => {
    const { treeOf } = repository();
    const renderer = newRenderer();
    for (const [top, others] of commits) {
      const files = { ...top, ...others };
      const anew = await newRenderer().render(repository().treeOf(files));
      expect(seen(await renderer.render(treeOf(files)))).toEqual(seen(anew));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
}, 60_000);

test("files that pass the limit together are refused before any is parsed", async () => {
  const apply = vi.spyOn(Transform.prototype, "apply");
  const bytes = Buffer.alloc(limits.fileBytes, text("a"));
  const files = Array.from({ length: 17 }, (_, index) => ({ name: `${index}.yaml`, type: "file", id: `${index}` }));
  const tree = { root: { name: "", type: "folder", id: "" }, list: async () => files, read: async () => bytes };
  await expect(newRenderer().render(tree)).rejects.toMatchObject({
    reason: "LimitExceeded",
    message: "16.yaml: the manifests come to more than 256 MiB; divide them among Subscriptions",
  });
  expect(apply).not.toHaveBeenCalled();
  apply.mockRestore();
});

test("the difference of two lists turns one into the other, and is the least that does", () => {
  const list = fc.array(fc.nat(5));
  const property = fc.property(list, list, (before, after) => {
    const { removed, added } = differenceOf(before, after);
    expect([...before, ...added].sort()).toEqual([...after, ...removed].sort());
    expect(removed.filter((item) => added.includes(item))).toEqual([]);
  });
  fc.assert(property, { seed: 1 });
});
