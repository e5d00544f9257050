import { isDeepStrictEqual } from "node:util";
import { type ConfigMap, configMaps } from "../api/builtin.ts";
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
  }

  /** The same object until the rules change. Throws while they cannot be read, as none is not the same as unread. */
  async read(): Promise<HealthRules> {
    await this.#informer.ready().catch((error: unknown) => {
      // A hub that was given narrow rights goes on without rules. The watch logs the refusal.
      if (!hasStatus(error, 403)) throw error;
    });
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
