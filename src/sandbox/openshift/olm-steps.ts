import { isDeepStrictEqual } from "node:util";
import { asStored, digestOf } from "../../api/json.ts";
import { type KubeObject, typeMeta } from "../../api/object.ts";
import {
  type ClusterServiceVersion,
  clusterServiceVersions,
  type InstallPlan,
  installPlans,
  type OperatorSubscription,
} from "../../api/upgrade/olm.ts";
import { requestedFailureOf, simulatedLabel } from "./simulation.ts";

/** OLM resolves a whole namespace at a time. In the simulated catalog, every package has the same three versions. */

export interface Namespace {
  readonly subscriptions: readonly OperatorSubscription[];
  readonly plans: readonly InstallPlan[];
  readonly serviceVersions: readonly ClusterServiceVersion[];
}

/** `create` also writes the object's status. */
export type Write = { readonly verb: "create" | "status" | "delete"; readonly object: KubeObject };

const catalog = ["v1.0.0", "v1.1.0", "v1.2.0"];
const plansKept = 5;

export function versionsOf(name: string): string[] {
  return catalog.map((version) => `${name}.${version}`);
}

export function serviceVersionOf(
  namespace: string | undefined,
  name: string,
  phase: string,
  replaces?: string,
): KubeObject {
  const metadata = { name, namespace, labels: simulatedLabel };
  return { ...typeMeta(clusterServiceVersions), metadata, spec: { replaces }, status: { phase } };
}

/** The writes of the next step. There are none once the namespace is at rest, or waits for an approval. */
export function nextOlmWrites(namespace: Namespace, now: string): Write[] {
  for (const step of [reportOnSubscriptions, runOperators, installApproved, resolve, collectPlans]) {
    const writes = step(namespace, now);
    if (writes.length > 0) return writes;
  }
  return [];
}

const named = <T extends KubeObject>(objects: readonly T[], name: string | undefined): T | undefined =>
  objects.find(({ metadata }) => metadata.name === name);

const ownerOf = ({ subscriptions }: Namespace, serviceVersion: string): OperatorSubscription | undefined =>
  subscriptions.find(({ spec }) => versionsOf(spec.name).includes(serviceVersion));

const installedBy = ({ spec }: OperatorSubscription, { serviceVersions }: Namespace): string | undefined =>
  versionsOf(spec.name).findLast((name) => named(serviceVersions, name));

const newestFirst = (plans: readonly InstallPlan[]): InstallPlan[] =>
  plans.toSorted((a, b) => (b.spec.generation ?? 0) - (a.spec.generation ?? 0));

function reportOnSubscriptions(namespace: Namespace, now: string): Write[] {
  return namespace.subscriptions.flatMap((subscription): Write[] => {
    const { spec, metadata, status: before = {} } = subscription;
    const versions = versionsOf(spec.name);
    const plan = newestFirst(namespace.plans).find((each) =>
      each.spec.clusterServiceVersionNames.some((name) => versions.includes(name)),
    );
    const installedCSV = installedBy(subscription, namespace);
    const planned = plan?.spec.clusterServiceVersionNames.find((name) => versions.includes(name));
    const currentCSV = versions.findLast((name) => [planned, installedCSV, before.currentCSV].includes(name));
    const phase = planned === currentCSV ? plan?.status?.phase : undefined;
    const type = phase ? (phase === "Failed" ? "InstallPlanFailed" : "InstallPlanPending") : "InstallPlanMissing";
    const isPending = currentCSV !== installedCSV;
    const reference = plan &&
      phase && {
        installPlanRef: { ...typeMeta(installPlans), name: plan.metadata.name, namespace: metadata.namespace },
        installplan: { ...typeMeta(installPlans), name: plan.metadata.name, uuid: plan.metadata.uid },
        installPlanGeneration: plan.spec.generation,
      };
    const state = currentCSV && (isPending ? "UpgradePending" : "AtLatestKnown");
    const conditions = isPending ? [{ type, status: "True", reason: phase ?? "ReferencedInstallPlanNotFound" }] : [];
    const status = asStored({ ...before, ...reference, installedCSV, currentCSV, state, conditions });
    if (isDeepStrictEqual(status, before)) return [];
    return [{ verb: "status", object: { ...subscription, status: { ...status, lastUpdated: now } } }];
  });
}

function runOperators(namespace: Namespace): Write[] {
  return namespace.serviceVersions.flatMap((object): Write[] => {
    const owner = ownerOf(namespace, object.metadata.name);
    const replaced = named(namespace.serviceVersions, object.spec.replaces);
    // Only an upgrade goes wrong, so that it can be set up before the upgrade is approved.
    const isDegraded = owner && requestedFailureOf(owner) === "degraded" && object.spec.replaces;
    const status = isDegraded
      ? { phase: "Failed", message: "its deployment is not available" }
      : { phase: "Succeeded" };
    if (!owner || installedBy(owner, namespace) !== object.metadata.name) return [];
    if (object.status?.phase !== status.phase) return [{ verb: "status", object: { ...object, status } }];
    return replaced && !isDegraded ? [{ verb: "delete", object: replaced }] : [];
  });
}

function installApproved(namespace: Namespace): Write[] {
  return namespace.plans.flatMap((plan): Write[] => {
    const names = plan.spec.clusterServiceVersionNames;
    const moveTo = (phase: string, installed?: object): Write => ({
      verb: "status",
      object: {
        ...plan,
        status: { ...plan.status, phase, conditions: installed && [{ type: "Installed", ...installed }] },
      },
    });
    if (plan.status?.phase === "RequiresApproval") return plan.spec.approved ? [moveTo("Installing")] : [];
    const owners = names.map((name) => ownerOf(namespace, name));
    const failures = owners.map((owner) => owner && requestedFailureOf(owner));
    if (plan.status?.phase !== "Installing" || failures.includes("slow")) return [];
    if (failures.includes("failing"))
      return [
        moveTo("Failed", { status: "False", reason: "InstallComponentFailed", message: "a component was refused" }),
      ];
    const created = names.flatMap((name, index): Write[] => {
      const replaces = owners[index] && installedBy(owners[index], namespace);
      const object = serviceVersionOf(plan.metadata.namespace, name, "Installing", replaces);
      return named(namespace.serviceVersions, name) ? [] : [{ verb: "create", object }];
    });
    return [...created, moveTo("Complete", { status: "True" })];
  });
}

/** One plan for all the Subscriptions that are behind, each a single hop. A failed plan is in the way until it is deleted. */
function resolve(namespace: Namespace, now: string): Write[] {
  const { subscriptions, plans, serviceVersions } = namespace;
  if (plans.some(({ status }) => status?.phase !== "Complete")) return [];
  const behind = subscriptions.flatMap((subscription) => {
    const versions = versionsOf(subscription.spec.name);
    const installed = installedBy(subscription, namespace);
    if (installed && named(serviceVersions, installed)?.status?.phase !== "Succeeded") return [];
    const target = installed ? versions[versions.indexOf(installed) + 1] : versions.at(-1);
    return target ? [{ subscription, target }] : [];
  });
  if (!behind[0]) return [];

  const isManual = subscriptions.some(({ spec }) => spec.installPlanApproval === "Manual");
  const generation = 1 + Math.max(0, ...subscriptions.map(({ status }) => Number(status?.installPlanGeneration ?? 0)));
  const ownerReferences = behind.map(({ subscription: { apiVersion, kind, metadata } }) => ({
    apiVersion,
    kind,
    name: metadata.name,
    uid: metadata.uid ?? "",
  }));
  const name = `install-${digestOf([ownerReferences, generation, now]).slice(0, 5)}`;
  const object = {
    ...typeMeta(installPlans),
    metadata: { name, namespace: behind[0].subscription.metadata.namespace, labels: simulatedLabel, ownerReferences },
    spec: {
      approval: isManual ? "Manual" : "Automatic",
      approved: !isManual,
      clusterServiceVersionNames: behind.map(({ target }) => target),
      generation,
    },
    status: { phase: isManual ? "RequiresApproval" : "Installing", catalogSources: [] },
  };
  return [{ verb: "create", object }];
}

function collectPlans({ plans }: Namespace): Write[] {
  return newestFirst(plans)
    .slice(plansKept)
    .map((object) => ({ verb: "delete", object }));
}
