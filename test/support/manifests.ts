import { toYamlStream } from "../../src/manifest/print.ts";

export const ocm = "apps.open-cluster-management.io";

export const yaml = (...objects) => toYamlStream(objects);

export const configMap = (name, data = { key: "value" }, metadata = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, ...metadata },
  data,
});

/** `count` files under `folder`, each with one ConfigMap: `c0`, `c1` and so on. */
export const configMapFiles = (count, folder = "app") =>
  Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`${folder}/c${index}.yaml`, yaml(configMap(`c${index}`))]),
  );

export const claim = (name, metadata = {}) => ({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  metadata: { name, ...metadata },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
});

export const deployment = (name, { image = "example/app:1", replicas = 1, metadata = {}, container = {} } = {}) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name, ...metadata },
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: "main", image, ...container }] } },
  },
});

export const imageSet = (name, labels = {}) => ({
  apiVersion: "hive.openshift.io/v1",
  kind: "ClusterImageSet",
  metadata: { name, labels },
  spec: { releaseImage: `registry.example/release:${name}` },
});

export const crd = (group, kind, { scope = "Namespaced", versions = ["v1"], schema = {} } = {}) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${kind.toLowerCase()}s.${group}` },
  spec: {
    group,
    scope,
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: versions.map((name, index) => ({
      name,
      served: true,
      storage: index === 0,
      schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true, ...schema } },
    })),
  },
});

export const channel = (name, pathname, { annotations, namespace, ...spec } = {}) => ({
  apiVersion: `${ocm}/v1`,
  kind: "Channel",
  metadata: { name, namespace, annotations },
  spec: { type: "Git", pathname, ...spec },
});

export const subscription = (name, channelName, { path, annotations, labels, namespace, spec } = {}) => ({
  apiVersion: `${ocm}/v1`,
  kind: "Subscription",
  metadata: { name, namespace, labels, annotations: { ...(path && { [`${ocm}/git-path`]: path }), ...annotations } },
  spec: { channel: channelName, placement: { local: true }, ...spec },
});

/** Says that the token in its text is a generated value, which its label has too. */
export function secretThatCopies(name) {
  const generated = [
    { path: ["data", "config"], spans: [[7, 10]] },
    { path: ["metadata", "labels", "copy"], spans: [[0, 3]] },
  ];
  const annotations = { "fleetsync.io/generated": JSON.stringify(generated) };
  const metadata = { name, labels: { copy: "new" }, annotations };
  return { apiVersion: "v1", kind: "Secret", metadata, data: { config: btoa("token: new\n") } };
}
