import { describe, expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { configMap, configMapFiles, crd, deployment, ocm, yaml } from "../support/manifests.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();
const run = (app, ...args) => world.fleetsync("-n", app.namespace, ...args);
const secret = (stringData) => yaml({ apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, stringData });
const rows = (stdout) =>
  JSON.parse(stdout).plans.flatMap(({ subscription, groups }) =>
    groups.flatMap(({ changes }) =>
      changes.map(({ action, object }) => `${subscription.split("/")[1]} ${action} ${object.name}`),
    ),
  );

describe("plan", () => {
  test("shows a branch's effects on this cluster, masks Secrets, and stores nothing", async () => {
    const app = await world.app({
      ...configMapFiles(3),
      "app/web.yaml": yaml(deployment("web")),
      "app/login.yaml": secret({ password: "first-secret", user: "same" }),
    });
    await app.ready();
    expect(await run(app, "plan")).toMatchObject({ status: 0, stdout: expect.stringContaining("No changes.") });

    await app.repository.git("switch", "--create", "next");
    await app.repository.commit({
      "app/c0.yaml": null,
      "app/c1.yaml": yaml(configMap("c1", { other: "```\n<b>\u001b[31m" })),
      "app/late.yaml": yaml(configMap("late", undefined, { annotations: { "fleetsync.io/wave": "2" } })),
      "app/web.yaml": yaml(deployment("web", { image: "example/app:2" })),
      "app/login.yaml": secret({ password: "second-secret", user: "same" }),
    });
    await app.repository.git("switch", "main");
    world.api.reset();
    const plan = (...args) =>
      world.fleetsync("--kubeconfig", world.api.kubeconfig, "-n", app.namespace, "plan", "--ref", "next", ...args);
    const [text, markdown] = await Promise.all([plan("app"), plan("-o", "markdown")]);
    expect(text.status).toBe(1);
    expect(text.stdout).toMatch(/containers\[main\]\.image\n +- +example\/app:1\n +\+ +example\/app:2/);
    expect(text.stdout).toMatch(/data\.key\n +- +value\n/);
    expect(text.stdout).toMatch(/data\.password\n +- +\*\*\*\n +\+ +\*\*\*\n/);
    expect(text.stdout).toContain(`+ create ConfigMap ${app.namespace}/late (app/late.yaml:1, wave 2)`);
    expect(text.stdout).toMatch(/^Plan: 1 to create, 3 to change, 1 to delete.\n +- delete ConfigMap \S+\/c0 /);
    expect(markdown.stdout).toMatch(/^### Plan: .*\n\n```diff\n- delete ConfigMap .*\n````diff\n.*\n````\n/s);
    for (const hidden of ["second-secret", btoa("second-secret"), btoa("first-secret"), "data.user", "\u001b"])
      expect(text.stdout + markdown.stdout).not.toContain(hidden);
    expect(world.api.writes().length).toBeGreaterThan(0);
    expect(world.api.writes().filter(({ query }) => query.get("dryRun") !== "All")).toEqual([]);
  });

  test("sees a moved file, a held deletion and a new kind in uncommitted work", async () => {
    const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const app = await world.app(
      {
        ...configMapFiles(2),
        "app/data.yaml": yaml({
          apiVersion: "v1",
          kind: "PersistentVolumeClaim",
          metadata: { name: "data" },
          spec: claim,
        }),
        "other/own.yaml": yaml(configMap("own")),
      },
      { trusted: true },
    );
    const other = await app.sibling("other", { path: "other" });
    await Promise.all([app.ready(), other.ready()]);
    const group = `${world.unique()}.example.com`;
    app.repository.write({
      "app/c0.yaml": null,
      "app/data.yaml": null,
      "other/c0.yaml": yaml(configMap("c0")),
      "other/kind.yaml": yaml(crd(group, "Widget"), {
        apiVersion: `${group}/v1`,
        kind: "Widget",
        metadata: { name: "w" },
      }),
    });
    const { status, stdout } = await run(app, "plan", "--dir", app.repository.path, "-o", "json");
    expect(status).toBe(1);
    expect(rows(stdout).sort()).toEqual([
      "app hold data",
      "app keep c0",
      "other change c0",
      "other create w",
      `other create widgets.${group}`,
    ]);
  });

  test("promises no approval for a destruction that the hub lets through, after another Subscription's", async () => {
    const curator = (name, desiredCuration) => ({
      [`${name}/curator.yaml`]: yaml({
        apiVersion: "cluster.open-cluster-management.io/v1beta1",
        kind: "ClusterCurator",
        metadata: { name },
        spec: { install: {}, desiredCuration },
      }),
    });
    const app = await world.app({ ...curator("app"), ...curator("other") }, { trusted: true });
    const other = await app.sibling("other", { path: "other" });
    await Promise.all([app.ready(), other.ready()]);
    const first = await app.repository.commit(curator("other", "destroy"));
    expect(await other.refresh()).toMatchObject({ revision: first });
    expect(await app.status({ revision: first })).toHaveProperty("sameObjectsAs");

    await app.repository.git("switch", "--create", "next");
    const second = await app.repository.commit(curator("app", "destroy"));
    await app.repository.git("switch", "main");
    const { stdout } = await run(app, "plan", "--ref", "next");
    expect(stdout).toContain("Plan: 1 to destroy.");
    expect(stdout).not.toContain("until it is approved");
    await app.repository.git("merge", "next");
    expect(await app.refresh()).toMatchObject({ revision: second });
  });

  test("notes a Subscription that was already failing, unless it is named or the change concerns it", async () => {
    const app = await world.app({
      ...configMapFiles(1),
      "unreadable/a.yaml": "kind: [",
      "rejected/a.yaml": yaml({ ...configMap("bad"), datum: {} }),
      "rejected/b.yaml": yaml(configMap("late", undefined, { annotations: { "fleetsync.io/wave": "2" } })),
    });
    const broken = await Promise.all(["unreadable", "rejected"].map((path) => app.sibling(path, { path })));
    await app.ready();
    for (const each of broken)
      await eventually(async () => expect(JSON.stringify((await each.status()).conditions)).toContain("a.yaml"));
    const plan = (...args) => run(app, "plan", "--dir", app.repository.path, ...args);
    app.repository.write({ "app/new.yaml": yaml(configMap("new")) });
    const [all, named] = await Promise.all([plan(), plan("rejected")]);
    expect(all, all.stdout).toMatchObject({ status: 1, stdout: expect.stringMatching(/^Plan: 1 to create\.\n/) });
    expect(all.stdout.match(/was already failing/g)).toHaveLength(2);
    expect(named.status).toBe(2);

    app.repository.write({ "rejected/c.yaml": yaml(configMap("added")) });
    expect((await plan()).status).toBe(2);
  });

  test("exits above 1 for whatever goes wrong, and names it", async () => {
    const app = await world.app(configMapFiles(1));
    await app.ready();
    app.repository.write({ "app/bad.yaml": yaml({ ...configMap("bad"), datum: {} }) });
    const results = await Promise.all([
      run(app, "plan", "--dir", app.repository.path),
      run(app, "plan", "--ref", "absent"),
      run(app, "plan", "absent"),
      run(app, "plan", "--reff"),
    ]);
    expect(results.map(({ status }) => status)).toEqual([2, 2, 2, 2]);
    expect(results.map(({ stdout, stderr }) => stdout + stderr)).toEqual([
      expect.stringMatching(/x fail ConfigMap .*app\/bad.yaml:1.*datum/),
      expect.stringMatching(/nothing would be applied: .*absent/),
      expect.stringContaining("there is no Subscription"),
      expect.stringContaining("unknown option"),
    ]);
  });
});

test("rollback pins the last good revision that differs, and unpins again", async () => {
  const web = (image) => ({ "app/web.yaml": yaml(deployment("web", { image })) });
  const image = async () => (await app.get("apps/v1 Deployment", "web")).spec.template.spec.containers[0].image;
  const app = await world.app(web("example/app:1"));
  await app.condition("Healthy", { status: "True" });
  expect((await run(app, "rollback", "app")).stderr).toContain("no earlier good revision");
  for (const files of [web("example/app:2"), { "README.md": "elsewhere" }]) {
    const { revision } = await app.push(files);
    await eventually(async () => expect((await app.status()).history[0].revision).toBe(revision));
  }
  await app.push(web("example/failing"));

  for (const expected of ["example/app:2", "example/app:1"]) {
    expect((await run(app, "rollback", "app")).status).toBe(0);
    const pinned = (await app.subscription()).metadata.annotations[`${ocm}/git-desired-commit`];
    await app.ready(pinned);
    await app.condition("Healthy", { status: "True" });
    expect(await image()).toBe(expected);
  }
  await run(app, "rollback", "app", "--unpin");
  await eventually(async () => expect(await image()).toBe("example/failing"));
});
