/** What an `oci://` URL names. */
export interface OciAddress {
  /** With its port, if that is stated. */
  readonly host: string;
  /** A repository, or the folder of charts' repositories. It may be empty. */
  readonly path: string;
  /** A tag or a digest. */
  readonly reference?: string;
}

const pathPart = /^[a-z\d]+(?:(?:[._]|__|-+)[a-z\d]+)*$/;
const dockerHubNames = ["docker.io", "index.docker.io"];

export function isOciUrl(text: string): boolean {
  return /^\s*oci:\/\//i.test(text);
}

export function isTag(text: string): boolean {
  return /^\w[\w.-]{0,127}$/.test(text);
}

export function isDigest(text: string): boolean {
  return /^sha256:[0-9a-f]{64}$/.test(text);
}

export function isRepositoryName(text: string): boolean {
  return text.length <= 255 && text.split("/").every((part) => pathPart.test(part));
}

/** Docker Hub goes by names that are not its registry's. */
export function registryHost(host: string): string {
  return dockerHubNames.includes(host.toLowerCase()) ? "registry-1.docker.io" : host.toLowerCase();
}

/** Undefined for anything but `oci://HOST[/PATH][:TAG][@DIGEST]`. The digest beats the tag. */
export function ociAddressIn(text: string): OciAddress | undefined {
  const form = /^oci:\/\/([\w.:[\]-]+)(?:\/([^:@]*)(?::([^@]+))?(?:@(.+))?)?$/i;
  const [, host, stated = "", version, digest] = form.exec(text.trim()) ?? [];
  const path = stated.replace(/\/$/, "");
  const tag = version && tagOfVersion(version);
  if (!host || !URL.canParse(`https://${host}`) || (path && !isRepositoryName(path))) return undefined;
  if ((tag && !isTag(tag)) || (digest && !isDigest(digest))) return undefined;
  return { host: registryHost(host), path, reference: digest ?? tag };
}

export function describeOciAddress({ host, path }: OciAddress): string {
  return `oci://${host}${path && `/${path}`}`;
}

/** A tag cannot hold a plus, so Helm writes an underscore. */
export function tagOfVersion(version: string): string {
  return version.replaceAll("+", "_");
}

export function versionOfTag(tag: string): string {
  return tag.replaceAll("_", "+");
}
