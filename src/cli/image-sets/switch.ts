import { type ClusterImageSet, clusterImageSets } from "../../api/cluster-image-set.ts";
import { isPaused } from "../../api/keys.ts";
import { fullName, refOf } from "../../api/object.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { count, firstFew } from "../../api/text.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently, unlessAborted } from "../../kube/concurrency.ts";
import { hide } from "../../subscription/image-sets/hiding.ts";
import { isImageSet } from "../../subscription/image-sets/release.ts";
import { leftBehind, planSwitch, type SwitchPlan } from "../../subscription/image-sets/switch-plan.ts";
import { renderSpecOf } from "../../subscription/render/render-spec.ts";
import { gateOf, whyClosed } from "../../subscription/schedule/gate.ts";
import { findSubscription, withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import {
  metadataFor,
  NotReadyError,
  sendRequest,
  untilPaused,
  untilSynced,
  type WaitCondition,
  waitFor,
} from "../subscriptions/requests.ts";
import { interrupted, print, warn } from "../terminal.ts";

interface Flags extends ClusterFlags {
  from?: string;
  dryRun?: boolean;
  timeout: number;
}

const nameOf = ({ metadata }: Subscription): string => `Subscription ${fullName(metadata)}`;
const listSets = ({ client }: Cluster): Promise<ClusterImageSet[]> => client.list(clusterImageSets);

export function switchCommand(channel: string, flags: Flags): Promise<void> {
  return withCluster(flags, async (cluster, namespace) => {
    const from = flags.from === undefined ? undefined : await findSubscription(cluster, flags.from, namespace);
    const all = await cluster.client.list(subscriptions, { namespace: from?.metadata.namespace ?? flags.namespace });
    const sets = await listSets(cluster);
    const plan = planSwitch(channel, all, sets, from);
    checkWindow(cluster, plan.target);
    if (flags.dryRun) return printDryRun(cluster, plan, sets);

    await switchSubscriptions(cluster, plan, cluster.clock.now() + flags.timeout);
    const after = await listSets(cluster);
    const hidden: string[] = [];
    await forEachConcurrently(leftBehind(plan, after), 16, async (set) => {
      if (await hide(cluster.client, set.metadata.name, markOn(set) ?? "", "switched")) hidden.push(set.metadata.name);
    });
    printHidden("Hid", hidden);
    print(`The ${channel} channel now brings ${count(setsOf(plan.target, after).length, "ClusterImageSet")}.`);
  });
}

function checkWindow({ clock }: Cluster, target: Subscription): void {
  const gate = gateOf({ ...target, metadata: { name: target.metadata.name } }, clock.now());
  if (gate.state === "open") return;
  const why = whyClosed(gate);
  throw new Problem("Blocked", `${nameOf(target)} may not write now, so nothing was changed: ${why}`);
}

/** Pauses the other channels' Subscriptions, so that the target takes over the sets they share. A failure undoes that. */
async function switchSubscriptions(cluster: Cluster, plan: SwitchPlan, deadline: number): Promise<void> {
  const stop = new AbortController();
  void interrupted().then(() => stop.abort(new Problem("Interrupted", "interrupted")));
  const wait = (subscription: Subscription, check: WaitCondition): Promise<string> => {
    const unlessStopped: WaitCondition = (current) => {
      stop.signal.throwIfAborted();
      return check(current);
    };
    return unlessAborted(waitFor(cluster, subscription, unlessStopped, deadline), stop.signal);
  };
  const paused: Subscription[] = [];
  let started: Subscription | undefined;
  try {
    for (const other of plan.others.filter((each) => !isPaused(each))) {
      paused.push(await sendRequest(cluster, other, { paused: true }));
      await wait(other, untilPaused);
      print(`Paused ${nameOf(other)}.`);
    }
    started = await startTarget(cluster, plan);
    print(`${plan.isNew ? "Created" : isPaused(plan.target) ? "Resumed" : "Refreshed"} ${nameOf(started)}.`);
    await wait(started, untilSynced).catch((error: unknown) => {
      // Deletions are held only after everything has applied, so the switch has worked.
      if (!(error instanceof NotReadyError) || error.conditionReason !== "DeletionsHeld") throw error;
      warn(error.message);
    });
    if (setsOf(started, await listSets(cluster)).length === 0)
      throw new Problem("NoImageSets", `${renderSpecOf(started).path} brings no ClusterImageSets`);
  } catch (error) {
    const ending = await undoSwitch(cluster, plan, paused, started).then(
      () => "the switch was undone",
      (failure: unknown) => `the switch could not be undone (${messageOf(failure)}); see: fleetsync status`,
    );
    throw new Problem("SwitchFailed", `${messageOf(error)}; ${ending}`, { cause: error });
  }
}

function startTarget(cluster: Cluster, { target, isNew }: SwitchPlan): Promise<Subscription> {
  const request = { paused: false, sync: true };
  if (!isNew) return sendRequest(cluster, target, request);
  const { metadata } = target;
  const requested = metadataFor(cluster, request);
  const labels = { ...metadata.labels, ...requested.labels };
  const annotations = { ...metadata.annotations, ...requested.annotations };
  return cluster.client.create(subscriptions, { ...target, metadata: { ...metadata, labels, annotations } });
}

async function undoSwitch(
  cluster: Cluster,
  { target, isNew }: SwitchPlan,
  paused: readonly Subscription[],
  started: Subscription | undefined,
): Promise<void> {
  if (started && (isNew || isPaused(target))) await sendRequest(cluster, started, { paused: true });
  for (const other of paused) await sendRequest(cluster, other, { paused: false });
  // A new Subscription that already owns sets is left paused, since deleting it could prune them.
  if (started && isNew && setsOf(started, await listSets(cluster)).length === 0)
    await cluster.client.delete(subscriptions, started.metadata, { uid: started.metadata.uid });
}

async function printDryRun(cluster: Cluster, plan: SwitchPlan, sets: readonly ClusterImageSet[]): Promise<void> {
  const { target, isNew, others } = plan;
  const { path } = renderSpecOf(target);
  const { rendered, problem } = await (await import("./preview.ts")).preview(cluster, target);
  if (problem && (rendered || problem.reason === "PathNotFound"))
    throw new Problem(problem.reason, `the switch would fail: ${problem.message}`);
  const refs = rendered?.rendering.manifests.map(({ object }) => refOf(object)) ?? [];
  const declared = new Set(refs.filter(isImageSet).map(({ name }) => name));
  if (rendered && declared.size === 0)
    throw new Problem("NoImageSets", `the switch would fail: ${path} brings no ClusterImageSets`);

  for (const other of others.filter((each) => !isPaused(each))) print(`Would pause ${nameOf(other)}.`);
  print(`Would ${isNew ? "create" : isPaused(target) ? "resume" : "refresh"} ${nameOf(target)}, which reads ${path}.`);
  if (!rendered) {
    print("Would hide the sets that only the old channel has.");
    return warn(`The source cannot be read from here, so the sets are not listed: ${problem?.message}`);
  }
  const kept = sets.filter(({ metadata }) => declared.has(metadata.name)).length;
  print(`Would keep ${count(kept, "set")} in place and add ${declared.size - kept}.`);
  const names = leftBehind(plan, sets).map(({ metadata }) => metadata.name);
  printHidden(
    "Would hide",
    names.filter((name) => !declared.has(name)),
  );
}

function setsOf({ metadata }: Subscription, sets: readonly ClusterImageSet[]): ClusterImageSet[] {
  return sets.filter((set) => markOn(set) === fullName(metadata));
}

function printHidden(verb: string, names: readonly string[]): void {
  if (names.length === 0) return;
  print(`${verb} ${count(names.length, "set")} that only the old channel has:`);
  print(`  ${firstFew(names.toSorted(), 50, "\n  ")}`);
}
