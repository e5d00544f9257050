import { createHash } from "node:crypto";
import { type ConfigMap, configMaps, type Secret, secrets } from "../../api/builtin.ts";
import { RecentlyUsed } from "../../api/collections.ts";
import { fullName, type KubeObject, parseFullName } from "../../api/object.ts";
import { mebibyte } from "../../api/quantity.ts";
import { sourceSecretType } from "../../api/resource-set/keys.ts";
import type { SourceRef } from "../../api/resource-set/kinds.ts";
import { firstFew } from "../../api/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { ControlLoop } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { loadManifests } from "../../manifest/load.ts";
import { describeOrigin, describeRemark, type Manifest } from "../../manifest/manifest.ts";

export const sourceResources = { ConfigMap: configMaps, Secret: secrets } as const;

export interface SourceContent {
  readonly state: "read";
  /** Cluster API's own hash, so that either controller can go on from the other's binding. */
  readonly hash: string;
  readonly manifests: readonly Manifest[];
  /** Why nothing of it may be applied. */
  readonly fault: string | undefined;
  readonly size: number;
}

export type ResourceSource = SourceContent | { readonly state: "missing" } | { readonly state: "wrongType" };

export function describeSource({ kind, name }: SourceRef): string {
  return `${kind} ${name}`;
}

export function sourceOf(ref: SourceRef, object: ConfigMap | Secret): ResourceSource {
  if (ref.kind === "Secret" && object.type !== sourceSecretType) return { state: "wrongType" };
  const files = Object.entries(object.data ?? {})
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, value]) => ({ key, bytes: Buffer.from(value, ref.kind === "Secret" ? "base64" : "utf8") }));
  const hash = createHash("sha256");
  for (const { bytes } of files) hash.update(bytes);
  const loaded = files.map(({ key, bytes }) => loadManifests(asList(bytes), key, { canIgnore: false }));
  const errors = loaded.flatMap(({ errors, skipped }) => [
    ...errors.map(describeRemark),
    ...skipped.map(({ origin }) => `${describeOrigin(origin)}: not a Kubernetes object`),
  ]);
  return {
    state: "read",
    hash: `sha256:${hash.digest("hex")}`,
    manifests: loaded.flatMap(({ manifests }) => manifests),
    fault: firstFew(errors) || undefined,
    size: loaded.reduce((total, { size }) => total + size, 0),
  };
}

/** A key may hold a JSON array of objects, which kubectl would not read. */
function asList(bytes: Buffer): Buffer {
  const text = bytes.toString();
  return /^\s*\[/.test(text)
    ? Buffer.from(`{"apiVersion":"v1","kind":"List","items":${text.replace(/^\ufeff/, "")}\n}`)
    : bytes;
}

/** Watches the metadata of ConfigMaps and Secrets, and reads those that sets name, once for each version. */
export class ResourceSources {
  readonly #client: KubeClient;
  readonly #watched: Record<SourceRef["kind"], Informer<KubeObject>>;
  readonly #read = new RecentlyUsed<string, ResourceSource>(
    32 * mebibyte,
    (source) => 1024 + ("size" in source ? source.size : 0),
  );

  constructor(client: KubeClient, loop: ControlLoop, keysOf: (namespace: string, ref: SourceRef) => Iterable<string>) {
    const watch = (kind: SourceRef["kind"]): Informer<KubeObject> =>
      loop.watch(
        sourceResources[kind],
        (_before, _after, key) => {
          const { namespace, name } = parseFullName(key);
          return keysOf(namespace, { kind, name });
        },
        { metadataOnly: true },
      );
    this.#client = client;
    this.#watched = { ConfigMap: watch("ConfigMap"), Secret: watch("Secret") };
  }

  metadataOf(namespace: string, { kind, name }: SourceRef): KubeObject["metadata"] | undefined {
    return this.#watched[kind].get({ namespace, name })?.metadata;
  }

  async read(namespace: string, ref: SourceRef): Promise<ResourceSource> {
    const metadata = this.metadataOf(namespace, ref);
    if (!metadata) return { state: "missing" };
    const key = `${ref.kind} ${fullName(metadata)} ${metadata.resourceVersion}`;
    const known = this.#read.get(key);
    if (known) return known;
    const object = await this.#client.get(sourceResources[ref.kind], metadata);
    if (!object) return { state: "missing" };
    const source = sourceOf(ref, object);
    this.#read.set(key, source);
    return source;
  }
}
