import { accessSync, constants } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";

export function cacheHome(env: NodeJS.ProcessEnv = process.env): string {
  return join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "fleetsync");
}

/** Where programs that fleetsync installed for this user are kept. */
export function toolsCache(env: NodeJS.ProcessEnv = process.env): string {
  return join(cacheHome(env), "tools", "bin");
}

/** Looks in `FLEETSYNC_TOOLS`, on PATH, then in the user's cache. */
export function findProgram(name: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const folders = [env.FLEETSYNC_TOOLS, ...(env.PATH ?? "").split(delimiter), toolsCache(env)];
  return folders.flatMap((folder) => (folder ? [resolve(folder, name)] : [])).find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
