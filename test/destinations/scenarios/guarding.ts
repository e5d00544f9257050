import { expect } from "vitest";
import { approvalOf } from "../../../src/subscription/approval.ts";
import { waitFor } from "../../support/black-box.ts";
import { claim, configMap, configMapFiles, crd, yaml } from "../../support/manifests.ts";

const claimType = "PersistentVolumeClaim";
const annotated = (name, annotations) => configMap(name, undefined, { annotations });
const gone = (cluster, type, name) => waitFor(async () => expect(await cluster.exists(type, name)).toBe(false));
const fileOf = (type) => `app/${type.split(" ").at(-1)}.yaml`;

const labels = { app: "database" };
const deletingClaims = {
  apiVersion: "apps/v1",
  kind: "StatefulSet",
  metadata: { name: "database" },
  spec: {
    replicas: 0,
    persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" },
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [{ name: "main", image: "database" }] } },
  },
};

export const guarding = [
  {
    name: "Argo CD's, Flux's and Helm's marks mean do-not-delete",
    async run({ subscribe, cluster, expectOutcome }) {
      const marked = yaml(
        annotated("argo", { "argocd.argoproj.io/sync-options": "Validate=false, Prune=false" }),
        annotated("flux", { "kustomize.toolkit.fluxcd.io/prune": "disabled" }),
        annotated("helm", { "helm.sh/resource-policy": "keep" }),
        annotated("other", { "argocd.argoproj.io/sync-options": "Validate=false" }),
      );
      const app = await subscribe({ ...configMapFiles(1), "app/marked.yaml": marked });
      await app.ready();
      await app.sync({ "app/marked.yaml": null });
      await expectOutcome(() => cluster.names(), ["argo", "c0", "flux", "helm"]);
    },
  },
  {
    name: "fleetsync.io/guard, whenDeleted and --guarded-kind make a deletion wait for approval",
    async run({ subscribe, cluster, fleetsync, expectOutcome }) {
      const guarded = {
        ConfigMap: annotated("database", { "fleetsync.io/guard": "true" }),
        "apps/v1 StatefulSet": deletingClaims,
        LimitRange: { apiVersion: "v1", kind: "LimitRange", metadata: { name: "database" } },
      };
      const files = Object.fromEntries(Object.entries(guarded).map(([kind, each]) => [fileOf(kind), yaml(each)]));
      const app = await subscribe({ ...configMapFiles(2), ...files });
      await app.ready();
      const whileHeld = [];
      for (const kind of Object.keys(guarded)) {
        await app.push({ [fileOf(kind)]: null });
        expect(await app.notReady("DeletionsHeld")).toContain(
          `${guarded[kind].kind} ${app.namespace}/database is guarded`,
        );
        whileHeld.push(await cluster.exists(kind, "database"));
        await fleetsync("approve", "app");
        await gone(cluster, kind, "database");
      }
      await expectOutcome(() => whileHeld, [true, true, true]);
    },
  },
  {
    name: "what a Namespace or a CRD would take with it is listed, and what was not listed stays",
    async run({ subscribe, cluster, namespace, fleetsync, expectOutcome }) {
      const [name, group] = [`${namespace}-declared`, `${namespace}.example.com`];
      const inside = cluster.in(name);
      const containers = yaml({ apiVersion: "v1", kind: "Namespace", metadata: { name } }, crd(group, "Widget"));
      const app = await subscribe({ ...configMapFiles(3), "app/containers.yaml": containers });
      await app.ready();
      await inside.create(claim("listed"));
      await waitFor(() => cluster.create({ apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w" } }));
      await app.push({ "app/containers.yaml": null });
      await app.notReady("DeletionsHeld");
      const { heldDeletions } = await app.status({ heldDeletions: {} });
      const first = heldDeletions.objects.join("\n");

      await inside.create(claim("late"));
      await app.annotate(approvalOf(await app.get(), heldDeletions));
      await waitFor(async () =>
        expect((await app.get()).metadata.annotations).not.toHaveProperty(["fleetsync.io/approve-prune"]),
      );
      await expectOutcome(
        async () => {
          const held = (await app.get()).status.heldDeletions?.objects.join("\n");
          return {
            first: [`${name}/listed`, `Widget ${namespace}/w`].map((text) => first.includes(text)),
            second: held?.includes(`${name}/late`) ?? (await app.readiness()),
            claims: await inside.names(claimType),
          };
        },
        { first: [true, true], second: true, claims: ["late", "listed"] },
      );

      if ((await app.readiness()) === "Ready") return;
      await fleetsync("approve", "app");
      // Kubernetes takes its time to empty a namespace.
      await waitFor(async () =>
        expect((await cluster.get("Namespace", name))?.status.phase ?? "Terminating").toBe("Terminating"),
      );
    },
  },
  {
    name: "deleting the Subscription deletes the guarded objects that it declares, and no others",
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const name = `${namespace}-declared`;
      const objects = yaml({ apiVersion: "v1", kind: "Namespace", metadata: { name } }, claim("declared"));
      const app = await subscribe({ "app/objects.yaml": objects });
      await app.ready();
      await cluster.in(name).create(claim("undeclared"));
      await app.delete();
      const observe = async () => [
        await cluster.names(claimType),
        await cluster.in(name).exists(claimType, "undeclared"),
      ];
      await expectOutcome(observe, [[], true]);
      expect(await cluster.exists("Namespace", name)).toBe(true);
    },
  },
];
