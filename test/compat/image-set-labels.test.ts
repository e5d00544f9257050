import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadManifests } from "../../src/manifest/load.ts";
import { curateImageSets } from "../../src/subscription/render/image-sets.ts";
import { sharedData } from "../support/shared-data.ts";

function published(branch, channel) {
  const root = sharedData(`imagesets/${branch}`);
  const folder = `clusterImageSets/${channel}`;
  return readdirSync(join(root, folder), { recursive: true })
    .filter((file) => file.endsWith(".yaml"))
    .flatMap((file) => loadManifests(readFileSync(join(root, folder, file)), `${folder}/${file}`).manifests);
}

function relabelled(manifests, changes = {}) {
  const stripped = manifests.map(({ object, origin }) => ({
    origin,
    object: { ...object, ...changes, metadata: { name: object.metadata.name } },
  }));
  return curateImageSets({ manifests: stripped, errors: [], warnings: [], skipped: [] }, { path: "" }).manifests;
}

const labelsOf = (manifests) => manifests.map(({ object }) => object.metadata.labels);

test.each([
  ["release-2.5", "fast", 211],
  ["release-2.5", "stable", 211],
  ["backplane-2.10", "fast", 238],
  ["backplane-2.10", "stable", 234],
])("with its labels stripped, %s's %s is reproduced, by tag or by digest", (branch, channel, size) => {
  const sets = published(branch, channel);
  expect(sets).toHaveLength(size);
  expect(relabelled(sets)).toEqual(sets);
  const spec = { releaseImage: `registry.example/release@sha256:${"0".repeat(64)}` };
  expect(labelsOf(relabelled(sets, { spec }))).toEqual(labelsOf(sets));
});

test("in releases nothing is visible, and a promotion cannot be told from the folder", () => {
  const sets = published("release-2.5", "releases");
  expect(sets).toHaveLength(314);
  expect(labelsOf(relabelled(sets))).toEqual(labelsOf(sets).map((labels) => ({ ...labels, channel: "candidate" })));
});
