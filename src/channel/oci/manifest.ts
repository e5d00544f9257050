import { isRecord } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { parseJson } from "../network/read.ts";
import { isDigest } from "./address.ts";
import { ociLimits } from "./limits.ts";

export interface Layer {
  readonly mediaType: string;
  readonly digest: string;
  readonly size: number;
  /** The name of the file or folder that oras pushed. */
  readonly title?: string;
  readonly isFolder: boolean;
}

export interface OciManifest {
  readonly layers: readonly Layer[];
  /** The archive, if this is a Helm chart. */
  readonly chart?: Layer;
}

/** Indexes are asked for too, or a registry would report one as absent. */
export const manifestTypes = [
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
];

const chartConfig = "application/vnd.cncf.helm.config.v1+json";
/** The second is Helm's before 3.7. */
const chartLayers = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];

export function parseManifest(bytes: Buffer): OciManifest {
  const manifest = parseJson(bytes);
  if (!isRecord(manifest) || !Array.isArray(manifest.layers)) throw invalidArtifact("it is an index, or has no layers");
  if (manifest.layers.length > ociLimits.layers)
    throw new Problem("LimitExceeded", `it has more than ${ociLimits.layers} layers; push the folder, not its files`);
  const layers = manifest.layers.map(layerOf);
  const isChart = isRecord(manifest.config) && manifest.config.mediaType === chartConfig;
  return { layers, chart: isChart ? layers.find(({ mediaType }) => chartLayers.includes(mediaType)) : undefined };
}

function layerOf(descriptor: unknown): Layer {
  const { mediaType, digest, size, annotations } = isRecord(descriptor) ? descriptor : {};
  if (typeof digest !== "string" || !isDigest(digest) || typeof size !== "number" || size < 0)
    throw invalidArtifact("a layer has no size or SHA-256 digest");
  const stated = isRecord(annotations) ? annotations : {};
  const title = stated["org.opencontainers.image.title"];
  return {
    mediaType: String(mediaType),
    digest,
    size,
    title: typeof title === "string" ? title : undefined,
    isFolder: stated["io.deis.oras.content.unpack"] === "true",
  };
}

export function invalidArtifact(why: string): Problem {
  const remedy = "push it again with flux push artifact, oras push or helm push";
  return new Problem("InvalidArtifact", `the artifact cannot be used: ${why}; ${remedy}`);
}
