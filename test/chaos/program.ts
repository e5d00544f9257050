import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { acceptCluster, chooseRequest, findJoinRequests } from "../../src/cli/clusters/join-requests.ts";
import { Daemon } from "../../src/sandbox/process.ts";
import { executable } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";

/** `fleetsync` as a process of its own. Nothing restarts it but a call of `start`. */
export class Program {
  #daemon;

  constructor(name, folder, args, nodeFlags = [], script = executable) {
    this.name = name;
    this.logFile = join(folder, `${name}.log`);
    this.args = [...nodeFlags, script, ...args, "--listen", "127.0.0.1:0"];
  }

  async start() {
    this.#daemon = new Daemon(process.execPath, this.args, this.logFile);
    const { pid, listening } = await eventually(() => {
      const started = this.log().findLast(({ msg }) => msg === "running");
      expect(started?.pid ?? this.pid, this.#daemon.logTail()).not.toBe(this.pid);
      return started;
    }, 120_000);
    return Object.assign(this, { pid, url: listening });
  }

  get running() {
    return this.#daemon.running;
  }

  stop = (signal = "KILL") => this.#daemon?.stop(signal);
  signal = (name) => process.kill(this.pid, name);

  log() {
    const lines = readFileSync(this.logFile, "utf8").split("\n").slice(0, -1);
    return lines.map((line) => (line.startsWith("{") ? JSON.parse(line) : { msg: line }));
  }

  async metric(name) {
    const text = await (await fetch(`${this.url}/metrics`)).text();
    return Number(new RegExp(`^${name}(?:\\{.*\\})? (\\S+)$`, "m").exec(text)?.[1]);
  }
}

export async function accept(admin, name) {
  const joinRequests = await findJoinRequests(admin, name, 120_000);
  await acceptCluster(admin, joinRequests.cluster, chooseRequest(joinRequests));
}
