import { afterAll } from "vitest";
import { startPlane } from "./plane.ts";
import { useWorld } from "./world.ts";

/** A world on a control plane of its own, for tests that change CRDs or look at every cluster-scoped object. */
export function useOwnWorld(planeOptions = () => ({}), hubOptions = {}) {
  let plane: Awaited<ReturnType<typeof startPlane>> | undefined;
  // These hooks run last first, so the plane outlives the world.
  afterAll(() => plane?.stop());
  return useWorld(hubOptions, async () => {
    plane = await startPlane(planeOptions());
    return plane;
  });
}
