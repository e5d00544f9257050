import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, mkdtempSync, openSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** The `fleetsync` command of this installation. */
export const executable = fileURLToPath(new URL("../../bin/fleetsync.js", import.meta.url));

// The kernel closes our end of the pipe however we die, even by kill -9, and the shell then ends the program.
const supervisor = `
exec 3<&0
"$@" </dev/null 3<&- &
program=$!
( while read -r signal; do kill -s "$signal" "$program"; done <&3; kill -s KILL "$program" ) 2>/dev/null &
watcher=$!
wait "$program"
status=$?
kill "$watcher" 2>/dev/null
exit "$status"
`;

/** A child program that cannot outlive this process. */
export class Daemon {
  /** Resolves with the exit status. */
  readonly exited: Promise<number>;
  readonly #shell: ChildProcess;
  readonly #logFile: string;
  #running = true;

  constructor(command: string, args: readonly string[], logFile: string, env: NodeJS.ProcessEnv = process.env) {
    const log = openSync(logFile, "a");
    // Detached, so that Ctrl-C reaches only us and things stop in order.
    this.#shell = spawn("sh", ["-c", supervisor, "sh", command, ...args], {
      stdio: ["pipe", log, log],
      detached: true,
      env,
    });
    closeSync(log);
    this.#logFile = logFile;
    this.#shell.stdin?.on("error", () => {});
    this.exited = new Promise((resolve) => {
      const ended = (status: unknown): void => {
        this.#running = false;
        resolve(typeof status === "number" ? status : 1);
      };
      this.#shell.once("exit", ended).once("error", ended);
    });
  }

  get running(): boolean {
    return this.#running;
  }

  logTail(): string {
    return readFileSync(this.#logFile, "utf8").trimEnd().split("\n").slice(-8).join("\n");
  }

  stop(signal: "TERM" | "KILL" = "KILL"): Promise<number> {
    if (this.#running) this.#shell.stdin?.write(`${signal}\n`);
    return this.exited;
  }
}

export interface ScratchFolder {
  readonly path: string;
  remove(): Promise<void>;
}

/** A private temporary folder that is removed even if this process crashes. */
export function scratchFolder(): ScratchFolder {
  const path = mkdtempSync(join(tmpdir(), "fleetsync-"));
  const script = 'read -r _; [ -d "$1" ] && sleep 1 && rm -rf "$1"';
  const cleaner = spawn("sh", ["-c", script, "sh", path], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  cleaner.unref();
  (cleaner.stdin as Socket).unref();
  return {
    path,
    async remove() {
      await rm(path, { recursive: true, force: true, maxRetries: 3 });
      cleaner.stdin.end();
    },
  };
}
