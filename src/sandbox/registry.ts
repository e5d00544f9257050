import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { cacheHome } from "../manifest/programs.ts";

/** Lets another process find and stop the running sandbox. It goes by a socket, since a stale process id could be anyone's. */

const recordFile = (): string => join(cacheHome(), "sandbox.json");

export interface Registration {
  readonly stopRequested: Promise<void>;
  close(): void;
}

/** Records this sandbox as the running one, unless another already is. */
export async function announce(folder: string, directions: string): Promise<Registration> {
  if (await findRunning()) return { stopRequested: new Promise(() => {}), close: () => {} };
  const socket = join(folder, "control");
  const callers: Socket[] = [];
  const server = createServer();
  const stopRequested = new Promise<void>((resolve) => {
    server.on("connection", (caller) => callers.push(caller.on("error", () => {}).once("data", () => resolve())));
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
