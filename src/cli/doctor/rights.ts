import { accessReviews, deployments } from "../../api/builtin.ts";
import { valueAt } from "../../api/field-path.ts";
import { systemNamespace } from "../../api/keys.ts";
import { type KubeObject, typeMeta } from "../../api/object.ts";
import { firstFew } from "../../api/text.ts";
import { type ResourceAttributes, reviewOwnAccess } from "../../kube/access.ts";
import type { KubeClient } from "../../kube/client.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { appLabel, hubApp, runsController } from "../install/deployments.ts";
import { hubRoles } from "../install/manifests.ts";
import { type Check, type Diagnosis, ok, problem, warning } from "./diagnosis.ts";

interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

interface Subject {
  readonly name: string;
  readonly namespace: string;
  readonly fix: string;
  may(attributes: ResourceAttributes): Promise<boolean>;
}

/** Checks the hub's ServiceAccount if the hub runs in the cluster. Otherwise checks the user, as whom `fleetsync run` would act. */
export const checkRights: Check = async ({ client }) => {
  const hubs = await client.list(deployments, { labelSelector: `${appLabel}=${hubApp}` });
  const [hub] = hubs;
  const subject = hub ? accountOf(client, hub) : currentUser(client);
  if (await subject.may({ verb: "*", group: "*", resource: "*" })) return [ok(`${subject.name} may do anything`)];

  const isNeeded = ({ metadata }: KubeObject): boolean => {
    const controller = /^fleetsync:hub:(?!common$)(.+)$/.exec(metadata.name)?.[1];
    return !controller || (hub ? hubs : [undefined]).some((each) => runsController(each, controller));
  };
  const found: Diagnosis[] = [];
  for (const role of hubRoles().filter((each) => each.rules && isNeeded(each))) {
    const wanted = (role.rules as Rule[]).flatMap((rule) =>
      attributesOf(rule, role.metadata.namespace && subject.namespace),
    );
    const denied = new Set<ResourceAttributes>();
    await forEachConcurrently(wanted, 16, async (each) => void ((await subject.may(each)) || denied.add(each)));
    const lacking = firstFew(wanted.filter((each) => denied.has(each)).map(describe), 3, ", ");
    if (lacking) found.push(problem(`${subject.name} lacks rights of ${role.metadata.name}: ${lacking}`, subject.fix));
  }
  const narrow = warning(
    `${subject.name} lacks the broad grant, so Subscriptions can apply only the kinds granted one by one`,
    "if that is not intended, bind the ClusterRole fleetsync:controller, as fleetsync install does",
  );
  return [...found, narrow];
};

function currentUser(client: KubeClient): Subject {
  return {
    name: "the kubeconfig's user",
    namespace: systemNamespace,
    fix: "run the hub in the cluster, from deploy/hub, or have that role bound to this user",
    may: (attributes) => reviewOwnAccess(client, attributes),
  };
}

function accountOf(client: KubeClient, hub: KubeObject): Subject {
  const { namespace = "" } = hub.metadata;
  const user = `system:serviceaccount:${namespace}:${valueAt(hub, ["spec", "template", "spec", "serviceAccountName"]) ?? "default"}`;
  const groups = ["system:authenticated", "system:serviceaccounts", `system:serviceaccounts:${namespace}`];
  return {
    name: user,
    namespace,
    fix: "apply deploy/hub again, or leave that controller out with --controllers",
    async may(resourceAttributes) {
      const review = { ...typeMeta(accessReviews), metadata: { name: "" }, spec: { user, groups, resourceAttributes } };
      return (await client.create(accessReviews, review)).status?.allowed === true;
    },
  };
}

function attributesOf({ apiGroups, resources, verbs, resourceNames }: Rule, namespace?: string): ResourceAttributes[] {
  return apiGroups.flatMap((group) =>
    resources.flatMap((path) => {
      const [resource = "", subresource] = path.split("/");
      return verbs.map((verb) => ({ verb, group, resource, subresource, namespace, name: resourceNames?.[0] }));
    }),
  );
}

function describe({ verb, resource, subresource }: ResourceAttributes): string {
  return `${verb} ${subresource ? `${resource}/${subresource}` : resource}`;
}
