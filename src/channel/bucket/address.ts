/** A bucket at the URL that lists it, or one of Amazon's by its name, whose URL depends on its region. */
export type BucketAddress = { readonly url: string } | { readonly name: string };

const bucketName = "([a-z\\d][a-z\\d.-]+[a-z\\d])";
/** The second is the console's page, which OCM's examples give. */
const amazonForms = [
  `^s3://${bucketName}/?$`,
  `^https://s3\\.console\\.aws\\.amazon\\.com/s3/buckets/${bucketName}/?(\\?.*)?$`,
];

/** Undefined for text that is no bucket's address. */
export function bucketAddressIn(pathname: string): BucketAddress | undefined {
  const text = pathname.trim();
  const [name] = amazonForms.flatMap((form) => new RegExp(form).exec(text)?.[1] ?? []);
  if (name) return { name };
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) return undefined;
  return { url: url.origin + url.pathname.replace(/\/+$/, "") };
}

export function describeBucket(address: BucketAddress): string {
  return "url" in address ? address.url : `s3://${address.name}`;
}

/** Where to send requests, and the region to sign them for. Servers without regions take Amazon's first. */
export function endpointOf(address: BucketAddress, stated: string | undefined): { url: string; region: string } {
  if ("url" in address) {
    const inHost = /[.-]([a-z]{2}(?:-[a-z]+)+-\d)\.amazonaws\.com(\.cn)?$/.exec(new URL(address.url).hostname)?.[1];
    return { url: address.url, region: inHost ?? stated ?? "us-east-1" };
  }
  const { name } = address;
  const region = stated ?? "us-east-1";
  const host = `s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  // Amazon's certificates do not cover a name with dots.
  return { url: name.includes(".") ? `https://${host}/${name}` : `https://${name}.${host}`, region };
}

/** A region becomes part of a host's name. */
export function isRegion(text: string): boolean {
  return /^[\w-]{1,64}$/.test(text);
}

/** False for a key that a URL, or a tree of files, would take for another. */
export function isPlainPath(key: string): boolean {
  return key.split("/").every((part) => !/^\.{0,2}$|\\/.test(part));
}

/** A folder as a prefix of keys, so that `shop` does not take in `shop-old`. */
export function prefixOf(folder = ""): string {
  const parts = folder.split("/").filter((part) => part !== "" && part !== ".");
  return parts.map((part) => `${part}/`).join("");
}
