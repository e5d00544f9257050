import { groupBy } from "../../api/collections.ts";
import { describeRef } from "../../api/object.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import type { Origin } from "../../manifest/manifest.ts";
import { type ApplyFailure, isFailure, type ObjectVerdict, type Outcome, waiting } from "../result.ts";
import type { Declared } from "../rules/declaration.ts";
import { definesKind, isCrd, stages } from "../rules/kinds.ts";
import { findStepBlockers, findWaveBlocker, type Turn, type WaveMember } from "../rules/waves.ts";
import { converge } from "./converge.ts";
import type { Located, Unplaced } from "./locate.ts";
import { type Pass, writeConcurrency } from "./pass.ts";
import { withRelatedHealth } from "./related-health.ts";

/** How long the server may take to serve a CRD's kind before that counts as a failure. */
const crdTimeout = 30_000;

export interface ApplyOrder {
  readonly turns: ReadonlyMap<Origin, Turn>;
  /** The releases of which no change may be applied, by key. */
  readonly holds: ReadonlyMap<string, ApplyFailure>;
  readonly skipsWaves: boolean | undefined;
}

/**
 * Converges every object: wave by wave, a release's hooks step by step, stage by stage, and concurrently within a
 * stage. Nothing here blocks on health. Objects whose turn has not come are reported as waiting, and a watch event
 * starts the next sync.
 */
export async function applyInOrder(
  pass: Pass,
  { declared, unplaced }: Located,
  { turns, holds, skipsWaves }: ApplyOrder,
): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  const crds = unplaced.length > 0 ? [...declared.values()].filter(({ ref }) => isCrd(ref)) : [];
  const waves = groupBy(declared.values(), ({ origin, wave }) => turns.get(origin)?.wave ?? wave);
  const unplacedWaves = groupBy(unplaced, ({ manifest, wave }) => turns.get(manifest.origin)?.wave ?? wave);
  const stepOf = (origin: Origin): number => turns.get(origin)?.step ?? 0;
  const releaseGates = new Map(skipsWaves ? [] : holds);
  let gate: ApplyFailure | undefined;
  const gateFor = (origin: Origin): ApplyFailure | undefined =>
    gate ?? releaseGates.get(turns.get(origin)?.release ?? "");

  for (const wave of ascending([...waves.keys(), ...unplacedWaves.keys()])) {
    const firstOfWave = outcomes.length;
    const steps = groupBy(waves.get(wave) ?? [], ({ origin }) => stepOf(origin));
    const unplacedSteps = groupBy(unplacedWaves.get(wave) ?? [], ({ manifest }) => stepOf(manifest.origin));
    for (const step of ascending([...steps.keys(), ...unplacedSteps.keys()])) {
      const firstOfStep = outcomes.length;
      const byStage = groupBy(steps.get(step) ?? [], ({ stage }) => stage);
      for (const stage of Object.values(stages)) {
        await applyStage(pass, byStage.get(stage) ?? [], gateFor, outcomes);
        if (stage !== stages.workloads) continue;
        for (const item of unplacedSteps.get(step) ?? []) {
          const { object, origin } = item.manifest;
          const verdict = verdictOnUnplaced(pass, item, crds, gateFor(origin));
          if (verdict.reason === "WaitingForCrd")
            gate ??= waiting("WaitingForCrd", `waits for ${object.kind} to be served`);
          outcomes.push({ ref: item.ref, apiVersion: object.apiVersion, origin, verdict });
        }
      }
      if (skipsWaves || turns.size === 0 || gate) continue;
      const members = outcomes
        .slice(firstOfStep)
        .map((each) => ({ ...progressOf(each), turn: turns.get(each.origin) }));
      for (const [release, { ref, why }] of findStepBlockers(members)) {
        const message = `waits for ${step === 0 ? "" : "the hook "}${describeRef(ref)}: ${why}`;
        if (!releaseGates.has(release)) releaseGates.set(release, waiting("WaitingForWave", message));
      }
    }
    gate = skipsWaves ? undefined : (gate ?? gateAfter(wave, outcomes.slice(firstOfWave)));
  }
  return outcomes;
}

async function applyStage(
  pass: Pass,
  objects: Declared[],
  gateFor: (origin: Origin) => ApplyFailure | undefined,
  outcomes: Outcome[],
): Promise<void> {
  const verdicts = new Map<Declared, ObjectVerdict>();
  const isChange = (object: Declared): boolean => pass.inventory.get(object.key)?.digest !== object.digest;
  const byNeed = groupBy(objects, isChange);
  const applyOne = async (object: Declared): Promise<void> => {
    // A gate holds back changes only: what is already applied is still kept from drifting.
    const gate = gateFor(object.origin);
    verdicts.set(
      object,
      gate && isChange(object) ? gate : await withRelatedHealth(pass, object, await converge(pass, object)),
    );
  };
  // Changes first, so that they do not wait for the drift check of everything else.
  for (const need of [true, false])
    await forEachConcurrently(byNeed.get(need) ?? [], writeConcurrency, applyOne, pass.signal);
  pass.signal.throwIfAborted();
  for (const object of objects) {
    const { ref, key, origin, body } = object;
    const verdict = verdicts.get(object) as ObjectVerdict;
    outcomes.push({ ref, apiVersion: body.apiVersion, origin, verdict, appliedAt: pass.inventory.get(key)?.appliedAt });
  }
}

/** An unknown kind is no failure while an earlier wave, or a CRD that was just applied, may yet supply it. */
function verdictOnUnplaced(
  pass: Pass,
  { ref, failure }: Unplaced,
  crds: Declared[],
  gate: ApplyFailure | undefined,
): ApplyFailure {
  const now = pass.cluster.clock.now();
  if (failure.reason === "ListFailed") pass.retries.wakeAt(now + 5000);
  if (failure.reason !== "KindNotServed") return failure;

  const crd = crds.find(({ body }) => definesKind(body, ref));
  const appliedAt = crd && pass.inventory.get(crd.key)?.appliedAt;
  if (appliedAt && now < Date.parse(appliedAt) + crdTimeout) {
    pass.retries.wakeAt(now + 250);
    return waiting("WaitingForCrd", `waits for ${ref.kind} to be served`);
  }
  // Discovery can lag the CRD's event, and aggregated APIs arrive with no event at all.
  pass.retries.wakeAt(now + 5000);
  return gate ?? failure;
}

function progressOf({ ref, verdict }: Outcome): Omit<WaveMember, "wave"> & { why: string } {
  return isFailure(verdict)
    ? { ref, isApplied: false, isHealthy: false, why: "it is not applied" }
    : { ref, isApplied: true, isHealthy: verdict.health.state === "Healthy", why: verdict.health.message };
}

function gateAfter(wave: number, outcomes: readonly Outcome[]): ApplyFailure | undefined {
  const blocker = findWaveBlocker(outcomes.map((outcome) => ({ ...progressOf(outcome), wave })));
  return blocker && waiting("WaitingForWave", `waits for ${describeRef(blocker.ref)} of wave ${wave}: ${blocker.why}`);
}

function ascending(numbers: number[]): number[] {
  return [...new Set(numbers)].sort((a, b) => a - b);
}
