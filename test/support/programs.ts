import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { cacheHome, findProgram } from "../../src/manifest/programs.ts";

/** The path of a program that only tests need. If it is not on PATH, its conda-forge package is installed once. */
export async function condaProgram(name, packageName = name) {
  const prefix = join(cacheHome(), "test-tools", packageName);
  const program = findProgram(name) ?? join(prefix, "bin", name);
  if (existsSync(program)) return program;
  const installer = ["micromamba", "mamba", "conda"].map((each) => findProgram(each)).find(Boolean);
  if (!installer) throw new Error(`these tests need ${name}; put it on PATH, or install micromamba`);
  await mkdir(join(cacheHome(), "test-tools"), { recursive: true });
  const staging = await mkdtemp(`${prefix}-`);
  try {
    const flags = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"];
    await promisify(execFile)(installer, ["create", ...flags, "--prefix", join(staging, "new"), packageName]);
    // Another test file may have got there first.
    if (!existsSync(program)) await rename(join(staging, "new"), prefix);
    return program;
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
