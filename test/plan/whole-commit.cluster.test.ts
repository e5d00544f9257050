import { expect, test } from "vitest";
import { otherControllers as controllers } from "../../src/library/other-controllers.ts";
import { planSubscriptions } from "../../src/subscription/plan/planner.ts";
import { eventually } from "../support/eventually.ts";
import { startGitHost } from "../support/git-host.ts";
import { channel, configMap, configMapFiles, crd, subscription, yaml } from "../support/manifests.ts";
import { App, useWorld } from "../support/world.ts";
import { planOf, rows } from "./support.ts";

// As `fleetsync run` does, so that the hub has a Lease.
const world = useWorld({ standsBack: true });
const plan = (options) => planSubscriptions(world.admin, { controllers, ...options });
const child = (name, path, options) => ({
  [`app/${name}.yaml`]: yaml(subscription(name, "source", { path, ...options })),
});

test("a Subscription that has never synced is planned with the hub's trust, or with the flags given", async () => {
  const files = { "app/kind.yaml": yaml(crd(`${world.unique()}.example.com`, "Widget")) };
  const paused = { labels: { "subscription-pause": "true" } };
  const [trusted, tenant] = await Promise.all([true, false].map((is) => world.app(files, { trusted: is, ...paused })));
  await trusted.status({ message: "Paused" });
  const actionFor = async ({ namespace }, options) => rows(await plan({ namespace, ...options }))[0].split(" ")[2];
  expect([await actionFor(trusted), await actionFor(tenant)]).toEqual(["create", "fail"]);
  const given = await world.fleetsync("plan", "-n", tenant.namespace, "--trusted-namespace", tenant.namespace);
  expect(given).toMatchObject({ status: 1, stdout: expect.stringContaining("+ create CustomResourceDefinition") });
});

test("a plan of one Subscription follows its parent, and may be of one that the commit adds", async () => {
  const app = await world.app({ ...child("ledger", "first"), ...configMapFiles(2, "first") });
  const { namespace, repository } = app;
  const ledger = new App(world, namespace, "ledger", repository);
  await app.ready();
  const { revision } = await eventually(() => ledger.ready().then(() => ledger.status()));
  repository.write({
    first: null,
    ...configMapFiles(3, "second"),
    ...child("ledger", "second"),
    ...child("audit", "audit", { annotations: { "fleetsync.io/depends-on": "ledger, absent" } }),
    "audit/a.yaml": yaml(configMap("a")),
  });
  const planFor = (name) => plan({ subscription: `${namespace}/${name}`, dir: repository.path });
  expect(rows(await planFor("ledger"))).toEqual(["ledger hub create c2"]);
  const added = await planFor("audit");
  expect(rows(added)).toEqual(["audit hub create a"]);
  expect(added[0].notes.slice(1)).toEqual([
    expect.stringMatching(/until Subscription .*\/ledger is Ready \(.*depends-on\)$/),
    expect.stringMatching(/until Subscription .*\/absent is Ready .*does not exist/),
  ]);
  expect(rows(await planFor("app"))).toHaveLength(4);
  await expect(planFor("other")).rejects.toThrow(/no Subscription/);

  const workingNotes = async () => (await planFor("app"))[0].notes.filter((note) => note.includes("behind"));
  expect(await workingNotes()).toEqual([]);
  await repository.git("switch", "--quiet", "--create", "amended");
  await repository.git("commit", "--quiet", "--amend", "--message", "Another history");
  expect(await workingNotes()).toEqual([expect.stringContaining(`is behind ${revision.slice(0, 10)}`)]);
  await repository.git("switch", "--quiet", "main");

  // At a given revision it keeps the path that its parent has since changed.
  await app.pause();
  await repository.commit({});
  const alone = await plan({ subscription: `${namespace}/ledger`, revision });
  expect(alone).toMatchObject([{ to: revision, error: undefined }]);
});

test("a commit that points a Channel at another server does not get its credentials sent there", async () => {
  const other = await startGitHost(world.git.root);
  const logins = { own: [], other: [] };
  const asksForLogin =
    (seen) =>
    (_request, response, { headers }) => {
      if (headers.authorization) return void seen.push(headers.authorization);
      response.writeHead(401, { "WWW-Authenticate": "Basic" }).end();
      return true;
    };
  try {
    const [hidden, second] = await Promise.all([1, 2].map((count) => world.repository(configMapFiles(count))));
    const files = (url) => ({
      "app/private.yaml": yaml(
        channel("private", url, { secretRef: { name: "login" } }),
        subscription("private", "private", { path: "app" }),
      ),
    });
    const app = await world.app(files(hidden.url));
    await app.kubectl("create", "secret", "generic", "login", "--from-literal=user=u", "--from-literal=accessToken=t");
    await app.ready();
    await new App(world, app.namespace, "private").ready();
    world.git.intercept = asksForLogin(logins.own);
    other.intercept = asksForLogin(logins.other);
    const planWith = (url) => {
      app.repository.write(files(url));
      return plan({ namespace: app.namespace, dir: app.repository.path });
    };
    expect(rows(await planWith(second.url))).toEqual(["app hub change private", "private hub create c1"]);
    expect(logins.own).not.toEqual([]);
    expect(planOf(await planWith(`${other.url}/${second.name}`), "private").unchecked).toMatch(/without the hub's/);
    expect([other.requests.length > 0, logins.other]).toEqual([true, []]);
  } finally {
    await other.stop();
  }
});
