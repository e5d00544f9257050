import { isDeepStrictEqual } from "node:util";
import { type ConfigMap, configMaps } from "../api/builtin.ts";
import { noHealthRules } from "../api/keys.ts";
import { parseFullName } from "../api/object.ts";
import { HealthRules } from "../apply/rules/custom-health.ts";
import type { Cluster } from "../kube/cluster.ts";
import type { ControlLoop } from "../kube/control-loop.ts";
import { hasStatus } from "../kube/errors.ts";
import type { Informer } from "../kube/informer.ts";

/** Follows the hub's ConfigMap of health rules. */
export class HealthRuleSource {
  readonly #cluster: Cluster;
  readonly #name: string;
  readonly #informer: Informer<ConfigMap>;
  readonly #unreadable: HealthRules;
  #wasRefused = false;
  #data: ConfigMap["data"];
  #rules = HealthRules.none;

  /** `name` is `namespace/name`. `keys` are reconciled when the ConfigMap changes. */
  constructor(cluster: Cluster, loop: ControlLoop, name: string, keys: () => string[]) {
    const target = parseFullName(name);
    this.#cluster = cluster;
    this.#name = name;
    this.#informer = loop.watch(
      configMaps,
      (before, after) => (isDeepStrictEqual(before?.data, after?.data) ? [] : keys()),
      {
        namespace: target.namespace,
        fieldSelector: `metadata.name=${target.name}`,
        optional: true,
      },
    );
    this.#unreadable = HealthRules.unreadable(
      `let the hub list and watch the ConfigMap ${name}, or run it with --health-rules ${noHealthRules}`,
    );
    // If the ConfigMap does not exist, no event says that the refusal has ended.
    void this.#informer.listed().then(() => {
      if (this.#wasRefused) for (const key of keys()) loop.add(key);
    });
  }

  /** The same object until the rules change. Throws on a failure that is likely to pass. */
  async read(): Promise<HealthRules> {
    try {
      await this.#informer.ready();
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      // Syncs go on, so that drift is still repaired and the status can say what is wrong.
      this.#wasRefused = true;
      return this.#unreadable;
    }
    const configMap = this.#informer.get(this.#name);
    if (isDeepStrictEqual(configMap?.data, this.#data)) return this.#rules;
    this.#data = configMap?.data;
    this.#rules = new HealthRules(this.#data);
    for (const problem of this.#rules.problems) {
      this.#cluster.log.warn({ configMap: this.#name }, problem);
      if (configMap) this.#cluster.events.record(configMap, "Warning", "InvalidHealthRule", problem);
    }
    return this.#rules;
  }
}
