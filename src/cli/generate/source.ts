import { createReadStream } from "node:fs";
import { errorCode, messageOf, Problem } from "../../api/problem.ts";
import { bounded, readAll } from "../../channel/network/limits.ts";
import { inMebibytes, limits } from "../../manifest/limits.ts";

const isUrl = (source: string): boolean => /^https?:\/\//i.test(source);

/** A URL loses its credentials and its query, which may hold a token. */
export function describeSource(source: string): string {
  if (source === "-") return "standard input";
  if (!isUrl(source)) return source;
  if (!URL.canParse(source)) return "the URL";
  const { origin, pathname } = new URL(source);
  return origin + pathname;
}

/** Reads a file, a URL, or standard input for `-`. */
export async function readSource(source: string): Promise<Buffer> {
  const tooLarge = (): Error => new Error(`it is larger than ${inMebibytes(limits.fileBytes)}`);
  try {
    const chunks = isUrl(source) ? download(source) : source === "-" ? process.stdin : createReadStream(source);
    return await readAll(bounded(chunks, limits.fileBytes, tooLarge));
  } catch (error) {
    const why = { ENOENT: "there is no such file", EISDIR: "it is a folder" }[errorCode(error) ?? ""];
    throw new Problem("Unreadable", `cannot read ${describeSource(source)}: ${why ?? messageOf(error)}`);
  }
}

/** Turns a GitHub page's URL, or clusterctl's URL of a release asset, into the URL that downloads the file. */
export function contentUrl(url: URL): URL {
  if (url.hostname !== "github.com") return url;
  const [, repository, file] = /^\/([^/]+\/[^/]+)\/blob\/(.+)$/.exec(url.pathname) ?? [];
  if (file) return new URL(`https://raw.githubusercontent.com/${repository}/${file}`);
  const [, releases, tag, asset] = /^(\/[^/]+\/[^/]+\/releases)\/(?:tag\/)?([^/]+)\/([^/]+)$/.exec(url.pathname) ?? [];
  if (!asset) return url;
  return new URL(`${releases}/${tag === "latest" ? "latest/download" : `download/${tag}`}/${asset}`, url);
}

async function* download(source: string): AsyncGenerator<Buffer> {
  const { bodyOf, HttpClient } = await import("../../channel/network/http-client.ts");
  const url = contentUrl(new URL(source));
  const client = new HttpClient(url, { credentials: {} });
  try {
    const { response } = await client.get(url, { "User-Agent": "fleetsync" });
    if (response.statusCode === 200 && response.headers["content-type"]?.startsWith("text/html")) {
      throw new Error("it is a web page; give the address of the raw file");
    }
    yield* bodyOf(response);
  } finally {
    client.close();
  }
}
