import { annotations } from "../../api/keys.ts";
import { type Notifier, notifiers } from "../../api/notifier.ts";
import { parseFullName } from "../../api/object.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { type NotifierContext, NotifierReconciler } from "./reconcile.ts";
import { Subjects } from "./subjects.ts";

export interface NotifierOptions extends Pick<NotifierContext, "trustedNamespaces" | "tenantHosts"> {
  /** Whether this hub serves the Notifiers of a namespace. */
  isWatched(namespace: string): boolean;
}

/** Tells each Notifier's reconciler which objects have changed. It only reads them, so no receiver can delay a sync. */
export class NotifierController extends LoopController {
  readonly #notifiers: Informer<Notifier>;
  readonly #reconcilers = new Map<string, NotifierReconciler>();
  readonly #context: NotifierContext;
  readonly #isWatched: NotifierOptions["isWatched"];

  constructor(cluster: Cluster, { isWatched, ...trust }: NotifierOptions) {
    // A run may wait for its receiver, so with any limit a few slow ones would hold up the rest.
    super(cluster, "notifier", { concurrency: Infinity });
    const { loop } = this;
    this.#isWatched = isWatched;
    this.#notifiers = loop.watchPrimary(
      notifiers,
      ({ metadata: before }, { metadata: after }) =>
        before.generation !== after.generation ||
        before.uid !== after.uid ||
        before.annotations?.[annotations.sendTest] !== after.annotations?.[annotations.sendTest],
    );
    const subjects = new Subjects(loop, {
      changed: (subject) => [...this.#reconcilers].flatMap(([key, each]) => (each.noteChange(subject) ? [key] : [])),
      kindListed: () => {
        for (const key of this.#reconcilers.keys()) loop.add(key);
      },
    });
    this.#context = { ...trust, cluster, subjects, cache: this.#notifiers, wake: (key) => loop.add(key) };
    loop.onStop(() => {
      for (const reconciler of this.#reconcilers.values()) reconciler.stop();
    });
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    if (!this.#isWatched(parseFullName(key).namespace)) return undefined;
    const notifier = this.#notifiers.get(key);
    const isGone = !notifier || notifier.metadata.deletionTimestamp;
    if (isGone || this.#reconcilers.get(key)?.uid !== notifier.metadata.uid) {
      this.#reconcilers.get(key)?.stop();
      this.#reconcilers.delete(key);
    }
    if (isGone) return undefined;
    const reconciler = this.#reconcilers.get(key) ?? new NotifierReconciler(this.#context, notifier);
    this.#reconcilers.set(key, reconciler);
    return reconciler.reconcile(notifier, signal);
  }
}
