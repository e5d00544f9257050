import { Problem } from "../api/problem.ts";
import { shortRevision } from "../api/text.ts";
import type { Feed } from "../channel/poller.ts";

/**
 * Throws if a secondary Channel offers a commit from before the one that is applied. To follow it would undo the
 * newer commits, and prune what they added, only because the primary is out of reach.
 */
export async function checkNotBehind(mirror: Feed, offered: string, feeds: Feed[], applied: string): Promise<void> {
  if (offered === applied) return;
  const offeredAt = (await mirror.open(offered)).committedAt;
  if (offeredAt === undefined) return;
  for (const feed of feeds) {
    const appliedAt = (await feed.open(applied).catch(() => undefined))?.committedAt;
    if (appliedAt === undefined) continue;
    if (appliedAt <= offeredAt) return;
    const message = `its commit ${shortRevision(offered)} is older than ${shortRevision(applied)}, which stays applied`;
    throw new Problem("FetchFailed", message);
  }
}
