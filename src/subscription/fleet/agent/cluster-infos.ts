import type { WeakValues } from "../../../api/collections.ts";
import { cached } from "../../../api/collections.ts";
import type { ClusterInfo } from "../../../api/delivery.ts";
import { digestOf } from "../../../api/json.ts";
import { apiVersionOf, splitApiVersion } from "../../../api/object.ts";
import { apiVersionsOf } from "../../render/helm/capabilities.ts";
import type { ImportedKey } from "../bundle/encryption.ts";
import { importKey } from "../bundle/encryption.ts";

/** A cluster's kinds. Clusters that serve the same share one of these. */
export interface ServedKinds {
  readonly digest: string;
  readonly apiVersions: readonly string[];
  readonly unreadable?: readonly string[];
  /** Whether each is namespaced, by `apiVersion/Kind`. */
  readonly scopes: ReadonlyMap<string, boolean>;
}

/** What the hub keeps of a ClusterInfo. */
export interface AgentInfo {
  readonly protocol: number;
  /** It answers Verifications. */
  readonly verifies?: boolean;
  readonly kubeVersion: string | undefined;
  /** Absent where they are not known, as in a plan with no cluster. */
  readonly kinds: ServedKinds | undefined;
  /** A hash of the public key. */
  readonly recipient: string;
  publicKey(): Promise<ImportedKey>;
}

/** These names go on Helm's command line, and come from a cluster that the hub does not trust. */
const apiVersionPattern = /^([a-z0-9][a-z0-9.-]{0,252}\/)?[a-z0-9][a-z0-9-]{0,62}$/;
const kindPattern = /^[A-Za-z][\w-]{0,62}$/;
const maxKinds = 5000;
const maxUnreadable = 50;

export function kubeVersionIn(text: string | undefined): string | undefined {
  return /^v?\d{1,4}\.\d{1,4}\.\d{1,4}/.exec(text ?? "")?.[0];
}

export function recipientOf(publicKey: string): string {
  return digestOf(publicKey);
}

/** `known` holds the sets of kinds that other clusters have reported. */
export function readClusterInfo({ spec }: ClusterInfo, known: WeakValues<string, ServedKinds>): AgentInfo {
  const digest = digestOf(spec?.unreadable ? [spec.kinds, spec.unreadable] : (spec?.kinds ?? {}));
  const publicKey = spec?.publicKey ?? "";
  return {
    protocol: spec?.protocol ?? 0,
    verifies: spec?.verifies,
    kubeVersion: kubeVersionIn(spec?.kubeVersion),
    kinds: spec?.kinds && (known.get(digest) ?? cached(known, digest, () => readKinds(spec, digest))),
    recipient: recipientOf(publicKey),
    publicKey: importedOnce(publicKey),
  };
}

function importedOnce(text: string): () => Promise<ImportedKey> {
  let key: Promise<ImportedKey> | undefined;
  return () => (key ??= importKey(text));
}

function readKinds(spec: ClusterInfo["spec"] | undefined, digest: string): ServedKinds {
  const kinds = Object.entries(spec?.kinds ?? {})
    .filter(([apiVersion]) => apiVersionPattern.test(apiVersion))
    .flatMap(([apiVersion, { namespaced = [], cluster = [] }]) =>
      [...namespaced, ...cluster].map((kind, index) => ({
        ...splitApiVersion(apiVersion),
        kind,
        namespaced: index < namespaced.length,
      })),
    )
    .filter(({ kind }) => kindPattern.test(kind))
    .slice(0, maxKinds);
  const scopes = new Map(kinds.map((each) => [`${apiVersionOf(each)}/${each.kind}`, each.namespaced]));
  const unreadable = spec?.unreadable?.filter((each) => apiVersionPattern.test(each)).slice(0, maxUnreadable);
  return { digest, apiVersions: apiVersionsOf(kinds), unreadable, scopes };
}
