import { cached } from "../../api/collections.ts";
import { withValueAt } from "../../api/field-path.ts";
import type { ReleaseRecord } from "../../api/inventory.ts";
import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { syncWaveOf } from "../../manifest/argo-cd.ts";
import type { Manifest, Origin } from "../../manifest/manifest.ts";
import { isTask } from "../rules/kinds.ts";
import { beforeAllWaves, type Turn, waveOf } from "../rules/waves.ts";
import { type Hook, type HookPhase, hookOf, ttlPath, withoutSuffix, withSuffix } from "./hook.ts";
import { firstRecord, hasPassed, idOf, isUpgraded, type Release, type ReleaseRecords, releasesIn } from "./release.ts";

/** What one cluster gets of an owner's manifests, given how far it is with each release. Every destination asks here. */

/** One hook in one phase. */
export interface HookRun {
  readonly id: string;
  readonly release: string;
  readonly manifest: Manifest;
  readonly hook: Hook;
  readonly phase: HookPhase | undefined;
  /** It runs once: a Job, a Pod, or an object that is created anew for each run. */
  readonly runsOnce: boolean;
  /** `idle` is a hook of another event. Only one that is `due` is applied. The others are left where they are. */
  readonly state: "due" | "passed" | "idle";
}

export interface ReleasePlan {
  /** What is to be applied. */
  readonly manifests: readonly Manifest[];
  readonly hooks: readonly HookRun[];
  /** By the manifest's own `origin`. An object without a turn goes by its wave alone. */
  readonly turns: ReadonlyMap<Origin, Turn>;
}

/** Argo CD finishes each phase, health included, before the next. Waves do the same. */
const argoPhaseWaves = { pre: -100_000, sync: 0, post: 100_000 };

/** `keeps` names the hooks that are not due and must be declared all the same. Nothing waits for those. */
export function planReleases(
  all: readonly Manifest[],
  records: ReleaseRecords,
  keeps: (run: HookRun) => boolean = () => false,
): ReleasePlan {
  const { releases, waved } = releasesIn(all);
  const turns = new Map<Origin, Turn>();
  for (const { object, origin } of waved)
    if (!object.metadata.annotations?.[annotations.wave]) turns.set(origin, { wave: syncWaveOf(object) ?? 0, step: 0 });
  if (releases.length === 0) return { manifests: all, hooks: [], turns };

  const replacements = new Map<Manifest, Manifest[]>();
  const hooks = releases.flatMap((release) => {
    const record = records[release.key] as ReleaseRecord;
    const rendered = isUpgraded(record) ? "upgrade" : "install";
    const ordinary: Manifest[] = [];
    const runs = release.members.flatMap((member) => {
      const hook = hookOf(member);
      const isRendered = (member.origin.chart?.only ?? rendered) === rendered;
      if (isRendered && !hook) ordinary.push(member);
      const own = hook ? runsOf(member, hook, release, record, isRendered) : [];
      const declared = own.filter((run) => run.state === "due" || (isRendered && keeps(run)));
      if (hook || !isRendered)
        replacements.set(
          member,
          declared.map(({ manifest }) => manifest),
        );
      for (const { manifest, state } of declared) {
        if (state !== "due") turns.set(manifest.origin, { wave: beforeAllWaves, step: 0 });
        else if (hook?.statesWave)
          turns.set(manifest.origin, { wave: waveOf(manifest.object) ?? 0, step: 0, release: release.key });
      }
      return own;
    });
    const due = runs.filter(({ state, hook }) => state === "due" && !hook.statesWave);
    for (const [origin, turn] of release.chart ? helmTurns(release, ordinary, due) : argoTurns(due))
      turns.set(origin, turn);
    return runs;
  });
  return { manifests: all.flatMap((each) => replacements.get(each) ?? each), hooks, turns };
}

/** What an install or an upgrade would apply, for whoever cannot know how far a cluster is. */
export function manifestsFor(event: "install" | "upgrade", all: readonly Manifest[]): readonly Manifest[] {
  const records = releasesIn(all).releases.map((release) => [release.key, firstRecord(release, event)]);
  return planReleases(all, Object.fromEntries(records)).manifests;
}

function runsOf(member: Manifest, hook: Hook, release: Release, record: ReleaseRecord, isRendered: boolean): HookRun[] {
  const isGenerated = !release.chart && "generateName" in member.object.metadata;
  const runsOnce = isGenerated || isTask(member.object);
  const common = { release: release.key, hook, runsOnce };
  const phases = phasesOf(hook, record, isRendered, runsOnce);
  if (phases.length === 0) return [{ ...common, id: idOf(member), manifest: member, phase: undefined, state: "idle" }];

  // Any other object is there for the later phase too.
  return phases.slice(0, runsOnce && record.event !== "inherited" ? undefined : 1).map((phase, index) => {
    const id = index === 0 ? idOf(member) : `${idOf(member)} ${phase}`;
    const isOver = runsOnce ? record.passed.includes(id) || record.isSettled : hasPassed(record) && hook.isTransient;
    // What an earlier release of fleetsync applied must stay as it is, or it would run again.
    const isAsDeclared = !runsOnce || (record.event === "inherited" && !isGenerated);
    const nameDigest = release.chart && index === 0 ? undefined : digestOf([release.content, id]);
    const manifest = isAsDeclared ? member : prepared(member, nameDigest);
    return { ...common, id, manifest, phase, state: isOver ? "passed" : "due" };
  });
}

function phasesOf(hook: Hook, record: ReleaseRecord, isRendered: boolean, runsOnce: boolean): readonly HookPhase[] {
  const { install, upgrade } = hook;
  if (!isRendered) return [];
  if (record.event === "install") return install;
  if (record.event === "inherited") return upgrade.length > 0 ? upgrade : install;
  if (upgrade.length > 0 || !record.owesInstall) return upgrade;
  return install.filter((phase) => phase === "post" || !runsOnce);
}

const preparations = new WeakMap<Manifest, Map<string | undefined, Manifest>>();

/** A Job's time to live is withheld, so that it cannot delete itself before its result has been seen. */
function prepared(member: Manifest, nameDigest: string | undefined): Manifest {
  const known = cached(preparations, member, () => new Map());
  if (known.size > 8) known.clear();
  return cached(known, nameDigest, () => {
    const { object, origin } = member;
    const name = nameDigest ? withSuffix(object.metadata.name, nameDigest) : object.metadata.name;
    // A work may not carry `generateName`.
    const named = withValueAt(withValueAt(object, ["metadata", "name"], name), ["metadata", "generateName"], undefined);
    return { object: isTask(object) ? withValueAt(named, ttlPath, undefined) : named, origin: { ...origin } };
  });
}

function argoTurns(runs: readonly HookRun[]): [Origin, Turn][] {
  return runs.map(({ manifest: { object, origin }, phase = "sync", release, runsOnce }) => {
    const wave = argoPhaseWaves[phase] + (syncWaveOf(object) ?? 0);
    return [origin, { wave, step: 0, release, precedesPruning: runsOnce && phase === "pre" }];
  });
}

/**
 * Helm runs hooks one at a time, by weight and then name, and waits only for a Job or a Pod. It waits for none of the
 * release's own objects. Within a weight we create the other kinds first, since they are what a Job may need.
 */
function helmTurns({ key }: Release, ordinary: readonly Manifest[], runs: readonly HookRun[]): [Origin, Turn][] {
  const body = ordinary.filter(({ origin }) => !origin.chart?.isEarly);
  const waves = body.map(({ object }) => waveOf(object) ?? 0);
  const turns = body.map(({ origin }, index): [Origin, Turn] => [
    origin,
    { wave: waves[index] ?? 0, step: 0, release: key },
  ]);
  for (const phase of ["pre", "post"]) {
    const ordered = runs.filter((run) => run.phase === phase).sort(inHelmOrder);
    const wave = waves.reduce((a, b) => (phase === "pre" ? Math.min(a, b) : Math.max(a, b)), waves[0] ?? 0);
    let step = phase === "pre" ? -ordered.length - 1 : 0;
    for (const [index, run] of ordered.entries()) {
      const before = ordered[index - 1];
      if (!before || before.runsOnce || run.runsOnce || weightOf(before) !== weightOf(run)) step++;
      const precedesPruning = run.runsOnce && phase === "pre";
      turns.push([run.manifest.origin, { wave, step, release: key, isAwaited: run.runsOnce, precedesPruning }]);
    }
  }
  return turns;
}

function weightOf({ manifest }: HookRun): number {
  return manifest.origin.chart?.hook?.weight ?? 0;
}

function inHelmOrder(a: HookRun, b: HookRun): number {
  const [first = "", second = ""] = [a, b].map(({ manifest }) => withoutSuffix(manifest.object.metadata.name));
  return (
    weightOf(a) - weightOf(b) || Number(a.runsOnce) - Number(b.runsOnce) || (first < second ? -1 : +(first > second))
  );
}
