import { valueAt } from "../../api/field-path.ts";
import { annotations, listIn } from "../../api/keys.ts";
import { argoAnnotations, argoHookTypesOf } from "../../manifest/argo-cd.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { waveOf } from "../rules/waves.ts";

/** What Helm's and Argo CD's hooks have in common. */

export const ttlPath = ["spec", "ttlSecondsAfterFinished"];

export type HookPhase = "pre" | "sync" | "post";

export interface Hook {
  /** When it runs, in each of the two events. A hook that has no place in a sync has neither. */
  readonly install: readonly HookPhase[];
  readonly upgrade: readonly HookPhase[];
  /** It is deleted once every hook has succeeded. */
  readonly isTransient: boolean;
  /** The author has given it a `fleetsync.io/wave`, which takes the place of its phase and weight. */
  readonly statesWave: boolean;
  /** A Job's time to live. */
  readonly ttl: unknown;
}

const argoPhases = new Map<string, HookPhase>([
  ["PreSync", "pre"],
  ["Sync", "sync"],
  ["PostSync", "post"],
]);

export function isArgoPhase(type: string): boolean {
  return argoPhases.has(type);
}

export function hookOf({ object, origin: { chart } }: Manifest): Hook | undefined {
  if (chart) {
    if (!chart.hook) return undefined;
    const { events, isTransient, wave } = chart.hook;
    const ttl = valueAt(object, ttlPath) ?? chart.hook.ttl;
    const phasesOf = (event: string): HookPhase[] =>
      (["pre", "post"] as const).filter((phase) => events.includes(`${phase}-${event}`));
    const statesWave = waveOf(object) !== wave;
    return { install: phasesOf("install"), upgrade: phasesOf("upgrade"), isTransient, statesWave, ttl };
  }
  const types = argoHookTypesOf(object);
  if (types.length === 0) return undefined;
  const stated = object.metadata.annotations ?? {};
  const phases = [...argoPhases].flatMap(([type, phase]) => (types.includes(type) ? [phase] : []));
  return {
    install: phases,
    upgrade: phases,
    isTransient: listIn(stated[argoAnnotations.deletePolicy]).includes("HookSucceeded"),
    statesWave: annotations.wave in stated,
    ttl: valueAt(object, ttlPath),
  };
}

/** A Job's name must fit into a label. */
export function withSuffix(name: string, digest: string): string {
  return `${name.slice(0, 54).replace(/[.-]+$/, "")}-${digest.slice(0, 8)}`;
}

export function withoutSuffix(name: string): string {
  return name.replace(/(-[0-9a-f]{8})+$/, "");
}
