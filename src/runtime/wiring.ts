import type { Pipeline } from "../apply/pipeline.ts";
import type { Cluster } from "../kube/cluster.ts";
import type { HubWebhooks } from "./webhooks.ts";

/** The flags of `fleetsync run`. */
export interface HubOptions {
  controllers?: string[];
  listen?: string;
  leaderElect?: boolean;
  /** Without `leaderElect`: work only while no other hub does the same. `fleetsync run` always sets this. */
  standsBack?: boolean;
  leaseNamespace?: string;
  /** In milliseconds. */
  leaseDuration?: number;
  shard?: string;
  trustedNamespace?: string[];
  tenantClusterKind?: string[];
  guardedKind?: string[];
  /** A ConfigMap, as `namespace/name`. */
  healthRules?: string;
  defaultServiceAccount?: string;
  localRoot?: string[];
  watchNamespace?: string[];
  cacheDir?: string;
  allowRemoteBases?: boolean;
  clusterAutoApprovalUsers?: string[];
  curatorImage?: string;
  allowCuratorContainers?: boolean;
  agentImage?: string;
  hubUrl?: string;
  releaseMirror?: string;
  notifierHost?: string[];
}

export interface Controller {
  /** Resolves once the controller is at work. Until its CRDs exist it waits, and `stop` ends that wait. */
  start(): Promise<void>;
  stop(): Promise<void>;
}

/** What a hub controller is made from. */
export interface HubWiring {
  readonly cluster: Cluster;
  readonly pipeline: Pipeline;
  readonly options: HubOptions;
  readonly webhooks?: Pick<HubWebhooks, "listen">;
}

/** Hub controllers, by the name that `--controllers` knows them by. */
export type HubControllers = Record<string, (wiring: HubWiring) => Controller>;

/** What an agent's controller is made from. Each is started anew whenever the agent's hub credentials change. */
export interface AgentWiring {
  /** The managed cluster. */
  readonly spoke: Cluster;
  /** The hub, as this cluster's own certificate may see it. */
  readonly hub: Cluster;
  readonly clusterName: string;
  readonly agentId: string;
  /** Milliseconds for which a work may be missing from the hub before its objects are removed. */
  readonly evictionGrace?: number;
}

export type AgentControllers = Record<string, (wiring: AgentWiring) => Controller>;

/** Imports controllers when they start, so that a process loads only the code of those that it runs. */
export function loadedOnStart(load: () => Promise<Controller[]>): Controller {
  let loading: Promise<Controller[]> | undefined;
  return {
    async start() {
      loading = load();
      await Promise.all((await loading).map((controller) => controller.start()));
    },
    async stop() {
      const controllers = (await loading?.catch(() => undefined)) ?? [];
      await Promise.all(controllers.map((controller) => controller.stop()));
    },
  };
}
