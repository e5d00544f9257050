import { type ClusterImageSet, clusterImageSets } from "../../api/cluster-image-set.ts";
import { imageSetLabels } from "../../api/image-set-keys.ts";
import { Problem } from "../../api/problem.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import {
  architectureNamed,
  architectureNames,
  byVersion,
  type ImageSetRelease,
  releaseOf,
} from "../../subscription/image-sets/release.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObjects } from "../output.ts";
import { print, table, warn } from "../terminal.ts";

interface Flags extends ClusterFlags {
  channel?: string;
  arch?: string;
  visible?: boolean;
  hidden?: boolean;
  output?: OutputFormat;
}

interface Listed {
  readonly set: ClusterImageSet;
  readonly release: ImageSetRelease | undefined;
}

export function architectureFlag(text: string): string {
  const architecture = architectureNamed(text);
  if (architecture) return architecture;
  throw new Problem("InvalidFlag", `--arch: "${text}" is not one of ${architectureNames.join(", ")}`);
}

export async function listCommand(flags: Flags): Promise<void> {
  const architecture = flags.arch === undefined ? undefined : architectureFlag(flags.arch);
  const isWanted = ({ set: { metadata }, release }: Listed): boolean => {
    const isVisible = metadata.labels?.[imageSetLabels.visible] === "true";
    return (
      (flags.channel === undefined || metadata.labels?.[imageSetLabels.channel] === flags.channel) &&
      (!architecture || release?.architecture === architecture) &&
      !(isVisible ? flags.hidden : flags.visible)
    );
  };
  await withCluster(flags, async ({ client }) => {
    const all = await client.list(clusterImageSets);
    const found = all
      .map((set) => ({ set, release: releaseOf(set) }))
      .filter(isWanted)
      .sort(byVersion);
    const sets = found.map(({ set }) => set);
    if (flags.output) return printObjects(sets, flags.output);
    if (found.length === 0) return warn("No ClusterImageSets found.");
    print(table([["NAME", "VERSION", "ARCH", "CHANNEL", "VISIBLE", "SUBSCRIPTION", "RELEASE"], ...found.map(row)]));
  });
}

function row({ set, release }: Listed): string[] {
  const { name, labels = {} } = set.metadata;
  const because = labels[imageSetLabels.hidden];
  return [
    name,
    release?.version.version ?? "-",
    release?.architecture ?? "-",
    labels[imageSetLabels.channel] ?? "-",
    `${labels[imageSetLabels.visible] ?? "-"}${because ? ` (${because})` : ""}`,
    markOn(set) ?? "-",
    set.spec?.releaseImage ?? "-",
  ];
}
