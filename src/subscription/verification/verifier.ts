import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { DeliverySettings } from "../../api/delivery.ts";
import { formatDuration } from "../../api/duration.ts";
import { asStored } from "../../api/json.ts";
import { typeMeta, untrackedFields } from "../../api/object.ts";
import { type Verification, verifications } from "../../api/verification.ts";
import { backoffDelay, sleep } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { AgentInfo } from "../fleet/agent/cluster-infos.ts";
import { openResult, sealRequest, type VerificationRequest, type VerificationResult } from "./messages.ts";

/** One Subscription on one cluster. */
export interface VerificationTarget {
  readonly subscription: string;
  readonly cluster: string;
  readonly info: AgentInfo;
  /** As the plan has them. */
  readonly settings: DeliverySettings;
}

const polling = { first: 50, longest: 500 };

/** The plan's side of Verifications: it asks, waits for the answer, and deletes the request. */
export class VerificationClient {
  readonly #hub: Cluster;
  readonly #timeout: number;
  /** The clusters that have timed out once, so that a plan of many Subscriptions does not wait for each. */
  readonly #silent = new Map<string, string>();

  /** `timeout` is in milliseconds, for each request. */
  constructor(hub: Cluster, timeout = 30_000) {
    this.#hub = hub;
    this.#timeout = timeout;
  }

  /** Why there is no point in asking this cluster again. */
  silenceOf(cluster: string): string | undefined {
    return this.#silent.get(cluster);
  }

  /** Throws, with the reason, if there is no result. */
  async verify(target: VerificationTarget, request: VerificationRequest): Promise<VerificationResult> {
    const { client } = this.#hub;
    const key = randomBytes(32).toString("base64url");
    const spec = {
      subscription: target.subscription,
      key: await (await target.info.keyWrapper())([key]),
      request: await sealRequest(request, key),
    };
    const metadata = { namespace: target.cluster, name: `plan-${randomBytes(8).toString("hex")}`, ...untrackedFields };
    await client.create(verifications, { ...typeMeta(verifications), metadata, spec }, { metadataOnly: true });
    try {
      return await openResult(await this.#awaitResult(metadata, target.settings), key);
    } finally {
      // Failing that, the hub deletes it.
      await client.delete(verifications, metadata).catch(() => {});
    }
  }

  async #awaitResult(target: Verification["metadata"], settings: DeliverySettings): Promise<string> {
    const { client, clock } = this.#hub;
    const deadline = clock.now() + this.#timeout;
    for (let polls = 1; ; polls++) {
      await sleep(clock, backoffDelay(polling, polls), client.connection.closed);
      const verification = await client.get(verifications, target);
      if (!verification) throw new Error("someone deleted the request");
      const { grant, refusal, result } = verification.status ?? {};
      if (refusal) throw new Error(refusal);
      if (grant && !isDeepStrictEqual(withoutRefresh(grant.settings), withoutRefresh(settings)))
        throw new Error("its rights or settings differ from those on the hub, which are the only ones an agent uses");
      if (result) return result;
      if (clock.now() < deadline) continue;
      const why = `${grant ? "its agent" : "the hub"} did not answer in ${formatDuration(this.#timeout)}`;
      this.#silent.set(target.namespace ?? "", why);
      throw new Error(why);
    }
  }
}

function withoutRefresh({ refresh: _refresh, ...settings }: DeliverySettings): object {
  return asStored(settings);
}
