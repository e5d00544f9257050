import { expect, test } from "vitest";
import { from, succeeds } from "../subscription/promotion/support.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, configMapFiles, yaml } from "../support/manifests.ts";
import { useOwnWorld } from "../support/own-plane.ts";
import { originalCrds, sharedData } from "../support/shared-data.ts";

const world = useOwnWorld(() => ({ crds: originalCrds(/^apps\.|clusterimagesets|clusterdeployments/) }));
const run = (app, ...args) => world.fleetsync("-n", app.namespace, ...args);

test("switching backplane-2.10 to stable hides the four sets that only fast has, and switching back restores them", async () => {
  const repository = await world.repository({}, { from: sharedData("imagesets/backplane-2.10") });
  const app = await world.app({}, { repository, name: "sets-fast-0", path: "clusterImageSets/fast" });
  expect((await run(app, "sync", app.name, "--wait")).stdout).toContain("238 objects applied");
  const sets = async () =>
    (await world.list("hive.openshift.io/v1 ClusterImageSet")).map(({ metadata: { name, uid, labels } }) => ({
      name,
      uid,
      labels,
    }));
  const before = await sets();
  const four = [
    "img4.19.33-multi-appsub",
    "img4.19.33-x86-64-appsub",
    "img4.21.19-multi-appsub",
    "img4.21.19-x86-64-appsub",
  ];

  expect((await run(app, "imagesets", "switch", "stable", "--dry-run")).stdout).toContain(four.join("\n  "));
  expect(await run(app, "imagesets", "switch", "stable")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("Hid 4 sets"),
  });
  const after = await sets();
  expect(after.map(({ uid }) => uid)).toEqual(before.map(({ uid }) => uid));
  expect(after.filter(({ labels }) => labels.channel !== "stable")).toMatchObject(
    four.map((name) => ({ name, labels: { visible: "false" } })),
  );
  expect(after.filter(({ labels }) => labels.visible === "true")).toHaveLength(8);

  expect((await run(app, "imagesets", "switch", "fast")).status).toBe(0);
  expect(await sets()).toEqual(before);
});

test("--wait gets its answer, even from a Subscription that has never applied anything", async () => {
  const app = await world.app(configMapFiles(1, "elsewhere"));
  expect(await run(app, "sync", "app", "--wait")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("PathNotFound"),
  });
  expect((await app.subscription()).status).not.toHaveProperty("observedRefresh");
  await app.repository.commit(configMapFiles(1));
  for (const command of ["sync", "pause", "resume"]) expect((await run(app, command, "app", "--wait")).status).toBe(0);
  expect(await app.names()).toEqual(["c0"]);
});

test("a closed window says when it opens, and an up-to-date Subscription still shows as ready", async () => {
  const app = await world.app(configMapFiles(1));
  await app.status({ phase: "Subscribed" });
  const opening = new Date(Date.now() + 3 * 86_400_000);
  const daysofweek = [opening.toLocaleDateString("en-US", { weekday: "long", timeZone: "UTC" })];
  await app.kubectl(
    "patch",
    "appsub/app",
    "--type=merge",
    "-p",
    JSON.stringify({ spec: { timewindow: { daysofweek } } }),
  );
  const reason = expect.stringContaining(`next opens at ${opening.toISOString().slice(0, 10)}T00:00:00Z`);
  await app.status({ phase: "Subscribed", message: "Blocked", reason });
  await eventually(async () => expect((await run(app, "status")).stdout).toMatch(/app +True +True .*next opens/));
});

test("a revision is promoted, although the status has no field for the soak or the candidate", async () => {
  const dev = await world.app({ ...configMapFiles(1), "prod/a.yaml": yaml(configMap("a")) });
  const settings = { "promote-after": "1s", promotion: "manual" };
  const prod = await dev.sibling("prod", from("app", "prod", settings));
  await prod.status({ reason: expect.stringContaining("fleetsync promote") });
  await world.restartHub();
  await dev.repository.commit({ "prod/b.yaml": yaml(configMap("b")), "app/broken.yaml": "kind: [" });
  expect(await succeeds(prod, "promote", "--wait")).toContain("1 object applied");
  expect(await prod.names()).toEqual(["a", "c0"]);
});
