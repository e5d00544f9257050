import { truncate } from "../../api/text.ts";
import type { TreeEntry } from "../../manifest/tree.ts";
import { corrupt } from "./limits.ts";
import type { GitObject } from "./objects.ts";

export interface GitCommit {
  readonly id: string;
  /** With any signature. */
  readonly bytes: Buffer;
  readonly root: TreeEntry;
  readonly parents: readonly string[];
  /** In seconds since 1970. */
  readonly committedAt?: number;
  /** The subject and the author's name are each one short line without control characters. */
  readonly subject?: string;
  readonly author?: string;
}

export function parseCommit(id: string, { type, data }: GitObject): GitCommit {
  const [headers = "", ...paragraphs] = data.toString("utf8", 0, 65_536).split(/\r?\n\r?\n/);
  const tree = type === "commit" && /^tree ([0-9a-f]{40})(\n|$)/.exec(headers)?.[1];
  if (!tree) throw corrupt("the revision is not a commit");
  const seconds = /(?:^|\n)committer [^\n]*> (\d+) [+-]\d+(\n|$)/.exec(headers)?.[1];
  return {
    id,
    bytes: data,
    root: { name: "", type: "folder", id: tree },
    parents: headers.match(/(?<=\nparent )[0-9a-f]{40}(?=\n|$)/g) ?? [],
    committedAt: seconds === undefined ? undefined : Number(seconds),
    subject: oneLine(paragraphs.find((each) => each.trim())),
    author: oneLine(/\nauthor ([^<\n]*)</.exec(headers)?.[1]),
  };
}

function oneLine(text = ""): string | undefined {
  return truncate(text.replace(/[\p{Cc}\s]+/gu, " ").trim(), 200) || undefined;
}
