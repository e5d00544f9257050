import { predictDecisions } from "../controllers/placement/predict.ts";
import { missingLabels } from "../controllers/registration/hub/defaults.ts";
import type { OtherControllers } from "../subscription/plan/proposed-hub.ts";

/** What a plan needs to follow a commit that changes clusters or placements. */
export const otherControllers: OtherControllers = {
  withDefaults: (cluster) => ({
    ...cluster,
    metadata: { ...cluster.metadata, labels: { ...cluster.metadata.labels, ...missingLabels(cluster) } },
  }),
  predictDecisions,
};
