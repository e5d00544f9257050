import { crdName } from "../api/kind.ts";
import { installedKinds } from "../api/kinds.ts";
import { notifiers } from "../api/notifier.ts";
import { messageOf } from "../api/problem.ts";
import { firstFew } from "../api/text.ts";
import { Pipeline } from "../apply/pipeline.ts";
import type { Cluster } from "../kube/cluster.ts";
import { hasStatus } from "../kube/errors.ts";
import type { Readiness } from "./probes.ts";
import type { Controller, HubControllers, HubWiring } from "./wiring.ts";

/** The hub's controllers at work on one cluster, and how far they have got with starting. */
export class RunningControllers {
  readonly #cluster: Cluster;
  readonly #pipeline: Pipeline;
  readonly #controllers: Controller[];
  readonly #starting = new Set<string>();
  readonly #failures: string[] = [];

  constructor(chosen: HubControllers, wiring: Omit<HubWiring, "pipeline">) {
    const { cluster } = wiring;
    this.#cluster = cluster;
    this.#pipeline = new Pipeline(cluster);
    this.#controllers = Object.entries(chosen).map(([name, create]) => {
      const controller = create({ ...wiring, pipeline: this.#pipeline });
      this.#starting.add(name);
      void controller
        .start()
        .then(
          () => cluster.log.info({ controller: name }, "started"),
          (error: unknown) => {
            cluster.log.error({ controller: name, err: error }, "could not start");
            this.#failures.push(`${name} could not start: ${messageOf(error)}`);
          },
        )
        .finally(() => this.#starting.delete(name));
      return controller;
    });
  }

  /** A controller that only waits for another project's CRD is no fault, nor is a hub that was upgraded without Notifier's. */
  readiness(): Readiness {
    if (this.#failures.length > 0) return { ready: false, message: firstFew(this.#failures) };
    if (this.#starting.size === 0) return { ready: true, message: "ok" };
    const ours = new Set(installedKinds.filter((kind) => kind !== notifiers).map(crdName));
    const unlisted = this.#cluster.watches.unlisted();
    const blockers = unlisted.flatMap(({ resource, error }) => {
      if (!hasStatus(error, 404)) return error ? [messageOf(error)] : [`listing ${resource.plural}`];
      return ours.has(crdName(resource)) ? [`no CRD ${crdName(resource)} (run: fleetsync install)`] : [];
    });
    const names = [...this.#starting].join(", ");
    if (unlisted.length > 0 && blockers.length === 0) return { ready: true, message: `ok; ${names}: no CRDs yet` };
    return { ready: false, message: `starting ${names}: ${firstFew([...new Set(blockers)]) || "loading"}` };
  }

  async stop(): Promise<void> {
    await Promise.all(this.#controllers.map((controller) => controller.stop()));
    this.#pipeline.stop();
  }
}
