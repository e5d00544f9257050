import { execFile } from "node:child_process";
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const checkout = fileURLToPath(new URL("../..", import.meta.url));
const run = (cwd, command, ...args) => promisify(execFile)(command, args, { cwd });

/** Builds a commit of this repository, with its own dependencies, once. Returns the path of its `fleetsync`. */
export async function buildRelease(commit) {
  const folder = join(checkout, "build", "releases", commit);
  if (!existsSync(folder)) {
    await run(checkout, "git", "cat-file", "-e", `${commit}^{commit}`).catch((cause) => {
      const remedy = "run it in a Git clone with history; in a shallow one, run: git fetch --unshallow";
      throw new Error(`the upgrade test builds release ${commit}, which this checkout lacks; ${remedy}`, { cause });
    });
    // Renamed last, so that an interrupted build is not taken for a finished one.
    const partial = `${folder}.partial`;
    rmSync(partial, { recursive: true, force: true });
    mkdirSync(partial, { recursive: true });
    await run(checkout, "git", "archive", "--output", join(partial, "source.tar"), commit);
    await run(partial, "tar", "-xf", "source.tar");
    await run(partial, "npm", "ci", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund");
    await run(partial, "npm", "run", "build");
    renameSync(partial, folder);
  }
  return join(folder, "bin", "fleetsync.js");
}
