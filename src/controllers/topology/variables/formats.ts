import { isIP, isIPv4, isIPv6 } from "node:net";

const matching = (pattern: RegExp) => (text: string) => pattern.test(text);
const uuid = (version: string, variant: string): RegExp =>
  new RegExp(`^[\\da-f]{8}-?[\\da-f]{4}-?${version}[\\da-f]{3}-?${variant}[\\da-f]{3}-?[\\da-f]{12}$`, "i");

function isDate(text: string): boolean {
  const time = /^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(text) : Number.NaN;
  return !Number.isNaN(time) && new Date(time).toISOString().startsWith(text);
}

export function isCidr(text: string): boolean {
  const [, address = "", bits] = /^([^/]+)\/(\d{1,3})$/.exec(text) ?? [];
  return isIP(address) > 0 && Number(bits) <= (isIPv4(address) ? 32 : 128);
}

const label = /^[\p{L}\d](?:[\p{L}\d-]{0,61}[\p{L}\d])?$/u;
const timeOfDay = /^T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[-+]\d\d:\d\d)$/i;

const formats = new Map<string, (text: string) => boolean>([
  ["ipv4", isIPv4],
  ["ipv6", isIPv6],
  ["cidr", isCidr],
  ["mac", matching(/^[\da-f]{2}([:-][\da-f]{2}){5,19}$|^[\da-f]{4}(\.[\da-f]{4}){2,9}$/i)],
  ["hostname", (text) => text.length <= 255 && text.split(".").every((part) => label.test(part))],
  ["uri", (text) => text.startsWith("/") || URL.canParse(text)],
  ["email", matching(/^[^@]+@[^@\s]+$/)],
  ["uuid", matching(uuid("[\\da-f]", "[\\da-f]"))],
  ["uuid3", matching(uuid("3", "[\\da-f]"))],
  ["uuid4", matching(uuid("4", "[89ab]"))],
  ["uuid5", matching(uuid("5", "[89ab]"))],
  ["byte", (text) => text.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(text)],
  ["date", isDate],
  ["datetime", (text) => isDate(text.slice(0, 10)) && timeOfDay.test(text.slice(10))],
  ["duration", (text) => text === "0" || /\d\s?(ns|us|µs|ms|s|m|h|d|w)/i.test(text)],
]);

/** As in Kubernetes, a format that is not known accepts everything. */
export function hasFormat(text: string, format: string): boolean {
  return formats.get(format.replaceAll("-", ""))?.(text) ?? true;
}
