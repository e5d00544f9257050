import { serviceAccounts } from "../api/builtin.ts";
import type { KubeObject, Named } from "../api/object.ts";
import { groupVersionPath, type KubeClient } from "./client.ts";

export interface AccountToken {
  readonly token: string;
  readonly expirationTimestamp: string;
}

/** A token that ends after `lifetime` milliseconds, or with its ServiceAccount. Throws a 404 if there is none. */
export async function requestToken(
  client: KubeClient,
  account: Required<Named>,
  lifetime: number,
): Promise<AccountToken> {
  const [namespace, name] = [account.namespace ?? "", account.name].map(encodeURIComponent);
  const path = `${groupVersionPath("", "v1")}/namespaces/${namespace}/${serviceAccounts.plural}/${name}/token`;
  const spec = { expirationSeconds: Math.round(lifetime / 1000) };
  const body = { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", spec };
  return (await client.connection.json<KubeObject & { status: AccountToken }>({ method: "POST", path, body })).status;
}
