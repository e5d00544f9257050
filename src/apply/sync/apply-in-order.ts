import { groupBy } from "../../api/collections.ts";
import { describeRef } from "../../api/object.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { type ApplyFailure, isFailure, type Outcome, type Verdict, waiting } from "../result.ts";
import type { Declared } from "../rules/declaration.ts";
import { definesKind, isCrd, stages } from "../rules/kinds.ts";
import { findWaveBlocker } from "../rules/waves.ts";
import { converge } from "./converge.ts";
import type { Located, Unplaced } from "./locate.ts";
import { type Pass, writeConcurrency } from "./pass.ts";

/** How long the server may take to serve a CRD's kind before that counts as a failure. */
const crdTimeout = 30_000;

/**
 * Converges every object: wave by wave, stage by stage, and concurrently within a stage. Nothing here blocks on
 * health. Objects whose turn has not come are reported as waiting, and a watch event starts the next sync.
 */
export async function applyInOrder(
  pass: Pass,
  { declared, unplaced }: Located,
  skipsWaves = false,
): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  const crds = [...declared.values()].filter(({ ref }) => isCrd(ref));
  const waves = groupBy(declared.values(), ({ wave }) => wave);
  const unplacedWaves = groupBy(unplaced, ({ wave }) => wave);
  let gate: ApplyFailure | undefined;

  for (const wave of ascending([...waves.keys(), ...unplacedWaves.keys()])) {
    const first = outcomes.length;
    const byStage = groupBy(waves.get(wave) ?? [], ({ stage }) => stage);
    for (const stage of Object.values(stages)) {
      await applyStage(pass, byStage.get(stage) ?? [], gate, outcomes);
      if (stage !== stages.workloads) continue;
      for (const item of unplacedWaves.get(wave) ?? []) {
        const { object, origin } = item.manifest;
        const verdict = verdictOnUnplaced(pass, item, crds, gate);
        if (verdict.state === "waiting") gate ??= waiting("WaitingForCrd", `waits for ${object.kind} to be served`);
        outcomes.push({ ref: item.ref, apiVersion: object.apiVersion, origin, verdict });
      }
    }
    gate = skipsWaves ? undefined : (gate ?? gateAfter(wave, outcomes.slice(first)));
  }
  return outcomes;
}

async function applyStage(
  pass: Pass,
  objects: Declared[],
  gate: ApplyFailure | undefined,
  outcomes: Outcome[],
): Promise<void> {
  const verdicts = new Map<Declared, Verdict>();
  const isChange = (object: Declared): boolean => pass.inventory.get(object.key)?.digest !== object.digest;
  const byNeed = groupBy(objects, isChange);
  const applyOne = async (object: Declared): Promise<void> => {
    // A gate holds back changes only: what is already applied is still kept from drifting.
    verdicts.set(object, gate && isChange(object) ? gate : await converge(pass, object));
  };
  // Changes first, so that they do not wait for the drift check of everything else.
  for (const need of [true, false])
    await forEachConcurrently(byNeed.get(need) ?? [], writeConcurrency, applyOne, pass.signal);
  pass.signal.throwIfAborted();
  for (const object of objects) {
    const { ref, key, origin, body } = object;
    const verdict = verdicts.get(object) as Verdict;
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

function gateAfter(wave: number, outcomes: readonly Outcome[]): ApplyFailure | undefined {
  const blocker = findWaveBlocker(
    outcomes.map(({ ref, verdict }) =>
      isFailure(verdict)
        ? { ref, wave, isApplied: false, isHealthy: false, why: "it is not applied" }
        : { ref, wave, isApplied: true, isHealthy: verdict.health.state === "Healthy", why: verdict.health.message },
    ),
  );
  return blocker && waiting("WaitingForWave", `waits for ${describeRef(blocker.ref)} of wave ${wave}: ${blocker.why}`);
}

function ascending(numbers: number[]): number[] {
  return [...new Set(numbers)].sort((a, b) => a - b);
}
