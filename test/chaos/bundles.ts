/** Which Bundles are needed, judged from the keys and values in etcd. */

export const deliveryKey = "fleetsync.io/deliveries/";
export const bundleKey = "fleetsync.io/bundles/";
/** An agent's copy of a Bundle. */
export const storedBundleKey = "secrets/open-cluster-management-agent/fleetsync-bundle-";

/** The Bundles that the last written Deliveries name: by default now, and for every cluster. */
export function bundlesNamedAt({ writes }, { revision = Number.POSITIVE_INFINITY, cluster } = {}) {
  const start = cluster ? `${deliveryKey}${cluster}/` : deliveryKey;
  const written = writes.filter((write) => write.key.startsWith(start) && write.revision < revision);
  const latest = new Map(written.map(({ key, text }) => [key, text]));
  return new Set([...latest.values()].flatMap((text) => JSON.parse(text).spec.objects.bundles));
}

/** The keys that begin with `start` and do not end in one of the `named` Bundles. */
export const unusedBundles = (keys, start, named) =>
  keys.filter((key) => key.startsWith(start) && !named.has(key.slice(start.length)));
