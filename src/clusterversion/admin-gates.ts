import semver from "semver";
import { configMaps } from "../api/builtin.ts";
import { workManager } from "../api/keys.ts";
import { type KubeObject, typeMeta } from "../api/object.ts";
import type { ManifestConfig } from "../api/work/manifest-work.ts";
import { identify } from "./works.ts";

/** OpenShift holds a new minor version back until each key of the first ConfigMap is "true" in the second. */
export const adminGates = { namespace: "openshift-config-managed", name: "admin-gates" } as const;
export const adminAcks = { namespace: "openshift-config", name: "admin-acks" } as const;

/** The gates of OpenShift's own releases. Their names follow no pattern, so a cluster's own report is always better. */
const published = [
  "ack-4.11-kube-1.25-api-removals-in-4.12",
  "ack-4.12-kube-1.26-api-removals-in-4.13",
  "ack-4.13-kube-1.27-api-removals-in-4.14",
  "ack-4.15-kube-1.29-api-removals-in-4.16",
  "ack-4.18-kube-1.32-api-removals-in-4.19",
  "ack-4.19-admissionregistration-v1beta1-api-removals-in-4.20",
];

/** A gate holds only the minor version that its name begins with. */
export function gateApplies(gate: string, version: string): boolean {
  const parsed = semver.parse(version);
  return parsed !== null && gate.startsWith(`ack-${parsed.major}.${parsed.minor}-`);
}

export function publishedGates(version: string): string[] {
  return published.filter((gate) => gateApplies(gate, version));
}

/** The gates that hold a cluster at `version`, from the `data` of the two ConfigMaps. */
export function openGates(
  version: string,
  gates: Readonly<Record<string, string>> = {},
  acknowledgements: Readonly<Record<string, string>> = {},
): string[] {
  return Object.keys(gates).filter((gate) => gateApplies(gate, version) && acknowledgements[gate] !== "true");
}

export const adminAcksIdentifier = identify(configMaps, adminAcks.name, adminAcks.namespace);

/**
 * What a work needs to acknowledge gates. Server-side apply removes the keys that a manager stops sending, so each hop
 * must have a `hopId` of its own.
 */
export function acknowledgementOf(
  gates: readonly string[],
  hopId: string,
): { manifest: KubeObject; config: ManifestConfig } {
  const data = Object.fromEntries(gates.map((gate) => [gate, "true"]));
  const serverSideApply = { force: true, fieldManager: `${workManager}-ack-${hopId}` };
  return {
    manifest: { ...typeMeta(configMaps), metadata: adminAcks, data },
    config: { resourceIdentifier: adminAcksIdentifier, updateStrategy: { type: "ServerSideApply", serverSideApply } },
  };
}
