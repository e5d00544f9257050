import { expect, test } from "vitest";
import { keepGenerated, markGenerated } from "../../src/apply/rules/generated-values.ts";
import { fieldDiffs } from "../../src/subscription/plan/field-diffs.ts";
import { configMap } from "../support/manifests.ts";

const plain = (url) => configMap("web", url ? { url } : {});
const rendered = (password, host = "old") =>
  markGenerated(plain(`user:${password}@${host}`), [{ path: ["data", "url"], spans: [[5, 5 + password.length]] }]);
const installedByHelm = plain("user:head-and-TAIL@old");
const adopted = keepGenerated(rendered("abcd"), installedByHelm);

test.each([
  ["is no longer generated", adopted, plain("user@new"), "***"],
  ["is removed", adopted, plain(), undefined],
  ["is now generated at its full length", adopted, rendered("abcdefghijklm", "new"), "***"],
  ["has other text around it", adopted, rendered("abcd", "new"), "***"],
  ["has no mark yet", installedByHelm, rendered("abcdefghijklm", "new"), "***"],
])("a plan shows no part of a kept password whose field %s", (_, live, declared, after) => {
  expect(live.data.url).toContain("head-and-TAIL");
  const diffs = fieldDiffs(live, keepGenerated(declared, live), declared);
  expect(JSON.stringify(diffs)).not.toMatch(/head|TAIL/);
  if (after) expect(diffs).toEqual([{ path: "data.url", before: "***", after }]);
  else expect(diffs).toHaveLength(1);
});

test("the text around a password is shown where its mark fits", () => {
  const [live, declared] = [rendered("abcd"), rendered("wxyz", "new")];
  expect(fieldDiffs(live, keepGenerated(declared, live), declared)).toEqual([
    { path: "data.url", before: "user:***@old", after: "user:***@new" },
  ]);
});
