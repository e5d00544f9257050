import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { messageOf, Problem } from "../api/problem.ts";
import { cacheHome } from "../manifest/programs.ts";
import type { SnapshotRequest, Snapshots } from "./snapshots.ts";

/** Lets another process find the running sandbox, and send it requests. It goes by a socket, since a stale process id could be anyone's. */

const recordFile = (): string => join(cacheHome(), "sandbox.json");

/** Any other answer says what went wrong. */
const done = "done";

export interface Registration {
  readonly stopRequested: Promise<void>;
  close(): void;
}

/** Records this sandbox as the running one, unless another already is. */
export async function announce(folder: string, directions: string, snapshots: Snapshots): Promise<Registration> {
  if (await findRunning()) return { stopRequested: new Promise(() => {}), close: () => {} };
  const socket = join(folder, "control");
  const callers: Socket[] = [];
  const server = createServer();
  const stopRequested = new Promise<void>((resolve) => {
    const answer = async (request: string): Promise<void> => snapshots.serve(JSON.parse(request));
    server.on("connection", (caller) => {
      callers.push(caller.on("error", () => {}));
      createInterface(caller)
        .on("error", () => {})
        .once("line", (request) => {
          if (request === "stop") resolve();
          else
            void answer(request)
              .then(() => done, messageOf)
              .then((outcome) => caller.end(outcome));
        });
    });
  });
  await once(server.listen(socket), "listening");
  mkdirSync(cacheHome(), { recursive: true });
  writeFileSync(recordFile(), JSON.stringify({ socket, directions }));
  return {
    stopRequested,
    close() {
      rmSync(recordFile(), { force: true });
      server.close();
      for (const caller of callers) caller.destroy();
    },
  };
}

/** How to use the running sandbox, if there is one. */
export async function findRunning(): Promise<string | undefined> {
  const running = await call();
  running?.line.destroy();
  return running?.directions;
}

/** Resolves once it has stopped. False if none was running. */
export async function stopRunning(): Promise<boolean> {
  const running = await call();
  running?.line.write("stop\n");
  if (running) await once(running.line.resume(), "close");
  return running !== undefined;
}

export async function askRunning(request: SnapshotRequest): Promise<void> {
  const running = await call();
  if (!running) throw new Problem("SandboxFailed", "no sandbox is running; start one: fleetsync sandbox up");
  running.line.write(`${JSON.stringify(request)}\n`);
  const outcome = await text(running.line);
  if (outcome !== done) throw new Problem("SandboxFailed", outcome || "the sandbox has stopped");
}

async function call(): Promise<{ line: Socket; directions: string } | undefined> {
  try {
    const { socket, directions } = JSON.parse(readFileSync(recordFile(), "utf8"));
    const line = connect(socket);
    await once(line, "connect");
    return { line, directions };
  } catch {
    return undefined;
  }
}
