import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { freePorts } from "../../src/sandbox/network.ts";
import { Daemon } from "../../src/sandbox/process.ts";
import { eventually } from "./eventually.ts";
import { findTools } from "./plane.ts";

/** A new folder under `parent` that holds these contents, by path. */
export function writeFiles(parent, files) {
  const folder = mkdtempSync(join(parent, "files-"));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

/**
 * Debian's `docker-registry` on loopback, over plain HTTP. `settings` are added to its configuration. Registries
 * that are given the same `folder` serve the same content, so an open one can fill one that wants a login.
 */
export async function startRegistry(folder, settings = {}) {
  const [port] = await freePorts(1);
  const host = `127.0.0.1:${port}`;
  const config = join(folder, `registry-${port}.json`);
  const storage = { filesystem: { rootdirectory: join(folder, "storage") }, delete: { enabled: true } };
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    config,
    JSON.stringify({ version: "0.1", storage, ...settings, http: { addr: host, ...settings.http } }),
  );
  const daemon = new Daemon("docker-registry", ["serve", config], join(folder, `registry-${port}.log`));
  await eventually(() => expect(daemon.logTail()).toContain("listening on"), 30_000);

  const helm = async (...args) =>
    promisify(execFile)((await findTools()).helm, args, { env: { PATH: process.env.PATH, HOME: folder } });
  return {
    host,
    port,
    /** Pushes a chart's folder to `oci://HOST/PATH` with Helm, and returns the digest that Helm prints. */
    async pushChart(chartFolder, path = "charts") {
      const { stdout: packed } = await helm("package", chartFolder, "-d", mkdtempSync(join(folder, "package-")));
      const archive = packed.split("saved it to: ")[1].trim();
      const { stdout, stderr } = await helm("push", archive, `oci://${host}/${path}`, "--plain-http");
      return /Digest: (\S+)/.exec(stdout + stderr)[1];
    },
    stop: () => daemon.stop(),
  };
}
