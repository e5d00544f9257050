import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

/** The packages that importing a source file loads at once. */
function eagerPackages(entry) {
  const files = new Set([new URL(`../../src/${entry}`, import.meta.url).href]);
  const packages = new Set();
  for (const file of files) {
    for (const [, name] of readFileSync(new URL(file), "utf8").matchAll(/^import (?!type )[^;]*?from "([^"]+)";/gm)) {
      if (name.startsWith(".")) files.add(new URL(name, file).href);
      else packages.add(name);
    }
  }
  return [...packages].filter((name) => ["openpgp", "aws4fetch", "@rgrove/parse-xml", "jose"].includes(name)).sort();
}

test("the libraries for buckets, signatures and Apps load only for a Channel that needs them", () => {
  expect(eagerPackages("channel/bucket/location.ts")).toEqual(["@rgrove/parse-xml", "aws4fetch"]);
  expect([...eagerPackages("channel/sources.ts"), ...eagerPackages("library/remote-source.ts")]).toEqual([]);
});
