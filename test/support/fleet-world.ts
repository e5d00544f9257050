import { afterAll, beforeAll, expect } from "vitest";
import { deliveries, deliveryNameOf } from "../../src/api/delivery.ts";
import { clustersInReport, subscriptionReports } from "../../src/api/subscription-report.ts";
import { manifestWorks } from "../../src/api/work/manifest-work.ts";
import { eventually } from "./eventually.ts";
import { startFleet } from "./fleet.ts";
import { channel, subscription } from "./manifests.ts";
import { startPlane } from "./plane.ts";
import { App, useWorld } from "./world.ts";

export const clusterApi = "cluster.open-cluster-management.io";

export const binding = (set = "global") => ({
  apiVersion: `${clusterApi}/v1beta2`,
  kind: "ManagedClusterSetBinding",
  metadata: { name: set },
  spec: { clusterSet: set },
});

export const only = (...clusters) => ({ clusters: clusters.map((name) => ({ name })) });

export const placement = (name, spec = {}) => ({
  apiVersion: `${clusterApi}/v1beta1`,
  kind: "Placement",
  metadata: { name },
  spec,
});

/** A world whose hub has joined clusters, with real agents. The last of `names` is the hub's own API server. */
export function useFleetWorld(names, fleetOptions = () => ({})) {
  const planes = [];
  const members = {};
  let fleet: Awaited<ReturnType<typeof startFleet>>;
  // These hooks run last first, so the planes outlive the world.
  afterAll(async () => {
    await fleet?.stop();
    await Promise.all(planes.map((plane) => plane.stop()));
  });
  const world = useWorld({}, async () => {
    fleet = await startFleet({ controllers: ["registration", "placement"], ...fleetOptions() });
    return fleet.plane;
  });
  beforeAll(async () => {
    for (const name of names.slice(0, -1)) planes.push(await startPlane({ bare: true, name }));
    const joined = await Promise.all(names.map((name, index) => fleet.join(name, { plane: planes[index] })));
    for (const member of joined) members[member.name] = member;
  }, 300_000);

  class FleetApp extends App {
    /** An object in the Subscription's namespace on a managed cluster. */
    async on(cluster, type, name, namespace = this.namespace) {
      const [kind, apiVersion = "v1"] = type.split(" ").reverse();
      const { client, discovery } = members[cluster].admin;
      const resource = await discovery.find(apiVersion, kind);
      return resource && client.get(resource, { namespace, name });
    }

    gone = (cluster, type, name) => eventually(async () => expect(await this.on(cluster, type, name)).toBeUndefined());
    works = async (cluster) =>
      (await world.admin.client.list(manifestWorks, { namespace: cluster })).filter(({ metadata }) =>
        metadata.name.startsWith(`${this.namespace}-${this.name}-`),
      );
    delivery = (cluster) =>
      world.admin.client.get(deliveries, {
        namespace: cluster,
        name: deliveryNameOf(`${this.namespace}/${this.name}`),
      });
    report = () => world.admin.client.get(subscriptionReports, { namespace: this.namespace, name: this.name });
    clusterStatus = (cluster, expected) =>
      eventually(async () => {
        const found = clustersInReport(await this.report()).find(({ name }) => name === cluster);
        expect(found).toMatchObject(expected);
        return found;
      });
    fleetsync = (...args) => world.fleetsync("-n", this.namespace, ...args);
  }

  /** A Subscription to the folder `app`, by default for every cluster. `beside` are applied with it. */
  async function app(
    files,
    { to = { clusterSelector: {} }, trusted, beside = [], sibling, name = "app", path = "app", ...options } = {},
  ) {
    const made = new FleetApp(
      world,
      sibling?.namespace ?? (await world.namespace({ trusted })),
      name,
      sibling?.repository ?? (await world.repository(files)),
    );
    const spec = { ...options.spec, placement: to };
    await made.apply(
      ...beside,
      channel("source", made.repository.url, options.channel),
      subscription(name, "source", { ...options, path, spec }),
    );
    return made;
  }

  return { world, members, app, fleet: () => fleet };
}
