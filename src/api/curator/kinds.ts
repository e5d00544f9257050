import type { KindDefinition } from "../kind.ts";

export const curatorKinds: readonly KindDefinition[] = [];
