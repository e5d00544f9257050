import type { WeakValues } from "../../../api/collections.ts";
import { cached } from "../../../api/collections.ts";
import type { ClusterInfo } from "../../../api/delivery.ts";
import { digestOf } from "../../../api/json.ts";
import { apiVersionOf, splitApiVersion } from "../../../api/object.ts";
import { apiVersionsOf } from "../../render/helm/capabilities.ts";
import type { KeyWrapper } from "../bundle/encryption.ts";
import { importKey, sessionKeyWrapper, wrapKeys } from "../bundle/encryption.ts";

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
  /** A hash of the public key, and of how `keyWrapper` encrypts for it. */
  readonly recipient: string;
  /** The recipients whose keys the agent can read. An upgrade of the agent adds one, and so rewrites no Delivery. */
  readonly reads: readonly string[];
  /** Throws if the public key is none. */
  keyWrapper(): Promise<KeyWrapper>;
}

/** These names go on Helm's command line, and come from a cluster that the hub does not trust. */
const apiVersionPattern = /^([a-z0-9][a-z0-9.-]{0,252}\/)?[a-z0-9][a-z0-9-]{0,62}$/;
const kindPattern = /^[A-Za-z][\w-]{0,62}$/;
const maxKinds = 5000;
const maxUnreadable = 50;

export function kubeVersionIn(text: string | undefined): string | undefined {
  return /^v?\d{1,4}\.\d{1,4}\.\d{1,4}/.exec(text ?? "")?.[0];
}

/** `known` holds the sets of kinds that other clusters have reported. */
export function readClusterInfo({ spec }: ClusterInfo, known: WeakValues<string, ServedKinds>): AgentInfo {
  const digest = digestOf(spec?.unreadable ? [spec.kinds, spec.unreadable] : (spec?.kinds ?? {}));
  const { publicKey = "", readsSessionKeys } = spec ?? {};
  const direct = digestOf(publicKey);
  const recipient = readsSessionKeys ? digestOf([publicKey, "session key"]) : direct;
  return {
    protocol: spec?.protocol ?? 0,
    verifies: spec?.verifies,
    kubeVersion: kubeVersionIn(spec?.kubeVersion),
    kinds: spec?.kinds && (known.get(digest) ?? cached(known, digest, () => readKinds(spec, digest))),
    recipient,
    reads: [recipient, direct],
    keyWrapper: keyWrapperOf(publicKey, readsSessionKeys),
  };
}

/** Made on first use, and only once. */
function keyWrapperOf(publicKey: string, readsSessionKeys: boolean | undefined): () => Promise<KeyWrapper> {
  let wrapper: Promise<KeyWrapper> | undefined;
  const make = async (): Promise<KeyWrapper> => {
    const key = await importKey(publicKey);
    return readsSessionKeys ? sessionKeyWrapper(key) : (keys) => wrapKeys(keys, key);
  };
  return () => (wrapper ??= make());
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
