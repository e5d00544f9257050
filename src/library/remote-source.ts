import { readFileSync, realpathSync } from "node:fs";
import { Problem } from "../api/problem.ts";
import { foldStringData } from "../apply/rules/declaration.ts";
import { credentialsIn, type Values } from "../channel/access.ts";
import { addressIn } from "../channel/address.ts";
import { isOciUrl, ociAddressIn } from "../channel/oci/address.ts";
import { signingKeysIn } from "../channel/signature/keys.ts";
import type { Source } from "../channel/source.ts";
import { userAccess, userRegistryLogins } from "../channel/user-access.ts";
import { loadManifests } from "../manifest/load.ts";

export interface RemoteOptions {
  /**
   * Of Git, the branch, tag or commit to read; the default is a folder's working files, or the remote's HEAD. Of a
   * registry, a tag, digest or version range; the default is `latest`, or else the highest version.
   */
  readonly ref?: string;
  /** Reaches an OCI registry without TLS. */
  readonly plainHttp?: boolean;
  /** A file of public PGP or SSH keys. The commit, or a tag of it, must be signed by one of them. */
  readonly verify?: string;
  /** A file that holds the Secret which a Channel would name. It takes the place of the user's own credentials. */
  readonly credentials?: string;
}

/** The source that a URL or a local repository names, read with the user's own credentials unless others are given. */
export function connectTo(
  source: string,
  isLocal: boolean,
  options: RemoteOptions,
  cacheFolder: string,
): Promise<Source> {
  const isBucket = source.startsWith("s3://");
  if (isLocal || !(isBucket || isOciUrl(source))) return connectToGit(source, isLocal, options, cacheFolder);
  if (options.verify !== undefined) throw new Problem("InvalidFlag", "--verify needs a Git repository as the source");
  return (isBucket ? connectToBucket : connectToRegistry)(source, options, cacheFolder);
}

/** `s3://BUCKET/FOLDER`, at the endpoint and with the keys that the AWS command line's variables give. */
async function connectToBucket(
  url: string,
  { ref, credentials: file }: RemoteOptions,
  cacheFolder: string,
): Promise<Source> {
  if (ref) throw new Problem("InvalidFlag", "a bucket has no revisions to choose from; leave out --ref");
  const { bucketLocation } = await import("../channel/bucket/location.ts");
  const { env } = process;
  const [, , bucket, ...folder] = url.split("/");
  const endpoint = (env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL)?.replace(/\/+$/, "");
  const secret = secretIn(file);
  try {
    const location = bucketLocation(endpoint ? `${endpoint}/${bucket}` : `s3://${bucket}`);
    const credentials = location.credentialsIn(
      secret ?? {
        AccessKeyID: env.AWS_ACCESS_KEY_ID,
        SecretAccessKey: env.AWS_SECRET_ACCESS_KEY,
        SessionToken: env.AWS_SESSION_TOKEN,
        Region: env.AWS_REGION || env.AWS_DEFAULT_REGION || "us-east-1",
      },
    );
    return location.connect({ access: { credentials }, cacheFolder }, { bucketPath: folder.join("/") });
  } catch (error) {
    if (secret) throw error;
    const variables = "AWS_ENDPOINT_URL, AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
    throw new Problem("InvalidFlag", `the source must be s3://BUCKET/FOLDER; check it, and ${variables}`, {
      cause: error,
    });
  }
}

async function connectToRegistry(
  url: string,
  { ref, plainHttp, credentials: file }: RemoteOptions,
  cacheFolder: string,
): Promise<Source> {
  const address = ociAddressIn(url);
  if (!address?.path)
    throw new Problem("PathNotFound", "the source must be oci://HOST/REPOSITORY, in lower case and with no login");
  if (ref && address.reference) throw new Problem("InvalidFlag", "give the version in the URL or with --ref, not both");
  const { OciSource } = await import("../channel/oci/oci-source.ts");
  const { targetOfRef } = await import("../channel/oci/target.ts");
  const secret = secretIn(file);
  const access = { credentials: secret ? credentialsIn(secret) : { registryLogins: userRegistryLogins() }, plainHttp };
  return new OciSource(address, targetOfRef(ref ?? address.reference), { access, cacheFolder });
}

async function connectToGit(
  source: string,
  isLocal: boolean,
  { verify, credentials: file }: RemoteOptions,
  cacheFolder: string,
): Promise<Source> {
  const address = addressIn(isLocal ? realpathSync(source) : source);
  if (!address)
    throw new Problem(
      "PathNotFound",
      "the source is no file, folder, or HTTP(S) or SSH URL of Git, nor an oci:// or s3:// URL",
    );
  if (address.type === "local" && isLocal) {
    const { gitFolderOf } = await import("../channel/local/local-repository.ts");
    if (!gitFolderOf(address.path))
      throw new Problem(
        "InvalidFlag",
        `${verify ? "--verify" : "--ref"} needs the root of a Git repository, and ${source} is not one`,
      );
  }
  const { GitSource } = await import("../channel/git/git-source.ts");
  const localRoots = address.type === "local" ? [address.path] : [];
  const signingKeys =
    verify === undefined ? undefined : await signingKeysIn({ [verify]: readFileSync(verify, "utf8") }, "--verify");
  const { gitCredentialsIn } = await import("../channel/git/location.ts");
  const secret = secretIn(file);
  const access = { ...userAccess(), ...(secret && { credentials: gitCredentialsIn(secret, address) }), signingKeys };
  return new GitSource({ address, access, cacheFolder, localRoots });
}

function secretIn(file: string | undefined): Values | undefined {
  if (file === undefined) return undefined;
  const secrets = loadManifests(readFileSync(file), file).manifests.filter(({ object }) => object.kind === "Secret");
  if (!secrets[0] || secrets[1])
    throw new Problem("InvalidFlag", `--credentials needs a file with one Secret, and ${file} is not one`);
  const data = Object.entries(foldStringData(secrets[0].object).data ?? {});
  return Object.fromEntries(data.map(([key, encoded]) => [key, Buffer.from(encoded ?? "", "base64").toString()]));
}
