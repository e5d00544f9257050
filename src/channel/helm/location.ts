import { Problem } from "../../api/problem.ts";
import { credentialsIn } from "../access.ts";
import { addressIn, hasCredentials, repositoryOf } from "../address.ts";
import type { Location } from "../source.ts";
import { ChartRepository } from "./chart-repository.ts";

/** A Helm repository that has an index. */
export function indexLocation(pathname: string): Location {
  const address = addressIn(pathname);
  if (address?.type !== "http")
    throw new Problem("InvalidChannel", "spec.pathname of a HelmRepo Channel must be an http(s):// or oci:// URL");
  return {
    address,
    repository: repositoryOf(address),
    hasCredentials: hasCredentials(address),
    credentialsIn,
    connect: (settings) => new ChartRepository(address.url, settings),
  };
}
