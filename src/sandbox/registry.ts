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
export async function registerRunning(folder: string, directions: string, snapshots: Snapshots): Promise<Registration> {
  if (await findRunning()) return { stopRequested: new Promise(() => {}), close: () => {} };
  const socket = join(folder, "control");
  const connections: Socket[] = [];
  const server = createServer();
  const stopRequested = new Promise<void>((resolve) => {
    const answer = async (request: string): Promise<void> => snapshots.serve(JSON.parse(request));
    server.on("connection", (connection) => {
      connections.push(connection.on("error", () => {}));
      createInterface(connection)
        .on("error", () => {})
        .once("line", (request) => {
          if (request === "stop") resolve();
          else
            void answer(request)
              .then(() => done, messageOf)
              .then((outcome) => connection.end(outcome));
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
      for (const connection of connections) connection.destroy();
    },
  };
}

/** How to use the running sandbox, if there is one. */
export async function findRunning(): Promise<string | undefined> {
  const running = await connectToRunning();
  running?.connection.destroy();
  return running?.directions;
}

/** Resolves once it has stopped. False if none was running. */
export async function stopRunning(): Promise<boolean> {
  const running = await connectToRunning();
  running?.connection.write("stop\n");
  if (running) await once(running.connection.resume(), "close");
  return running !== undefined;
}

export async function askRunning(request: SnapshotRequest): Promise<void> {
  const running = await connectToRunning();
  if (!running) throw new Problem("SandboxFailed", "no sandbox is running; start one: fleetsync sandbox up");
  running.connection.write(`${JSON.stringify(request)}\n`);
  const outcome = await text(running.connection);
  if (outcome !== done) throw new Problem("SandboxFailed", outcome || "the sandbox has stopped");
}

async function connectToRunning(): Promise<{ connection: Socket; directions: string } | undefined> {
  try {
    const { socket, directions } = JSON.parse(readFileSync(recordFile(), "utf8"));
    const connection = connect(socket);
    await once(connection, "connect");
    return { connection, directions };
  } catch {
    return undefined;
  }
}
