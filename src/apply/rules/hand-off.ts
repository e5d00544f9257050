import { isDeepStrictEqual } from "node:util";
import { type FieldPath, formatFieldPath, valueAt, withValueAt } from "../../api/field-path.ts";
import { toJson } from "../../api/json.ts";
import { annotations, labels, listIn } from "../../api/keys.ts";
import { isRecord, type KubeObject, refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { allFields } from "../fields/field-sets.ts";
import { formatListPath, isSelector, parseListPath, replaceAt } from "../fields/list-paths.ts";
import { generatedValuesOf, keepGenerated } from "./generated-values.ts";
import { isSubscription, rulesFor } from "./kinds.ts";
import { declaresTopology, keepTopologyDefaults, passedVersionOf } from "./topology-defaults.ts";

/** Fields that Git sets and that a controller or an operator then changes. Applying again must not undo that. */

const pausePath: FieldPath = ["metadata", "labels", labels.pause];

const onEveryKind: FieldPath[] = [pausePath, ["metadata", "annotations", annotations.hiveReconcilePause]];

/** What a command or the controller writes on a Subscription, and what comes along when a live one is saved to Git. */
const onSubscriptions: FieldPath[] = [
  annotations.manualRefreshTime,
  annotations.approvePrune,
  annotations.approvedSettings,
  annotations.approvedDeletions,
  annotations.approvedStages,
  annotations.promotedRevision,
  annotations.pinnedRevision,
].map((key) => ["metadata", "annotations", key]);

/** Handed off only while an autoscaler holds it. */
export const replicasPath: FieldPath = ["spec", "replicas"];

const recordPath: FieldPath = ["metadata", "annotations", annotations.handedOff];

const topologyRecord = "spec.topology";
/** Unlike the other fields, it takes a later value of Git's on adoption too. */
const topologyVersion = `${topologyRecord}.version`;

export function handOffPaths(object: KubeObject): FieldPath[] {
  const ref = refOf(object);
  return [...onEveryKind, ...(isSubscription(ref) ? onSubscriptions : []), ...(rulesFor(ref).handOff ?? [])];
}

/** An operator's requests to a Subscription. They stand even where the rest of what kubectl added is removed. */
export function requestPaths(object: KubeObject): FieldPath[] {
  return isSubscription(refOf(object)) ? [pausePath, ...onSubscriptions] : [];
}

export function ignoredPaths(stated: Record<string, string> | undefined): FieldPath[] {
  return listIn(stated?.[annotations.ignoreFields]).map(parseListPath);
}

/** Changes to these are never drift. */
export function pathsLeftToOthers(object: KubeObject): FieldPath[] {
  return [...handOffPaths(object), ...ignoredPaths(object.metadata.annotations)];
}

export function checkIgnoredFields(stated: Record<string, string>): void {
  for (const path of ignoredPaths(stated)) {
    const [first, second] = path;
    const isMalformed = path.some((key) => !key || (/[[\]*]/.test(key) && !isSelector(key))) || first?.startsWith("/");
    const isSingleLabel = path.length === 3 && (second === "labels" || second === "annotations");
    const isOurs =
      first === "metadata" ? !isSingleLabel || isMark(path[2]) : first === "kind" || first === "apiVersion";
    if (isMalformed || isOurs) {
      throw new Problem(
        "InvalidManifest",
        `${annotations.ignoreFields} cannot take "${formatListPath(path)}"; give dotted paths such as spec.replicas, ` +
          "enter a list with [name=web] or [*] and not by index, and name within metadata only single labels or annotations of your own",
      );
    }
  }
}

/** A selector on anything but a list would select nothing, and leave the field enforced without a word. */
export function checkIgnoredLists(object: KubeObject): void {
  for (const path of ignoredPaths(object.metadata.annotations)) {
    const list = path.slice(0, Math.max(path.findIndex(isSelector), 0));
    if (list.length > 0 && isRecord(valueAt(object, list))) {
      const advice = `${formatFieldPath(list)} is a map, so name it whole or give one of its keys after a dot`;
      throw new Problem(
        "InvalidManifest",
        `${annotations.ignoreFields} cannot take "${formatListPath(path)}"; ${advice}`,
      );
    }
  }
}

function isMark(key: string | undefined): boolean {
  return key === annotations.hostingSubscription || (key ?? "").startsWith("fleetsync.io/");
}

/** Whether writing `body` over an existing object needs that object's values. */
export function needsLiveValues(body: KubeObject): boolean {
  const declares = (path: FieldPath): boolean => valueAt(body, path) !== undefined;
  const keepsSome = ignoredPaths(body.metadata.annotations).length > 0 || generatedValuesOf(body).length > 0;
  return keepsSome || declaresTopology(body) || [...handOffPaths(body), replicasPath].some(declares);
}

/** What Git said of each hand-off field when we last applied, by path. */
export function recordedValues(live: KubeObject): Record<string, unknown> {
  try {
    const record: unknown = JSON.parse(live.metadata.annotations?.[annotations.handedOff] ?? "{}");
    return isRecord(record) ? record : {};
  } catch {
    return {};
  }
}

/**
 * The body to send. A hand-off field takes Git's value at creation and when that value changes; otherwise the live
 * value is sent back, since leaving the field out would make the server drop it.
 */
export function withHandOffs(
  body: KubeObject,
  live: KubeObject | undefined,
  autoscaled: boolean,
  keep = keepGenerated,
): KubeObject {
  const previous = live ? recordedValues(live) : {};
  const isAdoption = !live?.metadata.labels?.[labels.managed] && Object.keys(previous).length === 0;
  const record: Record<string, unknown> = {};
  let result = live ? keep(body, live) : body;

  if (declaresTopology(body)) {
    const { cluster, declared } = keepTopologyDefaults(result, live, previous[topologyRecord]);
    result = cluster;
    record[topologyRecord] = declared;
    // Earlier releases recorded no version. One in Git that an upgrade has since passed is then not a new order.
    previous[topologyVersion] ??= passedVersionOf(body, live);
  }
  for (const path of [...handOffPaths(body), replicasPath]) {
    const declared = valueAt(body, path);
    if (declared === undefined) continue;
    const name = formatFieldPath(path);
    record[name] = declared;
    const gitChanged = (!isAdoption || name === topologyVersion) && !isDeepStrictEqual(previous[name], declared);
    if (live && !gitChanged && (path !== replicasPath || autoscaled))
      result = withValueAt(result, path, valueAt(live, path));
  }
  for (const path of live ? ignoredPaths(body.metadata.annotations) : []) {
    const fields = live && allFields(live);
    result = replaceAt({ declared: result, live, fields }, path, (field) => field.live) as KubeObject;
  }
  return Object.keys(record).length > 0 ? withValueAt(result, recordPath, toJson(record)) : result;
}
