import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { configMaps, secrets } from "../../src/api/builtin.ts";
import { placements } from "../../src/api/placement/placement.ts";
import { managedClusters } from "../../src/api/registration/managed-cluster.ts";
import { subscriptions } from "../../src/api/subscription.ts";
import { subscriptionSets } from "../../src/api/subscription-set.ts";
import { Inventory } from "../../src/apply/inventory/inventory.ts";
import { otherControllers as controllers } from "../../src/library/other-controllers.ts";
import { planOffline } from "../../src/subscription/plan/offline/offline.ts";
import { planSubscriptions } from "../../src/subscription/plan/planner.ts";
import { eventually } from "../support/eventually.ts";
import { useFleetWorld } from "../support/fleet-world.ts";
import { ocm } from "../support/manifests.ts";
import { bootstrapOf, clusters, commit, edited, expectedOf, filesOf, firstModel } from "./model.ts";
import { fullRows } from "./support.ts";

// The last cluster is the hub's own API server. Nothing chooses it, so that what is there is the local Subscriptions'.
const { world, members } = useFleetWorld([...clusters, "unused"], () => ({
  controllers: ["registration", "placement", "subscription-set"],
}));
// As `fleetsync run` does, so that a plan finds the hub's flags on its Lease.
beforeAll(() => world.restartHub({ standsBack: true }));

const seeds = process.env.FLEETSYNC_SEEDS?.split(",").map(Number) ?? [1];
const rounds = Number(process.env.FLEETSYNC_ROUNDS ?? 5);
const nameIn = (key) => key.split("/").at(-1);

/** What the repository's Subscriptions have written, by `cluster Kind name`. */
async function stateOf(namespace) {
  const state = {};
  const places = { hub: world.admin, ...Object.fromEntries(clusters.map((name) => [name, members[name].admin])) };
  const hubKinds = [subscriptions, subscriptionSets, placements, managedClusters];
  for (const [place, { client }] of Object.entries(places)) {
    for (const resource of [configMaps, secrets, ...(place === "hub" ? hubKinds : [])]) {
      for (const { kind, metadata, data, spec } of await client.list(resource, { namespace })) {
        const { [`${ocm}/hosting-subscription`]: owner, ...annotations } = metadata.annotations ?? {};
        if (!owner) continue;
        const value = kind === "Secret" ? atob(data.value) : data?.value;
        const keys = [
          `${ocm}/git-path`,
          "fleetsync.io/substitute",
          "fleetsync.io/rollout-canary",
          "fleetsync.io/prune-limit",
        ];
        const settings = [spec, metadata.labels.tier, keys.map((key) => annotations[key])];
        state[`${place} ${kind} ${metadata.name}`] = { uid: metadata.uid, value, owner: nameIn(owner), settings };
      }
    }
  }
  return state;
}

/** What happened to each object. A ConfigMap that stayed with its owner has its new value. */
function happened(before, after) {
  return Object.fromEntries(
    Object.keys({ ...before, ...after }).flatMap((key) => {
      const [was, is] = [before[key], after[key]];
      if (isDeepStrictEqual(was, is)) return [];
      if (!was || !is) return [[key, was ? "delete" : "create"]];
      if (was.uid !== is.uid) return [[key, "delete and create"]];
      if (was.owner !== is.owner) return [[key, `pass to ${is.owner}`]];
      return [[key, key.includes(" ConfigMap ") ? `change ${was.value} to ${is.value}` : "change"]];
    }),
  );
}

/** The same as a plan has it, once all that it holds has been approved. */
function predictedBy(plans, before) {
  const found = {};
  const say = (key, what) => {
    found[key] = found[key] && found[key] !== what ? [found[key], what].sort().join(" and ") : what;
  };
  for (const { subscription, groups, error } of plans) {
    if (error) say(subscription, error);
    for (const { clusters: names, changes, error: own } of groups) {
      if (own) say(`${subscription} on ${names}`, own);
      for (const name of names) {
        for (const { action, object, fields = [], cascade, message } of changes) {
          const key = `${name === "this cluster" ? "hub" : name} ${object.kind} ${object.name}`;
          const value = object.kind === "ConfigMap" && fields.find(({ path }) => path === "data.value");
          const isTaken = before[key] && before[key].owner !== nameIn(subscription);
          if (action === "fail") say(key, `fail: ${message}`);
          else if (action === "hold" || action === "delete") say(key, "delete");
          else if (action !== "keep" && isTaken) say(key, `pass to ${nameIn(subscription)}`);
          else if (action !== "keep") say(key, value ? `change ${value.before} to ${value.after}` : action);
          for (const line of cascade?.objects ?? []) {
            const [, kind, child, where = "hub"] = /^(\w+) \S+\/([\w-]+)(?: on (.*?))?(?:, with .*)?$/.exec(line);
            for (const place of where.split(", ")) say(`${place} ${kind} ${child}`, "delete");
          }
        }
      }
    }
  }
  return found;
}

const holdersIn = (plans) =>
  plans
    .filter(({ groups }) =>
      groups.some(({ changes, note }) => note?.includes("approval") || changes.some(({ action }) => action === "hold")),
    )
    .map(({ subscription }) => nameIn(subscription));

/** All that a reader is told of each cluster. */
const detailsOf = (plans) =>
  Object.fromEntries(
    plans.flatMap(({ subscription, groups, stages }) => [
      ...(stages ? [[subscription, stages]] : []),
      ...groups.flatMap(({ clusters: names, changes }) =>
        names.flatMap((name) =>
          changes.map(({ object, file, fields, cascade }) => [
            `${subscription} ${name} ${object.kind} ${object.name}`,
            {
              file,
              fields: fields?.toSorted((a, b) => a.path.localeCompare(b.path)),
              cascade: cascade?.objects.toSorted(),
            },
          ]),
        ),
      ),
    ]),
  );

test.each(seeds)(
  "a plan of a random commit is what the sync then does, with a cluster and without (seed %i)",
  async (seed) => {
    const { client } = world.admin;
    const namespace = await world.namespace({ trusted: true });
    const repository = await world.repository();
    const list = () => client.list(subscriptions, { namespace });
    const patch = (resource, name, metadata) => client.patch(resource, { namespace, name }, { metadata });
    // The next history takes the ManagedClusters over.
    onTestFinished(() =>
      world.kubectl("-n", namespace, "delete", "subscriptionsets,appsub", "--all", "--cascade=orphan"),
    );

    /** Waits until the clusters are as the model says, approving what is held for those in `mayApprove`. */
    async function settle(model, revision, mayApprove) {
      const approved = new Set();
      await eventually(
        async () => {
          const all = await list();
          for (const { metadata, status } of all) {
            if (status?.heldDeletions?.revision !== revision || !mayApprove(metadata.name)) continue;
            approved.add(metadata.name);
            await world.fleetsync("-n", namespace, "approve", metadata.name, "--yes", "--revision", revision);
          }
          const objects = Object.entries(await stateOf(namespace))
            .filter(([, { value }]) => value !== undefined)
            .map(([key, { value, owner }]) => [key, { value, owner }]);
          const found = {
            objects: Object.fromEntries(objects),
            subscriptions: all.map(({ metadata }) => metadata.name),
          };
          const statuses = all.map(({ metadata, status }) => `${metadata.name}: ${status?.reason ?? status?.message}`);
          expect(found, statuses.join("\n")).toEqual(expectedOf(model));
          for (const { status } of all) expect(status).toMatchObject({ attemptedRevision: revision });
          const pending = await planSubscriptions(world.admin, { namespace, controllers });
          expect([fullRows(pending), pending.flatMap(({ stages }) => stages ?? [])]).toEqual([[], []]);
        },
        90_000,
        200,
      );
      return approved;
    }

    /** Parents go first, which is the order that a plan shows. Until they are done, the children are paused. */
    async function sync(revision) {
      const children = (await list())
        .map(({ metadata }) => metadata.name)
        .filter((name) => !["self", "set"].includes(name));
      const pause = (value) =>
        Promise.all(children.map((name) => patch(subscriptions, name, { labels: { "subscription-pause": value } })));
      const statusOf = async (name) => (await client.get(subscriptions, { namespace, name })).status;
      await pause("true");
      for (const name of children)
        await eventually(async () => expect(await statusOf(name)).toMatchObject({ message: "Paused" }));
      await repository.git("reset", "--hard", "--quiet", revision);
      for (const [resource, name] of [
        [subscriptions, "self"],
        [subscriptionSets, "set"],
      ]) {
        await patch(resource, name, { annotations: { [`${ocm}/manual-refresh-time`]: revision } });
        await eventually(async () =>
          expect(await statusOf(name)).toMatchObject({ observedRefresh: revision, attemptedRevision: revision }),
        );
      }
      await eventually(async () => {
        const { metadata, status } = await client.get(placements, { namespace, name: "some" });
        expect(status.conditions.map(({ observedGeneration }) => observedGeneration)).toContain(metadata.generation);
      });
      await pause(null);
    }

    let model = firstModel();
    const first = await repository.commit(filesOf(model, namespace, repository.url));
    await world.apply(bootstrapOf(model, namespace, repository.url));
    await settle(model, first, () => false);
    // The working copy moves on, while the Channel's default branch stays.
    await repository.git(
      "worktree",
      "add",
      "--quiet",
      "-b",
      "next",
      join(world.folder, `next-${seed}`, repository.name),
    );
    const copy = Object.assign(Object.create(repository), {
      path: join(world.folder, `next-${seed}`, repository.name),
    });

    for (const [round, steps] of fc.sample(commit, { seed, numRuns: rounds }).entries()) {
      const context = `round ${round}: ${JSON.stringify(steps)}`;
      const next = edited(model, steps);
      const snapshot = join(world.folder, "clusters.yaml");
      writeFileSync(snapshot, (await world.fleetsync("clusters", "export")).stdout);
      await copy.git("rm", "-rq", ".");
      const revision = await copy.commit(filesOf(next, namespace, repository.url));

      const before = await stateOf(namespace);
      const proposal = round % 2 ? { ref: "next" } : { dir: copy.path };
      const online = await planSubscriptions(world.admin, { ...proposal, namespace, controllers });
      const options = { dir: copy.path, against: "main", hubPath: ["hub"], clusters: snapshot, controllers };
      const offline = (await planOffline(options)).plans;
      // Clusters that left in the last minute count against the guard, which neither Git nor a later sync can know.
      const remembers = new Set();
      for (const { metadata } of await list()) {
        const { checkpoint } = await Inventory.load(client, { kind: "Subscription", namespace, name: metadata.name });
        if (checkpoint.fleet?.departed) remembers.add(metadata.name);
      }
      const timeless = (rows) =>
        rows.map((row) => (remembers.has(row.split(" ")[0]) ? row.replace(" hold ", " delete ") : row)).sort();
      expect(timeless(fullRows(offline)), context).toEqual(timeless(fullRows(online)));
      expect(detailsOf(offline), context).toEqual(detailsOf(online));

      await sync(revision);
      const holders = holdersIn(online);
      const approved = await settle(next, revision, (name) => holders.includes(name)).catch((error) => {
        error.message = `${context}\n${fullRows(online).join("\n")}\n${error.message}`;
        throw error;
      });
      expect(predictedBy(online, before), context).toEqual(happened(before, await stateOf(namespace)));
      expect(
        holders.filter((name) => !approved.has(name) && !remembers.has(name)),
        context,
      ).toEqual([]);
      model = next;
    }
  },
  rounds * 120_000,
);

test("an export has each cluster's labels and kinds and the hub's trust, and no annotation, address or key", async () => {
  await world.kubectl("annotate", "managedcluster", "east", "example.com/note=private-note");
  const { stdout } = await world.fleetsync("clusters", "export", "-o", "json");
  const { hub, clusters: exported, kinds } = JSON.parse(stdout);
  const east = exported.find(({ name }) => name === "east");
  expect(east).toMatchObject({ labels: { name: "east" }, kubeVersion: expect.stringMatching(/^v1\./) });
  expect(kinds[east.kinds].v1.namespaced).toContain("ConfigMap");
  expect(hub.flags.trustedNamespace).toContain(`${world.prefix}-admin0`);
  expect(stdout).not.toMatch(/private-note|caBundle|publicKey|P-256|127\.0\.0\.1/);
});
