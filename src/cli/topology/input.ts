import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { groupBy } from "../../api/collections.ts";
import { describeRef, type KubeObject, refKey, refOf } from "../../api/object.ts";
import { errorCode, messageOf, Problem } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import { classRefOf } from "../../api/topology/cluster.ts";
import { isClusterApi } from "../../api/topology/keys.ts";
import { limits } from "../../manifest/limits.ts";
import { isManifestFile, loadManifests, tooLarge } from "../../manifest/load.ts";
import { describeOrigin, describeRemark, type Loaded, type Manifest } from "../../manifest/manifest.ts";
import { warn } from "../terminal.ts";
import { affectsTopology } from "./effects.ts";

/** Reads files, folders and standard input. Throws a Problem that lists what could not be read. */
export async function readManifests(paths: readonly string[]): Promise<Manifest[]> {
  const loaded: Loaded[] = [];
  for (const path of paths) {
    loaded.push(...(path === "-" ? [loadManifests(await buffer(process.stdin), "stdin")] : loadPath(path)));
  }
  for (const remark of loaded.flatMap(({ warnings }) => warnings)) warn(describeRemark(remark));
  const errors = loaded.flatMap((each) => each.errors.map(describeRemark));
  if (errors.length > 0) throw new Problem("InvalidManifest", firstFew(errors, 10, "\n"));
  return loaded.flatMap(({ manifests }) => manifests);
}

function loadPath(path: string): Loaded[] {
  try {
    const files = statSync(path).isDirectory()
      ? readdirSync(path, { recursive: true, encoding: "utf8" })
          .filter((name) => isManifestFile(name) && !/(^|[\\/])\./.test(name))
          .sort()
          .map((name) => join(path, name))
      : [path];
    return files.map((file) =>
      statSync(file).size > limits.fileBytes ? tooLarge(file) : loadManifests(readFileSync(file), file),
    );
  } catch (error) {
    const why = errorCode(error) === "ENOENT" ? "there is no such file or folder" : messageOf(error);
    throw new Problem("PathNotFound", `cannot read ${path}: ${why}`);
  }
}

/** The one namespace that the input is for, if it says. Only a class that a Cluster names may be in another. */
export function namespaceOf(manifests: readonly Manifest[], flag: string | undefined): string | undefined {
  const objects = manifests.map(({ object }) => object).filter(affectsTopology);
  const ofClasses = new Set(objects.map((object) => classRefOf(object)?.namespace));
  const stated = objects.flatMap((object) => {
    const { namespace } = object.metadata;
    return namespace && (isClusterApi(object, "Cluster") || !ofClasses.has(namespace)) ? [namespace] : [];
  });
  const [namespace, ...others] = new Set(stated);
  if (others.length > 0) {
    throw new Problem(
      "InvalidInput",
      `the input is for several namespaces (${[namespace, ...others].join(", ")}); plan one at a time`,
    );
  }
  if (flag && namespace && flag !== namespace) {
    throw new Problem("InvalidFlag", `--namespace is "${flag}", but the input is for the namespace "${namespace}"`);
  }
  return namespace ?? flag;
}

export function withNamespace({ object }: Manifest, namespace: string): KubeObject {
  return { ...object, metadata: { ...object.metadata, namespace: object.metadata.namespace || namespace } };
}

export function checkIdentities(manifests: readonly Manifest[], namespace: string): void {
  const relevant = manifests.filter(({ object }) => affectsTopology(object));
  for (const duplicates of groupBy(relevant, (manifest) =>
    refKey(refOf(withNamespace(manifest, namespace))),
  ).values()) {
    const ref = refOf(withNamespace(duplicates[0] as Manifest, namespace));
    const places = duplicates.map(({ origin }) => describeOrigin(origin)).join(" and ");
    if (![ref.name, ref.namespace].every((name) => /^[a-z0-9][a-z0-9.-]*$/.test(name))) {
      throw new Problem(
        "InvalidManifest",
        `${places}: metadata.name and namespace need lower-case letters, digits, dashes and dots`,
      );
    }
    if (duplicates.length > 1)
      throw new Problem("DuplicateObject", `${places} declare the same ${describeRef(ref)}; keep one`);
  }
}
