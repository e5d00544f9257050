import type { KindDefinition } from "../kind.ts";

export const workKinds: readonly KindDefinition[] = [];

/** Installed by the agent, on its own cluster. */
export const workAgentKinds: readonly KindDefinition[] = [];
