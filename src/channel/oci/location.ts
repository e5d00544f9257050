import { Problem } from "../../api/problem.ts";
import { type Credentials, credentialsIn, invalidSecret, type Values } from "../access.ts";
import type { Location } from "../source.ts";
import { describeOciAddress, ociAddressIn } from "./address.ts";
import { OciSource } from "./oci-source.ts";
import { artifactTarget, chartTarget } from "./target.ts";

/** A registry's folder of charts, or one repository of artifacts. */
export function ociLocation(pathname: string, holdsCharts: boolean): Location {
  const address = ociAddressIn(pathname);
  if (!address || address.reference || !(address.path || holdsCharts)) {
    const form = `oci://HOST/${holdsCharts ? "FOLDER" : "REPOSITORY"}, in lower case and with no login, tag or digest`;
    throw new Problem("InvalidChannel", `spec.pathname must be ${form}; a Subscription chooses the version`);
  }
  const targetOf = holdsCharts ? chartTarget : artifactTarget;
  return {
    address,
    repository: describeOciAddress(address),
    credentialsIn: (secret) => registryCredentialsIn(secret, address.host),
    partFor(selector) {
      targetOf(selector);
      return selector;
    },
    connect: (settings, selector) => new OciSource(address, targetOf(selector), settings),
  };
}

/** A Secret that is meant for another registry would otherwise pass for no Secret. */
function registryCredentialsIn(secret: Values, host: string): Credentials {
  const credentials = credentialsIn(secret);
  const { authorization, clientCertificate, registryLogins = {} } = credentials;
  const namesHost = Object.keys(registryLogins).some((scope) => scope.split("/")[0] === host);
  if (authorization || clientCertificate || namesHost) return credentials;
  throw invalidSecret(`user and password, or a .dockerconfigjson with a login for ${host}`);
}
