import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { NamespaceClient } from "../support/black-box.ts";
import { startFleet } from "../support/fleet.ts";
import { startGitHost } from "../support/git-host.ts";
import { crd } from "../support/manifests.ts";
import { startPlane } from "../support/plane.ts";
import { destinations } from "./destinations.ts";
import { differences } from "./differences.ts";
import { ScenarioContext } from "./scenario-context.ts";
import { applying } from "./scenarios/applying.ts";
import { charts } from "./scenarios/charts.ts";
import { coexisting } from "./scenarios/coexisting.ts";
import { drift } from "./scenarios/drift.ts";
import { guarding } from "./scenarios/guarding.ts";
import { ownership } from "./scenarios/ownership.ts";
import { pruning } from "./scenarios/pruning.ts";
import { replacing } from "./scenarios/replacing.ts";
import { secrets } from "./scenarios/secrets.ts";
import { tenants } from "./scenarios/tenants.ts";
import { values } from "./scenarios/values.ts";
import { waiting } from "./scenarios/waiting.ts";

/**
 * The engine's promises, each of which must hold on every destination. A scenario is `{ name, run }`, where `run` takes
 * a ScenarioContext and calls its `expectOutcome` once. Its namespace is trusted unless it has `tenant: true`.
 */
const scenarios = [
  ...applying,
  ...pruning,
  ...guarding,
  ...waiting,
  ...secrets,
  ...ownership,
  ...drift,
  ...charts,
  ...tenants,
  ...values,
  ...coexisting,
  ...replacing,
];

const namespaceOf = (destination, scenario) => `${destination.name}-${scenarios.indexOf(scenario)}`;

const cleanups = new Cleanups();
const clusters = {};
let gitHost;

beforeAll(async () => {
  const trustedNamespace = destinations.flatMap((destination) =>
    scenarios.filter(({ tenant }) => !tenant).map((scenario) => namespaceOf(destination, scenario)),
  );
  const fleet = await startFleet({
    controllers: ["subscription", "subscription-set", "registration", "placement"],
    guardedKind: ["LimitRange"],
    trustedNamespace,
  });
  gitHost = await startGitHost(join(fleet.folder, "repos"));
  cleanups.add(gitHost.stop, fleet.stop);
  const { tools } = fleet.plane;
  clusters.hub = { ...fleet, tools };

  for (const { cluster: name } of destinations) {
    if (clusters[name]) continue;
    const plane = await startPlane({ bare: true, name });
    cleanups.add(plane.stop, fleet.stopAgents);
    clusters[name] = { ...(await fleet.join(name, { plane })), tools };
    await new NamespaceClient(clusters[name]).create(crd("hive.openshift.io", "ClusterImageSet", { scope: "Cluster" }));
  }
  for (const cluster of Object.values(clusters)) {
    await new NamespaceClient(cluster).create(
      crd("hive.openshift.io", "ClusterDeployment"),
      crd("hypershift.openshift.io", "NodePool", { versions: ["v1beta1"] }),
    );
  }
}, 300_000);

afterAll(cleanups.run);

test("every listed difference names a destination and one scenario", () => {
  const names = scenarios.map(({ name }) => name);
  expect(names).toEqual([...new Set(names)]);
  expect(destinations.map(({ name }) => name)).toEqual(expect.arrayContaining(Object.keys(differences)));
  expect(names).toEqual(expect.arrayContaining(Object.values(differences).flatMap(Object.keys)));
});

for (const destination of destinations) {
  describe(destination.name, () => {
    for (const scenario of scenarios) {
      const difference = differences[destination.name]?.[scenario.name];
      test.concurrent(difference ? `differs: ${scenario.name}` : scenario.name, async () => {
        const namespace = namespaceOf(destination, scenario);
        const hub = new NamespaceClient(clusters.hub, namespace);
        const cluster = new NamespaceClient(clusters[destination.cluster], namespace);
        const context = new ScenarioContext({ destination, difference, hub, cluster, gitHost });
        await context.createNamespace();
        await scenario.run(context);
        expect(context.outcomes, "calls of expectOutcome").toBe(1);
      }, 240_000);
    }
  });
}
