import { type FieldPath, valueAt, withValueAt } from "../../api/field-path.ts";
import { type FieldSet, groupKind, isRecord, type KubeObject, refOf } from "../../api/object.ts";
import { parseListPath, replaceAt } from "../fields/list-paths.ts";

/** Fields that manifests often state and that a controller fills in. Enforcing Git's value would undo its work. */

const webhookBundle = parseListPath("webhooks[*].clientConfig.caBundle");

const caBundles: Record<string, FieldPath> = {
  "ValidatingWebhookConfiguration.admissionregistration.k8s.io": webhookBundle,
  "MutatingWebhookConfiguration.admissionregistration.k8s.io": webhookBundle,
  "CustomResourceDefinition.apiextensions.k8s.io": parseListPath("spec.conversion.webhook.clientConfig.caBundle"),
  "APIService.apiregistration.k8s.io": parseListPath("spec.caBundle"),
};

/** The annotations and labels that ask cert-manager or OpenShift for a certificate. */
const injectionRequests = [
  "cert-manager.io/inject-ca-from",
  "cert-manager.io/inject-ca-from-secret",
  "cert-manager.io/inject-apiserver-ca",
  "service.beta.openshift.io/inject-cabundle",
  "service.alpha.openshift.io/inject-cabundle",
  "config.openshift.io/inject-trusted-cabundle",
];

/** Controllers' own records, which come along when an object is saved from a cluster. */
const controllerAnnotations: Record<string, readonly string[]> = {
  "Deployment.apps": ["deployment.kubernetes.io/revision"],
  "DaemonSet.apps": ["deprecated.daemonset.template.generation"],
  "HorizontalPodAutoscaler.autoscaling": [
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
  ],
};

const pullSecretsPath = ["imagePullSecrets"];

const kindOf = (object: KubeObject): string => groupKind(refOf(object));

/** Without the fields that a controller overwrites whatever they say. These are never sent. */
function withoutControllerFields(body: KubeObject): KubeObject {
  const paths = (controllerAnnotations[kindOf(body)] ?? []).map((key) => ["metadata", "annotations", key]);
  if (kindOf(body) === "ClusterRole.rbac.authorization.k8s.io" && body.aggregationRule) paths.push(["rules"]);
  return paths.reduce((result, path) => withValueAt(result, path, undefined), body);
}

function certificatePaths(body: KubeObject): FieldPath[] {
  const bundle = caBundles[kindOf(body)];
  if (bundle) return [bundle];
  const keys = ["Secret", "ConfigMap"].includes(kindOf(body)) && isRecord(body.data) ? Object.keys(body.data) : [];
  return keys.filter((key) => /\.(crt|key|pem)$/.test(key)).map((key) => ["data", key]);
}

function isPlaceholder(body: KubeObject, value: unknown): boolean {
  if (value === undefined) return false;
  const stated = { ...body.metadata.labels, ...body.metadata.annotations };
  if (injectionRequests.some((key) => stated[key] && stated[key] !== "false")) return true;
  const text = Buffer.from(String(value ?? ""), body.kind === "ConfigMap" ? "utf8" : "base64").toString();
  // A caBundle must be PEM. Data may have any format, so there only a blank is sure to stand for something else.
  return kindOf(body) in caBundles ? !text.includes("-----BEGIN") : text.trim() === "";
}

/** Leaves out each placeholder at `path` for which `isFilled` holds. */
function omitAt(
  body: KubeObject,
  path: FieldPath,
  live: KubeObject,
  ours: FieldSet | undefined,
  isFilled: (live: unknown, isOurs: boolean) => boolean,
): KubeObject {
  return replaceAt({ declared: body, live, fields: ours }, path, ({ declared, live, fields }) =>
    isPlaceholder(body, declared) && isFilled(live, fields !== undefined) ? undefined : declared,
  ) as KubeObject;
}

/** The paths at which `body` has a placeholder for a certificate. */
export function placeholderPaths(body: KubeObject): FieldPath[] {
  return certificatePaths(body).filter((path) => omitAt(body, path, body, undefined, () => true) !== body);
}

/** For an agent that knows none of these rules. Data keeps its placeholders, since a TLS Secret must have its keys. */
export function withoutPlaceholders(body: KubeObject): KubeObject {
  const bundle = caBundles[kindOf(body)];
  return withoutControllerFields(bundle ? omitAt(body, bundle, body, undefined, () => true) : body);
}

export function isServiceAccount(body: KubeObject): boolean {
  return kindOf(body) === "ServiceAccount";
}

/** The body to send, given the fields that we have applied to `live`. A placeholder goes only until it is filled in. */
export function keepFilledIn(body: KubeObject, live: KubeObject | undefined, ours: FieldSet): KubeObject {
  const stated = withoutControllerFields(body);
  if (!live) return stated;
  return certificatePaths(body).reduce(
    (result, path) => omitAt(result, path, live, ours, (value, isOurs) => Boolean(value) && !isOurs),
    stated,
  );
}

/** OpenShift adds a pull secret of its own to each ServiceAccount. The list is atomic, so we must send that one too. */
export function keepPullSecrets(body: KubeObject, live: KubeObject, ours: FieldSet): KubeObject {
  const declared = body.imagePullSecrets ?? [];
  const isSent = body.imagePullSecrets !== undefined || "f:imagePullSecrets" in ours;
  if (!isServiceAccount(body) || !isSent || !Array.isArray(declared) || !Array.isArray(live.imagePullSecrets))
    return body;
  const nameOf = (item: unknown): string => String(valueAt(item, ["name"]));
  const added = live.imagePullSecrets.filter(
    (item) => /-dockercfg-\w{5}$/.test(nameOf(item)) && !declared.map(nameOf).includes(nameOf(item)),
  );
  return added.length > 0 ? withValueAt(body, pullSecretsPath, [...declared, ...added]) : body;
}
