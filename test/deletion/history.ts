import fc from "fast-check";
import { expect } from "vitest";
import { findCondition } from "../../src/api/conditions.ts";
import { deliveries } from "../../src/api/delivery.ts";
import { managedClusters } from "../../src/api/registration/managed-cluster.ts";
import { subscriptions } from "../../src/api/subscription.ts";
import { manifestWorks } from "../../src/api/work/manifest-work.ts";
import { ignoreNotFound } from "../../src/kube/errors.ts";
import { approvalOf } from "../../src/subscription/approval.ts";
import { createSource, SubscriptionClient, waitFor } from "../support/black-box.ts";
import { claim, configMap, subscription, yaml } from "../support/manifests.ts";
import { claimType } from "./rig.ts";

const members = ["east", "west"];
/** `direct` and `works` are made by hand. The parent `app` declares a child for each of the others. */
const folders = ["direct", "works", "child", "child-works"];
const children = folders.slice(2);
const pick = (items, number) => items[number % items.length];

/** One random history of a fleet, and a record of every claim that a managed cluster loses during it. */
export class History {
  /** What was done, for the message of a failure. */
  steps = [];
  /** The claims that lost their UID although no approval named them. */
  accidents = [];
  approvedLosses = 0;
  #rig;
  #namespace;
  #app;
  #claims = new Map(folders.map((folder) => [folder, new Set()]));
  /** The name of each child that the parent declares, by its folder. */
  #children = new Map();
  #chosen = new Set(members);
  #isBroken = false;
  #counter = 0;
  #snapshot;
  #live = new Map();
  #named = new Set();
  #releases = [];

  constructor(rig, namespace) {
    [this.#rig, this.#namespace] = [rig, namespace];
  }

  /** Every kind of step comes once in each round, in an order that follows from the seed. */
  async play(seed, rounds) {
    const names = Object.keys(this.#actions);
    const round = fc.tuple(
      fc.shuffledSubarray(names, { minLength: names.length }),
      fc.array(fc.noBias(fc.nat(9999)), { minLength: names.length, maxLength: names.length }),
    );
    try {
      await this.#start();
      for (const [order, numbers] of fc.sample(round, { seed, numRuns: rounds })) {
        for (const [index, name] of order.entries()) {
          this.steps.push(`${name} ${numbers[index]}`);
          await this.#actions[name](numbers[index]);
          // Some steps meet the consequences of the one before.
          if (numbers[index] < 7500) await this.#settle();
          expect(this.accidents, this.steps.join("; ")).toEqual([]);
        }
      }
      await this.#finish();
    } finally {
      for (const release of this.#releases) release();
    }
  }

  #actions = {
    addClaim: (number) => this.#app.push(this.#addClaim(pick(folders, number))),
    dropClaim: (number) => this.#app.push(this.#dropClaim(pick(folders, number), number >> 2)),
    breakOrMend: () => this.#setBroken(!this.#isBroken),
    relabel: (number) => this.#choose(pick(members, number), !this.#chosen.has(pick(members, number))),
    dropOrAddChild: (number) => {
      const folder = pick(children, number);
      return this.#app.push(this.#children.delete(folder) ? { [`app/${folder}.yaml`]: null } : this.#nameChild(folder));
    },
    renameChild: (number) => this.#app.push(this.#nameChild(pick(children, number))),
    approve: () => this.#approve(),
    approveAgain: () => this.#approve(),
    deleteCarriers: async (number) => {
      const { client } = this.#rig.fleet.admin;
      for (const kind of [deliveries, manifestWorks])
        for (const { metadata } of await client.list(kind, { namespace: pick(members, number) }))
          await client.delete(kind, metadata);
    },
    deleteCluster: async (number) => {
      const { fleet, clusters } = this.#rig;
      const name = pick(members, number);
      await fleet.admin.client.delete(managedClusters, { name });
      await waitFor(async () => expect(await fleet.cluster(name)).toBeUndefined());
      await clusters[name].start();
      await fleet.accept(name);
      await fleet.condition(name, "available");
      await this.#choose(name, this.#chosen.has(name));
      // An older snapshot would not know the agent's new identity.
      await this.#takeSnapshot();
    },
    restore: async () => {
      const { plane, chosen } = this.#snapshot;
      await this.#rig.fleet.plane.restore(plane);
      this.#chosen = new Set(chosen);
      await this.#settle();
    },
    restart: (number) =>
      pick([this.#rig.fleet.startHub, ...members.map((name) => this.#rig.clusters[name].start)], number)(),
  };

  async #start() {
    const hub = this.#rig.on("hub", this.#namespace);
    await hub.createNamespace();
    for (const name of members) {
      await this.#choose(name, true);
      await this.#watchClaims(name);
    }
    const files = Object.assign(
      { "app/stays.yaml": yaml(configMap("stays")) },
      ...folders.flatMap((folder) => [
        { [`${folder}/stays.yaml`]: yaml(configMap(folder)) },
        this.#addClaim(folder),
        this.#addClaim(folder),
      ]),
      ...children.map((folder) => this.#nameChild(folder)),
    );
    const repository = await createSource(hub, this.#rig.gitHost, files);
    this.#app = await new SubscriptionClient(hub, repository, "app").create();
    for (const folder of folders.slice(0, 2)) await hub.create(this.#subscriptionTo(folder, folder));
    await this.#settle();
    await this.#takeSnapshot();
  }

  /** With everything mended and approved, the fleet must be as Git says, and an approved deletion must happen. */
  async #finish() {
    this.steps.push("finish");
    await this.#setBroken(false);
    for (const name of members) await this.#choose(name, true);
    const added = Object.assign({}, ...folders.slice(0, 2).map((folder) => this.#addClaim(folder)));
    await this.#app.push(added);
    await this.#settle();
    const last = folders.slice(0, 2).map((folder) => [...this.#claims.get(folder)].at(-1));
    await this.#app.push(Object.assign({}, ...folders.slice(0, 2).map((folder) => this.#dropClaim(folder, -1))));
    const declared = [...this.#claims].flatMap(([folder, names]) =>
      children.includes(folder) && !this.#children.has(folder) ? [] : [...names],
    );
    await waitFor(async () => {
      await this.#approve();
      for (const { metadata, status } of await this.#subscriptions())
        expect(findCondition(status?.conditions, "Ready"), `${metadata.name}: ${status?.reason}`).toMatchObject({
          status: "True",
        });
      for (const name of members) {
        const present = await this.#rig.on(name, this.#namespace).names(claimType);
        expect(present).toEqual(expect.arrayContaining(declared));
      }
      expect([...this.#live.values()].filter(({ name }) => last.includes(name))).toEqual([]);
    });
  }

  async #watchClaims(cluster) {
    const { watches, discovery } = this.#rig.clusters[cluster].admin;
    const { informer, release } = watches.open(await discovery.find("v1", claimType));
    const stop = informer.listen((before, after) => {
      const { namespace, name, uid, deletionTimestamp } = (after ?? before).metadata;
      if (namespace !== this.#namespace) return;
      if (after && !deletionTimestamp) return void this.#live.set(uid, { cluster, name });
      if (!this.#live.delete(uid)) return;
      if (this.#named.has(uid)) this.approvedLosses++;
      else this.accidents.push(`${name} on ${cluster}`);
    });
    this.#releases.push(stop, release);
    await informer.ready();
  }

  /** Approves what each status lists. A claim that left Git is named on every cluster, and any other where it is listed. */
  async #approve() {
    const declared = new Set([...this.#claims.values()].flatMap((names) => [...names]));
    for (const each of await this.#subscriptions()) {
      const held = each.status?.heldDeletions;
      if (!held || each.metadata.annotations["fleetsync.io/approve-prune"] === held.revision) continue;
      for (const [uid, { cluster, name }] of this.#live) {
        const lines = held.objects.filter((line) => line.startsWith(`${claimType} ${this.#namespace}/${name} on `));
        if (lines.some((line) => line.includes(cluster) || !declared.has(name))) this.#named.add(uid);
      }
      const patch = { metadata: { annotations: approvalOf(each, held) } };
      await this.#rig.fleet.admin.client.patch(subscriptions, each.metadata, patch).catch(ignoreNotFound);
    }
  }

  /** Waits until every Subscription has seen the newest commit and labels, and is done or needs a person. */
  #settle = () =>
    waitFor(async () => {
      const head = await this.#app.repository.git("rev-parse", "HEAD");
      const all = await this.#subscriptions();
      if (!this.#isBroken)
        expect(all.map(({ metadata }) => metadata.name)).toEqual(expect.arrayContaining([...this.#children.values()]));
      for (const { metadata, status } of all) {
        const { reason, message } = findCondition(status?.conditions, "Ready") ?? {};
        const hint = `${metadata.name}: ${reason}: ${message}\nafter ${this.steps.join("; ")}`;
        expect(status?.attemptedRevision, hint).toBe(head);
        expect(reason, hint).toMatch(/^(Applied|DeletionsHeld|RenderFailed|NoClusters|Conflict)$/);
        if (!status.clusters || reason === "RenderFailed") continue;
        const { total, leaving } = status.clusters;
        expect([total, leaving > 0 && !status.heldDeletions && !status.notices], hint).toEqual([
          this.#chosen.size,
          false,
        ]);
      }
    });

  #subscriptions = () => this.#rig.fleet.admin.client.list(subscriptions, { namespace: this.#namespace });

  async #takeSnapshot() {
    this.#snapshot = { plane: await this.#rig.fleet.plane.snapshot(), chosen: [...this.#chosen] };
  }

  #choose(name, isChosen) {
    this.#chosen[isChosen ? "add" : "delete"](name);
    return this.#rig.label(name, { [this.#namespace]: isChosen ? "prod" : "prd" });
  }

  #setBroken(isBroken) {
    this.#isBroken = isBroken;
    const text = isBroken ? "kind: [" : `# ${this.#counter++}`;
    return this.#app.push(Object.fromEntries(["app", ...folders].map((folder) => [`${folder}/typo.yaml`, text])));
  }

  #addClaim(folder) {
    const name = `claim${this.#counter++}`;
    this.#claims.get(folder).add(name);
    return { [`${folder}/${name}.yaml`]: yaml(claim(name)) };
  }

  #dropClaim(folder, number) {
    const names = [...this.#claims.get(folder)];
    if (names.length === 0) return this.#addClaim(folder);
    const name = names.at(number % names.length);
    this.#claims.get(folder).delete(name);
    return { [`${folder}/${name}.yaml`]: null };
  }

  #nameChild(folder) {
    this.#children.set(folder, `${folder}${this.#counter++}`);
    return { [`app/${folder}.yaml`]: yaml(this.#subscriptionTo(folder, this.#children.get(folder))) };
  }

  #subscriptionTo(path, name) {
    const annotations = path.endsWith("works") ? { "fleetsync.io/delivery": "works" } : {};
    const placement = { clusterSelector: { matchLabels: { [this.#namespace]: "prod" } } };
    return subscription(name, "source", { path, annotations, spec: { placement } });
  }
}
