import semver from "semver";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import {
  type ManagedClustersUpgrade,
  upgradeAnnotations,
  upgradeDefaults,
} from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { UpgradeGoal } from "../../clusterversion/hops.ts";
import { type AnnotatedSettings, annotatedSettingsOf } from "./annotations.ts";
import { type ClusterChooser, compileChooser } from "./selection.ts";
import { durationOf, invalid } from "./values.ts";

/** OLM Subscriptions, as `namespace/name`. */
export interface OperatorChoice {
  /** Undefined means all. */
  readonly include: readonly string[] | undefined;
  readonly exclude: readonly string[];
}

/** A spec with its defaults filled in and its values checked. Times are in milliseconds. */
export interface UpgradeSettings extends AnnotatedSettings {
  readonly clusters: ClusterChooser | undefined;
  readonly canaries: ClusterChooser | undefined;
  readonly platform: UpgradeGoal | undefined;
  readonly operators: OperatorChoice | undefined;
  readonly maxConcurrency: number;
  readonly timeouts: { readonly platform: number; readonly operators: number };
  readonly settle: number;
}

type Spec = NonNullable<ManagedClustersUpgrade["spec"]>;

const defaultSettle = "20s";
const mostListedOperators = 200;
/** Each has a timer in the record, and an object's annotations may not exceed 256 KiB. */
const mostAtOnce = 500;

/** Throws a Problem that names the first bad field. */
export function settingsOf({ metadata, spec = {} }: ManagedClustersUpgrade): UpgradeSettings {
  const strategy = { ...upgradeDefaults, ...spec.upgradeStrategy };
  const field = "spec.upgradeStrategy";
  if (strategy.maxConcurrency < 1) throw invalid(`${field}.maxConcurrency`, strategy.maxConcurrency, "at least 1");
  const platform = platformOf(spec);
  const operators = operatorsOf(spec);
  const annotated = annotatedSettingsOf(metadata.annotations ?? {});
  if (platform && annotated.stream)
    throw new Problem("InvalidSpec", `spec.clusterVersion and ${upgradeAnnotations.stream} are both set; remove one`);
  if (!platform && !operators && !annotated.stream) {
    const remedy = "set spec.clusterVersion, spec.ocpOperators.approveAllUpgrades or spec.ocpOperators.include";
    throw new Problem("InvalidSpec", `there is nothing to upgrade; ${remedy}`);
  }
  const canaries = strategy.canaryClusters && compileChooser(strategy.canaryClusters, `${field}.canaryClusters`);
  // This is what the server leaves of a mistyped selector, and it must not pass for an upgrade without canaries.
  if (strategy.canaryClusters && !canaries)
    throw new Problem("InvalidSpec", `${field}.canaryClusters is empty; set clusters or clusterSelector, or remove it`);
  const { operatorsSettle } = upgradeAnnotations;
  return {
    ...annotated,
    clusters: compileChooser(spec, "spec"),
    canaries,
    platform,
    operators,
    maxConcurrency: Math.min(strategy.maxConcurrency, mostAtOnce),
    timeouts: {
      platform: durationOf(strategy.clusterUpgradeTimeout, `${field}.clusterUpgradeTimeout`),
      operators: durationOf(strategy.operatorsUpgradeTimeout, `${field}.operatorsUpgradeTimeout`),
    },
    settle: durationOf(metadata.annotations?.[operatorsSettle] ?? defaultSettle, `the annotation ${operatorsSettle}`),
  };
}

function platformOf({ clusterVersion }: Spec): UpgradeGoal | undefined {
  if (!clusterVersion) return undefined;
  const { version, channel, upstream, image } = clusterVersion;
  const field = "spec.clusterVersion";
  if (!/^(\d|v1\.)\S*$/.test(version) || !semver.valid(version))
    throw invalid(`${field}.version`, version, "a full version, such as 4.10.8");
  if (channel && /\s/.test(channel))
    throw invalid(`${field}.channel`, channel, "a channel's name, such as stable-4.10");
  if (upstream && !/^https?:\/\/\S+$/.test(upstream)) throw invalid(`${field}.upstream`, upstream, "an HTTP(S) URL");
  if (image && /\s/.test(image)) throw invalid(`${field}.image`, image, "an image reference");
  return { version, channel, upstream, image };
}

function operatorsOf({ ocpOperators = {} }: Spec): OperatorChoice | undefined {
  const listed = (list: "include" | "exclude"): string[] => {
    const entries = ocpOperators[list] ?? [];
    const field = `spec.ocpOperators.${list}`;
    if (entries.length > mostListedOperators)
      throw new Problem(
        "InvalidSpec",
        `${field} has ${entries.length} entries, over the limit of ${mostListedOperators}`,
      );
    for (const [index, entry] of entries.entries()) {
      const bad = (["name", "namespace"] as const).find((key) => !/^[a-z0-9][-a-z0-9.]{0,252}$/.test(entry[key]));
      if (bad) throw invalid(`${field}[${index}].${bad}`, entry[bad], `the exact ${bad} of an OLM Subscription`);
    }
    return [...new Set(entries.map(fullName))].sort();
  };
  const [include, exclude] = [listed("include"), listed("exclude")];
  if (include.length > 0) return { include, exclude };
  return ocpOperators.approveAllUpgrades ? { include: undefined, exclude } : undefined;
}
