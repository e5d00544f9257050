import { configMaps, secrets } from "../../api/builtin.ts";
import { cached } from "../../api/collections.ts";
import { digestOf } from "../../api/json.ts";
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
  readonly #digests = new Map<string, string>();
  #references: References | undefined;
  /** Kept for one more generation, so that objects which are read again need not be listed again. */
  #former: References | undefined;
  #isStopped = false;

  constructor(options: WatchedObjectsOptions) {
    this.#options = options;
  }

  get isConfined(): boolean {
    const rights = this.#options.rights();
    return Boolean(rights?.isConfined || rights?.spec.namespaceScoped);
  }

  /** Of each object that has been read, by `Kind/name`. Its UID is hashed too, so a guess cannot be tested. */
  get digests(): Record<string, string> | undefined {
    return this.#digests.size > 0 ? Object.fromEntries([...this.#digests].sort()) : undefined;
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
    if (!this.#references) return;
    this.#former?.release();
    this.#former = this.#references;
    this.#references = undefined;
    this.#reads.clear();
    this.#digests.clear();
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
    const object = found && { data: found.data, uid: found.metadata.uid ?? "" };
    this.#digests.set(`${kind}/${name}`, digestOf([object]));
    return object;
  }
}
