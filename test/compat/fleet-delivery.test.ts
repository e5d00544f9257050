import { readdirSync, readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { eventually } from "../support/eventually.ts";
import { useFleetWorld } from "../support/fleet-world.ts";
import { deployment, yaml } from "../support/manifests.ts";
import { originalCrds, sharedData } from "../support/shared-data.ts";

const ownKinds = ["bundles", "clusterinfos", "deliveries"].map((plural) => `${plural}.fleetsync.io`);

describe.each([
  { hub: "with Deliveries", missing: [], sentIn: "deliveries", notIn: "manifestworks" },
  { hub: "without Deliveries", missing: ownKinds, sentIn: "manifestworks", notIn: "deliveries" },
])("on the original CRDs, $hub", ({ missing, sentIn, notIn }) => {
  const { world, app, members, fleet } = useFleetWorld([], () => ({
    crds: originalCrds(/open-cluster-management\.io_|ansiblejobs/),
  }));

  beforeAll(async () => {
    if (missing.length > 0) {
      await Promise.all([world.stopHub(), fleet().stopHub()]);
      await world.kubectl("delete", "crd", ...missing);
      await Promise.all([world.startHub(), fleet().startHub()]);
    }
    members.east = await fleet().join("east");
  });

  test("OCM's remote example reaches a cluster, and rolls back after a restart", async () => {
    const folder = sharedData("subscriptions/remote-git-sub");
    const example = readdirSync(folder).map((file) => parse(readFileSync(`${folder}/${file}`, "utf8")));
    const [binding, placement, { metadata, spec }] = ["ManagedClusterSetBinding", "Placement", "Subscription"].map(
      (kind) => {
        const object = example.find((each) => each.kind === kind);
        return { ...object, metadata: { ...object.metadata, namespace: undefined } };
      },
    );
    const web = (image) => ({ "examples/remote-git-sub-op/web.yaml": yaml(deployment("web", { image })) });
    const subject = await app(web("example/app:1"), {
      beside: [binding, placement],
      to: spec.placement,
      annotations: metadata.annotations,
    });
    const reaches = async (image) => {
      await eventually(async () => {
        const found = await subject.on("east", "apps/v1 Deployment", "web");
        expect(found.spec.template.spec.containers[0].image).toBe(image);
      });
      await subject.clusterStatus("east", { sync: "Synced", health: "Healthy" });
    };
    await reaches("example/app:1");
    await subject.status({ phase: "Propagated" });
    expect((await subject.report()).summary).toMatchObject({ deployed: "1", clusters: "1" });

    const revision = await subject.repository.commit(web("example/app:2"));
    expect((await subject.fleetsync("sync", "app", "--wait")).status).toBe(0);
    await reaches("example/app:2");
    await eventually(async () =>
      expect((await subject.fleetsync("rollback", "app", "--list")).stdout).toContain(revision),
    );
    await world.restartHub();
    expect((await subject.fleetsync("sync", "app", "--wait")).status).toBe(0);
    // A request for a sync is passed on in a Delivery, and the first may or may not share a write with its commit.
    expect(sentIn === "deliveries" ? [3, 4] : [2]).toContain(world.api.writes(sentIn).length);
    expect(world.api.writes(notIn)).toEqual([]);
    expect((await subject.fleetsync("rollback", "app")).stdout).toContain("is pinned");
    await reaches("example/app:1");
  });
});
