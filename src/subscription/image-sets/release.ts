import semver, { type SemVer } from "semver";
import { valueAt } from "../../api/field-path.ts";
import { imageSetKind, imageSetLabels } from "../../api/image-set-keys.ts";
import { type KubeObject, type ObjectRef, refOf } from "../../api/object.ts";

/** Which OpenShift release a ClusterImageSet stands for. */
export interface ImageSetRelease {
  readonly version: SemVer;
  readonly architecture: string | undefined;
}

/** Each spelling, and the one that release tags use. */
const architectures = new Map([
  ["multi", "multi"],
  ["x86_64", "x86_64"],
  ["x86-64", "x86_64"],
  ["amd64", "x86_64"],
  ["aarch64", "aarch64"],
  ["arm64", "aarch64"],
  ["ppc64le", "ppc64le"],
  ["s390x", "s390x"],
]);
export const architectureNames = [...new Set(architectures.values())];

const architectureSuffix = new RegExp(`(?:-multi)?-(${[...architectures.keys()].join("|")})$`);

export function architectureNamed(text: string): string | undefined {
  return architectures.get(text.toLowerCase());
}

export function isImageSet({ group, kind }: ObjectRef): boolean {
  return kind === imageSetKind.kind && group === imageSetKind.group;
}

/** The image's tag decides. An image named by digest has none, which leaves the label, the name and the file. */
export function releaseOf(set: KubeObject, file = ""): ImageSetRelease | undefined {
  const image = valueAt(set, ["spec", "releaseImage"]);
  const texts = [
    typeof image === "string" ? /:([^:/]+)$/.exec(image.replace(/@.*/, "").slice(-200))?.[1] : undefined,
    set.metadata.labels?.[imageSetLabels.releaseTag],
    refOf(set).name.replace(/-appsub$/, ""),
    file.slice(file.lastIndexOf("/") + 1).replace(/\.\w+$/, ""),
  ];
  const [first, ...others] = texts.flatMap((text) => (typeof text === "string" && parseRelease(text)) || []);
  return first && { ...first, architecture: [first, ...others].find((each) => each.architecture)?.architecture };
}

/** Reads `4.18.3-x86_64`, `img4.18.3-x86-64` or `4.19.0-rc.1-multi`. */
export function parseRelease(text: string): ImageSetRelease | undefined {
  const suffix = architectureSuffix.exec(text);
  const version = semver.parse(text.slice(0, suffix?.index).replace(/^\D*/, ""));
  return version ? { version, architecture: architectures.get(suffix?.[1] ?? "") } : undefined;
}

/** Sets with no version go last. The sort is stable, so equal versions stay in the server's order, by name. */
export function byVersion(
  { release: a }: { release?: ImageSetRelease },
  { release: b }: { release?: ImageSetRelease },
): number {
  return a && b ? a.version.compare(b.version) : Number(!a) - Number(!b);
}
