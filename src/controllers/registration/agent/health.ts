import type { ConditionUpdate } from "../../../api/conditions.ts";
import { messageOf } from "../../../api/problem.ts";
import { clusterConditions } from "../../../api/registration/managed-cluster.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { ApiError, hasStatus } from "../../../kube/errors.ts";

export interface ProbeResult {
  /** Absent until a failure has lasted for `failureThreshold`. */
  readonly condition?: ConditionUpdate;
  /** Present when the API server is healthy. */
  readonly version?: string;
}

const failureThreshold = 20_000;
const probeTimeout = 10_000;
const type = clusterConditions.available;

/** Probes the health of the managed cluster's API server. */
export class HealthProbe {
  readonly #spoke: Cluster;
  #failingSince: number | undefined;

  constructor(spoke: Cluster) {
    this.#spoke = spoke;
  }

  async run(): Promise<ProbeResult> {
    const { clock } = this.#spoke;
    const startedAt = clock.now();
    try {
      await this.#read("/livez").catch((error: unknown) => {
        if (!hasStatus(error, 403, 404)) throw error;
        return this.#read("/healthz");
      });
      const { gitVersion } = await this.#spoke.client.connection.json<{ gitVersion: string }>({
        method: "GET",
        path: "/version",
      });
      this.#failingSince = undefined;
      const condition: ConditionUpdate = {
        type,
        status: "True",
        reason: "ManagedClusterAvailable",
        message: "Managed cluster is available",
      };
      return { condition, version: gitVersion };
    } catch (error) {
      this.#failingSince ??= startedAt;
      if (clock.now() - this.#failingSince < failureThreshold) return {};
      const body = (error instanceof ApiError ? error.responseText : undefined) ?? messageOf(error);
      const message = `The kube-apiserver is not ok, status code: ${error instanceof ApiError ? error.status : 0}, ${body}`;
      return { condition: { type, status: "False", reason: "ManagedClusterKubeAPIServerUnavailable", message } };
    }
  }

  async #read(path: string): Promise<void> {
    // Only the status code matters. The body is read to free the connection.
    for await (const _line of this.#spoke.client.connection.lines({ method: "GET", path }, probeTimeout));
  }
}
