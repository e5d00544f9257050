import semver from "semver";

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
