import { flagsAnnotation, type HubFlags, type HubScope, scopeAnnotation } from "../api/hub-scope.ts";
import { digestOf } from "../api/json.ts";
import { leaseNameOf, shardLabel } from "../api/shard.ts";
import { isAllowed } from "../kube/access.ts";
import type { Cluster } from "../kube/cluster.ts";
import { type ElectionOptions, electionLeases } from "../kube/leader-election.ts";
import { Leadership } from "../kube/leadership.ts";
import { OtherHubs } from "./other-hubs.ts";
import type { Service } from "./service.ts";

export interface LeaseOptions {
  readonly scope: HubScope;
  readonly flags: HubFlags;
  readonly namespace: string;
  /** In milliseconds. */
  readonly duration?: number;
}

type Run = (on: Cluster) => Service;

const defaultDuration = 15_000;

/** For `--leader-elect`: runs while this replica holds the Lease of its shard. */
export function whileLeading(cluster: Cluster, options: LeaseOptions, run: Run): Service {
  return serviceOf(new Leadership(cluster, electionFor(leaseNameOf(options.scope.shard), options), run));
}

/** For any other hub: runs while no other does the same work. Hubs with the same flags compete for one Lease. */
export function whileAlone(cluster: Cluster, options: LeaseOptions, run: Run): Service {
  const election = electionFor(`fleetsync-hub-${digestOf(options.scope).slice(0, 10)}`, options);
  const others: OtherHubs = new OtherHubs(cluster, options.scope, () => leadership.election.wake());
  const leadership = new Leadership(cluster, { ...election, others }, run);
  return { ...serviceOf(leadership), stop: () => leadership.stop().finally(() => others.stop()) };
}

function electionFor(name: string, options: LeaseOptions): Pick<ElectionOptions, "lease" | "duration"> {
  const { scope, namespace, duration = defaultDuration } = options;
  const { shard = "", ...stated } = scope;
  const annotations = { [scopeAnnotation]: JSON.stringify(stated), [flagsAnnotation]: JSON.stringify(options.flags) };
  return { lease: { namespace, name, labels: { [shardLabel]: shard }, annotations }, duration };
}

/** A hub without `--leader-elect` has never needed these rights, so it only warns if it lacks them. */
export async function mayUseLeases({ client, log }: Cluster, namespace: string): Promise<boolean> {
  const answers = await Promise.all([
    ...["list", "watch"].map((verb) => isAllowed(client, verb, electionLeases, {})),
    ...["create", "get", "update"].map((verb) => isAllowed(client, verb, electionLeases, { namespace })),
  ]);
  if (answers.every(Boolean)) return true;
  const remedy = `let it list and watch Leases, and create, get and update them in ${namespace}`;
  log.warn(`this hub cannot tell whether another does the same work; ${remedy}`);
  return false;
}

function serviceOf(leadership: Leadership<Service>): Service {
  return {
    stop: () => leadership.stop(),
    readiness() {
      const { running, election } = leadership;
      if (running) return running.readiness();
      // A standby is ready: it takes webhooks, and a rolling update must not wait for it to lead.
      const message = election.lastError ?? election.standsBack ?? `standing by; ${election.holder ?? "no one"} leads`;
      return { ready: !election.lastError, message };
    },
  };
}
