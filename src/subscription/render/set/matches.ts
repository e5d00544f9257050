import ignore, { type Ignore } from "ignore";
import { Problem } from "../../../api/problem.ts";
import { pacer } from "../../../kube/concurrency.ts";
import { limits } from "../../../manifest/limits.ts";
import { isManifestFile } from "../../../manifest/load.ts";
import { childPath, type FileTree, type ResolvedEntry, resolvePath } from "../../../manifest/tree.ts";
import { linkFaults } from "../walk.ts";

const maxMatches = 2000;

/** Globs as in .gitignore, but always from the root. */
function compile(globs: readonly string[]): Ignore {
  const anchored = globs.map((glob) => glob.trim().replace(/^(!?)(\.?\/)?/, "$1/"));
  return ignore({ ignorecase: false, allowRelativePaths: true }).add(anchored);
}

/** Whether a match could lie in a folder. Only those folders are listed. */
function leadsToMatch(globs: readonly string[]): (folder: string) => boolean {
  const prefixes = globs
    .filter((glob) => !glob.trim().startsWith("!"))
    .flatMap((glob) => {
      const segments = glob
        .trim()
        .replace(/^\.?\/|\/$/g, "")
        .split("/");
      return segments.flatMap((segment, index) => {
        const isOpen = segment === "**";
        const rules = compile([segments.slice(0, index + 1).join("/")]);
        return isOpen || index < segments.length - 1 ? [{ rules, depth: isOpen ? undefined : index + 1 }] : [];
      });
    });
  return (folder) =>
    prefixes.some(({ rules, depth }) => (!depth || depth === folder.split("/").length) && rules.ignores(`${folder}/`));
}

/**
 * The folders, and the YAML and JSON files, that match, in lexical order. Nothing inside a matching folder is looked at.
 * A match that cannot be read throws, since leaving it out would delete its Subscription.
 */
export async function findMatches(tree: FileTree, globs: readonly string[]): Promise<ResolvedEntry[]> {
  const [wanted, mayHold] = [compile(globs), leadsToMatch(globs)];
  const matches: ResolvedEntry[] = [];
  const pace = pacer();
  let paths = 0;
  const visit = async (folder: ResolvedEntry, parents: readonly string[]): Promise<void> => {
    for (const listed of await tree.list(folder.entry)) {
      const path = childPath(folder.path, listed.name);
      if (++paths > limits.paths) throw excess(`lead through more than ${limits.paths} files and folders`);
      const isWantedFile = isManifestFile(listed.name) && wanted.ignores(path);
      const isWantedFolder = wanted.ignores(`${path}/`);
      if (listed.name.startsWith(".") || !(isWantedFile || isWantedFolder || mayHold(path))) continue;

      const found = listed.type === "symlink" ? await resolvePath(tree, path) : { path, entry: listed };
      if ("failure" in found) throw unreadable(path, linkFaults[found.failure]);
      const { entry } = found;
      if (entry.type === "submodule") throw unreadable(path, "this submodule was not read");
      if (entry.type === "file" ? isWantedFile : isWantedFolder) matches.push({ path, entry });
      else if (entry.type === "folder") {
        if (parents.includes(found.path) || parents.length > limits.nesting) throw unreadable(path, linkFaults.loop);
        await visit({ path, entry }, [...parents, found.path]);
      }
      if (matches.length > maxMatches) throw excess(`match more than ${maxMatches} files and folders`);
    }
    await pace();
  };
  await visit({ path: "", entry: tree.root }, [""]);
  return matches;
}

function excess(what: string): Problem {
  return new Problem("LimitExceeded", `the SubscriptionSet's paths ${what}; narrow them`);
}

function unreadable(path: string, why: string): Problem {
  return new Problem("RenderFailed", `${path}: ${why}; correct it, or leave it out of the SubscriptionSet's paths`);
}
