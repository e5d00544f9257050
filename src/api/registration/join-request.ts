import { clientSigner, type SigningRequest } from "../builtin.ts";
import { requestedSubject } from "../x509.ts";
import { allClustersGroup, clusterGroup } from "./identity.ts";
import { clusterLabels } from "./keys.ts";

export type JoinRequestValidation =
  | { readonly refusal: string }
  | { readonly refusal?: undefined; readonly agentId: string; readonly isRenewal: boolean };

/** Whether a request asks for the identity of an agent of the cluster on its label, and for nothing more. */
export function validateJoinRequest({ metadata, spec }: SigningRequest): JoinRequestValidation {
  const clusterName = metadata.labels?.[clusterLabels.clusterName];
  if (!clusterName) return { refusal: "it names no cluster" };
  if (metadata.labels?.[clusterLabels.addOnName] !== undefined) return { refusal: "it is an add-on's" };
  if (spec.signerName !== clientSigner) return { refusal: `its signer is not ${clientSigner}` };
  const subject = requestedSubject(Buffer.from(spec.request, "base64").toString());
  if (!subject) return { refusal: "it is not one certificate request with one common name" };

  const group = clusterGroup(clusterName);
  const groups = subject.groups.filter((name) => name !== allClustersGroup);
  if (groups.length !== 1 || groups[0] !== group) {
    return { refusal: `it asks for the groups [${subject.groups.join(", ")}], not ${group}` };
  }
  const agentId = subject.user.slice(group.length + 1);
  if (!subject.user.startsWith(`${group}:`) || !/^[^:]+$/.test(agentId)) {
    return { refusal: `it asks to be ${subject.user}, not ${group}:AGENT` };
  }
  return { agentId, isRenewal: spec.username === subject.user };
}

/** Selects the requests of one add-on, or of the agent itself; without a name, of every cluster's agent. */
export function requestSelector(clusterName?: string, addOn?: string): string {
  return [
    clusterName ? `${clusterLabels.clusterName}=${clusterName}` : clusterLabels.clusterName,
    addOn ? `${clusterLabels.addOnName}=${addOn}` : `!${clusterLabels.addOnName}`,
  ].join(",");
}
