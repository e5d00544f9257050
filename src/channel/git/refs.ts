import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import type { Catalog, Selector } from "../source.ts";

/** Commit ids by full ref name, with `HEAD` among them. Annotated tags are peeled. */
export type Refs = ReadonlyMap<string, string>;

const heads = "refs/heads/";

export function isObjectId(text: string): boolean {
  return /^[0-9a-f]{40}$/.test(text);
}

export function catalogOf(refs: Refs): Catalog {
  return { digest: digestOf([...refs]), resolve: (selector) => resolveCommit(refs, selector) };
}

function resolveCommit(refs: Refs, { branch }: Selector): string {
  const commit = refs.get(branch ? heads + branch.replace(heads, "") : "HEAD");
  if (commit) return commit;

  const branches = [...refs.keys()].filter((ref) => ref.startsWith(heads)).map((ref) => ref.slice(heads.length));
  if (branches.length === 0) throw new Problem("RevisionNotFound", "the repository has no branches; push a commit");
  const absence = branch ? `no branch "${branch}"` : "no default branch";
  const remedy = `set ${annotations.gitBranch} to one of ${firstFew(branches, 5, ", ")}`;
  throw new Problem("RevisionNotFound", `the repository has ${absence}; ${remedy}`);
}
