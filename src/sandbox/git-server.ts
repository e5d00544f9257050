import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import { listenOnLoopback, loopback } from "./network.ts";
import { gitEnvironment } from "./repository.ts";

export interface GitServer {
  /** A repository in the folder `root/NAME` is at `url/NAME`. */
  readonly url: string;
  readonly root: string;
  stop(): Promise<void>;
}

/** Serves the repositories under `root`, read-only, over smart HTTP on loopback. */
export async function startGitServer(
  root: string,
  handler: RequestListener = gitHttpBackend(root),
): Promise<GitServer> {
  mkdirSync(root, { recursive: true });
  const server = createServer(handler);
  const port = await listenOnLoopback(server);
  return {
    url: `http://${loopback}:${port}`,
    root,
    async stop() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

/** Answers each request by running `git http-backend` as a CGI program. */
export function gitHttpBackend(root: string): (request: IncomingMessage, response: ServerResponse) => void {
  return (request, response) => {
    const [path, query = ""] = (request.url ?? "/").split("?");
    const env = {
      ...gitEnvironment(),
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: String(request.headers["git-protocol"] ?? ""),
      REQUEST_METHOD: request.method,
      PATH_INFO: path,
      QUERY_STRING: query,
      CONTENT_TYPE: request.headers["content-type"],
      HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    };
    const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
    backend.on("error", () => response.destroy());
    backend.stdin.on("error", () => {});
    response.on("close", () => backend.kill());
    request.pipe(backend.stdin);

    let head = Buffer.alloc(0);
    const readHead = (chunk: Buffer): void => {
      head = Buffer.concat([head, chunk]);
      const end = head.indexOf("\r\n\r\n");
      if (end < 0) return;
      const lines = head.toString("latin1", 0, end).split("\r\n");
      const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(/: (.*)/, 2)));
      response.writeHead(Number.parseInt(Status, 10), headers).write(head.subarray(end + 4));
      backend.stdout.off("data", readHead).pipe(response);
    };
    backend.stdout.on("data", readHead).on("end", () => response.headersSent || response.writeHead(500).end());
  };
}
