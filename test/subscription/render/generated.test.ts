import fc from "fast-check";
import { expect, test } from "vitest";
import { keepGenerated, markGenerated, withoutGenerated } from "../../../src/apply/rules/generated-values.ts";
import { markDifferences } from "../../../src/subscription/render/helm/generated.ts";
import { configMap, ocm } from "../../support/manifests.ts";

const marked = (texts) =>
  markDifferences(
    texts.map((text) => [{ object: configMap("c", { text }), origin: { file: "c.yaml" } }]),
    "Chart.yaml",
  )[0].object;

test("passwords stay as they are, and all else follows the chart, wherever they stand in a text", () => {
  const password = fc.stringMatching(/^[A-Za-z0-9]{12,20}$/);
  const passwords = fc.uniqueArray(password, { minLength: 8, maxLength: 8 });
  const layout = fc.constantFrom(
    (a, b, setting) => `first=${a}\nlevel=${setting}\nsecond=${b}\n`,
    (a, b, setting) => `{"first":"${a}","level":"${setting}","second":"${b}"}`,
    (a, b, setting) => `[${setting}]\nkey: ${a}\n\n[other]\nkey: ${b}`,
    (a, b, setting) => `${a}\n${b}\n${setting}`,
    (a, b, setting) => `db://me:${a}@${setting}/name?token=${b}`,
  );
  fc.assert(
    fc.property(passwords, layout, ([a, b, ...fresh], text) => {
      const samples = (setting) => [0, 2, 4].map((at) => text(fresh[at], fresh[at + 1], setting));
      const live = marked([text(a, b, "before"), ...samples("before").slice(1)]);
      expect(withoutGenerated(marked(samples("before")))).toEqual(withoutGenerated(live));
      expect(keepGenerated(marked(samples("after")), live).data.text).toBe(text(a, b, "after"));
    }),
    { seed: 4, numRuns: 200 },
  );
});

test("a password that someone set is kept, whatever it holds", () => {
  const body = marked(["db://me:aaaa1@host/x", "db://me:bbbb2@host/x"]);
  for (const text of ["db://me:p@ss w@rd@host/x", "db://me:12345@@host/x"])
    expect(keepGenerated(body, configMap("c", { text })).data.text).toBe(text);
});

test("a value that is new to the object is generated, or taken from its twin", () => {
  const values = [
    { path: ["data", "password"], spans: [[0, 5]] },
    { path: ["data", "url"], spans: [[3, 8]] },
    { path: ["data", "token"], spans: [[0, 3]] },
  ];
  const body = markGenerated(configMap("c", { password: "fresh", url: "me:fresh@db", token: "new" }), values);
  expect(keepGenerated(body, configMap("c", { password: "old" })).data).toEqual({
    password: "old",
    url: "me:old@db",
    token: "new",
  });
});

test("a hand-written annotation cannot keep another's mark or identity, and a malformed one means nothing", () => {
  const owner = `${ocm}/hosting-subscription`;
  const ours = configMap("c", undefined, { annotations: { [owner]: "us" } });
  const live = configMap("other", undefined, { annotations: { [owner]: "them" } });
  for (const path of [
    ["metadata"],
    ["metadata", "name"],
    ["metadata", "annotations"],
    ["metadata", "annotations", owner],
    [],
    "x",
  ]) {
    const body = markGenerated(ours, [{ path }]);
    expect(keepGenerated(body, live)).toEqual(body);
  }
});
