import type { IncomingMessage, ServerResponse } from "node:http";
import { type Channel, channels } from "../../api/channel.ts";
import { annotations } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import { mebibyte } from "../../api/quantity.ts";
import type { Cancel } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { SharedWatch } from "../../kube/watches.ts";
import { inMebibytes } from "../../manifest/limits.ts";
import type { Values } from "../access.ts";
import { addressIn } from "../address.ts";
import { webhookDeliveries } from "../metrics.ts";
import { References } from "../references.ts";
import { typeOf } from "../route.ts";
import { readDelivery, type WebhookDelivery } from "./delivery.ts";
import { Throttle } from "./throttle.ts";

const webhookLimits = {
  bodyBytes: 5 * mebibyte,
  /** Of all the requests that are being read at once. */
  bufferedBytes: 32 * mebibyte,
  gapMilliseconds: 1000,
} as const;

type Answer = readonly [status: number, text: string];

/** Answers Git hosts' webhooks by having the Channels concerned checked now. */
export class WebhookReceiver {
  readonly #cluster: Cluster;
  readonly #channels: SharedWatch<Channel>;
  readonly #throttle: Throttle;
  readonly #stopListening: Cancel;
  /** By Channel. They are watched from its first delivery on, so that unauthenticated requests cost the API server nothing. */
  readonly #secrets = new Map<string, { references: References; values: Promise<Values | undefined> }>();
  #buffered = 0;

  constructor(cluster: Cluster, notify: (channel: string) => void) {
    this.#cluster = cluster;
    this.#channels = cluster.watches.open(channels);
    this.#throttle = new Throttle(cluster.clock, webhookLimits.gapMilliseconds, notify);
    this.#stopListening = this.#channels.informer.listen((_before, _after, name) => this.#forgetSecret(name));
  }

  async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [status, text] = await this.#answer(request);
    this.#cluster.metrics.count(webhookDeliveries, { code: String(status) });
    const headers = { "Content-Type": "text/plain", ...(status === 405 && { Allow: "POST" }) };
    response.writeHead(status, headers).end(`${text}\n`);
  }

  stop(): void {
    this.#stopListening();
    this.#throttle.stop();
    this.#channels.release();
    for (const name of this.#secrets.keys()) this.#forgetSecret(name);
  }

  async #answer(request: IncomingMessage): Promise<Answer> {
    if (request.method !== "POST") return [405, "send a POST"];
    const body = await this.#read(request);
    if (!Buffer.isBuffer(body)) return body;
    const delivery = readDelivery(request.headers, body);
    if (typeof delivery === "string") return [400, delivery];

    const { informer } = this.#channels;
    if (await informer.ready().catch(() => true)) return [503, "Channels cannot be listed at present"];
    const concerned = informer.items().filter((channel) => isConcerned(channel, delivery));
    if (concerned.length === 0) return [200, `no Channel of this repository has ${annotations.webhookEnabled}`];
    const accepted = await Promise.all(concerned.map((channel) => this.#accepts(channel, delivery)));
    const accepting = concerned.filter((_channel, index) => accepted[index]);
    if (accepting.length === 0) return [401, "the signature is missing or wrong"];
    if (!delivery.isPush) return [200, "this event changes nothing"];
    for (const { metadata } of accepting) this.#throttle.request(fullName(metadata));
    return [200, "accepted"];
  }

  async #read(request: IncomingMessage): Promise<Buffer | Answer> {
    const { bodyBytes, bufferedBytes } = webhookLimits;
    const tooLarge: Answer = [413, `the body is larger than ${inMebibytes(bodyBytes)}`];
    if (Number(request.headers["content-length"]) > bodyBytes) return tooLarge;
    const chunks: Buffer[] = [];
    let size = 0;
    try {
      // Left open when we stop early, or the refusal would never reach the sender.
      for await (const chunk of request.iterator({ destroyOnReturn: false })) {
        size += chunk.length;
        this.#buffered += chunk.length;
        if (size > bodyBytes) return tooLarge;
        if (this.#buffered > bufferedBytes) return [503, "too many requests at once"];
        chunks.push(chunk);
      }
      return Buffer.concat(chunks);
    } finally {
      this.#buffered -= size;
      request.resume();
    }
  }

  /** A Secret that is named but cannot be read lets nothing in. */
  async #accepts({ metadata }: Channel, delivery: WebhookDelivery): Promise<boolean> {
    const secretName = metadata.annotations?.[annotations.webhookSecret]?.trim();
    if (!secretName) return true;
    const channel = fullName(metadata);
    const secret = (await this.#secretOf(channel, metadata.namespace ?? "", secretName))?.secret?.trim();
    if (secret && delivery.isSignedWith(secret)) return true;
    const why = secret ? "the signature is missing or wrong" : `no Secret ${secretName} with the key "secret"`;
    this.#cluster.log[secret ? "debug" : "warn"]({ channel, why }, "webhook refused");
    return false;
  }

  #secretOf(channel: string, namespace: string, name: string): Promise<Values | undefined> {
    const known = this.#secrets.get(channel);
    if (known) return known.values;
    const references = new References(this.#cluster.watches, () => this.#forgetSecret(channel));
    const values = references.secret(namespace, name).catch(() => void this.#forgetSecret(channel));
    this.#secrets.set(channel, { references, values });
    return values;
  }

  #forgetSecret(channel: string): void {
    this.#secrets.get(channel)?.references.release();
    this.#secrets.delete(channel);
  }
}

function isConcerned(channel: Channel, delivery: WebhookDelivery): boolean {
  const isEnabled = channel.metadata.annotations?.[annotations.webhookEnabled]?.trim().toLowerCase() === "true";
  const address = isEnabled && typeOf(channel) === "Git" ? addressIn(channel.spec.pathname) : undefined;
  return address !== undefined && delivery.concerns(address);
}
