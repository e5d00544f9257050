import { readFileSync } from "node:fs";
import { configMaps, secrets } from "../../api/builtin.ts";
import { valueAt, withValueAt } from "../../api/field-path.ts";
import { type KubeObject, typeMeta } from "../../api/object.ts";
import { agentNamespace } from "../../api/registration/keys.ts";
import { loadManifests } from "../../manifest/load.ts";
import { describeRemark, type Manifest } from "../../manifest/manifest.ts";

const containersPath = ["spec", "template", "spec", "containers"];

/** `deploy/agent`, with what an overlay would add. Its CRDs are left to the agent, which keeps any that exist. */
export function agentManifests(cluster: string, image: string): Manifest[] {
  const base = ["rbac.yaml", "deployment.yaml"].flatMap((name) => {
    const file = `deploy/agent/${name}`;
    const { manifests, errors } = loadManifests(readFileSync(new URL(`../../../${file}`, import.meta.url)), file);
    if (errors[0]) throw new Error(describeRemark(errors[0]));
    return manifests;
  });
  const metadata = { namespace: agentNamespace, name: "fleetsync-agent" };
  return [
    ...base.map((manifest) => ({ ...manifest, object: withImage(manifest.object, image) })),
    computed({ ...typeMeta(configMaps), metadata, data: { "cluster-name": cluster } }),
  ];
}

export function bootstrapManifest(kubeconfig: string): Manifest {
  const metadata = { namespace: agentNamespace, name: "bootstrap-hub-kubeconfig" };
  return computed({ ...typeMeta(secrets), metadata, data: { kubeconfig: Buffer.from(kubeconfig).toString("base64") } });
}

function withImage(object: KubeObject, image: string): KubeObject {
  const containers = valueAt(object, containersPath) as object[] | undefined;
  return withValueAt(
    object,
    containersPath,
    containers?.map((container) => ({ ...container, image })),
  );
}

function computed(object: KubeObject): Manifest {
  return { object, origin: { file: "import" } };
}
