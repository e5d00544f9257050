import { createReadStream, existsSync, mkdtempSync, realpathSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { Problem } from "../../api/problem.ts";
import { count } from "../../api/text.ts";
import { FolderTree } from "../../channel/local/folder-tree.ts";
import type { Source } from "../../channel/source.ts";
import { limits } from "../../manifest/limits.ts";
import { describeRemark } from "../../manifest/manifest.ts";
import type { FileTree } from "../../manifest/tree.ts";
import { offlineEnvironment } from "../../subscription/render/environment.ts";
import { Renderer } from "../../subscription/render/renderer.ts";
import type { Rendering } from "../../subscription/render/rendering.ts";
import type { OutputFormat } from "../options.ts";
import { printObjects } from "../output.ts";
import { warn } from "../terminal.ts";

interface Flags {
  ref?: string;
  path?: string;
  allowRemoteBases?: boolean;
  kubeVersion?: string;
  output?: OutputFormat;
}

export async function renderCommand(source: string, flags: Flags): Promise<void> {
  const { manifests, errors, warnings, skipped } = await render(source, flags);
  for (const remark of [...skipped, ...warnings, ...errors]) warn(describeRemark(remark));
  if (errors.length > 0)
    throw new Problem("RenderFailed", `${count(errors.length, "error")}; nothing would be applied`);
  printObjects(
    manifests.map(({ object }) => object),
    flags.output,
  );
}

async function render(source: string, flags: Flags): Promise<Rendering> {
  const { ref, path = "" } = flags;
  const environment = offlineEnvironment(flags);
  const isLocal = source === "-" || existsSync(source);
  if (!isLocal && !source.includes(":")) throw new Problem("PathNotFound", `${source} is no file, folder or Git URL`);
  if (isLocal && (source === "-" || !statSync(source).isDirectory())) {
    if (ref || path) throw new Problem("InvalidFlag", "--ref and --path need a folder or a Git URL as the source");
    return new Renderer({ path: "" }, environment).render(await singleFile(source));
  }
  if (isLocal && !ref) {
    // From the enclosing repository's root, since symlinks and bases may reach anywhere inside it.
    const folder = realpathSync(source);
    const root = repositoryAround(folder) ?? folder;
    return new Renderer({ path: join(relative(root, folder), path) }, environment).render(new FolderTree(root));
  }

  const repository = await openRepository(source, isLocal);
  try {
    const revision = (await repository.check()).resolve({ branch: ref });
    return await new Renderer({ path }, environment).render(await repository.open(revision, () => new Set()));
  } finally {
    await repository.close(true);
  }
}

async function singleFile(source: string): Promise<FileTree> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of source === "-" ? process.stdin : createReadStream(source)) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > limits.fileBytes) break;
  }
  return {
    root: { name: source === "-" ? "standard input" : source, type: "file", id: source },
    list: async () => [],
    read: async () => Buffer.concat(chunks),
  };
}

function repositoryAround(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : repositoryAround(dirname(folder));
}

async function openRepository(source: string, isLocal: boolean): Promise<Source> {
  const { parseAddress } = await import("../../channel/address.ts");
  const address = parseAddress(isLocal ? realpathSync(source) : source);
  if (address.type === "local") {
    const { gitFolderOf } = await import("../../channel/local/local-repository.ts");
    if (isLocal && !gitFolderOf(address.path))
      throw new Problem("InvalidFlag", `--ref needs the root of a Git repository, and ${source} is not one`);
    const { LocalSource } = await import("../../channel/local/local-source.ts");
    return new LocalSource(address.path, [address.path]);
  }
  const { HttpTransport } = await import("../../channel/git/http-transport.ts");
  const { RemoteRepository } = await import("../../channel/git/remote-repository.ts");
  return new RemoteRepository(new HttpTransport(address.url), mkdtempSync(join(tmpdir(), "fleetsync-render-")));
}
