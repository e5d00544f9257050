import { createHash } from "node:crypto";
import { gitLimits } from "../../../src/channel/git/limits.ts";
import { limits } from "../../../src/manifest/limits.ts";
import { offlineEnvironment } from "../../../src/subscription/render/environment.ts";
import { Renderer } from "../../../src/subscription/render/renderer.ts";
import { lower, nothingInUse } from "./fixtures.ts";

/** Text that compresses to about half its length, and no further. */
export const noise = (seed, length) =>
  createHash("shake256", { outputLength: length / 2 })
    .update(seed)
    .digest("hex");

export const manifestOf = (name, text) =>
  JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { text } });

/**
 * A repository with a small, two large and a huge manifest, under limits that are lowered to match. `settings` are
 * those of `git upload-pack`.
 */
export async function largeFiles(fixtures, settings) {
  lower(limits, { fileBytes: 50_000 });
  lower(gitLimits, { eagerFileBytes: 5000, objectBytes: 100_000 });
  const huge = noise("huge", 1_000_000);
  const repository = await fixtures.repository({
    "app/small.yaml": manifestOf("small", ""),
    "app/large-1.yaml": manifestOf("large-1", noise("1", 20_000)),
    "app/large-2.yaml": manifestOf("large-2", noise("2", 20_000)),
    "media/huge.yaml": manifestOf("huge", huge),
  });
  for (const [key, value] of Object.entries(settings)) await repository.git("config", `uploadpack.${key}`, `${value}`);
  /** The names of the objects at the tip, or why there are none. */
  const renderAt = async (source, path, commit) => {
    const tree = await source.open(commit ?? (await source.check()).resolve({}), nothingInUse);
    const { problem, manifests } = await new Renderer({ path }, offlineEnvironment({})).render(tree);
    return problem?.message ?? manifests.map(({ object }) => object.metadata.name);
  };
  return { repository, huge, renderAt };
}
