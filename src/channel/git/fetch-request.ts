import { delimiter, encodePackets, flush } from "./packets.ts";

/** What a server says of itself. */
export interface Dialect {
  readonly version: 1 | 2;
  readonly capabilities: Record<string, string | true>;
}

export interface Fetch {
  readonly wants: readonly string[];
  /** Commits that we have without their history, oldest first. */
  readonly haves: readonly string[];
  /** How many commits of history. Without it, all. */
  readonly depth?: number;
  /** Larger files may be left out. */
  readonly fileBytes?: number;
}

/** Otherwise it gives only what its refs name. */
export function givesAnyObject({ version, capabilities }: Dialect): boolean {
  return version === 2 || "allow-reachable-sha1-in-want" in capabilities;
}

export function fetchRequest(server: Dialect, fetch: Fetch): Buffer {
  return server.version === 2 ? currentRequest(server, fetch) : legacyRequest(server, fetch);
}

function currentRequest({ capabilities }: Dialect, { wants, haves, depth, fileBytes }: Fetch): Buffer {
  const hasFilters = String(capabilities.fetch).split(/\s/).includes("filter");
  return encodePackets([
    "command=fetch",
    delimiter,
    "thin-pack",
    "ofs-delta",
    "no-progress",
    ...(depth ? [`deepen ${depth}`] : []),
    ...(hasFilters ? filterLines(fileBytes) : []),
    ...wants.map((id) => `want ${id}`),
    // Newest first: the server skips the parent of a commit that it has been told of, even of a shallow one.
    ...haves.toReversed().flatMap((commit) => [`shallow ${commit}`, `have ${commit}`]),
    "done",
    flush,
  ]);
}

const legacyOptions = [
  "multi_ack_detailed",
  "side-band-64k",
  "thin-pack",
  "ofs-delta",
  "no-progress",
  "shallow",
  "filter",
];

function legacyRequest({ capabilities }: Dialect, { wants, haves, depth, fileBytes }: Fetch): Buffer {
  const options = legacyOptions.filter((name) => name in capabilities);
  const isShallow = depth !== undefined && options.includes("shallow");
  return encodePackets([
    ...wants.map((id, index) => (index === 0 ? `want ${id} ${options.join(" ")}` : `want ${id}`)),
    ...(isShallow ? [...haves.map((commit) => `shallow ${commit}`), `deepen ${depth}`] : []),
    ...(options.includes("filter") ? filterLines(fileBytes) : []),
    flush,
    ...(isShallow ? haves.map((commit) => `have ${commit}`) : []),
    "done",
  ]);
}

function filterLines(fileBytes: number | undefined): string[] {
  return fileBytes === undefined ? [] : [`filter blob:limit=${fileBytes + 1}`];
}
