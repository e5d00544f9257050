import { expect, test } from "vitest";
import { Problem } from "../../../src/api/problem.ts";
import { loadManifests } from "../../../src/manifest/load.ts";
import { findDamage } from "../../../src/subscription/fleet/targets/damage.ts";
import { Rendering } from "../../../src/subscription/render/rendering.ts";
import { configMap, yaml } from "../../support/manifests.ts";

const at = (namespace, name = "c") => yaml(configMap(name, {}, { namespace }));
const apart = (...documents) => documents.join("---\n");
const merged = (...documents) => documents.join("");
const notes = "no: object\n";
const revisionOf = (text) => ({ rendering: new Rendering(loadManifests(Buffer.from(text), "a.yaml")) });
const check = (before, after) => findDamage({}, revisionOf(after), async () => before && revisionOf(before), []);

test.each([
  ["a lost separator", apart(at("one"), at("one", "d")), merged(at("one"), at("one", "d")), "one/c"],
  ["one between objects of one name", apart(at("one"), at("two")), merged(at("one"), at("two")), "one/c"],
  ["a file that is overwritten", at("one"), notes, "one/c"],
])("%s is damage", async (_title, before, after, lost) => {
  expect((await check(before, after)).problem.message).toContain(`declared ConfigMap ${lost}, and now lacks it`);
});

test.each([
  ["a removal from a sound file", apart(at("one"), at("two")), at("two")],
  ["a suspect file that has lost nothing", apart(at("one"), at("two")), apart(at("one"), at("two"), notes)],
  ["a move to another namespace in a suspect file", apart(at("one"), notes), apart(at("two"), notes)],
  ["a sound file with no earlier revision", undefined, at("one")],
])("%s is none", async (_title, before, after) => {
  expect(await check(before, after)).toEqual({ unchecked: [] });
});

test.each([notes, merged(at("one"), at("two"))])("with no earlier revision %j stays unchecked", async (text) => {
  expect(await check(undefined, text)).toEqual({ unchecked: ["a.yaml"] });
});

test("a cluster whose earlier rendering failed leaves unchecked only what is not skipped on purpose", async () => {
  const skipped = [{ origin: { file: "patch.yaml" }, message: "skipped: it is for other clusters" }];
  const [earlier, rendered] = [revisionOf(""), revisionOf("")];
  const { rendering } = revisionOf(notes);
  const own = new Rendering({ ...rendering, skipped: [...skipped, ...rendering.skipped] });
  const variants = { for: async (revision) => (revision === earlier ? new Problem("RenderFailed", "broken") : own) };
  expect(await findDamage(variants, rendered, async () => earlier, [{ name: "west" }])).toEqual({
    unchecked: ["a.yaml"],
  });
});
