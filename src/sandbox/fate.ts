import type { KubeObject } from "../api/object.ts";

/** How a user asks a simulator for trouble. */
export const simulatedFates = { neverReady: "never-ready", failing: "failing" } as const;
export const fateAnnotation = "sandbox.fleetsync.io/fate";

export type Fate = "ready" | keyof typeof simulatedFates;

/** The annotation decides. Without it, one of `names`, such as an image's, may hold the word. */
export function deletionPolicyOf({ metadata }: KubeObject, ...names: unknown[]): Fate {
  const words = metadata.annotations?.[fateAnnotation] ?? names.join(" ");
  if (words.includes(simulatedFates.failing)) return "failing";
  return words.includes(simulatedFates.neverReady) ? "neverReady" : "ready";
}
