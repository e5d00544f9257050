import ignore from "ignore";
import { digestOf } from "../../api/json.ts";
import { mebibyte } from "../../api/quantity.ts";
import { decodeText } from "../../manifest/decode.ts";
import { SyntaxProblem } from "../../manifest/manifest.ts";
import { childPath, type FileTree, resolvePath } from "../../manifest/tree.ts";

export const ignoreFileName = ".kubernetesignore";

export interface IgnoreRules {
  /** Equal for rules that ignore the same paths. */
  readonly id: string;
  /** Takes a path relative to the subscribed folder. A folder's path ends in a slash. */
  ignores(path: string): boolean;
}

export const noRules: IgnoreRules = { id: "", ignores: () => false };

/** Reads the subscribed folder's ignore file. Throws a SyntaxProblem if there is one and it cannot be read. */
export async function readIgnoreFile(tree: FileTree, folder: string): Promise<IgnoreRules> {
  const found = await resolvePath(tree, childPath(folder, ignoreFileName));
  if ("failure" in found && found.failure === "missing") return noRules;
  const bytes = "entry" in found && found.entry.type === "file" ? await tree.read(found.entry, mebibyte) : undefined;
  if (!bytes) throw new SyntaxProblem("it must be a file of the repository, of 1 MiB at most");

  // OCM matches patterns against paths from the repository's root, so a pattern may start with the folder's own path.
  const patterns = decodeText(bytes)
    .split("\n")
    .map((line) => {
      const [, negation = "", rest = ""] = /^(!?)\/?(.*)$/.exec(line) ?? [];
      return folder && rest.startsWith(`${folder}/`) ? `${negation}/${rest.slice(folder.length + 1) || "*"}` : line;
    });
  const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns);
  return { id: digestOf(patterns), ignores: (path) => rules.ignores(path) };
}
