import { type FieldPath, formatFieldPath } from "../../../api/field-path.ts";
import { type KubeObject, type ObjectRef, refKey, refOf } from "../../../api/object.ts";
import { firstFew } from "../../../api/text.ts";
import { unknownFields } from "../../../api/topology/cluster.ts";
import { isPausedInClusterApi } from "../../../api/topology/keys.ts";
import { changedFields, type FieldChange } from "../../../apply/fields/diff.ts";
import { describeWait } from "../condition.ts";
import type { MachineGroup } from "../decision/builder.ts";
import type { TopologyDecision } from "../decision/decide.ts";
import { describeExternalPatches } from "../decision/external-patches.ts";
import { comparable, predict } from "../decision/predict.ts";
import { machineSourcesOf } from "../decision/references.ts";
import { uncheckedVariableRules } from "../decision/values.ts";

export const actions = ["created", "modified", "deleted"] as const;

export interface ObjectChange {
  readonly action: (typeof actions)[number];
  readonly ref: ObjectRef;
  readonly before?: KubeObject;
  readonly after?: KubeObject;
  /** For a template that is rotated: the name of the one whose place it takes. */
  readonly replaces?: string;
  /** Against the object as it is, or against the template that it replaces. */
  readonly fields: readonly FieldChange[];
}

export interface Replacement {
  /** "the control plane", or a worker's name in the topology. */
  readonly machines: string;
  readonly why: string;
  /** The machines are replaced later, when their upgrade starts. */
  readonly later: boolean;
}

/** What a change does to one Cluster. With a problem, it does nothing. */
export interface TopologyEffect {
  readonly cluster: { readonly namespace: string; readonly name: string };
  readonly changes: readonly ObjectChange[];
  readonly replacements: readonly Replacement[];
  readonly notes: readonly string[];
  /** The external patches that were left out, which make the rest a partial result. */
  readonly skippedPatches?: readonly string[];
  readonly problem?: string;
}

/** `declared` is the Cluster to compare with, and `earlier` what was desired before the change. */
export function effectOf(
  decision: TopologyDecision,
  declared: KubeObject,
  earlier: readonly KubeObject[],
): TopologyEffect {
  const { current, groups, topology, shim } = decision;
  const before = new Map(earlier.map((object) => [refKey(refOf(object)), object]));
  const compare: Compare = (live, desired) =>
    modification(live, predict(live, desired, before.get(refKey(refOf(live)))));
  const predecessors = new Map(groups.flatMap((group) => predecessorsIn(group, decision)));

  const changeOf = (desired: KubeObject): ObjectChange[] => {
    const live = current.find(refOf(desired));
    if (live) return desired === shim ? [] : [compare(live, desired)];
    const old = predecessors.get(desired);
    const fields = old ? compare(old, desired).fields : [];
    return [{ action: "created", ref: refOf(desired), after: desired, replaces: old?.metadata.name, fields }];
  };
  const changes = [
    ...decision.desired.flatMap(changeOf),
    modification(declared, decision.cluster),
    ...decision.deleted.map(
      (object): ObjectChange => ({ action: "deleted", ref: refOf(object), before: object, fields: [] }),
    ),
  ].filter(({ action, fields }) => action !== "modified" || fields.length > 0);

  return {
    cluster: { namespace: topology.namespace, name: topology.name },
    changes: changes.sort(inTableOrder),
    replacements: groups.flatMap((group) => replacementIn(group, predecessors, compare) ?? []),
    notes: notesOn(decision),
    skippedPatches: describeExternalPatches(decision.clusterClass),
  };
}

type Compare = (live: KubeObject, desired: KubeObject) => ObjectChange;

function modification(before: KubeObject, after: KubeObject): ObjectChange {
  return {
    action: "modified",
    ref: refOf(before),
    before,
    after,
    fields: changedFields(comparable(before), comparable(after)),
  };
}

/** Each source of a group's machines, with the one that has its place now. */
function predecessorsIn(
  { sources, live }: MachineGroup,
  { current }: TopologyDecision,
): Array<[KubeObject, KubeObject]> {
  return machineSourcesOf(live).flatMap((ref, index): Array<[KubeObject, KubeObject]> => {
    const [source, old] = [sources[index], current.find(ref)];
    return source && old ? [[source, old]] : [];
  });
}

/** What Cluster API passes on to running machines, or what concerns only how many there are and how they roll. */
const inPlace =
  /^(metadata|replicas|readinessGates|minReadySeconds|deletion|node\w+Timeout|rollout\w*|strategy|remediation\w*|machineNaming\w*|selector|clusterName|failureDomains)$/;

function replacesMachines(path: FieldPath): boolean {
  const own = path.find((key) => !["spec", "template", "machineTemplate"].includes(key));
  const isSameTarget = /Ref$/.test(path.at(-2) ?? "") && path.at(-1) !== "name";
  return own !== undefined && !inPlace.test(own) && !isSameTarget;
}

function replacementIn(
  group: MachineGroup,
  predecessors: ReadonlyMap<KubeObject, KubeObject>,
  compare: Compare,
): Replacement | undefined {
  const { live, holder, sources, name, wait } = group;
  if (!live || live.metadata.deletionTimestamp) return undefined;
  const reasons = compare(live, holder).fields.flatMap(({ path, before, after }) => {
    if (!replacesMachines(path)) return [];
    if (path.at(-1) === "version") return [`the version goes from ${before} to ${after}`];
    if (path.at(-2) === "infrastructureRef") return ["the machine template changes"];
    return [path.at(-2) === "configRef" ? "the bootstrap template changes" : `${formatFieldPath(path)} changes`];
  });
  for (const source of group.role === "machinePools" ? sources : []) {
    const old = predecessors.get(source);
    const isEdited = old && compare(old, source).fields.some(({ path }) => path[0] === "spec");
    if (isEdited) reasons.push(`its ${source.kind} changes, where the provider rolls a pool for that`);
  }
  // A control plane that waits is still declared at its present version, but the new one will replace its machines.
  if (wait && group.role === "controlPlane") reasons.unshift("the version changes");
  return reasons.length > 0
    ? { machines: name, why: firstFew(reasons, 3, ", "), later: wait !== undefined }
    : undefined;
}

function notesOn({ topology, clusterClass, groups, retained, deleted, current }: TopologyDecision): string[] {
  const dropped = current.workers.filter(({ object }) => deleted.includes(object));
  const lostPatches = clusterClass.patches.filter(({ definitions = [] }) =>
    definitions.some(({ jsonPatches }) =>
      jsonPatches.some(({ path }) => !/^\/spec(\/template(\/spec(\/.*)?)?)?$/.test(path)),
    ),
  );
  return [
    ...(isPausedInClusterApi(topology.cluster)
      ? ["the Cluster is paused, so none of this happens until it is resumed"]
      : []),
    ...unknownFields(topology).map((field) => `${field} is no field that fleetsync knows, and is ignored`),
    ...dropped.map(({ name }) => `${name} is no longer in the topology, and its machines go with it`),
    ...groups.filter(({ wait }) => wait).map(describeWait),
    ...retained.map(({ kind, metadata }) => `${kind} ${metadata.name} stays until no MachineSet refers to it`),
    ...lostPatches.map(({ name }) => `patch "${name}" has no effect outside /spec/template/spec`),
    ...uncheckedVariableRules(topology, clusterClass),
  ];
}

function inTableOrder(a: ObjectChange, b: ObjectChange): number {
  const [first, second] = [a, b].map(({ action, ref }) => `${actions.indexOf(action)} ${ref.kind} ${ref.name}`);
  return (first as string) < (second as string) ? -1 : 1;
}
