import { type ConfigMap, configMaps, secrets } from "../api/builtin.ts";
import { toJson } from "../api/json.ts";
import type { KubeObject, ResourceOf } from "../api/object.ts";
import { messageOf, Problem } from "../api/problem.ts";
import type { Cancel } from "../kube/clock.ts";
import type { Watches } from "../kube/watches.ts";
import type { Values } from "./access.ts";

/** Reads Secrets and ConfigMaps by name, and watches just those until released. One that is absent reads as undefined. */
export class References {
  readonly #watches: Watches;
  readonly #onChange: () => void;
  readonly #held: Cancel[] = [];
  #isReleased = false;

  constructor(watches: Watches, onChange: () => void) {
    this.#watches = watches;
    this.#onChange = onChange;
  }

  async secret(namespace: string, name: string): Promise<Values | undefined> {
    return (await this.object(secrets, namespace, name))?.data;
  }

  async configMap(namespace: string, name: string): Promise<Values | undefined> {
    return (await this.object(configMaps, namespace, name))?.data;
  }

  /** A Secret's data comes decoded. */
  async object(
    resource: ResourceOf<ConfigMap>,
    namespace: string,
    name: string,
  ): Promise<{ metadata: KubeObject["metadata"]; data: Record<string, string> } | undefined> {
    const found = await this.#read(resource, namespace, name);
    const encoding = resource.kind === secrets.kind ? "base64" : "utf8";
    const data = Object.entries(found?.data ?? {}).map(([key, text]) => [key, Buffer.from(text, encoding).toString()]);
    return found && { metadata: found.metadata, data: Object.fromEntries(data) };
  }

  release(): void {
    this.#isReleased = true;
    for (const release of this.#held.splice(0)) release();
  }

  async #read(resource: ResourceOf<ConfigMap>, namespace: string, name: string): Promise<ConfigMap | undefined> {
    // No object can have any other name, and it would change the meaning of the selector.
    if (this.#isReleased || !/^[a-z\d.-]{1,253}$/.test(name)) return undefined;
    const { informer, release } = this.#watches.open(resource, { namespace, fieldSelector: `metadata.name=${name}` });
    this.#held.push(release);
    await informer.ready().catch((error: unknown) => {
      throw new Problem("FetchFailed", `cannot read ${resource.kind} ${namespace}/${name}: ${messageOf(error)}`);
    });
    const dataOf = (object: ConfigMap | undefined): ConfigMap["data"] => object && (object.data ?? {});
    if (!this.#isReleased) {
      this.#held.push(
        informer.listen((before, after) => {
          if (toJson(dataOf(before)) !== toJson(dataOf(after))) this.#onChange();
        }),
      );
    }
    return informer.get({ namespace, name });
  }
}
