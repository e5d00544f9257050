import { join } from "node:path";
import type { Channel } from "../api/channel.ts";
import { digestOf } from "../api/json.ts";
import { allowsNamespace, annotations } from "../api/keys.ts";
import { fullName } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import { type Access, connectionSettingsIn, type Values } from "./access.ts";
import { gitLocation } from "./git/location.ts";
import { indexLocation } from "./helm/location.ts";
import type { Meter } from "./metrics.ts";
import { isOciUrl } from "./oci/address.ts";
import type { References } from "./references.ts";
import { signingKeysIn } from "./signature/keys.ts";
import type { Location, Selector, Source } from "./source.ts";

export interface SourceOptions {
  readonly cacheDir: string;
  /** The only folders that Channels may read from this machine. */
  readonly localRoots: readonly string[];
}

/** How to reach what a Channel names. */
export interface Route {
  readonly type: "Git" | "HelmRepo" | "OCI" | "ObjectBucket";
  /** Routes with equal keys share a source and its cache, so the key covers every credential and setting. */
  readonly key: string;
  /** Equal for routes to one repository, whatever their credentials. */
  readonly repository: string;
  /** Only signed revisions open. */
  readonly verifies?: boolean;
  /** Present where a source serves only a part of the Channel. It gives the route to the part that a selector follows. */
  select?(selector: Selector): Route;
  connect(meterFetch?: Meter): Source;
}

type Lookup = Pick<References, "secret" | "configMap">;

/** Undefined for a type that cannot be read. OCM's own CRD has no type OCI, so the URL alone says that too. */
export function typeOf({ spec }: Channel): Route["type"] | undefined {
  if (/^helmrepo$/i.test(spec.type)) return "HelmRepo";
  if (/^oci$/i.test(spec.type) || isOciUrl(spec.pathname)) return "OCI";
  if (/^objectbucket$/i.test(spec.type)) return "ObjectBucket";
  return /^git(hub)?$/i.test(spec.type) ? "Git" : undefined;
}

/** Throws a Problem if the Channel is invalid, or closed to the Subscriptions of a `tenant` namespace. */
export async function routeOf(
  channel: Channel,
  tenant: string | undefined,
  references: Lookup,
  { cacheDir, localRoots }: SourceOptions,
): Promise<Route> {
  const type = typeOf(channel);
  if (!type) {
    const what = `Channel ${fullName(channel.metadata)} is of type ${channel.spec.type}, which is unsupported`;
    throw new Problem("UnsupportedChannel", `${what}; use a Git, HelmRepo, OCI or ObjectBucket Channel`);
  }
  const location = await locate(type, channel.spec.pathname, localRoots);
  if (tenant !== undefined) checkOpenTo(tenant, channel, location);
  const access = await readAccess(channel, location, references);

  const { address, repository, partFor } = location;
  const routeTo = (selector: Selector, ...part: unknown[]): Route => {
    const key = digestOf([type, address, access, ...part]);
    const cacheFolder = join(cacheDir, key);
    const connect = (meterFetch?: Meter): Source => location.connect({ access, cacheFolder, meterFetch }, selector);
    return { type, key, repository, verifies: Boolean(access.signingKeys), connect };
  };
  return { ...routeTo({}), select: partFor && ((selector) => routeTo(selector, partFor(selector))) };
}

async function locate(type: Route["type"], pathname: string, localRoots: readonly string[]): Promise<Location> {
  if (type === "Git") return gitLocation(pathname, localRoots);
  if (type === "ObjectBucket") return (await import("./bucket/location.ts")).bucketLocation(pathname);
  if (type === "HelmRepo" && !isOciUrl(pathname)) return indexLocation(pathname);
  return (await import("./oci/location.ts")).ociLocation(pathname, type === "HelmRepo");
}

/** Throws a Problem if the Channel's credentials are not for the Subscriptions of a tenant's namespace. */
export function checkOpenTo(
  namespace: string,
  { metadata, spec }: Channel,
  { hasCredentials }: Pick<Location, "hasCredentials">,
): void {
  if (metadata.namespace === namespace || !(spec.secretRef?.name || hasCredentials)) return;
  if (allowsNamespace({ metadata }, namespace)) return;
  throw new Problem(
    "ChannelForbidden",
    `Channel ${fullName(metadata)} has credentials; its owner must list "${namespace}" in its annotation ${annotations.allowedNamespaces}`,
  );
}

/** A namespace stated in a reference is not followed, or anyone who may write a Channel could use any Secret. */
async function readAccess(channel: Channel, location: Location, references: Lookup): Promise<Access> {
  const { metadata, spec } = channel;
  const read = async (kind: keyof Lookup, name: string | undefined, field: string): Promise<Values | undefined> => {
    const values = name ? await references[kind](metadata.namespace ?? "", name) : undefined;
    if (values || !name) return values;
    const what = `${field} of Channel ${fullName(metadata)} names "${name}"`;
    throw new Problem("InvalidChannel", `${what}, which is not in the Channel's namespace; create it there`);
  };
  const secret = await read("secret", spec.secretRef?.name, "spec.secretRef");
  const settings = await read("configMap", spec.configMapRef?.name, "spec.configMapRef");
  const keysName = signingKeysName(channel);
  const keys = await read("secret", keysName, `the annotation ${annotations.verify}`);
  return {
    credentials: secret ? location.credentialsIn(secret) : {},
    ...connectionSettingsIn(secret, settings, spec.insecureSkipVerify),
    plainHttp: usesPlainHttp(metadata.annotations?.[annotations.plainHttp]),
    signingKeys: keys && (await signingKeysIn(keys, `the Secret ${keysName}`)),
  };
}

/** A request to verify that cannot be honoured is an error, or unsigned content would pass for signed. */
function signingKeysName(channel: Channel): string | undefined {
  const name = channel.metadata.annotations?.[annotations.verify]?.trim();
  if (name === undefined || (name && typeOf(channel) === "Git")) return name;
  const fault = name ? "works only on a Git Channel" : "must name a Secret of public keys";
  throw new Problem("InvalidChannel", `the annotation ${annotations.verify} ${fault}; correct or remove it`);
}

function usesPlainHttp(stated = ""): true | undefined {
  if (!/^\s*(true|false|)\s*$/i.test(stated))
    throw new Problem("InvalidChannel", `the annotation ${annotations.plainHttp} must be "true" or "false"`);
  return /true/i.test(stated) || undefined;
}
