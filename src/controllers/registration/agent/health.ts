import type { ConditionUpdate } from "../../../api/conditions.ts";
import { messageOf } from "../../../api/problem.ts";
import { clusterConditions } from "../../../api/registration/managed-cluster.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { ApiError, hasStatus } from "../../../kube/errors.ts";

export interface Health {
  /** Absent while a failure is too young to report. */
  readonly finding?: ConditionUpdate;
  /** Present when the API server is well. */
  readonly version?: string;
}

const patience = 20_000;
const answerWithin = 10_000;
const type = clusterConditions.available;

/** Asks the managed cluster's API server how it is. */
export class HealthProbe {
  readonly #spoke: Cluster;
  #failingSince: number | undefined;

  constructor(spoke: Cluster) {
    this.#spoke = spoke;
  }

  async run(): Promise<Health> {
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
      const finding: ConditionUpdate = {
        type,
        status: "True",
        reason: "ManagedClusterAvailable",
        message: "Managed cluster is available",
      };
      return { finding, version: gitVersion };
    } catch (error) {
      this.#failingSince ??= startedAt;
      if (clock.now() - this.#failingSince < patience) return {};
      const body = (error instanceof ApiError ? error.responseText : undefined) ?? messageOf(error);
      const message = `The kube-apiserver is not ok, status code: ${error instanceof ApiError ? error.status : 0}, ${body}`;
      return { finding: { type, status: "False", reason: "ManagedClusterKubeAPIServerUnavailable", message } };
    }
  }

  async #read(path: string): Promise<void> {
    // The status says it all; the text is read only to free the connection.
    for await (const _line of this.#spoke.client.connection.lines({ method: "GET", path }, answerWithin));
  }
}
