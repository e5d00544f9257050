import { Problem } from "../../api/problem.ts";
import { shortRevision } from "../../api/text.ts";
import type { Feed } from "../../channel/poller.ts";

/**
 * Throws unless the commit that a secondary Channel offers is known to be no older than the applied one. To follow an
 * older one would undo the newer commits, and prune what they added, only because the primary is out of reach.
 */
export async function checkNotBehind(mirror: Feed, offered: string, feeds: Feed[], applied: string): Promise<void> {
  if (offered === applied) return;
  const offeredAt = (await mirror.open(offered)).commit?.committedAt;
  if (offeredAt === undefined) return;
  const refusal = (relation: string): Problem => {
    const fact = `its commit ${shortRevision(offered)} ${relation} ${shortRevision(applied)}, which stays applied`;
    return new Problem("FetchFailed", `${fact}; bring the mirror up to date, or make it spec.channel`);
  };
  for (const feed of feeds) {
    const appliedAt = (await feed.open(applied).catch(() => undefined))?.commit?.committedAt;
    if (appliedAt === undefined) continue;
    if (appliedAt > offeredAt) throw refusal("is older than");
    // Dates are in whole seconds, so a tie counts only if the mirror has both commits.
    if (appliedAt < offeredAt || feed === mirror) return;
  }
  throw refusal("may be older than");
}
