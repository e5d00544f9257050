import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect } from "vitest";
import { bundles, deliveries } from "../../src/api/delivery.ts";
import { bundleKey, bundlesNamedAt, deliveryKey } from "./bundles.ts";
import { despiteFaults } from "./rig.ts";

/** A fault strikes, makes sure that it was felt, and ends. It repairs nothing, beyond restarting what it killed. */

const pick = (random, choices) => choices[Math.floor(random() * choices.length)];

/** Lasts two to four seconds, and until `hits` says that the fault was met so many times. */
async function lasting(random, hits, least) {
  await delay(2000 + random() * 2000);
  await despiteFaults(() => expect(hits(), "the fault was never met").toBeGreaterThanOrEqual(least));
}

async function killAndRestart(programs) {
  await Promise.all(programs.map((program) => program.stop("KILL")));
  await Promise.all(programs.map((program) => program.start()));
}

/** Fails a third of all requests. `meanwhile` runs every half second. */
async function failRequests({ clusters }, random, chooseFailure, meanwhile = () => {}) {
  let hits = 0;
  const failure = () => {
    if (random() > 1 / 3) return undefined;
    hits++;
    return chooseFailure();
  };
  for (const { proxy } of clusters) proxy.failure = failure;
  const timer = setInterval(meanwhile, 500);
  await lasting(random, () => hits, 40).finally(() => clearInterval(timer));
  for (const { proxy } of clusters) proxy.failure = undefined;
}

/** Passes on the start of each pack, and then calls `end` in place of the rest. */
async function interruptPacks({ git }, random, end, least) {
  let hits = 0;
  git.intercept = ({ type }, response) => {
    if (type !== "fetch") return;
    const [write, finish] = [response.write.bind(response), response.end.bind(response)];
    const chunks = [];
    response.write = (chunk) => chunks.push(chunk) > 0;
    response.end = () => {
      const whole = Buffer.concat(chunks);
      const start = whole.indexOf("PACK");
      if (start < 0) return finish(whole);
      hits++;
      write(whole.subarray(0, start + random() * (whole.length - start - 40)), () => end(response, finish));
    };
  };
  await lasting(random, () => hits, least);
  git.intercept = undefined;
}

/** Overwrites a byte in every sixteen, in place, so that files which are open change too. */
function corrupt({ caches }, random) {
  let damaged = 0;
  for (const cache of caches) {
    mkdirSync(cache, { recursive: true });
    for (const name of readdirSync(cache, { recursive: true }).filter((each) => each.endsWith(".pack"))) {
      try {
        const bytes = readFileSync(join(cache, name)).map((byte) => (random() < 1 / 16 ? ~byte : byte));
        writeFileSync(join(cache, name), bytes, { flag: "r+" });
        damaged++;
      } catch (error) {
        if (error.code !== "ENOENT") throw error;
      }
    }
  }
  return damaged;
}

const remove = (path) => rmSync(path, { recursive: true, force: true, maxRetries: 5 });

function fetchesFromNow({ git }) {
  git.requests.length = 0;
  return () => git.requests.filter(({ type }) => type === "fetch").length;
}

/** Deletes an object on the hub behind the audit's back. */
function deleteOnHub({ admin, etcdWatcher }, resource, keyStart, { namespace, name }) {
  etcdWatcher.permitOnce(keyStart + (namespace ? `${namespace}/${name}` : name));
  return admin.client.delete(resource, { namespace, name });
}

export const faults = {
  "hub-killed": (rig) => killAndRestart(rig.replicas),

  "agent-killed": (rig) => killAndRestart(rig.agents),

  async "leader-killed"(rig) {
    const leader = await rig.leader();
    await leader.stop("KILL");
    await rig.leader(rig.replicas.filter((replica) => replica !== leader));
    await leader.start();
  },

  async "leader-frozen"(rig, random) {
    const leader = await rig.leader();
    leader.signal("SIGSTOP");
    await rig.leader(rig.replicas.filter((replica) => replica !== leader));
    await delay(random() * 3000);
    leader.signal("SIGCONT");
    await despiteFaults(async () => expect(await leader.metric("fleetsync_leader")).toBe(0));
  },

  async "second-hub"(rig, random) {
    const second = await rig.plainHub().start();
    const said = (text) => second.log().filter(({ msg }) => msg.startsWith(text)).length;
    await lasting(random, () => said("standing back: another hub"), 1);
    await second.stop("TERM");
    expect(said("leading")).toBe(0);
  },

  async "delivery-deleted"({ hub, clusters }, random) {
    const { client } = hub.admin;
    for (const { name: namespace } of random() < 0.5 ? clusters : clusters.toReversed()) {
      const { metadata } = await despiteFaults(async () => {
        const found = await client.list(deliveries, { namespace });
        expect(found).toHaveLength(1);
        return found[0];
      });
      await deleteOnHub(hub, deliveries, deliveryKey, metadata);
      await despiteFaults(async () => expect(await client.get(deliveries, metadata), "it stays deleted").toBeDefined());
    }
  },

  /** Deletes every Bundle that is in use, until the hub has had to store one of them again. */
  async "bundle-deleted"({ hub }) {
    const deleted = new Set();
    await despiteFaults(async () => {
      const stored = await hub.admin.client.list(bundles, { metadataOnly: true });
      if (stored.some(({ metadata }) => deleted.has(metadata.name))) return;
      const named = bundlesNamedAt(hub.etcdWatcher);
      for (const { metadata } of stored.filter((each) => named.has(each.metadata.name))) {
        deleted.add(metadata.name);
        await deleteOnHub(hub, bundles, bundleKey, metadata);
      }
      throw new Error("no Bundle was stored again");
    });
  },

  "api-restart": ({ clusters }) => Promise.all(clusters.map((cluster) => cluster.restartApiServer())),

  async compaction({ clusters, hub }) {
    const expiries = hub.proxy.expiries;
    for (const { proxy } of clusters) {
      // Writes go on while watches are kept out, so that history moves past them.
      proxy.failure = ({ url }) => url.includes("watch=true") && {};
      proxy.drop();
    }
    await delay(1000);
    await Promise.all(clusters.map(({ etcdWatcher }) => etcdWatcher.compact()));
    for (const { proxy } of clusters) proxy.failure = undefined;
    await despiteFaults(() => expect(hub.proxy.expiries, "no watch expired").toBeGreaterThan(expiries));
  },

  throttling: (rig, random) =>
    failRequests(rig, random, () => ({ code: 429, headers: pick(random, [{}, { "Retry-After": "1" }]) })),

  "server-errors": (rig, random) =>
    failRequests(rig, random, () => ({ code: pick(random, [500, 502, 503, 504]), afterActing: random() < 0.5 })),

  "dropped-connections": (rig, random) =>
    failRequests(
      rig,
      random,
      () => ({ afterActing: random() < 0.5 }),
      () => pick(random, rig.clusters).proxy.drop(() => random() < 0.2),
    ),

  async "stalled-connections"({ clusters }) {
    for (const { proxy } of clusters) expect(proxy.stall()).toBeGreaterThan(0);
  },

  async "git-hangs"(rig, random) {
    await interruptPacks(rig, random, () => {}, 1);
    let hits = 0;
    rig.git.intercept = () => ++hits;
    await lasting(random, () => hits, 1);
    rig.git.intercept = undefined;
  },

  "pack-cut": (rig, random) =>
    interruptPacks(rig, random, (response, finish) => (random() < 0.5 ? response.destroy() : finish()), 4),

  async "cache-corrupt"(rig, random) {
    await despiteFaults(() => expect(corrupt(rig, random)).toBeGreaterThan(0));
    await lasting(random, fetchesFromNow(rig), 2);
    // Damage is also met at start-up.
    await Promise.all(rig.replicas.map((replica) => replica.stop("KILL")));
    corrupt(rig, random);
    await Promise.all(rig.replicas.map((replica) => replica.start()));
  },

  async "cache-deleted"(rig, random) {
    const timer = setInterval(() => rig.caches.forEach(remove), 300);
    await lasting(random, fetchesFromNow(rig), 3).finally(() => clearInterval(timer));
  },

  /** A file takes the folder's place, since permissions do not stop root. */
  async "cache-unwritable"(rig, random) {
    const complaints = () => rig.replicas.flatMap((each) => each.log()).filter(({ msg }) => msg.includes("ENOTDIR"));
    const earlier = complaints().length;
    for (const cache of rig.caches) {
      await despiteFaults(() => {
        remove(cache);
        writeFileSync(cache, "");
      });
    }
    await lasting(random, () => complaints().length - earlier, 2);
    rig.caches.forEach(remove);
  },
};
