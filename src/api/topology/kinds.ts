import type { KindDefinition } from "../kind.ts";

export const topologyKinds: readonly KindDefinition[] = [];
