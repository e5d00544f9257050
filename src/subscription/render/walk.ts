import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { pacer } from "../../kube/concurrency.ts";
import { limits } from "../../manifest/limits.ts";
import { isManifestFile } from "../../manifest/load.ts";
import { type Remark, SyntaxProblem } from "../../manifest/manifest.ts";
import { childPath, type FileTree, type ResolvedEntry, resolvePath, type TreeEntry } from "../../manifest/tree.ts";
import { type IgnoreRules, ignoreFileName, noRules, readIgnoreFile } from "./ignore-file.ts";

/** Something that gives objects: one file, or a folder that a program builds. */
export interface Unit extends ResolvedEntry {
  readonly type: "file" | "kustomization" | "chart";
}

export interface Walk {
  readonly units: Unit[];
  readonly errors: Remark[];
  readonly skipped: Remark[];
}

export const linkFaults = {
  missing: "this symlink leads nowhere",
  outside: "this symlink leads out of the repository",
  loop: "this symlink leads in a circle",
  submodule: "this symlink leads into a submodule",
};

export const kustomizationNames = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** Whether a remark is the one for a skipped `prehook` or `posthook` folder. */
export function isHookFolder({ origin }: Remark): boolean {
  return origin.line === undefined && /(^|\/)(pre|post)hook$/.test(origin.file);
}

/** Languages in which people write manifests for other tools. */
const otherLanguages = new Map([
  [".jsonnet", "Jsonnet"],
  [".cue", "CUE"],
  [".dhall", "Dhall"],
  [".k", "KCL"],
  [".pkl", "Pkl"],
  [".gotmpl", "a template outside a chart"],
  [".j2", "Jinja"],
]);

const otherExtension = new RegExp(`.(\\${[...otherLanguages.keys()].join("|\\")})$`, "i");

/**
 * The unit of each file that a walk took, with all that decided it. A source gives the same entry for a file that has
 * not changed, so the next commit's walk need not judge it again.
 */
const takenFiles = new WeakMap<TreeEntry, { readonly basis: string; readonly unit: Unit }>();

const orIgnore = `or list it in ${ignoreFileName}`;

/** Finds what a path holds, in lexical order. A path that is not there throws: it is not an empty one. */
export async function walk(tree: FileTree, path: string): Promise<Walk> {
  const start = await resolvePath(tree, path);
  if ("failure" in start) {
    const fault = {
      missing: "does not exist at this revision",
      outside: "leads out of the repository",
      loop: "leads in a circle of symlinks",
      submodule: "is inside a submodule, which is not read",
    }[start.failure];
    throw new Problem(
      "PathNotFound",
      `the path "${path}" ${fault}; correct ${annotations.gitPath} or restore the folder`,
    );
  }
  const result: Walk = { units: [], errors: [], skipped: [] };
  if (start.entry.type === "file")
    return { ...result, units: [{ path: start.path || start.entry.name, entry: start.entry, type: "file" }] };
  try {
    const rules = start.entry.type === "folder" ? await readIgnoreFile(tree, start.path) : noRules;
    await new Walker(tree, rules, result).visit(start, "", 0);
  } catch (error) {
    if (!(error instanceof SyntaxProblem)) throw error;
    result.errors.push({
      origin: { file: childPath(start.path, ignoreFileName), line: error.line },
      message: error.message,
    });
  }
  return result;
}

class Walker {
  readonly #tree: FileTree;
  readonly #rules: IgnoreRules;
  readonly #result: Walk;
  /** Real paths, so that what two symlinks lead to is read once, and a circle of folders ends. */
  readonly #folders = new Set<string>();
  /** Likewise. Only a symlink can lead to a file again, so this is made when the first is met. */
  #files: Set<string> | undefined;
  readonly #pace = pacer();
  #paths = 0;

  constructor(tree: FileTree, rules: IgnoreRules, result: Walk) {
    this.#tree = tree;
    this.#rules = rules;
    this.#result = result;
  }

  /** `relative` is the path from the subscribed folder, before symlinks are followed. */
  async visit(folder: ResolvedEntry, relative: string, depth: number): Promise<void> {
    if (!addIfNew(this.#folders, folder.path)) return;
    if (folder.entry.type === "submodule")
      return this.#error(folder, `submodules are not read; copy its files in, ${orIgnore}`);
    if (depth > limits.nesting) return this.#error(folder, `folders nest more than ${limits.nesting} deep`);

    const entries = await this.#tree.list(folder.entry);
    const has = (names: string[]): boolean =>
      entries.some(({ name, type }) => type !== "folder" && names.includes(name));
    const builtBy = has(["Chart.yaml"]) ? "chart" : has(kustomizationNames) ? "kustomization" : undefined;
    if (builtBy) return void this.#result.units.push({ ...folder, type: builtBy });

    this.#paths += entries.length;
    if (this.#paths > limits.paths) {
      throw new Problem(
        "LimitExceeded",
        `the path holds more than ${limits.paths} files and folders; subscribe to less`,
      );
    }
    this.#noteOtherLanguage(folder, entries, relative);
    const basis = [folder.path, relative, this.#rules.id].join("\0");
    for (const entry of entries) {
      const taken = takenFiles.get(entry);
      if (taken?.basis === basis) {
        this.#take(taken.unit);
        continue;
      }
      const { name } = entry;
      // Kubernetes mounts a ConfigMap as symlinks into hidden folders whose names start with two dots.
      if ((folder.path === "" && name.startsWith(".git")) || name.startsWith("..")) continue;
      const found = { path: childPath(folder.path, name), entry };
      const childRelative = childPath(relative, name);
      const child = entry.type === "symlink" ? await this.#follow(found, childRelative) : found;
      if (!child) continue;
      const isFile = child.entry.type === "file";
      const isOtherFile = isFile && !entry.isManifest && !isManifestFile(name);
      if (isOtherFile || this.#rules.ignores(isFile ? childRelative : `${childRelative}/`)) continue;

      if (depth === 0 && /^(pre|post)hook/.test(name)) {
        this.#result.skipped.push({ origin: { file: found.path }, message: "skipped: the name is reserved for hooks" });
      } else if (!isFile) {
        await this.visit(child, childRelative, depth + 1);
      } else {
        const unit: Unit = { path: child.path, entry: child.entry, type: "file" };
        if (child === found) takenFiles.set(entry, { basis, unit });
        this.#take(unit);
      }
    }
    await this.#pace();
  }

  #take(file: Unit): void {
    if (!this.#files || addIfNew(this.#files, file.path)) this.#result.units.push(file);
  }

  /** One remark a folder, since such files are seldom alone. */
  #noteOtherLanguage(folder: ResolvedEntry, entries: readonly TreeEntry[], relative: string): void {
    for (const { name, type } of entries) {
      const extension = type !== "folder" && otherExtension.exec(name)?.[1];
      const language = extension && otherLanguages.get(extension.toLowerCase());
      if (!language || this.#rules.ignores(childPath(relative, name))) continue;
      const message = `skipped: ${language} is not rendered; commit its output, ${orIgnore}`;
      this.#result.skipped.push({ origin: { file: childPath(folder.path, name) }, message });
      return;
    }
  }

  async #follow(link: ResolvedEntry, relative: string): Promise<ResolvedEntry | undefined> {
    this.#files ??= new Set(this.#result.units.map(({ path }) => path));
    const target = await resolvePath(this.#tree, link.path);
    if ("entry" in target) return target;
    // Without an extension it may have been a folder of manifests, which must not pass for an empty one.
    const couldHoldObjects = isManifestFile(link.entry.name) || !/.\.[a-z]{2,4}$/i.test(link.entry.name);
    if (couldHoldObjects && !this.#rules.ignores(relative) && !this.#rules.ignores(`${relative}/`)) {
      this.#error(link, `${linkFaults[target.failure]}; point it at something in the repository, ${orIgnore}`);
    }
    return undefined;
  }

  #error({ path }: ResolvedEntry, message: string): void {
    this.#result.errors.push({ origin: { file: path }, message });
  }
}

function addIfNew(paths: Set<string>, path: string): boolean {
  return paths.size < paths.add(path).size;
}
