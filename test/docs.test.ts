import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { createProgram } from "../src/cli/program.ts";

const root = fileURLToPath(new URL("..", import.meta.url));
const read = (page) => readFileSync(join(root, page), "utf8");
const proseOf = (page) => read(page).replace(/^ *```.*?^ *```$/gms, "");

const docs = readdirSync(join(root, "docs"), { recursive: true }).map((file) => join("docs", file));
const pages = [...readdirSync(root), ...docs].filter((file) => file.endsWith(".md"));

function linksOf(page) {
  const prose = proseOf(page).replace(/`[^`\n]*`/g, "");
  return [...prose.matchAll(/\]\(([^)\s]+)\)|(?:src|srcset|href)="([^"]+)"/g)]
    .map(([, inMarkdown, inHtml]) => inMarkdown ?? inHtml)
    .filter((target) => !/^[a-z]+:/.test(target))
    .map((target) => {
      const [path, anchor] = target.split("#");
      return { page, target, anchor, file: path ? join(dirname(page), path) : page };
    });
}

/** As GitHub makes them from headings. */
function anchorsOf(page) {
  return [...proseOf(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );
}

test("every relative link and anchor resolves", () => {
  const links = pages.flatMap(linksOf);
  const resolves = ({ file, anchor }) => existsSync(join(root, file)) && (!anchor || anchorsOf(file).includes(anchor));
  expect(links.length).toBeGreaterThan(pages.length);
  expect(links.filter((link) => !resolves(link)).map(({ page, target }) => `${page}: ${target}`)).toEqual([]);
});

test("the README links every page", () => {
  const linked = ["README.md", ...linksOf("README.md").map(({ file }) => file)];
  expect(pages.filter((page) => !linked.includes(page))).toEqual([]);
});

test("the page of commands has every command, and exactly the flags of run", () => {
  const program = createProgram();
  const namesUnder = (command) =>
    command.commands.flatMap((each) =>
      each.commands.length > 0 ? namesUnder(each).map((name) => `${each.name()} ${name}`) : [each.name()],
    );
  const [commands, flags] = read("docs/commands.md").split("## `fleetsync run`");
  const names = namesUnder(program).filter((name) => !name.startsWith("__"));
  expect(names.filter((name) => !new RegExp(`\`${name}[\` ]`).test(commands))).toEqual([]);

  const { options } = program.commands.find((command) => command.name() === "run");
  expect(new Set(flags.match(/(?<=`)--[a-z-]+/g))).toEqual(new Set(options.map(({ long }) => long)));
});

/** The keys that a file spells out, or builds from a constant such as `const own = "fleetsync.io/"`. */
function keysIn(text) {
  let expanded = text;
  for (const [, name, prefix] of text.matchAll(/const (\w+) = "([a-z.]*fleetsync\.io\/[a-z-]*)"/g))
    expanded = expanded.replaceAll(`\${${name}}`, prefix);
  return expanded.match(/(?:[a-z]+\.)*fleetsync\.io\/[a-z][\w-]*/g) ?? [];
}

test("the page of annotations has exactly the fleetsync.io/ keys of the source, each once", () => {
  const files = ["src", "deploy"].flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true })
      .filter((file) => /\.(ts|yaml)$/.test(file))
      .map((file) => join(folder, file)),
  );
  // An apiVersion, and the prefix that the rollout settings share.
  const isNoKey = (text) => /\/(v\d\w*|rollout-?)$/.test(text);
  const inSource = new Set(files.flatMap((file) => keysIn(read(file))).filter((text) => !isNoKey(text)));
  const listed = read("docs/annotations.md").match(/(?<=^\| `)[^`]+/gm);
  expect(listed.toSorted()).toEqual([...inSource].sort());
});
