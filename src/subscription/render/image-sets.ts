import type { SemVer } from "semver";
import { groupBy } from "../../api/collections.ts";
import { valueAt, withValueAt } from "../../api/field-path.ts";
import { imageSetLabels } from "../../api/image-set-keys.ts";
import { annotations } from "../../api/keys.ts";
import { refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { mirrored } from "../../api/upgrade/mirror.ts";
import { compileRange } from "../../channel/version-range.ts";
import type { Loaded, Manifest, Remark } from "../../manifest/manifest.ts";
import { type ImageSetRelease, isImageSet, releaseOf } from "../image-sets/release.ts";
import { channelOfFile, newestPerMinor, shownIn } from "../image-sets/visibility.ts";
import type { RenderSpec } from "./render-spec.ts";

interface ImageSet {
  readonly manifest: Manifest;
  /** The same, with the mirror's image. */
  readonly mirroredManifest: Manifest;
  readonly release: ImageSetRelease | undefined;
  readonly channel: string | undefined;
  /** What it last became. The same Manifest comes out while its labels stay the same, since identity keys caches. */
  labelled?: Manifest;
}

export type ImageSetCache = WeakMap<Manifest, ImageSet>;

/** Filters a revision's ClusterImageSets by version, and gives them the labels that Git leaves out. */
export function curateImageSets(
  rendered: Omit<Loaded, "size">,
  spec: RenderSpec,
  cache: ImageSetCache = new WeakMap(),
  mirror?: string,
): Omit<Loaded, "size"> {
  const sets = rendered.manifests
    .filter(({ object }) => isImageSet(refOf(object)))
    .map((each) => read(each, cache, mirror));
  if (sets.length === 0) return rendered;
  const range = rangeOf(spec);
  const newest = visibleNewestOf(spec);

  // For a chart the range is about the chart's own version.
  const taken = sets.filter(
    ({ manifest, release }) => !range || !release || isFromChart(manifest) || range(release.version),
  );
  const visible = new Set(
    [...groupBy(taken, ({ channel }) => channel)].flatMap(([channel, members]) =>
      newestPerMinor(
        members.flatMap(({ release }) => release ?? []),
        newest ?? shownIn(channel),
      ),
    ),
  );
  const warnings: Remark[] = [...rendered.warnings];
  const results = new Map<Manifest, Manifest[]>(sets.map(({ manifest }) => [manifest, []]));
  for (const set of taken) {
    const { manifest, release } = set;
    const written = manifest.object.metadata.labels?.[imageSetLabels.visible];
    const isComputed = written === undefined || newest !== undefined;
    if (!release && (isComputed || range)) warnings.push({ origin: manifest.origin, message: noVersion });
    results.set(manifest, [label(set, release && isComputed ? String(visible.has(release)) : written)]);
  }
  return { ...rendered, warnings, manifests: rendered.manifests.flatMap((each) => results.get(each) ?? each) };
}

const noVersion =
  "this ClusterImageSet states no version, so it is neither filtered nor ranked; " +
  `add the label ${imageSetLabels.releaseTag}, such as 4.18.3-multi`;

function isFromChart({ origin }: Manifest): boolean {
  return /(^|\/)templates\//.test(origin.file);
}

function read(manifest: Manifest, cache: ImageSetCache, mirror: string | undefined): ImageSet {
  const { object, origin } = manifest;
  const set = cache.get(manifest) ?? {
    manifest,
    mirroredManifest: withMirror(manifest, mirror),
    release: releaseOf(object, origin.file),
    channel: object.metadata.labels?.[imageSetLabels.channel] ?? channelOfFile(origin.file),
  };
  cache.set(manifest, set);
  return set;
}

function withMirror(manifest: Manifest, mirror: string | undefined): Manifest {
  const path = ["spec", "releaseImage"];
  const image = valueAt(manifest.object, path);
  if (typeof image !== "string" || mirrored(image, mirror) === image) return manifest;
  return { ...manifest, object: withValueAt(manifest.object, path, mirrored(image, mirror)) };
}

function label(set: ImageSet, visible: string | undefined): Manifest {
  const { mirroredManifest: manifest, channel } = set;
  const fits = ({ object: { metadata } }: Manifest): boolean =>
    metadata.labels?.[imageSetLabels.channel] === channel &&
    metadata.labels?.[imageSetLabels.visible] === visible &&
    metadata.labels?.[imageSetLabels.hidden] === undefined;
  if (fits(manifest)) return manifest;
  if (set.labelled && fits(set.labelled)) return set.labelled;

  const { object } = manifest;
  // A manifest saved from a cluster may bear our mark, which would have a declared set swept away.
  const { [imageSetLabels.hidden]: _mark, ...labels } = object.metadata.labels ?? {};
  if (channel !== undefined) labels[imageSetLabels.channel] = channel;
  if (visible !== undefined) labels[imageSetLabels.visible] = visible;
  set.labelled = { ...manifest, object: { ...object, metadata: { ...object.metadata, labels } } };
  return set.labelled;
}

function rangeOf({ subscription }: RenderSpec): ((version: SemVer) => boolean) | undefined {
  const text = subscription?.spec.packageFilter?.version?.trim();
  return text ? compileRange(text, "spec.packageFilter.version", { includePrerelease: true }) : undefined;
}

function visibleNewestOf({ subscription }: RenderSpec): number | undefined {
  const text = subscription?.annotations[annotations.visibleNewest]?.trim();
  if (!text) return undefined;
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new Problem("InvalidSubscription", `the annotation ${annotations.visibleNewest} must be a count, such as "2"`);
}
