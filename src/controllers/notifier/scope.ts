import { globMatcher } from "../../api/hub-scope.ts";
import { isGitHost, type Notifier, type NotifierScope, notifierEvents, type Subject } from "../../api/notifier.ts";
import type { KubeObject } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { managedClusters } from "../../api/registration/managed-cluster.ts";
import { compileSelector } from "../../api/selector.ts";
import { subscriptions } from "../../api/subscription.ts";

/** Which objects a Notifier hears of, out of the `kinds` that can be read. Throws a Problem if it asks for too much. */
export function notifierScopeOf({ metadata, spec }: Notifier, isTrusted: boolean, kinds: string[]): NotifierScope {
  const own = metadata.namespace ?? "";
  const namespaces = spec.namespaces ?? [isTrusted ? "*" : own];
  if (!isTrusted && namespaces.some((name) => name !== own)) {
    const fact = `"${own}" is not a trusted namespace, so its Notifiers hear only of its own objects`;
    throw new Problem("InvalidNotifier", `${fact}; remove spec.namespaces`);
  }
  const commitStatuses = isGitHost(spec.type);
  if (commitStatuses && spec.events)
    throw new Problem("InvalidNotifier", `${spec.type} gets commit statuses, not events; remove spec.events`);
  compileSelector(spec.selector ?? {}, "spec.selector");
  const isHeard = (kind: string): boolean =>
    commitStatuses ? kind === subscriptions.kind : isTrusted || kind !== managedClusters.kind;
  const { selector } = spec;
  // A Notifier that gets every ClusterFailed has no need of an Unreachable from each Subscription on that cluster.
  const hearsEveryCluster = namespaces.includes("*") && !selector;
  const events = spec.events ?? notifierEvents.filter((event) => !(hearsEveryCluster && event === "Unreachable"));
  return { kinds: kinds.filter(isHeard), namespaces, events, commitStatuses, ...(selector && { selector }) };
}

export interface ScopeMatcher {
  /** By kind and namespace alone, which is all that is known of an object that has gone. */
  covers(subject: Subject): boolean;
  selects(object: KubeObject): boolean;
}

export function matcherOf({ kinds, namespaces, selector = {} }: NotifierScope): ScopeMatcher {
  const hasNamespace = globMatcher(namespaces);
  const hasLabels = compileSelector(selector, "spec.selector");
  // A cluster's namespace on the hub has the cluster's name.
  const covers = ({ kind, namespace, name }: Subject): boolean =>
    kinds.includes(kind) && hasNamespace(namespace ?? name);
  return { covers, selects: (object) => covers(subjectOf(object)) && hasLabels(object.metadata.labels) };
}

export function subjectOf({ kind, metadata: { namespace, name } }: KubeObject): Subject {
  return namespace ? { kind, namespace, name } : { kind, name };
}

/** The record's key for an object. No part can contain a slash. */
export function subjectKey({ kind, namespace = "", name }: Subject): string {
  return `${kind}/${namespace}/${name}`;
}

export function parseSubjectKey(key: string): Subject {
  const [kind = "", namespace, name = ""] = key.split("/");
  return namespace ? { kind, namespace, name } : { kind, name };
}
