import { groupBy } from "../../api/collections.ts";
import { valueAt } from "../../api/field-path.ts";
import { overlaps, scopeOf } from "../../api/hub-scope.ts";
import { fullName } from "../../api/object.ts";
import { shardLabel, shardOf } from "../../api/shard.ts";
import { subscriptions } from "../../api/subscription.ts";
import { firstFew } from "../../api/text.ts";
import type { ElectionLease } from "../../kube/leader-election.ts";
import { appLabel, deployments, heldLeases, hubApp, runsController } from "../install/deployments.ts";
import { type Check, type Diagnosis, ok, okIfEmpty, problem, warning } from "./diagnosis.ts";

/** A Lease's times come from another machine's clock. */
const allowedClockSkew = 60_000;

export const checkHub: Check = async ({ client, clock }) => {
  const isLive = ({ spec }: ElectionLease): boolean =>
    clock.now() - Date.parse(spec?.renewTime ?? "") < (spec?.leaseDurationSeconds ?? 0) * 1000 + allowedClockSkew;
  const leaders = groupBy((await heldLeases(client)).filter(isLive), shardOf);
  const served = groupBy(await client.list(subscriptions, { metadataOnly: true }), shardOf);
  const shards = new Set([undefined, ...leaders.keys(), ...served.keys()]);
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
    if (held[0]) return ok(`${held[0].spec?.holderIdentity} leads ${name}`);
    if (shard === undefined) {
      const fix = "see kubectl -n fleetsync-system get pods, or start one: fleetsync run --leader-elect";
      return warning("no hub holds the Lease; only one that may not use Leases would be at work", fix);
    }
    const names = firstFew(served.get(shard)?.map(({ metadata }) => fullName(metadata)) ?? [], 3, ", ");
    return problem(
      `nothing runs ${name}, so nothing serves ${names}`,
      `start it with fleetsync run --shard ${shard}, or remove their label ${shardLabel}`,
    );
  });
};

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
