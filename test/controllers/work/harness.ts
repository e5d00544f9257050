import { join } from "node:path";
import { afterEach, beforeAll, expect } from "vitest";
import { crdOf } from "../../../src/api/kind.ts";
import { appliedManifestWorks } from "../../../src/api/work/applied-manifest-work.ts";
import { ensure } from "../../../src/apply/ensure.ts";
import { WorkAgent } from "../../../src/controllers/work/agent.ts";
import { startApiProxy } from "../../support/api-proxy.ts";
import { eventually } from "../../support/eventually.ts";
import { connect } from "../../support/plane.ts";
import { useWorld } from "../../support/world.ts";

export const workApi = "work.open-cluster-management.io/v1";

/** The shared control plane plays both hub and managed cluster, each reached through a proxy of its own. */
export function useAgents() {
  const world = useWorld({ controllers: ["-subscription"] });
  const clusters = [];
  beforeAll(() => ensure(world.admin, [crdOf(appliedManifestWorks)]));
  afterEach(() => Promise.all(clusters.splice(0).map((cluster) => cluster.stop().then(cluster.hubApi.stop))));

  /** One namespace is both the cluster's on the hub and where its objects go. */
  async function newCluster(options = {}) {
    const namespace = await world.namespace();
    const hubApi = await startApiProxy(world.kubeconfig, join(world.folder, namespace));
    let stopAgent;
    const self = {
      namespace,
      hubApi,
      async start(overrides = {}) {
        await self.stop();
        const [spoke, hub] = [connect(world.api.kubeconfig), connect(overrides.hubKubeconfig ?? hubApi.kubeconfig)];
        const agent = new WorkAgent({
          spoke,
          hub,
          clusterName: namespace,
          agentId: namespace,
          ...options,
          ...overrides,
        });
        stopAgent = async () => {
          await agent.stop();
          await Promise.all([spoke.close(), hub.close()]);
        };
        await agent.start();
      },
      async stop() {
        await stopAgent?.();
        stopAgent = undefined;
      },
      kubectl: (...args) => world.kubectl("-n", namespace, ...args),
      get: (type, name) => world.get(type, name, namespace),
      names: async () => (await world.list("ConfigMap", { namespace })).map(({ metadata }) => metadata.name).sort(),
      work: (name = "w") => self.get(`${workApi} ManifestWork`, name),
      record: async (name = "w") =>
        (await world.list(`${workApi} AppliedManifestWork`)).find(
          ({ spec }) => spec.agentID === namespace && spec.manifestWorkName === name,
        ),
      config: (resource, name, settings, group = "") => ({
        resourceIdentifier: { group, resource, namespace, name },
        ...settings,
      }),
      /** Applies a work, with each manifest in this cluster's namespace, and waits for the status that answers it. */
      async send(objects, { name = "w", labels, ...spec } = {}) {
        const manifests = objects.map((object) => ({ ...object, metadata: { namespace, ...object.metadata } }));
        const work = {
          apiVersion: workApi,
          kind: "ManifestWork",
          metadata: { name, namespace, labels },
          spec: { workload: { manifests }, ...spec },
        };
        await world.apply([work], "--server-side");
        return self.status(name, () => {});
      },
      /** Waits for a current status that passes `check`. Conditions are given by type, and feedback by name. */
      status: (name, check) =>
        eventually(async () => {
          const { metadata, status } = await self.work(name);
          const byType = (conditions) => Object.fromEntries(conditions.map((condition) => [condition.type, condition]));
          const view = {
            ...byType(status.conditions),
            manifests: (status.resourceStatus.manifests ?? []).map(({ resourceMeta, conditions, statusFeedback }) => ({
              resourceMeta,
              ...byType(conditions),
              feedback: Object.fromEntries(
                (statusFeedback.values ?? []).map((value) => [value.name, value.fieldValue]),
              ),
            })),
          };
          expect(view.Applied.observedGeneration).toBe(metadata.generation);
          check(view);
          return view;
        }),
      matches: (expected, name = "w") => self.status(name, (view) => expect(view).toMatchObject(expected)),
    };
    clusters.push(self);
    await self.start();
    return self;
  }
  return { world, newCluster };
}
