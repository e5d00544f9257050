import type { KubeObject, ResourceOf } from "../api/object.ts";
import type { Selection } from "../kube/client.ts";
import type { Cluster } from "../kube/cluster.ts";
import { hasStatus } from "../kube/errors.ts";
import { Informer } from "../kube/informer.ts";
import type { UnreadableKind } from "./model.ts";

/** One watched kind, which may be absent or forbidden, now or later. */
export class WatchedKind<T extends KubeObject> {
  readonly #kind: string;
  readonly #open: () => Informer<T>;
  #informer: Informer<T>;
  /** What the previous informer held, until this one has listed or been refused. */
  #earlier: T[] | undefined;
  #isLost = false;

  constructor(
    { client, clock, log }: Cluster,
    resource: ResourceOf<T>,
    selection: Selection,
    onChange: () => void,
    trim = (object: T): T => object,
  ) {
    this.#kind = resource.kind;
    const onLost = (): void => {
      this.#isLost = true;
    };
    this.#open = () => {
      const informer = new Informer<T>({
        client,
        clock,
        log,
        resource,
        selection,
        keep: (object) => trim(trimmed(object)),
        onLost,
      });
      informer.listen(onChange);
      informer.ready().catch(onChange);
      void informer.listed().then(onChange);
      return informer;
    };
    this.#informer = this.#open();
  }

  get isLoading(): boolean {
    const { unlisted } = this.#informer;
    return unlisted !== undefined && !unlisted.error && !this.#earlier;
  }

  /** The watch was refused after a list, so the copy no longer follows the cluster. */
  get isLost(): boolean {
    return this.#isLost;
  }

  get unreadable(): UnreadableKind | undefined {
    const error = this.#informer.unlisted?.error;
    if (!error) return undefined;
    return { kind: this.#kind, why: hasStatus(error, 404) ? "absent" : hasStatus(error, 403) ? "forbidden" : "failed" };
  }

  items(): T[] {
    const { unlisted } = this.#informer;
    if (!unlisted) return this.#informer.items();
    return hasStatus(unlisted.error, 403, 404) ? [] : (this.#earlier ?? []);
  }

  restart(): void {
    this.#earlier = this.items();
    this.#isLost = false;
    this.#informer.stop();
    this.#informer = this.#open();
  }

  stop(): void {
    this.#informer.stop();
  }
}

function trimmed<T extends KubeObject>(object: T): T {
  return { ...object, metadata: { ...object.metadata, managedFields: undefined } };
}
