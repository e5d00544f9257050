import type { KindDefinition } from "../kind.ts";
import { clusterCurators } from "./cluster-curator.ts";

export const curatorKinds: readonly KindDefinition[] = [clusterCurators];
