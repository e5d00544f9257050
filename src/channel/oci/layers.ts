import { Problem } from "../../api/problem.ts";
import { folderOf, folderOfFiles, type PackedFile, type Unpacked } from "../archive/memory-tree.ts";
import { filesInTarball } from "../archive/tarball.ts";
import { unpackChart } from "../helm/archive.ts";
import { helmLimits } from "../helm/limits.ts";
import { tooLarge } from "../network/limits.ts";
import { ociLimits } from "./limits.ts";
import { invalidArtifact, type Layer, type OciManifest } from "./manifest.ts";

export type FetchLayer = (layer: Layer) => Promise<Buffer>;

/** The layer of a chart's archive, refused by its stated size before anything is downloaded. */
export function chartLayerOf({ chart }: OciManifest): Layer {
  if (!chart) throw new Problem("InvalidChart", "it is not a Helm chart; for manifests, use a Channel of type OCI");
  if (chart.size > helmLimits.archiveBytes) throw tooLarge("its archive", helmLimits.archiveBytes);
  return chart;
}

/** A chart is one folder, as it is from any Helm repository. */
export async function unpackChartLayer(name: string, manifest: OciManifest, fetch: FetchLayer): Promise<Unpacked> {
  return folderOf("", [await unpackChart(name, await fetch(chartLayerOf(manifest)))]);
}

/** The files of all the layers. A layer that cannot be read is an error, since to skip it would prune its objects. */
export async function unpackLayers({ layers }: OciManifest, fetch: FetchLayer): Promise<Unpacked> {
  const { packedBytes, unpackedBytes } = ociLimits;
  if (layers.reduce((sum, { size }) => sum + size, 0) > packedBytes) throw tooLarge("the artifact", packedBytes);
  const rules = { ...ociLimits, noun: "artifact", allowsSymlinks: true, refuse: invalidArtifact };
  const files: PackedFile[] = [];
  let size = 0;
  for (const layer of layers) {
    const path = fileNameOf(layer, layers.length === 1);
    const bytes = await fetch(layer);
    for (const file of path === undefined ? await filesInTarball(bytes, rules) : [{ path, bytes }]) {
      size += file.bytes.length;
      if (size > unpackedBytes) throw tooLarge("the unpacked artifact", unpackedBytes);
      if (files.push(file) > ociLimits.files)
        throw new Problem("LimitExceeded", `the artifact has more than ${ociLimits.files} files`);
    }
  }
  if (files.length === 0) throw invalidArtifact("it holds no files");
  return folderOfFiles("", files, invalidArtifact);
}

/** Undefined for an archive. Flux pushes one without a title; oras titles everything, and marks the folders that it packed. */
function fileNameOf({ title, isFolder, mediaType }: Layer, isOnlyLayer: boolean): string | undefined {
  if (title === undefined && !/tar[.+]gzip$/.test(mediaType))
    throw invalidArtifact(`its layer of type ${mediaType} is neither a named file nor a gzipped tar archive`);
  // Beside other files, an archive is more likely a chart's dependency.
  return isFolder || (isOnlyLayer && /\.(tgz|tar\.gz)$/.test(title ?? "")) ? undefined : title;
}
