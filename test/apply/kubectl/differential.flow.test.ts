import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cleanups } from "../../../src/sandbox/cleanups.ts";
import { destinations } from "../../destinations/destinations.ts";
import { ScenarioContext } from "../../destinations/scenario-context.ts";
import { NamespaceClient, waitFor } from "../../support/black-box.ts";
import { startFleet } from "../../support/fleet.ts";
import { startGitHost } from "../../support/git-host.ts";
import { yaml } from "../../support/manifests.ts";
import { cases, widgets } from "./cases.ts";

/** The same commits go to one namespace with `kubectl apply`, and to one for each destination with fleetsync. */

const cleanups = new Cleanups();
const sides = [];
let reference;

const objectsAt = (commit) =>
  Object.entries(cases).map(([name, { commits }]) => {
    const object = commits[commit] ?? commits.at(-1);
    // Deployments that shared a selector would count each other's Pods.
    const own = JSON.parse(JSON.stringify(object).replaceAll('"app":"web"', `"app":"${name}"`));
    return { ...own, metadata: { ...own.metadata, name } };
  });
const filesAt = (commit) =>
  Object.fromEntries(objectsAt(commit).map((each) => [`app/${each.metadata.name}.yaml`, yaml(each)]));
const typeOf = ({ apiVersion, kind }) => `${apiVersion} ${kind}`;

const isBookkeeping = (key) => /^(fleetsync\.io|kubectl\.kubernetes\.io|apps\.open-cluster-management\.io)\//.test(key);
/** What the server or a controller picks anew for each object. */
const picked = /^(clusterIPs?|nodePort|(batch\.kubernetes\.io\/)?controller-uid|deployment\.kubernetes\.io\/revision)$/;

/** Every object as it is in one namespace, without what must differ. */
async function contentIn(cluster, commit) {
  const types = [...new Set(objectsAt(commit).map(typeOf))];
  const live = (await Promise.all(types.map((type) => cluster.list(type)))).flat();
  const entries = objectsAt(commit).map(({ kind, metadata: declared }) => {
    const { metadata, status, ...content } = live.find(
      (each) => each.kind === kind && each.metadata.name === declared.name,
    );
    const isAdded = (key) => ["app", "app.kubernetes.io/part-of"].includes(key) && !declared.labels?.[key];
    const own = (map = {}) =>
      Object.fromEntries(Object.entries(map).filter(([key]) => !isBookkeeping(key) && !isAdded(key)));
    // A Job with no labels of its own gets those of its Pods.
    const labels = kind === "Job" ? {} : own(metadata.labels);
    const text = JSON.stringify({ ...content, labels, annotations: own(metadata.annotations) }, (key, value) =>
      picked.test(key) ? undefined : value,
    );
    return [declared.name, JSON.parse(text)];
  });
  return { objects: Object.fromEntries(entries), uids: live.map(({ metadata }) => metadata.uid) };
}

/** How many Pod templates each Deployment has had. A write in two steps would make one more. */
async function rolloutsIn(cluster) {
  const sets = await cluster.list("apps/v1 ReplicaSet");
  return sets.map(({ metadata }) => metadata.ownerReferences[0].name).sort();
}

async function expectAgreement(commit) {
  const { objects } = await contentIn(reference, commit);
  for (const side of sides) {
    await waitFor(async () => expect((await contentIn(side.cluster, commit)).objects, side.name).toEqual(objects));
    const { uids } = await contentIn(side.cluster, commit);
    side.uids ??= uids;
    expect(uids, `${side.name} has recreated nothing`).toEqual(side.uids);
  }
}

async function applyEverywhere(commit) {
  const sync = async (side) => {
    if (side.app) await side.app.push(filesAt(commit));
    else side.app = await side.subscribe(filesAt(commit));
    await side.app.ready();
  };
  await Promise.all([reference.kubectlApply(...objectsAt(commit)), ...sides.map(sync)]);
  await expectAgreement(commit);
}

beforeAll(async () => {
  const fleet = await startFleet({
    realWorkloads: true,
    controllers: ["subscription", "registration", "placement"],
    trustedNamespace: destinations.map(({ name }) => name),
  });
  const gitHost = await startGitHost(join(fleet.folder, "repos"));
  cleanups.add(gitHost.stop, fleet.stop);
  // The hub manages itself, so one control plane serves every destination.
  await fleet.join("east");
  reference = new NamespaceClient({ ...fleet, tools: fleet.plane.tools }, "kubectl");
  await reference.createNamespace();
  await reference.create(widgets);
  for (const destination of destinations) {
    const cluster = reference.in(destination.name);
    const context = new ScenarioContext({ destination, hub: cluster, cluster, gitHost });
    await context.createNamespace();
    sides.push({ name: destination.name, cluster, subscribe: context.subscribe });
  }
}, 300_000);

afterAll(cleanups.run);

test.each([0, 1])("commit %i gives what kubectl gives, in as many rollouts", async (commit) => {
  await applyEverywhere(commit);
  for (const { name, cluster } of sides)
    await waitFor(async () => expect(await rolloutsIn(cluster), name).toEqual(await rolloutsIn(reference)));
});

test("edits by hand are undone", async () => {
  for (const object of objectsAt(1)) {
    const { name } = object.metadata;
    const { edit } = cases[name];
    if (edit) await Promise.all(sides.map(({ cluster }) => cluster.patch(typeOf(object), name, edit)));
  }
  await expectAgreement(1);
});

test.each([2, 3])("commit %i gives what kubectl gives", applyEverywhere);

test("the Deployment controller keeps its revision, and every object becomes healthy", async () => {
  for (const { app, cluster } of sides) {
    await app.healthy();
    const { annotations, managedFields } = (await cluster.get("apps/v1 Deployment", "exported")).metadata;
    const key = "deployment.kubernetes.io/revision";
    expect(annotations[key]).toBe("2");
    const owners = managedFields.filter(({ fieldsV1 }) => fieldsV1["f:metadata"]?.["f:annotations"]?.[`f:${key}`]);
    expect(owners.map(({ manager }) => manager)).toEqual(["kube-controller-manager"]);
  }
});
