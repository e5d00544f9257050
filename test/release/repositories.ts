import { chartFiles } from "../support/black-box.ts";
import { configMap, configMapFiles, deployment, yaml } from "../support/manifests.ts";

export const webFile = (image) => ({ "app/web.yaml": yaml(deployment("web", { image })) });

/** Each version changes one field, adds one and removes one. */
export const settingsData = (version) => ({ version, [`only-in-${version}`]: "yes" });

export const settingsFile = (version) => ({ "app/settings.yaml": yaml(configMap("settings", settingsData(version))) });

export const handWrittenWork = {
  apiVersion: "work.open-cluster-management.io/v1",
  kind: "ManifestWork",
  metadata: { name: "by-hand" },
  spec: { workload: { manifests: [configMap("by-hand", undefined, { namespace: "fleet-plain" })] } },
};

const hookJob = (name, events) =>
  yaml({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, annotations: { "helm.sh/hook": events } },
    spec: { template: { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "example/job:1" }] } } },
  });

/** It never changes, so no step may run a hook again, or rewrite the ConfigMap as for an upgrade. */
const hookedChart = chartFiles(
  {
    "event.yaml": yaml(configMap("event", { upgrade: "{{ .Release.IsUpgrade }}" })),
    "seed.yaml": hookJob("seed", "post-install"),
    "migrate.yaml": hookJob("migrate", "pre-install,pre-upgrade"),
  },
  "app/shop",
);

/** Objects whose marks and digests take different forms. */
export const plainFiles = {
  ...configMapFiles(7),
  ...hookedChart,
  ...settingsFile("0"),
  ...webFile("example/app:1"),
  "app/more.yaml": yaml(
    configMap("ignoring", undefined, { annotations: { "fleetsync.io/ignore-fields": "data.key" } }),
    configMap("handed-off", undefined, { labels: { "subscription-pause": "false" } }),
    { apiVersion: "v1", kind: "Secret", metadata: { name: "token" }, stringData: { token: "constant" } },
  ),
};

/** A generated password, and a Deployment with a checksum over it. */
export const loginChart = (user) =>
  chartFiles({
    "login.yaml": `
apiVersion: v1
kind: Secret
metadata:
  name: login
data:
  user: ${btoa(user)}
  password: {{ randAlphaNum 20 | b64enc }}
`,
    "web.yaml": `
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
      annotations:
        checksum/login: {{ include (print .Template.BasePath "/login.yaml") . | sha256sum }}
    spec:
      containers:
        - name: main
          image: example/app:1
          envFrom: [{ secretRef: { name: login } }]
`,
  });

export const waitingWaveFiles = {
  ...webFile("example/never-ready"),
  "app/late.yaml": yaml(configMap("late", undefined, { annotations: { "fleetsync.io/wave": "1" } })),
};

export const jobFile = {
  "app/job.yaml": yaml({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "once" },
    spec: {
      ttlSecondsAfterFinished: 1,
      template: { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "example/job:1" }] } },
    },
  }),
};
