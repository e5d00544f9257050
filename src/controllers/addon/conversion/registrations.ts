import { isDeepStrictEqual } from "node:util";
import { clientSigner } from "../../../api/builtin.ts";
import type { AddOnRegistration } from "../../../api/placement/managed-cluster-add-on.ts";
import type { AddOnApiVersion } from "./field-owners.ts";

type Driver = NonNullable<AddOnRegistration["kubeClient"]>["driver"];

/** The registration with the fields of both API versions. `writtenVersion` decides only where it has both and they differ. */
export function inBothVersions(
  registration: AddOnRegistration,
  writtenVersion: AddOnApiVersion | undefined,
): AddOnRegistration {
  const { signerName, subject, ...beta } = registration;
  const converted = toAlpha(beta);
  // A v1beta1 client certificate has no organization unit.
  const comparable = beta.type === "kubeClient" ? { ...subject, organizationUnit: undefined } : subject;
  const agrees = isDeepStrictEqual(compact({ signerName, subject: comparable }), converted);
  if (agrees) return registration;
  if (converted && (!signerName || writtenVersion === "v1beta1")) return { ...beta, ...converted };
  return signerName ? (compact({ signerName, subject, ...toBeta(signerName, registration) }) ?? {}) : registration;
}

export function withDriver(registration: AddOnRegistration, driver: Driver): AddOnRegistration {
  if (!driver || registration.type !== "kubeClient") return registration;
  return { ...registration, kubeClient: { ...registration.kubeClient, driver } };
}

function toAlpha({ type, kubeClient, customSigner }: AddOnRegistration): AddOnRegistration | undefined {
  if (type === "kubeClient") return compact({ signerName: clientSigner, subject: kubeClient?.subject });
  if (!type || !customSigner) return undefined;
  const { organizationUnits, ...subject } = customSigner.subject ?? {};
  return compact({ signerName: customSigner.signerName, subject: { ...subject, organizationUnit: organizationUnits } });
}

function toBeta(signerName: string, { subject: whole, kubeClient }: AddOnRegistration): AddOnRegistration {
  const { organizationUnit, ...subject } = whole ?? {};
  if (signerName === clientSigner) return { type: "kubeClient", kubeClient: { driver: kubeClient?.driver, subject } };
  return {
    type: "customSigner",
    customSigner: { signerName, subject: { ...subject, organizationUnits: organizationUnit } },
  };
}

/** Without empty members, which clients write and leave out as they please. */
function compact<T>(value: T): T | undefined {
  if (Array.isArray(value)) return value.length > 0 ? value : undefined;
  if (typeof value !== "object" || value === null) return value || undefined;
  const members = Object.entries(value).flatMap(([key, member]) => (compact(member) ? [[key, compact(member)]] : []));
  return members.length > 0 ? Object.fromEntries(members) : undefined;
}
