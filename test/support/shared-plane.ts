import { startPlane } from "./plane.ts";

/** The one control plane that every `*.cluster.test.ts` file shares. */
export default async function setup(project) {
  const { kubeconfig, tools, stop } = await startPlane();
  project.provide("plane", { kubeconfig, tools });
  return stop;
}
