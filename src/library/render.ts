import { createReadStream, existsSync, mkdtempSync, realpathSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { Problem } from "../api/problem.ts";
import { firstFew } from "../api/text.ts";
import { FolderTree } from "../channel/local/folder-tree.ts";
import type { Source } from "../channel/source.ts";
import { limits } from "../manifest/limits.ts";
import { describeRemark, type Manifest, type Remark } from "../manifest/manifest.ts";
import type { FileTree } from "../manifest/tree.ts";
import { offlineEnvironment } from "../subscription/render/environment.ts";
import { Renderer } from "../subscription/render/renderer.ts";
import type { Rendering } from "../subscription/render/rendering.ts";
import { Problem as PublicProblem } from "./problem.ts";
import type { RemoteOptions } from "./remote-source.ts";
import type { SubscriptionOptions } from "./render-subscription.ts";

export interface RenderOptions extends RemoteOptions, SubscriptionOptions {
  /** The folder to read, from the source's root. */
  readonly path?: string;
  readonly allowRemoteBases?: boolean;
  /** The Kubernetes version that charts are rendered for. */
  readonly kubeVersion?: string;
}

export interface Rendered {
  readonly manifests: readonly Manifest[];
  readonly warnings: readonly Remark[];
  /** Content that is no Kubernetes object. */
  readonly skipped: readonly Remark[];
}

/** Thrown instead of returning part of the objects, which a caller could take for all of them. */
export class RenderError extends PublicProblem {
  readonly errors: readonly Remark[];
  readonly warnings: readonly Remark[];
  readonly skipped: readonly Remark[];

  constructor({ errors, warnings, skipped }: Pick<RenderError, "errors" | "warnings" | "skipped">) {
    super("RenderFailed", firstFew(errors.map(describeRemark)));
    this.errors = errors;
    this.warnings = warnings;
    this.skipped = skipped;
  }
}

/** The objects in a file, a folder, a URL of Git, OCI or S3, or `-` for standard input. It needs no cluster. */
export async function render(source: string, options: RenderOptions = {}): Promise<Rendered> {
  const rendering = await read(source, options);
  if (rendering.errors.length > 0) throw new RenderError(rendering);
  const { warnings, skipped } = rendering;
  return { manifests: rendering.asInstalled, warnings, skipped };
}

async function read(source: string, options: RenderOptions): Promise<Rendering> {
  const { ref, path = "" } = options;
  const environment = offlineEnvironment(options);
  const { subscription, app, cluster, label, claim } = options;
  if (!subscription && (app || cluster || label || claim))
    throw new Problem("InvalidFlag", "--app, --cluster, --label and --claim need --subscription");
  // A Subscription's own path starts at the root, and --path replaces it.
  const renderTree = async (tree: FileTree, folder: string): Promise<Rendering> => {
    if (!subscription) return new Renderer({ path: folder }, environment).render(tree);
    const { renderSubscription } = await import("./render-subscription.ts");
    return renderSubscription(tree, { ...options, path: path && folder }, environment);
  };
  const isLocal = source === "-" || existsSync(source);
  if (!isLocal && !source.includes(":")) throw new Problem("PathNotFound", `${source} is no file, folder or Git URL`);
  if (isLocal && (source === "-" || !statSync(source).isDirectory())) {
    if (options.verify !== undefined) throw new Problem("InvalidFlag", "--verify needs a Git repository as the source");
    if (ref || path) throw new Problem("InvalidFlag", "--ref and --path need a folder or a Git URL as the source");
    if (subscription) throw new Problem("InvalidFlag", "--subscription needs a folder or a Git URL as the source");
    return new Renderer({ path: "" }, environment).render(await singleFile(source));
  }
  if (isLocal && !ref && options.verify === undefined) {
    // From the enclosing repository's root, since symlinks and bases may reach anywhere inside it.
    const folder = realpathSync(source);
    const root = repositoryAround(folder) ?? folder;
    return renderTree(new FolderTree(root), join(relative(root, folder), path));
  }

  const scratch = mkdtempSync(join(tmpdir(), "fleetsync-render-"));
  let repository: Source | undefined;
  try {
    const { connectTo } = await import("./remote-source.ts");
    repository = await connectTo(source, isLocal, options, join(scratch, "cache"));
    const revision = (await repository.check()).resolve({ ref });
    return await renderTree(await repository.open(revision, () => new Set()), path);
  } finally {
    await repository?.close(false);
    rmSync(scratch, { recursive: true, force: true });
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
