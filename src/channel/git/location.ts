import { credentialsIn } from "../access.ts";
import { hasCredentials, locationOf, parseAddress, repositoryOf } from "../address.ts";
import type { Location } from "../source.ts";
import { GitSource } from "./git-source.ts";
import { gitHubAppIn } from "./github-app.ts";

export function gitLocation(pathname: string, localRoots: readonly string[]): Location {
  const address = parseAddress(pathname);
  return {
    address,
    repository: repositoryOf(address),
    hasCredentials: hasCredentials(address),
    credentialsIn: (secret) => credentialsIn(secret, locationOf(address).host, gitHubAppIn(secret, address)),
    connect: (settings) => new GitSource({ ...settings, address, localRoots }),
  };
}
