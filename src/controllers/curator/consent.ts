import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import { curatorAnnotations } from "../../api/curator/keys.ts";
import { listIn } from "../../api/keys.ts";

/** What a user has allowed for one version, beyond what the cluster recommends. Each needs an annotation of its own. */
export interface Consent {
  readonly allowsNotRecommended: boolean;
  readonly image: string | undefined;
  readonly force: boolean;
}

export function consentFor({ metadata }: ClusterCurator, version: string): Consent {
  const stated = metadata.annotations ?? {};
  const pair = listIn(stated[curatorAnnotations.releaseImages]).find((each) => each.startsWith(`${version}=`));
  return {
    allowsNotRecommended: stated[curatorAnnotations.allowNotRecommended] === "true",
    image: pair?.slice(version.length + 1),
    force: listIn(stated[curatorAnnotations.forceVersions]).includes(version),
  };
}

export function validateConsent({ metadata }: ClusterCurator): string | undefined {
  const key = curatorAnnotations.releaseImages;
  const isMalformed = listIn(metadata.annotations?.[key]).some((pair) => !/^\d+\.\d+\.\d[\w.-]*=[^\s=]+$/.test(pair));
  return isMalformed ? `the annotation ${key} must list VERSION=IMAGE, with commas between` : undefined;
}

export function notOffered(version: string, isConditional: boolean): string {
  const why = isConditional
    ? `${version} is not recommended for this cluster; to go ahead, set the annotation ${curatorAnnotations.allowNotRecommended}: "true"`
    : `${version} is not among the cluster's available updates; ${howToNameImage(version)}`;
  return `Provided version is not valid: ${why}`;
}

export function howToNameImage(version: string): string {
  return `to go ahead, name its image in the annotation ${curatorAnnotations.releaseImages}: ${version}=REPOSITORY@DIGEST`;
}
