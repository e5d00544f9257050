import { groupBy } from "../../api/collections.ts";
import { type FieldPath, formatFieldPath, valueAt } from "../../api/field-path.ts";
import { digestOf } from "../../api/json.ts";
import { annotations, fieldManager, mergeManager, workManager } from "../../api/keys.ts";
import type { FieldSet, KubeObject, ManagedFieldsEntry } from "../../api/object.ts";
import { pathsLeftToOthers, recordedValues, replicasPath } from "../rules/hand-off.ts";
import { keepMarks } from "../rules/keep-marks.ts";
import { reconcileOptionOf } from "../rules/ownership.ts";
import { leaves, members, union, withoutField } from "./field-sets.ts";
import { membersAt } from "./list-paths.ts";

/** Reads and rewrites `managedFields`, the server's record of who set each field. */

export const entriesOf = (object: KubeObject): ManagedFieldsEntry[] => object.metadata.managedFields ?? [];
const owns = (entry: ManagedFieldsEntry, path: FieldPath): boolean =>
  valueAt(entry.fieldsV1, members(path)) !== undefined;
export const isAppliedBy = (entry: ManagedFieldsEntry, manager: string): boolean =>
  entry.manager === manager && entry.operation === "Apply" && !entry.subresource;
const isOurs = (entry: ManagedFieldsEntry): boolean => isAppliedBy(entry, fieldManager);
export const isKubectl = (entry: ManagedFieldsEntry): boolean => entry.manager?.startsWith("kubectl") ?? false;

export function hasOurFields(object: KubeObject): boolean {
  return entriesOf(object).some(isOurs);
}

export function fieldsAppliedBy(object: KubeObject, manager: string): FieldSet {
  return entriesOf(object).find((entry) => isAppliedBy(entry, manager))?.fieldsV1 ?? {};
}

/** We set `spec.replicas`, for a sole owner or for a work. */
export function hasAppliedReplicas(object: KubeObject): boolean {
  return entriesOf(object).some(
    (entry) => (isOurs(entry) || entry.manager?.startsWith(workManager)) && owns(entry, replicasPath),
  );
}

/** Flux's and Argo CD's, and our own from a client-side apply that was cut short. */
const formerAppliers = [
  "kustomize-controller",
  "helm-controller",
  "argocd-controller",
  "argocd-application-controller",
  mergeManager,
];

/** Under the same names, those programs also keep finalizers and status on objects of their own kinds. */
export function isFormerApplier(entry: ManagedFieldsEntry, object: KubeObject): boolean {
  if (!formerAppliers.includes(entry.manager ?? "") || entry.subresource || owns(entry, ["status"])) return false;
  return leaves(takeable(entry, object)).length > 0;
}

const markPath = ["metadata", "annotations", annotations.hostingSubscription];

/** The fields of whoever wrote the ownership mark. */
export function markedFields(object: KubeObject): FieldSet {
  return entriesOf(object).find((entry) => owns(entry, markPath))?.fieldsV1 ?? {};
}

export function ownsMark(object: KubeObject): boolean {
  return entriesOf(object).some((entry) => isOurs(entry) && owns(entry, markPath));
}

/** The `managedFields` in which our fields have passed to another applier. Undefined if we have none. */
export function handEntriesTo(object: KubeObject, manager: string): ManagedFieldsEntry[] | undefined {
  return reassign(object, entriesOf(object).filter(isOurs), manager);
}

/** Autoscalers write through the scale subresource. So does `kubectl scale`, but that is a hand edit. */
export function isAutoscaled(object: KubeObject): boolean {
  return entriesOf(object).some(
    (entry) => entry.subresource === "scale" && !isKubectl(entry) && owns(entry, replicasPath),
  );
}

/**
 * A hash of the fields we own. When anyone changes or removes one of them it leaves our entry, so the hash
 * shows drift from metadata alone, and is blind to defaults and to other managers' fields.
 */
export function fingerprint(object: KubeObject): string {
  const ours = entriesOf(object).find(isOurs);
  const leftToOthers = pathsLeftToOthers(object);
  const declaresReplicas = formatFieldPath(replicasPath) in recordedValues(object);
  const ignoresReplicas = leftToOthers.some((path) => path.every((key, index) => key === replicasPath[index]));
  const lostReplicas =
    declaresReplicas && !ignoresReplicas && !(ours && owns(ours, replicasPath)) && !isAutoscaled(object);
  const handEdits =
    reconcileOptionOf(object.metadata.annotations) === "replace"
      ? entriesOf(object).flatMap((entry) =>
          isKubectl(entry) && !entry.subresource ? leaves(takeable(entry, object)) : [],
        )
      : [];
  return digestOf([leaves(ours?.fieldsV1 ?? {}, [...leftToOthers, replicasPath]), lostReplicas, handEdits]);
}

/** The manager that most recently wrote to the object, apart from us and status writers. */
export function lastEditor(object: KubeObject): string | undefined {
  const others = entriesOf(object).filter(
    (entry) => !isOurs(entry) && entry.subresource !== "status" && entry.manager !== "work-agent",
  );
  return others.sort((a, b) => (a.time ?? "").localeCompare(b.time ?? "")).at(-1)?.manager;
}

export interface Absorption {
  readonly manager: string;
  /** What was added with kubectl goes, however long the object has been ours. */
  readonly replaces?: boolean;
  readonly except: readonly FieldPath[];
}

/**
 * The `managedFields` in which the fields of kubectl, Helm, Flux, Argo CD and OCM have become ours, so that the next apply
 * removes those that Git does not declare. Undefined when there is nothing to take. An object that comes from one of
 * our works was adopted long ago, so what was added to it with kubectl stays.
 */
export function absorbEntries(
  object: KubeObject,
  { manager, replaces, except }: Absorption,
): ManagedFieldsEntry[] | undefined {
  const isAdoption = !entriesOf(object).some((entry) => isAppliedBy(entry, manager));
  // OCM's manager name varies with its build, but it is always the one that wrote the ownership mark.
  const isPredecessor = (entry: ManagedFieldsEntry): boolean =>
    (isAdoption && (entry.manager === "helm" || owns(entry, markPath))) || isFormerApplier(entry, object);
  const isFromWork = entriesOf(object).some((entry) => entry.manager === workManager && owns(entry, markPath));
  const takesKubectl = replaces || (isAdoption && !isFromWork);
  const taken = entriesOf(object).filter(
    (entry) => !entry.subresource && ((takesKubectl && isKubectl(entry)) || isPredecessor(entry)),
  );
  return reassign(object, taken, manager, except);
}

/** The `managedFields` with every entry in one version. Entries that differed only in their version become one. */
export function entriesInVersion(object: KubeObject, apiVersion: string): ManagedFieldsEntry[] {
  const alike = groupBy(
    entriesOf(object),
    ({ manager, operation, subresource }) => `${manager} ${operation} ${subresource}`,
  );
  return Array.from(alike.values(), (entries) => ({
    ...entries.at(-1),
    apiVersion,
    fieldsV1: entries.map(({ fieldsV1 = {} }) => fieldsV1).reduce(union),
  }));
}

/** The `managedFields` with some entries' fields, apart from those at `except`, given to an applier. */
export function reassign(
  object: KubeObject,
  taken: readonly ManagedFieldsEntry[],
  manager: string,
  except: readonly FieldPath[] = [],
): ManagedFieldsEntry[] | undefined {
  if (taken.length === 0) return undefined;
  const own = entriesOf(object).find((entry) => isAppliedBy(entry, manager));
  const fieldsV1 = taken.map((entry) => takeable(entry, object, except)).reduce(union, own?.fieldsV1 ?? {});
  const { apiVersion, time } = own ?? (taken[0] as ManagedFieldsEntry);
  return [
    ...entriesOf(object).filter((entry) => entry !== own && !taken.includes(entry)),
    { manager, operation: "Apply", apiVersion, time, fieldsType: "FieldsV1", fieldsV1 },
  ];
}

/** An entry's fields, less the safeguards that must outlast us whoever set them. */
export function takeable(entry: ManagedFieldsEntry, object: KubeObject, except: readonly FieldPath[] = []): FieldSet {
  const safeguards: FieldPath[] = [
    ["metadata", "finalizers"],
    ["metadata", "ownerReferences"],
    // Removing it would restart the pods once more.
    ["spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"],
    ...[...Object.keys(keepMarks), annotations.guard].map((key) => ["metadata", "annotations", key]),
    ["metadata", "annotations", annotations.approvePrune],
    ["metadata", "annotations", annotations.manualRefreshTime],
    ...pathsLeftToOthers(object),
    ...except,
  ];
  const { fieldsV1 = {} } = entry;
  return safeguards.flatMap((path) => membersAt(fieldsV1, path)).reduce(withoutField, fieldsV1);
}
