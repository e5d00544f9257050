import { leases } from "../../api/builtin.ts";
import type { HubScope } from "../../api/hub-scope.ts";
import { shardLabel } from "../../api/shard.ts";
import { sleep } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { judgeHub, type SeenLease, seeLeases } from "../../verdict/hub.ts";
import type { Verdict } from "../../verdict/verdict.ts";

const longestWait = 5500;
const pollInterval = 500;

/** Reads the hubs' Leases for a command, and remembers when it saw them renewed. */
export class HubWatch {
  readonly #cluster: Cluster;
  #seen: SeenLease[] | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** A Lease that looks old may come from a clock that is wrong, so this waits a moment for it to be renewed. */
  async read(work: readonly HubScope[]): Promise<Verdict> {
    const { client, clock } = this.#cluster;
    for (const deadline = clock.now() + longestWait; ; await sleep(clock, pollInterval)) {
      const found = await client.list(leases, { labelSelector: shardLabel }).catch((error: unknown) => {
        if (!hasStatus(error, 403)) throw error;
      });
      this.#seen = found ? seeLeases(this.#seen ?? [], found, clock.now()) : undefined;
      const verdict = this.judge(work);
      if (verdict.reason !== "HubSilent" || verdict.state === "failed" || clock.now() >= deadline) return verdict;
    }
  }

  /** Undefined for a reader who may not list them. */
  get seen(): readonly SeenLease[] | undefined {
    return this.#seen;
  }

  /** By the last read. */
  judge(work: readonly HubScope[]): Verdict {
    return judgeHub(this.#seen, this.#cluster.clock.now(), work);
  }
}
