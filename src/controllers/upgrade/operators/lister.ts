import { isDeepStrictEqual } from "node:util";
import { type ConfigMap, configMaps } from "../../../api/builtin.ts";
import { fullName, type KubeObject } from "../../../api/object.ts";
import { operatorSubscriptions } from "../../../api/upgrade/olm.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { LoopController } from "../../../kube/control-loop.ts";
import { ignoreNotFound } from "../../../kube/errors.ts";
import type { Informer } from "../../../kube/informer.ts";
import { listing, writeListing } from "./listing.ts";

/** Runs in the agent. While a work's listing ConfigMap exists, it keeps the names of the cluster's operators in it. */
export class OperatorLister extends LoopController {
  readonly #requests: Informer<ConfigMap>;
  #watch: { informer: Informer<KubeObject>; stop(): void } | undefined;

  constructor(spoke: Cluster) {
    super(spoke, "operator-lister");
    const selection = { namespace: listing.namespace, fieldSelector: `metadata.name=${listing.name}` };
    this.#requests = this.loop.watchPrimary(configMaps, undefined, selection);
  }

  override async stop(): Promise<void> {
    await super.stop();
    this.#watch?.stop();
  }

  protected async reconcile(key: string): Promise<undefined> {
    const request = this.#requests.get(key);
    if (!request) {
      this.#watch?.stop();
      this.#watch = undefined;
      return;
    }
    const informer = this.#subscriptions(key);
    // A cluster without OLM has no operators. Any other failure must not look like that.
    await informer.ready().catch(ignoreNotFound);
    const data = writeListing(informer.items().map(({ metadata }) => fullName(metadata)));
    if (isDeepStrictEqual(request.data, data)) return;
    const stored = await this.cluster.client.patch(configMaps, listing, { data }).catch(ignoreNotFound);
    if (stored) this.#requests.assume(stored);
  }

  #subscriptions(key: string): Informer<KubeObject> {
    if (!this.#watch) {
      const { informer, release } = this.cluster.watches.open<KubeObject>(operatorSubscriptions, {
        metadataOnly: true,
      });
      const stopListening = informer.listen(() => this.loop.add(key));
      const stop = (): void => {
        stopListening();
        release();
      };
      this.#watch = { informer, stop };
    }
    return this.#watch.informer;
  }
}
