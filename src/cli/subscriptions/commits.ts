import { channels } from "../../api/channel.ts";
import { parseFullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import { formatCommit, shortRevision } from "../../api/text.ts";
import { commitsSince, type OpenRevision, readCommit } from "../../channel/git/history.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { withSources } from "../../subscription/plan/temporary-sources.ts";
import { channelOf } from "../../subscription/settings.ts";

export interface Range {
  /** Without it, only `to` is listed. */
  readonly from: string | undefined;
  readonly to: string;
}

/** A line for each commit in a Subscription's repository, newest first. It reads with the caller's own rights. */
export async function listCommits(
  cluster: Cluster,
  subscription: Subscription,
  range: Range,
  localRoot?: readonly string[],
): Promise<string[]> {
  const name = channelOf(subscription);
  const channel = await cluster.client.get(channels, parseFullName(name));
  if (!channel) throw new Problem("ChannelNotFound", `there is no Channel ${name}`);
  return withSources(cluster, { localRoot }, async (sources) => {
    const references = sources.references(() => {});
    const route = await sources.route(channel, "", true, references).finally(() => references.release());
    const source = route.connect();
    const opened = new Set<string>();
    const open: OpenRevision = (id) => source.open(id, () => opened.add(id));
    return linesOf(range, open).finally(() => source.close(true));
  });
}

async function linesOf({ from, to }: Range, open: OpenRevision): Promise<string[]> {
  const start = await readCommit(to, open);
  if (!start) return [];
  const base = from ? await readCommit(from, open).catch(() => undefined) : undefined;
  const { commits, isCut } = base ? await commitsSince(base, start, open) : { commits: [start], isCut: Boolean(from) };
  const lines = commits.map(({ id, subject, author }) => formatCommit({ revision: id, subject, author }));
  return isCut
    ? [...lines, `and perhaps more; see: git log ${shortRevision(from ?? "")}..${shortRevision(to)}`]
    : lines;
}
