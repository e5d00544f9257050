import { createHash } from "node:crypto";
import { truncate } from "../../api/text.ts";
import type { TreeEntry } from "../../manifest/tree.ts";
import { corrupt } from "./limits.ts";

export type ObjectType = "commit" | "tree" | "blob" | "tag";

export interface GitObject {
  readonly type: ObjectType;
  readonly data: Buffer;
}

export function objectId({ type, data }: GitObject): string {
  return createHash("sha1").update(`${type} ${data.length}\0`).update(data).digest("hex");
}

export function treeOfCommit({ type, data }: GitObject): string {
  const tree = type === "commit" && /^tree ([0-9a-f]{40})\n/.exec(data.toString("latin1", 0, 46))?.[1];
  if (!tree) throw corrupt("the revision is not a commit");
  return tree;
}

/** In seconds since 1970. */
export function timeOfCommit({ data }: GitObject): number | undefined {
  const seconds = /^committer .*> (\d+) [+-]\d+$/m.exec(data.toString("latin1", 0, 8192))?.[1];
  return seconds === undefined ? undefined : Number(seconds);
}

/** The subject and the author's name, each as one short line without control characters. */
export function describeCommit(data: Buffer): { subject?: string; author?: string } {
  const [headers = "", ...paragraphs] = data.toString("utf8", 0, 65_536).split(/\r?\n\r?\n/);
  const line = (text = ""): string | undefined => truncate(text.replace(/[\p{Cc}\s]+/gu, " ").trim(), 200) || undefined;
  return {
    subject: line(paragraphs.find((each) => each.trim())),
    author: line(/^author ([^<\n]*)</m.exec(headers)?.[1]),
  };
}

const typeByMode: Record<string, TreeEntry["type"]> = {
  "40000": "folder",
  "040000": "folder",
  "120000": "symlink",
  "160000": "submodule",
};

export function parseTree({ type, data }: GitObject): TreeEntry[] {
  if (type !== "tree") throw corrupt("a folder is not a tree");
  const entries: TreeEntry[] = [];
  const names = new Set<string>();
  for (let at = 0; at < data.length; ) {
    const space = data.indexOf(0x20, at);
    const end = data.indexOf(0, at);
    if (space < 0 || end < space || end + 21 > data.length) throw corrupt("a tree is malformed");
    const name = data.toString("utf8", space + 1, end);
    // Git never writes these, and on disk they would lead out of the tree.
    if (/^\.{0,2}$|\//.test(name) || names.has(name)) throw corrupt("a tree holds an illegal or repeated name");
    names.add(name);
    entries.push({
      name,
      type: typeByMode[data.toString("latin1", at, space)] ?? "file",
      id: data.toString("hex", end + 1, end + 21),
    });
    at = end + 21;
  }
  return entries;
}
