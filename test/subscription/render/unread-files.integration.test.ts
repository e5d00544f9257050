import { expect, test } from "vitest";
import { chart, manifest, problem, render } from "./support.ts";

const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"5e".repeat(32)}\nsize 731\n`;
const remarksOf = ({ remarks }) => remarks.map(({ origin, message }) => `${origin.file}: ${message}`);
const generator = "configMapGenerator: [{name: site, files: [font.woff]}]";

test.each([
  ["app/crds.yaml", { "app/a.yaml": manifest("a") }],
  ["app/font.woff", { "app/kustomization.yaml": generator }],
  ["app/templates/b.yaml", chart({ a: manifest("a") })],
  ["app/values.yaml", chart({ a: manifest("a") })],
  ["app/charts/db-1.0.0.tgz", chart({ a: manifest("a") })],
])("an LFS pointer in place of %s refuses the revision", async (file, others) => {
  expect(await problem({ ...others, [file]: pointer })).toContain(`${file}: this is a Git LFS pointer`);
});

test("a chart's file that no template need read is named, and the chart renders", async () => {
  const rendering = await render(chart({ a: manifest("a") }, { files: { "icon.png": pointer } }));
  expect(rendering.manifests).toHaveLength(1);
  expect(remarksOf(rendering)).toEqual([expect.stringMatching(/^app\/icon.png: this is a Git LFS pointer/)]);
});

test("manifests in another language are named once a folder, unless they are ignored", async () => {
  const files = { "app/a.jsonnet": "{}", "app/b.jsonnet": "{}", "app/db/main.cue": "", "app/old/c.jsonnet": "{}" };
  expect(remarksOf(await render({ ...files, "app/.kubernetesignore": "c.jsonnet" }))).toEqual([
    expect.stringMatching(/^app\/a.jsonnet: skipped: Jsonnet is not rendered; commit its output/),
    expect.stringMatching(/^app\/db\/main.cue: skipped: CUE is not rendered/),
  ]);
});
