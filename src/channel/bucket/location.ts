import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { type BucketLogin, invalidSecret, scalar, type Values } from "../access.ts";
import type { Location } from "../source.ts";
import { bucketAddressIn, describeBucket, isPlainPath, isRegion, prefixOf } from "./address.ts";
import { BucketSource } from "./bucket-source.ts";

export function bucketLocation(pathname: string): Location {
  const address = bucketAddressIn(pathname);
  if (!address) {
    const form = "https://ENDPOINT/BUCKET or s3://BUCKET, with no login or query";
    throw new Problem("InvalidChannel", `spec.pathname must be ${form}; a folder goes in ${annotations.bucketPath}`);
  }
  return {
    address,
    repository: describeBucket(address),
    credentialsIn: (secret) => ({ bucket: bucketLoginIn(secret) }),
    partFor: ({ bucketPath }) => checkedPrefix(bucketPath),
    connect: (settings, { bucketPath }) => new BucketSource(address, checkedPrefix(bucketPath), settings),
  };
}

function checkedPrefix(folder: string | undefined): string {
  const prefix = prefixOf(folder);
  if (!prefix || isPlainPath(prefix.slice(0, -1))) return prefix;
  throw new Problem(
    "InvalidSubscription",
    `the annotation ${annotations.bucketPath} must be a folder, such as apps/shop`,
  );
}

/** OCM's keys. A public bucket needs only its Region. */
function bucketLoginIn(secret: Values): BucketLogin {
  const [accessKeyId, secretAccessKey, sessionToken, region] = [
    "AccessKeyID",
    "SecretAccessKey",
    "SessionToken",
    "Region",
  ].map((key) => scalar(secret[key]));
  if (region && !isRegion(region)) throw invalidSecret("a Region such as eu-west-1");
  // The signer would quote a value that is unfit for a header.
  if (/[^!-~]/.test(`${accessKeyId}${sessionToken}`))
    throw invalidSecret("AccessKeyID and SessionToken as one word each");
  if (accessKeyId && secretAccessKey) return { keys: { accessKeyId, secretAccessKey, sessionToken }, region };
  if (region && !accessKeyId && !secretAccessKey) return { region };
  throw invalidSecret("AccessKeyID and SecretAccessKey");
}
