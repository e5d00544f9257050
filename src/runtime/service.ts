import type { Cancel } from "../kube/clock.ts";
import type { Cluster } from "../kube/cluster.ts";
import type { Readiness } from "./probes.ts";

/** What a hub runs: its controllers, or something that decides when they run. */
export interface Service {
  readiness(): Readiness;
  stop(): Promise<void>;
}

/** Several services as one, which is ready when all are. */
export function together(services: readonly Service[]): Service {
  return {
    readiness() {
      const all = services.map((service) => service.readiness());
      const messages = new Set(all.map(({ message }) => message));
      return { ready: all.every(({ ready }) => ready), message: [...messages].join("; ") };
    },
    async stop() {
      await Promise.all(services.map((service) => service.stop()));
    },
  };
}

/**
 * Starts a service afresh whenever its cluster is restored. Controllers remember what they wrote, and after a restore
 * would take that for done. New ones read the cluster, and the sources, before they write.
 */
export class RestartedOnRestore implements Service {
  readonly #stopListening: Cancel;
  #service: Service | undefined;
  #restarted = Promise.resolve();
  #isStopping = false;

  constructor(cluster: Cluster, start: () => Service) {
    const restart = async (stale: Service): Promise<void> => {
      this.#service = undefined;
      await stale.stop();
      if (!this.#isStopping) this.#service = start();
    };
    this.#service = start();
    this.#stopListening = cluster.client.restores.listen(() => {
      if (!this.#service) return;
      this.#restarted = restart(this.#service).catch((error: unknown) =>
        cluster.log.error({ err: error }, "could not start again"),
      );
    });
  }

  readiness(): Readiness {
    return this.#service?.readiness() ?? { ready: false, message: "starting again, since the cluster was restored" };
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    this.#stopListening();
    await this.#restarted;
    await this.#service?.stop();
  }
}
