import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { refuse } from "../support/api-proxy.ts";
import { eventually } from "../support/eventually.ts";
import { channel, configMap, configMapFiles, deployment, ocm, subscription, yaml } from "../support/manifests.ts";
import { App, useWorld } from "../support/world.ts";

const world = useWorld();

describe("syncing", () => {
  test("objects arrive, change and leave with their files", async () => {
    const app = await world.app({
      ...configMapFiles(3),
      "app/web.yaml": yaml(deployment("web")),
      "other/x.yaml": yaml(configMap("x")),
    });
    await app.kubectl("wait", "appsub/app", "--for=condition=Ready", "--timeout=60s");
    expect(await app.names()).toEqual(["c0", "c1", "c2"]);
    expect((await app.get("ConfigMap", "c0")).metadata.annotations[`${ocm}/hosting-subscription`]).toBe(
      `${app.namespace}/app`,
    );

    await app.push({ "app/c0.yaml": yaml(configMap("c0", { other: "new" })), "app/c1.yaml": null });
    expect((await app.get("ConfigMap", "c0")).data).toEqual({ other: "new" });
    expect(await app.names()).toEqual(["c0", "c2"]);
  });

  test("the status has OCM's fields, the revision and a report per object", async () => {
    const app = await world.app(configMapFiles(2));
    const revision = await app.repository.git("rev-parse", "HEAD");
    const status = await app.status({
      phase: "Subscribed",
      message: "Active",
      revision,
      objects: 2,
      observedGeneration: 1,
    });
    expect(status.appstatusReference).toBe(`kubectl get appsubstatus -n ${app.namespace} app`);
    expect(Date.parse(status.lastUpdateTime)).toBeGreaterThan(0);
    expect(status.statuses["/"].packages["source-ConfigMap-c1"]).toEqual({
      phase: "Subscribed",
      lastUpdateTime: expect.any(String),
    });
    expect((await app.details()).statuses).toMatchObject({
      subscription: { phase: "Deployed" },
      packages: ["c0", "c1"].map((name) => ({
        apiVersion: "v1",
        kind: "ConfigMap",
        namespace: app.namespace,
        name,
        phase: "Deployed",
      })),
    });
    await eventually(async () =>
      expect(await app.kubectl("get", "events")).toMatch(/Normal +Applied +subscription\/app +2 objects applied/),
    );
  });

  test("a status that someone overwrites is put right", async () => {
    const app = await world.app(configMapFiles(1));
    await app.ready();
    await app.kubectl(
      "patch",
      "appsub/app",
      "--subresource=status",
      "--type=merge",
      "-p",
      '{"status":{"phase":"Failed"}}',
    );
    await app.status({ phase: "Subscribed" });
  });

  test("the default branch is the remote's HEAD, and an edit of branch or path takes effect without a poll", async () => {
    const repository = await world.repository(
      { "app/a.yaml": yaml(configMap("a", { from: "trunk" })) },
      { branch: "trunk" },
    );
    await repository.git("switch", "-qc", "main");
    const main = await repository.commit({
      "app/a.yaml": yaml(configMap("a", { from: "main" })),
      "next/a.yaml": yaml(configMap("a", { from: "next" })),
    });
    await repository.git("switch", "-q", "trunk");
    const app = await world.app({}, { repository, channel: { annotations: { [`${ocm}/reconcile-rate`]: "off" } } });
    const from = async () => (await app.get("ConfigMap", "a")).data.from;
    await app.ready();
    expect(await from()).toBe("trunk");

    await app.annotate(`${ocm}/github-branch=main`);
    await app.ready(main);
    expect(await from()).toBe("main");
    await app.annotate(`${ocm}/github-path=next`);
    await eventually(async () => expect(await from()).toBe("next"));
  });

  test(".kubernetesignore, symlinks and other tools' files", async () => {
    const repository = await world.repository({
      "app/.kubernetesignore": "drafts/\n",
      "app/drafts/d.yaml": yaml(configMap("draft")),
      "app/values.yaml": "replicas: 3\n",
      "common/shared.yaml": yaml(configMap("shared")),
    });
    symlinkSync("../common", join(repository.path, "app/common"));
    await repository.commit({});
    const app = await world.app({}, { repository });
    await app.status({ phase: "Subscribed", notices: ["app/values.yaml: skipped: not a Kubernetes object"] });
    expect(await app.names()).toEqual(["shared"]);
  });

  test("one rejected object is reported by file and line, and the others are applied", async () => {
    const app = await world.app({
      "app/all.yaml": yaml(configMap("good"), configMap("Not_Valid"), configMap("also-good")),
    });
    expect(await app.notReady("ApplyFailed")).toMatch(/^app\/all\.yaml:8: ConfigMap \S+\/Not_Valid: .*RFC 1123/);
    expect(await app.names()).toEqual(["also-good", "good"]);
    expect((await app.details()).statuses.packages[0]).toMatchObject({ name: "Not_Valid", phase: "Failed" });
    expect((await app.status({ phase: "Failed" })).revision).toBeUndefined();
  });

  test("a misspelt field is refused, in built-in and custom kinds alike", async () => {
    const misspelt = [
      { ...configMap("c"), dta: {} },
      { ...channel("other", "/nowhere"), sepc: {} },
    ];
    const app = await world.app({ "app/all.yaml": yaml(...misspelt) });
    expect(await app.notReady("ApplyFailed")).toMatch(/\.dta: field not declared.*\.sepc: field not declared/);
  });

  test("a key removed from a Secret's stringData leaves the cluster", async () => {
    const secret = (stringData) => yaml({ apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, stringData });
    const app = await world.app({ "app/s.yaml": secret({ user: "ann", password: "sesame" }) });
    await app.ready();
    await app.push({ "app/s.yaml": secret({ user: "ann" }) });
    expect((await app.get("Secret", "login")).data).toEqual({ user: btoa("ann") });
  });

  test("an integer beyond 2^53 reaches the server exactly", async () => {
    const text = yaml(deployment("big")).replace(
      "containers:",
      "terminationGracePeriodSeconds: 9007199254740993\n      containers:",
    );
    const app = await world.app({ "app/big.yaml": text });
    await app.ready();
    expect(await app.kubectl("get", "deployment/big", "-o", "yaml")).toContain("9007199254740993");
  });
});

describe("what is missing", () => {
  test("without a placement the status says what to set", async () => {
    const app = await world.app(configMapFiles(1), { spec: { placement: undefined } });
    expect(await app.notReady("NoPlacement")).toContain("spec.placement.local: true");
    expect(await app.names()).toEqual([]);
  });

  test("a Subscription waits for its Channel", async () => {
    const app = new App(world, await world.namespace(), "app", await world.repository(configMapFiles(1)));
    await app.apply(subscription("app", "later"));
    expect(await app.notReady("ChannelNotFound")).toContain(`${app.namespace}/later`);
    await app.apply(channel("later", app.repository.url, { type: "github" }));
    await app.ready();
  });

  test("a Channel that the watch has yet to show raises no warning, and is read once", async () => {
    world.api.intercept = ({ path }, response) => path.endsWith("/channels") && refuse(response, 500);
    world.api.cutWatches();
    const app = await world.app(configMapFiles(1));
    await eventually(async () => expect(await app.kubectl("get", "events")).toContain("Applied"));
    expect(await app.kubectl("get", "events")).not.toContain("Warning");

    // Only the watch can tell this one of its Channel, so it shows when the watch is back.
    const other = new App(world, app.namespace, "other", await world.repository({ "b.yaml": yaml(configMap("b")) }));
    await other.apply(subscription("other", "later"));
    await other.notReady("ChannelNotFound");
    await other.apply(channel("later", other.repository.url));
    world.api.intercept = undefined;
    await other.ready();
    expect(world.git.seen(app.repository.name, "refs")).toHaveLength(1);
  });

  test.each([
    ["fleetsync.io/drift=ignore", "repair or report"],
    ["fleetsync.io/prune-limit=lots", "a count"],
  ])("%s is refused by name", async (pair, remedy) => {
    const app = await world.app(configMapFiles(1), { annotations: Object.fromEntries([pair.split("=")]) });
    expect(await app.notReady("InvalidSubscription")).toContain(`${pair.split("=")[0]} must be ${remedy}`);
  });
});

describe("pause", () => {
  test("stops changes, repairs and pruning, and unpausing converges", async () => {
    const app = await world.app(configMapFiles(3), { channel: { annotations: { "fleetsync.io/schedule": "1s" } } });
    const sentinel = await app.sibling("sentinel", { path: "sentinel" });
    await app.ready();
    await app.pause();
    await app.notReady("Paused");

    world.api.reset();
    await app.kubectl("delete", "configmap", "c2");
    const changes = {
      "app/c0.yaml": yaml(configMap("c0", { key: "new" })),
      "app/c1.yaml": null,
      "sentinel/w.yaml": yaml(configMap("w")),
    };
    await sentinel.ready(await app.repository.commit(changes));
    await app.refresh();
    expect(world.api.writes("/configmaps/c")).toEqual([]);

    await app.pause(false);
    await app.ready();
    expect(await app.names()).toEqual(["c0", "c2", "w"]);
    expect((await app.get("ConfigMap", "c0")).data.key).toBe("new");
  });
});
