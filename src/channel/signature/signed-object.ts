/** A signature, and the exact bytes that it is of. */
export interface Signed {
  readonly format: "pgp" | "ssh" | "other";
  readonly signature: string;
  readonly payload: Buffer;
}

// Objects are cut as Latin-1, which keeps every byte. isomorphic-git decodes them as UTF-8 and rewrites line ends, so
// its payload is not always what was signed.

/** Undefined for an unsigned commit. The signature is a header, whose further lines start with a space. */
export function splitCommit(commit: Buffer): Signed | undefined {
  const text = commit.toString("latin1");
  const headers = text.slice(0, text.indexOf("\n\n") + 1);
  const start = headers.indexOf("\ngpgsig ") + 1;
  if (start === 0) return undefined;
  const end = start + headers.slice(start).search(/\n(?! )/) + 1;
  const signature = text.slice(start + "gpgsig ".length, end).replaceAll("\n ", "\n");
  return signed(signature, text.slice(0, start) + text.slice(end));
}

/** Undefined for an unsigned tag. The signature follows the message. */
export function splitTag(tag: Buffer): Signed | undefined {
  const text = tag.toString("latin1");
  const start = text.lastIndexOf("\n-----BEGIN ") + 1;
  return start === 0 ? undefined : signed(text.slice(start), text.slice(0, start));
}

/** What an annotated tag itself says that it is. Its ref, which no signature covers, may say otherwise. */
export function subjectOfTag(tag: Buffer): { commit: string; name: string } | undefined {
  const [, commit, name] = /^object ([0-9a-f]{40})\ntype commit\ntag ([^\n]+)\n/.exec(tag.toString()) ?? [];
  return commit && name ? { commit, name } : undefined;
}

function signed(signature: string, payload: string): Signed {
  const kind = /^-----BEGIN (PGP|SSH) SIGNATURE-----/.exec(signature)?.[1];
  return {
    format: kind === "PGP" ? "pgp" : kind === "SSH" ? "ssh" : "other",
    signature,
    payload: Buffer.from(payload, "latin1"),
  };
}
