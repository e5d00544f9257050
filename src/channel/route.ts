import { join } from "node:path";
import type { Channel } from "../api/channel.ts";
import { digestOf } from "../api/json.ts";
import { annotations, listIn } from "../api/keys.ts";
import { fullName } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import { type Access, accessOf, type Values } from "./access.ts";
import { type Address, hasCredentials, parseAddress, repositoryOf } from "./address.ts";
import { GitSource } from "./git/git-source.ts";
import { ChartRepository } from "./helm/chart-repository.ts";
import type { Meter } from "./metrics.ts";
import type { References } from "./references.ts";
import type { Source } from "./source.ts";

export interface SourceOptions {
  readonly cacheDir: string;
  /** The only folders that Channels may read from this machine. */
  readonly localRoots: readonly string[];
}

/** How to reach what a Channel names. */
export interface Route {
  readonly type: "Git" | "HelmRepo";
  /** Routes with equal keys share a source and its cache, so the key covers every credential and setting. */
  readonly key: string;
  /** Equal for routes to one repository, whatever their credentials. */
  readonly repository: string;
  connect(meterFetch?: Meter): Source;
}

/** Undefined for a type that cannot be read. */
export function typeOf({ spec }: Channel): Route["type"] | undefined {
  if (/^git(hub)?$/i.test(spec.type)) return "Git";
  return /^helmrepo$/i.test(spec.type) ? "HelmRepo" : undefined;
}

/** Throws a Problem if the Channel is invalid, or closed to the Subscriptions of a `tenant` namespace. */
export async function routeOf(
  channel: Channel,
  tenant: string | undefined,
  references: Pick<References, "secret" | "configMap">,
  { cacheDir, localRoots }: SourceOptions,
): Promise<Route> {
  const type = typeOf(channel);
  if (!type) {
    const what = `Channel ${fullName(channel.metadata)} is of type ${channel.spec.type}, which is unsupported`;
    throw new Problem("UnsupportedChannel", `${what}; use a Git or HelmRepo Channel`);
  }
  const address = type === "Git" ? parseAddress(channel.spec.pathname) : chartAddress(channel.spec.pathname);
  if (tenant !== undefined) checkOpenTo(tenant, channel, address);
  const access = await readAccess(channel, references);

  const key = digestOf([type, address, access]);
  const cacheFolder = join(cacheDir, key);
  const connect = (meterFetch?: Meter): Source =>
    type === "HelmRepo" && address.type === "http"
      ? new ChartRepository(address.url, access, cacheFolder, meterFetch)
      : new GitSource({ address, access, cacheFolder, localRoots, meterFetch });
  return { type, key, repository: repositoryOf(address), connect };
}

function chartAddress(pathname: string): Address {
  if (/^\s*https?:\/\//i.test(pathname)) return parseAddress(pathname);
  const message = "spec.pathname of a HelmRepo Channel must be an http(s):// URL; OCI registries are unsupported";
  throw new Problem("InvalidChannel", message);
}

function checkOpenTo(namespace: string, { metadata, spec }: Channel, address: Address): void {
  if (metadata.namespace === namespace || !(spec.secretRef?.name || hasCredentials(address))) return;
  const allowed = listIn(metadata.annotations?.[annotations.allowedNamespaces]);
  if (allowed.includes(namespace) || allowed.includes("*")) return;
  throw new Problem(
    "ChannelForbidden",
    `Channel ${fullName(metadata)} has credentials; its owner must list "${namespace}" in its annotation ${annotations.allowedNamespaces}`,
  );
}

/** A namespace stated in a reference is not followed, or anyone who may write a Channel could use any Secret. */
async function readAccess(
  { metadata, spec }: Channel,
  references: Pick<References, "secret" | "configMap">,
): Promise<Access> {
  const read = async (kind: "secret" | "configMap"): Promise<Values | undefined> => {
    const name = spec[`${kind}Ref`]?.name;
    const values = name ? await references[kind](metadata.namespace ?? "", name) : undefined;
    if (values || !name) return values;
    const what = `spec.${kind}Ref of Channel ${fullName(metadata)} names "${name}"`;
    throw new Problem("InvalidChannel", `${what}, which is not in the Channel's namespace; create it there`);
  };
  return accessOf(await read("secret"), await read("configMap"), spec.insecureSkipVerify);
}
