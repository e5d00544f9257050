import { type ClusterImageSet, clusterImageSets } from "../../api/cluster-image-set.ts";
import { imageSetLabels } from "../../api/image-set-keys.ts";
import { annotations } from "../../api/keys.ts";
import { typeMeta } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import { architectureNames, parseRelease } from "../../subscription/image-sets/release.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObject } from "../output.ts";
import { print } from "../terminal.ts";
import { architectureFlag } from "./list.ts";

interface Flags extends ClusterFlags {
  arch?: string;
  image?: string;
  name?: string;
  channel?: string;
  hidden?: boolean;
  dryRun?: boolean;
  output?: OutputFormat;
}

const releaseRepository = "quay.io/openshift-release-dev/ocp-release";
/** Not the pipeline's manager, whose next apply would drop `do-not-delete` if a Subscription adopted the set. */
const manager = "fleetsync-imagesets";

export async function addCommand(version: string, flags: Flags): Promise<void> {
  const set = imageSetFor(version, flags);
  const { name } = set.metadata;
  await withCluster(flags, async ({ client }) => {
    const live = await client.get(clusterImageSets, { name });
    const owner = live && markOn(live);
    if (owner || (live && live.spec?.releaseImage !== set.spec?.releaseImage)) {
      const why = owner ? `belongs to Subscription ${owner}` : `has the image ${live?.spec?.releaseImage}`;
      throw new Problem("AlreadyExists", `ClusterImageSet ${name} exists and ${why}; choose another --name`);
    }
    const options = { manager, dryRun: flags.dryRun };
    const { resourceVersion } = live?.metadata ?? {};
    const stored = live
      ? await client.patch(clusterImageSets, { name }, { metadata: { ...set.metadata, resourceVersion } }, options)
      : await client.create(clusterImageSets, set, options);
    if (flags.output) return printObject(stored, flags.output);
    const done = live ? "updated" : "added";
    print(`ClusterImageSet ${name} ${flags.dryRun ? `would be ${done}` : done}: ${set.spec?.releaseImage}`);
  });
}

function imageSetFor(text: string, flags: Flags): ClusterImageSet {
  const release = parseRelease(text);
  if (!release) throw new Problem("InvalidVersion", `"${text}" is not a release; give one such as 4.18.3`);
  const architecture = flags.arch === undefined ? release.architecture : architectureFlag(flags.arch);
  if (!architecture) throw new Problem("InvalidFlag", `give --arch, one of ${architectureNames.join(", ")}`);
  if (release.architecture && release.architecture !== architecture)
    throw new Problem("InvalidFlag", `"${text}" is not for --arch ${flags.arch}; leave one of the two out`);
  if (flags.image !== undefined && !/^\S+$/.test(flags.image))
    throw new Problem("InvalidFlag", "--image must be an image reference, with no spaces");

  const tag = `${release.version.version}-${architecture}`;
  return {
    ...typeMeta(clusterImageSets),
    metadata: {
      name: flags.name ?? `img${tag.replaceAll("_", "-").toLowerCase()}`,
      labels: {
        ...(flags.channel && { [imageSetLabels.channel]: flags.channel }),
        [imageSetLabels.visible]: String(!flags.hidden),
        [imageSetLabels.releaseTag]: tag,
      },
      annotations: { [annotations.doNotDelete]: "true" },
    },
    spec: { releaseImage: flags.image ?? `${releaseRepository}:${tag}` },
  };
}
