import type { KindDefinition } from "../kind.ts";

export const upgradeKinds: readonly KindDefinition[] = [];
