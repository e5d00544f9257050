import { existsSync, readFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { Daemon } from "../../src/sandbox/process.ts";
import { executable } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";

export async function probe(url, path) {
  const response = await fetch(url + path);
  return { status: response.status, text: (await response.text()).trim() };
}

/** The value of each series, by its name and labels as /metrics spells them. */
export async function scrape(url) {
  const lines = (await probe(url, "/metrics")).text.split("\n").filter((line) => /^\w/.test(line));
  return Object.fromEntries(lines.map((line) => [line.replace(/ \S+$/, ""), Number(line.split(" ").at(-1))]));
}

/** For processes that several tests share. */
export function untilTheEnd() {
  const stops = [];
  return Object.assign((stop) => stops.push(stop), { end: () => Promise.all(stops.map((stop) => stop())) });
}

/** Runs `fleetsync run` or `fleetsync agent` until the test ends, and resolves once it says that it is running. */
export async function startProcess(args, logFile, { env, until = onTestFinished } = {}) {
  const daemon = new Daemon(process.execPath, [executable, ...args], logFile, { ...process.env, ...env });
  until(() => daemon.stop());
  const log = () => (existsSync(logFile) ? readFileSync(logFile, "utf8") : "");
  const { pid, listening } = await eventually(() => {
    expect(log()).toContain('"msg":"running"');
    return JSON.parse(/^.*"msg":"running".*$/m.exec(log())[0]);
  });
  return { pid, url: listening, log, stop: (signal) => daemon.stop(signal) };
}

export async function deliverPush(url, repository) {
  const body = JSON.stringify({ repository: { clone_url: repository.url } });
  const response = await fetch(`${url}/webhook`, { method: "POST", body, headers: { "X-GitHub-Event": "push" } });
  expect(await response.text()).toBe("accepted\n");
}
