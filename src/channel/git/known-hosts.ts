import { createHash, createHmac } from "node:crypto";

/** What a known_hosts file says of one server. */
export class KnownHost {
  readonly #name: string;
  readonly #trusted: Buffer[] = [];
  readonly #revoked: Buffer[] = [];

  constructor(knownHosts: string, host: string, port: number) {
    this.#name = port === 22 ? host : `[${host}]:${port}`;
    for (const line of knownHosts.split("\n")) {
      const fields = line.trim().split(/\s+/);
      const marker = fields[0]?.startsWith("@") ? fields.shift() : undefined;
      const [names = "#", , key] = fields;
      if (!key || names.startsWith("#") || !matchesHost(this.#name, names)) continue;
      if (marker === "@revoked") this.#revoked.push(Buffer.from(key, "base64"));
      else if (!marker) this.#trusted.push(Buffer.from(key, "base64"));
    }
  }

  /** A server has a key of each of several types, and must be asked for one that is pinned. */
  get keyTypes(): string[] {
    return this.#trusted.map(typeOf);
  }

  /** Why the server's key is not to be trusted. Undefined if it is. `place` says where known hosts are kept. */
  hostKeyError(key: Buffer, place: string): string | undefined {
    const fingerprint = `SHA256:${createHash("sha256").update(key).digest("base64").replace(/=+$/, "")}`;
    if (this.#revoked.some((revoked) => revoked.equals(key))) return `its host key ${fingerprint} is revoked`;
    if (this.#trusted.some((trusted) => trusted.equals(key))) return undefined;
    if (this.#trusted.length > 0) {
      return `its host key ${fingerprint} is not the pinned one; if its owner confirms the change, correct ${place}`;
    }
    const line = `${this.#name} ${typeOf(key)} ${key.toString("base64")}`;
    return `its host key is not pinned; check that its fingerprint is ${fingerprint}, then add this line to ${place}: ${line}`;
  }
}

function typeOf(key: Buffer): string {
  return key.length < 4 ? "" : key.toString("latin1", 4, 4 + key.readUInt32BE(0));
}

function matchesHost(name: string, names: string): boolean {
  const [, salt, hash] = /^\|1\|([^|]+)\|([^|]+)$/.exec(names) ?? [];
  if (salt) return createHmac("sha1", Buffer.from(salt, "base64")).update(name).digest("base64") === hash;
  const matching = names
    .toLowerCase()
    .split(",")
    .filter((pattern) => matchesGlob(name, pattern.replace(/^!/, "")));
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith("!"));
}

/** Matches `*` and `?` without a regular expression, which a pattern of many stars could keep busy for ever. */
function matchesGlob(name: string, pattern: string): boolean {
  let at = 0;
  let star = -1;
  let resumeAt = 0;
  for (let read = 0; read < name.length; ) {
    if (pattern[at] === "*") [star, resumeAt] = [at++, read];
    else if (pattern[at] === "?" || pattern[at] === name[read]) [at, read] = [at + 1, read + 1];
    else if (star >= 0) [at, read] = [star + 1, ++resumeAt];
    else return false;
  }
  return /^\**$/.test(pattern.slice(at));
}
