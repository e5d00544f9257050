import { type Channel, channels } from "../../api/channel.ts";
import { groupBy } from "../../api/collections.ts";
import { findCondition } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { count, firstFew } from "../../api/text.ts";
import { References } from "../../channel/references.ts";
import { routeOf } from "../../channel/route.ts";
import { scheduleOf } from "../../channel/schedule.ts";
import type { Watches } from "../../kube/watches.ts";
import { channelOf } from "../../subscription/settings.ts";
import { type Check, type Diagnosis, okIfEmpty, problem } from "./diagnosis.ts";

/** Contacts no repository. What matters is whether the hub reaches it, which the Subscriptions' status shows. */
export const checkChannels: Check = async ({ client, watches }) => {
  const all = await client.list(channels);
  const readers = groupBy(await client.list(subscriptions), channelOf);
  const found: Diagnosis[] = [];
  for (const channel of all) {
    const name = fullName(channel.metadata);
    const diagnosis =
      (await findConfigurationError(watches, channel)) ?? findFetchFailure(name, readers.get(name) ?? []);
    if (diagnosis) found.push(diagnosis);
    readers.delete(name);
  }
  for (const [name, orphans] of readers) {
    const names = firstFew(
      orphans.map(({ metadata }) => fullName(metadata)),
      3,
      ", ",
    );
    found.push(problem(`there is no Channel ${name}, which ${names} would read`, "create it, or correct spec.channel"));
  }
  return okIfEmpty(found, `no fault in ${count(all.length, "Channel")}`);
};

async function findConfigurationError(watches: Watches, channel: Channel): Promise<Diagnosis | undefined> {
  const { namespace = "", name, annotations: channelAnnotations } = channel.metadata;
  const references = new References(watches, () => {});
  try {
    const { type } = await routeOf(channel, undefined, references, { cacheDir: "", localRoots: [] });
    scheduleOf(channelAnnotations, type);
    const secretName = channelAnnotations?.[annotations.webhookSecret]?.trim();
    if (!secretName || (await references.secret(namespace, secretName))?.secret?.trim()) return undefined;
    return problem(
      `${namespace}/${name} refuses every webhook, as there is no Secret ${secretName} with the key "secret"`,
      `kubectl -n ${namespace} create secret generic ${secretName} --from-literal=secret=...`,
    );
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    // Many who may see Channels may not see their credentials.
    if (error.reason === "FetchFailed") return undefined;
    const edit = `kubectl -n ${namespace} edit channels.${channels.group} ${name}`;
    return problem(`${namespace}/${name}: ${error.message}`, edit);
  } finally {
    references.release();
  }
}

function findFetchFailure(name: string, readers: readonly Subscription[]): Diagnosis | undefined {
  for (const { metadata, status } of readers) {
    const ready = findCondition(status?.conditions, "Ready");
    if (ready?.reason === "VerificationFailed")
      return problem(`${name}: ${ready.message}`, "find out who pushed it; the last good revision stays in force");
    if (ready?.reason !== "FetchFailed") continue;
    const retry = `fleetsync sync --wait ${fullName(metadata)}`;
    return problem(
      `${name}: the hub ${ready.message}`,
      `correct its address, its credentials or the network; then ${retry}`,
    );
  }
  return undefined;
}
