import { execFileSync } from "node:child_process";
import { createHmac } from "node:crypto";
import { describe, expect, test } from "vitest";
import { gitHttpBackend } from "../../src/sandbox/git-server.ts";
import { gitEnvironment } from "../../src/sandbox/repository.ts";
import { eventually } from "../support/eventually.ts";
import { channel, configMap, configMapFiles, ocm, subscription, yaml } from "../support/manifests.ts";
import { App, useWorld } from "../support/world.ts";
import { basic } from "./support/fixtures.ts";
import { chartRepositoryFiles, requiring, serve } from "./support/servers.ts";

const world = useWorld(({ folder }) => ({ listen: "127.0.0.1:0", localRoot: [`${folder}/repos`] }));
const secret = (name, stringData, namespace) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, namespace },
  stringData,
});
const file = (name) => ({ [`app/${name}.yaml`]: yaml(configMap(name)) });
const head = (repository) => repository.git("rev-parse", "HEAD");

async function appOf(objects, repository) {
  const app = new App(world, await world.namespace(), "app", repository);
  await app.apply(...objects);
  return app;
}

describe("credentials", () => {
  test("come from the Channel's namespace, take effect as they change, and are never shown", async () => {
    let token = "first-token";
    const backend = gitHttpBackend(world.git.root);
    const host = await serve((request, response) =>
      request.headers.authorization === basic("ann", token)
        ? backend(request, response)
        : response.writeHead(401).end(),
    );
    const repository = await world.repository(file("a"));
    const login = (accessToken, namespace) => secret("login", { user: "ann", accessToken }, namespace);
    const other = await world.namespace();
    await world.apply([login(token, other)]);
    const app = await appOf([
      channel("source", `${host.url}/${repository.name}`, { secretRef: { name: "login", namespace: other } }),
      subscription("app", "source", { path: "app" }),
    ]);
    expect(await app.notReady("InvalidChannel")).toContain("not in the Channel's namespace");
    expect(host.requests).toEqual([]);
    await app.apply(login(token));
    await app.ready(await head(repository));

    token = "second-token";
    const commit = await repository.commit(file("b"));
    await app.apply(login(token));
    await app.ready(commit);
    await app.apply(login("wrong-token"));
    expect(await app.notReady("FetchFailed")).toContain("HTTP 401");
    expect(await app.names()).toEqual(["a", "b"]);
    const shown = world.hubLog() + (await app.kubectl("get", "appsub,appsubstatus,events", "-o", "yaml"));
    for (const value of ["first-token", "second-token", "wrong-token"])
      for (const form of [value, basic("ann", value).slice(6)]) expect(shown).not.toContain(form);
  });

  test("are not lent to another tenant as its secondary Channel", async () => {
    const repository = await world.repository(file("a"));
    const owner = await appOf([
      secret("login", { accessToken: "t" }),
      channel("private", repository.url, { secretRef: { name: "login" } }),
    ]);
    const app = await appOf([
      channel("source", `${repository.url}-absent`),
      subscription("app", "source", { spec: { secondaryChannel: `${owner.namespace}/private` } }),
    ]);
    await app.notReady("ChannelForbidden");
    expect(world.git.seen(repository.name, "greeting")).toEqual([]);
    await owner.kubectl("annotate", `channels.${ocm}/private`, `fleetsync.io/allowed-namespaces=${app.namespace}`);
    await app.ready(await head(repository));
  });
});

describe("revisions", () => {
  test("a range, a tag and a commit are followed, and a bad one prunes nothing", async () => {
    const repository = await world.repository(file("a"));
    const commits = [await head(repository)];
    for (const [name, tag] of [
      ["b", "v1.0.0"],
      ["c", "v1.1.0"],
      ["d", "v2.0.0"],
    ]) {
      commits.push(await repository.commit(file(name)));
      await repository.git("tag", "-a", tag, "-m", "release");
    }
    const app = await world.app({}, { repository, annotations: { "fleetsync.io/git-semver": ">=1.0, <2.0" } });
    await app.ready(commits[2]);
    await app.annotate(`${ocm}/git-tag=v1.0.0`);
    await app.ready(commits[1]);
    await app.annotate(`${ocm}/git-desired-commit=${commits[0].slice(0, 8)}`);
    expect(await app.notReady("InvalidSubscription")).toContain("full id");
    expect(await app.names()).toEqual(["a", "b"]);
    await app.annotate(`${ocm}/git-desired-commit=${commits[0].toUpperCase()}`);
    await app.ready(commits[0]);
    expect(await app.names()).toEqual(["a"]);
  });

  test("filterRef gives the path and the branch, and is watched", async () => {
    const repository = await world.repository({ ...file("a"), "other/x.yaml": yaml(configMap("x")) });
    const first = await head(repository);
    await repository.git("branch", "old");
    const second = await repository.commit(file("b"));
    const spec = { packageFilter: { filterRef: { name: "filter" } } };
    const app = await appOf([channel("source", repository.url), subscription("app", "source", { spec })]);
    expect(await app.notReady("InvalidSubscription")).toContain("filterRef");
    await app.apply(configMap("filter", { path: "app", branch: "old" }));
    await app.ready(first);
    await app.apply(configMap("filter", { path: "app" }));
    await app.ready(second);
    expect(await app.names()).toEqual(["a", "b", "filter"]);
  });

  test("manual-refresh-time on a Channel that is off refreshes all its Subscriptions with one check", async () => {
    const app = await world.app(
      { ...file("a"), "other/x.yaml": yaml(configMap("x")) },
      { channel: { annotations: { [`${ocm}/reconcile-rate`]: "off" } } },
    );
    const sibling = await app.sibling("sibling", { path: "other" });
    await Promise.all([app.ready(), sibling.ready()]);
    const checks = () => world.git.seen(app.repository.name, "refs").length;
    const before = checks();
    const commit = await app.repository.commit(file("b"));
    await app.kubectl("annotate", `channels.${ocm}/source`, `${ocm}/manual-refresh-time=now`);
    await Promise.all([app.ready(commit), sibling.ready(commit)]);
    expect(checks()).toBe(before + 1);
  });

  test("a commit to a local repository arrives with no poll", async () => {
    const repository = await world.repository(file("a"));
    const app = await appOf([channel("source", repository.path), subscription("app", "source", { path: "app" })]);
    await app.ready();
    await app.ready(await repository.commit(file("b")));
  });
});

test("a secondary Channel stands in for a primary that is down, but never takes the cluster back", async () => {
  const primary = await world.repository(configMapFiles(4));
  const mirror = await world.repository();
  const replicate = () => mirror.git("fetch", "--quiet", "--update-head-ok", primary.path, "+main:main");
  const commitAt = async (year, changes) => {
    await primary.commit(changes);
    const env = { ...gitEnvironment(), GIT_COMMITTER_DATE: `${year}-01-01T00:00:00Z` };
    execFileSync("git", ["commit", "--quiet", "--amend", "--no-edit"], { cwd: primary.path, env });
    return head(primary);
  };
  await replicate();
  const applied = await commitAt(2090, file("newer"));
  const app = await appOf([
    channel("source", primary.url),
    channel("mirror", mirror.url),
    subscription("app", "source", {
      path: "app",
      annotations: { [`${ocm}/git-branch`]: "main" },
      spec: { secondaryChannel: "mirror" },
    }),
  ]);
  await app.ready(applied);

  await primary.git("branch", "--move", "main", "renamed");
  await app.refresh();
  await app.notReady("RevisionNotFound");
  expect(world.git.seen(mirror.name, "greeting")).toEqual([]);
  await primary.git("branch", "--move", "renamed", "main");

  world.git.intercept = ({ repository }, response) => repository === primary.name && response.writeHead(503).end();
  await world.restartHub();
  expect(await app.notReady("FetchFailed")).toMatch(/HTTP 503.*mirror: its commit \w+ is older than/);
  expect(await app.names()).toContain("newer");

  const mirrored = await commitAt(2091, file("newest"));
  await replicate();
  await app.refresh();
  await app.ready(mirrored);
  await eventually(async () => expect(await app.kubectl("get", "events")).toMatch(/Warning +SecondaryChannel/));

  world.git.intercept = undefined;
  const latest = await commitAt(2092, file("last"));
  await app.refresh();
  await app.ready(latest);
});

test("a HelmRepo Channel's chart is installed, upgraded within its range, and kept when nothing matches", async () => {
  const chartRepository = chartRepositoryFiles();
  const template = yaml(configMap("web", { version: "{{ .Chart.Version }}", colour: "{{ .Values.colour }}" }));
  const publish = (name, version) =>
    chartRepository.publish(
      name,
      version,
      { "values.yaml": "colour: red", "templates/a.yaml": template },
      { keywords: ["edge"] },
    );
  for (const version of ["1.0.0", "2.0.0"]) publish("web", version);
  publish("other", "1.0.0");
  const { url } = await serve(requiring(basic("ann", "pw"), chartRepository.handler));
  const following = (version) =>
    subscription("app", "source", {
      path: "ignored",
      spec: {
        name: "web",
        packageFilter: { version, labelSelector: { matchLabels: { edge: "true" } } },
        packageOverrides: [{ packageName: "web", packageOverrides: [{ path: "spec", value: { colour: "blue" } }] }],
      },
    });
  const app = await appOf([
    secret("login", { user: "ann", password: "pw" }),
    channel("source", url, { type: "HelmRepo", secretRef: { name: "login" } }),
    following(">=1.0, <2.0"),
  ]);
  const data = async () => (await app.get("ConfigMap", "web"))?.data;
  await app.ready();
  expect(await data()).toEqual({ version: "1.0.0", colour: "blue" });

  const digest = publish("web", "1.1.0");
  await app.refresh();
  await app.ready(`web:1.1.0@${digest.slice(0, 16)}`);

  await app.apply(following("3.x"));
  expect(await app.notReady("RevisionNotFound")).toContain("no version of web matches");
  expect(await data()).toEqual({ version: "1.1.0", colour: "blue" });

  await world.stopHub();
  await app.kubectl("delete", "configmap", "web");
  await world.startHub();
  await eventually(async () => expect(await data()).toEqual({ version: "1.1.0", colour: "blue" }));
});

test("a Channel of type Namespace is reported as unsupported", async () => {
  const type = "Namespace";
  const app = await appOf([channel("source", "anywhere", { type }), subscription("app", "source")]);
  expect(await app.notReady("UnsupportedChannel")).toContain(`type ${type}, which is unsupported`);
});

describe("webhooks", () => {
  const enabled = { [`${ocm}/webhook-enabled`]: "true" };
  const post = async (body, headers = {}, options = {}) => {
    const request = { method: "POST", body, headers: { "X-GitHub-Event": "push", ...headers }, ...options };
    const response = await fetch(`${world.hub.url}/webhook`, request);
    await response.text();
    return response.status;
  };
  const push = ({ url }, key, event = "push") => {
    const body = JSON.stringify({ repository: { clone_url: `${url}.git` } });
    const signature = key && {
      "X-Hub-Signature-256": `sha256=${createHmac("sha256", key).update(body).digest("hex")}`,
    };
    return post(body, { ...signature, "X-GitHub-Event": event });
  };

  test("with a secret set, only a signed push is followed, and only by Channels that opted in", async () => {
    const off = { [`${ocm}/reconcile-rate`]: "off" };
    const annotations = { ...enabled, ...off, [`${ocm}/webhook-secret`]: "hook" };
    const app = await world.app(file("a"), { channel: { annotations } });
    const { repository } = app;
    const bystander = await world.app({}, { repository, channel: { annotations: off } });
    const first = await head(repository);
    await Promise.all([app.ready(first), bystander.ready(first)]);
    const checks = () => world.git.seen(repository.name, "refs").length;
    const before = checks();
    const commit = await repository.commit(file("b"));

    expect([await push(repository), await push(repository, "one")]).toEqual([401, 401]);
    await app.apply(secret("hook", { secret: "one\n" }));
    await eventually(async () => expect(await push(repository, "one", "ping")).toBe(200));
    await app.apply(secret("hook", { secret: "two" }));
    await eventually(async () => expect(await push(repository, "two", "ping")).toBe(200));
    expect([await push(repository), await push(repository, "one")]).toEqual([401, 401]);
    expect(await push({ url: `${repository.url}-other` }, "two")).toBe(200);

    expect(await push(repository, "two")).toBe(200);
    await app.ready(commit);
    expect(checks()).toBe(before + 1);
    expect((await bystander.status()).revision).toBe(first);
  });

  test("a burst is coalesced, and its last push is not lost", async () => {
    const app = await world.app(file("a"), { channel: { annotations: enabled } });
    await app.ready();
    expect(new Set(await Promise.all(Array.from({ length: 50 }, () => push(app.repository))))).toEqual(new Set([200]));
    const commit = await app.repository.commit(file("b"));
    await push(app.repository);
    await app.ready(commit);
    expect(world.git.seen(app.repository.name, "refs").length).toBeLessThan(15);
  });

  test("polling goes on when no webhook comes", async () => {
    const app = await world.app(file("a"), { channel: { annotations: { ...enabled, "fleetsync.io/schedule": "1s" } } });
    await app.ready();
    await app.ready(await app.repository.commit(file("b")));
  });

  test("bad requests are refused", async () => {
    const huge = Buffer.alloc(6 * 1024 * 1024, " ");
    expect([
      await post(undefined, {}, { method: "GET" }),
      await post("{}", { "X-GitHub-Event": "" }),
      await post("{"),
      await post(huge),
      await post(new Blob([huge]).stream(), {}, { duplex: "half" }),
    ]).toEqual([405, 400, 400, 413, 413]);
  });
});
