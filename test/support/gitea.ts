import { execFile } from "node:child_process";
import { chownSync, copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { freePorts } from "../../src/sandbox/network.ts";
import { Daemon, scratchFolder } from "../../src/sandbox/process.ts";
import { eventually } from "./eventually.ts";
import { condaProgram } from "./programs.ts";

const nobody = 65534;

/**
 * Gitea refuses to run as root, so there it runs as nobody. Root's cache and checkout may be closed to that user, hence
 * the copy, and the change of folder: Git fails in a working folder that it cannot reach.
 */
function unprivileged(program, folder) {
  if (process.getuid() !== 0) return [program];
  const copy = join(folder, "gitea");
  copyFileSync(program, copy);
  for (const path of [folder, copy, join(folder, "app.ini")]) chownSync(path, nobody, nobody);
  return ["setpriv", `--reuid=${nobody}`, `--regid=${nobody}`, "--clear-groups", "env", `--chdir=${folder}`, copy];
}

/** Gitea on loopback, with the user `acme`. `token` may write that user's repositories. */
export async function startGitea() {
  const { path: folder, remove } = scratchFolder();
  const [program, [port]] = await Promise.all([condaProgram("gitea"), freePorts(1)]);
  const url = `http://127.0.0.1:${port}`;
  const config = join(folder, "app.ini");
  const sections = {
    server: { HTTP_ADDR: "127.0.0.1", HTTP_PORT: port, ROOT_URL: url, DISABLE_SSH: true, OFFLINE_MODE: true },
    database: { DB_TYPE: "sqlite3", PATH: join(folder, "gitea.db"), SQLITE_JOURNAL_MODE: "WAL" },
    security: { INSTALL_LOCK: true },
    actions: { ENABLED: false },
    "cron.update_checker": { ENABLED: false },
    log: { LEVEL: "warn" },
  };
  const lines = Object.entries(sections).flatMap(([name, values]) => [
    `[${name}]`,
    ...Object.entries(values).map((pair) => pair.join(" = ")),
  ]);
  writeFileSync(config, lines.join("\n"));
  const [command, ...prefix] = [...unprivileged(program, folder), "-c", config];
  const env = { PATH: process.env.PATH, HOME: folder, GITEA_WORK_DIR: folder };
  const run = async (line) =>
    (await promisify(execFile)(command, [...prefix, ...line.split(" ")], { env, cwd: folder })).stdout;
  await run("migrate");
  await run(
    "admin user create --username acme --email acme@fleetsync.invalid --random-password --must-change-password=false",
  );
  const scopes = "write:repository,write:user";
  const token = (await run(`admin user generate-access-token --username acme --scopes ${scopes} --raw`)).trim();
  const daemon = new Daemon(command, [...prefix, "web"], join(folder, "gitea.log"), env);

  async function api(path, body) {
    const headers = { Authorization: `token ${token}`, "Content-Type": "application/json" };
    const response = await fetch(`${url}/api/v1${path}`, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
    return response.json();
  }
  const stop = () => daemon.stop().then(remove);
  await eventually(() => api("/version")).catch(async (cause) => {
    const log = daemon.logTail();
    await stop();
    throw new Error(`Gitea did not start:\n${log}`, { cause });
  });
  return { url, token, api, stop };
}
