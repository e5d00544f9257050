import type { SemVer } from "semver";
import { parse as parseYaml } from "yaml";
import { z } from "zod";
import { parseDuration } from "../../api/duration.ts";
import { listIn } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { type TimeWindow, timeWindow } from "../../api/subscription.ts";
import { upgradeAnnotations as keys } from "../../api/upgrade/managed-clusters-upgrade.ts";
import { parsePruneLimit } from "../../apply/rules/prune-guard.ts";
import { compileRange } from "../../channel/version-range.ts";
import type { Share } from "../../subscription/fleet/rollout/settings.ts";
import { InvalidWindowField, WeeklyWindow } from "../../subscription/schedule/time-window.ts";
import { durationOf, invalid } from "./values.ts";

export interface Stream {
  /** The label `channel` of the ClusterImageSets. */
  readonly channel: string;
  readonly range: string;
  includes(version: SemVer): boolean;
  readonly minAge: number;
  /** The Subscription whose sets count, as `namespace/name` or `name`. */
  readonly subscription: string;
}

/** The settings that the original CRD has no field for. Times are in milliseconds. */
export interface AnnotatedSettings {
  readonly stream: Stream | undefined;
  readonly acknowledged: readonly string[];
  readonly window: TimeWindow | undefined;
  /** The label of a ManagedCluster that gives the window's zone. */
  readonly zoneLabel: string | undefined;
  /** The name of a Placement in the upgrade's namespace. */
  readonly placement: string | undefined;
  readonly soak: number;
  /** Undefined means that failures outside the canaries never stop the run. */
  readonly maxFailures: Share | undefined;
}

type Annotations = Readonly<Record<string, string>>;

const prefix = keys.stream.replace(/stream$/, "");
const known: readonly string[] = Object.values(keys).filter((key) => key.startsWith(prefix));
const companions = [
  [keys.stream, keys.streamRange],
  // Tenants may apply ClusterImageSets, and must not thereby choose when the fleet is upgraded.
  [keys.stream, keys.streamSubscription],
  [keys.streamRange, keys.stream],
  [keys.streamMinAge, keys.stream],
  [keys.streamSubscription, keys.stream],
  [keys.zoneLabel, keys.window],
] as const;
const longestValue = 4096;

/** Throws a Problem. A misspelt key is one, or an upgrade that is meant for the night would start at once. */
export function annotatedSettingsOf(stated: Annotations): AnnotatedSettings {
  const unknown = Object.keys(stated).find((key) => key.startsWith(prefix) && !known.includes(key));
  if (unknown) throw new Problem("InvalidSpec", `the annotation ${unknown} is not one of ${known.join(", ")}`);
  const unpaired = companions.find(([key, needed]) => key in stated && !(needed in stated));
  if (unpaired) throw new Problem("InvalidSpec", `the annotation ${unpaired[0]} needs ${unpaired[1]} beside it`);

  const read = <T>(
    key: string,
    parse: (text: string, field: string) => T | undefined,
    expected: string,
  ): T | undefined => {
    const text = stated[key]?.trim();
    if (text === undefined) return undefined;
    const field = `the annotation ${key}`;
    if (text.length > longestValue) throw invalid(field, text, `at most ${longestValue} characters`);
    const value = parse(text, field);
    if (value === undefined) throw invalid(field, text, expected);
    return value;
  };
  const matching = (pattern: RegExp) => (text: string) => (pattern.test(text) ? text : undefined);
  const wait = (key: string): number =>
    read(key, (text, field) => (parseDuration(text) === 0 ? 0 : durationOf(text, field)), "a duration") ?? 0;

  const channel = read(keys.stream, matching(/^[a-z]+$/), "the channel of ClusterImageSets, such as stable");
  const includes = read(keys.streamRange, rangeIn, 'a version range such as "4.20.x" or ">=4.20, <4.22"');
  const subscription = read(
    keys.streamSubscription,
    matching(/^([a-z0-9-]+\/)?[a-z0-9.-]+$/),
    "a Subscription, as namespace/name",
  );
  return {
    stream:
      channel && includes && subscription
        ? { channel, range: stated[keys.streamRange] ?? "", includes, minAge: wait(keys.streamMinAge), subscription }
        : undefined,
    acknowledged: read(keys.acknowledge, wordsIn, "a list of admin gates, separated by commas") ?? [],
    window: read(
      keys.window,
      windowIn,
      "YAML or JSON in the form of a Subscription's spec.timewindow, with days or hours",
    ),
    zoneLabel: read(keys.zoneLabel, matching(/^[\w./-]+$/), "the key of a label"),
    placement: read(keys.placement, matching(/^[a-z0-9.-]+$/), "the name of a Placement in the upgrade's namespace"),
    soak: wait(keys.soak),
    maxFailures: read(keys.maxFailures, parsePruneLimit, 'a count such as "5" or a percentage such as "10%"'),
  };
}

function rangeIn(text: string, field: string): Stream["includes"] | undefined {
  try {
    return text ? compileRange(text, field) : undefined;
  } catch {
    return undefined;
  }
}

function wordsIn(text: string): string[] | undefined {
  const words = listIn(text);
  return words.every((word) => /^[\w.-]+$/.test(word)) ? words : undefined;
}

const strictWindow = z.strictObject(timeWindow.shape);

function windowIn(text: string, field: string): TimeWindow | undefined {
  try {
    const window = strictWindow.parse(parseYaml(text, { logLevel: "error" }));
    new WeeklyWindow(window);
    return window.daysofweek?.length || window.hours?.length ? window : undefined;
  } catch (error) {
    if (error instanceof InvalidWindowField) throw new Problem("InvalidSpec", `in ${field}, ${error.fault}`);
    if (error instanceof z.ZodError && error.issues[0]?.code === "unrecognized_keys")
      throw new Problem(
        "InvalidSpec",
        `in ${field}, ${error.issues[0].keys[0]} is not one of ${Object.keys(timeWindow.shape).join(", ")}`,
      );
    return undefined;
  }
}
