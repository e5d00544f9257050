import { expect } from "vitest";
import { waitFor } from "../../support/black-box.ts";
import { configMap, crd, deployment, yaml } from "../../support/manifests.ts";
import { deploymentType, readWeb, webFile } from "./objects.ts";

const roleType = "rbac.authorization.k8s.io/v1 ClusterRole";
const webhookType = "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration";
const certificate = btoa("-----BEGIN CERTIFICATE-----\ninjected\n-----END CERTIFICATE-----\n");

const objectOf = (type, name, fields, metadata) => {
  const [kind, apiVersion = "v1"] = type.split(" ").reverse();
  return { apiVersion, kind, metadata: { name, ...metadata }, ...fields };
};

/** It has no rules, so the API server never calls it. */
const webhook = (caBundle) => ({
  name: "check.shop.example",
  admissionReviewVersions: ["v1"],
  sideEffects: "None",
  clientConfig: { caBundle, url: "https://127.0.0.1:1/" },
});

const readsPods = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];

function placeholderFiles(name, version, pullSecrets) {
  const metadata = { labels: { version } };
  const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { aggregate: name } }] };
  const objects = [
    objectOf(roleType, name, { aggregationRule, rules: [] }, metadata),
    objectOf(roleType, `${name}-part`, { rules: readsPods }, { labels: { aggregate: name } }),
    objectOf(webhookType, name, { webhooks: [webhook("Cg==")] }, metadata),
    objectOf("Secret", "serving", { type: "kubernetes.io/tls", data: { "tls.crt": "", "tls.key": "" } }, metadata),
    objectOf("ServiceAccount", "web", { imagePullSecrets: pullSecrets?.map((each) => ({ name: each })) }, metadata),
  ];
  return { "app/objects.yaml": yaml(...objects) };
}

const variables = (...names) => ({ env: names.map((name) => ({ name, value: "1" })) });
const named = (name, ...names) => deployment(name, { container: variables(...names) });

const namespaceFile = (folder, name, labels) => ({
  [`${folder}/namespace.yaml`]: yaml(objectOf("Namespace", name, {}, { labels })),
});

export const coexisting = [
  {
    name: "placeholders that controllers fill in stay filled",
    async run({ subscribe, cluster, namespace: name, expectOutcome }) {
      const app = await subscribe(placeholderFiles(name, "1", ["mine"]));
      await app.ready();
      const pullSecrets = [{ name: "mine" }, { name: "web-dockercfg-x7k2p" }];
      await cluster.patch(webhookType, name, { webhooks: [webhook(certificate)] }, { manager: "cainjector" });
      await cluster.patch("Secret", "serving", { data: { "tls.crt": certificate } }, { manager: "cert-rotator" });
      await cluster.patch("ServiceAccount", "web", { imagePullSecrets: pullSecrets }, { manager: "openshift" });
      await waitFor(async () => expect((await cluster.get(roleType, name)).rules).toEqual(readsPods));

      const observe = async () => {
        const role = await cluster.get(roleType, name);
        return {
          rules: role.rules,
          rulesSetBy: role.metadata.managedFields
            .filter(({ fieldsV1 }) => fieldsV1["f:rules"])
            .map(({ manager }) => manager),
          caBundle: (await cluster.get(webhookType, name)).webhooks[0].clientConfig.caBundle,
          secret: (await cluster.data("serving", "Secret"))["tls.crt"],
          pullSecrets: (await cluster.get("ServiceAccount", "web")).imagePullSecrets,
        };
      };
      const filled = {
        rules: readsPods,
        rulesSetBy: ["clusterrole-aggregation-controller"],
        caBundle: certificate,
        secret: certificate,
      };
      await app.sync(placeholderFiles(name, "2", ["mine"]));
      expect(await observe()).toEqual({ ...filled, pullSecrets });
      await app.sync(placeholderFiles(name, "3", undefined));
      await expectOutcome(observe, { ...filled, pullSecrets: pullSecrets.slice(1) });
    },
  },
  {
    name: "replicas that Git hands to an autoscaler stay, and others return to the default",
    async run({ subscribe, cluster, expectOutcome }) {
      const names = ["declared", "existing", "plain"];
      const autoscaler = (name) =>
        objectOf("autoscaling/v2 HorizontalPodAutoscaler", name, {
          spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name }, minReplicas: 3, maxReplicas: 6 },
        });
      const app = await subscribe({ "app/all.yaml": yaml(...names.map((name) => deployment(name, { replicas: 3 }))) });
      await app.ready();
      await cluster.create(autoscaler("existing"));
      const unscaled = names
        .map((name) => deployment(name))
        .map(({ spec: { replicas, ...spec }, ...rest }) => ({ ...rest, spec }));
      await app.sync({ "app/all.yaml": yaml(...unscaled, autoscaler("declared")) });
      await expectOutcome(async () => (await cluster.list(deploymentType)).map(({ spec }) => spec.replicas), [3, 3, 1]);
    },
  },
  {
    name: "a fight names the field and the manager, and ignore-fields takes that path",
    async run({ subscribe, cluster, expectOutcome }) {
      const path = "spec.template.spec.containers[name=main].image";
      const app = await subscribe(webFile());
      await app.ready();
      const setImage = () => {
        const patch = [{ op: "replace", path: "/spec/template/spec/containers/0/image", value: "example/theirs" }];
        return cluster.patch(deploymentType, "web", patch, { manager: "image-updater" });
      };
      await waitFor(async () => {
        await setImage();
        expect(await app.readiness()).toContain(`"image-updater" keeps changing it (${path})`);
      });

      const metadata = { annotations: { "fleetsync.io/ignore-fields": path } };
      await app.sync(webFile({ metadata }));
      await setImage();
      await app.sync(webFile({ metadata, container: variables("NEW") }));
      await expectOutcome(() => readWeb(cluster), { replicas: 1, image: "example/theirs", env: ["NEW"] });
    },
  },
  {
    name: "Flux's and Argo CD's fields are adopted, and leave when Git drops them",
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const managers = ["argocd-controller", "helm-controller", "kustomize-controller"];
      const resource = await cluster.cluster.admin.discovery.find("apps/v1", "Deployment");
      for (const manager of managers) {
        const object = deployment(manager, { container: variables("KEPT", "DROPPED"), metadata: { namespace } });
        // Only Flux's kustomize-controller applies on the server by default.
        await cluster.client[manager === "kustomize-controller" ? "apply" : "create"](resource, object, { manager });
      }
      const uids = async () => (await cluster.list(deploymentType)).map(({ metadata }) => metadata.uid);
      const before = await uids();
      const files = (...names) => ({ "app/all.yaml": yaml(...managers.map((name) => named(name, ...names))) });
      const app = await subscribe(files("KEPT", "DROPPED"));
      await app.ready();
      await app.sync(files("KEPT"));
      await expectOutcome(
        async () => (await cluster.list(deploymentType)).map(({ spec }) => spec.template.spec.containers[0].env),
        managers.map(() => variables("KEPT").env),
      );
      expect(await uids()).toEqual(before);
    },
  },
  {
    name: "an object whose managedFields name a dropped version is applied in place",
    async run({ subscribe, cluster, namespace, expectOutcome }) {
      const group = `${namespace}.example`;
      const [crdType, crdName] = ["apiextensions.k8s.io/v1 CustomResourceDefinition", `widgets.${group}`];
      const type = `${group}/v1 Widget`;
      const definition = crd(group, "Widget", { versions: ["v1", "v1beta1"] });
      await cluster.create(definition);
      const widgetFile = (spec) => ({ "app/widget.yaml": yaml(objectOf(type, "one", { spec })) });
      const app = await subscribe(widgetFile({ size: 1, colour: "red", shape: "round" }));
      await app.ready();
      await cluster.patch(`${group}/v1beta1 Widget`, "one", { spec: { theirs: true } }, { manager: "operator" });
      await cluster.patch(crdType, crdName, { spec: { versions: definition.spec.versions.slice(0, 1) } });
      await waitFor(() => expect(cluster.list(`${group}/v1beta1 Widget`)).rejects.toThrow());
      const uid = await cluster.uid(type, "one");
      const spec = async () => (await cluster.get(type, "one")).spec;

      await app.sync(widgetFile({ size: 2, colour: "red" }));
      expect(await spec()).toEqual({ size: 2, colour: "red", theirs: true });
      await app.sync(widgetFile({ size: 2 }));
      await cluster.patch(type, "one", { spec: { size: 9 } });
      await expectOutcome(spec, { size: 2, theirs: true });
      expect(await cluster.uid(type, "one")).toBe(uid);
    },
  },
  {
    name: "two Subscriptions share a Namespace that they declare alike, until the last drops it",
    async run({ subscribe, subscribeAlso, cluster, fleetsync, namespace, expectOutcome }) {
      const name = `${namespace}-shared`;
      const first = await subscribe(
        {
          ...namespaceFile("app", name, { tier: "gold" }),
          ...namespaceFile("second", name, { tier: "silver" }),
          "app/a.yaml": yaml(configMap("a")),
          "second/b.yaml": yaml(configMap("b")),
        },
        { labels: { team: "one", cost: "one" } },
      );
      await first.ready();
      const uid = await cluster.uid("Namespace", name);
      const second = await subscribeAlso("second", { labels: { team: "two", site: "two" } });
      expect(await second.notReady("Conflict")).toContain("they differ in metadata.labels.tier");
      await second.sync(namespaceFile("second", name, { tier: "gold" }));
      await first.ready();

      await first.sync({ "app/namespace.yaml": null });
      await waitFor(async () =>
        expect((await cluster.get("Namespace", name)).metadata).toMatchObject({
          uid,
          labels: { app: "second", team: "two" },
        }),
      );
      await second.ready();
      expect(await cluster.exists("Namespace", name)).toBe(true);

      await second.push({ "second/namespace.yaml": null });
      await second.notReady("DeletionsHeld");
      await fleetsync("approve", "second");
      await expectOutcome(() => cluster.exists("Namespace", name), false);
    },
  },
];
