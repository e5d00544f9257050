import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { compileSelector } from "../../src/api/selector.ts";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { kubectlFor } from "../../src/sandbox/kubectl.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { eventually } from "../support/eventually.ts";
import { useFleetWorld } from "../support/fleet-world.ts";
import { yaml } from "../support/manifests.ts";
import { startPlane } from "../support/plane.ts";
import { sharedData } from "../support/shared-data.ts";

const stack = sharedData("stacks/kube-prometheus");
const clusters = ["east", "west"];
const cleanups = new Cleanups();
// These hooks run last first, so the planes outlive their agents.
afterAll(cleanups.run);
const { world, members, app, fleet } = useFleetWorld([]);

/** The addresses that the managed clusters' API servers have asked to be connected to. */
const dialled = [];

/**
 * The stack has an APIService, whose Service an API server would dial. With the flags that this returns, it can reach
 * the cluster's network only through a proxy that refuses.
 */
async function startRefusingProxy() {
  const scratch = scratchFolder();
  const [udsName, file] = ["egress.sock", "egress.json"].map((name) => join(scratch.path, name));
  const proxy = http.createServer().on("connect", ({ url }, socket) => {
    dialled.push(url);
    socket.on("error", () => {}).end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });
  await once(proxy.listen(udsName), "listening");
  cleanups.add(scratch.remove, () => void proxy.close());
  const connection = { proxyProtocol: "HTTPConnect", transport: { uds: { udsName } } };
  const egressSelections = [{ name: "cluster", connection }];
  const type = { apiVersion: "apiserver.k8s.io/v1beta1", kind: "EgressSelectorConfiguration" };
  writeFileSync(file, JSON.stringify({ ...type, egressSelections }));
  return { "egress-selector-config-file": file };
}

/** Makes an API server the backend of its own APIService, and expects it to dial that through the proxy. */
async function expectProxyInUse({ tools, kubeconfig, server }) {
  const kubectl = kubectlFor(tools.kubectl, kubeconfig);
  const port = Number(new URL(server).port);
  const service = { namespace: "default", name: "itself" };
  const objects = [
    { apiVersion: "v1", kind: "Service", metadata: service, spec: { type: "ExternalName", externalName: "localhost" } },
    {
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: "v1.example.com" },
      spec: {
        group: "example.com",
        version: "v1",
        groupPriorityMinimum: 1,
        versionPriority: 1,
        service: { ...service, port },
      },
    },
  ];
  await kubectl(["create", "-f", "-"], yaml(...objects));
  await eventually(() => expect(dialled).toContain(`localhost:${port}`));
  await kubectl(["delete", "apiservice", "v1.example.com"]);
}

beforeAll(async () => {
  const proxyFlags = await startRefusingProxy();
  const start = async (name) => {
    const apiServerFlags = { ...proxyFlags };
    const plane = await startPlane({ bare: true, name, apiServerFlags });
    cleanups.add(plane.stop);
    await expectProxyInUse(plane);
    // From now on it goes by a Service's endpoints, of which there are none. Otherwise it tries the cluster IP anyway.
    apiServerFlags["enable-aggregator-routing"] = true;
    await plane.restartApiServer();
    members[name] = await fleet().join(name, { plane });
  };
  await Promise.all(clusters.map(start));
}, 300_000);

/** The stack states a namespace on some cluster-scoped objects. */
const idOf = ({ kind, metadata }) =>
  `${kind} ${kind.startsWith("Cluster") ? "" : (metadata.namespace ?? "")}/${metadata.name}`;
const labelsOf = (objects) => Object.fromEntries(objects.map((object) => [idOf(object), object.metadata.labels ?? {}]));

/** Each ServiceMonitor with each Service that it selects. */
function selectorMatches(objects) {
  const ofKind = (wanted) => objects.filter(({ kind }) => kind === wanted);
  return ofKind("ServiceMonitor")
    .flatMap((monitor) =>
      ofKind("Service")
        .filter(({ metadata }) => compileSelector(monitor.spec.selector, "spec.selector")(metadata.labels ?? {}))
        .map((service) => `${idOf(monitor)} selects ${idOf(service)}`),
    )
    .sort();
}

test("kube-prometheus reaches two managed clusters whole, with its labels", { timeout: 300_000 }, async () => {
  const files = readdirSync(stack, { recursive: true })
    .filter((file) => file.endsWith(".yaml"))
    .map((file) => [`app/${file}`, readFileSync(join(stack, file), "utf8")]);
  const subject = await app(Object.fromEntries(files), { trusted: true });
  await eventually(
    async () => {
      const { status } = await world.get("apps.open-cluster-management.io/v1 Subscription", "app", subject.namespace);
      expect(status?.clusters?.synced, JSON.stringify(status)).toBe(2);
    },
    240_000,
    500,
  );

  const declared = files
    .flatMap(([, text]) => parseAllDocuments(text).map((document) => document.toJS()))
    .flatMap((object) => object.items ?? [object]);
  expect(selectorMatches(declared).length).toBeGreaterThanOrEqual(7);

  for (const cluster of clusters) {
    // kubectl reads the files by itself, and fails if one of their objects is missing.
    const found = (await members[cluster].kubectl("get", "-R", "-f", stack, "-o", "name")).trim().split("\n");
    expect(found.length).toBeGreaterThanOrEqual(files.length);
    expect(found.filter((name) => name.startsWith("customresourcedefinition"))).toHaveLength(10);
    expect(await subject.works(cluster)).toEqual([]);
    const live = JSON.parse(await members[cluster].kubectl("get", "-R", "-f", stack, "-o", "json")).items;
    expect(labelsOf(live)).toMatchObject(labelsOf(declared));
    expect(selectorMatches(live)).toEqual(selectorMatches(declared));
    await eventually(async () => {
      const { status } = await subject.on(cluster, "apiregistration.k8s.io/v1 APIService", "v1beta1.metrics.k8s.io");
      expect(status.conditions).toMatchObject([{ status: "False", reason: "EndpointsNotFound" }]);
    });
  }
  expect(dialled.filter((address) => !address.startsWith("localhost:"))).toEqual([]);
});
