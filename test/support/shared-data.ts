import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = process.env.FLEETSYNC_COMPAT_DATA ?? fileURLToPath(new URL("../../../shared/data", import.meta.url));

/** A path in the public CRDs and manifests that the compatibility tests run against. */
export function sharedData(path) {
  if (!existsSync(root)) throw new Error(`no compatibility data at ${root}; set FLEETSYNC_COMPAT_DATA`);
  return join(root, path);
}

/** The original CRDs whose file names match. */
export function originalCrds(pattern) {
  return ["crds/ocm", "crds/openshift"].flatMap((folder) =>
    readdirSync(sharedData(folder))
      .filter((name) => pattern.test(name))
      .map((name) => sharedData(join(folder, name))),
  );
}
