import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { describeRemark } from "../../../src/manifest/manifest.ts";
import { offlineEnvironment } from "../../../src/subscription/render/environment.ts";
import { Renderer } from "../../../src/subscription/render/renderer.ts";
import { configMap } from "../../support/manifests.ts";
import { link, manifest, names, objectsOf, problem, project, render } from "./support.ts";

const named = (...paths) => Object.fromEntries(paths.map((path) => [path, manifest(path)]));

test("YAML and JSON files are read in order, in any case, and other files are not", async () => {
  const files = {
    ...named("app/b/c.YML", "app/a.Yaml", "app/d.yaml.bak", "other/e.yaml"),
    "app/c.JSON": JSON.stringify(configMap("c")),
  };
  expect(await names(files)).toEqual(["app/a.Yaml", "app/b/c.YML", "c"]);
});

test("what is no object, and hook folders, are skipped and listed", async () => {
  const rendering = await render(
    {
      ...named("a.yaml", ".github/b.yaml", "prehook/c.yaml", "deeper/prehook/d.yaml"),
      "values.yaml": "replicas: 2",
      "tsconfig.json": "{ // comment\n}",
      "empty.yaml": "# nothing\n---\n",
    },
    { path: "" },
  );
  expect(objectsOf(rendering).map(({ metadata }) => metadata.name)).toEqual(["a.yaml", "deeper/prehook/d.yaml"]);
  expect(rendering.skipped.map(({ origin }) => origin.file)).toEqual(["prehook", "tsconfig.json", "values.yaml"]);
});

test("an object declared twice names both files, whatever its versions", async () => {
  const widget = (version) => `apiVersion: a.io/${version}\nkind: Widget\nmetadata: {name: w}`;
  expect(await problem({ "app/a.yaml": widget("v1"), "app/b.yaml": `# x\n${widget("v2")}` })).toBe(
    "app/b.yaml:2: Widget w is also declared in app/a.yaml:1; remove one",
  );
});

test.each(["absent", "app/a.yaml/b", "../repository/app", "out"])(
  "the path %s is an error and not an empty one",
  async (path) => {
    const files = { ...named("app/a.yaml", "../beside/b.yaml"), out: link("../beside") };
    await expect(render(files, { path })).rejects.toMatchObject({ reason: "PathNotFound" });
  },
);

test("only the files that changed are read again", async () => {
  const shop = project(named("app/a.yaml", "app/b.yaml"));
  const [a] = (await shop.render()).manifests;
  const { manifests } = await shop.render({ "app/b.yaml": manifest("changed") });
  expect(manifests[0]).toBe(a);
  expect(manifests[1].object.metadata.name).toBe("changed");
});

describe("symlinks", () => {
  test("are followed inside the repository, and what two lead to is read once", async () => {
    const links = { "app/a.yaml": link("../shared/a.yaml"), "app/folder": link("../shared"), "app/up": link(".") };
    expect(await names({ ...named("shared/a.yaml", "shared/b.yaml"), ...links })).toEqual([
      "shared/a.yaml",
      "shared/b.yaml",
    ]);
  });

  test("that lead outside, nowhere or in a circle are errors, unless they are plainly no manifests", async () => {
    const shop = project(named("../private.yaml"));
    const { errors, manifests } = await shop.render({
      "app/absolute.yaml": link(join(shop.parent, "private.yaml")),
      "app/circle.yaml": link("circle.yaml"),
      "app/dots.yaml": link("../../private.yaml"),
      "app/gone": link("nowhere"),
      "app/README.md": link("nowhere"),
    });
    expect(manifests).toEqual([]);
    expect(errors.map((error) => describeRemark(error).split(";")[0])).toEqual([
      "app/absolute.yaml: this symlink leads out of the repository",
      "app/circle.yaml: this symlink leads in a circle",
      "app/dots.yaml: this symlink leads out of the repository",
      "app/gone: this symlink leads nowhere",
    ]);
  });
});

describe(".kubernetesignore", () => {
  const files = named("app/a.yaml", "app/b.yaml", "app/sub/a.yaml");
  test.each([
    ["a.yaml", ["app/b.yaml"]],
    ["/a.yaml", ["app/b.yaml", "app/sub/a.yaml"]],
    ["# note\r\nsub/\r\n", ["app/a.yaml", "app/b.yaml"]],
    ["\ufeff*.yaml\n!b.yaml", ["app/b.yaml"]],
    ["app/sub", ["app/a.yaml", "app/b.yaml"]],
    ["A.YAML", Object.keys(files)],
  ])("%j leaves %j", async (patterns, expected) => {
    expect(await names({ ...files, "app/.kubernetesignore": patterns })).toEqual(expected);
  });

  test("hides broken files, links and builds, and counts only in the subscribed folder", async () => {
    const broken = { "app/bad.yaml": "kind: [", "app/gone": link("nowhere"), "app/chart/Chart.yaml": "" };
    const ignores = {
      "app/.kubernetesignore": "bad.yaml\ngone\nchart",
      ".kubernetesignore": "*",
      "app/sub/.kubernetesignore": "*",
    };
    expect(await names({ ...files, ...broken, ...ignores })).toEqual(Object.keys(files));
  });

  test("is an error if it cannot be read", async () => {
    expect(await problem({ ...files, "app/.kubernetesignore": link("../../x") })).toMatch(/^app\/.kubernetesignore: /);
  });
});

describe("made-up trees", () => {
  const entry = (name, type) => ({ name, type, id: name });
  const renderTree = (list, path = "", read = async () => Buffer.alloc(0)) =>
    new Renderer({ path }, offlineEnvironment({})).render({
      root: entry("", "folder"),
      list: async (folder) => list(folder),
      read,
    });

  test("a submodule that was not read is reported, in the path and as the path", async () => {
    const list = () => [entry("vendor", "submodule")];
    for (const path of ["", "vendor"])
      expect((await renderTree(list, path)).problem.message).toMatch(/^vendor: .*submodule/);
    await expect(renderTree(list, "vendor/app")).rejects.toThrow("inside a submodule");
  });

  test("endless folders are refused", async () => {
    expect((await renderTree(() => [entry("a", "folder")])).problem.message).toContain("nest more than 200 deep");
    const wide = Array.from({ length: 1000 }, (_, index) => entry(`f${index}`, "folder"));
    await expect(renderTree(() => wide)).rejects.toThrow(/more than 500000 files/);
  });

  test("too many objects are refused", async () => {
    const list = Buffer.from(
      `{apiVersion: v1, kind: AList, items: [&a {metadata: {name: a}}${",*a".repeat(100_000)}]}`,
    );
    await expect(
      renderTree(
        () => [entry("a.yaml", "file")],
        "",
        async () => list,
      ),
    ).rejects.toThrow("more than 100000 objects");
  });
});
