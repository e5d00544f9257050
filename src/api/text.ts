/** Small helpers for messages that must stay short. */

export function truncate(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 3).toWellFormed()}...`;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** The first few items, and how many were left out. */
export function firstFew(items: readonly string[], shown = 3, separator = "; "): string {
  const head = items.slice(0, shown).join(separator);
  return items.length > shown ? `${head}${separator}and ${items.length - shown} more` : head;
}

/** Abbreviates a commit id, or a SHA-256 digest at the end. The result is always the start of the revision. */
export function shortRevision(revision: string): string {
  return /^[0-9a-f]{40}$/.test(revision)
    ? revision.slice(0, 10)
    : revision.replace(/(sha256:[0-9a-f]{12})[0-9a-f]{52}$/, "$1");
}

/** The text as one word of a POSIX shell's command line. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** `3f2a9c1d07 Raise the limit (Ann)`, or as much of that as is known. */
export function formatCommit(commit: {
  revision: string;
  subject?: string;
  author?: string;
  comparedWith?: string;
}): string {
  const { revision, subject, author } = commit;
  return [shortRevision(revision), subject, author && `(${author})`].filter(Boolean).join(" ") + otherCommits(commit);
}

/** What must follow the name of the commit that changed some objects, if it may have been another. */
export function otherCommits({ comparedWith }: { readonly comparedWith?: string }): string {
  return comparedWith ? `, or another commit between it and ${shortRevision(comparedWith)}` : "";
}
