import { configMaps, secrets } from "../../api/builtin.ts";
import { cached } from "../../api/collections.ts";
import { Problem } from "../../api/problem.ts";
import type { References } from "../../channel/references.ts";
import type { Rights } from "../ownership/trust.ts";
import type { NamespaceObject, NamespaceReader, RenderEnvironment } from "../render/environment.ts";

export interface WatchedObjectsOptions {
  references(onChange: () => void): References;
  namespace(): string;
  rights(): Rights | undefined;
  readonly mayGet: RenderEnvironment["mayGet"];
  onChange(): void;
}

/** The Secrets and ConfigMaps of a Subscription's namespace that its renders read. Each is watched from then on. */
export class WatchedObjects implements NamespaceReader {
  /** Rises whenever what has been read may be out of date, and so may every rendering made before. */
  generation = 0;
  readonly #options: WatchedObjectsOptions;
  readonly #reads = new Map<string, Promise<NamespaceObject | undefined>>();
  /** What renders of this generation were told. */
  #wasConfined: boolean | undefined;
  #references: References | undefined;
  /** Kept for one more generation, so that objects which are read again need not be listed again. */
  #former: References | undefined;
  #isStopped = false;

  constructor(options: WatchedObjectsOptions) {
    this.#options = options;
  }

  get isConfined(): boolean {
    this.#wasConfined ??= this.#isConfinedNow();
    return this.#wasConfined;
  }

  read(kind: "Secret" | "ConfigMap", name: string): Promise<NamespaceObject | undefined> {
    if (this.#isStopped) return Promise.reject(new Problem("FetchFailed", "the Subscription is no longer served"));
    const key = `${kind}/${name}`;
    return cached(this.#reads, key, () =>
      this.#read(kind, name).catch((error: unknown) => {
        this.#reads.delete(key);
        throw error;
      }),
    );
  }

  /** Forgets what has been read. */
  renew(): void {
    const hasOtherRights = this.#wasConfined !== undefined && this.#wasConfined !== this.#isConfinedNow();
    if (!this.#references && !hasOtherRights) return;
    this.#wasConfined = undefined;
    this.#former?.release();
    this.#former = this.#references;
    this.#references = undefined;
    this.#reads.clear();
    this.generation++;
  }

  stop(): void {
    this.#isStopped = true;
    this.renew();
    this.#former?.release();
  }

  async #read(kind: "Secret" | "ConfigMap", name: string): Promise<NamespaceObject | undefined> {
    const { generation } = this;
    this.#references ??= this.#options.references(() => generation === this.generation && this.#options.onChange());
    const references = this.#references;
    const namespace = this.#options.namespace();
    const resource = kind === "Secret" ? secrets : configMaps;
    const account = this.#options.rights()?.account;
    if (account && !(await this.#options.mayGet?.(account, resource, { namespace, name }))) {
      const fact = `the account "${account}" may not get the ${kind} ${namespace}/${name}`;
      throw new Problem("FetchFailed", `${fact}; bind it to a Role on the hub that allows this`);
    }
    const found = await references.object(resource, namespace, name);
    // Released references find nothing, which must not pass for an object that is absent.
    if (generation !== this.generation) return this.read(kind, name);
    return found && { data: found.data, uid: found.metadata.uid ?? "" };
  }

  #isConfinedNow(): boolean {
    const rights = this.#options.rights();
    return Boolean(rights?.isConfined || rights?.spec.namespaceScoped);
  }
}
