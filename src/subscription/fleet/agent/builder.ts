import { cached } from "../../../api/collections.ts";
import type { ClusterValues, DeliverySettings } from "../../../api/delivery.ts";
import { asStored, digestOf, toJson } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import type { Subscription } from "../../../api/subscription.ts";
import { hasGeneratedValues, withoutGenerated } from "../../../apply/rules/generated-values.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import type { Rights } from "../../ownership/trust.ts";
import type { Rendering } from "../../render/rendering.ts";
import type { Chunk } from "../bundle/chunk.ts";
import { Chunker } from "../bundle/chunker.ts";
import { keyedHash } from "../bundle/encryption.ts";
import type { Target } from "../targets/targets.ts";

/** What a Delivery is to say. */
export interface DesiredDelivery {
  /** A keyed hash of all the rest. */
  readonly digest: string;
  readonly chunks: readonly Chunk[];
  /** The objects that hold generated values. Each cluster gets its own rendering of them. */
  readonly generated: { readonly digest: string; readonly manifests: readonly Manifest[] } | undefined;
  readonly values: ClusterValues | undefined;
  readonly settings: DeliverySettings;
}

type Content = Pick<DesiredDelivery, "chunks" | "generated" | "digest">;

/** Turns one Subscription's objects into chunks: once for each distinct rendering, however many clusters get it. */
export class DeliveryBuilder {
  readonly salt: string;
  readonly #chunker: Chunker;
  readonly #contents = new WeakMap<Rendering, Content>();
  readonly #desired = new WeakMap<Target, DesiredDelivery>();

  constructor(salt: string) {
    this.salt = salt;
    this.#chunker = new Chunker(salt);
  }

  /** The same target must always come with the same settings. */
  build(target: Target, settings: DeliverySettings): DesiredDelivery {
    return cached(this.#desired, target, ({ rendering, values }) => {
      const content = cached(this.#contents, rendering, () => this.#contentOf(rendering));
      const sorted = values && [
        values.name,
        Object.entries(values.labels).sort(),
        Object.entries(values.claims).sort(),
      ];
      return { ...content, values, settings, digest: digestOf([content.digest, sorted, settings]) };
    });
  }

  cut(manifests: readonly Manifest[]): Chunk[] {
    return this.#chunker.cut(manifests);
  }

  #contentOf({ manifests }: Rendering): Content {
    const chunks = this.cut(manifests.filter((manifest) => !hasGeneratedValues(manifest)));
    const own = manifests.filter(hasGeneratedValues);
    const stable = own.map(({ object, origin }) => [withoutGenerated(object), origin]);
    const generated =
      own.length > 0 ? { manifests: own, digest: keyedHash(this.salt, "generated", toJson(stable)) } : undefined;
    return { chunks, generated, digest: digestOf([chunks.map(({ name }) => name), generated?.digest]) };
  }
}

export function deliverySettingsOf(
  subscription: Subscription,
  rights: Rights,
  drift: DeliverySettings["drift"],
): DeliverySettings {
  const { allow, deny } = subscription.spec;
  const refresh = subscription.metadata.annotations?.[annotations.manualRefreshTime];
  return asStored({ drift, refresh, ...rights.spec, allow, deny });
}
