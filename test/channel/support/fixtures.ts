import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, onTestFinished, vi } from "vitest";
import { routeOf } from "../../../src/channel/route.ts";
import { scratchFolder } from "../../../src/sandbox/process.ts";
import { Repository } from "../../../src/sandbox/repository.ts";
import { startGitHost } from "../../support/git-host.ts";
import { channel } from "../../support/manifests.ts";

export const nothingInUse = () => new Set();

/** Real Git and a cache folder, with no cluster: a Channel's Secret and ConfigMap are given as plain values. */
export function useFixtures() {
  let counter = 0;
  const scratch = scratchFolder();
  const fixtures = {
    async repository(files = {}) {
      const name = `repo${counter++}`;
      const repository = await Repository.create(join(fixtures.git.root, name));
      const first = Object.keys(files).length > 0 ? await repository.commit(files) : undefined;
      return Object.assign(repository, { name, first, url: `${fixtures.git.url}/${name}` });
    },
    route(pathname, { secret, settings, keys, localRoots = [], ...spec } = {}) {
      const refs = { secretRef: secret && { name: "s" }, configMapRef: settings && { name: "c" } };
      const references = {
        secret: async (_namespace, name) => (name === "keys" ? keys : secret),
        configMap: async () => settings,
      };
      const annotations = keys && { "fleetsync.io/verify": "keys" };
      const stated = channel("source", pathname, { namespace: "own", ...refs, annotations, ...spec });
      return routeOf(stated, undefined, references, { cacheDir: fixtures.cacheDir, localRoots });
    },
    async source(pathname, options, selector = {}) {
      const route = await fixtures.route(pathname, options);
      const source = (route.select?.(selector) ?? route).connect();
      onTestFinished(() => source.close(false));
      return source;
    },
    /** The files at the revision that the selector names. */
    read: async (pathname, options, selector) => latest(await fixtures.source(pathname, options, selector), selector),
  };
  beforeAll(async () => {
    fixtures.folder = scratch.path;
    fixtures.cacheDir = join(scratch.path, "cache");
    fixtures.git = await startGitHost(join(scratch.path, "repos"));
  });
  afterEach(() => {
    fixtures.git.intercept = undefined;
    vi.unstubAllEnvs();
  });
  afterAll(async () => {
    await fixtures.git.stop();
    await scratch.remove();
  });
  return fixtures;
}

export async function latest(source, selector = {}, inUse = nothingInUse) {
  return filesOf(await source.open((await source.check()).resolve(selector), inUse));
}

export async function filesOf(tree, folder = tree.root, prefix = "") {
  const files = {};
  for (const entry of await tree.list(folder)) {
    if (entry.type === "folder") Object.assign(files, await filesOf(tree, entry, `${prefix}${entry.name}/`));
    else files[prefix + entry.name] = Buffer.from(await tree.read(entry, 1 << 24)).toString();
  }
  return files;
}

export function cachedFiles(source) {
  const folders = source.cacheFolders().filter((folder) => existsSync(folder));
  return folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
}

/** Lowers limits for the length of one test. */
export function lower(limits, values) {
  const usual = { ...limits };
  Object.assign(limits, values);
  onTestFinished(() => void Object.assign(limits, usual));
}

/** Makes the Git host's answers those of a server that predates protocol version 2. */
export function speakVersion0(_seen, _response, request) {
  delete request.headers["git-protocol"];
}

export const basic = (user, password) => `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;

/** Time that passes only when told to. */
export function manualClock(start = 0) {
  let now = start;
  const timers = new Set();
  return {
    timers,
    now: () => now,
    after(milliseconds, callback) {
      const timer = { at: now + milliseconds, callback };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    advance(milliseconds) {
      now += milliseconds;
      for (const timer of [...timers]) if (timer.at <= now && timers.delete(timer)) timer.callback();
    },
  };
}
