import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { bundles } from "../src/api/delivery.ts";
import { annotations } from "../src/api/keys.ts";
import { typeMeta } from "../src/api/object.ts";
import { managedClusterSetBindings } from "../src/api/placement/cluster-set.ts";
import { placements } from "../src/api/placement/placement.ts";
import { subscriptions } from "../src/api/subscription.ts";
import type { Tools } from "../src/sandbox/tools.ts";
import { until } from "../src/sandbox/until.ts";
import { type App, apps, changeOf, type Environment, filesOfApp, labelsOf, teams } from "./day-apps.ts";
import { mebibytesStored, mebibytesWritten } from "./etcd.ts";
import { type LightAgents, startLightAgents } from "./light-agents.ts";
import { duration, type Row, rounds, summarize, times } from "./report.ts";
import { Rig, type Running, seconds } from "./rig.ts";
import { type BenchSource, isReady, startSource } from "./source.ts";

const timeoutSeconds = 1800;
/** Between one commit's arrival and the next commit. */
const pause = 1000;
const restSeconds = 10;

const count = (amount: number): string => Math.round(amount).toLocaleString("en");
const size = (mebibytes: number): string => `${mebibytes.toFixed(mebibytes < 100 ? 1 : 0)} MiB`;

const measures = {
  joining: ["Declaring, accepting and joining the clusters; one run", duration],
  first: ["The first delivery of every app, until all are Ready; one run", duration],
  teamInOne: ["From commit to last cluster: a team's app, in production", duration],
  teamInAll: ["The same: a team's app, in every environment", duration],
  platformInOne: ["The same: a platform app, in staging", duration],
  platformInAll: ["The same: a platform app on every cluster, development first", duration],
  teamMeanwhile: ["The same: a team's app in staging, committed once that has reached its first cluster", duration],
  firstCpu: ["Hub's CPU for the first delivery", duration],
  commitsCpu: [`Hub's CPU for all ${rounds * 6} commits`, duration],
  restCpu: [`Hub's CPU for ${restSeconds} s at rest, while leases are renewed`, duration],
  memory: ["Hub's peak memory", size],
  stored: ["etcd's size at the end, compacted", size],
  written: ["Written to etcd during the commits, leases included", size],
  reports: ["Writes of statuses, reports, inventories and Events for the commits", count],
} as const;

type Measure = keyof typeof measures;

interface Day extends Record<Measure, number> {
  readonly clusters: number;
  readonly deliveries: number;
  /** The Deliveries whose objects the commits changed, and how many the hub wrote. */
  readonly changed: number;
  readonly sent: number;
  /** The rounds in which a platform rollout was unfinished when the hub was told of the team's commit. */
  readonly overlaps: number;
  readonly bundles: number;
  readonly etcdFile: number;
  readonly lapses: number;
}

/** 30 apps with steady commits, on 300 clusters alone. */
export async function benchSmallDay(rig: Rig): Promise<Row[]> {
  return rowsOf([await runDay(rig, 300)]);
}

/** The same, and again on ten times the clusters. Nothing may grow by more than that. */
export async function benchDay(rig: Rig, tools: Tools): Promise<Row[]> {
  const own = await Rig.start(tools, join(rig.folder, "small"));
  const small = await own
    .command("install")
    .then(() => runDay(own, 300))
    .finally(own.stop);
  return rowsOf([small, await runDay(rig, 3000)]);
}

function rowsOf(days: readonly [Day] | readonly [Day, Day]): Row[] {
  const [small, large] = days;
  const each = (describe: (day: Day) => string): string => days.map(describe).join("; ");
  const growth = Object.entries(measures).map(([key, [measure, format]]): Row => {
    const result = each((day) => format(day[key as Measure]));
    if (!large) return { measure, result };
    const [ratio, work] = [large[key as Measure] / small[key as Measure], large.clusters / small.clusters];
    return { measure, result: `${result}: ${times(ratio)}`, target: `within ${work}×`, met: ratio <= work };
  });
  return [
    {
      measure: `A day of ${apps.length} apps, with simulated agents that answer Deliveries and apply nothing`,
      result: each((day) => `${count(day.clusters)} clusters and ${count(day.deliveries)} Deliveries`),
    },
    ...growth,
    {
      measure: "Rounds in which the team's commit was announced before the platform app had reached its last cluster",
      result: each((day) => `${day.overlaps} of ${rounds}`),
      target: "all",
      met: days.every((day) => day.overlaps === rounds),
    },
    {
      measure: "Deliveries written for the commits",
      result: each((day) => `${count(day.sent)} for ${count(day.changed)} changes`),
      target: "one for each",
      met: days.every((day) => day.sent === day.changed),
    },
    {
      measure: "etcd's file before it was compacted, and the Bundles in it",
      result: each((day) => `${size(day.etcdFile)}, ${day.bundles}`),
    },
    {
      measure: "Leases that lapsed",
      result: each((day) => count(day.lapses)),
      target: "0",
      met: days.every((day) => day.lapses === 0),
    },
  ];
}

async function runDay(rig: Rig, clusters: number): Promise<Day> {
  const source = await startSource(rig, Object.assign({}, ...apps.map(filesOfApp)));
  const namespace = await rig.namespace();
  const hub = await rig.hub(namespace);
  const agents = startLightAgents(rig.cluster, clusters, labelsOf);
  const subscribed = rig.cluster.watches.open(subscriptions, { namespace });
  const ready = (revision?: string): number =>
    subscribed.informer.items().filter((each) => isReady(each) && (!revision || each.status?.revision === revision))
      .length;
  const startedAt = performance.now();
  const printProgress = (): void =>
    console.error(
      `  ${count(clusters)} clusters, ${count((performance.now() - startedAt) / 1000)} s: ${agents.progress()}, ` +
        `${ready()} apps Ready; hub: ${duration(hub.cpuSeconds())} of CPU, ${size(hub.peakMebibytes())}`,
    );
  const printing = setInterval(printProgress, 15_000);
  const settle = (revision?: string): Promise<unknown> =>
    until("every app to be Ready", () => ready(revision) === apps.length && agents.isSettled(), timeoutSeconds);
  const counters = async (): Promise<Record<"cpu" | "written" | "reports" | "sent", number>> => ({
    cpu: hub.cpuSeconds(),
    written: await mebibytesWritten(rig.etcd),
    reports: (await rig.objectRequests("subscription\\w+|inventories|events")).writes,
    sent: agents.received(),
  });

  try {
    const joining = await seconds(() =>
      agents.declare().then(() => until("the clusters to join", agents.isSettled, timeoutSeconds)),
    );
    await source.offer(namespace);
    await place(rig, namespace);
    const joinedCpu = hub.cpuSeconds();
    const first = await seconds(() =>
      Promise.all(apps.map((app) => subscribe(rig, namespace, app))).then(() => settle()),
    );

    const before = await counters();
    const committer = new Committer(source, hub, agents, namespace, clusters);
    const latencies = await summarize(() => committer.round());
    await settle(committer.revisions.at(-1));
    const after = await counters();
    await setTimeout(restSeconds * 1000);
    const [restCpu, memory] = [hub.cpuSeconds() - after.cpu, hub.peakMebibytes()];
    printProgress();
    clearInterval(printing);
    const { length: bundleCount } = await rig.cluster.client.list(bundles, { metadataOnly: true });
    await Promise.all([hub.stop(), agents.stop()]);
    const { file, live } = await mebibytesStored(rig.etcd);
    return {
      ...latencies,
      clusters,
      deliveries: apps.reduce((sum, app) => sum + clustersOf(app, undefined, clusters).length, 0),
      joining,
      first,
      firstCpu: before.cpu - joinedCpu,
      commitsCpu: after.cpu - before.cpu,
      restCpu,
      memory,
      stored: live,
      etcdFile: file,
      written: after.written - before.written,
      reports: after.reports - before.reports,
      changed: committer.changed,
      overlaps: committer.overlaps,
      sent: after.sent - before.sent,
      bundles: bundleCount,
      lapses: agents.lapses(),
    };
  } finally {
    clearInterval(printing);
    subscribed.release();
    await Promise.all([hub.stop(), agents.stop(), source.stop()]);
  }
}

/** The indexes of the clusters that run an app, in one environment or in all. */
function clustersOf({ team }: App, env: Environment | undefined, clusters: number): number[] {
  return Array.from({ length: clusters }, (_, index) => index).filter((index) => {
    const labels = labelsOf(index);
    return (!team || labels.team === team) && (!env || labels.env === env);
  });
}

/** A Placement for each team's clusters, and one for all. */
async function place({ cluster: { client } }: Rig, namespace: string): Promise<void> {
  await client.create(managedClusterSetBindings, {
    ...typeMeta(managedClusterSetBindings),
    metadata: { namespace, name: "global" },
    spec: { clusterSet: "global" },
  });
  for (const team of [undefined, ...teams]) {
    const predicates = team ? [{ requiredClusterSelector: { labelSelector: { matchLabels: { team } } } }] : [];
    const metadata = { namespace, name: team ?? "all" };
    await client.create(placements, { ...typeMeta(placements), metadata, spec: { predicates } });
  }
}

function subscribe(rig: Rig, namespace: string, { name, form, team }: App): Promise<unknown> {
  const env = `\${cluster.labels.env}`;
  const settings = {
    [annotations.substitute]: "true",
    [annotations.targetNamespace]: name,
    [annotations.gitPath]: form === "chart" ? `apps/${name}` : `apps/${name}/overlays/${env}`,
    ...(form === "chart" && { [annotations.valuesFiles]: `values-${env}.yaml` }),
    ...(!team && { [annotations.rolloutCanary]: "env=dev" }),
  };
  return rig.cluster.client.create(subscriptions, {
    ...typeMeta(subscriptions),
    metadata: { namespace, name, annotations: settings },
    spec: { channel: "app", placement: { placementRef: { kind: placements.kind, name: team ?? "all" } } },
  });
}

interface Commit {
  readonly announcedAt: number;
  /** Resolves once the first of the clusters that it changes has answered. For a platform app, that is a canary. */
  readonly begun: Promise<void>;
  /** The seconds from the webhook until the last of them has. */
  readonly arrival: Promise<number>;
}

/** Commits changes of one app each, and times them. */
class Committer {
  readonly revisions: string[] = [];
  /** How many Deliveries the commits have changed. */
  changed = 0;
  overlaps = 0;
  readonly #source: BenchSource;
  readonly #hub: Running;
  readonly #agents: LightAgents;
  readonly #namespace: string;
  readonly #clusters: number;
  #round = 0;

  constructor(source: BenchSource, hub: Running, agents: LightAgents, namespace: string, clusters: number) {
    this.#source = source;
    this.#hub = hub;
    this.#agents = agents;
    this.#namespace = namespace;
    this.#clusters = clusters;
  }

  /** Six commits. Each round changes other apps. */
  async round(): Promise<Record<Extract<Measure, `team${string}` | `platform${string}`>, number>> {
    const round = this.#round++;
    const platform = apps.filter(({ team }) => !team)[round % 3] as App;
    const [one, other, third] = apps.filter(({ team }) => team).slice(round * 7) as [App, App, App];
    const timed = async (app: App, env?: Environment): Promise<number> => {
      await setTimeout(pause);
      return (await this.#commit(app, env)).arrival;
    };
    await timed(one, "dev");
    const teamInOne = await timed(one, "prod");
    const teamInAll = await timed(other);
    const platformInOne = await timed(platform, "staging");
    await setTimeout(pause);
    const rollout = await this.#commit(platform, undefined);
    await rollout.begun;
    const meanwhile = await this.#commit(third, "staging");
    const [platformInAll, teamMeanwhile] = await Promise.all([rollout.arrival, meanwhile.arrival]);
    if (meanwhile.announcedAt < rollout.announcedAt + platformInAll * 1000) this.overlaps++;
    return { teamInOne, teamInAll, platformInOne, platformInAll, teamMeanwhile };
  }

  async #commit(app: App, env: Environment | undefined): Promise<Commit> {
    const position = this.revisions.length;
    this.revisions.push(await this.#source.repository.commit(changeOf(app, env, position + 1)));
    const due = clustersOf(app, env, this.#clusters);
    this.changed += due.length;
    const hasCommit = (revision: string): boolean => this.revisions.includes(revision, position);
    const answered = (clusters: readonly number[]): Promise<void> =>
      this.#agents.untilAnswered(`${this.#namespace}/${app.name}`, clusters, hasCommit, timeoutSeconds);
    return {
      announcedAt: performance.now(),
      begun: answered(due.slice(0, 1)),
      arrival: seconds(() => Promise.all([answered(due), this.#source.announce(this.#hub)])),
    };
  }
}
