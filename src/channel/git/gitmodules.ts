import { posix } from "node:path";
import { type Address, addressIn, type RemoteAddress } from "../address.ts";

/** The URLs in a .gitmodules file, by the path of their submodule. */
export function parseGitmodules(text: string): Map<string, string> {
  const sections = new Map<string, Map<string, string>>();
  let section: Map<string, string> | undefined;
  for (const line of text.split("\n").map((each) => each.trim())) {
    if (line.startsWith("[")) {
      const name = /^\[submodule\s+"(.*)"\s*\]/i.exec(line)?.[1];
      section = name === undefined ? undefined : (sections.get(name) ?? new Map());
      if (section) sections.set(name as string, section);
    }
    const [, key, value] = /^(\w+)\s*=(.*)$/.exec(line) ?? [];
    if (key) section?.set(key.toLowerCase(), unquoted(value ?? ""));
  }
  const urls = new Map<string, string>();
  for (const values of sections.values()) {
    const [path, url] = [values.get("path"), values.get("url")];
    if (path && url) urls.set(posix.join(path, "."), url);
  }
  return urls;
}

/** A value without its quotes, escapes and comment. */
function unquoted(text: string): string {
  let value = "";
  let isQuoted = false;
  for (let at = 0; at < text.length && (isQuoted || !"#;".includes(text.charAt(at))); at++) {
    if (text[at] === '"') isQuoted = !isQuoted;
    else value += text.charAt(text[at] === "\\" ? ++at : at);
  }
  return value.trim();
}

/** Where a submodule is. Undefined unless that is a server: a repository must never name this machine's files. */
export function submoduleAddress(url: string, parent: Address): RemoteAddress | undefined {
  if (!/^\.\.?\//.test(url)) {
    const address = addressIn(url);
    return address?.type === "local" ? undefined : address;
  }
  if (parent.type === "local") return undefined;
  if (parent.type === "http") {
    const resolved = new URL(parent.url.origin);
    resolved.pathname = posix.join(parent.url.pathname, url);
    return { type: "http", url: resolved };
  }
  const path = posix.join(parent.path, url);
  return /^-|\p{Cc}/u.test(path) ? undefined : { ...parent, path };
}
