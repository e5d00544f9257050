import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import type { AnnotatedTag, Catalog, Selector, Source } from "../source.ts";
import { byVersion, compileRange } from "../version-range.ts";

/** Commit ids by full ref name, with `HEAD` among them. Annotated tags are peeled. */
export type Refs = ReadonlyMap<string, string>;

export interface RefList {
  readonly refs: Refs;
  /** The ids of annotated tags' own objects, by full ref name. */
  readonly tagObjects: Refs;
  /** What was asked for, unless the list is sure to be whole. */
  readonly prefixes?: readonly string[];
}

/** A source that can give its annotated tags. */
export interface GitRepository extends Source {
  readTag(id: string): Promise<Buffer>;
}

const heads = "refs/heads/";
const tags = "refs/tags/";
export const allRefs = ["HEAD", heads, tags];

export function isObjectId(text: string): boolean {
  return /^[0-9a-f]{40}$/.test(text);
}

/** The starts of the names of the refs that a selector may resolve to. */
export function prefixesOf({ commit, tag, semver, branch, ref }: Selector): string[] {
  // A name that no ref can have might spoil the request, which other Subscriptions share.
  const one = (prefix: string, name: string): string =>
    /^[^\p{Cc} ]{1,1000}$/u.test(name) ? refName(prefix, name) : prefix;
  if (commit) return [];
  if (tag) return [one(tags, tag)];
  if (semver) return [tags];
  if (ref) return allRefs;
  return [branch ? one(heads, branch) : "HEAD"];
}

/** The selector follows a branch that is not there, so its error will name those that are. */
export function lacksBranch(refs: Refs, { commit, tag, semver, branch, ref }: Selector): boolean {
  return !(commit || tag || semver || ref) && !refs.has(branch ? refName(heads, branch) : "HEAD");
}

export function catalogOf(refs: Refs, tagObjects: Refs = new Map(), prefixes: readonly string[] = allRefs): Catalog {
  const covers = (selector: Selector): boolean =>
    (lacksBranch(refs, selector) ? ["HEAD", heads] : prefixesOf(selector)).every((needed) =>
      prefixes.some((asked) => needed.startsWith(asked)),
    );
  return {
    digest: digestOf([...refs, ...tagObjects]),
    covers,
    resolve(selector) {
      // A part of the tags would give a range the wrong commit.
      if (!covers(selector)) throw new Problem("FetchFailed", "the refs that it follows have not been listed yet");
      return resolveCommit(refs, selector);
    },
    tagsAt: (commit): AnnotatedTag[] =>
      [...tagObjects].flatMap(([ref, id]) => (refs.get(ref) === commit ? [{ name: ref.slice(tags.length), id }] : [])),
  };
}

function resolveCommit(refs: Refs, { commit, tag, semver, branch, ref }: Selector): string {
  if (commit) return commit;
  if (tag) return tagged(refs, tag);
  if (semver) return highestTagged(refs, semver);
  return ref ? named(refs, ref) : branchTip(refs, branch);
}

function namesUnder(refs: Refs, prefix: string): string[] {
  return [...refs.keys()].filter((ref) => ref.startsWith(prefix)).map((ref) => ref.slice(prefix.length));
}

function refName(prefix: string, name: string): string {
  return name.startsWith(prefix) ? name : prefix + name;
}

function find(refs: Refs, prefix: string, name: string): string | undefined {
  return refs.get(refName(prefix, name));
}

function absent(what: string, remedy: string): never {
  throw new Problem("RevisionNotFound", `the repository has ${what}; ${remedy}`);
}

function branchTip(refs: Refs, branch: string | undefined): string {
  const commit = branch ? find(refs, heads, branch) : refs.get("HEAD");
  if (commit) return commit;
  const branches = namesUnder(refs, heads);
  if (branches.length === 0) return absent("no branches", "push a commit");
  const remedy = `set ${annotations.gitBranch} to one of ${firstFew(branches, 5, ", ")}`;
  return absent(branch ? `no branch "${branch}"` : "no default branch", remedy);
}

function tagged(refs: Refs, tag: string): string {
  return find(refs, tags, tag) ?? absent(`no tag "${tag}"`, `push it, or correct ${annotations.gitTag}`);
}

function highestTagged(refs: Refs, range: string): string {
  const isWanted = compileRange(range, `the annotation ${annotations.gitSemver}`);
  const versions = byVersion(namesUnder(refs, tags), (name) => name);
  const highest = versions.find(({ version }) => isWanted(version));
  if (highest) return tagged(refs, highest.item);
  const names = versions.map(({ item }) => item);
  const others = names.length > 0 ? ` to include one of ${firstFew(names, 5, ", ")}` : "";
  return absent(`no tag in the range "${range}"`, `push one, or change ${annotations.gitSemver}${others}`);
}

function named(refs: Refs, ref: string): string {
  if (isObjectId(ref.toLowerCase())) return ref.toLowerCase();
  const known = firstFew([...namesUnder(refs, heads), ...namesUnder(refs, tags)], 5, ", ");
  return (
    find(refs, heads, ref) ??
    find(refs, tags, ref) ??
    refs.get(ref) ??
    absent(`no branch or tag "${ref}"`, `give a commit's full id${known && `, or one of ${known}`}`)
  );
}
