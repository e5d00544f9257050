import { digestOf } from "../../../api/json.ts";
import { isRecord } from "../../../api/object.ts";
import { messageOf, Problem } from "../../../api/problem.ts";
import { renderTemplate } from "../template/index.ts";

/** The characters of Kubernetes' own generated names, which spell no words. */
const alphabet = "bcdfghjklmnpqrstvwxz2456789";
const suffixLength = 5;
const longestName = 63;

/** The same for a file and for the API server's copy of it, whose keys are sorted. */
export function contentDigest(content: unknown): string {
  return digestOf(sorted(content));
}

function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (!isRecord(value)) return value;
  const keys = Object.keys(value).filter((key) => (value[key] ?? null) !== null);
  return Object.fromEntries(keys.sort().map((key) => [key, sorted(value[key])]));
}

/** A deterministic suffix in place of Cluster API's random one, so that a plan names what the controller will create. */
export function suffixOf(content: unknown): string {
  const bytes = Buffer.from(contentDigest(content), "hex").subarray(0, suffixLength);
  return Array.from(bytes, (byte) => alphabet[byte % alphabet.length]).join("");
}

export function suffixed(prefix: string, suffix: string): string {
  return fitted(`${prefix}-${suffix}`, suffix);
}

function fitted(name: string, suffix: string): string {
  return name.length > longestName ? name.slice(0, longestName - suffixLength) + suffix : name;
}

/** The name that a class's naming template gives. */
export function nameFrom(template: string, data: Record<string, unknown>, suffix: string): string {
  const fault = (why: string): Problem =>
    new Problem("InvalidClusterClass", `the naming template "${template}" ${why}`);
  let name: string;
  try {
    name = renderTemplate(template, { ...data, random: suffix }, { missingKey: "error" });
  } catch (error) {
    throw fault(`fails: ${messageOf(error)}`);
  }
  name = fitted(name, suffix);
  if (!isSubdomain(name)) throw fault(`gives "${name}", which is not a valid name`);
  return name;
}

export function isSubdomain(name: string): boolean {
  return name.split(".").every((label) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(label));
}
