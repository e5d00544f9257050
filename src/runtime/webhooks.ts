import { WebhookReceiver } from "../channel/webhook/receiver.ts";
import { WebhookRelay } from "../channel/webhook/relay.ts";
import type { Cancel } from "../kube/clock.ts";
import type { Cluster } from "../kube/cluster.ts";
import type { RouteHandler } from "./http-server.ts";

/** Tells this process of accepted deliveries, whichever replica received them. It runs on a standby too. */
export class HubWebhooks {
  readonly #listeners = new Set<(channel: string) => void>();
  readonly #receiver: WebhookReceiver | undefined;
  readonly #relay: WebhookRelay | undefined;

  /** Without `routes` this process serves no webhook. Without `relayNamespace` it has no other replicas to tell. */
  constructor(cluster: Cluster, routes: Map<string, RouteHandler> | undefined, relayNamespace: string | undefined) {
    const announce = (channel: string): void => {
      for (const listener of this.#listeners) listener(channel);
    };
    if (relayNamespace) this.#relay = new WebhookRelay(cluster, relayNamespace, announce);
    if (!routes) return;
    const receiver = new WebhookReceiver(cluster, (channel) => {
      announce(channel);
      this.#relay?.send(channel);
    });
    routes.set("/webhook", (request, response) => receiver.handle(request, response));
    this.#receiver = receiver;
  }

  listen(listener: (channel: string) => void): Cancel {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  async stop(): Promise<void> {
    this.#receiver?.stop();
    await this.#relay?.stop();
  }
}
