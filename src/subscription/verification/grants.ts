import { parseFullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { truncate } from "../../api/text.ts";
import { type Verification, verificationLifetime, verifications } from "../../api/verification.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { writeStatus } from "../../kube/status.ts";
import { Rights, type TrustOptions } from "../ownership/trust.ts";
import { labelsPassedOn } from "../render/transform.ts";
import { syncSettingsOf } from "../settings.ts";

export interface GrantOptions {
  readonly trust: TrustOptions;
  serves(subscription: Subscription): boolean;
}

/**
 * Gives each Verification the rights of its Subscription, so that whoever asks for one cannot choose them. It also
 * deletes those that their plan left behind.
 */
export class VerificationGranter extends LoopController {
  readonly #options: GrantOptions;
  readonly #verifications: Informer<Verification>;
  /** By this process's clock, which may differ from the API server's. */
  readonly #firstSeen = new Map<string, { uid: string | undefined; at: number }>();

  constructor(cluster: Cluster, options: GrantOptions) {
    super(cluster, "verification");
    this.#options = options;
    this.#verifications = this.loop.watchPrimary(verifications);
  }

  protected async reconcile(key: string): Promise<number | undefined> {
    const { client, clock } = this.cluster;
    const verification = this.#verifications.get(key);
    if (!verification) return void this.#firstSeen.delete(key);
    const { metadata, status } = verification;
    const known = this.#firstSeen.get(key);
    const seen = known && known.uid === metadata.uid ? known : { uid: metadata.uid, at: clock.now() };
    this.#firstSeen.set(key, seen);
    const expiry = seen.at + verificationLifetime;
    if (clock.now() >= expiry) return void (await client.delete(verifications, metadata, { uid: metadata.uid }));
    if (status?.grant || status?.refusal) return expiry;

    const answer = await this.#answer(verification).catch((error: unknown) => {
      if (error instanceof Problem) return { refusal: truncate(error.message, 1500) };
      throw error;
    });
    const target = { resource: verifications, cache: this.#verifications, metadataOnly: true };
    if (answer) await writeStatus(client, target, verification, answer).catch(ignoreNotFound);
    return expiry;
  }

  /** Undefined if the Subscription is another process's. */
  async #answer({ metadata: { namespace: name = "" }, spec }: Verification): Promise<Verification["status"]> {
    const target = parseFullName(spec.subscription);
    const subscription = target.namespace ? await this.cluster.client.get(subscriptions, target) : undefined;
    if (!subscription) return { refusal: "the Subscription is not on the hub yet" };
    if (!this.#options.serves(subscription)) return undefined;

    const [{ FleetView }, { deliverySettingsOf }] = await Promise.all([
      import("../fleet/placement/view.ts"),
      import("../fleet/agent/builder.ts"),
    ]);
    const rights = Rights.of(subscription, this.#options.trust);
    const view = new FleetView(this.cluster, () => {});
    const { clusters, choice, isAllowed } = await view.read(subscription, rights.trusted).finally(() => view.stop());
    const cluster = clusters.get(name);
    if (!cluster || !isAllowed(cluster) || !choice.chosen.has(name))
      return { refusal: `the Subscription on the hub does not choose ${name}` };
    const settings = deliverySettingsOf(subscription, rights, syncSettingsOf(subscription).drift);
    return {
      grant: { subscription: spec.subscription, settings, labels: labelsPassedOn(subscription.metadata.labels) },
    };
  }
}
