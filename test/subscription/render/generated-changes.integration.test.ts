import { beforeAll, describe, expect, test } from "vitest";
import { keepGenerated, withoutGenerated } from "../../../src/apply/rules/generated-values.ts";
import { markDifferences } from "../../../src/subscription/render/helm/generated.ts";
import { configMap, yaml } from "../../support/manifests.ts";
import { findTools } from "../../support/plane.ts";
import { chart, objects } from "./support.ts";

beforeAll(findTools, 1_200_000);

const rendered = (templates, values) => objects(chart(templates, { files: { "values.yaml": yaml(values) } }));
const holding = (kind, name, text) =>
  `apiVersion: v1\nkind: ${kind}\nmetadata: {name: ${name}}\n${kind === "Secret" ? "stringData" : "data"}:\n  text: ${text}\n`;
const marked = (...texts) =>
  markDifferences(
    texts.map((text) => [{ object: configMap("c", { text }), origin: { file: "c.yaml" } }]),
    "Chart.yaml",
  )[0].object;

describe("a password whose surroundings change", () => {
  const withPassword = (layout) => marked(layout.replace("$", "fresh111"), layout.replace("$", "fresh222"));

  test("stays the same in both Secrets that hold it", async () => {
    const url = holding("Secret", "app", "postgres://{{ .Values.user }}:{{ $pw }}@db/x");
    const templates = { a: `{{ $pw := randAlphaNum 16 }}\n${holding("Secret", "db", "{{ quote $pw }}")}---\n${url}` };
    const [live, next] = await Promise.all(["ann", "robert"].map((user) => rendered(templates, { user })));
    const text = (object) => Buffer.from(object.data.text, "base64").toString();
    const password = text(live.find(({ metadata }) => metadata.name === "db"));
    expect(next.map((object, at) => text(keepGenerated(object, live[at]))).sort()).toEqual(
      [password, `postgres://robert:${password}@db/x`].sort(),
    );
  });

  test.each([
    ["db://ann:$@old/x", "db://bob:$@new/y"],
    ["pass=$", "password=$"],
    ["mode=standard\npass=$\n", "mode=standard\nsecret=$\n"],
  ])("is found when %j becomes %j", (before, after) => {
    const live = marked(before.replace("$", "kept1234"), before.replace("$", "other123"));
    expect(keepGenerated(withPassword(after), live).data.text).toBe(after.replace("$", "kept1234"));
  });

  test.each([
    ["has another length", marked("db://ann:kept@db", "db://ann:else@db")],
    ["could be either of two", configMap("c", { text: "db://a:kept1234@db db://b:kept5678@db " })],
  ])("fails its object, without being quoted, if it %s", (_, live) => {
    const keep = () => keepGenerated(withPassword("db://bob:$@db"), live);
    expect(keep).toThrow(/^data\.text holds a generated value .* set the value through the chart's values/);
    expect(keep).not.toThrow(/kept|fresh/);
  });

  test("is not mistaken for one that is new to the text", () => {
    const body = marked("first=fresh111\nsecond=fresh222\n", "first=fresh333\nsecond=fresh444\n");
    const live = marked("first=kept1234\n", "first=other123\n");
    expect(keepGenerated(body, live).data.text).toBe("first=kept1234\nsecond=fresh222\n");
  });
});

test("a checksum follows the templates that its workload uses, and no others", async () => {
  const templates = {
    config: `${holding("Secret", "s", "x{{ randAlphaNum 16 }}")}---\n${holding("ConfigMap", "plain", "{{ .Values.near }}")}`,
    other: holding("ConfigMap", "other", "{{ .Values.far }} {{ randAlphaNum 16 }}"),
    web: `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata:
      annotations:
        checksum/config: {{ include (print $.Template.BasePath "/config.yaml") . | sha256sum | quote }}
    spec:
      containers: [{name: web, envFrom: [{secretRef: {name: s}}]}]
`,
  };
  const [first, near, far] = await Promise.all(
    [{}, { near: "b" }, { far: "b" }].map(async (change) => {
      const all = await rendered(templates, { near: "a", far: "a", ...change });
      return all.find(({ kind }) => kind === "Deployment").spec.template.metadata.annotations["checksum/config"];
    }),
  );
  expect(near).not.toBe(first);
  expect(far).toBe(first);
});

test.each([
  ["2025/12/31 23:58:SS", "2026/01/02 04:05:SS"],
  ["Wed Dec 31 23:58:SS 2025", "Fri Jan 2 04:05:SS 2026"],
  ["Wed Dec 31 23:58:SS UTC 2025", "Fri Jan  2 04:05:SS UTC 2026"],
  ["Wed, 31 Dec 2025 23:58:SS UTC", "Fri, 02 Jan 2026 04:05:SS UTC"],
  ["December 31, 2025 at 11:58:SS PM", "January 2, 2026 at 4:05:SS AM"],
  ["31.12.2025 23:58:SS", "02.01.2026 04:05:SS"],
  ["20251231-2358SS", "20260102-0405SS"],
  ["2025-12-31T23:58:SSZ", "2026-01-02T04:05:SSZ"],
  ["23:58:SS", "04:05:SS"],
])("the time %s is kept whole when the chart is built on another day", (then, now) => {
  const [live, body] = [then, now].map((time) =>
    marked(...["10", "11"].map((second) => `build 7 ${time.replace("SS", second)} by ci`)),
  );
  expect(withoutGenerated(body)).toEqual(withoutGenerated(live));
  expect(keepGenerated(body, live).data).toEqual(live.data);
});
