import { messageOf } from "../../api/problem.ts";
import { truncate } from "../../api/text.ts";
import { type Verification, type VerificationGrant, verifications } from "../../api/verification.ts";
import { DryRunClient, DryRunConnection, DryRunRecord } from "../../apply/dry-run.ts";
import { Pipeline } from "../../apply/pipeline.ts";
import { Cluster } from "../../kube/cluster.ts";
import { type KeysOf, LoopController } from "../../kube/control-loop.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { Metrics } from "../../kube/metrics.ts";
import { writeStatus } from "../../kube/status.ts";
import { type ImportedKey, unwrapKeys } from "../../subscription/fleet/bundle/encryption.ts";
import type { VerificationRequest, VerificationResult } from "../../subscription/verification/messages.ts";
import { openRequest, sealResult } from "../../subscription/verification/messages.ts";
import { DeliveryApplier, type OtherDeliveries } from "./applier.ts";

export interface VerificationOptions {
  readonly hub: Cluster;
  readonly spoke: Cluster;
  readonly clusterName: string;
  readonly privateKey: ImportedKey;
  readonly others: OtherDeliveries;
}

/** Answers the Verifications that the hub has granted, one at a time. It stores nothing, on this cluster or in memory. */
export class VerificationAgent extends LoopController {
  readonly #options: VerificationOptions;
  readonly #verifications: Informer<Verification>;

  constructor(options: VerificationOptions) {
    super(options.hub, "verification", { concurrency: 1 });
    this.#options = options;
    const keysOf: KeysOf<Verification> = (_before, after, key) => {
      // No one waits for the answer any more.
      if (!after) this.loop.preempt(key);
      return after ? [key] : [];
    };
    this.#verifications = this.loop.watch(verifications, keysOf, { namespace: options.clusterName, replay: true });
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<undefined> {
    const verification = this.#verifications.get(key);
    const { grant, refusal, result } = verification?.status ?? {};
    if (!verification || !grant || refusal || result) return undefined;
    const answer = await this.#answer(verification, grant, signal).catch((error: unknown) => ({
      refusal: truncate(messageOf(error), 1500),
    }));
    if (signal.aborted) return undefined;
    const target = { resource: verifications, cache: this.#verifications, metadataOnly: true };
    await writeStatus(this.cluster.client, target, verification, answer).catch(ignoreNotFound);
    return undefined;
  }

  async #answer({ spec }: Verification, grant: VerificationGrant, signal: AbortSignal): Promise<{ result: string }> {
    let key: string;
    let request: VerificationRequest;
    try {
      [key = ""] = await unwrapKeys(spec.key, this.#options.privateKey);
      request = await openRequest(spec.request, key);
    } catch {
      throw new Error("the agent cannot read the request; its key may have just changed, or it needs an upgrade");
    }
    return { result: await sealResult(await this.#dryRun(grant, request, signal), key) };
  }

  /**
   * On connections of its own: one that sends no write at all, and one that sends only dry runs. Its watches are its
   * own too, so that nothing which it tries can reach the cache that real syncs go by.
   */
  async #dryRun(
    grant: VerificationGrant,
    request: VerificationRequest,
    signal: AbortSignal,
  ): Promise<VerificationResult> {
    const { clusterName, others } = this.#options;
    const { access, log, clock } = this.#options.spoke;
    const spoke = new Cluster(access, log, clock, new Metrics(), () => false);
    const client = new DryRunClient(new DryRunConnection(access, { clock }), undefined, new DryRunRecord(true));
    const pipeline = new Pipeline(spoke);
    const { subscription } = grant;
    try {
      const applier = new DeliveryApplier({ spoke, pipeline, clusterName, subscription, others, wake: () => {} });
      const { groups, notes } = await applier.preview(grant, request, client, signal);
      log.info({ subscription }, "tried a revision for a plan");
      return { changes: groups.flatMap(({ changes }) => changes), notes };
    } finally {
      pipeline.stop();
      client.connection.close();
      await spoke.close();
    }
  }
}
