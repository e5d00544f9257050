import { BlockList, isIP, SocketAddress } from "node:net";
import semver, { type SemVer } from "semver";
import { fromNanos, quantityInNanos } from "../api/quantity.ts";
import type { Functions } from "./functions.ts";

/** Kubernetes' types for quantities, versions, URLs and addresses. Two values are equal if their `text` is. */

class Typed<Value> {
  readonly text: string;
  readonly value: Value;

  constructor(text: string, value: Value) {
    this.text = text;
    this.value = value;
  }
}

class Quantity extends Typed<bigint> {}
class Semver extends Typed<SemVer> {}
class Url extends Typed<URL> {}
class Ip extends Typed<"ipv4" | "ipv6"> {}
class Cidr extends Typed<{ ip: Ip; prefix: number }> {}

export const types = { Quantity, Semver, URL: Url, IP: Ip, CIDR: Cidr };

const billion = 1_000_000_000n;
const quantityOf = (nanos: bigint): Quantity => new Quantity(String(nanos), nanos);
const isInteger = ({ value }: Quantity): boolean =>
  value % billion === 0n && BigInt.asIntN(64, value / billion) === value / billion;

function parseQuantity(text: string): Quantity | undefined {
  const nanos = quantityInNanos(text);
  return nanos === undefined ? undefined : quantityOf(nanos);
}

/** With `normalizes`, a leading v, leading zeros and a missing minor or patch number are accepted. */
function parseSemver(text: string, normalizes = false): Semver | undefined {
  const [, major, minor = 0, patch = 0, rest = ""] = /^v?(\d+)(?:\.(\d+)(?:\.(\d+)([-+].*)?)?)?$/.exec(text) ?? [];
  const exact = normalizes ? `${[major, minor, patch].map(Number).join(".")}${rest}` : text;
  const version = /^\d\S*$/.test(exact) ? semver.parse(exact) : null;
  return version ? new Semver(version.version, version) : undefined;
}

/** An absolute URL, or an absolute path. */
function parseUrl(text: string): Url | undefined {
  const absolute = text.startsWith("/") ? `file://${text}` : text;
  return URL.canParse(absolute) && text === text.trim() ? new Url(text, new URL(absolute)) : undefined;
}

/** JavaScript drops a port that is the scheme's default. */
function portOf({ text, value }: Url): string {
  return value.port || (/^[^/]*\/\/[^/?#]*:(\d+)(?:[/?#]|$)/.exec(text)?.[1] ?? "");
}

function parseIp(text: string): Ip | undefined {
  if (!isIP(text) || text.includes("%")) return undefined;
  const family = isIP(text) === 4 ? "ipv4" : "ipv6";
  const { address } = new SocketAddress({ address: text, family });
  return address.startsWith("::ffff:") && address.includes(".") ? undefined : new Ip(address, family);
}

function parseCidr(text: string): Cidr | undefined {
  const [, address = "", bits] = /^([^/]*)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const [ip, prefix] = [parseIp(address), Number(bits)];
  return ip && prefix <= (ip.value === "ipv4" ? 32 : 128)
    ? new Cidr(`${ip.text}/${prefix}`, { ip, prefix })
    : undefined;
}

function containsIp({ value: { ip, prefix } }: Cidr, other: Ip): boolean {
  const range = new BlockList();
  range.addSubnet(ip.text, prefix, ip.value);
  return ip.value === other.value && range.check(other.text, other.value);
}

function containsCidr(outer: Cidr, { value: { ip, prefix } }: Cidr): boolean {
  return prefix >= outer.value.prefix && containsIp(outer, ip);
}

function required<T>(parse: (text: string, flag?: boolean) => T | undefined, what: string) {
  return (text: string, flag?: boolean): T => {
    const value = parse(text, flag);
    if (!value) throw new Error(`the text is not ${what}`);
    return value;
  };
}

function ordering<T>(type: string, compare: (a: T, b: T) => number): Functions {
  return {
    [`${type}.compareTo(${type}): int`]: (a: T, b: T) => BigInt(compare(a, b)),
    [`${type}.isLessThan(${type}): bool`]: (a: T, b: T) => compare(a, b) < 0,
    [`${type}.isGreaterThan(${type}): bool`]: (a: T, b: T) => compare(a, b) > 0,
  };
}

const [ip, cidr, version] = [
  required(parseIp, "an IP address"),
  required(parseCidr, "a CIDR"),
  required(parseSemver, "a semantic version"),
];
const isSemver = (text: string, normalizes?: boolean): boolean => Boolean(parseSemver(text, normalizes));
const isIn =
  (...ranges: string[]) =>
  (address: Ip): boolean =>
    ranges.some((range) => containsIp(cidr(range), address));

export const typeFunctions: Functions = {
  "quantity(string): Quantity": required(parseQuantity, "a quantity"),
  "isQuantity(string): bool": (text: string) => Boolean(parseQuantity(text)),
  "Quantity.sign(): int": ({ value }: Quantity) => BigInt(Math.sign(Number(value))),
  "sign(Quantity): int": ({ value }: Quantity) => BigInt(Math.sign(Number(value))),
  "Quantity.isInteger(): bool": isInteger,
  "Quantity.asInteger(): int": (quantity: Quantity) => {
    if (!isInteger(quantity)) throw new Error("the quantity is not an integer");
    return quantity.value / billion;
  },
  "Quantity.asApproximateFloat(): double": ({ value }: Quantity) => fromNanos(value),
  "Quantity.add(Quantity): Quantity": (a: Quantity, b: Quantity) => quantityOf(a.value + b.value),
  "Quantity.add(int): Quantity": (a: Quantity, b: bigint) => quantityOf(a.value + b * billion),
  "Quantity.sub(Quantity): Quantity": (a: Quantity, b: Quantity) => quantityOf(a.value - b.value),
  "Quantity.sub(int): Quantity": (a: Quantity, b: bigint) => quantityOf(a.value - b * billion),
  ...ordering<Quantity>("Quantity", (a, b) => Math.sign(Number(a.value - b.value))),

  "semver(string): Semver": version,
  "semver(string, bool): Semver": version,
  "isSemver(string): bool": isSemver,
  "isSemver(string, bool): bool": isSemver,
  "Semver.major(): int": ({ value }: Semver) => BigInt(value.major),
  "Semver.minor(): int": ({ value }: Semver) => BigInt(value.minor),
  "Semver.patch(): int": ({ value }: Semver) => BigInt(value.patch),
  ...ordering<Semver>("Semver", (a, b) => a.value.compare(b.value)),

  "url(string): URL": required(parseUrl, "a URL"),
  "isURL(string): bool": (text: string) => Boolean(parseUrl(text)),
  "URL.getScheme(): string": ({ text, value }: Url) => (text.startsWith("/") ? "" : value.protocol.slice(0, -1)),
  "URL.getHost(): string": (url: Url) => [url.value.hostname, portOf(url)].filter(Boolean).join(":"),
  "URL.getHostname(): string": ({ value }: Url) => value.hostname.replace(/^\[|\]$/g, ""),
  "URL.getPort(): string": portOf,
  "URL.getEscapedPath(): string": ({ text, value }: Url) =>
    /^[^/]*\/\/[^/?#]*(?:[?#]|$)/.test(text) ? "" : value.pathname,
  "URL.getQuery(): map": ({ value }: Url) => {
    const query = new Map<string, string[]>();
    for (const [key, item] of value.searchParams) query.get(key)?.push(item) ?? query.set(key, [item]);
    return query;
  },

  "ip(string): IP": ip,
  "isIP(string): bool": (text: string) => Boolean(parseIp(text)),
  "string(IP): string": ({ text }: Ip) => text,
  "IP.family(): int": ({ value }: Ip) => (value === "ipv4" ? 4n : 6n),
  "IP.isUnspecified(): bool": isIn("0.0.0.0/32", "::/128"),
  "IP.isLoopback(): bool": isIn("127.0.0.0/8", "::1/128"),
  "IP.isLinkLocalUnicast(): bool": isIn("169.254.0.0/16", "fe80::/10"),
  "cidr(string): CIDR": cidr,
  "isCIDR(string): bool": (text: string) => Boolean(parseCidr(text)),
  "string(CIDR): string": ({ text }: Cidr) => text,
  "CIDR.ip(): IP": ({ value }: Cidr) => value.ip,
  "CIDR.prefixLength(): int": ({ value }: Cidr) => BigInt(value.prefix),
  "CIDR.containsIP(IP): bool": containsIp,
  "CIDR.containsIP(string): bool": (range: Cidr, text: string) => containsIp(range, ip(text)),
  "CIDR.containsCIDR(CIDR): bool": containsCidr,
  "CIDR.containsCIDR(string): bool": (range: Cidr, text: string) => containsCidr(range, cidr(text)),
};
