import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { toJson } from "../../src/api/json.ts";
import { decodeText } from "../../src/manifest/decode.ts";
import { parseDocuments } from "../../src/manifest/documents.ts";
import { isManifestFile } from "../../src/manifest/load.ts";
import { parseBothWays } from "../manifest/parsers.ts";
import { sharedData } from "../support/shared-data.ts";

test("the fast parsers take nearly all public manifests, also as JSON, and read them as the full one does", () => {
  const files = readdirSync(sharedData(""), { recursive: true }).filter(isManifestFile);
  const left = [];
  for (const file of files) {
    const text = decodeText(readFileSync(sharedData(file)));
    const yaml = parseBothWays(text);
    if (!yaml) {
      left.push(file);
      continue;
    }
    const documents = parseDocuments(text).values.map(({ value }) => toJson(value, 1));
    const json = parseBothWays(documents.join("\n"));
    expect([yaml.fast === yaml.full, json.fast === json.full], file).toEqual([true, true]);
  }
  expect(left.length, left.join()).toBeLessThan(files.length / 50);
}, 600_000);
