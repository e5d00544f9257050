import { type Credentials, credentialsIn, type Values } from "../access.ts";
import { type Address, hasCredentials, locationOf, parseAddress, repositoryOf } from "../address.ts";
import type { Location } from "../source.ts";
import { GitSource } from "./git-source.ts";
import { gitHubAppIn } from "./github-app.ts";

export function gitLocation(pathname: string, localRoots: readonly string[]): Location {
  const address = parseAddress(pathname);
  return {
    address,
    repository: repositoryOf(address),
    hasCredentials: hasCredentials(address),
    credentialsIn: (secret) => gitCredentialsIn(secret, address),
    connect: (settings) => new GitSource({ ...settings, address, localRoots }),
  };
}

export function gitCredentialsIn(secret: Values, address: Address): Credentials {
  return credentialsIn(secret, locationOf(address).host, gitHubAppIn(secret, address));
}
