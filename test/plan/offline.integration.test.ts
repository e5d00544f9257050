import { once } from "node:events";
import { symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { create } from "tar";
import { expect, onTestFinished, test } from "vitest";
import { otherControllers } from "../../src/library/other-controllers.ts";
import { Repository } from "../../src/sandbox/repository.ts";
import { planOffline } from "../../src/subscription/plan/offline/offline.ts";
import { hasChanges, hasErrors } from "../../src/subscription/plan/plan.ts";
import { fleetsync } from "../support/cli.ts";
import { channel, claim, configMap, ocm, subscription, yaml } from "../support/manifests.ts";
import { encrypt } from "../support/sops.ts";
import {
  app,
  canaries,
  clusters,
  everywhere,
  file,
  local,
  onBoth,
  selfManaged,
  system,
  useRepositories,
  web,
} from "./repositories.ts";
import { changeTo, planOf, rows, withLabels } from "./support.ts";

const { scratch, repositoryWith, plan, snapshotFile } = useRepositories();

test("a removed child is held, with its objects; where no Subscription declares it, it is deleted", async () => {
  const objects = ["c0", "c1", "c2"].map((name) => `ConfigMap ${system}/${name} on east, west`);
  const managed = await plan({ ...selfManaged, ...web }, { "hub/web.yaml": null, web: null });
  expect(rows(managed.plans)).toEqual(["self hub hold web"]);
  expect(changeTo(managed.plans, "self", "web").cascade.objects.toSorted()).toEqual(objects);
  const byHand = await plan(web, { "hub/web.yaml": null, web: null });
  expect(rows(byHand.plans)).toEqual(["the hub's files hub delete web"]);
  expect(byHand.plans[0].groups[0].changes[0].cascade.objects.toSorted()).toEqual(objects);
});

test("a Subscription that moves its own folder cannot follow, and one whose settings alternate is an error", async () => {
  const self = (path) => app("self", local, { path });
  const before = { "hub/self.yaml": self("hub/a"), "hub/a/self.yaml": self("hub/a") };
  const moved = await plan({ "hub/a/self.yaml": self("hub/a") }, { "hub/a": null, "hub/b/self.yaml": self("hub/b") });
  expect(planOf(moved.plans, "self").error).toMatch(/hub\/a/);
  const alternating = await plan(
    { ...before, "hub/self.yaml": null },
    { "hub/a/self.yaml": self("other"), "other/self.yaml": self("hub/a") },
  );
  expect(planOf(alternating.plans, "self").error).toMatch(/without end/);
});

test("stages and dependencies are named, and a paused parent gives its children nothing", async () => {
  const annotations = { "fleetsync.io/rollout-canary": "tier=canary", "fleetsync.io/depends-on": "self" };
  const staged = { ...selfManaged, ...web, "hub/web.yaml": app("web", everywhere, { annotations }) };
  const { plans } = await plan(staged, { "web/n.yaml": yaml(configMap("n")) });
  expect(planOf(plans, "web").stages).toEqual([
    { name: "canary", clusters: ["east"] },
    { name: "rest", clusters: ["west"] },
  ]);
  expect(planOf(plans, "web").notes).toEqual([expect.stringMatching(/until Subscription .*\/self is Ready/)]);

  const paused = { "hub/self.yaml": app("self", local, { path: "hub", labels: { "subscription-pause": "true" } }) };
  expect(rows((await plan({ ...paused, ...canaries }, web)).plans)).toEqual(["self hub change web"]);
});

test("a failure that was there before is no error of the change", async () => {
  const broken = { ...web, "web/c0.yaml": "kind: [" };
  const { plans } = await plan(broken, { "README.md": "words" });
  expect([planOf(plans, "web").alreadyFailing, plans.some(hasErrors)]).toEqual([true, false]);
  expect((await plan(web, broken)).plans.some(hasErrors)).toBe(true);
  const repaired = await plan({ ...web, "hub/web.yaml": "kind: [" }, web);
  expect(repaired.plans).toMatchObject([{ unchecked: expect.stringMatching(/at main: hub\/web.yaml/) }]);
  expect(planOf((await plan(broken, web)).plans, "web").unchecked).toMatch(/no deletion shows.* at main/);
});

test("what a new Subscription declares of the hub's files is created once", async () => {
  const none = { "hub/channel.yaml": null, "hub/clusters.yaml": null, "README.md": "words" };
  const hub = { "hub/channel.yaml": file(channel("source", "https://git.invalid/platform.git")), ...selfManaged };
  expect(rows((await plan(none, hub)).plans)).toEqual(["self hub create self", "self hub create source"]);

  const team = { "hub/team.yaml": app("team", local), "team/c.yaml": file(configMap("values")) };
  const { plans } = await plan(selfManaged, team, { hubPath: ["hub", "team"] });
  expect(rows(plans)).toEqual(["self hub create team", "team hub create values"]);
});

test("a deleted Subscription whose source cannot be read is not checked, however it is deleted", async () => {
  const other = { "hub/other.yaml": file(channel("other", "http://127.0.0.1:1/other.git")) };
  const far = file(subscription("far", "other", { path: "far", spec: { placement: everywhere } }));
  const child = { ...other, "hub/team.yaml": app("team", local), "team/far.yaml": far };
  for (const [before, after] of [
    [{ ...other, ...selfManaged, "hub/far.yaml": far }, { "hub/far.yaml": null }],
    [child, { "hub/team.yaml": null }],
  ]) {
    const repository = await repositoryWith(before);
    await repository.git("remote", "add", "origin", "https://git.invalid/platform.git");
    repository.write(after);
    const options = { dir: repository.path, against: "main", hubPath: ["hub"], controllers: otherControllers };
    const { plans } = await planOffline(options);
    expect(planOf(plans, "far").unchecked).toMatch(/^what goes with it is not listed.*other\.git/);
  }
});

test("it says which Subscriptions depend on the branch that the change is taken to be for", async () => {
  const annotations = { [`${ocm}/git-branch`]: "main" };
  const repository = await repositoryWith({ ...web, "hub/web.yaml": app("web", local, { annotations }) });
  await repository.git("branch", "target");
  repository.write({ "web/c0.yaml": null });
  const options = { dir: repository.path, hubPath: ["hub"], controllers: otherControllers };
  const noteOf = async (more) => (await planOffline({ ...options, ...more })).notes.find((each) => /--base/.test(each));
  expect(await noteOf({ against: "target" })).toMatch(/branch target, so it does not reach .*web \(main\)/);
  expect(await noteOf({ against: "HEAD" })).toMatch(/which branch the change is for/);
  expect(await noteOf({ against: "target", base: "main" })).toBeUndefined();
});

test("it warns when the change is behind --against, or may be", async () => {
  const repository = await repositoryWith(web);
  await repository.git("branch", "old");
  await repository.commit({ "web/new.yaml": yaml(configMap("new")) });
  await repository.git("switch", "--quiet", "old");
  await repository.commit({ "README.md": "words" });
  const options = { dir: repository.path, against: "main", hubPath: ["hub"], controllers: otherControllers };
  const behind = await planOffline(options);
  expect(rows(behind.plans)).toEqual(onBoth("web * delete new"));
  expect(behind.notes[0]).toMatch(/^the working copy is behind main, .* deleted or undone.*; merge or rebase/);
  expect((await planOffline({ ...options, ref: "old" })).notes[0]).toMatch(/^old is behind main/);

  const shallow = join(scratch.path, "shallow");
  await repository.git("clone", "--quiet", "--depth=1", "--no-single-branch", `file://${repository.path}`, shallow);
  await repository.git("-C", shallow, "remote", "set-url", "origin", "https://git.invalid/platform.git");
  expect((await planOffline({ ...options, dir: shallow })).notes[0]).toMatch(/too shallow .* behind main/);

  await repository.git("merge", "--quiet", "main");
  await repository.commit({ "README.md": "more words" });
  const merged = await planOffline(options);
  expect([rows(merged.plans), merged.notes.filter((note) => note.includes("behind"))]).toEqual([[], []]);
});

test("a snapshot in the working copy may not be a link that leads out of it", async () => {
  const { path: dir } = await repositoryWith(web);
  const outside = snapshotFile({ clusters: [] });
  writeFileSync(join(dir, "own.yaml"), yaml({ format: 1, clusters: [] }));
  for (const [name, target] of Object.entries({ file: outside, folder: scratch.path, inside: "own.yaml" }))
    symlinkSync(target, join(dir, name));
  const options = { dir, against: "main", hubPath: ["hub"], controllers: otherControllers };
  const planWith = (name) => planOffline({ ...options, clusters: join(dir, name) });
  await expect(planWith("file")).rejects.toThrow(/leads out of the repository/);
  await expect(planWith(`folder/${basename(outside)}`)).rejects.toThrow(/leads out of the repository/);
  expect(rows((await planWith("inside")).plans)).toEqual([]);
});

test("a working copy that no Channel is known to read is an error if it has their folders", async () => {
  const repository = await repositoryWith(web);
  const options = { dir: repository.path, against: "main", hubPath: ["hub"], controllers: otherControllers };
  repository.write({ "web/c0.yaml": null });
  await repository.git("remote", "add", "origin", "https://git.invalid/fork.git");
  await expect(planOffline(options)).rejects.toThrow(/git remote add/);
  await repository.git("remote", "add", "upstream", "git@git.invalid:platform.git");
  expect(rows((await planOffline(options)).plans)).toEqual(onBoth("web * delete c0"));
});

test("a pinned Subscription stays at its tag, and moves with it", async () => {
  const pinned = (tag) => ({ "hub/web.yaml": app("web", local, { annotations: { [`${ocm}/git-tag`]: tag } }) });
  const repository = await repositoryWith({ ...web, ...pinned("v1") });
  await repository.git("tag", "--annotate", "--message=first", "v1");
  await repository.commit({ "web/c0.yaml": null });
  await repository.git("tag", "v2");
  await repository.commit({ "web/c1.yaml": null });
  const options = { dir: repository.path, hubPath: ["hub"], controllers: otherControllers };
  expect(rows((await planOffline({ ...options, against: "main~2" })).plans)).toEqual([]);
  await repository.commit(pinned("v2"));
  expect(rows((await planOffline({ ...options, against: "HEAD^", ref: "main" })).plans)).toEqual([
    "the hub's files hub change web",
    "web hub delete c0",
  ]);
});

test("a chart's version and values show in its objects, and its repository is asked only then", async () => {
  const archives = {};
  for (const version of ["1.0.0", "2.0.0"]) {
    const folder = await Repository.create(join(scratch.path, `chart-${version}`));
    folder.write({
      "db/Chart.yaml": yaml({ apiVersion: "v2", name: "db", version }),
      "db/templates/c.yaml": yaml(configMap("db", { version: "{{ .Chart.Version }}", size: "s{{ .Values.size }}" })),
    });
    archives[`/db-${version}.tgz`] = await create({ gzip: true, cwd: folder.path }, ["db"]).concat();
  }
  const db = ["1.0.0", "2.0.0"].map((version) => ({ name: "db", version, urls: [`db-${version}.tgz`] }));
  const requests = [];
  const server = createServer(({ url }, response) => {
    requests.push(url);
    response.end(archives[url] ?? yaml({ apiVersion: "v1", entries: { db } }));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const files = (version, size) => ({
    "hub/db.yaml": file(
      channel("charts", url, { type: "HelmRepo" }),
      subscription("db", "charts", {
        annotations: { "fleetsync.io/values-from": "configmap/sizes, secret/on-the-hub" },
        spec: { name: "db", packageFilter: { version }, placement: everywhere },
      }),
      configMap("sizes", { "values.yaml": `size: ${size}` }),
    ),
  });
  const before = { ...selfManaged, ...files("1.0.0", 1) };
  expect((await plan(before, { "README.md": "words" })).plans.some(hasChanges)).toBe(false);
  expect(requests).toEqual([]);
  const upgraded = (await plan(before, files("2.0.0", 1))).plans;
  expect(changeTo(upgraded, "db", "db")?.fields, JSON.stringify(upgraded)).toEqual([
    { path: "data.version", before: "1.0.0", after: "2.0.0" },
  ]);
  const { plans, notes } = await plan(before, files("1.0.0", 2));
  expect(changeTo(plans, "db", "db").fields).toEqual([{ path: "data.size", before: "s1", after: "s2" }]);
  expect(notes.join()).toMatch(/values that .*db/);
  expect(planOf((await plan(before, files("3.0.0", 1))).plans, "db").error).toMatch(/no version of db matches/);
  server.close().closeAllConnections();
  expect(planOf((await plan(before, files("2.0.0", 1))).plans, "db").unchecked).toMatch(/without the hub's/);
});

test("encrypted files show as changed without a key", async () => {
  const secret = (name, stringData) => yaml({ apiVersion: "v1", kind: "Secret", metadata: { name }, stringData });
  const files = (password) => ({
    "web/login.yaml": encrypt("login.yaml", secret("login", { password }), { only: "^stringData$" }),
    "web/whole.yaml": encrypt("whole.yaml", secret("whole", { password })),
    "web/built/kustomization.yaml": yaml({
      secretGenerator: [{ name: "env", envs: ["app.env"], options: { disableNameSuffixHash: true } }],
    }),
    "web/built/app.env": encrypt("app.env", `PASSWORD=${password}\n`),
  });
  const annotations = { "fleetsync.io/sops-secret": "keys" };
  for (const to of [local, withLabels({ tier: "main" })]) {
    const before = { ...files("first-secret"), "hub/web.yaml": app("web", to, { annotations }) };
    expect(rows((await plan(before, {})).plans)).toEqual([]);
    const { plans, notes } = await plan(before, files("second-secret"));
    expect(rows(plans).map((row) => row.split(" ").slice(2).join(" "))).toEqual([
      "change encrypted-web-whole-yaml",
      "change env",
      "change login",
    ]);
    expect(changeTo(plans, "web", "login").fields).toEqual([{ path: "data.password", before: "***", after: "***" }]);
    expect(notes.join()).toMatch(/encrypted values of .*web/);
  }
});

test("a snapshot gives clusters, labels, claims, kinds and trust, and Git's labels can still go", async () => {
  const snapshot = snapshotFile({
    hub: { flags: { trustedNamespace: [system, "team"] } },
    clusters: [
      { name: "east", labels: { tier: "canary", zone: "a" }, claims: { region: "eu" }, kinds: "few" },
      { name: "south", labels: { tier: "canary" }, claims: { region: "za" }, kinds: "few" },
    ],
    kinds: { few: { v1: { namespaced: ["ConfigMap"] } } },
  });
  const options = { namespace: "team", annotations: { "fleetsync.io/substitute": "true" } };
  const region = (text) => yaml(configMap("region", { region: `${text} \${cluster.claims.region}` }));
  const before = {
    ...selfManaged,
    "hub/web.yaml": app("web", withLabels({ tier: "canary" }), options),
    "web/region.yaml": region("in"),
  };
  const after = { "web/region.yaml": region("at"), "web/d.yaml": yaml(claim("d")), "hub/clusters.yaml": clusters() };
  const { plans, notes } = await plan(before, after, { clusters: snapshot });
  expect(rows(plans)).toEqual([
    "self hub change east",
    "self hub change west",
    "web east delete region",
    "web south change region",
    "web south fail d",
  ]);
  expect(changeTo(plans, "self", "east").fields).toEqual([{ path: "metadata.labels.tier", before: "canary" }]);
  expect(changeTo(plans, "web", "region").fields).toEqual([{ path: "data.region", before: "in za", after: "at za" }]);
  expect(notes.join()).toMatch(/which kinds are served by west/);
});

test.each([
  [{ against: "absent" }, {}, /--against "absent" is not in this working copy/],
  [{ hubPath: ["absent"] }, {}, /--hub-path "absent" is in neither revision/],
  [{ hubPath: ["web"] }, {}, /no Channel under --hub-path web/],
  [{ subscription: "a/b" }, {}, /no Subscription a\/b/],
  [{ dir: scratch.path }, {}, /has no \.git/],
  [{}, { "hub/bad.yaml": yaml(subscription("bad", "source")) }, /hub\/bad.yaml:1: .*no namespace/],
  [{}, { "hub/bad.yaml": file(subscription("bad", 7)) }, /hub\/bad.yaml:1: .*spec.channel is invalid/],
  [{ clusters: snapshotFile({ clusters: [{ name: "a", lables: {} }] }) }, {}, /clusters.0 is invalid.*lables/],
  [{ clusters: snapshotFile({ clusters: [{ name: "a", kinds: "x" }] }) }, {}, /kinds has no entry "x"/],
  [{ clusters: snapshotFile({ clusters: [{ name: "a" }, { name: "a" }] }) }, {}, /clusters has "a" twice/],
  [
    {},
    { "hub/web.yaml": app("web", { clusterSelector: { matchLabel: { tier: "canary" } } }) },
    /hub\/web.yaml:1: .*spec.placement.clusterSelector.matchLabel is an unknown field/,
  ],
  [{ clusters: snapshotFile("format: 1\nclusters: [") }, {}, /\.yaml:\d+: /],
])("bad input is named: %j %j", async (options, after, message) => {
  await expect(plan(web, after, options)).rejects.toThrow(message);
});

test("the command needs no kubeconfig, says what it could not know, and exits as a plan with a cluster does", async () => {
  const repository = await repositoryWith(web);
  await repository.git("worktree", "add", "--quiet", "-b", "next", `${repository.path}-next`);
  const cwd = `${repository.path}-next`;
  const run = (...args) => fleetsync(["plan", ...args], { cwd, env: { KUBECONFIG: "/absent", HOME: scratch.path } });
  const offline = () => run("--offline", "--against", "main", "--hub-path", "hub");
  expect(await offline()).toMatchObject({ status: 0, stdout: expect.stringMatching(/not known offline: .*drifted/) });
  writeFileSync(join(cwd, "web/n.yaml"), yaml(configMap("n")));
  expect(await offline()).toMatchObject({ status: 1, stdout: expect.stringContaining("Plan: 2 to create.") });
  writeFileSync(join(cwd, "web/n.yaml"), "kind: [");
  expect(await offline()).toMatchObject({ status: 2, stdout: expect.stringContaining("web/n.yaml") });
  expect(await run("--against", "main")).toMatchObject({ status: 2, stderr: expect.stringContaining("--offline") });
});
