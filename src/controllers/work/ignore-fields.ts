import { toJson } from "../../api/json.ts";
import { isRecord, type KubeObject } from "../../api/object.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import type { ManifestConfig } from "../../api/work/manifest-work.ts";
import type { UpdateStrategy } from "../../apply/shared/sharing.ts";
import { compileJsonPath, compileJsonPointer, type JsonLocation, type JsonPath } from "./json-path.ts";

type Rules = NonNullable<NonNullable<NonNullable<ManifestConfig["updateStrategy"]>["serverSideApply"]>["ignoreFields"]>;

export const ignoreFieldsInvalid = "AppliedManifestSSAIgnoreFieldError";

/** `OnSpokePresent` fields keep their live values, rather than being left out, which would make the server drop them. */
export function compileIgnoreFields(rules: Rules | undefined): UpdateStrategy["leftToOthers"] {
  if (!rules?.length) return undefined;
  let paths: JsonPath[];
  try {
    paths = rules
      .filter(({ condition }) => condition !== "OnSpokeChange")
      .flatMap(({ jsonPaths = [], jsonPointers = [], jqPathExpressions = [] }) => [
        ...jsonPaths.map(compileJsonPath),
        ...jsonPointers.map(compileJsonPointer),
        ...jqPathExpressions.map(compileJq),
      ]);
  } catch (error) {
    throw new Problem(ignoreFieldsInvalid, `ignoreFields: ${messageOf(error)}`, { cause: error });
  }
  return {
    id: toJson(rules),
    adjust: (body, live) => paths.reduce((result, path) => keepLive(result, live, path), body),
  };
}

/** The part of jq that names fields: `.a.b[0]`, `.a[]`, and `.a[] | select(.k == "v") | .b`. */
function compileJq(text: string): JsonPath {
  const path = text
    .replace(/\[\]\??\s*\|\s*select\(\s*(\.[\w.]+)\s*(==|!=)\s*("[^"]*"|[\w.-]+)\s*\)/g, "[?(@$1$2$3)]")
    .replace(/\s*\|\s*(?=\.)/g, "")
    .replace(/\.("[^"]*")/g, "[$1]");
  if (/[|()\s,]/.test(path.replace(/"[^"]*"|\[\?\(@[^\]]*\)\]/g, ""))) {
    throw new Error(
      `the jq expression "${text.slice(0, 200)}" is beyond fields, indexes and select(.key == value); use jsonPaths`,
    );
  }
  return compileJsonPath(path);
}

function keepLive(body: KubeObject, live: KubeObject, path: JsonPath): KubeObject {
  // From the end, so that removing a list item does not move those still to come.
  return path(body).reduceRight(
    (result, { location }) => replaceAt(result, location, liveValueAt(body, live, location)) as KubeObject,
    body,
  );
}

/** The live value at a declared location. List items are matched by name where they have one, as the live list may have grown. */
function liveValueAt(declared: unknown, live: unknown, [key, ...rest]: JsonLocation): unknown {
  if (key === undefined || typeof live !== "object" || live === null) return key === undefined ? live : undefined;
  const child = (declared as Record<string | number, unknown>)[key];
  const isNamedItem = Array.isArray(live) && isRecord(child) && child.name !== undefined;
  const liveChild = isNamedItem
    ? live.find((item) => item?.name === child.name)
    : (live as Record<string | number, unknown>)[key];
  // An item that the cluster does not have yet is being created, and takes its declared value.
  return liveValueAt(child, isNamedItem && !liveChild ? child : liveChild, rest);
}

function replaceAt(root: unknown, [key, ...rest]: JsonLocation, value: unknown): unknown {
  if (key === undefined) return value;
  const child = replaceAt((root as Record<string | number, unknown>)[key], rest, value);
  if (Array.isArray(root))
    return child === undefined ? root.toSpliced(key as number, 1) : root.with(key as number, child);
  return { ...(root as object), [key]: child };
}
