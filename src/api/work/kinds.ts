import type { KindDefinition } from "../kind.ts";
import { appliedManifestWorks } from "./applied-manifest-work.ts";
import { manifestWorks } from "./manifest-work.ts";

export const workKinds: readonly KindDefinition[] = [manifestWorks];

/** Installed by the agent, on its own cluster. */
export const workAgentKinds: readonly KindDefinition[] = [appliedManifestWorks];
