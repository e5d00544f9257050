import { isDeepStrictEqual } from "node:util";
import { asStored } from "../../api/json.ts";
import {
  type ManagedClustersUpgrade,
  managedClustersUpgrades,
  upgradeAnnotations,
} from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Informer } from "../../kube/informer.ts";
import { writeStatus } from "../../kube/status.ts";
import type { UpgradeRecord } from "./record.ts";
import type { UpgradeStatus } from "./status.ts";

/** Writes a run's state. Each write is conditional, so nothing is done on a decision made from a stale copy. */
export class UpgradeStore {
  readonly #client: KubeClient;
  readonly #cache: Informer<ManagedClustersUpgrade>;
  /** The last status sent, and what the server kept of it. The original CRD prunes some fields. */
  readonly #stored = new Map<string, { sent: unknown; kept: unknown }>();

  constructor(client: KubeClient, cache: Informer<ManagedClustersUpgrade>) {
    this.#client = client;
    this.#cache = cache;
  }

  async saveRecord(upgrade: ManagedClustersUpgrade, record: UpgradeRecord): Promise<ManagedClustersUpgrade> {
    const { annotations, resourceVersion } = upgrade.metadata;
    const text = JSON.stringify(record);
    const stored = annotations?.[upgradeAnnotations.record];
    if (stored === text) return upgrade;
    const patch = { metadata: { resourceVersion, annotations: { [upgradeAnnotations.record]: text } } };
    return this.#cache.assume(await this.#client.patch(managedClustersUpgrades, upgrade.metadata, patch, { manager }));
  }

  async saveStatus(
    key: string,
    upgrade: ManagedClustersUpgrade,
    status: UpgradeStatus,
  ): Promise<ManagedClustersUpgrade> {
    const sent = asStored(status);
    if (
      isDeepStrictEqual(sent, upgrade.status) ||
      isDeepStrictEqual(this.#stored.get(key), { sent, kept: upgrade.status })
    )
      return upgrade;
    const target = { resource: managedClustersUpgrades, cache: this.#cache, manager };
    const stored = await writeStatus(this.#client, target, upgrade, {
      release: null,
      clusters: null,
      canaryClusters: null,
      ...sent,
    });
    this.#stored.set(key, { sent, kept: stored.status });
    return stored;
  }

  forget(key: string): void {
    this.#stored.delete(key);
  }
}

/** Differs from the pipeline's field manager, so that a Subscription that applied the upgrade sees no drift. */
export const manager = "fleetsync-upgrade";
