import http from "node:http";
import { serve } from "./servers.ts";

/**
 * Stands in front of a server on loopback, for the length of one test, and records what is asked of it. `intercept`
 * answers in its place by returning true, and `rewrite` changes the body of its answers.
 */
export async function recordRequestsTo(port, tls) {
  const calls = [];
  const recorder = await serve((request, response) => {
    calls.push(`${request.method} ${request.url}`);
    if (recorder.intercept?.(request, response)) return;
    const { method, url: path, headers } = request;
    const onward = http.request({ host: "127.0.0.1", port, method, path, headers }, async (answer) => {
      const body = Buffer.concat(await answer.toArray());
      const changed = recorder.rewrite?.(request, body) ?? body;
      if (changed !== body) answer.headers["content-length"] = String(Buffer.byteLength(changed));
      if (changed !== body) delete answer.headers["transfer-encoding"];
      response.writeHead(answer.statusCode, answer.headers).end(changed);
    });
    request.pipe(onward.on("error", () => response.destroy()));
  }, tls);
  return Object.assign(recorder, {
    host: `127.0.0.1:${recorder.port}`,
    /** The calls since the last time that this was asked. */
    take: () => calls.splice(0),
  });
}
