import { realpathSync } from "node:fs";
import { Problem } from "../api/problem.ts";
import { addressIn } from "../channel/address.ts";
import { isOciUrl, ociAddressIn } from "../channel/oci/address.ts";
import type { Source } from "../channel/source.ts";
import { userAccess, userRegistryLogins } from "../channel/user-access.ts";

export interface RemoteOptions {
  /**
   * Of Git, the branch, tag or commit to read; the default is a folder's working files, or the remote's HEAD. Of a
   * registry, a tag, digest or version range; the default is `latest`, or else the highest version.
   */
  readonly ref?: string;
  /** Reaches an OCI registry without TLS. */
  readonly plainHttp?: boolean;
}

/** The source that a URL or a local repository names, read with the user's own credentials. */
export function connectTo(
  source: string,
  isLocal: boolean,
  options: RemoteOptions,
  cacheFolder: string,
): Promise<Source> {
  if (!isLocal && isOciUrl(source)) return connectToRegistry(source, options, cacheFolder);
  return connectToGit(source, isLocal, cacheFolder);
}

async function connectToRegistry(url: string, { ref, plainHttp }: RemoteOptions, cacheFolder: string): Promise<Source> {
  const address = ociAddressIn(url);
  if (!address?.path)
    throw new Problem("PathNotFound", "the source must be oci://HOST/REPOSITORY, in lower case and with no login");
  if (ref && address.reference) throw new Problem("InvalidFlag", "give the version in the URL or with --ref, not both");
  const { OciSource } = await import("../channel/oci/oci-source.ts");
  const { targetOfRef } = await import("../channel/oci/target.ts");
  const access = { credentials: { registryLogins: userRegistryLogins() }, plainHttp };
  return new OciSource(address, targetOfRef(ref ?? address.reference), { access, cacheFolder });
}

async function connectToGit(source: string, isLocal: boolean, cacheFolder: string): Promise<Source> {
  const address = addressIn(isLocal ? realpathSync(source) : source);
  if (!address)
    throw new Problem("PathNotFound", "the source is no file, folder, or HTTP(S) or SSH URL of Git, nor an oci:// URL");
  if (address.type === "local" && isLocal) {
    const { gitFolderOf } = await import("../channel/local/local-repository.ts");
    if (!gitFolderOf(address.path))
      throw new Problem("InvalidFlag", `--ref needs the root of a Git repository, and ${source} is not one`);
  }
  const { GitSource } = await import("../channel/git/git-source.ts");
  const localRoots = address.type === "local" ? [address.path] : [];
  return new GitSource({ address, access: userAccess(), cacheFolder, localRoots });
}
