import { configMap, deployment, yaml } from "../../support/manifests.ts";

export const deploymentType = "apps/v1 Deployment";

export const webFile = (options) => ({ "app/web.yaml": yaml(deployment("web", options)) });

export async function readWeb(cluster) {
  const { replicas, template } = (await cluster.get(deploymentType, "web")).spec;
  const [{ image, env = [] }] = template.spec.containers;
  return { replicas, image, env: env.map(({ name }) => name) };
}

export const scaleAsAutoscaler = (cluster, replicas) =>
  cluster.patch(
    deploymentType,
    "web",
    { spec: { replicas } },
    { subresource: "scale", manager: "kube-controller-manager" },
  );

/**
 * Syncs a commit that adds the ConfigMap `unrelated`. To show that something is not done, a scenario waits for this:
 * whatever applies the objects has by then had its chance.
 */
export const syncUnrelatedCommit = (app) => app.sync({ [`${app.name}/unrelated.yaml`]: yaml(configMap("unrelated")) });
