import { afterEach, beforeAll, describe, expect, test } from "vitest";
import { refuse } from "../../support/api-proxy.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, crd, imageSet, yaml } from "../../support/manifests.ts";
import { useOwnWorld } from "../../support/own-plane.ts";

const world = useOwnWorld();
const type = "hive.openshift.io/v1 ClusterImageSet";

afterEach(async () => {
  await world.tidy();
  await world.kubectl("delete", "clusterimagesets", "--all", "--wait=false");
});

const fileOf = (folder, tag) => `clusterImageSets/${folder}/${tag}.yaml`;
const files = (folder, ...tags) => Object.fromEntries(tags.map((tag) => [fileOf(folder, tag), yaml(imageSet(tag))]));
const dropped = (...tags) => Object.fromEntries(tags.map((tag) => [fileOf("fast", tag), null]));
const labelsOf = async (name) => (await world.get(type, name))?.metadata.labels;
const byName = async (pick) =>
  Object.fromEntries((await world.list(type)).map(({ metadata }) => [metadata.name, pick(metadata)]));
const uids = () => byName(({ uid }) => uid);
const labels = () => byName(({ labels: { channel, visible } }) => `${channel} ${visible}`);
const names = async () => Object.keys(await uids());

async function fast(contents, options) {
  const app = await world.app(contents, { name: "sets-fast-0", path: "clusterImageSets/fast", ...options });
  await app.ready();
  return app;
}

test("sets converge without a commit, and only the Subscription's own are pruned", async () => {
  await world.apply([imageSet("4.1.9", { channel: "fast", visible: "true" })]);
  const app = await fast({ ...files("fast", "4.1.1", "4.1.2", "4.1.3"), ...files("stable", "4.1.1", "4.1.2") });
  await world.kubectl("delete", "clusterimageset", "4.1.1", "--wait=false");
  await world.kubectl("label", "clusterimageset", "4.1.2", "--overwrite", "channel=other");
  const mine = { "4.1.9": "fast true" };
  await eventually(async () =>
    expect(await labels()).toEqual({ "4.1.1": "fast false", "4.1.2": "fast false", "4.1.3": "fast true", ...mine }),
  );
  // No ClusterDeployment CRD exists yet.
  await app.annotate("apps.open-cluster-management.io/git-path=clusterImageSets/stable");
  await eventually(async () =>
    expect(await labels()).toEqual({ "4.1.1": "stable true", "4.1.2": "stable true", ...mine }),
  );
});

describe("a set in use", () => {
  beforeAll(async () => {
    await world.apply([crd("hive.openshift.io", "ClusterDeployment"), crd("hive.openshift.io", "ClusterPool")]);
    await world.kubectl("wait", "crd", "--all", "--for=condition=Established");
  });
  const user = (name, set, kind = "ClusterDeployment") => {
    const reference = { imageSetRef: { name: set } };
    const spec = kind === "ClusterPool" ? reference : { provisioning: reference };
    return { apiVersion: "hive.openshift.io/v1", kind, metadata: { name }, spec };
  };

  test("is hidden instead of pruned, comes back with its file, and goes with its last user", async () => {
    const app = await fast(files("fast", "4.2.1", "4.2.2", "4.2.3"));
    const before = await uids();
    await app.apply(user("a", "4.2.3"), user("b", "4.2.3", "ClusterPool"));
    await app.push(dropped("4.2.3", "4.2.1"));
    await app.ready();
    expect(await labels()).toEqual({ "4.2.2": "fast true", "4.2.3": "fast false" });

    await app.push(files("fast", "4.2.3"));
    expect(await labelsOf("4.2.3")).toMatchObject({ visible: "true" });
    expect(await labelsOf("4.2.3")).not.toHaveProperty(["fleetsync.io/hidden"]);

    await app.push(dropped("4.2.3"));
    await app.kubectl("delete", "clusterdeployment", "a");
    await app.refresh();
    expect((await uids())["4.2.3"]).toBe(before["4.2.3"]);
    await app.kubectl("delete", "clusterpool", "b");
    await eventually(async () => expect(await names()).toEqual(["4.2.2"]));
  });

  test("outlives its Subscription, but not the pause of one that remains", async () => {
    const paused = await fast(files("fast", "4.3.1", "4.3.2"));
    const deleted = await fast(files("fast", "4.4.1", "4.4.2"));
    await paused.apply(user("a", "4.3.2"), user("b", "4.4.2"));
    await paused.push(dropped("4.3.2"));
    await paused.pause();
    await deleted.kubectl("delete", "appsub", "--all", "--timeout=40s");
    expect(await labels()).toEqual({ "4.3.1": "fast true", "4.3.2": "fast false", "4.4.2": "fast false" });

    await paused.kubectl("delete", "clusterdeployment", "a", "b");
    await eventually(async () => expect(await names()).toEqual(["4.3.1", "4.3.2"]));
    await paused.pause(false);
    await eventually(async () => expect(await names()).toEqual(["4.3.1"]));
  });

  test("cannot be ruled out while ClusterDeployments cannot be listed, so nothing is deleted", async () => {
    const app = await fast(files("fast", "4.5.1", "4.5.2"));
    world.api.intercept = ({ path }, response) => path.endsWith("/clusterdeployments") && refuse(response, 403);
    await app.push(dropped("4.5.1"));
    expect(await app.notReady("PruneFailed")).toContain("cannot list clusterdeployments");
    await app.kubectl("delete", "appsub", "--all", "--wait=false");
    await app.status({ observedGeneration: 2, reason: expect.stringContaining("cannot list") });
    expect(await names()).toEqual(["4.5.1", "4.5.2"]);

    world.api.intercept = undefined;
    await eventually(async () => expect(await app.subscription()).toBeUndefined());
    expect(await names()).toEqual([]);
  });
});

describe("fleetsync imagesets", () => {
  const channels = { ...files("fast", "4.6.9", "4.6.10", "4.6.11"), ...files("stable", "4.6.8", "4.6.9", "4.6.10") };
  const run = (...args) => world.fleetsync("imagesets", ...args);
  const listed = async (...flags) =>
    (await run("list", ...flags)).stdout
      .trim()
      .split("\n")
      .slice(1)
      .map((line) => line.split(" ")[0]);

  test("add makes a set that outlasts any Subscription, and list orders and filters", async () => {
    expect((await run("add", "4.6.10", "--arch", "arm64", "--dry-run")).stdout).toContain("would be added");
    expect(await names()).toEqual([]);
    expect((await run("add", "4.6.10", "--arch", "arm64")).stdout).toContain("ocp-release:4.6.10-aarch64");
    const own = "img4.6.10-aarch64";
    expect((await run("add", "4.6.10-aarch64", "--image", "r.example/other")).stderr).toContain(
      "choose another --name",
    );

    const app = await fast({ ...channels, ...files("fast", own) }, { trusted: true });
    await app.push(dropped(own));
    expect(await listed()).toEqual(["4.6.9", "4.6.10", own, "4.6.11"]);
    expect(await listed("--arch", "aarch64")).toEqual([own]);
    expect(await listed("--channel", "fast", "--visible")).toEqual(["4.6.11"]);
  });

  test("switch keeps each shared set, hides the rest, and can go back", async () => {
    const app = await fast(channels);
    await world.apply([imageSet("mine", { channel: "fast", visible: "true" })]);
    const versions = () => byName(({ resourceVersion }) => resourceVersion);
    const [before, untouched, asFast] = [await uids(), await versions(), await labels()];
    const to = (...args) => run("switch", "-n", app.namespace, ...args);

    expect((await to("stable", "--dry-run")).stdout).toContain(
      "Would keep 2 sets in place and add 1.\nWould hide 1 set that only the old channel has:\n  4.6.11\n",
    );
    expect(await versions()).toEqual(untouched);
    expect(await app.names("apps.open-cluster-management.io/v1 Subscription")).toEqual(["sets-fast-0"]);

    world.api.reset();
    expect(await to("stable")).toMatchObject({ status: 0, stdout: expect.stringContaining("sets-stable-0") });
    expect(await labels()).toEqual({
      "4.6.8": "stable false",
      "4.6.9": "stable true",
      "4.6.10": "stable true",
      "4.6.11": "fast false",
      mine: "fast true",
    });
    expect((await to("fast")).status).toBe(0);
    expect(await labels()).toEqual({ ...asFast, "4.6.8": "stable false" });
    expect(await labelsOf("4.6.11")).not.toHaveProperty(["fleetsync.io/hidden"]);
    expect(await uids()).toMatchObject(before);
    expect((await versions()).mine).toBe(untouched.mine);
    expect(world.api.requests.filter(({ method }) => method === "DELETE")).toEqual([]);
  });

  test("a switch whose deletions are held still succeeds, with a warning", async () => {
    const app = await fast({ ...channels, [fileOf("stable", "notes")]: yaml(configMap("notes")) });
    const to = (channel) => run("switch", "-n", app.namespace, channel);
    for (const channel of ["stable", "fast"]) expect((await to(channel)).status).toBe(0);
    await world.kubectl("annotate", "-n", app.namespace, "appsub/sets-stable-0", "fleetsync.io/prune-limit=0");
    await app.repository.commit({ [fileOf("stable", "notes")]: null });
    expect(await to("stable")).toMatchObject({ status: 0, stderr: expect.stringContaining("DeletionsHeld") });
  });

  test("a switch that fails is undone", async () => {
    const app = await fast(channels);
    const before = await labels();
    expect((await run("switch", "-n", app.namespace, "stabel", "--dry-run")).stderr).toContain("would fail");
    expect(await run("switch", "-n", app.namespace, "stabel")).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/PathNotFound.*the switch was undone/),
    });
    await app.status({ message: "Active" });
    expect(await app.names("apps.open-cluster-management.io/v1 Subscription")).toEqual(["sets-fast-0"]);
    expect(await labels()).toEqual(before);
  });
});
