import { toYaml } from "../src/manifest/print.ts";

/** The repository and the fleet of the `day` benchmark. */

export const environments = ["dev", "staging", "prod"] as const;
export type Environment = (typeof environments)[number];

export interface App {
  readonly name: string;
  readonly form: "chart" | "overlay";
  /** Absent for a platform app, which runs on every cluster. */
  readonly team?: string;
}

export const teams = Array.from({ length: 9 }, (_, index) => `team${index}`);

/** Three platform apps, and three for each team. Every other one is a chart. */
export const apps: readonly App[] = [undefined, ...teams]
  .flatMap((team) => [0, 1, 2].map((index) => ({ name: `${team ?? "platform"}-app${index}`, team })))
  .map((app, index) => ({ ...app, form: index % 2 === 0 ? "chart" : "overlay" }));

/** Of ten clusters, one is for development, two are for staging and seven for production. */
export function labelsOf(index: number): { env: Environment; team: string } {
  const place = index % 10;
  return { env: place < 1 ? "dev" : place < 3 ? "staging" : "prod", team: teams[index % teams.length] as string };
}

export function filesOfApp(app: App): Record<string, string> {
  const fixed = app.form === "chart" ? chartFiles(app) : baseFiles(app);
  return Object.assign(fixed, ...[undefined, ...environments].map((env) => changeOf(app, env, 0)));
}

/** A new image for one environment or, without one, a new setting for all. */
export function changeOf({ name, form }: App, env: Environment | undefined, version: number): Record<string, string> {
  const folder = `apps/${name}`;
  const settings = { LOG_LEVEL: "info", DATABASE_HOST: `${name}-db`, CACHE_SECONDS: String(60 + version) };
  const [tag, replicas] = [`1.${version}.0`, env === "prod" ? 3 : 1];
  if (form === "chart" && env) return { [`${folder}/values-${env}.yaml`]: json({ env, tag, replicas }) };
  if (form === "chart") return { [`${folder}/values.yaml`]: json({ env: "none", tag: "0", replicas: 1, settings }) };
  if (!env) {
    const config = { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: settings };
    return { [`${folder}/base/config.yaml`]: toYaml(config) };
  }
  const overlay = {
    resources: ["../../base"],
    labels: [{ pairs: { env } }],
    images: [{ name: `registry.example/${name}`, newTag: tag }],
    replicas: [{ name, count: replicas }],
  };
  return { [`${folder}/overlays/${env}/kustomization.yaml`]: json(overlay) };
}

function json(value: object): string {
  return JSON.stringify(value, undefined, 2);
}

function chartFiles({ name }: App): Record<string, string> {
  const config = `apiVersion: v1
kind: ConfigMap
metadata:
  name: ${name}
  labels:
    env: {{ .Values.env }}
data: {{- toYaml .Values.settings | nindent 2 }}
`;
  return {
    [`apps/${name}/Chart.yaml`]: json({ apiVersion: "v2", name, version: "1.0.0" }),
    [`apps/${name}/templates/config.yaml`]: config,
    [`apps/${name}/templates/workload.yaml`]: workload(name, "{{ .Values.tag }}", "{{ .Values.replicas }}"),
  };
}

function baseFiles({ name }: App): Record<string, string> {
  return {
    [`apps/${name}/base/kustomization.yaml`]: json({ resources: ["config.yaml", "workload.yaml"] }),
    [`apps/${name}/base/workload.yaml`]: workload(name, "0", "1"),
  };
}

function workload(name: string, tag: string, replicas: string): string {
  return `apiVersion: v1
kind: ServiceAccount
metadata:
  name: ${name}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${name}
spec:
  replicas: ${replicas}
  selector:
    matchLabels: { app: ${name} }
  template:
    metadata:
      labels: { app: ${name} }
    spec:
      serviceAccountName: ${name}
      containers:
        - name: server
          image: "registry.example/${name}:${tag}"
          ports: [{ name: http, containerPort: 8080 }]
          envFrom: [{ configMapRef: { name: ${name} } }]
          readinessProbe: { httpGet: { path: /ready, port: http } }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 256Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: ${name}
spec:
  selector: { app: ${name} }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ${name}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: ${name} }
`;
}
