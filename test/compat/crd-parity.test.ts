import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { crdName, crdOf } from "../../src/api/kind.ts";
import { agentKinds, installedKinds } from "../../src/api/kinds.ts";
import { sharedData } from "../support/shared-data.ts";

const files = readdirSync(sharedData("crds"), { recursive: true }).filter((file) => file.endsWith(".yaml"));
const texts = files.map((file) => readFileSync(sharedData(`crds/${file}`), "utf8"));

/** File names follow no one rule, and some of the files are too large to parse for nothing. */
const pairs = [...new Set([...installedKinds, ...agentKinds])].flatMap((kind) => {
  const text = texts.find((candidate) => candidate.split(/\r?\n/).includes(`  name: ${crdName(kind)}`));
  return text ? [[kind.kind, crdOf(kind).spec, parse(text).spec]] : [];
});

const typeOf = (schema) => (schema["x-kubernetes-int-or-string"] ? "int-or-string" : schema.type);
const isOpen = (schema) => schema["x-kubernetes-preserve-unknown-fields"] === true;

/** Where our schema would refuse, prune or default differently what the original stores. */
function shortfalls(original, ours, path = "") {
  if (!ours) return [`${path} is missing`];
  const found = [];
  if (typeOf(ours) !== typeOf(original) && typeOf(ours))
    found.push(`${path} is ${typeOf(ours)}, not ${typeOf(original)}`);
  if (JSON.stringify(original.default) !== JSON.stringify(ours.default) && original.default !== undefined)
    found.push(`${path} lacks the default ${JSON.stringify(original.default)}`);
  if (isOpen(original) && !isOpen(ours)) found.push(`${path} prunes unknown fields`);
  for (const value of (ours.enum && original.enum) ?? [])
    if (!ours.enum.includes(value)) found.push(`${path} refuses ${value}`);

  const children = [
    ...Object.entries(original.properties ?? {}).map(([name, child]) => [`.${name}`, child, ours.properties?.[name]]),
    ["[]", original.items, ours.items],
    [".*", original.additionalProperties, ours.additionalProperties],
  ];
  for (const [step, child, counterpart] of children) {
    if (child && (counterpart || !isOpen(ours))) found.push(...shortfalls(child, counterpart, path + step));
  }
  return found;
}

it("finds the originals", () => {
  expect(pairs.map(([kind]) => kind)).toEqual(
    expect.arrayContaining(["Subscription", "ManagedCluster", "ClusterClaim", "Placement"]),
  );
});

describe.each(pairs)("%s", (_kind, ours, original) => {
  const served = original.versions.filter((version) => version.served);
  const counterpart = ({ name }) => ours.versions.find((version) => version.name === name);

  it("has the original's names, scope and versions", () => {
    const { kind, plural, singular, listKind, shortNames = [] } = original.names;
    expect(ours).toMatchObject({
      group: original.group,
      scope: original.scope,
      names: { kind, plural, singular, listKind },
    });
    expect(ours.names.shortNames ?? []).toEqual(expect.arrayContaining(shortNames));
    const summary = ({ name, storage }) => ({ name, storage });
    expect(ours.versions.map(summary)).toEqual(served.map(summary));
  });

  it.each(served)("has the columns of $name, in their order", (version) => {
    const columns = ({ additionalPrinterColumns = [] }) =>
      additionalPrinterColumns.map(({ name, type, jsonPath }) => ({ name, type, jsonPath }));
    const names = columns(version).map(({ name }) => name);
    expect(columns(counterpart(version)).filter(({ name }) => names.includes(name))).toEqual(columns(version));
  });

  it.each(served)("has every field of $name, with its type and default", (version) => {
    expect(shortfalls(version.schema.openAPIV3Schema, counterpart(version).schema.openAPIV3Schema)).toEqual([]);
  });
});
