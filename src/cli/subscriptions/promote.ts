import { findCondition } from "../../api/conditions.ts";
import { fullName } from "../../api/object.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { shortRevision } from "../../api/text.ts";
import { isObjectId } from "../../channel/git/refs.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { planSubscriptions } from "../../subscription/plan/planner.ts";
import {
  checkAsShown,
  chooseRelease,
  describeRelease,
  releasePatch,
  type WaitingRelease,
  type WantedRelease,
  waitingReleases,
} from "../../subscription/promotion/release.ts";
import { gateOf, whyClosed } from "../../subscription/schedule/gate.ts";
import { isRolledBack } from "../../subscription/source/pin.ts";
import { findSubscription, withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { printSection } from "../plan/output.ts";
import { headingOf, linesOf } from "../plan/text.ts";
import { confirm, print } from "../terminal.ts";
import { listCommits } from "./commits.ts";
import { readWhole, unanswered, untilSynced, type WaitCondition, waitFor } from "./requests.ts";

interface Flags extends ClusterFlags, WantedRelease {
  dryRun?: boolean;
  yes?: boolean;
  wait?: boolean;
  timeout: number;
  localRoot?: string[];
  allowRemoteBases?: boolean;
}

const attempts = 5;

export function promoteCommand(name: string, flags: Flags): Promise<void> {
  // An empty value is most likely an unset variable, and would match whatever waits.
  if (flags.revision === "" || flags.stage === "")
    throw new Problem(
      "InvalidFlag",
      `--${flags.stage === "" ? "stage" : "revision"} is empty; name what is to be released`,
    );
  return withCluster(flags, async (cluster, namespace) => {
    const subscription = await readWhole(cluster, await findSubscription(cluster, name, namespace));
    const key = fullName(subscription.metadata);
    const release = chooseRelease(subscription, flags);
    printHeading(subscription, release);
    await printCommits(cluster, subscription, release, flags);
    await printPlan(cluster, key, release, flags);
    if (flags.dryRun) return;
    if (!flags.yes && !(await confirm(`Release ${describeRelease(release)}?`))) return print("Nothing was released.");

    const stored = await send(cluster, subscription, release);
    print(`Released ${describeRelease(release)} to ${key}.`);
    const gate = gateOf(stored, cluster.clock.now());
    if (gate.state !== "open") print(`It is not applied yet: ${whyClosed(gate)}`);
    if (flags.wait)
      print(`${key}: ${await waitFor(cluster, stored, untilReleased(release), cluster.clock.now() + flags.timeout)}`);
  });
}

function printHeading(subscription: Subscription, release: WaitingRelease): void {
  const { metadata, status = {} } = subscription;
  const has = status.revision ? shortRevision(status.revision) : "no revision";
  const origin = release.stage ? "" : ` from ${status.promotion?.from}`;
  print(`${fullName(metadata)} has ${has}. What waits is ${describeRelease(release)}${origin}.`);
  if (release.goesBack) print("It goes back: that revision is not known to be newer.");
  if (!release.stage && isRolledBack(subscription)) print("Releasing it ends the rollback.");
  for (const other of waitingReleases(subscription))
    if (!other.stage && !other.goesBack && release.stage)
      print(`${describeRelease(other)} waits too; to release that instead, add --revision ${describeRelease(other)}`);
}

/** An approver may lack the right to read the source, so neither this nor the plan stops a release. */
async function printCommits(
  cluster: Cluster,
  subscription: Subscription,
  release: WaitingRelease,
  flags: Flags,
): Promise<void> {
  const [has, gets] = [subscription.status?.revision, release.revision];
  if (!isObjectId(gets) || has === gets) return;
  const range = release.goesBack && has ? { from: gets, to: has } : { from: has, to: gets };
  const lines = await listCommits(cluster, subscription, range, flags.localRoot).catch((error: unknown) => [
    `They cannot be listed: ${messageOf(error)}`,
  ]);
  print(`\n${release.goesBack ? "Commits that it undoes:" : "Commits:"}`);
  for (const line of lines) print(`  ${line}`);
}

async function printPlan(cluster: Cluster, key: string, { revision }: WaitingRelease, flags: Flags): Promise<void> {
  const { localRoot, allowRemoteBases } = flags;
  print();
  try {
    for (const plan of await planSubscriptions(cluster, { subscription: key, revision, localRoot, allowRemoteBases }))
      printSection({ heading: headingOf(plan), lines: linesOf(plan) });
  } catch (error) {
    print(`It cannot be planned: ${messageOf(error)}`);
  }
  print();
}

/** What was shown may have been withdrawn, replaced or edited while the user read it. */
async function send(cluster: Cluster, shown: Subscription, release: WaitingRelease): Promise<Subscription> {
  for (let attempt = 1; ; attempt++) {
    const current = await readWhole(cluster, shown);
    checkAsShown(shown, current, release);
    const patch = releasePatch(current, release);
    const metadata = { ...patch.metadata, resourceVersion: current.metadata.resourceVersion };
    try {
      return await cluster.client.patch(subscriptions, current.metadata, { ...patch, metadata });
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === attempts) throw error;
    }
  }
}

/** An annotation raises no generation, so the status answers once it no longer shows the same wait. */
function untilReleased({ revision, stage }: WaitingRelease): WaitCondition {
  return (current) => {
    const { promotion, rollout, conditions } = current.status ?? {};
    const isAnswered = stage
      ? rollout?.run !== stage.run || rollout.stage !== stage.name
      : promotion?.candidate !== revision;
    if (!isAnswered) return unanswered;
    const ready = findCondition(conditions, "Ready");
    return ready?.reason === "AwaitingApproval" ? { done: ready.message } : untilSynced(current);
  };
}
