import { deployments } from "../../api/builtin.ts";
import { groupBy } from "../../api/collections.ts";
import { valueAt } from "../../api/field-path.ts";
import { overlaps, scopeOf } from "../../api/hub-scope.ts";
import { fullName, type KubeObject } from "../../api/object.ts";
import { shardLabel, shardOf } from "../../api/shard.ts";
import { subscriptions } from "../../api/subscription.ts";
import { firstFew } from "../../api/text.ts";
import { controllerScope, isSilent, judgeHub, type SeenLease, subscriptionScope } from "../../verdict/hub.ts";
import { appLabel, hubApp, runsController } from "../install/deployments.ts";
import { HubWatch } from "../subscriptions/hub-watch.ts";
import { type Check, type Diagnosis, ok, okIfEmpty, problem, warning } from "./diagnosis.ts";

export const checkHub: Check = async (cluster) => {
  const served = await cluster.client.list(subscriptions, { metadataOnly: true });
  const hubs = new HubWatch(cluster);
  const { message } = await hubs.read([controllerScope(), ...served.map(subscriptionScope)]);
  return hubs.seen ? diagnoseHub(hubs.seen, served, cluster.clock.now()) : [{ state: "skipped", message }];
};

/** Puts the verdict on the main hub and on each shard into words, with a fix. */
export function diagnoseHub(seen: readonly SeenLease[], served: readonly KubeObject[], now: number): Diagnosis[] {
  const live = seen.filter((each) => judgeHub([each], now, [scopeOf(each.lease)]).state === "healthy");
  const leaders = groupBy(
    live.map(({ lease }) => lease),
    shardOf,
  );
  const byShard = groupBy(served, shardOf);
  const shards = new Set([undefined, ...leaders.keys(), ...byShard.keys()]);
  return [...shards].map((shard): Diagnosis => {
    const name = shard === undefined ? "the hub" : `shard ${shard}`;
    const held = leaders.get(shard) ?? [];
    const competing = held.filter((one) =>
      held.some((other) => other !== one && overlaps(scopeOf(one), scopeOf(other))),
    );
    if (competing.length > 0) {
      const where = competing.map(({ metadata }) => fullName(metadata)).join(" and ");
      return problem(`${name} has several leaders, under ${where}`, "give its replicas one --lease-namespace");
    }
    const own = byShard.get(shard) ?? [];
    const verdict = judgeHub(seen, now, [{ ...controllerScope(), shard }, ...own.map(subscriptionScope)]);
    if (verdict.state === "healthy") return ok(verdict.message);
    if (shard === undefined) {
      const fix = "see kubectl -n fleetsync-system get pods, or start one: fleetsync run --leader-elect";
      if (isSilent(verdict)) return problem(verdict.message, fix);
      if (held.length > 0)
        return warning(
          "no hub with a Lease serves some of the Subscriptions",
          "see each hub's --controllers and --watch-namespace",
        );
      return warning("no hub holds the Lease; only one that may not use Leases would be at work", fix);
    }
    const unserved = own.filter((each) => judgeHub(seen, now, [subscriptionScope(each)]).state !== "healthy");
    const names = firstFew(
      unserved.map(({ metadata }) => fullName(metadata)),
      3,
      ", ",
    );
    return problem(
      `nothing runs ${name}, so nothing serves ${names}`,
      `start it with fleetsync run --shard ${shard}, or remove their label ${shardLabel}`,
    );
  });
}

/** OCM's Deployments, each with the controller of ours that does the same job. */
const ocmControllers: readonly (readonly [name: RegExp, controller: string])[] = [
  [/^(multicluster-operators-(hub-|standalone-)?subscription|application-manager)$/, "subscription"],
  [/^cluster-manager-registration-controller$/, "registration"],
  [/^(cluster-manager-placement-controller|multicluster-operators-(application|placementrule))$/, "placement"],
  [/^cluster-manager-addon-manager-controller$/, "addon"],
  [/^cluster-curator-controller$/, "curator"],
  [/^managedcluster-import-controller(-v2)?$/, "import"],
];

export const checkOcmControllers: Check = async ({ client }) => {
  const running = (await client.list(deployments)).filter((each) => valueAt(each, ["spec", "replicas"]) !== 0);
  const ours = running.filter(({ metadata }) => metadata.labels?.[appLabel] === hubApp);
  const found = running.flatMap(({ metadata }) => {
    const controller = ocmControllers.find(([name]) => name.test(metadata.name))?.[1];
    if (!controller || (ours.length > 0 && !ours.some((hub) => runsController(hub, controller)))) return [];
    const scale = `kubectl -n ${metadata.namespace} scale deployment ${metadata.name} --replicas=0`;
    return problem(
      `OCM's ${fullName(metadata)} does the job of fleetsync's ${controller} controller`,
      `run fleetsync with --controllers='*,-${controller}', or stop OCM's, after its operator: ${scale}`,
    );
  });
  return okIfEmpty(found, "none of OCM's controllers competes with ours");
};
