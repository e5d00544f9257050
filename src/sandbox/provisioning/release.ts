import { clusterImageSets } from "../../api/cluster-image-set.ts";
import { type KubeObject, typeMeta } from "../../api/object.ts";
import { releaseOf } from "../../subscription/image-sets/release.ts";

import { versionIn } from "../openshift/releases.ts";

/** No registry is asked, so an image that only an unknown digest names gets this. */
const unknownVersion = "4.19.0";

export function versionOfSet(set: KubeObject): string {
  return releaseOf(set)?.version.version ?? unknownVersion;
}

export function versionOfImage(releaseImage = ""): string {
  return (
    (releaseImage.includes("@") && versionIn(releaseImage)) ||
    versionOfSet({ ...typeMeta(clusterImageSets), metadata: { name: "" }, spec: { releaseImage } })
  );
}
