import type { ClaimLimits } from "./claims.ts";

export interface RegistrationSettings extends ClaimLimits {
  readonly clusterName: string;
  /** The path of the kubeconfig with which to ask for a first certificate. It is read again as it changes. */
  readonly bootstrapKubeconfig: string;
  /** Where the agent keeps its Secret. */
  readonly namespace: string;
  /** By default the stored one, or a random one. */
  readonly agentId?: string;
  /** The lifetime to ask for. By default the signer decides. */
  readonly expirationSeconds?: number;
  readonly clientConfigs?: readonly { url: string; caBundle?: string }[];
  /** For a ManagedCluster that the agent creates. */
  readonly annotations?: Record<string, string>;
  readonly reportsClaims: boolean;
}
