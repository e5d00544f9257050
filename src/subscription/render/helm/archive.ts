import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { Header, Pax } from "tar";
import { messageOf } from "../../../api/problem.ts";
import { type Unpacked, unpackChart } from "../../../channel/helm/archive.ts";
import { childPath } from "../../../manifest/tree.ts";
import { BuildError } from "../builder/error.ts";
import type { Inputs } from "../builder/inputs.ts";
import type { BuildFiles } from "../builder/workspace.ts";

const blockBytes = 512;

/** The files of a packaged chart, by their paths from its folder. */
export async function packagedFiles(archive: Buffer, file: string, inputs: Inputs): Promise<BuildFiles> {
  const chart = await unpackChart("", archive).catch((error: unknown) => {
    throw new BuildError(file, messageOf(error));
  });
  const files: BuildFiles = new Map();
  const collect = ({ bytes, children = [] }: Unpacked, path: string): void => {
    inputs.countFile(bytes?.length ?? 0);
    if (bytes) files.set(path, bytes);
    for (const child of children) collect(child, childPath(path, child.name));
  };
  collect(chart, "");
  return files;
}

/** Helm is given an archive of our own making, so that it holds only what was checked. */
export function packChart(files: BuildFiles): Promise<Buffer> {
  const blocks = [...files].flatMap(([name, bytes]) => {
    const path = `chart/${name}`;
    const header = new Header({ path, size: bytes.length, type: "File", mode: 0o644, mtime: new Date(0) });
    const longName = header.encode() ? [new Pax({ path }).encode()] : [];
    return [...longName, header.block as Buffer, bytes, Buffer.alloc(-bytes.length & (blockBytes - 1))];
  });
  return promisify(gzip)(Buffer.concat([...blocks, Buffer.alloc(2 * blockBytes)]), { level: 1 });
}
