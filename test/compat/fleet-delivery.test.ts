import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { eventually } from "../support/eventually.ts";
import { useFleetWorld } from "../support/fleet-world.ts";
import { deployment, yaml } from "../support/manifests.ts";
import { originalCrds, sharedData } from "../support/shared-data.ts";

const { world, app } = useFleetWorld(["east"], () => ({
  crds: originalCrds(/open-cluster-management\.io_|ansiblejobs/),
}));

test("OCM's remote example reaches a cluster on the original CRDs, and rolls back after a restart", async () => {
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
    await subject.standing("east", { sync: "Synced", health: "Healthy" });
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
  expect(world.api.writes("manifestworks")).toHaveLength(2);
  expect((await subject.fleetsync("rollback", "app")).stdout).toContain("is pinned");
  await reaches("example/app:1");
});
