import { isDeepStrictEqual } from "node:util";
import { valueAt } from "../../../api/field-path.ts";
import type { KubeObject, ObjectRef } from "../../../api/object.ts";
import { groupKind, refKey } from "../../../api/object.ts";
import { allocationsOf, isAlreadyAllocated } from "../../../apply/rules/allocations.ts";
import { definesKind, isCrd, isNamespace } from "../../../apply/rules/kinds.ts";
import { quotesMalformedObject } from "../../../kube/errors.ts";

/**
 * A dry run stores nothing, so the server judges each object without the rest of its revision. These rules find the
 * other step that may change the server's answer. The server's wording is all that they have to go by.
 */

/** One object's creation, change or deletion. */
export interface ObjectStep {
  readonly ref: ObjectRef;
  readonly wave: number;
  readonly before?: KubeObject;
  readonly after?: KubeObject;
}

export interface Rejection extends ObjectStep {
  readonly message: string;
  /** The kind of the parameters of the admission policy that the message names, if it has any. */
  readonly parameterKind?: string;
}

const admissionGroup = "admissionregistration.k8s.io";
const byAdmission = /admission webhook|failed calling webhook|ValidatingAdmissionPolicy|violates PodSecurity/;
const byAuthorization = /User "[^"]*" cannot |attempting to grant RBAC|security context constraint/;
const byLimitRange = /(usage|ratio) per (Container|Pod|PersistentVolumeClaim)|failed quota: .* must specify/;
const absence = /not found|does not exist|doesn't exist|no such|missing/i;

/** The step without which the server may have rejected this one. Later waves do not count, as they wait for it. */
export function findPrerequisite(rejection: Rejection, steps: readonly ObjectStep[]): ObjectStep | undefined {
  const { ref, wave } = rejection;
  // The server starts with the object's own name, which others often share.
  const message = rejection.message.replace(/^\S+ "[^"]*" is forbidden: /, "");
  const words = new Set(message.split(/[^\w.-]+/).flatMap((word) => [word, word.replace(/\.+$/, "")]));
  const nouns = new Set(
    message
      .toLowerCase()
      .replace(/ (?=account|class)/g, "")
      .split(/\W+/),
  );
  const references = new Set(textsIn({ ...(rejection.after ?? rejection.before), metadata: undefined }));
  const isAdmission = byAdmission.test(message);

  const isNamed = (other: ObjectStep): boolean => {
    const { kind, name, namespace } = other.ref;
    if (namespace && ref.namespace && namespace !== ref.namespace && !words.has(namespace)) return false;
    const noun = kind === "ResourceQuota" ? "quota" : kind.toLowerCase();
    const hasKind = [noun, `${noun}s`, `${noun}es`].some((each) => nouns.has(each));
    if (!isAdmission) return hasKind && (words.has(name) || (kind === "StorageClass" && references.has(name)));
    const isOwnName = name === ref.name || name === ref.namespace;
    if (words.has(name) && (!isOwnName || (hasKind && kind !== ref.kind && absence.test(message)))) return true;
    return !other.before && references.has(name) && absence.test(message);
  };
  const explains = (other: ObjectStep): boolean => {
    const { group, kind, namespace } = other.ref;
    if (redefinesKind(other, ref)) return true;
    if (groupKind(ref) === "Service" && isAlreadyAllocated(message)) return freesAllocation(other, rejection);
    // No other object has a say in whether this one fits its schema.
    if (!isAdmission && quotesMalformedObject(message)) return false;
    if (byAuthorization.test(message)) return /authorization|security\.openshift/.test(group);
    if (kind === "LimitRange" && namespace === ref.namespace && byLimitRange.test(message)) return true;
    if (isAdmission && (relabelsNamespace(other, ref) || kind === rejection.parameterKind)) return true;
    return (group === admissionGroup && webhookNames(other).some((name) => words.has(name))) || isNamed(other);
  };
  return steps.find((other) => other.wave <= wave && explains(other) && refKey(other.ref) !== refKey(ref));
}

/** The steps that change the rules for other objects. */
export function ruleChanges(steps: readonly ObjectStep[]): ObjectStep[] {
  return steps.filter(
    ({ ref }) => isCrd(ref) || isNamespace(ref) || ref.group === admissionGroup || groupKind(ref) === "LimitRange",
  );
}

/** The step after which the server may reject an object that it has just accepted. */
export function findNewRule({ ref, wave }: ObjectStep, rules: readonly ObjectStep[]): ObjectStep | undefined {
  const isPod = groupKind(ref) === "Pod";
  const isLimited = isPod || groupKind(ref) === "PersistentVolumeClaim";
  return rules.find((rule) => {
    // Within a wave, admission rules go last.
    if (rule.ref.group === admissionGroup) return rule.wave < wave;
    if (rule.wave > wave) return false;
    if (rule.ref.kind === "LimitRange") return isLimited && rule.ref.namespace === ref.namespace;
    return redefinesKind(rule, ref) || (isPod && relabelsNamespace(rule, ref));
  });
}

function redefinesKind({ ref, before, after }: ObjectStep, object: ObjectRef): boolean {
  return isCrd(ref) && definesKind(after, object) && !isDeepStrictEqual(before?.spec, after?.spec);
}

function relabelsNamespace({ ref, before, after }: ObjectStep, object: ObjectRef): boolean {
  const isOwn = isNamespace(ref) && ref.name === object.namespace;
  return isOwn && !isDeepStrictEqual(before?.metadata.labels, after?.metadata.labels);
}

function freesAllocation({ ref, before, after }: ObjectStep, rejection: Rejection): boolean {
  if (groupKind(ref) !== "Service" || !before || !after || !rejection.after) return false;
  const [kept, wanted] = [allocationsOf(after), allocationsOf(rejection.after)];
  return allocationsOf(before).some((each) => wanted.includes(each) && !kept.includes(each));
}

function webhookNames({ before }: ObjectStep): string[] {
  return [before?.webhooks ?? []].flat().map((webhook) => String(valueAt(webhook, ["name"])));
}

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(textsIn) : [];
}
