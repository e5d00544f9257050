import { isDeepStrictEqual } from "node:util";
import { type Secret, secrets } from "../../../api/builtin.ts";
import { type ConditionUpdate, timestamp } from "../../../api/conditions.ts";
import { type ObjectMeta, typeMeta } from "../../../api/object.ts";
import type { CertificateSubject } from "../../../api/registration/identity.ts";
import { clusterConditions } from "../../../api/registration/managed-cluster.ts";
import { type CertificateFacts, inspectKeyPair, type KeyPair } from "../../../api/x509.ts";
import { parseClusterAccess } from "../../../kube/kubeconfig.ts";
import { endpointOf, type HubEndpoint } from "./hub-kubeconfig.ts";

/** A certificate in a Secret, as the agent keeps its own and each add-on's. */

export interface StoredCertificate extends KeyPair, CertificateFacts {
  /** The hub of the kubeconfig beside it, if there is a readable one. */
  readonly endpoint: HubEndpoint | undefined;
}

export function secretText(secret: Secret | undefined, key: string): string {
  return Buffer.from(secret?.data?.[key] ?? "", "base64").toString();
}

export function storedCertificate(secret: Secret | undefined): StoredCertificate | undefined {
  const pair = { cert: secretText(secret, "tls.crt"), key: secretText(secret, "tls.key") };
  const facts = inspectKeyPair(pair);
  return facts && { ...pair, ...facts, endpoint: endpointIn(secretText(secret, "kubeconfig")) };
}

function endpointIn(kubeconfig: string): HubEndpoint | undefined {
  try {
    return endpointOf(parseClusterAccess(kubeconfig, "the stored kubeconfig"));
  } catch {
    return undefined;
  }
}

export function certificateSecret(
  metadata: ObjectMeta,
  pair: KeyPair | undefined,
  others: Record<string, string>,
): Secret {
  const texts = { ...others, ...(pair && { "tls.crt": pair.cert, "tls.key": pair.key }) };
  const data = Object.entries(texts).map(([key, text]) => [key, Buffer.from(text).toString("base64")]);
  return { ...typeMeta(secrets), metadata, data: Object.fromEntries(data) };
}

/**
 * When to renew: with a fifth to a quarter of the lifetime left, as `jitter` goes from 0 to 1, or at once if the
 * subject is wrong.
 */
export function renewalTime(
  { subject, notBefore, notAfter }: CertificateFacts,
  wanted: CertificateSubject,
  jitter: number,
): number {
  const parts = ({ user, groups, units = [] }: CertificateSubject): unknown[] => [
    user,
    new Set(groups),
    new Set(units),
  ];
  if (!isDeepStrictEqual(parts(subject), parts(wanted))) return 0;
  return notAfter - (notAfter - notBefore) * (0.2 + 0.05 * jitter);
}

const type = clusterConditions.certificateRotated;

export function rotated({ notBefore, notAfter }: CertificateFacts): ConditionUpdate {
  const message = `client certificate rotated starting from ${timestamp(notBefore)} to ${timestamp(notAfter)}`;
  return { type, status: "True", reason: "ClientCertificateUpdated", message };
}

export function rotationFailed(message: string): ConditionUpdate {
  return { type, status: "False", reason: "ClientCertificateUpdateFailed", message };
}
