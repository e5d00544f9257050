import { configMap, crd, deployment } from "../../support/manifests.ts";

/**
 * Objects, each with its successive commits, after which it stays as in the last. `edit` is a JSON patch that someone
 * makes by hand after the second commit, and that must be undone.
 */

const object = (type, fields) => {
  const [kind, apiVersion = "v1"] = type.split(" ").reverse();
  return { apiVersion, kind, metadata: {}, ...fields };
};
const web = (container = {}, spec = {}, pod = {}) => {
  const base = deployment("web", { container });
  const template = { ...base.spec.template, spec: { ...base.spec.template.spec, ...pod } };
  return { ...base, spec: { ...base.spec, template, ...spec } };
};
const env = (...pairs) => ({ env: pairs.map((pair) => ({ name: pair.split("=")[0], value: pair.split("=")[1] })) });
const service = (spec) => object("Service", { spec: { selector: { app: "web" }, ...spec } });
const widget = (spec) => object("kubectl.example/v1 Widget", { spec });
const container = "/spec/template/spec/containers/0";
const replace = (path, value) => ({ op: "replace", path, value });
const swap = (from, to, value) => [
  { op: "remove", path: from },
  { op: "add", path: to, value },
];

const text = { type: "string" };
const keyed = { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] };
const tags = { type: "array", "x-kubernetes-list-type": "set", items: text };
const properties = {
  size: { type: "integer" },
  volumes: { type: "array", items: text },
  labels: { type: "object", additionalProperties: text },
  limits: { type: "object", properties: { cpu: text, nested: { type: "object", properties: { memory: text } } } },
  parts: {
    type: "array",
    ...keyed,
    items: { type: "object", required: ["name"], properties: { name: text, note: text, tags } },
  },
};
export const widgets = crd("kubectl.example", "Widget", {
  schema: { properties: { spec: { type: "object", properties } } },
});

const statefulSet = (spec) => ({ ...web({}, { serviceName: "web", ...spec }), kind: "StatefulSet" });
const exported = (image) => ({
  ...web({ image }),
  metadata: { annotations: { "deployment.kubernetes.io/revision": "7" } },
});
const job = (...pairs) =>
  object("batch/v1 Job", {
    spec: {
      template: {
        spec: { restartPolicy: "Never", containers: [{ name: "main", image: "example/job", ...env(...pairs) }] },
      },
    },
  });

export const cases = {
  labels: {
    commits: [
      configMap("", { a: "1", b: "2" }, { labels: { app: "own", "app.kubernetes.io/part-of": "orchard" } }),
      configMap("", { a: "2" }, { labels: { app: "own", "app.kubernetes.io/part-of": "grove" } }),
    ],
    edit: [replace("/metadata/labels/app.kubernetes.io~1part-of", "edited")],
  },
  "repeated-variable": {
    commits: [
      web(env("A=1", "A=2", "B=$(A)", "C=1")),
      web({ ...env("A=1", "A=2", "B=$(A)"), image: "example/app:2" }),
      web(env("B=1")),
      web(env("B=2")),
    ],
    edit: [replace(`${container}/env/1/value`, "edited")],
  },
  "beside-a-repeated-variable": {
    commits: [
      web({ ...env("A=1", "A=2"), args: ["x"] }),
      web({ ...env("A=1", "A=2"), workingDir: "/" }),
      web(env("A=1", "A=2")),
    ],
    edit: [replace(`${container}/image`, "example/edited")],
  },
  "repeated-port": {
    commits: [1, 2].map((version) =>
      web({
        image: `example/app:${version}`,
        ports: [
          { name: "http", containerPort: 80 },
          { name: "metrics", containerPort: 80 },
          { name: "dns", containerPort: 53, protocol: "UDP" },
        ],
      }),
    ),
    edit: [{ op: "remove", path: `${container}/ports/1` }],
  },
  "repeated-in-a-job": { commits: [job("A=1", "A=2")] },
  nulls: {
    commits: [
      widget({ size: 1, volumes: null, labels: { a: null } }),
      widget({ size: 2, volumes: ["a"], limits: null }),
      widget({ size: null, volumes: null, parts: [{ name: "a", note: null }] }),
      widget({ size: 3 }),
    ],
    edit: [replace("/spec/size", 9)],
  },
  "nulls-in-a-pod": {
    commits: [
      web({ env: null, resources: null }, {}, { nodeSelector: null, volumes: null }),
      web(env("A=1"), {}, { nodeSelector: { disk: "fast" } }),
      web({ env: null }, {}, { nodeSelector: null }),
    ],
  },
  emptied: {
    commits: [
      widget({ size: 1, labels: { a: "1" }, limits: { cpu: "1", nested: { memory: "1" } }, parts: [{ name: "a" }] }),
      widget({ size: 1, labels: {}, limits: { nested: {} }, parts: [] }),
      widget({ labels: { b: "1" } }),
      widget({}),
    ],
    edit: [replace("/spec/size", 9)],
  },
  "empty-from-the-start": {
    commits: [
      widget({ size: 1, parts: [], volumes: [] }),
      widget({ size: 1, parts: [{ name: "a", tags: [] }] }),
      widget({ size: 1, parts: [{ name: "a" }] }),
    ],
  },
  "only-an-empty-list": { commits: [widget({ size: 1, parts: [] }), widget({ parts: [] })] },
  strategy: {
    commits: [
      web(),
      web({}, { strategy: { type: "Recreate" }, minReadySeconds: 0, revisionHistoryLimit: 5 }),
      web({}, { strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 2 } } }),
      web({}, { strategy: { type: "Recreate" } }),
    ],
    edit: [replace("/spec/strategy", { type: "RollingUpdate" })],
  },
  "update-strategy": {
    commits: [statefulSet({}), statefulSet({ updateStrategy: { type: "OnDelete", rollingUpdate: null } })],
  },
  "volume-source": {
    commits: [
      web({}, {}, { volumes: [{ name: "v" }] }),
      web({}, {}, { volumes: [{ name: "v", hostPath: { path: "/v" } }] }),
    ],
    edit: swap("/spec/template/spec/volumes/0/hostPath", "/spec/template/spec/volumes/0/emptyDir", {}),
  },
  "variable-source": {
    commits: [web({ env: [{ name: "A", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }] }), web(env("A=1"))],
    edit: swap(`${container}/env/0/value`, `${container}/env/0/valueFrom`, { fieldRef: { fieldPath: "metadata.uid" } }),
  },
  probe: {
    commits: [web({ livenessProbe: { tcpSocket: { port: 80 } } }), web({ livenessProbe: { httpGet: { port: 80 } } })],
    edit: swap(`${container}/livenessProbe/httpGet`, `${container}/livenessProbe/exec`, { command: ["true"] }),
  },
  "container-port": {
    commits: [web({ ports: [{ name: "http", containerPort: 80 }] })],
    edit: [replace(`${container}/ports/0/containerPort`, 8080)],
  },
  "named-port": {
    commits: [80, 81, 82].map((port) => service({ ports: [{ name: "http", port }] })),
    edit: [replace("/spec/ports/0/port", 8080)],
  },
  "unnamed-port": { commits: [service({ ports: [{ port: 80 }] })], edit: [replace("/spec/ports/0/port", 8080)] },
  "service-type": {
    commits: [
      service({ type: "LoadBalancer", sessionAffinity: "ClientIP", ports: [{ port: 80 }] }),
      service({ type: "ClusterIP", ports: [{ port: 80 }] }),
      service({ type: "ExternalName", externalName: "localhost" }),
    ],
  },
  exported: { commits: [exported("example/app:1"), exported("example/app:2")] },
  secret: {
    commits: [
      object("Secret", { stringData: { a: "1", b: "2" } }),
      object("Secret", { stringData: { a: "2", b: "2" } }),
    ],
    edit: [replace("/data/a", btoa("edited"))],
  },
};
