import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const src = fileURLToPath(new URL("../src", import.meta.url));

/** From the bottom up. A folder imports only from the rows below its own. */
const rows = [
  ["api"],
  ["manifest", "cel", "kube", "verdict"],
  ["channel", "apply", "rollout"],
  ["subscription", "clusterversion"],
  ["controllers"],
  ["runtime", "ui", "sandbox", "library"],
  ["cli"],
];

const folderOf = (path) => /^(controllers\/[^/]+|[^/]+)/.exec(path)[1];
const rowOf = (path) => rows.findIndex((row) => row.includes(path.split("/")[0]));

const files = readdirSync(src, { recursive: true }).filter((file) => file.endsWith(".ts"));
const imports = files.flatMap((file) =>
  [...readFileSync(join(src, file), "utf8").matchAll(/(?:from |import\(?\s*)"([^"]+)"/g)].map(([, specifier]) => ({
    file,
    specifier,
    target: specifier.startsWith(".") ? relative(src, join(src, dirname(file), specifier)) : undefined,
  })),
);

test("every folder has a row", () => {
  expect(files.filter((file) => rowOf(file) < 0)).toEqual([]);
});

test("a folder imports only from the rows below its own", () => {
  const crossing = imports.filter(({ file, target }) => target && folderOf(target) !== folderOf(file));
  expect(crossing.length).toBeGreaterThan(0);
  expect(crossing.filter(({ file, target }) => rowOf(target) >= rowOf(file))).toEqual([]);
});

test.each(["api/", "verdict/"])("%s does no I/O", (folder) => {
  const builtIn = imports.filter(({ file, specifier }) => file.startsWith(folder) && specifier.startsWith("node:"));
  expect(builtIn.filter(({ specifier }) => !["node:crypto", "node:util"].includes(specifier))).toEqual([]);
});

/** One cycle for each import that closes one, as "a > b > a". */
function findCycles(edges) {
  const cycles = [];
  const visited = new Set();
  const visit = (file, path) => {
    if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(" > "));
    if (visited.has(file)) return;
    visited.add(file);
    for (const edge of edges) if (edge.file === file) visit(edge.target, [...path, file]);
  };
  for (const { file } of edges) visit(file, []);
  return cycles;
}

test("the search for cycles finds one, and takes a diamond for none", () => {
  const edges = (...pairs) => pairs.map(([file, target]) => ({ file, target }));
  expect(findCycles(edges("ab", "bc", "cd", "db"))).toEqual(["b > c > d > b"]);
  expect(findCycles(edges("ab", "ac", "bd", "cd"))).toEqual([]);
});

test("every relative import names a source file, so that none escapes these checks", () => {
  expect(imports.filter(({ target }) => target && !files.includes(target))).toEqual([]);
});

test("no import goes in a circle, types and dynamic imports included", () => {
  expect(findCycles(imports.filter(({ target }) => target))).toEqual([]);
});

test("`render` starts without zod, which takes longer to load than a file takes to render", () => {
  const loaded = new Set(["cli/render/action.ts"]);
  for (const file of loaded) {
    const eager = readFileSync(join(src, file), "utf8").matchAll(/^import (?!type )[^;]*?from "(\.[^"]+)";/gm);
    for (const [, specifier] of eager) loaded.add(join(dirname(file), specifier));
  }
  expect(loaded).toContain("subscription/render/renderer.ts");
  expect(imports.filter(({ file, specifier }) => loaded.has(file) && specifier === "zod")).toEqual([]);
});
