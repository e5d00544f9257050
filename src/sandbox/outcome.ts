import type { KubeObject } from "../api/object.ts";

/** The words with which a user asks a simulator for a failure. */
export const simulatedOutcomes = { neverReady: "never-ready", failing: "failing" } as const;
export const fateAnnotation = "sandbox.fleetsync.io/fate";

export type SimulatedOutcome = "ready" | keyof typeof simulatedOutcomes;

/** The annotation decides. Without it, one of `names`, such as an image's, may hold the word. */
export function outcomeOf({ metadata }: KubeObject, ...names: unknown[]): SimulatedOutcome {
  const words = metadata.annotations?.[fateAnnotation] ?? names.join(" ");
  if (words.includes(simulatedOutcomes.failing)) return "failing";
  return words.includes(simulatedOutcomes.neverReady) ? "neverReady" : "ready";
}
