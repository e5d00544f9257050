import { afterAll, describe, expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { channel, imageSet, ocm, subscription } from "../support/manifests.ts";
import { startPlane } from "../support/plane.ts";
import { originalCrds, sharedData } from "../support/shared-data.ts";
import { useWorld } from "../support/world.ts";

const namespace = "open-cluster-management";
const channelName = "acm-hive-openshift-releases-chn-0";
const nameOf = (folder) => `hive-clusterimagesets-subscription-${folder}-0`;
const subscribe = (folder) =>
  subscription(nameOf(folder), `${namespace}/${channelName}`, {
    namespace,
    path: `clusterImageSets/${folder}`,
    annotations: { [`${ocm}/git-branch`]: "release-2.5" },
    labels: { app: "hive-clusterimagesets", "subscription-pause": "false" },
  });

describe.each([
  ["our CRDs", () => []],
  ["the original CRDs", () => originalCrds(/^apps\..*(channels|subscriptions)|clusterimagesets/)],
])("switching ClusterImageSets from fast to stable with kubectl, on %s", (_title, crds) => {
  let plane;
  afterAll(() => plane.stop());
  const world = useWorld({ watchNamespace: ["*"], trustedNamespace: undefined }, async () => {
    plane = await startPlane({ crds: crds() });
    return plane;
  });

  const sets = async () =>
    (await world.list("hive.openshift.io/v1 ClusterImageSet")).filter(({ metadata }) => metadata.name !== "by-hand");
  const arrive = (folder, visible) =>
    eventually(async () => {
      const found = await sets();
      expect(found.map(({ metadata }) => metadata.labels.channel)).toEqual(Array(211).fill(folder));
      expect(found.filter(({ metadata }) => metadata.labels.visible === "true")).toHaveLength(visible);
      return found.map(({ metadata }) => metadata.uid);
    });
  const pause = (folder, value) =>
    world.kubectl(
      "-n",
      namespace,
      "patch",
      "appsub",
      nameOf(folder),
      "--type=json",
      `-p=[{"op":"replace","path": "/metadata/labels/subscription-pause","value":"${value}"}]`,
    );
  const label = (name, key) =>
    world.kubectl("get", "clusterimagesets.hive.openshift.io", name, "-o", `jsonpath={.metadata.labels.${key}}`);

  test("pause, delete, subscribe, and switch back in place", async () => {
    const repository = await world.repository({}, { from: sharedData("imagesets/release-2.5"), branch: "release-2.5" });
    await world.kubectl("create", "namespace", namespace);
    await world.apply([
      channel(channelName, repository.url, { namespace, annotations: { [`${ocm}/reconcile-rate`]: "low" } }),
      subscribe("fast"),
    ]);
    await arrive("fast", 4);
    expect(await world.kubectl("get", "imgset")).toMatch(
      /^NAME +RELEASE\n(.*\n)*img4\.10\.3-x86-64-appsub +quay\.io\S+:4\.10\.3-x86_64$/m,
    );
    expect([
      await label("img4.10.10-x86-64-appsub", "visible"),
      await label("img4.10.67-x86-64-appsub", "visible"),
    ]).toEqual(["false", "true"]);
    await eventually(async () => {
      const { status } = JSON.parse(
        await world.kubectl("get", "subscription", nameOf("fast"), "-n", namespace, "-ojson"),
      );
      expect(status).toMatchObject({ phase: "Subscribed", message: "Active", lastUpdateTime: expect.any(String) });
      expect(Object.keys(status.statuses["/"].packages)).toHaveLength(211);
      expect(status.statuses["/"].packages[`${channelName}-ClusterImageSet-img4.9.9-x86-64-appsub`].phase).toBe(
        "Subscribed",
      );
    });

    expect(await pause("fast", true)).toBe(`subscription.${ocm}/${nameOf("fast")} patched`);
    world.api.reset();
    expect((await world.kubectl("delete", "clusterimageset", "--all", "--wait=false")).split("\n")).toHaveLength(211);
    await world.apply([imageSet("by-hand", { channel: "fast", visible: "true" })]);
    const byHand = await world.get("hive.openshift.io/v1 ClusterImageSet", "by-hand");
    await world.restartHub();
    await eventually(() => expect(world.git.seen(repository.name, "refs").length).toBeGreaterThan(2));
    expect([await sets(), world.api.writes("/clusterimagesets")]).toEqual([[], []]);

    await world.apply([subscribe("stable")]);
    const uids = await arrive("stable", 8);
    expect(await label("img4.9.9-x86-64-appsub", "channel")).toBe("stable");

    await pause("stable", true);
    await pause("fast", false);
    expect(await arrive("fast", 4)).toEqual(uids);
    expect(await world.get("hive.openshift.io/v1 ClusterImageSet", "by-hand")).toEqual(byHand);

    // The original CRD drops part of our status. That must not make us write it again and again.
    await eventually(async () =>
      expect((await world.get(`${ocm}/v1 Subscription`, nameOf("fast"), namespace)).status.message).toBe("Active"),
    );
    // The SubscriptionStatus may be written a moment later than the Subscription.
    await eventually(async () => {
      world.api.reset();
      expect((await world.fleetsync("status")).stdout).toMatch(new RegExp(`${nameOf("fast")} +True`));
      expect(world.api.writes("/subscriptions")).toEqual([]);
    });
  });

  test("deleting the Subscription CRD is an uninstall, which leaves the sets and no finalizer", async () => {
    await world.kubectl("delete", "crd", `subscriptions.${ocm}`, "--timeout=60s");
    expect(await sets()).toHaveLength(211);
  });
});
