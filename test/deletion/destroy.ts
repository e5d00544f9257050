import { expect } from "vitest";
import { approvalOf } from "../../src/subscription/approval.ts";
import { chartFiles, SubscriptionClient, waitFor } from "../support/black-box.ts";
import { crd, yaml } from "../support/manifests.ts";
import { subscribe } from "./rig.ts";

const api = "cluster.open-cluster-management.io";
const destroyingIn = async (cluster) =>
  (await cluster.list(`${api}/v1beta1 ClusterCurator`)).flatMap(({ metadata, spec }) =>
    spec.desiredCuration ? [metadata.name] : [],
  );

export async function destroy(rig, namespace, { cluster, ...options }) {
  const curators = (...doomed) => ({
    "app/curators.yaml": yaml(
      ...["s1", "s2", "s3", "s4", "s5"].map((name) => ({
        apiVersion: `${api}/v1beta1`,
        kind: "ClusterCurator",
        metadata: { name },
        spec: { install: {}, ...(doomed.includes(name) && { desiredCuration: "destroy" }) },
      })),
    ),
  });
  const target = rig.on(cluster, namespace);
  if (cluster !== "hub") {
    await target.create(crd(api, "ClusterCurator", { versions: ["v1beta1"] }));
    // Long before the last step uses it, so that the hub has seen it by then.
    await rig.label(cluster, { [namespace]: "destroy" });
  }
  const destroying = () => destroyingIn(target);
  const app = await subscribe(rig, namespace, curators(), options);
  await app.sync(curators("s1"));
  expect(await destroying()).toEqual(["s1"]);

  await app.push(curators("s1", "s2", "s3"));
  expect(await app.notReady("DeletionsHeld")).toContain("destroy is set for 2 clusters");
  const plan = await rig.fleetsync("plan", `${namespace}/app`);
  expect(plan).toContain(`- destroy ClusterCurator ${namespace}/s2`);
  expect(plan).toContain("Plan: 2 to destroy.");
  expect(await destroying()).toEqual(["s1"]);
  expect(await rig.fleetsync("approve", `${namespace}/app`)).toMatch(/cluster s3.*would destroy/);
  await app.ready();
  expect(await destroying()).toEqual(["s1", "s2", "s3"]);
  if (cluster === "hub") return;

  // Only this cluster's rendering says so, and only once its label is filled in.
  const clusterOverrides = [{ path: "spec.desiredCuration", value: `\${cluster.labels.${namespace}}` }];
  await app.patch({
    metadata: { annotations: { "fleetsync.io/substitute": "true" } },
    spec: { overrides: [{ clusterName: cluster, clusterOverrides }] },
  });
  expect(await app.notReady("DeletionsHeld")).toContain("destroy is set for 2 clusters");
  expect(await destroying()).toEqual(["s1", "s2", "s3"]);
  await app.annotate(approvalOf(await app.get(), (await app.status()).heldDeletions));
  await waitFor(async () => expect(await destroying()).toHaveLength(5));
}

export async function destroyBySharedChart(rig, namespace) {
  const curator = `apiVersion: ${api}/v1beta1
kind: ClusterCurator
metadata: { name: {{ .Values.site }} }
spec:
  install: {}
  {{ if .Values.destroy }}desiredCuration: destroy{{ end }}
`;
  const sites = { "app/s1.yaml": "site: s1", "app/s2.yaml": "site: s2" };
  const forSite = (name) => ({ path: "app", annotations: { "fleetsync.io/values-files": `${name}.yaml` } });
  const app = await subscribe(rig, namespace, { ...chartFiles({ "curator.yaml": curator }), ...sites }, forSite("s1"));
  const other = await new SubscriptionClient(app.hub, app.repository, "other").create(forSite("s2"));
  await other.ready();

  await app.push({ "app/values.yaml": "destroy: true" });
  expect(await app.notReady("DeletionsHeld")).toContain(`another in Subscription ${namespace}/other`);
  await other.notReady("DeletionsHeld");
  expect(await destroyingIn(app.hub)).toEqual([]);

  await app.annotate(approvalOf(await app.get(), (await app.status()).heldDeletions));
  await app.ready();
  const head = await other.push({ "README.md": "unrelated" });
  await other.status({ heldDeletions: { revision: head } });
  expect(await destroyingIn(app.hub)).toEqual(["s1"]);
}
