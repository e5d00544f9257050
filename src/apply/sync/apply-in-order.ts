import { groupBy } from "../../api/collections.ts";
import { describeRef } from "../../api/object.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { type ApplyFailure, isFailure, type Outcome, type Verdict, waiting } from "../result.ts";
import type { Declared } from "../rules/declaration.ts";
import { definesKind, holdsLaterWaves, isCrd, stages } from "../rules/kinds.ts";
import { converge } from "./converge.ts";
import { kindNotServed, type Located, type Unplaced } from "./locate.ts";
import { type Pass, writeConcurrency } from "./pass.ts";

/** How long the server may take to serve a CRD's kind before that counts as a failure. */
const crdPatience = 30_000;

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
        const verdict = judgeUnplaced(pass, item, crds, gate);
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
  // Changes first, so that they do not wait for a look at everything else.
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
function judgeUnplaced(
  pass: Pass,
  { ref, failure: setback }: Unplaced,
  crds: Declared[],
  gate: ApplyFailure | undefined,
): ApplyFailure {
  const now = pass.cluster.clock.now();
  if (setback.reason === "ListFailed") pass.retries.wakeAt(now + 5000);
  if (setback.reason !== kindNotServed) return setback;

  const crd = crds.find(({ body }) => definesKind(body, ref));
  const appliedAt = crd && pass.inventory.get(crd.key)?.appliedAt;
  if (appliedAt && now < Date.parse(appliedAt) + crdPatience) {
    pass.retries.wakeAt(now + 250);
    return waiting("WaitingForCrd", `waits for ${ref.kind} to be served`);
  }
  // Discovery can lag the CRD's event, and aggregated APIs arrive with no event at all.
  pass.retries.wakeAt(now + 5000);
  return gate ?? setback;
}

function gateAfter(wave: number, outcomes: readonly Outcome[]): ApplyFailure | undefined {
  const behind = outcomes.find(
    ({ ref, verdict }) => isFailure(verdict) || (verdict.health.state !== "Healthy" && holdsLaterWaves(ref)),
  );
  if (!behind) return undefined;
  const why = isFailure(behind.verdict) ? "it is not applied" : behind.verdict.health.message;
  return waiting("WaitingForWave", `waits for ${describeRef(behind.ref)} of wave ${wave}: ${why}`);
}

function ascending(numbers: number[]): number[] {
  return [...new Set(numbers)].sort((a, b) => a - b);
}
