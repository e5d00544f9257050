import { deliveryClaim, deliveryProtocol } from "../../../api/delivery.ts";
import type { ClusterClaim } from "../../../api/registration/cluster-claim.ts";
import { clusterLabels } from "../../../api/registration/keys.ts";
import type { ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import { claimsOf } from "../../../api/registration/managed-cluster.ts";
import { openShiftClaims } from "../../../api/upgrade/cluster-version.ts";

export interface ClaimLimits {
  readonly maxCustomClaims?: number;
  readonly reservedClaimSuffixes?: readonly string[];
}

const reservedNames = [
  "id.k8s.io",
  ...Object.values(openShiftClaims),
  ...["kubeversion", "platform", "product"].map((name) => `${name}.open-cluster-management.io`),
];

/** Every reserved claim, then the first custom ones, each group by name. */
export function exposedClaims(
  claims: readonly ClusterClaim[],
  { maxCustomClaims = 20, reservedClaimSuffixes = [] }: ClaimLimits,
): { name: string; value: string }[] {
  const visible = claims
    .filter(({ metadata }) => metadata.labels?.[clusterLabels.spokeOnly] === undefined)
    .flatMap(({ metadata, spec }) => (spec?.value ? [{ name: metadata.name, value: spec.value }] : []))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const isReserved = ({ name }: { name: string }): boolean =>
    reservedNames.includes(name) || reservedClaimSuffixes.some((suffix) => name.endsWith(suffix));
  return [...visible.filter(isReserved), ...visible.filter((claim) => !isReserved(claim)).slice(0, maxCustomClaims)];
}

/** The claims to report, with the agent's own last. What is not known at present stays as the hub has it. */
export function withDeliveryClaim(
  cluster: ManagedCluster,
  exposed: readonly { name: string; value: string }[] | undefined,
  readsDeliveries: boolean | undefined,
): { name: string; value: string }[] {
  const reported = Object.entries(claimsOf(cluster)).map(([name, value]) => ({ name, value }));
  const others = (exposed ?? reported).filter(({ name }) => name !== deliveryClaim);
  const isClaimed = readsDeliveries ?? reported.some(({ name }) => name === deliveryClaim);
  return isClaimed ? [...others, { name: deliveryClaim, value: String(deliveryProtocol) }] : others;
}
