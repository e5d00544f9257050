import { isDeepStrictEqual } from "node:util";
import { type CustomResourceDefinition, customResourceDefinitions } from "../../api/builtin.ts";
import { crdName, crdOf, isOurCrd } from "../../api/kind.ts";
import { installedKinds } from "../../api/kinds.ts";
import { isRecord, type KubeObject } from "../../api/object.ts";
import { count, firstFew } from "../../api/text.ts";
import { installation, isAdmissionRule } from "../install/manifests.ts";
import { type Check, ok, okIfEmpty, problem, warning } from "./diagnosis.ts";

const reinstall = "fleetsync install";

export const checkCrds: Check = async ({ client }) => {
  const missing: string[] = [];
  const outdated: string[] = [];
  const others: string[] = [];
  const incompatible: string[] = [];
  for (const kind of installedKinds) {
    const name = crdName(kind);
    const live = await client.get(customResourceDefinitions, { name });
    if (!live) missing.push(name);
    else if (!isOurCrd(live)) (serves(live, kind.version) ? others : incompatible).push(`${name} ${kind.version}`);
    else if (!contains(live.spec.versions, crdOf(kind).spec.versions)) outdated.push(name);
  }
  const list = (names: string[]): string => firstFew(names, 3, ", ");
  const found = [
    missing.length > 0 && problem(`missing: ${list(missing)}`, reinstall),
    outdated.length > 0 &&
      problem(`from another release: ${list(outdated)}`, `${reinstall}, with the release that the hub runs`),
    incompatible.length > 0 &&
      problem(`installed by someone else, and not serving: ${list(incompatible)}`, "upgrade what installed them"),
  ].filter((each) => each !== false);
  const shared = others.length > 0 ? `, ${others.length} of them by someone else` : "";
  return okIfEmpty(found, `${count(installedKinds.length, "CRD")} installed${shared}`);
};

export const checkAdmission: Check = async ({ client, discovery }) => {
  const missing = new Set<string>();
  for (const { apiVersion, kind, metadata } of installation(false).filter(isAdmissionRule)) {
    const resource = await discovery.find(apiVersion, kind);
    if (!resource) return [warning(`the cluster does not serve ${kind}`, "upgrade it to Kubernetes 1.30 or later")];
    if (!(await client.get<KubeObject>(resource, metadata))) missing.add(metadata.name);
  }
  if (missing.size === 0) return [ok("the admission policies are in place")];
  return [warning(`missing, so agents and tenants are less confined: ${[...missing].join(", ")}`, reinstall)];
};

function serves({ spec }: CustomResourceDefinition, version: string): boolean {
  return (spec.versions as { name: string; served: boolean }[]).some(({ name, served }) => served && name === version);
}

/** The server drops empty values and adds defaults, so the stored schema need only contain ours. */
function contains(stored: unknown, ours: unknown): boolean {
  if (Array.isArray(ours))
    return ours.every((item, index) => contains((stored as unknown[] | undefined)?.[index], item));
  if (isRecord(ours)) return Object.entries(ours).every(([key, item]) => contains(Object(stored)[key], item));
  return isDeepStrictEqual(stored, ours) || (!ours && stored === undefined) || ours === undefined;
}
