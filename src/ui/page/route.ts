/** What the address says: `#/SCREEN/SUBJECT?filter=WORDS&only=trouble`. */
export interface PageRoute {
  readonly screen: string;
  /** The Subscription or cluster whose page this is. */
  readonly subject: string;
  readonly filter: string;
  readonly isTroubleOnly: boolean;
}

const screensWithPages = new Set(["subscriptions", "clusters"]);

export function parseRoute(hash: string): PageRoute {
  // Chat programs encode a link's slashes, and sometimes all of it.
  const address = /^#%2f/i.test(hash) ? decoded(hash) : hash;
  const [, path = "", query] = /^#?([^?]*)\??(.*)$/s.exec(address) ?? [];
  const [screen = "", ...pieces] = decoded(path).split("/").filter(Boolean);
  const rest = pieces.join("/");
  const parameters = new URLSearchParams(query);
  const hasPages = screensWithPages.has(screen);
  return {
    screen,
    subject: hasPages ? rest : "",
    filter: parameters.get("filter") ?? (hasPages ? "" : rest),
    isTroubleOnly: parameters.get("only") === "trouble",
  };
}

export function hrefOf({ screen = "", subject, filter, isTroubleOnly }: Partial<PageRoute>): string {
  const path = [screen, ...(subject?.split("/") ?? [])].filter(Boolean).map(encodeURIComponent).join("/");
  const query = String(new URLSearchParams({ ...(filter && { filter }), ...(isTroubleOnly && { only: "trouble" }) }));
  return `#/${path}${query && `?${query.replaceAll("%2F", "/")}`}`;
}

/** A stray `%` stands for itself. */
function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
