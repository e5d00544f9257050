import { chartFiles } from "../support/black-box.ts";
import { yaml } from "../support/manifests.ts";

/** Small charts, each with the values of an install and of the upgrades that follow it. */

export const hook = (events, more = {}) => ({ "helm.sh/hook": events, ...more });
const weight = (value) => ({ "helm.sh/hook-weight": String(value) });
const deleted = { "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded" };

const core = (kind, name, annotations, rest) => ({ apiVersion: "v1", kind, metadata: { name, annotations }, ...rest });
const podSpec = (more) => ({ containers: [{ name: "main", image: "task:{{ .Values.tag }}" }], ...more });
const account = (name, annotations) => core("ServiceAccount", name, annotations);
export const settings = (version = "{{ .Values.tag }}") => core("ConfigMap", "settings", {}, { data: { version } });

export const job = (name, annotations, pod = {}, spec = {}) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name, annotations },
  spec: { backoffLimit: 0, ...spec, template: { spec: podSpec({ restartPolicy: "Never", ...pod }) } },
});

export const web = (image = "web:{{ .Values.tag }}") => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "web" },
  spec: {
    selector: { matchLabels: { app: "web" } },
    template: { metadata: { labels: { app: "web" } }, spec: { containers: [{ name: "web", image }] } },
  },
});

/** Each template is an object, or text. */
export const chartOf = (tag, ...templates) => ({
  ...chartFiles(
    Object.fromEntries(templates.map((each, index) => [`${index}.yaml`, typeof each === "string" ? each : yaml(each)])),
  ),
  "app/values.yaml": `tag: "${tag}"`,
});

const eventOf = "{{ ternary `upgrade` `install` .Release.IsUpgrade }}";

export const charts = [
  {
    name: "each hook runs in its own event and phase, by weight and then name",
    tags: [1, 2, 3],
    templates: [
      settings(),
      account("shop"),
      job("check", hook("pre-upgrade"), { serviceAccountName: "shop" }),
      job("b-second", hook("pre-install,pre-upgrade", weight(-1))),
      job("c-first", hook("pre-install,pre-upgrade", weight(-2))),
      job("a-third", hook("pre-install")),
      job("seed", hook("post-install")),
      job("schema", hook("post-install,pre-upgrade", weight(1))),
      job("unknown", hook("pre-install,some-day")),
      core("Pod", "report", hook("post-upgrade"), { spec: podSpec({ restartPolicy: "Never" }) }),
    ],
    runs: 15,
  },
  {
    name: "a post hook does not wait for health, nor a pre hook for its claim",
    tags: [1, 2],
    templates: [
      settings(),
      web("never-ready:{{ .Values.tag }}"),
      core("PersistentVolumeClaim", "scratch", hook("pre-install", weight(-1)), {
        spec: {
          storageClassName: "later",
          accessModes: ["ReadWriteOnce"],
          resources: { requests: { storage: "1Gi" } },
        },
      }),
      job("fill", hook("pre-install"), {
        volumes: [{ name: "data", persistentVolumeClaim: { claimName: "scratch" } }],
      }),
      core("ConfigMap", "first", hook("pre-install"), { data: { version: "{{ .Values.tag }}" } }),
      job("migrate", hook("post-install,post-upgrade")),
    ],
    runs: 3,
    /** What works leave otherwise, as their notice says. */
    byWorks: { "ConfigMap/first": { data: { version: "2" } } },
  },
  {
    name: "delete policies and times to live are followed",
    tags: [1, 2],
    templates: [
      settings(),
      account("helper", hook("pre-install,pre-upgrade,post-install,post-upgrade", { ...deleted, ...weight(-1) })),
      job("twice", hook("pre-install,post-install,pre-upgrade", deleted), { serviceAccountName: "helper" }),
      job("expiring", hook("post-install,post-upgrade", weight(1)), {}, { ttlSecondsAfterFinished: 0 }),
    ],
    runs: 5,
    worksKeepHooks: true,
  },
  {
    name: ".Release.IsUpgrade is true from the first change on",
    tags: [1, 2],
    templates: [
      settings(`{{ .Values.tag }} ${eventOf}`),
      `{{ if .Release.IsInstall }}\n${yaml(core("ConfigMap", "bootstrap"))}{{ end }}`,
      `{{ if .Release.IsUpgrade }}\n${yaml(job("convert", hook("pre-upgrade")))}{{ end }}`,
      job("both", hook("post-install,post-upgrade"), { containers: [{ name: "main", image: `task:${eventOf}` }] }),
    ],
    runs: 3,
  },
];
