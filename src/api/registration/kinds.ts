import type { KindDefinition } from "../kind.ts";

export const registrationKinds: readonly KindDefinition[] = [];

/** Installed by the agent, on its own cluster. */
export const registrationAgentKinds: readonly KindDefinition[] = [];
