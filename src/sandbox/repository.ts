import { execFile } from "node:child_process";
import { appendFileSync, cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { errorCode, Problem } from "../api/problem.ts";

/** File contents by path. Null removes the file or folder. */
export type Changes = Record<string, string | Buffer | null>;

const settings = `[user]
  name = fleetsync sandbox
  email = sandbox@fleetsync.invalid
[gc]
  auto = 0
[maintenance]
  auto = false
`;

/** Keeps the user's own Git settings, such as signing and hooks, out of the sandbox. */
export function gitEnvironment(): NodeJS.ProcessEnv {
  return { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
}

export function fixturePath(name: string): string {
  return fileURLToPath(new URL(`../../fixtures/repos/${name}`, import.meta.url));
}

/** A working Git repository. The sandbox's server serves it in place, so a commit needs no push. */
export class Repository {
  readonly path: string;

  private constructor(path: string) {
    this.path = path;
  }

  /** Makes an empty repository, or one whose first commit holds a copy of the folder `from`. */
  static async create(path: string, options: { from?: string; branch?: string } = {}): Promise<Repository> {
    const repository = new Repository(path);
    mkdirSync(path, { recursive: true });
    await repository.git("init", "--quiet", `--initial-branch=${options.branch ?? "main"}`);
    appendFileSync(join(path, ".git", "config"), settings);
    if (options.from) {
      cpSync(options.from, path, { recursive: true });
      await promisify(execFile)("chmod", ["-R", "u+w", path]);
      await repository.commit({}, "Add the first manifests");
    }
    return repository;
  }

  write(changes: Changes): void {
    for (const [name, content] of Object.entries(changes)) {
      const file = join(this.path, name);
      if (content === null) {
        rmSync(file, { recursive: true, force: true });
      } else {
        mkdirSync(dirname(file), { recursive: true });
        writeFileSync(file, content);
      }
    }
  }

  /** Commits the changes and anything else in the working tree. Returns the commit's id. */
  async commit(changes: Changes, message = "Change manifests"): Promise<string> {
    this.write(changes);
    await this.git("add", "--all");
    await this.git("commit", "--quiet", "--allow-empty", "--message", message);
    return this.git("rev-parse", "HEAD");
  }

  async git(...args: string[]): Promise<string> {
    try {
      return (await promisify(execFile)("git", args, { cwd: this.path, env: gitEnvironment() })).stdout.trim();
    } catch (error) {
      if (errorCode(error) !== "ENOENT") throw error;
      throw new Problem("ToolsMissing", "the sandbox's Git server needs the git program; install it and try again");
    }
  }
}
