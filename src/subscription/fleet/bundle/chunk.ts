import { createHash } from "node:crypto";
import type { Bundle } from "../../../api/delivery.ts";
import { bundles } from "../../../api/delivery.ts";
import { withValueAt } from "../../../api/field-path.ts";
import { digestOf, toJson } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { isRecord, refOf, typeMeta } from "../../../api/object.ts";
import { confidentialMarkOf, hideFields, isConfidential, withMark } from "../../../apply/rules/confidential.ts";
import { hasGeneratedValues, withoutGenerated } from "../../../apply/rules/generated-values.ts";
import { isSecret } from "../../../apply/rules/kinds.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import { decrypt, encrypt, keyedHash } from "./encryption.ts";

/**
 * A chunk is some of a Subscription's objects. Its ciphertext has two sections, joined by a space:
 *
 * 1. The objects with every secret value replaced by a keyed hash. The hub can decrypt this with the Subscription's
 *    salt, which is how `plan` knows what a cluster has.
 * 2. The objects that hold secret values, and the key of the first section. Its own key is a keyed hash of the whole
 *    content, so the hub knows it only while it has that content rendered, and stores it only encrypted for agents.
 */
export interface Chunk {
  /** The name of its first Bundle. */
  readonly name: string;
  readonly key: string;
  readonly manifests: readonly Manifest[];
}

/** A Bundle's data. With this much, both an etcd value and a Secret have room to spare. */
const partLength = 900_000;

export function chunkOf(manifests: readonly Manifest[], digests: readonly string[], salt: string): Chunk {
  const key = keyedHash(salt, "chunk", digests.join());
  return { name: createHash("sha256").update(key).digest("hex").slice(0, 32), key, manifests };
}

/** The Bundles that hold a chunk. The first says how many there are, so it must be stored last. */
export async function bundlesOf(
  { name, key, manifests }: Chunk,
  subscription: string,
  salt: string,
): Promise<Bundle[]> {
  const redactedKey = keyedHash(salt, "redacted", name);
  const redacted = manifests.map((manifest) => serialize(redact(manifest, salt)));
  const secret = manifests.map((manifest) => (holdsSecrets(manifest) ? serialize(manifest) : ""));
  const sections = [encrypt(redacted.join("\n"), redactedKey), encrypt([redactedKey, ...secret].join("\n"), key)];
  const data = (await Promise.all(sections)).join(" ");
  const parts = Math.ceil(data.length / partLength);
  return partNames(name, parts).map((partName, index) => ({
    ...typeMeta(bundles),
    metadata: {
      name: partName,
      annotations: { [annotations.hostingSubscription]: subscription, [annotations.parts]: String(parts) },
    },
    spec: { subscription, parts, data: data.slice(index * partLength, (index + 1) * partLength) },
  }));
}

export function partNames(name: string, parts: number): string[] {
  return Array.from({ length: parts }, (_, index) => (index === 0 ? name : `${name}-${index}`));
}

/** The name of the chunk that a Bundle is a part of. */
export function chunkNameOf(bundleName: string): string {
  return bundleName.replace(/-\d+$/, "");
}

/** A chunk's ciphertext. Undefined if one of its Bundles is missing. */
export async function readChunk(
  name: string,
  getBundle: (name: string) => Promise<Pick<Bundle["spec"], "parts" | "data"> | undefined>,
): Promise<string | undefined> {
  const first = await getBundle(name);
  const parts = [
    first,
    ...(await Promise.all(
      partNames(name, first?.parts ?? 1)
        .slice(1)
        .map(getBundle),
    )),
  ];
  return parts.every(Boolean) ? parts.map((part) => part?.data).join("") : undefined;
}

/** For an agent: the objects as they were rendered. */
export async function openChunk(ciphertext: string, key: string): Promise<Manifest[]> {
  const [first = "", second = ""] = ciphertext.split(" ");
  const [redactedKey = "", ...secret] = (await decrypt(second, key)).split("\n");
  return (await decrypt(first, redactedKey)).split("\n").map((line, index) => parse(secret[index] || line));
}

/** For the hub: the objects as `redact` left them. */
export async function openRedacted(name: string, ciphertext: string, salt: string): Promise<Manifest[]> {
  const [first = ""] = ciphertext.split(" ", 1);
  return (await decrypt(first, keyedHash(salt, "redacted", name))).split("\n").map(parse);
}

function holdsSecrets(manifest: Manifest): boolean {
  return isSecret(refOf(manifest.object)) || hasGeneratedValues(manifest) || isConfidential(manifest.object);
}

/** Drops generated values, and replaces each secret value with a hash that still shows whether it has changed. */
export function redact(manifest: Manifest, salt: string): Manifest {
  if (!holdsSecrets(manifest)) return manifest;
  const mark = confidentialMarkOf(manifest.object);
  // The nonce goes into the hashes and is itself left out, so that the salt is not enough to test a guess.
  const key = `${salt}${mark?.nonce ?? ""}`;
  const stable = withMark(withoutGenerated(manifest.object), mark && { paths: mark.paths });
  const object = hideFields(stable, mark?.paths ?? [], (text) => keyedHash(key, "field", text));
  if (!isSecret(refOf(object))) return { ...manifest, object };
  const { apiVersion, kind, metadata, type, immutable } = object;
  const hashes = (values: unknown, encode: (value: unknown) => unknown): [string, string][] =>
    Object.entries(isRecord(values) ? values : {}).map(([name, value]) => [
      name,
      keyedHash(key, "value", toJson([metadata.name, name, encode(value)])),
    ]);
  const encoded = (value: unknown): unknown =>
    typeof value === "string" ? Buffer.from(value).toString("base64") : value;
  const data = Object.fromEntries([...hashes(object.data, (value) => value), ...hashes(object.stringData, encoded)]);
  // kubectl's annotation repeats the values, in a Secret that was saved from a cluster.
  const secret = withValueAt({ apiVersion, kind, metadata, type, immutable, data }, lastAppliedPath, undefined);
  return { ...manifest, object: secret };
}

const lastAppliedPath = ["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"];

/** One line of JSON. Integers too large for a double are written as text, behind a mark that no other text has. */
export function serialize({ object, origin }: Manifest): string {
  try {
    return JSON.stringify({ origin, object });
  } catch {
    const mark = digestOf(object);
    return JSON.stringify({ origin, object, mark }, (_, value) =>
      typeof value === "bigint" ? `${mark}:${value}` : value,
    );
  }
}

export function parse(line: string): Manifest {
  const { origin, object, mark } = JSON.parse(line);
  if (!mark) return { origin, object };
  const revive = (_: string, value: unknown): unknown =>
    typeof value === "string" && value.startsWith(`${mark}:`) ? BigInt(value.slice(mark.length + 1)) : value;
  return { origin, object: JSON.parse(line, revive).object };
}
