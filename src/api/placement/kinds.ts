import type { KindDefinition } from "../kind.ts";

export const placementKinds: readonly KindDefinition[] = [];
